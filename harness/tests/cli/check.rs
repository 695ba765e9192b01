use serde_json::{Value, json};

use super::{Folder, assert_agreement};

/// Nothing is amiss in these.
const QUEUES: [(&str, &str); 5] = [
    ("root.queues", "a,b"),
    ("root.a.capacity", "25"),
    ("root.b.capacity", "75"),
    ("root.a.maximum-capacity", "25"),
    ("root.b.maximum-capacity", "75"),
];

fn folder(more: &[(&str, &str)]) -> Folder {
    let kept = QUEUES.into_iter().filter(|(key, _)| more.iter().all(|(other, _)| other != key));
    Folder::new().with_conf(&kept.chain(more.iter().copied()).collect::<Vec<_>>())
}

fn verdict(folder: &Folder, options: &str) -> (i32, Value) {
    let outcome = folder.run(&format!("check --conf conf.xml --json {options}"));
    (outcome.status, serde_json::from_str(&outcome.stdout).unwrap())
}

#[test]
fn hadoops_recorded_verdicts_agree() {
    assert_agreement("agree-configs", &["check"]);
}

#[test]
fn the_tree_shows_what_each_queue_gets() {
    let more = [("root.b.queues", "c,d"), ("root.b.c.capacity", "1w"), ("root.b.d.capacity", "2w")];
    let limits = [("root.b.c.user-limit-factor", "2"), ("root.b.d.state", "STOPPED")];
    let outcome = folder(&[&more[..], &limits].concat()).run("check --conf conf.xml --nodes 8");
    let lines: Vec<String> =
        outcome.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "queue guarantee maximum one user masters preemptable",
        "root 1,024 GB 100.0% 1,024 GB",
        "├─ a 256 GB 25.0% 256 GB 256 GB 13 no",
        "└─ b 768 GB 75.0% 768 GB",
        "├─ c 256 GB 25.0% 768 GB 512 GB 38 (26 a user) no",
        "└─ d (stopped) 512 GB 50.0% 768 GB 512 GB 38 (26 a user) no",
    ];
    assert_eq!((outcome.status, &lines[2..8]), (0, &expected.map(String::from)[..]));
}

#[test]
fn what_one_user_and_the_masters_can_reach_is_what_the_engine_gives() {
    let folder = folder(&[("root.a.maximum-capacity", "100"), ("root.a.user-limit-factor", "1.5")]);
    let (_, report) = verdict(&folder, "--nodes 8");
    let job = |jobs: u32, tasks: u32| {
        let tasks = json!([{"count": tasks, "container.duration.ms": 1000}]);
        json!({"job.queue.name": "a", "job.start.ms": 0, "job.count": jobs, "am.memory-mb": 1536, "job.tasks": tasks})
    };
    let folder = folder.with("wide.json", job(1, 2000).to_string()).with("many.json", job(90, 1).to_string());
    let peak = |trace| {
        folder.json(&format!("simulate --conf conf.xml --nodes 8 --trace {trace}"))["queues"]["root.a"]["use"]["memory-mb"]["peak"].as_i64()
    };
    let leaf = &report["queues"]["root.a"];
    assert_eq!(peak("wide.json"), leaf["one_user"]["memory-mb"].as_i64().map(|limit| limit + 1024));
    assert_eq!(peak("many.json"), leaf["masters_of_one_user"].as_i64().map(|masters| masters * 3072));
}

#[test]
fn each_classic_trap_gets_a_warning() {
    assert_eq!(folder(&[]).run("check --conf conf.xml").stderr, "");
    let growing = ("root.a.maximum-capacity", "100");
    let traps: [(&[_], &str); 5] = [
        (&[growing], "root.a.user-limit-factor: on an idle cluster a lone user stops at 3,200 GB"),
        (&[growing], "nothing enforces the guarantees: root.a may grow"),
        (&[("maximum-am-resource-percent", "0.0001")], "lets only one app run at a time (likewise root.b)"),
        (&[("root.a.capacity", "0.005"), ("root.b.capacity", "99.995")], "less than the smallest container"),
        (&[("root.a.acl_submit_applications", "ana")], "it shuts nobody out, since ACLs are off"),
    ];
    for (settings, warning) in traps {
        let outcome = folder(settings).run("check --conf conf.xml");
        assert!(outcome.status == 0 && outcome.stderr.contains(warning), "{}", outcome.stderr);
    }
}

#[test]
fn every_error_is_reported_with_its_place_and_its_fix() {
    let folder = folder(&[("root.b.capacity", "70"), ("root.a.state", "paused"), ("root.a.stat", "STOPPED")]);
    let (status, report) = verdict(&folder, "");
    assert!(status == 1 && report["valid"] == false && report["reason"].as_str().unwrap().contains("95.00%"));
    let stderr = folder.run("check --conf conf.xml").stderr;
    let starts = ["warning: conf.xml:8: ", "error: conf.xml:2: ", "error: conf.xml:7: "];
    assert!(
        stderr.lines().count() == 3 && stderr.lines().zip(starts).all(|(line, start)| line.starts_with(start)),
        "{stderr}"
    );
    assert_eq!(report["errors"][0]["fix"], "raise them by 5.00 in all");
}

#[test]
fn from_says_whether_a_reload_is_accepted_and_what_changes() {
    let from_old = |new: &[(&str, &str)]| {
        verdict(&Folder::new().with_conf(new).with("old.xml", folder(&[]).read("conf.xml")), "--from old.xml")
    };
    let renamed = [("root.queues", "a,c"), ("root.a.capacity", "50"), ("root.c.capacity", "50")];
    let (status, refused) = from_old(&renamed);
    assert!(status == 1 && refused["reload"]["accepted"] == false);
    assert!(refused["reason"].as_str().unwrap().contains("root.b cannot be removed"));

    let (status, accepted) = from_old(&[&renamed[..], &[("root.b.state", "STOPPED")]].concat());
    let reload = &accepted["reload"];
    assert_eq!(
        (status, &reload["accepted"], &reload["added"], &reload["removed"]),
        (0, &json!(true), &json!(["root.c"]), &json!(["root.b"]))
    );
    assert_eq!(reload["changed"]["root.a"]["maximum"], json!({"from": "3,200 GB", "to": "12,800 GB"}));
    assert_eq!(reload["settings"]["yarn.scheduler.capacity.root.a.capacity"], json!({"from": "25", "to": "50"}));
}

#[test]
fn a_node_file_or_a_partition_sets_the_cluster() {
    let nodes = r#"{"rack": "r", "nodes": [{"node": "n1", "memory-mb": 3072}, {"node": "n2"}]}"#;
    let folder = folder(&[
        ("root.a.accessible-node-labels.x.capacity", "100"),
        ("root.accessible-node-labels.x.capacity", "100"),
    ])
    .with("nodes.json", nodes);
    let guarantee = |options| verdict(&folder, options).1["queues"]["root.a"]["min"]["memory-mb"].clone();
    assert_eq!(guarantee("--nodes nodes.json --node-size memory-mb=1024"), 1024);
    assert_eq!(guarantee("--nodes 1 --partition x"), 131_072);
}

#[test]
fn a_request_that_cannot_be_carried_out_exits_with_2() {
    for options in ["--from absent.xml", "--nodes absent.json", "--node-size gpu=1", "--partition x", "--from bad.xml"]
    {
        let outcome = folder(&[]).with("bad.xml", "<").run(&format!("check --conf conf.xml {options}"));
        assert!(outcome.status == 2 && outcome.stdout.is_empty() && outcome.stderr.starts_with("error: "), "{options}");
    }
    assert_eq!(Folder::new().run("check --conf absent").status, 2);
}

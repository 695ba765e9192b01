use serde_json::{Value, json};

use super::{Folder, assert_agreement, checkout};

const CONFIGURE: &str = r#"{"op":"configure","properties":{"yarn.scheduler.capacity.root.queues":"default","yarn.scheduler.capacity.root.default.capacity":100}}"#;

fn answers(script: &str) -> Vec<Value> {
    let outcome = Folder::new().with("script.jsonl", script).run("replay script.jsonl");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn example() -> String {
    std::fs::read_to_string(checkout().join("examples/reservation.jsonl")).unwrap()
}

#[test]
fn hadoops_recorded_cases_agree() {
    for workers in ["0", "1", "4"] {
        assert_agreement("agree", &["replay", "--workers", workers]);
    }
}

#[test]
fn the_example_reserves_a_node_and_then_runs_there() {
    let [before, after] = &answers(&example())[..] else { panic!() };
    let large = json!({
        "state": "running", "queue": "root.b", "priority": 0, "containers": 0, "used": {"memory-mb": 0, "vcores": 0},
        "pending": 1, "reserved": 1, "preempted": 0, "node_local": 0, "rack_local": 0, "off_switch": 0, "partitions": {},
    });
    assert_eq!((&before["line"], &before["apps"]["large"]), (&12.into(), &large));
    assert_eq!(
        after["queues"]["root.b"],
        json!({"containers": 1, "used": {"memory-mb": 4096, "vcores": 1}, "reserved": 0})
    );
}

#[test]
fn the_events_follow_a_container_through_its_reservation_and_its_resize() {
    let resize = r#"{"op":"resize","app":"large","containers":{},"capability":{"memory-mb":2048,"vcores":1}}"#;
    let script =
        format!("{}{{\"op\":\"wait\",\"ms\":70}}\n{resize}\n{{\"op\":\"remove_node\",\"node\":\"n-0\"}}", example());
    let folder = Folder::new().with("s.jsonl", &script);
    assert_eq!(folder.run("replay s.jsonl --events e.csv").status, 0);
    let events = folder.read("e.csv");
    let large = events.lines().filter(|row| row.contains(",large,root.b,bo,n-0,")).map(|row| {
        let cells: Vec<&str> = row.split(',').collect();
        [cells[0], cells[1], cells[7]].join(" ")
    });
    assert!(large.eq(["0 reserve 4096", "0 unreserve 4096", "0 allocate 4096", "70 resize 2048", "70 release 2048"]));
    assert!(folder.run("replay s.jsonl --events s.jsonl").status == 1 && folder.read("s.jsonl") == script);
}

#[test]
fn a_script_as_people_save_it_gives_the_same_answers() {
    let saved = format!("\u{feff}{}\r\n  \r\n", example().trim_end().replace('\n', " \r\n"));
    assert_eq!(answers(&saved), answers(&example()));
}

#[test]
fn a_refused_op_says_why_and_the_script_goes_on() {
    let lines = [
        (r#"{"op":"settle"}"#, "no configuration has been accepted"),
        (r#"{"op":"configure","properties":{}}"#, "root.queues: root needs at least one queue"),
        (CONFIGURE, ""),
        (r#"{"op":"add_node","node":"n","resource":{"memory":1}}"#, "there are memory-mb, vcores"),
        (r#"{"op":"add_node","node":"n","count":4000000000,"resource":{}}"#, "at most 2,000,000 nodes"),
        (r#"{"op":"remove_node","node":"n"}"#, "no node is named \"n\""),
        (r#"{"op":"submit","app":"a","user":"u","queue":"q"}"#, "no such queue"),
        (r#"{"op":"finish_app","app":"a"}"#, "was rejected"),
        (r#"{"op":"submit","app":"b","user":"u"}"#, ""),
        (
            r#"{"op":"allocate","app":"b","ask":[{"capability":{"memory-mb":9000},"num_containers":1}]}"#,
            "memory-mb=9000",
        ),
        (r#"{"op":"complete","app":"b","containers":{"count":1}}"#, "only 0 match"),
    ];
    let mut answers = answers(&lines.map(|(line, _)| line).join("\n")).into_iter();
    for (line, (_, cause)) in (1..).zip(lines).filter(|(_, (_, cause))| !cause.is_empty()) {
        let answer = answers.next().unwrap();
        assert!(answer["line"] == line && answer["refused"].as_str().unwrap().contains(cause), "{answer}");
    }
}

#[test]
fn a_bad_script_is_named_with_its_line_and_cause_and_nothing_runs() {
    for (line, cause) in [
        (r#"{"op":"settle""#, "column 14"),
        (r#"{"op":"setle"}"#, "expected one of `configure`"),
        (r#"{"op":"settle","now":true}"#, "unknown field `now`"),
        (r#"{"op":"submit","app":"a"}"#, "missing field `user`"),
        (r#"{"op":"allocate","app":"a","ask":[{"capability":{},"count":1}]}"#, "unknown field `count`"),
        (r#"{"op":"wait","ms":-1}"#, "wait.ms: invalid value"),
        (r#"{"op":"allocate","app":"a","ask":[{"capability":{"vcores":"2"}}]}"#, "allocate.ask[0].capability.vcores"),
        (r#"{"app":"a"}"#, "needs an \"op\""),
        (&"[".repeat(100_000), "recursion limit"),
    ] {
        let script = format!("{CONFIGURE}\n{{\"op\":\"observe\"}}\n\n{line}");
        let outcome = Folder::new().with("s.jsonl", script).run("replay s.jsonl");
        assert!(
            outcome.stderr.starts_with("error: s.jsonl:4: ") && outcome.stderr.contains(cause),
            "{}",
            outcome.stderr
        );
        assert_eq!((outcome.status, outcome.stdout.as_str()), (2, ""));
    }
    assert_eq!(Folder::new().run("replay absent.jsonl").status, 2);
    assert!(Folder::new().with("s.jsonl", "\n").run("replay s.jsonl").stderr.contains("s.jsonl: it holds no ops"));
}

#[test]
fn a_setting_that_is_not_honoured_is_named() {
    let script = CONFIGURE
        .replace("100", r#"100,"yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled":false"#);
    let outcome = Folder::new().with("s.jsonl", script).run("replay s.jsonl");
    assert!(
        outcome.stderr.starts_with(
            "warning: s.jsonl:1: yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled: not honoured"
        ),
        "{}",
        outcome.stderr
    );
}

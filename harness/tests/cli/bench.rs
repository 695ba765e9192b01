use std::collections::{BTreeMap, BTreeSet};

use super::{Folder, Row};

const SMALL: &str = "bench --nodes 1000 --tasks 10000 --runs 1";

/// The vcores that each leaf gets in these allocations.
fn vcores_by_leaf(rows: &[Row]) -> BTreeMap<&str, i64> {
    let mut held = BTreeMap::new();
    (rows.iter().filter(|row| row["event"] == "allocate"))
        .for_each(|row| *held.entry(row["queue"].as_str()).or_default() += row["vcores"].parse::<i64>().unwrap());
    held
}

#[test]
fn burst_reports_its_fields_and_writes_the_workloads_names() {
    let folder = Folder::new();
    let (report, rows) = folder.events(SMALL);
    assert!(folder.read("events.csv").starts_with(
        "time_ms,event,container,app,queue,user,node,memory_mb,vcores\n0,allocate,0,a0,root.p0.q0,u0,n0,1024,1\n"
    ));
    assert_eq!((&report["allocations"], rows.len()), (&10_000.into(), 10_000));
    assert_eq!(report["proposals"].as_u64(), Some(10_000 + report["rejected"].as_u64().unwrap()));
    let latencies = ["p50", "p99", "p999", "max"].map(|quantile| report["latency_us"][quantile].as_f64().unwrap());
    assert!(latencies[0] > 0.0 && latencies.is_sorted() && report["allocations_per_sec"].as_u64() > Some(0));
    assert_eq!(report["vcores_used"], vcores_by_leaf(&rows).values().sum::<i64>() as f64 / 48_000.0);
    let last_app: Vec<_> = rows.iter().filter(|row| row["app"] == "a1999").collect();
    assert_eq!(
        ["queue", "user", "memory_mb", "vcores"].map(|column| &last_app[0][column]),
        ["root.p19.q199", "u999", "2048", "3"]
    );
    assert_eq!(last_app.len(), 5);
}

#[test]
fn any_number_of_workers_commits_a_burst_in_the_order_of_one_thread() {
    for seed in [0, 1] {
        let [alone, others @ ..] = [0, 1, 4, 8].map(|workers| {
            Folder::new()
                .events(&format!("bench --runs 1 --tasks 40000 --nodes 4000 --seed {seed} --workers {workers}"))
                .1
        });
        for rows in others {
            assert!(rows.iter().map(|row| &row["app"]).eq(alone.iter().map(|row| &row["app"])));
            assert!(rows.iter().map(|row| &row["node"]).collect::<BTreeSet<_>>().len() >= 3600);
        }
    }
}

#[test]
fn churn_fills_the_cluster_as_one_thread_does_and_keeps_it_full() {
    let [alone, divided] = [0, 8].map(|workers| {
        Folder::new().events(&format!("bench --scenario churn --runs 1 --tasks 40000 --nodes 4000 --workers {workers}"))
    });
    let filled = |rows: &[Row]| rows.iter().position(|row| row["event"] == "release").unwrap();
    let (expected, found) =
        (vcores_by_leaf(&alone.1[..filled(&alone.1)]), vcores_by_leaf(&divided.1[..filled(&divided.1)]));
    let guarantee = 4000 * 48 / 200;
    assert!(
        expected.len() == 200 && expected.iter().all(|(leaf, vcores)| (found[leaf] - vcores).abs() <= guarantee / 20)
    );
    assert!(divided.0["allocations"].as_u64() >= Some(40_000) && divided.0["vcores_used"].as_f64() > Some(0.98));
}

#[test]
fn blocked_apps_get_nothing_once_the_burst_begins() {
    let (report, rows) = Folder::new().events(&format!("{SMALL} --scenario blocked"));
    let (older, burst) = rows.split_at(rows.len() - 10_000);
    assert_eq!((&report["allocations"], &report["unplaced"]), (&10_000.into(), &0.into()));
    assert!(
        !older.is_empty()
            && older.iter().all(|row| row["user"].starts_with('v'))
            && burst.iter().all(|row| row["user"].starts_with('u'))
    );
}

#[test]
fn one_thread_writes_the_same_events_twice() {
    let [first, second] =
        [(); 2].map(|()| Folder::new().events(&format!("{SMALL} --scenario churn --workers 0 --seed 9")).1);
    assert!(first.len() > 20_000 && first == second);
}

#[test]
fn tasks_that_limits_leave_unplaced_are_counted_with_the_cause() {
    let report = Folder::new().json("bench --nodes 1000 --apps 1 --tasks 1000 --runs 1");
    // Twice the leaf's 240 vcores, and the one more that a user at the limit gets.
    assert_eq!((&report["allocations"], &report["unplaced"]), (&481.into(), &519.into()));
    assert!(
        Folder::new()
            .run("bench --nodes 1000 --apps 1 --tasks 1000 --runs 1")
            .stdout
            .contains("519 tasks were not placed: the user is over the user limit")
    );
}

#[test]
fn a_churn_with_no_backlog_ends_and_says_so() {
    let outcome = Folder::new().run("bench --scenario churn --tasks 2000 --runs 1");
    assert!(outcome.status == 0 && outcome.stderr.contains("no backlog"));
}

#[test]
fn a_configuration_spreads_the_apps_and_names_what_it_does_not_honour() {
    let queues = [("root.queues", "a,b"), ("root.a.capacity", "50"), ("root.b.capacity", "50")];
    let folder = Folder::new().with_conf(
        &[&queues[..], &[("root.b.maximum-allocation-mb", "4096"), ("application.fail-fast", "true")]].concat(),
    );
    let arguments = "bench --conf conf.xml --nodes 100 --apps 28 --tasks 280 --runs 1";
    let (report, rows) = folder.events(arguments);
    assert_eq!(vcores_by_leaf(&rows), BTreeMap::from([("root.a", 140), ("root.b", 100)]));
    assert!(
        report["unplaced"] == 40 && report["unplaced_causes"][0]["cause"].as_str().unwrap().contains("memory-mb=8192")
    );
    assert!(
        folder
            .run(arguments)
            .stderr
            .contains("conf.xml:6: yarn.scheduler.capacity.application.fail-fast: not honoured")
    );
}

#[test]
fn locality_puts_tasks_on_the_workloads_nodes_in_either_style() {
    for style in ["counted", "tasks"] {
        let arguments = "bench --scenario locality --nodes 4000 --apps 800 --tasks 40000 --runs 1 --requests";
        let (report, rows) = Folder::new().events(&format!("{arguments} {style}"));
        let is_preferred = |row: &&Row| {
            let [app, node] = ["app", "node"].map(|column| row[column][1..].parse::<u64>().unwrap());
            let second = |task: u64| (task * 40_503 + 2000) % 4000;
            (app * 50..app * 50 + 50)
                .any(|task| [task * 2_654_435_761 % 4000, second(task), second(task) ^ 1].contains(&node))
        };
        assert!(rows.len() == 40_000 && rows.iter().filter(is_preferred).count() >= 38_000);
        assert!(report["node_local"].as_f64() >= Some(0.95));
    }
}

#[test]
fn on_a_full_cluster_per_task_requests_are_small_and_put_more_tasks_on_their_own_data() {
    let [counted, tasks] = ["counted", "tasks"].map(|style| {
        Folder::new().json(&format!("bench --scenario locality --nodes 4000 --runs 1 --workers 0 --requests {style}"))
    });
    assert!(counted["vcores_used"].as_f64() > Some(0.98) && tasks["vcores_used"].as_f64() > Some(0.98));
    assert!(tasks["on_own_data"].as_f64().unwrap() > counted["on_own_data"].as_f64().unwrap() + 0.1);
    assert!(
        (16.0..counted["bytes_per_pending_task"].as_f64().unwrap())
            .contains(&tasks["bytes_per_pending_task"].as_f64().unwrap())
    );
}

#[test]
fn hotspot_completes_what_lands_on_its_hot_nodes() {
    let (report, rows) = Folder::new().events(&format!("{SMALL} --scenario hotspot --requests tasks"));
    let on_hot_nodes = |event: &str| rows.iter().filter(|row| row["event"] == event && row["node"].len() == 2).count();
    assert!(report["allocations"] == 10_000 && on_hot_nodes("allocate") > 0);
    assert_eq!(on_hot_nodes("release"), on_hot_nodes("allocate"));
    assert!(rows.iter().all(|row| row["app"].ends_with(['1', '3', '5', '7', '9']) || row["queue"] == "root.p0.q0"));
}

#[test]
fn packing_fills_fewer_nodes() {
    assert!(Folder::new().json(&format!("{SMALL} --node-choice pack"))["nodes_used"].as_f64() < Some(0.6));
}

#[test]
fn each_variety_shows_in_what_is_placed() {
    let distinct = |options: &str, column: &str| {
        let (report, rows) = Folder::new().events(&format!("{SMALL} {options}"));
        assert_eq!((&report["allocations"], &report["audit"]), (&10_000.into(), &"passed".into()), "{options}");
        BTreeSet::from_iter(rows.iter().map(|row| row[column].clone())).len()
    };
    assert_eq!(distinct("--users 7 --fair", "user"), 7);
    assert_eq!(distinct("--leaves 1 --mixed-nodes", "queue"), 1);
    assert_eq!(distinct("--skew 1", "queue"), 1);
    assert_eq!(distinct("--sizes 500", "memory_mb"), 500);
    assert_eq!(distinct("--resources 8", "r7"), 2);
    let (_, rows) = Folder::new().events(&format!("{SMALL} --partitions 1"));
    let parities = |app: &str| {
        let own = rows.iter().filter(|row| row["app"] == app);
        Vec::from_iter(own.map(|row| row["node"][1..].parse::<u32>().unwrap() % 2))
    };
    assert_eq!([parities("a0"), parities("a1")], [[0; 5], [1; 5]]);
}

#[test]
fn the_awkward_scenarios_do_their_work() {
    let run = |scenario: &str| Folder::new().events(&format!("{SMALL} --workers 0 --scenario {scenario}"));
    assert_eq!(run("resend").1, run("churn").1);
    let (report, rows) = run("joining");
    let placed = Vec::from_iter(rows.iter().filter(|row| row["event"] == "allocate"));
    let on_later_nodes = placed.iter().filter(|row| row["node"] != "n0").count();
    assert_eq!((placed.len(), &report["allocations"]), (10_000, &on_later_nodes.into()));
    let (report, rows) = run("kill --leaves 1");
    assert_eq!(report["allocations"], 10_000);
    assert_eq!(rows.iter().filter(|row| row["event"] == "release" && row["user"] == "b0").count(), 10_000);
    let (report, rows) = run("lopsided");
    let taken =
        |column: &str, all: &str| rows.iter().filter(|row| row["event"] == "allocate" && row[column] == all).count();
    assert_eq!([taken("memory_mb", "131072"), taken("vcores", "48")], [450, 450]);
    assert!(report["allocations"].as_u64() >= Some(10_000));
}

//! Preemption, placement rules and lifetimes, as the commands show them.

use serde_json::{Value, json};

use super::{Folder, checkout, run_in};

/// Queues `a` and `b` with a half each, and preemption that acts at once.
fn preempting(more: &[(&str, &str)]) -> Folder {
    let queues =
        [("root.queues", "a,b"), ("root.a.capacity", "50"), ("root.b.capacity", "50"), ("user-limit-factor", "-1")];
    let monitor = [
        ("yarn.resourcemanager.scheduler.monitor.enable", "true"),
        ("yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor", "1"),
        ("yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round", "1"),
    ];
    Folder::new().with_conf(&[&queues[..], &monitor, more].concat())
}

fn job(queue: &str, start_s: u64, tasks: u32, duration_s: u64, memory_mb: u32) -> Value {
    let tasks = json!([{"count": tasks, "container.duration.ms": duration_s * 1000, "container.memory-mb": memory_mb}]);
    json!({"job.queue.name": queue, "job.user": "ana", "job.start.ms": start_s * 1000, "job.tasks": tasks})
}

fn simulate(folder: Folder, jobs: &[Value], nodes: &str) -> (Value, Vec<super::Row>) {
    let trace: String = jobs.iter().map(Value::to_string).collect();
    folder.with("t.json", trace).events(&format!("simulate --conf conf.xml --trace t.json --nodes {nodes}"))
}

#[test]
fn a_killed_task_runs_again_and_its_work_counts_as_lost() {
    let mut jobs = [job("a", 0, 9, 100, 1024), job("b", 30, 1, 10, 1024)];
    for has_hosts in [false, true] {
        jobs[0]["job.tasks"][0]["container.host"] = json!(has_hosts.then_some("/r0/n0"));
        let (report, rows) = simulate(preempting(&[]), &jobs, "1 --node-size memory-mb=10240");
        // The master of `b` gets room at 48 s, and its task at 66 s.
        let kills: Vec<_> = rows.iter().filter(|row| row["event"] == "preempt").map(|row| &row["time_ms"]).collect();
        assert_eq!(kills, ["48000", "66000"]);
        assert_eq!(
            (&report["tasks"], &report["preempted"], &report["makespan_ms"]),
            (&json!(10), &json!(2), &json!(176_000))
        );
        assert_eq!(report["lost_work"]["memory-mb"], 1024.0 * (48.0 + 66.0));
    }
}

#[test]
fn an_app_whose_master_is_killed_starts_again() {
    let mut jobs = [job("a", 0, 1, 100, 1024), job("a", 1, 1, 100, 1024), job("b", 2, 3, 10, 1024)];
    jobs[..2].iter_mut().for_each(|job| job["am.memory-mb"] = json!(4096));
    jobs[1]["job.user"] = json!("bo");
    let folder = preempting(&[("root.a.maximum-am-resource-percent", "0.9")]);
    let (report, rows) = simulate(folder, &jobs, "1 --node-size memory-mb=10240");
    assert!(rows.iter().any(|row| row["event"] == "preempt" && row["memory_mb"] == "4096"));
    assert_eq!(
        (&report["tasks"], &report["queues"]["root.a"]["apps"], &report["unfinished"]),
        (&json!(5), &json!(2), &json!([]))
    );
}

#[test]
fn preemption_that_never_helps_ends_the_run_with_its_cause() {
    let within = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption";
    let (enabled, order) = (format!("{within}.enabled"), format!("{within}.preemption-order-policy"));
    let settings = [
        ("root.a.capacity", "1"),
        ("root.b.capacity", "99"),
        ("maximum-am-resource-percent", "0.001"),
        ("root.a.minimum-user-limit-percent", "25"),
        (&enabled, "true"),
        (&order, "priority_first"),
    ];
    // Room is made for the second app, which the master limit never lets start.
    let mut jobs = [job("a", 0, 5, 400, 1024), job("a", 9, 1, 1, 1024)];
    (jobs[0]["am.memory-mb"], jobs[1]["job.user"]) = (json!(4096), json!("bo"));
    let (report, _) = simulate(preempting(&settings), &jobs, "1 --node-size memory-mb=16384");
    assert_eq!(report["unfinished"][0]["cause"], "preemption kept killing the same work");
}

#[test]
fn fitting_loses_less_work_than_hadoops_order() {
    let run = |choice| {
        let arguments =
            "simulate --conf examples/preemption --trace examples/preemption/sls-jobs.json --nodes 50 --json";
        let outcome = run_in(&checkout(), &format!("{arguments} --victim-choice {choice}"));
        assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()
    };
    let (order, fit) = (run("order"), run("fit"));
    for field in ["/preempted", "/lost_work/memory-mb", "/queues/root.production/wait_ms/p95"] {
        assert!(fit.pointer(field).unwrap().as_f64() < order.pointer(field).unwrap().as_f64(), "{field}");
    }
}

#[test]
fn the_example_of_disable_preemption_shows_what_the_docs_say() {
    let outcome = run_in(&checkout(), "replay examples/disable-preemption.jsonl");
    let answers: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let held = |index: usize, app: &str| {
        ["containers", "preempted"].map(|field| answers[index]["apps"][app][field].as_u64().unwrap())
    };
    assert_eq!(
        [held(0, "a"), held(0, "early-b"), held(1, "a"), held(1, "late-b")],
        [[46, 0], [54, 46], [100, 0], [0, 0]]
    );
}

#[test]
fn a_simulation_follows_placement_rules_lifetimes_and_limits_on_parallel_apps() {
    let settings = [
        ("root.a.auto-queue-creation-v2.enabled", "true"),
        ("root.a.max-parallel-apps", "1"),
        ("queue-mappings", "u:%user:a.%user"),
        ("root.b.maximum-application-lifetime", "15"),
    ];
    let jobs = [job("default", 0, 1, 10, 1024), job("default", 0, 1, 10, 1024), job("b", 0, 3, 60, 1024)];
    let (report, rows) = simulate(preempting(&settings), &jobs, "1");
    let created = &report["queues"]["root.a.ana"];
    assert_eq!(
        (&created["master_wait_ms"]["max"], &created["use"]["memory-mb"]["guarantee"]),
        (&json!(10_000), &json!(65_536))
    );
    assert!(rows.iter().any(|row| row["queue"] == "root.a.ana"));
    let expired = &report["unfinished"][0];
    assert_eq!((&expired["cause"], &expired["tasks_not_run"]), (&json!("its lifetime was over"), &json!(3)));
}

#[test]
fn a_benchmark_passes_its_audit_with_preemption_and_with_many_leaves() {
    let report =
        Folder::new().json("bench --scenario churn --nodes 100 --tasks 20000 --leaves 400 --preempt-every 1 --runs 1");
    assert!(report["allocations"].as_u64().unwrap() >= 20_000);
    let creating =
        [("root.queues", "a"), ("root.a.capacity", "100"), ("root.a.auto-queue-creation-v2.enabled", "true")];
    let report =
        Folder::new().with_conf(&creating).json("bench --conf conf.xml --nodes 9 --apps 9 --tasks 90 --runs 1");
    assert_eq!(report["allocations"], 90);
}

//! The ResourceManager's log.

use serde_json::json;

use super::{Folder, number};

/// Lines by their seconds, in the words of Hadoop 3.5.0.
#[derive(Default)]
struct Log(Vec<(u32, String)>);

impl Log {
    fn say(&mut self, second: u32, class: &str, message: String) {
        let stamp = format!("2026-03-01 10:{:02}:{:02},000", second / 60, second % 60);
        self.0
            .push((second, format!("{stamp} INFO org.apache.hadoop.yarn.server.resourcemanager.{class}: {message}\n")));
    }

    fn audit(&mut self, second: u32, app: u32, operation: &str, rest: &str) {
        self.say(
            second,
            "RMAuditLogger",
            format!(
                "USER=ana\tOPERATION={operation}\tRESULT=SUCCESS\tAPPID=application_17_{app:04}\t{rest}QUEUENAME=etl"
            ),
        );
    }

    fn submit(&mut self, second: u32, app: u32) {
        self.audit(second, app, "Submit Application Request", "");
        self.say(
            second,
            "LeafQueue",
            format!("Application application_17_{app:04} from user: ana activated in queue: root.prod.etl"),
        );
    }

    /// A start of 0 is from before the log.
    fn container(&mut self, app: u32, number: u32, gb: u32, [start, end]: [u32; 2]) {
        let rest = format!(
            "CONTAINERID=container_e05_17_{app:04}_01_{number:06}\tRESOURCE=<memory:{}, vCores:1>\t",
            gb * 1024
        );
        (start > 0).then(|| self.audit(start, app, "AM Allocated Container", &rest));
        self.audit(end, app, "AM Released Container", &rest);
    }

    /// The stamps are two hours ahead of UTC.
    fn summary(&mut self, app: u32, kind: &str, [start, end]: [u32; 2]) {
        let [start_ms, end_ms] = [start, end].map(|second| 1_772_352_000_000 + u64::from(second) * 1000);
        let (times, used) = (format!("startTime={start_ms},finishTime={end_ms}"), end - start);
        let used = format!("memorySeconds={},vcoreSeconds={}", 5120 * used, 5 * used);
        let head = format!("appId=application_17_{app:04},name=a\\,user=b,user=ana,queue=etl");
        self.say(end, "RMAppManager$ApplicationSummary", format!("{head},{times},{used},applicationType={kind}"));
    }

    fn lines(&mut self) -> Vec<String> {
        self.0.sort_by_key(|line| line.0);
        self.0.iter().map(|line| line.1.clone()).collect()
    }
}

/// An app that waited 90 s for its master and got its four mappers one at a time, and then its reducer.
fn starved(kind: &str) -> Log {
    let mut log = Log::default();
    log.submit(10, 1);
    log.container(1, 1, 2, [100, 304]);
    log.audit(103, 1, "Register App Master", "");
    (0..4).for_each(|task| log.container(1, 2 + task, 1, [150 + 30 * task, 170 + 30 * task]));
    log.container(1, 6, 4, [290, 300]);
    log.summary(1, kind, [10, 304]);
    log
}

#[test]
fn the_old_waits_are_not_replayed_and_are_shown_beside_the_new() {
    let (report, apps) = Folder::new()
        .with("rm.log", starved("MAPREDUCE").lines().concat())
        .apps("simulate --trace rm.log --nodes 1 --validate");
    // 3 s to start, 20 s of mappers, 10 s of the reducer and 4 s to stop.
    assert_eq!((&report["makespan_ms"], &report["tasks"]), (&37_000.into(), &5.into()));
    assert_eq!(
        ["queue", "user", "wait_ms"].map(|column| &apps["application_17_0001"][column]),
        ["root.prod.etl", "ana", "0"]
    );
    let recorded = ["start_wait_p50_ms", "task_wait_p95_ms", "elapsed_p50_ms"]
        .map(|figure| &report["validation"]["queues"]["root.prod.etl"][figure]["recorded"]);
    assert_eq!(recorded, [90_000.0, 137_000.0, 294_000.0]);
}

#[test]
fn the_kind_of_app_comes_from_its_summary() {
    let run =
        |kind| Folder::new().with("rm.log", starved(kind).lines().concat()).json("simulate --trace rm.log --nodes 1");
    // It never held two of the small containers at once: Spark's do 80 s of work, and Flink's is held for 110 s.
    assert_eq!([&run("SPARK")["makespan_ms"], &run("Apache Flink")["makespan_ms"]], [87_000, 117_000]);
}

#[test]
fn rotated_split_and_overlapping_files_and_other_patterns_give_the_same_result() {
    let lines = starved("MAPREDUCE").lines();
    let run = |folder: Folder, trace: &str| folder.json(&format!("simulate --trace {trace} --nodes 1 --validate"));
    let clean = run(Folder::new().with("rm.log", lines.concat()), "rm.log");
    let rotated = || Folder::new().with("rm.log", lines[7..].concat()).with("rm.log.1", lines[..9].concat());
    assert_eq!(run(rotated(), "rm.log rm.log.1"), clean);
    assert_eq!(run(rotated(), "."), clean);
    assert!(rotated().run("simulate --trace rm.log --nodes 1").stderr.contains("a rotated file lies beside the log"));
    let (audit, rest): (Vec<_>, Vec<_>) = lines.iter().cloned().partition(|line| line.contains("Audit"));
    assert_eq!(run(Folder::new().with("a", audit.concat()).with("b", rest.concat()), "a --trace b"), clean);
    for (from, to) in [
        ("2026-03-01 ", "26/03/01 "),
        ("2026-03-01 ", "[INFO ] 2026-03-01T"),
        ("2026-03-01", "01 Mar 2026"),
        ("\n", "\r\n\tat a.Trace(A.java:1)\r\n"),
    ] {
        assert_eq!(run(Folder::new().with("rm.log", lines.concat().replace(from, to)), "rm.log"), clean, "{to}");
    }
}

#[test]
fn an_app_from_before_the_log_starts_placed_and_a_preempted_task_counts_once() {
    let mut log = starved("MAPREDUCE");
    log.container(0, 1, 1, [0, 70]);
    log.container(0, 2, 8, [0, 70]);
    log.container(1, 9, 1, [110, 115]);
    log.say(115, "RMAppAttemptMetrics", "Non-AM container preempted, current appAttemptId=appattempt_17_0001_000001, containerId=container_e05_17_0001_01_000009".into());
    log.submit(400, 2);
    let (report, apps) = Folder::new()
        .with("rm.log", log.lines().concat())
        .apps("simulate --trace rm.log --nodes 1 --node-size memory-mb=10240");
    let (old, new) = (&apps["application_17_0000"], &apps["application_17_0001"]);
    assert_eq!(
        (number(old, "wait_ms"), number(new, "start_ms") - number(old, "start_ms"), &old["queue"][..]),
        (0, 60_000, "root.prod.etl")
    );
    assert_eq!((&report["tasks"], &report["skipped"][0]["first"]), (&6.into(), &json!("application_17_0002")));
}

#[test]
fn summaries_alone_are_a_trace() {
    let mut log = Log::default();
    log.summary(1, "SPARK", [0, 100]);
    log.summary(2, "MAPREDUCE", [50, 250]);
    let report = Folder::new().with("summary.log", log.lines().concat()).json("simulate --trace summary.log --nodes 1");
    assert_eq!((&report["makespan_ms"], &report["use"]["memory-mb"]["mean"]), (&250_000.into(), &json!(6144.0)));
}

/// The makespan and the mean use of memory on one node of so many GB.
fn run_on(log: &mut Log, gb: u32) -> (u64, f64) {
    let command = format!("simulate --trace rm.log --nodes 1 --node-size memory-mb={}", gb * 1024);
    let report = Folder::new().with("rm.log", log.lines().concat()).json(&command);
    (report["makespan_ms"].as_u64().unwrap(), report["use"]["memory-mb"]["mean"].as_f64().unwrap())
}

/// An app with a master of 1 GB from second 1 to the last end, and tasks of these sizes and times.
fn app_of(kind: &str, tasks: &[(u32, [u32; 2])]) -> Log {
    let (mut log, end) = (Log::default(), tasks.iter().map(|(_, [_, end])| *end).max().unwrap());
    log.submit(1, 1);
    log.container(1, 1, 1, [1, end]);
    (2..).zip(tasks).for_each(|(number, &(gb, times))| log.container(1, number, gb, times));
    log.summary(1, kind, [1, end]);
    log
}

#[test]
fn a_reducer_idles_until_the_mappers_end_however_long_that_takes() {
    // The last mapper came late, so the reducer idled for 90 s before its own 10 s.
    let mut log = app_of("MAPREDUCE", &[(1, [1, 11]), (1, [1, 21]), (1, [15, 106]), (2, [16, 116])]);
    // With room, the mappers end after 91 s and the reducer 10 s later. It holds its 2 GB from second 10.
    let (makespan_ms, mean_mb) = run_on(&mut log, 100);
    assert_eq!((makespan_ms, (mean_mb * 101.0 / 1024.0).round()), (101_000, 101.0 + 121.0 + 2.0 * 91.0));
}

#[test]
fn a_reducer_that_came_after_all_mappers_does_not_overtake_them() {
    let mut log = app_of("MAPREDUCE", &[(2, [1, 11]), (2, [1, 31]), (2, [1, 31]), (1, [11, 41])]);
    // The mappers take turns for 70 s. The reducer fits beside them, and is asked for once the last is placed.
    let (makespan_ms, mean_mb) = run_on(&mut log, 4);
    assert_eq!((makespan_ms, (mean_mb * 80.0 / 1024.0).round()), (80_000, 80.0 + 2.0 * 70.0 + 40.0));
}

#[test]
fn an_elastic_app_on_half_its_containers_takes_less_than_twice_as_long() {
    let mut log = app_of("SPARK", &[(2, [1, 101]); 4]);
    // A quarter of its 100 s is the ends of stages, and the rest doubles.
    assert_eq!([100, 5].map(|gb| run_on(&mut log, gb).0), [100_000, 175_000]);
}

#[test]
fn an_elastic_app_that_was_still_growing_wants_more_than_it_got() {
    let tasks = |log: &mut Log| {
        let (_, apps) = Folder::new().with("rm.log", log.lines().concat()).apps("simulate --trace rm.log --nodes 1");
        number(&apps["application_17_0001"], "tasks")
    };
    let growing = |end| app_of("SPARK", &[(2, [1, end]), (2, [31, end]), (2, [61, end])]);
    assert_eq!(tasks(&mut growing(81)), 6);
    assert_eq!(tasks(&mut growing(300)), 3, "it went on for long with no further grant");

    let followed_at = |second| {
        let mut log = growing(81);
        log.submit(40, 2);
        log.container(2, 1, 1, [second, 90]);
        log
    };
    assert_eq!(tasks(&mut followed_at(70)), 3, "a later app of its user was served while it ran");
    assert_eq!(tasks(&mut followed_at(81)), 6, "that app only took the room that it left");
}

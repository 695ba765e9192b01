//! A live engine's recording, reproduced and taken as a trace.

use std::time::Duration;

use heddle_engine::*;
use serde_json::Value;

use super::{Folder, number};

/// `etl` fills a node for 10 s. From 2 s on `train` waits for a gang, which then runs for 5 s. `late` never gets its turn.
fn incident() -> Folder {
    let (folder, mut options) = (Folder::new(), Options::new(Driver::Threads { workers: 2 }));
    (options.pin, options.clock, options.record_to) = (false, Clock::Manual, Some(folder.0.path().join("r.jsonl")));
    let config = Config::new(["a", "b"].map(|name| QueueConfig::unlimited(name, Capacity::Percent(50.0))));
    let mut engine = Engine::start(&config, &options).unwrap();
    let mut at = |seconds, commands: &[Command]| {
        engine.run([&[Command::SetTime(Duration::from_secs(seconds))], commands].concat()).unwrap()
    };
    let app = |id, name: &str, queue: &str, ask| {
        let mut app = App::new(AppId(id), queue, "ana");
        app.name = name.into();
        [Command::Submit(app), Command::Ask(AppId(id), ask)]
    };
    let tasks = |count| Ask::new(Resource::new(1024, 1), count);
    let node = |id| Node::new(NodeId(id), Resource::new(8192, 8));
    at(0, &[Command::AddNode(node(1).at("n1", "/r").attribute("gpu", "h100")), Command::AddNode(node(2))]);
    at(0, &app(1, "etl", "a", tasks(14)));
    at(1, &app(9, "refused", "nowhere", tasks(1)));
    at(2, &app(2, "train", "b", tasks(8).gang(Gang::of(8)).requires("gpu", ["h100"])));
    at(10, &[Command::Finish(AppId(1))]);
    at(12, &app(3, "late", "a", tasks(2).requires("gpu", ["h100"])));
    at(15, &[Command::Hold, Command::Finish(AppId(2))]);
    engine.shutdown().unwrap();
    folder
}

fn reproduced(folder: &Folder, arguments: &str) -> Value {
    let outcome = folder.run(&format!("reproduce {arguments} --json"));
    serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{}", outcome.stderr))
}

#[test]
fn reproduce_counts_the_placements_and_shows_who_waited_at_any_moment() {
    let folder = incident();
    let whole = reproduced(&folder, "r.jsonl --events events.csv");
    assert_eq!((&whole["placements"], &whole["end"]), (&22.into(), &"stopped".into()));
    let rows = folder.rows("events.csv");
    assert_eq!(
        rows.iter()
            .filter(
                |row| ["event", "app", "node", "time_ms"].map(|own| &row[own]) == ["allocate", "train", "n1", "10000"]
            )
            .count(),
        8
    );
    let early = reproduced(&folder, "r.jsonl --until 5s");
    assert_eq!([&early["end"], &early["waiting"][0]["app"], &early["waiting"][0]["cause"]], ["until", "train", "gang"]);
    assert!(folder.run("reproduce r.jsonl --until 5s").stdout.contains("train in root.b: its gang of 8 needed 8 GB"));
}

#[test]
fn a_recording_is_a_trace_with_its_own_nodes_and_queues_or_with_others() {
    let folder = incident();
    let (report, apps) = folder.apps("simulate --trace r.jsonl --validate");
    let times = |app: &str| ["submit_ms", "start_ms", "finish_ms"].map(|column| number(&apps[app], column));
    assert_eq!(
        (apps.len(), times("etl"), times("train"), times("late")[1]),
        (3, [0, 0, 10_000], [2000, 10_000, 15_000], 15_000)
    );
    assert!(report.to_string().contains("tasks that still waited at the end of the recording"));
    assert_eq!(folder.json("explain --trace r.jsonl --app train")["main_cause"], "gang");
    assert_eq!(folder.json("profile --trace r.jsonl")["allocations"], 24);
    assert_eq!(number(&folder.apps("simulate --trace r.jsonl --nodes 3").1["train"], "wait_ms"), 0);
    folder.assert_refuses("simulate --trace r.jsonl --set root.a.capacity=10", "r.jsonl holds none; give it a --conf");
}

#[test]
fn a_cut_or_resaved_recording_is_read_and_a_changed_one_is_not_reproduced() {
    let folder = incident();
    let text = folder.read("r.jsonl");
    let folder = (folder.with("cut", &text[..text.rfind("\"late\"").unwrap()]))
        .with("windows", format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")))
        .with("changed", text.replacen("[8192,8]", "[1024,8]", 1))
        .with("t.csv", "app,queue");
    let (report, apps) = folder.apps("simulate --trace cut");
    assert!(apps.len() == 2 && report.to_string().contains("cut short") && reproduced(&folder, "cut")["end"] == "cut");
    assert_eq!(reproduced(&folder, "windows"), reproduced(&folder, "r.jsonl"));
    folder.assert_refuses("reproduce changed", "it is rejected, since the node has no room");
    folder.assert_refuses("reproduce t.csv", "t.csv:1: it is not a recording");
    assert_eq!(folder.run("simulate --trace t.csv").status, 2);
}

#[test]
fn bench_records_a_run_of_gangs_under_a_scorer_that_packs() {
    let (folder, bench) = (Folder::new(), "bench --nodes 400 --apps 200 --tasks 2000 --runs 1 --gangs");
    let (spread, packed) =
        (folder.json(bench), folder.json(&format!("{bench} --score 50 --workers 3 --record r.jsonl")));
    assert!(packed["allocations"] == 2000 && packed["nodes_used"].as_f64() < Some(0.5) && spread["nodes_used"] == 1.0);
    assert_eq!(reproduced(&folder, "r.jsonl")["placements"], 2000);
    assert_eq!(folder.json("simulate --trace r.jsonl")["tasks"], 2000);
}

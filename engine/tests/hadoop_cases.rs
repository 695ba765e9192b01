//! The engine against answers recorded from Hadoop's own CapacityScheduler: every case that needs only what the
//! engine has.

mod common;

use std::collections::BTreeMap;
use std::path::Path;

use heddle_engine::hadoop::{Properties, interpret};
use heddle_engine::*;
use serde_json::{Value, json};

/// Settings that Heddle does not honour, and that do not bear on the cases that set them.
const HARMLESS: [&str; 1] = ["yarn.scheduler.capacity.node-locality-delay"];

#[derive(Default)]
struct AppState {
    queue: String,
    has_master: bool,
    activated: bool,
    ended: Option<&'static str>,
    containers: Vec<Container>,
}

struct Replay {
    engine: Engine,
    config: Config,
    nodes: Vec<String>,
    names: Vec<String>,
    apps: Vec<AppState>,
}

fn has_only(object: &Value, keys: &[&str]) -> bool {
    object.as_object().unwrap().keys().all(|key| keys.contains(&key.as_str()))
}

fn is_supported(line: &Value) -> bool {
    let plain_row = |row: &Value| has_only(row, &["capability", "num_containers", "priority", "request_id"]);
    match line["op"].as_str() {
        None | Some("configure" | "settle" | "finish_app" | "remove_node" | "complete" | "observe") => true,
        Some("add_node" | "submit") => line["partition"].is_null(),
        // A call that holds several rows fails as a whole, which belongs to the allocate protocol.
        Some("allocate") => {
            has_only(line, &["op", "app", "ask", "release"])
                && line["ask"].as_array().is_none_or(|rows| rows.iter().all(plain_row))
        }
        _ => false,
    }
}

impl Replay {
    fn resource(&self, amounts: &Value) -> Resource {
        let names: Vec<&str> = self.config.resource_names().collect();
        Resource::from_fn(|i| names.get(i).and_then(|name| amounts[name].as_i64()).unwrap_or(0))
    }

    /// Returns whether any command was refused.
    fn run(&mut self, commands: Vec<Command>) -> bool {
        let events = self.engine.run(commands).unwrap();
        for event in &events {
            match *event {
                Event::Allocated(container) => self.apps[container.app.0 as usize].containers.push(container),
                Event::Released { container, app, .. } => {
                    self.apps[app.0 as usize].containers.retain(|held| held.id != container)
                }
                Event::Activated(app) => self.apps[app.0 as usize].activated = true,
                _ => {}
            }
        }
        !common::refusals(&events).is_empty()
    }

    fn select(&self, app: usize, selector: &Value) -> Command {
        let matches = |held: &&Container| {
            let node = &self.nodes[held.node.0 as usize];
            let fields =
                [("priority", json!(held.priority)), ("request_id", json!(held.request_id)), ("node", json!(node))];
            !held.is_master && fields.iter().all(|(key, value)| selector[key].is_null() || selector[key] == *value)
        };
        let count = selector["count"].as_u64().map_or(usize::MAX, |count| count as usize);
        Command::Release(self.apps[app].containers.iter().filter(matches).take(count).map(|held| held.id).collect())
    }

    fn execute(&mut self, line: &Value) -> bool {
        let text = |key: &str| line[key].as_str().unwrap_or("default");
        let app = self.names.iter().position(|name| name == text("app")).unwrap_or(self.names.len());
        let id = AppId(app as u64);
        let commands = match text("op") {
            "add_node" => {
                let first = self.nodes.len() as u64;
                match line["count"].as_u64() {
                    Some(count) => self.nodes.extend((0..count).map(|n| format!("{}-{n}", text("node")))),
                    None => self.nodes.push(text("node").into()),
                }
                let size = self.resource(&line["resource"]);
                // Hadoop sees the nodes join one by one.
                return (first..self.nodes.len() as u64)
                    .any(|n| self.run(vec![Command::AddNode(Node::new(NodeId(n), size))]));
            }
            "remove_node" => vec![Command::RemoveNode(NodeId(
                self.nodes.iter().rposition(|name| name == text("node")).unwrap() as u64,
            ))],
            "submit" => {
                let mut submission = App::new(id, text("queue"), text("user"));
                submission.priority = line["priority"].as_i64().map(|priority| priority as i32);
                submission.master = line.get("master").map(|size| self.resource(size));
                let tree = self.engine.queues();
                let queue = tree.find_leaf(text("queue")).map_or(String::new(), |leaf| tree[leaf].path.clone());
                self.names.push(text("app").into());
                self.apps.push(AppState { queue, has_master: submission.master.is_some(), ..AppState::default() });
                let refused = self.run(vec![Command::Submit(submission)]);
                self.apps[app].ended = refused.then_some("rejected");
                return refused;
            }
            "allocate" => {
                let row = |row: &Value| {
                    let number = |key: &str| row[key].as_i64().unwrap_or(0);
                    let ask = Ask::new(self.resource(&row["capability"]), number("num_containers") as u32);
                    Command::Ask(id, ask.priority(number("priority") as i32).request_id(number("request_id") as u64))
                };
                let release = line.get("release").map(|selector| self.select(app, selector));
                release.into_iter().chain(line["ask"].as_array().into_iter().flatten().map(row)).collect()
            }
            "complete" => vec![self.select(app, &line["containers"])],
            "finish_app" => {
                self.apps[app].ended = Some("finished");
                vec![Command::Finish(id)]
            }
            "settle" => return self.run(vec![Command::Resume]) | self.run(vec![Command::Hold]),
            _ => Vec::new(),
        };
        self.run(commands)
    }

    fn observe(&self) -> BTreeMap<String, Value> {
        let mut seen = BTreeMap::new();
        let mut count = |prefix: String, containers: Vec<&Container>| {
            for (i, name) in self.config.resource_names().enumerate() {
                seen.insert(
                    format!("{prefix}.used.{name}"),
                    json!(containers.iter().map(|held| held.size[i]).sum::<i64>()),
                );
            }
            seen.insert(format!("{prefix}.containers"), json!(containers.len()));
        };
        for queue in self.engine.queues().queues() {
            let beneath =
                self.apps.iter().filter(|app| format!("{}.", app.queue).starts_with(&format!("{}.", queue.path)));
            count(format!("queues.{}", queue.path), beneath.flat_map(|app| &app.containers).collect());
        }
        self.names
            .iter()
            .zip(&self.apps)
            .for_each(|(name, app)| count(format!("apps.{name}"), app.containers.iter().collect()));
        for (name, app) in self.names.iter().zip(&self.apps) {
            let running = app.activated && (!app.has_master || app.containers.iter().any(|held| held.is_master));
            seen.insert(
                format!("apps.{name}.state"),
                json!(app.ended.unwrap_or(if running { "running" } else { "accepted" })),
            );
            seen.insert(format!("apps.{name}.queue"), json!(app.queue));
        }
        seen
    }
}

/// The disagreements, or `None` for a case that needs more than the engine has.
fn replay(case: &Path, driver: Driver) -> Option<Vec<String>> {
    let script = std::fs::read_to_string(case).unwrap();
    let lines: Vec<Value> = script.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected: Value =
        serde_json::from_slice(&std::fs::read(case.with_extension("expected.json")).unwrap()).unwrap();
    let mut configures = lines.iter().filter(|line| line["op"] == "configure");
    let mut properties = Properties::default();
    for (key, value) in configures.next()?["properties"].as_object()? {
        properties.set(key, value.as_str()?);
    }
    let loaded = interpret(&properties).ok()?;
    let honoured = loaded.warnings.iter().all(|warning| HARMLESS.iter().any(|key| warning.message.starts_with(key)));
    let refused = |number: usize| expected["refused"].as_array().unwrap().contains(&json!(number));
    let fails_whole =
        |(number, line): (usize, &Value)| refused(number) && line["ask"].as_array().is_some_and(|rows| rows.len() > 1);
    if !honoured || configures.next().is_some() || !lines.iter().all(is_supported) || (1..).zip(&lines).any(fails_whole)
    {
        return None;
    }
    let engine = common::start(&loaded.config, driver);
    let mut replay = Replay { engine, config: loaded.config, nodes: Vec::new(), names: Vec::new(), apps: Vec::new() };
    replay.run(vec![Command::Hold]);
    let mut faults = Vec::new();
    for (number, line) in (1..).zip(&lines) {
        if replay.execute(line) != refused(number) {
            faults.push(format!("{}:{number}: Hadoop's refusal is {}", case.display(), refused(number)));
        }
        let (seen, tolerance) = (replay.observe(), line["tolerance"].as_i64().unwrap_or(0));
        for (key, recorded) in expected["observed"][number.to_string()].as_object().into_iter().flatten() {
            // The engine's events do not tell of pending counts, priorities or locality.
            let Some(found) = seen.get(key) else { continue };
            let bound = |index: usize| recorded.get(index).unwrap_or(recorded).as_i64().unwrap();
            if !found
                .as_i64()
                .map_or(found == recorded, |found| (bound(0) - tolerance..=bound(1) + tolerance).contains(&found))
            {
                faults.push(format!("{}:{number}: {key} is {found}, and Hadoop gives {recorded}", case.display()));
            }
        }
    }
    Some(faults)
}

/// `HEDDLE_CASES` names another folder of families of recorded cases.
#[test]
fn recorded_cases_agree() {
    let Some(folder) = std::env::var_os("HEDDLE_CASES").map(Into::into).or_else(|| common::shared("hadoop/cases"))
    else {
        return;
    };
    let families = folder
        .read_dir()
        .unwrap()
        .map(|family| family.unwrap().path())
        .filter(|family| !family.ends_with("reservations"));
    let files = families.flat_map(|family| family.read_dir().unwrap()).map(|file| file.unwrap().path());
    let cases: Vec<_> = files.filter(|file| file.extension().is_some_and(|ending| ending == "jsonl")).collect();
    for driver in common::DRIVERS {
        let results: Vec<_> = cases.iter().filter_map(|case| replay(case, driver)).collect();
        assert!(results.concat().is_empty(), "{driver:?}\n{}", results.concat().join("\n"));
        assert!(results.len() >= 50, "only {} of {} cases ran", results.len(), cases.len());
        println!("{} of {} cases ran under {driver:?}", results.len(), cases.len());
    }
}

//! What `observe` prints.

use std::collections::BTreeMap;

use heddle_engine::{AppStatus, Command, Event, Name, Node, Resource};
use serde::Serialize;

use super::Failure;
use super::apps::{Life, ScriptApp};
use super::cluster::Cluster;
use crate::text::by_name;

type Counts = BTreeMap<Name, u64>;

#[derive(Serialize)]
pub struct Observation {
    apps: BTreeMap<String, AppState>,
    queues: BTreeMap<Name, Holdings>,
}

#[derive(Serialize)]
struct AppState {
    state: &'static str,
    #[serde(flatten)]
    live: Option<LiveApp>,
}

#[derive(Serialize)]
struct LiveApp {
    queue: Name,
    priority: i32,
    #[serde(flatten)]
    holdings: Holdings,
    pending: u64,
    preempted: u64,
    node_local: u64,
    rack_local: u64,
    off_switch: u64,
    partitions: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    racks: Option<Counts>,
}

#[derive(Serialize)]
struct Holdings {
    containers: u64,
    used: BTreeMap<String, i64>,
    reserved: u64,
}

/// Containers, their total size, and reservations.
type Sums = (u64, Resource, u64);

impl Cluster {
    pub fn observe(&mut self, placement: bool) -> Result<Observation, Failure> {
        let Some(Event::Inspected(status)) = self.run(vec![Command::Inspect])?.pop() else {
            unreachable!("the engine answers every inspection")
        };
        let ended = |app: &ScriptApp| {
            let state = if app.life == Life::Rejected { "rejected" } else { "finished" };
            (app.name.clone(), AppState { state, live: None })
        };
        let mut apps: BTreeMap<_, _> = self.apps.all.iter().filter(|app| app.life != Life::Live).map(ended).collect();
        let tree = self.engine.queues();
        let mut beneath = vec![Sums::default(); tree.queues().len()];
        for status in &status.apps {
            let app = &self.apps.all[status.id.0 as usize];
            let used = app.containers.values().fold(Resource::ZERO, |sum, held| sum + held.container.size);
            let sums = (app.containers.len() as u64, used, status.reserved);
            for queue in tree.find(&status.queue).into_iter().flat_map(|leaf| tree.lineage(leaf)) {
                beneath[queue] = (beneath[queue].0 + sums.0, beneath[queue].1 + sums.1, beneath[queue].2 + sums.2);
            }
            let state = if status.running { "running" } else { "accepted" };
            apps.insert(
                app.name.clone(),
                AppState { state, live: Some(self.live_state(app, status, sums, placement)) },
            );
        }
        let queues = tree.queues().iter().zip(beneath).map(|(queue, sums)| (queue.path.clone(), self.holdings(sums)));
        Ok(Observation { apps, queues: queues.collect() })
    }

    fn holdings(&self, (containers, used, reserved): Sums) -> Holdings {
        Holdings { containers, used: by_name(used, self.config()), reserved }
    }

    fn live_state(&self, app: &ScriptApp, status: &AppStatus, sums: Sums, placement: bool) -> LiveApp {
        let tally = |mut counts: Counts, name_of: fn(&Node) -> Name| {
            for held in app.containers.values() {
                counts.entry(name_of(&self.nodes[&held.container.node])).and_modify(|count| *count += 1);
            }
            counts
        };
        let by =
            |name_of: fn(&Node) -> Name| tally(self.nodes.values().map(|node| (name_of(node), 0)).collect(), name_of);
        let [node_local, rack_local, off_switch] = app.granted;
        LiveApp {
            queue: status.queue.clone(),
            priority: status.priority,
            holdings: self.holdings(sums),
            pending: status.pending,
            preempted: app.preempted,
            node_local,
            rack_local,
            off_switch,
            partitions: tally(self.partitions.iter().map(|name| (name.clone(), 0)).collect(), |node| {
                node.partition.clone()
            }),
            nodes: placement.then(|| by(|node| node.name.clone().unwrap_or_default())),
            racks: placement.then(|| by(|node| node.rack.clone())),
        }
    }
}

//! The nodes that tasks prefer in `locality` and `hotspot`, and the two ways of asking for them.

use std::collections::BTreeMap;

use heddle_engine::{Ask, Name, Preference, Resource, Task, TaskId};
use smol_str::format_smolstr;

const RACK_NODES: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Requests {
    /// YARN's node, rack and * rows
    Counted,
    /// One request for each task
    Tasks,
}

/// A task's nodes, by number. Two may be the same.
pub type Replicas = [u32; 3];

pub fn node_name(node: u32) -> Name {
    format_smolstr!("n{node}")
}

pub fn rack_name(node: u32) -> Name {
    format_smolstr!("/r{}", node / RACK_NODES)
}

/// Those of task `task` of the standard workload, in a cluster of `nodes`.
pub fn standard_replicas(task: u64, nodes: u32) -> Replicas {
    let nodes = u64::from(nodes);
    let second = (task * 40_503 + nodes / 2) % nodes;
    [task * 2_654_435_761 % nodes, second, (second ^ 1) % nodes].map(|node| node as u32)
}

/// The distinct values of `key` among a task's nodes.
fn distinct(nodes: Replicas, key: impl Fn(u32) -> u32) -> impl Iterator<Item = u32> {
    let keys = nodes.map(key);
    (0..keys.len()).filter(move |&index| !keys[..index].contains(&keys[index])).map(move |index| keys[index])
}

impl Requests {
    /// A task's id is its index.
    pub fn ask(self, size: Resource, tasks: &[Replicas]) -> Ask {
        if self == Self::Tasks {
            let task = |(id, &nodes)| Task::new(TaskId(id), distinct(nodes, |node| node).map(node_name));
            return Ask::tasks(size, (0..).zip(tasks).map(task).collect());
        }
        let mut counts = BTreeMap::<Name, u32>::new();
        for &nodes in tasks {
            let racks = distinct(nodes, |node| node - node % RACK_NODES).map(rack_name);
            distinct(nodes, |node| node)
                .map(node_name)
                .chain(racks)
                .for_each(|name| *counts.entry(name).or_default() += 1);
        }
        let rows = counts.into_iter().map(|(name, count)| Preference::new(name, count));
        Ask::preferring(size, tasks.len() as u32, rows.collect())
    }
}

//! The numbers and choices that a benchmark's workload is made from.

use std::time::Duration;

use super::preferences::{Replicas, Requests, standard_replicas};
use super::variety::Variety;

/// In `hotspot`, one node in this many is preferred.
const NODES_PER_HOT_NODE: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scenario {
    /// Every app asks at once, on an empty cluster
    Burst,
    /// A full cluster with a backlog, whose oldest containers complete 1,000 at a time
    Churn,
    /// A burst behind a million older tasks that are held at their users' limits
    Blocked,
    /// A burst whose tasks each prefer three nodes
    Locality,
    /// The same, but all prefer one node in a hundred, and half are in one queue
    Hotspot,
    /// Churn in which every app says again what it still wants, in each round
    Resend,
    /// Churn on a tenth of the nodes, while the others are out of memory or out of vcores in turn
    Lopsided,
    /// The apps wait, and the nodes join one by one
    Joining,
    /// A burst that begins with the end of one app, which holds as many containers as it has tasks
    Kill,
}

impl Scenario {
    /// Whether the cluster is full, and has a backlog.
    pub fn churns(self) -> bool {
        matches!(self, Self::Churn | Self::Resend | Self::Lopsided)
    }

    /// Whether its apps have asked before the clock starts.
    pub fn asks_first(self) -> bool {
        self.churns() || self == Self::Joining
    }

    /// Whether its work can be renewed for as long as is wanted.
    pub fn can_last(self) -> bool {
        !matches!(self, Self::Joining | Self::Kill)
    }
}

/// The numbers that a workload is made from.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub scenario: Scenario,
    pub nodes: u32,
    /// Of the standard configuration.
    pub leaves: u32,
    pub apps: u32,
    pub tasks: u32,
    /// How tasks that prefer nodes are asked for.
    pub requests: Requests,
    /// 0 is the standard workload. Any other draws each app's queue, user and size, and each task's nodes, at random.
    pub seed: u64,
    /// Whether each of the measured apps asks for a gang.
    pub gangs: bool,
    pub variety: Variety,
    /// The part of the cluster that other apps hold from the start.
    pub fullness: f64,
    /// The part of the apps that go to the first leaf.
    pub skew: f64,
    /// With this, the apps ask for so many single containers a second.
    pub rate: Option<f64>,
    /// With this, the work is renewed for so long.
    pub duration: Option<Duration>,
}

impl Shape {
    /// The standard size.
    pub const fn of(scenario: Scenario) -> Self {
        let (requests, fullness, skew, rate, duration) = (Requests::Counted, 0.0, 0.0, None, None);
        Self {
            scenario,
            nodes: 10_000,
            leaves: 200,
            apps: 2000,
            tasks: 100_000,
            requests,
            seed: 0,
            gangs: false,
            variety: Variety::STANDARD,
            fullness,
            skew,
            rate,
            duration,
        }
    }

    pub fn has_preferences(&self) -> bool {
        matches!(self.scenario, Scenario::Locality | Scenario::Hotspot)
    }

    /// The first nodes, which in `hotspot` all tasks prefer.
    pub fn hot_nodes(&self) -> u32 {
        if self.scenario == Scenario::Hotspot { (self.nodes / NODES_PER_HOT_NODE).max(1) } else { 0 }
    }

    pub(super) fn replicas(&self, task: u64, random: &mut fastrand::Rng) -> Replicas {
        let nodes = match self.seed {
            0 => standard_replicas(task, self.nodes),
            _ => std::array::from_fn(|_| random.u32(..self.nodes)),
        };
        nodes.map(|node| node.checked_rem(self.hot_nodes()).unwrap_or(node))
    }
}

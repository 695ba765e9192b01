//! What nodes have free, and what queues and apps hold.

use std::sync::Arc;

use crate::{AppId, Name, Node, Resource};

/// A node at one moment, from [`Handle::nodes`](crate::Handle::nodes).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeStatus {
    /// The node, as it was added or last updated.
    pub node: Arc<Node>,
    /// Of the resources that the calculator counts. It is negative where containers hold more than the node has.
    pub free: Resource,
    /// Its containers, with those that have ended and are not yet known to have stopped.
    pub containers: usize,
    /// Whether it may get new containers.
    pub schedulable: bool,
    /// The app that has reserved it, or whose gang it is kept for.
    pub reserved_for: Option<AppId>,
}

/// All that is held and wanted at one moment, from [`Handle::usage`](crate::Handle::usage). Amounts are of the
/// resources that the calculator counts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// Each queue in each partition. Parents come before their children.
    pub queues: Vec<QueueUsage>,
    /// The unfinished apps, in order of submission.
    pub apps: Vec<AppUsage>,
}

impl Usage {
    /// The queue of this full path, in the default partition.
    pub fn queue(&self, path: &str) -> Option<&QueueUsage> {
        self.queues.iter().find(|own| own.queue == path && own.partition.is_empty())
    }

    /// The app, if it is unfinished.
    pub fn app(&self, id: AppId) -> Option<&AppUsage> {
        self.apps.iter().find(|own| own.id == id)
    }
}

/// One queue in one partition, with all beneath it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct QueueUsage {
    /// Its full path.
    pub queue: Name,
    /// The empty name is the default partition.
    pub partition: Name,
    /// What its containers hold.
    pub used: Resource,
    /// What its reservations and its gathering gang are charged.
    pub reserved: Resource,
    /// What its apps wait for.
    pub pending: Resource,
    /// What it is guaranteed.
    pub guarantee: Resource,
    /// The most that it may hold.
    pub maximum: Resource,
}

/// One app, in all partitions.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AppUsage {
    /// The app.
    pub id: AppId,
    /// Its leaf's full path.
    pub queue: Name,
    /// Its user.
    pub user: Name,
    /// Its running containers.
    pub containers: usize,
    /// What they hold.
    pub used: Resource,
    /// What it waits for.
    pub pending: Resource,
}

//! A proposal from outside the engine, as for Hadoop's `tryCommit`.

use serde::{Deserialize, Serialize};

use crate::{AppId, ContainerId, Locality, NodeId, Resource, TaskId};

/// Releases, and at most one allocation or reservation. It takes effect whole or not at all.
///
/// The committer checks the node, the blacklist, the partition and every limit, but not order or locality delays.
/// Send [`Command::Hold`](crate::Command::Hold) to keep the engine's own workers from placing meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitRequest {
    /// What to allocate or reserve.
    pub placement: Option<Placement>,
    /// Containers and reservations of any app that end first. Their room counts towards the placement.
    pub release: Vec<ContainerId>,
}

/// A container that the caller has chosen a node for. On a node that its ask has reserved, it fulfils the reservation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// Its owner.
    pub app: AppId,
    /// Where it goes.
    pub node: NodeId,
    /// Its size, before rounding.
    pub size: Resource,
    /// The priority of its ask.
    pub priority: i32,
    /// The request id of its ask.
    pub request_id: u64,
    /// The rows that it uses up. `None` takes the nearest that the ask has for the node.
    pub locality: Option<Locality>,
    /// For an ask of tasks, which one it is for. `None` takes the first that suits the node.
    pub task: Option<TaskId>,
    /// Whether it only reserves the node. That always needs a waiting ask.
    pub reserve: bool,
    /// Whether it needs a waiting ask of its size, and takes one from it. Without, demand is left alone.
    pub update_pending: bool,
}

impl Placement {
    /// An allocation that answers the app's ask of priority 0 and request id 0.
    pub fn new(app: AppId, node: NodeId, size: Resource) -> Self {
        let (locality, task) = (None, None);
        Self { app, node, size, priority: 0, request_id: 0, locality, task, reserve: false, update_pending: true }
    }
}

//! What the engine tells its caller, in commit order.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    AppId, ContainerId, GangId, Gathering, Locality, Name, NodeId, QueueChange, Refusal, Rejection, Reloaded, Reply,
    Resized, Resource, Status, TaskId, Ticket, Wait,
};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// A container was placed.
    Allocated(Container),
    /// A container ended.
    Released {
        /// The container.
        container: ContainerId,
        /// Its owner.
        app: AppId,
        /// Why it ended.
        cause: ReleaseCause,
    },
    /// A container changed size.
    Resized(Resized),
    /// A node is kept for a container that does not fit it yet. The reservation has an id of its own.
    Reserved(Container),
    /// A reservation ended.
    Unreserved {
        /// The reservation.
        reservation: ContainerId,
        /// Its owner.
        app: AppId,
        /// Why it ended.
        cause: UnreserveCause,
    },
    /// Room is kept for a gang.
    Gathering(Arc<Gathering>),
    /// It is kept no longer.
    GatheringEnded {
        /// The gang's owner.
        app: AppId,
        /// The priority of its ask.
        priority: i32,
        /// The request id of its ask.
        request_id: u64,
        /// Why. After [`UnreserveCause::Fulfilled`], the next events are its members.
        cause: UnreserveCause,
    },
    /// A [recovered](crate::Command::Recover) container has no app. Stop it: its room is taken until it is released.
    Orphaned {
        /// The container.
        container: ContainerId,
        /// Where it runs.
        node: NodeId,
    },
    /// Preemption has chosen a container. It is killed after the wait, unless its queue gives up enough before.
    Warned {
        /// The container.
        container: ContainerId,
        /// Its owner.
        app: AppId,
    },
    /// Under [`PreemptionMode::Observe`](crate::PreemptionMode::Observe): preemption would have chosen a container.
    WouldPreempt {
        /// The container.
        container: ContainerId,
        /// Its owner.
        app: AppId,
    },
    /// An app was submitted or moved to a leaf.
    Accepted {
        /// The app.
        app: AppId,
        /// The leaf's full path.
        queue: Name,
        /// The app's priority, after the default and the cap.
        priority: i32,
    },
    /// An app has outlived its lifetime, and is finished. The ends of its containers follow.
    Expired(AppId),
    /// A new configuration has taken effect.
    #[serde(skip)]
    Reloaded(Arc<Reloaded>),
    /// Queues were created or removed, or a managed parent has handed its capacity on.
    QueuesChanged(Arc<[QueueChange]>),
    /// The app passed the master limits and may now get containers.
    Activated(AppId),
    /// A command changed nothing.
    Refused {
        /// Its batch.
        ticket: Ticket,
        /// Its place in that batch, from 0.
        index: usize,
        /// Why.
        reason: Refusal,
    },
    /// The answer to an allocate call. If the call [waits](crate::Allocate::waits), this comes after its batch.
    Replied {
        /// Its batch.
        ticket: Ticket,
        /// Its place in that batch, from 0.
        index: usize,
        /// The answer.
        reply: Arc<Reply>,
    },
    /// The answer to a commit request. The events that it causes follow.
    Verdict {
        /// Its batch.
        ticket: Ticket,
        /// Its place in that batch, from 0.
        index: usize,
        /// The container or reservation that it made, if any; or why it changed nothing.
        verdict: Result<Option<ContainerId>, Rejection>,
    },
    /// The answer to [`Command::Inspect`](crate::Command::Inspect).
    #[serde(skip)]
    Inspected(Arc<Status>),
    /// The answer to each [`Command::Explain`](crate::Command::Explain) since the last, for the apps that still wait.
    #[serde(skip)]
    Explained(Arc<[Wait]>),
    /// Under a manual clock, just before `Settled`: an ask waits for locality or for a loan until this time.
    Delayed(Duration),
    /// Under a manual clock, just before `Settled`: a preemption round, a lifetime or a queue monitor is next due at this time.
    Due(Duration),
    /// The recording cannot be written, for this reason. The engine goes on without it.
    RecordingStopped(Arc<str>),
    /// A whole batch has taken effect. This follows the events that its commands caused.
    Applied(Ticket),
    /// Nothing more will be placed until another command arrives, or until preemption or a lifetime frees room.
    Settled,
}

/// Room on a node, granted to an app.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Container {
    /// What to release it by.
    pub id: ContainerId,
    /// Its owner.
    pub app: AppId,
    /// Where it runs.
    pub node: NodeId,
    /// The size asked for, after rounding.
    pub size: Resource,
    /// The priority of the ask that it answers.
    pub priority: i32,
    /// The request id of that ask.
    pub request_id: u64,
    /// Whether it is the app's master.
    pub is_master: bool,
    /// The level that it was granted at, which says which of the ask's rows it used up.
    pub locality: Locality,
    /// For an ask of tasks, the one that it is for. A reservation has none.
    pub task: Option<TaskId>,
    /// The gang that it is a member of.
    pub gang: Option<GangId>,
    /// How often it has been resized: 0 until it is [recovered](crate::Command::Recover) with another.
    pub version: u32,
    /// On a reservation for an increase: the container that is to grow by `size`.
    pub increases: Option<ContainerId>,
}

impl Container {
    /// A task's container for the ask of priority 0 and request id 0, as a node might report it.
    pub fn new(id: ContainerId, app: AppId, node: NodeId, size: Resource) -> Self {
        let (locality, task, gang, version, increases) = Default::default();
        Self {
            id,
            app,
            node,
            size,
            priority: 0,
            request_id: 0,
            is_master: false,
            locality,
            task,
            gang,
            version,
            increases,
        }
    }
}

/// Why a container ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ReleaseCause {
    /// The caller released it.
    Released,
    /// Its app finished.
    AppFinished,
    /// Its node was removed.
    NodeRemoved,
    /// Its app's master ended. The app has lost its asks too, and waits for a new master.
    MasterLost,
    /// It was killed to make room for others.
    Preempted,
}

/// Why a reservation or a gathering ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum UnreserveCause {
    /// Its node has room now. The next event is its container.
    Fulfilled,
    /// Another node has room, or lacks less. The next event is the container or the reservation there.
    Traded,
    /// Its ask's other containers have used up the count, or the rows that allowed the node.
    Needless,
    /// A command released it, or changed its ask, its app or its node.
    Dropped,
    /// Preemption took it from a queue that has more than its share.
    Preempted,
    /// A gathering has gained no room for [`Config::gang_patience`](crate::Config::gang_patience).
    TimedOut,
}

//! What the engine tells its caller, in commit order.

use crate::{AppId, ContainerId, NodeId, Resource, Stats, Ticket};

/// One thing that happened.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// A container was placed.
    Allocated(Container),
    /// A container ended, and its room is free.
    Released {
        /// The container.
        container: ContainerId,
        /// Its owner.
        app: AppId,
        /// Why it ended.
        cause: ReleaseCause,
    },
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
    /// A whole batch has taken effect. This follows the events that its commands caused.
    Applied(Ticket),
    /// Nothing more will be placed until another command arrives.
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
}

impl Container {
    /// A task's container for the ask of priority 0 and request id 0, for tests of code that reads events.
    pub fn new(id: ContainerId, app: AppId, node: NodeId, size: Resource) -> Self {
        Self { id, app, node, size, priority: 0, request_id: 0, is_master: false }
    }
}

/// Why a container ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// Why a command was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum Refusal {
    #[error("a node with this id is already present")]
    DuplicateNode,
    #[error("no node has this id")]
    UnknownNode,
    #[error("a node holds from 0 to {} of each configured resource, and none of any other", Resource::MAX_AMOUNT)]
    InvalidCapacity,
    #[error("an unfinished app already has this id")]
    DuplicateApp,
    #[error("no unfinished app has this id")]
    UnknownApp,
    #[error("the configuration has no such queue")]
    UnknownQueue,
    #[error("several queues have this short name; give the full path")]
    AmbiguousQueue,
    #[error("the queue is a parent, and only leaves take apps")]
    NotALeaf,
    #[error("the queue is stopped")]
    QueueStopped,
    #[error("the queue already holds its maximum-applications of {0}")]
    TooManyAppsInQueue(u32),
    #[error("the user already has the {0} apps that maximum-applications and the user limits allow in this queue")]
    TooManyAppsOfUser(u32),
    #[error("the cluster already holds its maximum-applications of {0}")]
    TooManyAppsInCluster(u32),
    #[error("the app cannot ask until its master is placed")]
    AwaitingMaster,
    #[error(
        "it asks for {asked} of resource {resource}; the maximum allocation and the largest node allow 0 to {maximum}"
    )]
    InvalidSize { resource: u8, asked: i64, maximum: i64 },
}

/// An event as it crosses between threads. An allocation names its size by index, which halves its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Record {
    Allocated { id: ContainerId, app: AppId, node: NodeId, size: u32, priority: i32, request_id: u64, is_master: bool },
    Released { container: ContainerId, app: AppId, cause: ReleaseCause },
    Activated(AppId),
    Refused { ticket: Ticket, index: usize, reason: Refusal },
    Applied(Ticket),
    Settled,
}

/// What the committer hands to the caller at one time.
#[derive(Debug, Default)]
pub struct Delivery {
    pub(crate) records: Vec<Record>,
    /// Sizes first used since the last delivery, in the order of their indices.
    pub(crate) new_sizes: Vec<Resource>,
    pub(crate) batches_applied: u64,
    pub(crate) stats: Stats,
}

impl Delivery {
    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.records.clone_from(&other.records);
        self.new_sizes.clone_from(&other.new_sizes);
        (self.batches_applied, self.stats) = (other.batches_applied, other.stats);
    }

    /// Empties the buffers and keeps their memory.
    pub fn clear(&mut self) {
        self.records.clear();
        self.new_sizes.clear();
        self.batches_applied = 0;
    }
}

/// A batch of events, in commit order.
#[derive(Clone, Debug)]
pub struct Events<'a> {
    pub(crate) records: std::slice::Iter<'a, Record>,
    pub(crate) sizes: &'a [Resource],
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline]
    fn next(&mut self) -> Option<Event> {
        Some(match *self.records.next()? {
            Record::Allocated { id, app, node, size, priority, request_id, is_master } => {
                let size = self.sizes[size as usize];
                Event::Allocated(Container { id, app, node, size, priority, request_id, is_master })
            }
            Record::Released { container, app, cause } => Event::Released { container, app, cause },
            Record::Activated(app) => Event::Activated(app),
            Record::Refused { ticket, index, reason } => Event::Refused { ticket, index, reason },
            Record::Applied(ticket) => Event::Applied(ticket),
            Record::Settled => Event::Settled,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.records.size_hint()
    }
}

impl ExactSizeIterator for Events<'_> {}

/// Events kept for later, in less than half the memory of a `Vec<Event>`. They must all come from one engine.
#[derive(Clone, Debug, Default)]
pub struct EventBuffer {
    records: Vec<Record>,
    sizes: Vec<Resource>,
}

impl EventBuffer {
    /// Adds events at the end.
    pub fn append(&mut self, events: Events<'_>) {
        self.records.extend_from_slice(events.records.as_slice());
        self.sizes.extend_from_slice(events.sizes.get(self.sizes.len()..).unwrap_or_default());
    }

    /// The events, in the order that they were added.
    pub fn iter(&self) -> Events<'_> {
        Events { records: self.records.iter(), sizes: &self.sizes }
    }

    /// Empties it and keeps its memory. It may then serve another engine.
    pub fn clear(&mut self) {
        self.records.clear();
        self.sizes.clear();
    }
}

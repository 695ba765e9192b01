//! What a caller tells the engine.

use crate::Resource;

/// The caller's name for a node. It may be used again once the node is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

/// The caller's name for an app. Apps are ordered by when they were submitted, whatever their ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppId(pub u64);

/// The engine's name for a container. One engine never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId(pub u64);

/// Names one batch of commands in the events that answer it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// One change to the cluster. A refused command changes nothing, and the rest of its batch still takes effect.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Command {
    /// Adds a node.
    AddNode(Node),
    /// Removes a node and ends its containers.
    RemoveNode(NodeId),
    /// Says whether a node may get new containers. Its running containers and its capacity stay.
    SetSchedulable(NodeId, bool),
    /// Submits an app, and asks for its master if it has one.
    Submit(App),
    /// Ends an app, with its containers and asks.
    Finish(AppId),
    /// Replaces the app's ask of the same priority and request id.
    Ask(AppId, Ask),
    /// Ends containers. Ids of containers that have already ended do nothing.
    Release(Vec<ContainerId>),
    /// Stops placement. Commands are still answered.
    Hold,
    /// Lets placement go on.
    Resume,
}

/// A machine that containers run on.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// Its name in commands and events.
    pub id: NodeId,
    /// What it holds when empty.
    pub capacity: Resource,
}

impl Node {
    /// An empty, schedulable node.
    pub fn new(id: NodeId, capacity: Resource) -> Self {
        Self { id, capacity }
    }
}

/// An application: the owner of asks and containers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct App {
    /// Its name in commands and events.
    pub id: AppId,
    /// A leaf's full path, or its short name if no other queue has it.
    pub queue: String,
    /// Whose limits it counts against.
    pub user: String,
    /// Higher goes first. `None` takes the queue's default.
    pub priority: Option<i32>,
    /// The size of its master container. With one, the app may ask for more only once the master is placed.
    pub master: Option<Resource>,
}

impl App {
    /// An app with no master, at its queue's default priority.
    pub fn new(id: AppId, queue: impl Into<String>, user: impl Into<String>) -> Self {
        Self { id, queue: queue.into(), user: user.into(), priority: None, master: None }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Gives the app a master.
    #[must_use]
    pub fn master(self, size: Resource) -> Self {
        Self { master: Some(size), ..self }
    }
}

/// A request for equal containers on any nodes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ask {
    /// The size of each container, before rounding.
    pub size: Resource,
    /// How many are still wanted. It replaces the earlier count, and 0 cancels the ask.
    pub count: u32,
    /// Within an app, the lower number goes first.
    pub priority: i32,
    /// Tells apart asks of one priority. The lower goes first.
    pub request_id: u64,
}

impl Ask {
    /// An ask with priority 0 and request id 0.
    pub fn new(size: Resource, count: u32) -> Self {
        Self { size, count, priority: 0, request_id: 0 }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets the request id.
    #[must_use]
    pub fn request_id(self, request_id: u64) -> Self {
        Self { request_id, ..self }
    }
}

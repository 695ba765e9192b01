//! What a caller tells the engine.

use std::time::Duration;

use crate::{Allocate, Ask, CommitRequest, Resource};

/// The name of a node, a rack or a partition. Short ones need no heap, and all are cheap to clone.
pub type Name = smol_str::SmolStr;

/// The caller's name for a node. It may be used again once the node is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u64);

/// The caller's name for an app. Apps are ordered by when they were submitted, whatever their ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AppId(pub u64);

/// The engine's name for a container or a reservation. One engine never gives the same id twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId(pub u64);

/// Names one batch of commands in the events that answer it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// One change to the cluster. A refused command changes nothing, and the rest of its batch still takes effect.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Command {
    /// Declares a partition, which nodes may then join.
    AddPartition {
        /// Letters, digits, `-` and `_`, starting with a letter or a digit.
        name: Name,
        /// Whether it serves only asks that name it. If not, it lends idle room to asks of the default partition.
        exclusive: bool,
    },
    /// Adds a node.
    AddNode(Node),
    /// Resizes or relabels a node. Its containers stay, even if it no longer has room for them.
    UpdateNode(NodeUpdate),
    /// Removes a node and ends its containers.
    RemoveNode(NodeId),
    /// Says whether a node may get new containers. Its running containers and its capacity stay.
    SetSchedulable(NodeId, bool),
    /// Submits an app, and asks for its master if it has one.
    Submit(App),
    /// Changes an app's priority.
    SetPriority(AppId, i32),
    /// Ends an app, with its containers and asks.
    Finish(AppId),
    /// Changes one of the app's asks.
    Ask(AppId, Ask),
    /// Makes an allocate call, which [`Event::Replied`](crate::Event::Replied) answers.
    Allocate(Allocate),
    /// Says that containers have started on their nodes. If the engine ends such a container, its app and queues are
    /// credited at once, but its room stays taken until [`Command::Release`] confirms that it has stopped.
    Launch(Vec<ContainerId>),
    /// Says that containers have stopped, or drops reservations. Ids that have already ended do nothing.
    Release(Vec<ContainerId>),
    /// Proposes a placement of the caller's own, which [`Event::Verdict`](crate::Event::Verdict) answers.
    Commit(CommitRequest),
    /// Asks for [`Event::Inspected`](crate::Event::Inspected). It walks all nodes, apps and asks.
    Inspect,
    /// Moves a [`Clock::Manual`](crate::Clock::Manual) forward to this time. An earlier time does nothing.
    SetTime(Duration),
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
    /// What asks and blacklists call it.
    pub name: Option<Name>,
    /// What they call its rack.
    pub rack: Name,
    /// Its partition. The empty name is the default one.
    pub partition: Name,
}

impl Node {
    /// The rack of a node that is given none.
    pub const DEFAULT_RACK: Name = Name::new_inline("/default-rack");

    /// An empty, schedulable node with no name, in the default rack and partition.
    pub fn new(id: NodeId, capacity: Resource) -> Self {
        Self { id, capacity, name: None, rack: Self::DEFAULT_RACK, partition: Name::default() }
    }

    /// Sets the name and the rack.
    #[must_use]
    pub fn at(self, name: impl Into<Name>, rack: impl Into<Name>) -> Self {
        Self { name: Some(name.into()), rack: rack.into(), ..self }
    }

    /// Sets the partition.
    #[must_use]
    pub fn partition(self, partition: impl Into<Name>) -> Self {
        Self { partition: partition.into(), ..self }
    }
}

/// A change to a node. `None` leaves a thing as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeUpdate {
    /// The node.
    pub id: NodeId,
    /// What it holds when empty.
    pub capacity: Option<Resource>,
    /// Its partition, to which the usage of its containers moves.
    pub partition: Option<Name>,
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
    /// The partition of its master, and of asks that name none. `None` takes the queue's default.
    pub partition: Option<Name>,
}

impl App {
    /// An app with no master, at its queue's default priority.
    pub fn new(id: AppId, queue: impl Into<String>, user: impl Into<String>) -> Self {
        Self { id, queue: queue.into(), user: user.into(), priority: None, master: None, partition: None }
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

    /// Sets the partition.
    #[must_use]
    pub fn partition(self, partition: impl Into<Name>) -> Self {
        Self { partition: Some(partition.into()), ..self }
    }
}

//! What a caller tells the engine.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Allocate, Ask, Attributes, CommitRequest, Container, QueueTree, Resource};

/// The name of a node, a rack or a partition. Short ones need no heap, and all are cheap to clone.
pub type Name = smol_str::SmolStr;

/// The caller's name for a node. It may be used again once the node is removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u64);

/// The caller's name for an app. Apps are ordered by when they were submitted, whatever their ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AppId(pub u64);

/// The engine's name for a container or a reservation. None comes twice within an [epoch](crate::Options::epoch).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ContainerId(pub u64);

impl ContainerId {
    pub(crate) const NUMBER_BITS: u32 = 48;

    /// The id of an epoch with the lowest 48 bits of `number`. It lets a container that no engine has placed be
    /// [recovered](Command::Recover).
    pub const fn new(epoch: u16, number: u64) -> Self {
        Self((epoch as u64) << Self::NUMBER_BITS | Self(number).number())
    }

    /// That of the engine that gave it out.
    pub const fn epoch(self) -> u16 {
        (self.0 >> Self::NUMBER_BITS) as u16
    }

    /// What tells it apart within its epoch. It does not count upwards.
    pub const fn number(self) -> u64 {
        self.0 & ((1 << Self::NUMBER_BITS) - 1)
    }
}

/// Names one batch of commands in the events that answer it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// One change to the cluster. A refused command changes nothing, and the rest of its batch still takes effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// Replaces a node's attributes. Its containers stay.
    SetAttributes(NodeId, Attributes),
    /// Removes a node and ends its containers.
    RemoveNode(NodeId),
    /// Says whether a node may get new containers. Its running containers and its capacity stay.
    SetSchedulable(NodeId, bool),
    /// Replaces the configuration, whole or not at all, and kills no container. [`Event::Reloaded`](crate::Event::Reloaded)
    /// answers it. The sender has resolved the tree, so that placement need not wait for that.
    Reload(#[serde(with = "crate::recording::tree")] Arc<QueueTree>),
    /// Submits an app, and asks for its master if it has one. [`Event::Accepted`](crate::Event::Accepted) answers it.
    Submit(App),
    /// Moves an app, with all that it holds and wants, to the leaf of this path or short name.
    Move(AppId, String),
    /// Changes an app's priority.
    SetPriority(AppId, i32),
    /// Ends an app, with its containers and asks.
    Finish(AppId),
    /// Changes one of the app's asks.
    Ask(AppId, Ask),
    /// Replaces the nodes and racks that an app must not get, until its attempt ends.
    Blacklist(AppId, Vec<Name>),
    /// Makes an allocate call, which [`Event::Replied`](crate::Event::Replied) answers.
    Allocate(Allocate),
    /// Says that containers have started on their nodes. If the engine ends such a container, its app and queues are
    /// credited at once, but its room stays taken until [`Command::Release`] confirms that it has stopped.
    Launch(Vec<ContainerId>),
    /// Says that containers have stopped, or drops reservations. Ids that have already ended do nothing.
    Release(Vec<ContainerId>),
    /// Takes over running containers that an engine of an earlier [epoch](crate::Options::epoch) has placed, whatever
    /// limits they now pass. Their nodes and their [apps](App::recovered) come first. One that is known does nothing,
    /// and one whose app is unknown is [orphaned](crate::Event::Orphaned).
    ///
    /// ```
    /// use heddle_engine::*;
    ///
    /// let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
    /// let (node, app) = (Node::new(NodeId(1), Resource::new(8192, 8)), App::new(AppId(1), "default", "alice"));
    /// let first = Engine::start(&config, &Options::default())?.into_handle();
    /// first.send(vec![Command::AddNode(node.clone()), Command::Submit(app.clone())])?;
    /// let running = first.allocate(Allocate::new(app.id, 0).ask(Ask::new(Resource::new(2048, 1), 3))).wait()?;
    /// drop(first);
    ///
    /// let mut options = Options::default();
    /// options.epoch = 1;
    /// let second = Engine::start(&config, &options)?.into_handle();
    /// let reported = Command::Recover(running.allocated.clone());
    /// second.send(vec![Command::Submit(app.recovered()), Command::AddNode(node), reported])?;
    /// assert_eq!(second.nodes().wait()?[0].free.memory_mb(), 2048);
    /// # Ok::<(), Error>(())
    /// ```
    Recover(Vec<Container>),
    /// Proposes a placement of the caller's own, which [`Event::Verdict`](crate::Event::Verdict) answers.
    Commit(CommitRequest),
    /// Asks for [`Event::Inspected`](crate::Event::Inspected). It walks all nodes, apps and asks.
    Inspect,
    /// Asks why these apps wait. [`Event::Explained`](crate::Event::Explained) answers once nothing more can be placed.
    Explain(Vec<AppId>),
    /// Moves a [`Clock::Manual`](crate::Clock::Manual) forward to this time. An earlier time does nothing.
    SetTime(Duration),
    /// Ends the next wait for locality or for a loan, while a manual clock stands still.
    SkipDelay,
    /// Stops placement and preemption. Commands are still answered.
    Hold,
    /// Lets placement go on.
    Resume,
}

/// A machine that containers run on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// What asks may [require](Ask::requires) of it, and a [`Policy`](crate::Policy) may read.
    pub attributes: Attributes,
}

impl Node {
    /// The rack of a node that is given none.
    pub const DEFAULT_RACK: Name = Name::new_inline("/default-rack");

    /// An empty, schedulable node with no name, in the default rack and partition.
    pub fn new(id: NodeId, capacity: Resource) -> Self {
        let (name, partition, attributes) = Default::default();
        Self { id, capacity, name, rack: Self::DEFAULT_RACK, partition, attributes }
    }

    /// Sets an attribute.
    #[must_use]
    pub fn attribute(mut self, key: impl Into<Name>, value: impl Into<Name>) -> Self {
        self.attributes.insert(key.into(), value.into());
        self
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeUpdate {
    /// The node.
    pub id: NodeId,
    /// What it holds when empty.
    pub capacity: Option<Resource>,
    /// Its partition, to which the usage of its containers moves.
    pub partition: Option<Name>,
}

/// An application: the owner of asks and containers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct App {
    /// Its name in commands and events.
    pub id: AppId,
    /// A leaf's full path, or its short name if no other queue has it. Placement rules apply to `default`.
    pub queue: String,
    /// Whose limits it counts against.
    pub user: String,
    /// Higher goes first. `None` takes the queue's default.
    pub priority: Option<i32>,
    /// The size of its master container. With one, the app may ask for more only once the master is placed.
    pub master: Option<Resource>,
    /// The partition of its master, and of asks that name none. `None` takes the queue's default.
    pub partition: Option<Name>,
    /// How long it may live, up to its queue's maximum. `None` takes the queue's default.
    pub lifetime: Option<Duration>,
    /// What placement rules know it by.
    pub name: Name,
    /// Its user's groups, the primary one first, for ACLs and placement rules.
    pub groups: Box<[Name]>,
    /// Its tags, such as `workflowid:nightly` and `userid=ana`.
    pub tags: Box<[Name]>,
    /// The groups of the user in its `userid=` tag.
    pub tagged_user_groups: Box<[Name]>,
    /// Whether an earlier engine had accepted it. It then goes to `queue` as named, past placement rules, ACLs, a
    /// stopped state and the limits on the number of apps.
    pub is_recovered: bool,
}

impl App {
    /// An app with no master, at its queue's default priority.
    pub fn new(id: AppId, queue: impl Into<String>, user: impl Into<String>) -> Self {
        let (queue, user) = (queue.into(), user.into());
        let (priority, master, partition, lifetime, name, groups, tags, tagged_user_groups) = Default::default();
        Self {
            id,
            queue,
            user,
            priority,
            master,
            partition,
            lifetime,
            name,
            groups,
            tags,
            tagged_user_groups,
            is_recovered: false,
        }
    }

    /// Sets the user's groups, the primary one first.
    #[must_use]
    pub fn groups(self, groups: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { groups: groups.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Marks it as [recovered](App::is_recovered).
    #[must_use]
    pub fn recovered(self) -> Self {
        Self { is_recovered: true, ..self }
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

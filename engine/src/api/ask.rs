//! What an app asks for, and where it would like it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Gang, Name, Requirement, Resource};

/// How near a container is to where it was wanted. Nearer orders first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Locality {
    /// On a preferred node.
    Node,
    /// In a preferred rack.
    Rack,
    /// Anywhere: YARN's off-switch.
    #[default]
    Any,
}

/// The caller's name for a task. The engine hands it back, and does not check that it is unique.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskId(pub u32);

/// A request for containers of one size. It changes the app's ask of the same priority and request id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ask {
    /// The size of each container, before rounding.
    pub size: Resource,
    /// Within an app, the lower number goes first.
    pub priority: i32,
    /// Tells apart asks of one priority. The lower goes first.
    pub request_id: u64,
    /// `None` is the app's partition, or else the queue's. The empty name is the default partition.
    pub partition: Option<Name>,
    /// How many, and where. A change of style replaces the whole ask.
    pub want: Want,
    /// What each of its nodes must meet.
    pub requirements: Vec<Requirement>,
    /// Whether its first containers start together. A gang is a count anywhere, with no rows and no tasks.
    pub gang: Option<Gang>,
    /// Whether `size` is taken as it is, by a caller that has its own rules for sizes. It is then not rounded, nor held
    /// against the maximum allocation or the largest node.
    pub is_exact: bool,
    /// Whether it may borrow idle room in partitions that are not exclusive, if it is for the default one.
    pub borrows: bool,
}

/// The two styles of request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Want {
    /// YARN's counted rows. Each replaces the earlier row for its location, and rows that are not sent stay.
    Counted {
        /// The `*` row: how many containers are still wanted. 0 deletes the whole ask. With `None`, only `rows` change.
        count: Option<u32>,
        /// The `*` row's flag. Without it, containers go only where `rows` say.
        relax_locality: bool,
        /// The node and rack rows.
        rows: Vec<Preference>,
    },
    /// One container for each task. Placing a task retires all its preferences.
    Tasks {
        /// Tasks that join those still waiting.
        add: Vec<Task>,
        /// Waiting tasks that are no longer wanted. They go before `add` comes.
        cancel: Vec<TaskId>,
        /// How far from its nodes any task of the ask may go.
        widest: Locality,
    },
}

/// A node or rack row. A node's row counts only while its rack's row is positive too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preference {
    /// The name of a node or a rack, which need not be present.
    pub location: Name,
    /// The containers wanted there.
    pub count: u32,
    /// On a rack's row: whether containers may go to those of its nodes that have no row.
    pub relax_locality: bool,
}

impl Preference {
    /// A row that relaxes.
    pub fn new(location: impl Into<Name>, count: u32) -> Self {
        Self { location: location.into(), count, relax_locality: true }
    }

    /// Turns relaxing off.
    #[must_use]
    pub fn strict(self) -> Self {
        Self { relax_locality: false, ..self }
    }
}

/// One task, and the nodes that hold its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    id: TaskId,
    nodes: SmallVec<[Name; 3]>,
}

impl Task {
    /// The nodes need not be present. Their racks are preferred next.
    pub fn new(id: TaskId, nodes: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self { id, nodes: nodes.into_iter().map(Into::into).collect() }
    }

    /// What its container will name it by.
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Its preferred nodes.
    pub fn nodes(&self) -> &[Name] {
        &self.nodes
    }
}

impl Ask {
    /// `count` containers anywhere, with priority 0 and request id 0.
    pub fn new(size: Resource, count: u32) -> Self {
        Self::preferring(size, count, Vec::new())
    }

    /// `count` containers, on these nodes and racks if possible.
    pub fn preferring(size: Resource, count: u32, rows: Vec<Preference>) -> Self {
        Self::wanting(size, Want::Counted { count: Some(count), relax_locality: true, rows })
    }

    /// One more container for each task, anywhere if its nodes and their racks are full.
    pub fn tasks(size: Resource, add: Vec<Task>) -> Self {
        Self::wanting(size, Want::Tasks { add, cancel: Vec::new(), widest: Locality::Any })
    }

    /// Any change, with priority 0 and request id 0.
    pub fn wanting(size: Resource, want: Want) -> Self {
        Self {
            size,
            priority: 0,
            request_id: 0,
            partition: None,
            want,
            requirements: Vec::new(),
            gang: None,
            is_exact: false,
            borrows: true,
        }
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

    /// Sets the partition.
    #[must_use]
    pub fn partition(self, partition: impl Into<Name>) -> Self {
        Self { partition: Some(partition.into()), ..self }
    }

    /// Keeps containers to nodes that have this attribute with one of these values.
    #[must_use]
    pub fn requires(mut self, key: impl Into<Name>, values: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        self.requirements.push(Requirement { key: key.into(), values: values.into_iter().map(Into::into).collect() });
        self
    }

    /// Makes it a gang.
    #[must_use]
    pub fn gang(self, gang: Gang) -> Self {
        Self { gang: Some(gang), ..self }
    }

    /// Makes its size [exact](Ask::is_exact).
    #[must_use]
    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    /// Keeps it from [borrowing](Ask::borrows).
    #[must_use]
    pub fn without_loans(self) -> Self {
        Self { borrows: false, ..self }
    }

    /// Keeps containers within the preferred nodes and racks.
    #[must_use]
    pub fn strict(mut self) -> Self {
        match &mut self.want {
            Want::Counted { relax_locality, .. } => *relax_locality = false,
            Want::Tasks { widest, .. } => *widest = Locality::Rack.min(*widest),
        }
        self
    }
}

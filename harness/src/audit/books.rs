//! The auditor's own record of the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use heddle_engine::{AppId, Attributes, Config, ContainerId, GangId, Name, NodeId, QueueTree, Resource, Ticket};

use super::arithmetic::Arithmetic;
use super::asks::{Ask, AskKey};
use super::gangs::{Gathering, Rest};
use super::protocol::Session;
use super::queues::{Queue, User};
use crate::container_map::ContainerMap;

/// The containers of a node or an app. Some may have ended; they are swept out before the list would grow.
#[derive(Default)]
pub struct Owned(pub Vec<ContainerId>);

impl Owned {
    pub fn add(&mut self, id: ContainerId, live: &ContainerMap<Placed>) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|id| live.contains_key(id));
            self.0.reserve(self.0.len() / 2);
        }
        self.0.push(id);
    }
}

pub struct Node {
    pub capacity: Resource,
    pub free: Resource,
    pub name: Option<Name>,
    pub rack: Name,
    pub partition: usize,
    pub attributes: Attributes,
    pub schedulable: bool,
    pub is_kept: bool,
    pub reservation: Option<ContainerId>,
    pub containers: Owned,
}

pub struct Partition {
    pub name: Name,
    pub lends: bool,
    /// Its nodes' capacities together. The limits follow it only at certain points.
    pub capacity: Resource,
    pub math: Arithmetic,
    pub gathering: Option<Gathering>,
}

#[derive(Default)]
pub struct App {
    pub leaf: usize,
    pub user: String,
    pub priority: i32,
    pub arrival: u64,
    /// Its turn, while a limit on parallel apps holds it back.
    pub held: Option<u64>,
    pub deadline: Option<Duration>,
    pub partition: Option<Name>,
    pub master_size: Option<Resource>,
    pub master_partition: usize,
    pub master: Option<ContainerId>,
    pub activated: bool,
    /// Whether its asks make its user active.
    pub asking: bool,
    pub used_mb: i64,
    /// Those with a positive count.
    pub asks: BTreeMap<AskKey, Box<Ask>>,
    /// Those that are only node and rack rows.
    pub dormant: BTreeMap<AskKey, Box<Ask>>,
    pub blacklist: BTreeSet<Name>,
    pub session: Option<Box<Session>>,
    pub rest: Option<Rest>,
    /// Of its gatherings, since a gang last started.
    pub timeouts: u32,
    pub containers: Owned,
}

impl App {
    pub fn awaits_master(&self) -> bool {
        self.master_size.is_some() && self.master.is_none()
    }

    pub fn bars(&self, node: &Node) -> bool {
        !self.blacklist.is_empty() && node.name.iter().chain([&node.rack]).any(|name| self.blacklist.contains(name))
    }
}

#[derive(Clone, Copy)]
pub struct Placed {
    pub app: AppId,
    pub node: NodeId,
    /// An index into the sizes.
    pub size: usize,
}

/// What only some containers have.
#[derive(Clone, Copy, Default)]
pub struct Notes {
    pub launched: bool,
    pub version: u32,
    pub increase: Option<AskKey>,
    /// Once it has been warned: the earliest that it may be killed.
    pub safe_until: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Reservation {
    pub app: AppId,
    pub ask: AskKey,
    pub node: NodeId,
}

pub struct Books {
    pub tree: Arc<QueueTree>,
    pub config: Arc<Config>,
    /// A manual clock's time, once it has been set.
    pub now: Option<Duration>,
    /// For the whole cluster.
    pub math: Arithmetic,
    /// The default one is first.
    pub partitions: Vec<Partition>,
    /// By the tree's indices.
    pub queues: Vec<Queue>,
    /// Boxed, since a table of whole records leaves megabytes behind as it grows.
    pub nodes: HashMap<NodeId, Box<Node>>,
    pub nodes_by_name: HashMap<Name, NodeId>,
    /// For each resource, how many nodes hold each amount.
    pub node_amounts: [BTreeMap<i64, i64>; Resource::MAX_TYPES],
    pub resized: bool,
    pub apps: HashMap<AppId, Box<App>>,
    pub arrivals: u64,
    /// The activated apps that have asks, in all leaves.
    pub wanting: usize,
    /// By turn.
    pub held_apps: BTreeMap<u64, AppId>,
    /// Each user's apps that are not held, in all queues.
    pub running: HashMap<String, u32>,
    pub containers: ContainerMap<Placed>,
    pub notes: HashMap<ContainerId, Notes>,
    pub gangs: ContainerMap<GangId>,
    /// The calls whose replies wait.
    pub open_calls: HashMap<(Ticket, usize), AppId>,
    /// Containers that have ended, and whose nodes have yet to say so.
    pub stopping: HashMap<ContainerId, Placed>,
    pub reservations: HashMap<ContainerId, Reservation>,
    pub sizes: Vec<Resource>,
    size_indices: HashMap<Resource, usize>,
    pub held: bool,
}

impl Books {
    pub fn new(tree: Arc<QueueTree>) -> Self {
        let mut books = Self {
            config: Arc::clone(tree.config()),
            now: None,
            math: Arithmetic::new(tree.config()),
            partitions: Vec::new(),
            queues: tree.queues().iter().map(|_| Queue::default()).collect(),
            tree,
            held_apps: BTreeMap::new(),
            running: HashMap::default(),
            nodes: HashMap::default(),
            nodes_by_name: HashMap::default(),
            node_amounts: Default::default(),
            resized: false,
            apps: HashMap::default(),
            arrivals: 0,
            wanting: 0,
            containers: ContainerMap::default(),
            notes: HashMap::default(),
            gangs: ContainerMap::default(),
            open_calls: HashMap::default(),
            stopping: HashMap::default(),
            reservations: HashMap::default(),
            sizes: Vec::new(),
            size_indices: HashMap::default(),
            held: false,
        };
        books.open_partition(Name::default(), false);
        books
    }

    /// A queue's index, then its parent's, and so on up to root's.
    pub fn lineage(&self, queue: usize) -> impl Iterator<Item = usize> {
        self.tree.lineage(queue)
    }

    pub fn partition(&self, name: &str) -> Option<usize> {
        self.partitions.iter().position(|partition| partition.name == name)
    }

    pub fn size_index(&mut self, size: Resource) -> usize {
        let index = *self.size_indices.entry(size).or_insert(self.sizes.len());
        if index == self.sizes.len() {
            self.sizes.push(size);
        }
        index
    }

    /// Changes the record of an app's user, and keeps the leaf's sums in step.
    pub fn change_user(&mut self, app: AppId, change: impl FnOnce(&mut User)) {
        let app = &self.apps[&app];
        let leaf = &mut self.queues[app.leaf];
        let user = leaf.users.get_mut(&app.user).expect("every app's user is on its leaf's books");
        user.count_into(&mut leaf.accounts, -1, &self.partitions);
        change(user);
        user.count_into(&mut leaf.accounts, 1, &self.partitions);
    }

    pub fn app_mut(&mut self, app: AppId) -> &mut App {
        self.apps.get_mut(&app).expect("only unfinished apps are changed")
    }

    pub fn node_mut(&mut self, node: NodeId) -> &mut Node {
        self.nodes.get_mut(&node).expect("only present nodes are changed")
    }

    /// Adds `amount` to an app's user and queues.
    pub fn charge(&mut self, app: AppId, partition: usize, amount: Resource) {
        self.change_user(app, |user| user.holdings_in(partition).used += amount);
        for queue in self.tree.lineage(self.apps[&app].leaf) {
            self.queues[queue].accounts[partition].used += amount;
        }
    }

    /// Adds `amount` to what an app runs on a node.
    pub fn occupy(&mut self, app: AppId, node: NodeId, amount: Resource) {
        let node = self.node_mut(node);
        node.free -= amount;
        let partition = node.partition;
        self.app_mut(app).used_mb += amount.memory_mb();
        self.charge(app, partition, amount);
    }
}

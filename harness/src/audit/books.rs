//! The auditor's own record of the cluster.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use heddle_engine::{AppId, Capacity, Config, Container, ContainerId, NodeId, QueueConfig, Resource};

use super::Violation;
use super::activation::WaitingApps;
use super::arithmetic::Arithmetic;

/// The containers of a node or an app. Some may have ended; they are swept out before the list would grow.
#[derive(Default)]
pub struct Owned(pub Vec<ContainerId>);

impl Owned {
    fn add(&mut self, id: ContainerId, live: &HashMap<ContainerId, Placed>) {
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
    pub schedulable: bool,
    pub containers: Owned,
}

#[derive(Default)]
pub struct User {
    pub weight: f32,
    pub used: Resource,
    pub masters: Resource,
    pub apps: u32,
    pub activated_apps: u32,
    pub asking_apps: u32,
}

pub struct Queue {
    pub path: String,
    /// Its settings, without the children.
    pub settings: QueueConfig,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub capacity_fraction: f32,
    pub maximum_fraction: f32,
    pub guarantee: Resource,
    pub maximum: Resource,
    pub used: Resource,
    pub users: HashMap<String, User>,
    pub totals: UserTotals,
    /// The activated apps that have asks.
    pub wanting: BTreeSet<AppId>,
    pub waiting: WaitingApps,
}

/// Sums over a leaf's users.
#[derive(Default)]
pub struct UserTotals {
    pub ratio: f64,
    pub active_used: Resource,
    pub active_weight: f64,
    pub active: i64,
    pub only_waiting: i64,
    pub activated_apps: i64,
    pub masters: Resource,
}

impl UserTotals {
    /// Counts a user in, or out with a sign of -1.
    pub fn count(&mut self, user: &User, sign: i64, math: &Arithmetic) {
        let signed = |amount: Resource| if sign > 0 { amount } else { Resource::ZERO - amount };
        self.ratio += sign as f64 * f64::from(math.ratio(&user.used, &math.total));
        self.activated_apps += sign * i64::from(user.activated_apps);
        self.only_waiting += sign * i64::from(user.apps > 0 && user.activated_apps == 0);
        self.masters += signed(user.masters);
        if user.asking_apps > 0 {
            self.active += sign;
            self.active_used += signed(user.used);
            self.active_weight += sign as f64 * f64::from(user.weight);
        }
    }
}

pub struct App {
    pub leaf: usize,
    pub user: String,
    pub priority: i32,
    pub arrival: u64,
    pub master_size: Option<Resource>,
    pub master: Option<ContainerId>,
    pub activated: bool,
    /// Whether its asks make its user active.
    pub asking: bool,
    pub used_mb: i64,
    /// Size and count, by priority and request id.
    pub asks: BTreeMap<(i32, u64), (Resource, u32)>,
    pub containers: Owned,
}

pub struct Placed {
    pub app: AppId,
    pub node: NodeId,
    /// An index into the sizes.
    size: usize,
}

pub struct Books {
    pub config: Config,
    pub math: Arithmetic,
    pub queues: Vec<Queue>,
    pub leaves_by_name: HashMap<String, usize>,
    pub nodes: HashMap<NodeId, Node>,
    /// For each resource, how many nodes hold each amount.
    pub node_amounts: [BTreeMap<i64, i64>; Resource::MAX_TYPES],
    /// The nodes' capacities together. The limits follow it only at certain points.
    pub capacity: Resource,
    pub resized: bool,
    pub apps: HashMap<AppId, App>,
    pub arrivals: u64,
    pub containers: HashMap<ContainerId, Placed>,
    sizes: Vec<Resource>,
    size_indices: HashMap<Resource, usize>,
    pub held: bool,
}

impl Books {
    pub fn new(config: &Config) -> Self {
        let mut queues = Vec::new();
        add_queue(&mut queues, &config.root, None, 1.0);
        let leaves = queues.iter().enumerate().filter(|(_, queue)| queue.children.is_empty());
        let names = leaves.flat_map(|(index, leaf)| [(leaf.settings.name.clone(), index), (leaf.path.clone(), index)]);
        Self {
            config: config.clone(),
            math: Arithmetic::new(config),
            leaves_by_name: names.collect(),
            queues,
            nodes: HashMap::default(),
            node_amounts: Default::default(),
            capacity: Resource::ZERO,
            resized: false,
            apps: HashMap::default(),
            arrivals: 0,
            containers: HashMap::default(),
            sizes: Vec::new(),
            size_indices: HashMap::default(),
            held: false,
        }
    }

    /// A queue's index, then its parent's, and so on up to root's.
    pub fn lineage(&self, queue: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(queue), |&queue| self.queues[queue].parent)
    }

    /// Changes the record of an app's user, and keeps the leaf's sums in step.
    pub fn change_user(&mut self, app: AppId, change: impl FnOnce(&mut User)) {
        let app = &self.apps[&app];
        let leaf = &mut self.queues[app.leaf];
        let user = leaf.users.get_mut(&app.user).expect("every app's user is on its leaf's books");
        leaf.totals.count(user, -1, &self.math);
        change(user);
        leaf.totals.count(user, 1, &self.math);
    }

    pub fn app_mut(&mut self, app: AppId) -> &mut App {
        self.apps.get_mut(&app).expect("only unfinished apps are changed")
    }

    pub fn check_allocation(&self, container: &Container) -> Result<(), Violation> {
        let (id, size, math) = (container.id, &container.size, &self.math);
        let require =
            |holds: bool, violation: fn(ContainerId) -> Violation| if holds { Ok(()) } else { Err(violation(id)) };
        require(!self.held, Violation::PlacedWhileHeld)?;
        require(!self.containers.contains_key(&id), Violation::PlacedTwice)?;
        let app = self.apps.get(&container.app).filter(|app| app.activated).ok_or(Violation::NotAskedFor(id))?;
        let (asked, _) = app.asks.get(&(container.priority, container.request_id)).ok_or(Violation::NotAskedFor(id))?;
        require(container.is_master == (app.master_size.is_some() && app.master.is_none()), Violation::NotAskedFor)?;
        require(asked == size, Violation::WrongSize)?;
        let node =
            self.nodes.get(&container.node).filter(|node| node.schedulable).ok_or(Violation::NodeUnavailable(id))?;
        require(math.fits(size, &node.free), Violation::NodeOverfull)?;
        for queue in self.lineage(app.leaf).map(|queue| &self.queues[queue]) {
            if !math.fits(&(queue.used + *size), &queue.maximum) {
                return Err(Violation::QueueOverMaximum(id, queue.path.clone()));
            }
        }
        require(!self.is_over_user_limit(app), Violation::UserOverLimit)
    }

    /// Books a container that has passed [`Books::check_allocation`].
    pub fn allocate(&mut self, container: &Container) {
        let size = *self.size_indices.entry(container.size).or_insert(self.sizes.len());
        if size == self.sizes.len() {
            self.sizes.push(container.size);
        }
        self.containers.insert(container.id, Placed { app: container.app, node: container.node, size });
        self.charge(container.app, container.node, container.size);
        self.nodes.entry(container.node).and_modify(|node| node.containers.add(container.id, &self.containers));
        let app = self.apps.get_mut(&container.app).expect("the allocation was checked");
        app.containers.add(container.id, &self.containers);
        if container.is_master {
            app.master = Some(container.id);
        }
        let name = (container.priority, container.request_id);
        let left = app.asks[&name].1 - 1;
        self.set_ask(container.app, name, container.size, left);
    }

    /// Ends a container, if it is live. Returns its app, and whether it was that app's master.
    pub fn release(&mut self, id: ContainerId) -> Option<(AppId, bool)> {
        let placed = self.containers.remove(&id)?;
        self.charge(placed.app, placed.node, Resource::ZERO - self.sizes[placed.size]);
        let app = self.app_mut(placed.app);

        Some((placed.app, app.master.take_if(|master| *master == id).is_some()))
    }

    fn charge(&mut self, app: AppId, node: NodeId, amount: Resource) {
        self.change_user(app, |user| user.used += amount);
        let app = self.app_mut(app);
        app.used_mb += amount.memory_mb();
        let mut next = Some(app.leaf);
        while let Some(queue) = next {
            self.queues[queue].used += amount;
            next = self.queues[queue].parent;
        }
        self.nodes.entry(node).and_modify(|node| node.free -= amount);
    }

    pub fn set_ask(&mut self, id: AppId, name: (i32, u64), size: Resource, count: u32) {
        let app = self.app_mut(id);
        let before = if count == 0 { app.asks.remove(&name) } else { app.asks.insert(name, (size, count)) };
        if before.is_some() == (count > 0) {
            return;
        }
        let app = &self.apps[&id];
        let user_has_started = self.queues[app.leaf].users[&app.user].activated_apps > 0;
        let asking = !app.asks.is_empty() && (app.asking || (count > 0 && user_has_started));
        let was_asking = std::mem::replace(&mut self.app_mut(id).asking, asking);
        self.change_user(id, |user| user.asking_apps = user.asking_apps + u32::from(asking) - u32::from(was_asking));
        self.update_wanting(id);
    }

    pub fn update_wanting(&mut self, id: AppId) {
        let app = &self.apps[&id];
        let wanting = &mut self.queues[app.leaf].wanting;
        if app.activated && !app.asks.is_empty() {
            wanting.insert(id);
        } else {
            wanting.remove(&id);
        }
    }
}

fn add_queue(queues: &mut Vec<Queue>, source: &QueueConfig, parent: Option<usize>, fraction: f32) -> usize {
    let above = parent.map(|parent| &queues[parent]);
    let mut settings = source.clone();
    settings.children = Vec::new();
    let queue = Queue {
        path: above.map_or("root".into(), |above| format!("{}.{}", above.path, source.name)),
        capacity_fraction: fraction * above.map_or(1.0, |above| above.capacity_fraction),
        maximum_fraction: source.maximum_percent / 100.0 * above.map_or(1.0, |above| above.maximum_fraction),
        settings,
        parent,
        children: Vec::new(),
        guarantee: Resource::ZERO,
        maximum: Resource::ZERO,
        used: Resource::ZERO,
        users: HashMap::default(),
        totals: UserTotals::default(),
        wanting: BTreeSet::new(),
        waiting: WaitingApps::default(),
    };
    let index = queues.len();
    queues.push(queue);
    let weight = |child: &QueueConfig| if let Capacity::Weight(weight) = child.capacity { weight } else { 0.0 };
    let weights: f32 = source.children.iter().map(weight).sum();
    for child in &source.children {
        let fraction = match child.capacity {
            Capacity::Percent(percent) => percent / 100.0,
            _ if weights > 0.0 => weight(child) / weights,
            _ => 0.0,
        };
        let child = add_queue(queues, child, Some(index), fraction);
        queues[index].children.push(child);
    }
    index
}

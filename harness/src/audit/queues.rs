//! The auditor's queues and users, with an account in each partition.

use std::collections::BTreeSet;

use foldhash::HashMap;
use heddle_engine::{AppId, Capacity, Name, PartitionAccess, QueueConfig, Resource};

use super::Effects;
use super::activation::WaitingApps;
use super::arithmetic::Arithmetic;
use super::books::{Books, Partition};

#[derive(Clone, Copy, Default)]
pub struct Holdings {
    pub used: Resource,
    pub masters: Resource,
}

#[derive(Default)]
pub struct User {
    pub weight: f32,
    /// By partition, as far as it has held anything.
    holdings: Vec<Holdings>,
    pub apps: u32,
    pub activated_apps: u32,
    pub asking_apps: u32,
}

impl User {
    pub fn new(weight: f32) -> Self {
        Self { weight, ..Self::default() }
    }

    pub fn holdings(&self, partition: usize) -> Holdings {
        self.holdings.get(partition).copied().unwrap_or_default()
    }

    pub fn holdings_in(&mut self, partition: usize) -> &mut Holdings {
        if self.holdings.len() <= partition {
            self.holdings.reserve_exact(partition + 1 - self.holdings.len());
            self.holdings.resize(partition + 1, Holdings::default());
        }
        &mut self.holdings[partition]
    }

    /// Counts the user into its leaf's sums, or out with a sign of -1.
    pub fn count_into(&self, accounts: &mut [Account], sign: i64, partitions: &[Partition]) {
        let signed = |amount: Resource| if sign > 0 { amount } else { Resource::ZERO - amount };
        for (index, (Account { totals, .. }, Partition { math, .. })) in accounts.iter_mut().zip(partitions).enumerate()
        {
            let Holdings { used, masters } = self.holdings(index);
            totals.ratio += sign as f64 * f64::from(math.ratio(&used, &math.total));
            totals.only_waiting += sign * i64::from(self.apps > 0 && self.activated_apps == 0);
            totals.masters += signed(masters);
            if self.asking_apps > 0 {
                totals.active += sign;
                totals.active_used += signed(used);
                totals.active_weight += sign as f64 * f64::from(self.weight);
            }
        }
    }
}

/// Sums over a leaf's users.
#[derive(Default)]
pub struct UserTotals {
    pub ratio: f64,
    pub active_used: Resource,
    pub active_weight: f64,
    pub active: i64,
    pub only_waiting: i64,
    pub masters: Resource,
}

/// A queue in one partition.
#[derive(Default)]
pub struct Account {
    pub has_access: bool,
    pub capacity_fraction: f32,
    pub maximum_fraction: f32,
    pub guarantee: Resource,
    pub maximum: Resource,
    pub used: Resource,
    pub totals: UserTotals,
}

pub struct Queue {
    pub path: String,
    /// Its settings, without the children.
    pub settings: QueueConfig,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
    pub access: PartitionAccess,
    pub default_partition: Name,
    /// By partition.
    pub accounts: Vec<Account>,
    pub users: HashMap<String, User>,
    /// The activated apps that have asks.
    pub wanting: BTreeSet<AppId>,
    pub waiting: WaitingApps,
}

impl Queue {
    /// Its capacity and its maximum in percent, if it has any in the partition.
    fn configured_in(&self, partition: &str) -> Option<(Capacity, f32)> {
        match partition {
            "" => Some((self.settings.capacity, self.settings.maximum_percent)),
            _ => self.settings.partitions.get(partition).map(|own| (own.capacity, own.maximum_percent)),
        }
    }
}

/// Parents come before their children.
pub fn all_queues(root: &QueueConfig) -> Vec<Queue> {
    let mut queues = Vec::new();
    add_queue(&mut queues, root, None);
    queues
}

fn add_queue(queues: &mut Vec<Queue>, source: &QueueConfig, parent: Option<usize>) -> usize {
    let above = parent.map(|parent| &queues[parent]);
    let inherit = |above: &Queue| source.accessible_partitions.clone().unwrap_or_else(|| above.access.clone());
    let access = above.map_or(PartitionAccess::All, inherit);
    let inherited = above.filter(|above| above.access == access).map(|above| above.default_partition.clone());
    let mut settings = source.clone();
    settings.children = Vec::new();
    let queue = Queue {
        path: above.map_or("root".into(), |above| format!("{}.{}", above.path, source.name)),
        settings,
        parent,
        children: Vec::new(),
        access,
        default_partition: source.default_partition.clone().or(inherited).unwrap_or_default(),
        accounts: Vec::new(),
        users: HashMap::default(),
        wanting: BTreeSet::new(),
        waiting: WaitingApps::default(),
    };
    let index = queues.len();
    queues.push(queue);
    for child in &source.children {
        let child = add_queue(queues, child, Some(index));
        queues[index].children.push(child);
    }
    index
}

impl Books {
    pub fn open_partition(&mut self, name: Name, lends: bool) {
        let partition = self.partitions.len();
        let maximum_fraction = self.queues[0].configured_in(&name).map_or(1.0, |(_, percent)| percent / 100.0);
        let whole = Account { has_access: true, capacity_fraction: 1.0, maximum_fraction, ..Account::default() };
        self.queues[0].accounts.push(whole);
        for parent in 0..self.queues.len() {
            let (children, above) = (self.queues[parent].children.clone(), &self.queues[parent].accounts[partition]);
            let above = (above.capacity_fraction, above.maximum_fraction);
            let weight = |&child: &usize| match self.queues[child].configured_in(&name) {
                Some((Capacity::Weight(weight), _)) => weight,
                _ => 0.0,
            };
            let weights: f32 = children.iter().map(weight).sum();
            for child in children {
                let (fraction, maximum) = match self.queues[child].configured_in(&name) {
                    Some((Capacity::Percent(percent), maximum)) => (percent / 100.0, maximum),
                    Some((Capacity::Weight(weight), maximum)) if weights > 0.0 => (weight / weights, maximum),
                    other => (0.0, other.map_or(0.0, |(_, maximum)| maximum)),
                };
                let has_access = self.queues[child].access.includes(&name);
                let (capacity_fraction, maximum_fraction) = (fraction * above.0, maximum / 100.0 * above.1);
                let account = Account { has_access, capacity_fraction, maximum_fraction, ..Account::default() };
                self.queues[child].accounts.push(account);
            }
        }
        self.partitions.push(Partition { name, lends, capacity: Resource::ZERO, math: Arithmetic::new(&self.config) });
        self.resized = true;
    }

    /// After nodes have changed: new limits for every queue, and a pass over the waiting apps.
    pub(super) fn follow_cluster_size(&mut self, effects: &mut Effects) {
        if !std::mem::take(&mut self.resized) {
            return;
        }
        self.math.total = self.partitions.iter().fold(Resource::ZERO, |sum, partition| sum + partition.capacity);
        self.partitions.iter_mut().for_each(|partition| partition.math.total = partition.capacity);
        for queue in &mut self.queues {
            for (account, Partition { capacity, .. }) in queue.accounts.iter_mut().zip(&self.partitions) {
                account.guarantee = self.math.times(*capacity, account.capacity_fraction);
                account.maximum = self.math.times(*capacity, queue.parent.map_or(1.0, |_| account.maximum_fraction));
                account.totals = UserTotals::default();
            }
            queue.users.values().for_each(|user| user.count_into(&mut queue.accounts, 1, &self.partitions));
        }
        (0..self.queues.len()).for_each(|leaf| self.activate(leaf, effects));
    }
}

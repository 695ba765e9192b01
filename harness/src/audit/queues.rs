//! The auditor's queues and users, with an account in each partition.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use heddle_engine::{AppId, ClusterSize, Name, QueueTree, Resource};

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
    pub enrolled: u32,
    /// Those that are not held.
    pub apps: u32,
    pub activated_apps: u32,
    pub asking_apps: u32,
}

impl User {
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
    pub guarantee: Resource,
    pub maximum: Resource,
    pub used: Resource,
    pub totals: UserTotals,
}

#[derive(Default)]
pub struct Queue {
    /// The apps in and beneath it that are not held.
    pub running: u32,
    /// By partition.
    pub accounts: Vec<Account>,
    pub users: HashMap<String, User>,
    /// The activated apps that have asks.
    pub wanting: BTreeSet<AppId>,
    pub waiting: WaitingApps,
}

impl Books {
    pub fn open_partition(&mut self, name: Name, lends: bool) {
        for (queue, resolved) in self.queues.iter_mut().zip(self.tree.queues()) {
            queue.accounts.push(Account { has_access: resolved.access.includes(&name), ..Account::default() });
        }
        let (capacity, math) = (Resource::ZERO, Arithmetic::new(&self.config));
        self.partitions.push(Partition { name, lends, capacity, math, gathering: None });
        self.resized = true;
    }

    /// Goes on with another tree. Returns `None` if a leaf that has apps is not one of its leaves.
    pub(super) fn adopt(&mut self, tree: Arc<QueueTree>, effects: &mut Effects) -> Option<()> {
        let fresh = |resolved: &heddle_engine::Queue| {
            let account = |partition: &Partition| Account {
                has_access: resolved.access.includes(&partition.name),
                ..Account::default()
            };
            Queue { accounts: self.partitions.iter().map(account).collect(), ..Queue::default() }
        };
        let old = std::mem::replace(&mut self.queues, tree.queues().iter().map(fresh).collect());
        let mut moved = vec![0; old.len()];
        for (index, mut leaf) in old.into_iter().enumerate().filter(|(_, leaf)| !leaf.users.is_empty()) {
            moved[index] = tree.find(&self.tree[index].path).ok().filter(|&new| tree[new].is_leaf())?;
            for queue in tree.lineage(moved[index]) {
                self.queues[queue].running += leaf.running;
                self.queues[queue].accounts.iter_mut().zip(&leaf.accounts).for_each(|(new, old)| new.used += old.used);
            }
            leaf.users.iter_mut().for_each(|(name, user)| user.weight = tree[moved[index]].user_weight(name));
            let new = &mut self.queues[moved[index]];
            (new.users, new.wanting, new.waiting) = (leaf.users, leaf.wanting, leaf.waiting);
        }
        self.apps.values_mut().for_each(|app| app.leaf = moved[app.leaf]);
        (self.config, self.tree, self.resized) = (Arc::clone(tree.config()), tree, true);
        self.follow_cluster_size(effects);
        self.let_in(None, effects);
        Some(())
    }

    /// After nodes have changed: new limits for every queue, and a pass over the waiting apps.
    pub(super) fn follow_cluster_size(&mut self, effects: &mut Effects) {
        if !std::mem::take(&mut self.resized) {
            return;
        }
        self.math.total = self.partitions.iter().fold(Resource::ZERO, |sum, partition| sum + partition.capacity);
        self.partitions.iter_mut().for_each(|partition| partition.math.total = partition.capacity);
        let counted = |amounts: Resource| self.math.each(|i| amounts[i]);
        let size = ClusterSize(self.partitions.iter().map(|own| (own.name.clone(), counted(own.capacity))).collect());
        for (index, partition) in self.partitions.iter().enumerate() {
            for (queue, share) in self.queues.iter_mut().zip(self.tree.shares(&partition.name, &size)) {
                let account = &mut queue.accounts[index];
                (account.capacity_fraction, account.guarantee) = (share.fraction, counted(share.guarantee));
                account.maximum = if account.has_access { counted(share.maximum) } else { Resource::ZERO };
                account.totals = UserTotals::default();
            }
        }
        for queue in &mut self.queues {
            queue.users.values().for_each(|user| user.count_into(&mut queue.accounts, 1, &self.partitions));
        }
        (0..self.queues.len()).for_each(|leaf| self.activate(leaf, effects));
    }
}

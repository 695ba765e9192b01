//! Which apps a leaf takes, and when the master limits let them start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Ledger;
use crate::api::delivery::Record;
use crate::rules::{AppKey, MasterLimits, ROOT, Vector, app_key};
use crate::{AppOrder, QueueTree, Refusal};

/// What activated apps count for against the master limits, by partition.
#[derive(Default)]
struct Masters<const N: usize>(SmallVec<[Vector<N>; 1]>);

impl<const N: usize> Masters<N> {
    fn within(&self, partition: u8) -> Vector<N> {
        self.0.get(partition as usize).copied().unwrap_or_default()
    }

    fn add(&mut self, partition: u8, amount: Vector<N>) {
        self.0.resize(self.0.len().max(partition as usize + 1), Vector::ZERO);
        self.0[partition as usize] += amount;
    }
}

/// One user in one leaf, for as long as the user has apps there.
pub struct UserRecord<const N: usize> {
    name: Arc<str>,
    apps: u32,
    waiting_apps: u32,
    pub activated_apps: u32,
    masters: Masters<N>,
}

impl<const N: usize> UserRecord<N> {
    fn only_waits(&self) -> bool {
        self.waiting_apps > 0 && self.activated_apps == 0
    }
}

/// Waiting apps of one user with masters of one size and partition: if the first cannot start, neither can the others.
type Cohort = (u32, u32, u8);

pub struct LeafRecord<const N: usize> {
    /// The position among root's children of the queue that it is under.
    pub branch: u32,
    users: HashMap<Arc<str>, u32>,
    apps: u32,
    users_only_waiting: u32,
    masters: Masters<N>,
    waiting: BTreeSet<(Cohort, AppKey, u32)>,
    /// The first app of each cohort, by partition and then in the order that they are tried.
    candidates: BTreeMap<(u8, AppKey), u32>,
}

impl<const N: usize> LeafRecord<N> {
    pub fn new(tree: &QueueTree, queue: usize) -> Self {
        let top = tree.lineage(queue).find(|&queue| tree[queue].parent == Some(ROOT as usize));
        Self {
            branch: top.map_or(0, |top| top - tree[ROOT as usize].children.start) as u32,
            users: HashMap::default(),
            apps: 0,
            users_only_waiting: 0,
            masters: Masters::default(),
            waiting: BTreeSet::new(),
            candidates: BTreeMap::new(),
        }
    }

    fn first_of(&self, cohort: Cohort) -> Option<((u8, AppKey), u32)> {
        let &(found, key, app) = self.waiting.range((cohort, (0, 0), 0)..).next()?;
        (found == cohort).then_some(((cohort.2, key), app))
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn check_admission(&self, leaf: u32, user: &str) -> Result<(), Refusal> {
        let (queue, record) = (&self.tree[leaf as usize], &self.leaves[leaf as usize]);
        let of_user = record.users.get(user).map_or(0, |&user| self.users[user].apps);
        let in_cluster = self.tree[ROOT as usize].maximum_applications;
        if queue.stopped {
            Err(Refusal::QueueStopped)
        } else if record.apps >= queue.maximum_applications {
            Err(Refusal::TooManyAppsInQueue(queue.maximum_applications))
        } else if of_user >= queue.maximum_applications_per_user() {
            Err(Refusal::TooManyAppsOfUser(queue.maximum_applications_per_user()))
        } else if self.app_slots.len() >= in_cluster as usize {
            Err(Refusal::TooManyAppsInCluster(in_cluster))
        } else {
            Ok(())
        }
    }

    /// Counts a new app in the leaf, and returns its user's slot.
    pub(super) fn enrol(&mut self, leaf: u32, name: String) -> u32 {
        self.leaves[leaf as usize].apps += 1;
        let user = self.leaves[leaf as usize].users.get(name.as_str()).copied().unwrap_or_else(|| {
            let weight = self.tree[leaf as usize].user_weight(&name);
            let name: Arc<str> = name.into();
            let masters = Masters::default();
            let blank = UserRecord { name: Arc::clone(&name), apps: 0, waiting_apps: 0, activated_apps: 0, masters };
            let user = self.users.insert(blank).slot;
            self.leaves[leaf as usize].users.insert(name, user);
            self.all_accounts().for_each(|usage| usage.open_user(user, leaf, weight));
            user
        });
        self.users[user].apps += 1;
        user
    }

    /// Counts one of the user's apps out.
    pub(super) fn withdraw(&mut self, user: u32) {
        let leaf = self.usage().users[user as usize].leaf;
        let leaf = &mut self.leaves[leaf as usize];
        leaf.apps -= 1;
        self.users[user].apps -= 1;
        if self.users[user].apps == 0 {
            leaf.users.remove(&self.users[user].name);
            self.users.remove(user);
        }
    }

    pub(super) fn await_activation(&mut self, app: u32) {
        self.set_waiting(app, true);
    }

    /// Takes an app out of the waiting or the activated, whichever it is in.
    pub(super) fn deactivate(&mut self, app: u32) {
        if self.apps[app].row.activated { self.set_activated(app, false) } else { self.set_waiting(app, false) }
    }

    /// One pass over the leaf's waiting apps, which starts those whose masters fit.
    pub(super) fn activate_waiting(&mut self, leaf: u32) {
        let mut from = 0;
        while self.measure.total != Vector::ZERO
            && let Some((&(partition, _), _)) = self.leaves[leaf as usize].candidates.range((from, (0, 0))..).next()
        {
            self.activate_within(leaf, partition);
            from = partition + 1;
        }
    }

    fn activate_within(&mut self, leaf: u32, partition: u8) {
        let limits = MasterLimits::new(&self.partitions[partition as usize].usage, leaf);
        // As in Hadoop, the first user to be tested sets the limit for every user of the pass.
        let mut user_limit = None;
        let (mut tried, end) = (Bound::Included((partition, (0, 0))), Bound::Excluded((partition + 1, (0, 0))));
        while let Some((&key, &app)) = self.leaves[leaf as usize].candidates.range((tried, end)).next() {
            tried = Bound::Excluded(key);
            if let Some(limits) = &limits {
                let (record, user) = (&self.leaves[leaf as usize], self.apps[app].row.user);
                let (size, held) = (self.sizes[self.apps[app].master_size as usize], record.masters.within(partition));
                let waived = held == Vector::ZERO;
                if !waived && !(held + self.measure.minimum).fits(limits.of_queue) {
                    return;
                }
                if !waived && !(held + size).fits(limits.of_queue) {
                    continue;
                }
                let usage = &self.partitions[partition as usize].usage;
                let limit = *user_limit.get_or_insert_with(|| limits.of_user(usage, user, record.users_only_waiting));
                if !waived && !(self.users[user].masters.within(partition) + size).fits(limit) {
                    continue;
                }
            }
            self.set_waiting(app, false);
            self.set_activated(app, true);
            self.outbox.records.push(Record::Activated(self.apps[app].id));
        }
    }

    fn set_waiting(&mut self, app: u32, waiting: bool) {
        let (leaf, row) = (self.leaf_of(app), self.apps[app].row);
        let cohort = (row.user, self.apps[app].master_size, self.apps[app].master_partition);
        let member = (cohort, app_key(AppOrder::Fifo, row.priority, row.arrival, 0, 0), app);
        let record = &mut self.leaves[leaf as usize];
        if let Some((key, _)) = record.first_of(cohort) {
            record.candidates.remove(&key);
        }
        if waiting {
            record.waiting.insert(member);
        } else {
            record.waiting.remove(&member);
        }
        record.candidates.extend(record.first_of(cohort));
        self.change_user(row.user, |user| user.waiting_apps = step(user.waiting_apps, waiting));
    }

    fn set_activated(&mut self, app: u32, activated: bool) {
        let (leaf, user) = (self.leaf_of(app), self.apps[app].row.user);
        let size = self.sizes[self.apps[app].master_size as usize];
        let charge = if activated { size } else { -size };
        let partition = self.apps[app].master_partition;
        self.leaves[leaf as usize].masters.add(partition, charge);
        self.change_user(user, |user| {
            user.activated_apps = step(user.activated_apps, activated);
            user.masters.add(partition, charge);
        });
        self.apps[app].row.activated = activated;
        self.changed.apps.insert(app);
    }

    fn change_user(&mut self, user: u32, change: impl FnOnce(&mut UserRecord<N>)) {
        let leaf = self.usage().users[user as usize].leaf;
        let leaf = &mut self.leaves[leaf as usize];
        let record = &mut self.users[user];
        leaf.users_only_waiting -= u32::from(record.only_waits());
        change(record);
        leaf.users_only_waiting += u32::from(record.only_waits());
    }
}

fn step(count: u32, up: bool) -> u32 {
    if up { count + 1 } else { count - 1 }
}

//! When the master limits let a leaf's apps start.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use smallvec::SmallVec;

use super::Ledger;
use super::admission::UserRecord;
use crate::AppOrder;
use crate::api::delivery::Record;
use crate::rules::{AppKey, MasterLimits, Vector, app_key};

/// What activated apps count for against the master limits, by partition.
#[derive(Default)]
pub struct Masters<const N: usize>(SmallVec<[Vector<N>; 1]>);

impl<const N: usize> Masters<N> {
    pub fn within(&self, partition: u8) -> Vector<N> {
        self.0.get(partition as usize).copied().unwrap_or_default()
    }

    fn add(&mut self, partition: u8, amount: Vector<N>) {
        self.0.resize(self.0.len().max(partition as usize + 1), Vector::ZERO);
        self.0[partition as usize] += amount;
    }
}

/// Waiting apps of one user with masters of one size and partition: if the first cannot start, neither can the others.
type Cohort = (u32, u32, u8);

/// A leaf's apps that wait to be activated, and what the others hold.
#[derive(Default)]
pub struct Line<const N: usize> {
    pub users_only_waiting: u32,
    pub masters: Masters<N>,
    waiting: BTreeSet<(Cohort, AppKey, u32)>,
    /// The first app of each cohort, by partition and then in the order that they are tried.
    candidates: BTreeMap<(u8, AppKey), u32>,
}

impl<const N: usize> Line<N> {
    fn first_of(&self, cohort: Cohort) -> Option<((u8, AppKey), u32)> {
        let &(found, key, app) = self.waiting.range((cohort, (0, 0), 0)..).next()?;
        (found == cohort).then_some(((cohort.2, key), app))
    }
}

impl<const N: usize> UserRecord<N> {
    fn only_waits(&self) -> bool {
        self.waiting_apps > 0 && self.activated_apps == 0
    }
}

impl<const N: usize> Ledger<N> {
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
        while self.waiting_apps > 0
            && self.measure.total != Vector::ZERO
            && let Some((&(partition, _), _)) =
                self.leaves[leaf as usize].line.candidates.range((from, (0, 0))..).next()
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
        while let Some((&key, &app)) = self.leaves[leaf as usize].line.candidates.range((tried, end)).next() {
            tried = Bound::Excluded(key);
            if let Some(limits) = &limits {
                let (record, user) = (&self.leaves[leaf as usize].line, self.apps[app].row.user);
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
            self.activate(app);
        }
    }

    fn activate(&mut self, app: u32) {
        self.set_waiting(app, false);
        self.set_activated(app, true);
        self.outbox.records.push(Record::Activated(self.apps[app].id));
    }

    /// For an app that is found to be running, though it is held or waits.
    pub(super) fn activate_past_limits(&mut self, app: u32) {
        if self.apps[app].held.is_some() {
            self.step_out(app);
            self.count_running(self.apps[app].row.user, 1);
            self.await_activation(app);
        }
        self.activate(app);
    }

    fn set_waiting(&mut self, app: u32, waiting: bool) {
        let (leaf, row) = (self.leaf_of(app), self.apps[app].row);
        let cohort = (row.user, self.apps[app].master_size, self.apps[app].master_partition);
        let member = (cohort, app_key(AppOrder::Fifo, row.priority, row.arrival, 0, 0), app);
        let record = &mut self.leaves[leaf as usize].line;
        if let Some((key, _)) = record.first_of(cohort) {
            record.candidates.remove(&key);
        }
        if waiting {
            record.waiting.insert(member);
        } else {
            record.waiting.remove(&member);
        }
        record.candidates.extend(record.first_of(cohort));
        self.waiting_apps = step(self.waiting_apps, waiting);
        self.change_user(row.user, |user| user.waiting_apps = step(user.waiting_apps, waiting));
    }

    fn set_activated(&mut self, app: u32, activated: bool) {
        let (leaf, user) = (self.leaf_of(app), self.apps[app].row.user);
        let size = self.sizes[self.apps[app].master_size as usize];
        let charge = if activated { size } else { -size };
        let partition = self.apps[app].master_partition;
        self.leaves[leaf as usize].line.masters.add(partition, charge);
        self.change_user(user, |user| {
            user.activated_apps = step(user.activated_apps, activated);
            user.masters.add(partition, charge);
        });
        self.apps[app].row.activated = activated;
        self.changed.apps.insert(app);
    }

    fn change_user(&mut self, user: u32, change: impl FnOnce(&mut UserRecord<N>)) {
        let leaf = self.usage().users[user as usize].leaf;
        let leaf = &mut self.leaves[leaf as usize].line;
        let record = &mut self.users[user];
        leaf.users_only_waiting -= u32::from(record.only_waits());
        change(record);
        leaf.users_only_waiting += u32::from(record.only_waits());
    }
}

fn step(count: u32, up: bool) -> u32 {
    if up { count + 1 } else { count - 1 }
}

//! Brings a planner's copy up to a snapshot, and wakes what the changes may have unblocked.

use super::Planner;
use super::demand::Want;
use crate::rules::{Vector, app_key};
use crate::snapshot::{NONE, Row, entry};

impl<const N: usize> Planner<N> {
    pub(super) fn refresh(&mut self, snapshot: &[Row<N>]) {
        let (mut total, mut freed) = (None, None);
        for row in snapshot {
            match *row {
                Row::Node { key, free } => {
                    if self.nodes.set(key, free) {
                        freed = free.map(|free| free.each_max(freed.unwrap_or(free)));
                    }
                }
                Row::Total(new) => total = Some(new),
                Row::Size(index, size) => self.demand.sizes.define(index, size),
                Row::Ask(slot, ask) => *entry(&mut self.asks, slot) = ask,
                Row::App(slot, app) => {
                    *entry(&mut self.apps, slot) = app;
                    self.changed_apps.insert(slot);
                }
                Row::User { slot, leaf, weight, asking_apps, used } => {
                    self.set_user(slot, leaf, weight, asking_apps, used)
                }
            }
        }
        // Rows refer to each other, so the order is mended only once all are in.
        if let Some(total) = total {
            self.resize(total);
        }
        while let Some(app) = self.changed_apps.pop() {
            let before = self.demand.want_of(app);
            let moved = self.file(app);
            for Want { leaf, .. } in before.into_iter().chain(self.demand.want_of(app)) {
                // Its first ask may be another of the same size.
                self.leaves[leaf as usize].front = None;
                if moved {
                    self.changed_leaves.insert(leaf);
                }
            }
        }
        if let Some(freed) = freed {
            self.demand.sizes.wake(freed, |leaf| self.scratch.push(leaf));
            while let Some(leaf) = self.scratch.pop() {
                self.unskip(leaf);
                self.changed_leaves.insert(leaf);
            }
        }
        while let Some(leaf) = self.changed_leaves.pop() {
            self.leaves[leaf as usize].front = None;
            self.wake_users(leaf);
            self.queues.wake(&self.usage, leaf);
        }
    }

    fn set_user(&mut self, user: u32, leaf: u32, weight: f32, asking_apps: u32, used: Vector<N>) {
        let known = self.usage.users.get(user as usize).map(|account| (account.leaf, account.weight));
        if known != Some((leaf, weight)) {
            if let Some((old_leaf, old_weight)) = known {
                self.set_user(user, old_leaf, old_weight, 0, Vector::ZERO);
            }
            self.usage.open_user(user, leaf, weight);
        }
        let account = &self.usage.users[user as usize];
        if (account.used, account.asking_apps) != (used, asking_apps) {
            self.usage.charge(user, used - account.used);
            self.usage.set_asking_apps(user, asking_apps);
            self.wake_user(user);
            self.changed_leaves.insert(leaf);
        }
    }

    /// Every limit and every key depends on the cluster's size.
    fn resize(&mut self, total: Vector<N>) {
        self.usage.set_total(total);
        for user in 0..self.usage.users.len() as u32 {
            self.wake_user(user);
        }
        for leaf in (0..self.leaves.len() as u32).filter(|&queue| self.queues.is_leaf(queue)) {
            self.changed_leaves.insert(leaf);
        }
    }

    /// Puts an app in its place in its leaf. Returns whether it moved.
    pub(super) fn file(&mut self, app: u32) -> bool {
        let row = &self.apps[app as usize];
        let place = (row.activated && row.first_ask != NONE).then(|| {
            let leaf = self.usage.users[row.user as usize].leaf;
            let want = Want { leaf, size: self.asks[row.first_ask as usize].size, user: row.user };
            (want, app_key(self.leaves[leaf as usize].order, row.priority, row.arrival, row.used_mb, row.pending_mb))
        });
        self.demand.file(app, place)
    }
}

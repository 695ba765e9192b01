//! The limits on parallel apps, which hold apps back before the master limits are asked.
//!
//! The held apps of one user in one leaf all wait for the same things. So only the first is filed, under a limit that
//! blocks it, and the end of an app looks only at the limits that it frees.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::Ledger;
use crate::QueueTree;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    Queue(usize),
    User(Arc<str>),
}

pub struct Parallel {
    /// The apps that are not held, in and beneath each queue, and of each user in all queues.
    of_queue: Vec<u32>,
    of_user: HashMap<Arc<str>, u32>,
    /// User slots, each with the turn of its first held app.
    blocked: BTreeSet<(Blocker, u64, u32)>,
}

impl Parallel {
    pub fn new(tree: &QueueTree) -> Self {
        Self { of_queue: vec![0; tree.queues().len()], of_user: HashMap::default(), blocked: BTreeSet::new() }
    }
}

impl<const N: usize> Ledger<N> {
    /// For an app that is in no line.
    pub(super) fn run_or_hold(&mut self, app: u32) {
        let user = self.apps[app].row.user;
        if self.blocker_of(user).is_none() {
            return self.run(app);
        }
        self.arrivals += 1;
        self.hold(app, self.arrivals);
    }

    /// Counts the app among those that run, and puts it up for activation.
    pub(super) fn run(&mut self, app: u32) {
        self.count_running(self.apps[app].row.user, 1);
        self.await_activation(app);
        self.activate_waiting(self.leaf_of(app));
    }

    pub(super) fn hold(&mut self, app: u32, turn: u64) {
        let user = self.apps[app].row.user;
        self.apps[app].held = Some(turn);
        self.users[user].held.insert((turn, app));
        self.file_held(user, self.blocker_of(user).unwrap_or(Blocker::Queue(self.leaf_of(app) as usize)));
    }

    /// Takes an app out of the held, the waiting or the activated. Returns whether it counted as running.
    pub(super) fn step_out(&mut self, app: u32) -> bool {
        let user = self.apps[app].row.user;
        let Some(turn) = self.apps[app].held.take() else {
            self.deactivate(app);
            self.count_running(user, -1);
            return true;
        };
        self.users[user].held.remove(&(turn, app));
        let (blocker, _) = self.users[user].blocked_by.clone().expect("a user with held apps is filed");
        self.file_held(user, blocker);
        false
    }

    /// Lets in, by turn, the held apps that waited for this user's limits or its leaf's.
    pub(super) fn let_in_after(&mut self, user: u32) {
        if !self.parallel.blocked.is_empty() {
            self.let_in(&self.limits_of(user).collect::<Vec<_>>());
        }
    }

    /// Counts afresh for a new tree.
    pub(super) fn recount_parallel(&mut self) {
        self.parallel.of_queue = vec![0; self.tree.queues().len()];
        for (leaf, record) in self.leaves.iter().enumerate().filter(|(_, record)| record.apps > 0) {
            let held: usize = record.users.values().map(|&user| self.users[user].held.len()).sum();
            self.tree.lineage(leaf).for_each(|queue| self.parallel.of_queue[queue] += record.apps - held as u32);
        }
    }

    /// Tries every held app, by turn.
    pub(super) fn let_in_all(&mut self) {
        let held = std::mem::take(&mut self.parallel.blocked);
        let mut turns: BTreeSet<(u64, u32)> = held.into_iter().map(|(_, turn, user)| (turn, user)).collect();
        while let Some((_, user)) = turns.pop_first() {
            if self.try_first_held(user) {
                turns.extend(self.users[user].held.first().map(|&(turn, _)| (turn, user)));
            }
        }
    }

    fn let_in(&mut self, freed: &[Blocker]) {
        loop {
            let first_of = |blocker: &Blocker| {
                let (found, turn, user) = self.parallel.blocked.range((blocker.clone(), 0, 0)..).next()?;
                (found == blocker && !self.is_reached(blocker)).then_some((*turn, *user))
            };
            let Some((_, user)) = freed.iter().filter_map(first_of).min() else { return };
            self.try_first_held(user);
        }
    }

    /// Lets the user's first held app run, or else files it under what blocks it now.
    fn try_first_held(&mut self, user: u32) -> bool {
        if let Some(blocker) = self.blocker_of(user) {
            self.file_held(user, blocker);
            return false;
        }
        let &(_, app) = self.users[user].held.first().expect("only users with held apps are filed");
        self.step_out(app);
        self.run(app);
        if let Some(blocker) = self.blocker_of(user) {
            self.file_held(user, blocker);
        }
        true
    }

    fn file_held(&mut self, user: u32, blocker: Blocker) {
        let (record, blocked) = (&mut self.users[user], &mut self.parallel.blocked);
        record.blocked_by.take().map(|(old, turn)| blocked.remove(&(old, turn, user)));
        record.blocked_by = record.held.first().map(|&(turn, _)| (blocker, turn));
        blocked.extend(record.blocked_by.clone().map(|(blocker, turn)| (blocker, turn, user)));
    }

    fn limits_of(&self, user: u32) -> impl Iterator<Item = Blocker> {
        let queues = self.tree.lineage(self.usage().users[user as usize].leaf as usize).map(Blocker::Queue);
        queues.chain([Blocker::User(Arc::clone(&self.users[user].name))])
    }

    fn blocker_of(&self, user: u32) -> Option<Blocker> {
        self.limits_of(user).find(|blocker| self.is_reached(blocker))
    }

    fn is_reached(&self, blocker: &Blocker) -> bool {
        match blocker {
            &Blocker::Queue(queue) => self.parallel.of_queue[queue] >= self.tree[queue].settings.parallel_apps,
            Blocker::User(name) => {
                self.parallel.of_user.get(name).copied().unwrap_or(0) >= self.config.admission.parallel_apps_of(name)
            }
        }
    }

    pub(super) fn count_running(&mut self, user: u32, change: i32) {
        let (leaf, name) = (self.usage().users[user as usize].leaf as usize, &self.users[user].name);
        let Parallel { of_queue, of_user, .. } = &mut self.parallel;
        self.tree.lineage(leaf).for_each(|queue| of_queue[queue] = of_queue[queue].strict_add_signed(change));
        let count = of_user.entry(Arc::clone(name)).or_default();
        *count = count.strict_add_signed(change);
        if *count == 0 {
            of_user.remove(name);
        }
    }
}

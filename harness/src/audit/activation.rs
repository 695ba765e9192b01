//! Which waiting apps the master limits let start.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use foldhash::HashMap;
use heddle_engine::{AppId, Resource};

use super::Effects;
use super::books::Books;

/// Higher priority first, then earlier arrival.
type Turn = (Reverse<i32>, u64, AppId);

/// The apps of one user with one size of master share a line: when its first cannot start, none of it can.
pub type WaitingApps = HashMap<(String, Resource), BTreeSet<Turn>>;

impl Books {
    /// What an app counts for against the master limits.
    fn master_charge(&self, app: AppId) -> Resource {
        self.apps[&app].master_size.unwrap_or(self.math.minimum)
    }

    fn line_and_turn(&self, id: AppId) -> ((String, Resource), Turn) {
        let app = &self.apps[&id];
        ((app.user.clone(), self.master_charge(id)), (Reverse(app.priority), app.arrival, id))
    }

    pub fn join_waiting(&mut self, app: AppId) {
        let (line, turn) = self.line_and_turn(app);
        self.queues[self.apps[&app].leaf].waiting.entry(line).or_default().insert(turn);
    }

    /// Returns the app that is now first in its line.
    fn leave_waiting(&mut self, app: AppId) -> Option<Turn> {
        let (line, turn) = self.line_and_turn(app);
        let waiting = &mut self.queues[self.apps[&app].leaf].waiting;
        let turns = waiting.get_mut(&line)?;
        turns.remove(&turn);
        let next = turns.first().copied();
        if next.is_none() {
            waiting.remove(&line);
        }
        next
    }

    pub fn deactivate(&mut self, app: AppId) {
        let charge = self.master_charge(app);
        self.leave_waiting(app);
        if std::mem::take(&mut self.app_mut(app).activated) {
            self.change_user(app, |user| {
                (user.activated_apps, user.masters) = (user.activated_apps - 1, user.masters - charge)
            });
        }
    }

    /// One pass over a leaf's waiting apps.
    pub(super) fn activate(&mut self, leaf: usize, effects: &mut Effects) {
        if self.queues[leaf].waiting.is_empty() || self.math.fits(&self.math.total, &Resource::ZERO) {
            return;
        }
        let limit =
            self.queues[leaf].settings.master_fraction.map(|fraction| (fraction, self.master_limit(leaf, fraction)));
        let has_room = |books: &Self, masters: Resource, limit: &Resource| {
            books.queues[leaf].totals.activated_apps == 0 || books.math.fits(&masters, limit)
        };
        if limit.is_some_and(|(_, limit)| !has_room(self, self.queues[leaf].totals.masters + self.math.minimum, &limit))
        {
            return;
        }
        let mut turns: BinaryHeap<_> =
            self.queues[leaf].waiting.values().filter_map(|line| line.first().copied()).map(Reverse).collect();
        let mut user_limit = None;
        while let Some(Reverse((_, _, id))) = turns.pop() {
            let (queue, app, charge) = (&self.queues[leaf], &self.apps[&id], self.master_charge(id));
            if let Some((fraction, limit)) = limit {
                if !has_room(self, queue.totals.masters + charge, &limit) {
                    continue;
                }
                let user_limit = user_limit.get_or_insert_with(|| self.user_master_limit(app, fraction));
                if !has_room(self, queue.users[&app.user].masters + charge, user_limit) {
                    continue;
                }
            }
            turns.extend(self.leave_waiting(id).map(Reverse));
            self.app_mut(id).activated = true;
            self.change_user(id, |user| {
                (user.activated_apps, user.masters) = (user.activated_apps + 1, user.masters + charge)
            });
            self.update_wanting(id);
            effects.activated.push(id);
        }
    }
}

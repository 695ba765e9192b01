//! Which waiting apps the master limits let start.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use foldhash::HashMap;
use heddle_engine::{AppId, Resource};

use super::Effects;
use super::books::Books;

/// Higher priority first, then earlier arrival.
type Turn = (Reverse<i32>, u64, AppId);

/// The apps of one user with one size and partition of master share a line: when its first cannot start, none of it can.
pub type WaitingApps = HashMap<Line, BTreeSet<Turn>>;
type Line = (String, Resource, usize);

impl Books {
    /// What an app counts for against the master limits.
    fn master_charge(&self, app: AppId) -> Resource {
        self.apps[&app].master_size.unwrap_or(self.math.minimum)
    }

    fn line_and_turn(&self, id: AppId) -> (Line, Turn) {
        let app = &self.apps[&id];
        ((app.user.clone(), self.master_charge(id), app.master_partition), (Reverse(app.priority), app.arrival, id))
    }

    pub fn join_waiting(&mut self, app: AppId) {
        let (line, turn) = self.line_and_turn(app);
        self.queues[self.apps[&app].leaf].waiting.entry(line).or_default().insert(turn);
    }

    /// Returns the app that is now first in its line.
    pub fn leave_waiting(&mut self, app: AppId) -> Option<Turn> {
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
        self.leave_waiting(app);
        if self.apps[&app].activated {
            self.set_activated(app, false);
        }
    }

    fn set_activated(&mut self, id: AppId, activated: bool) {
        let (size, partition) = (self.master_charge(id), self.apps[&id].master_partition);
        self.app_mut(id).activated = activated;
        self.change_user(id, |user| {
            user.activated_apps = if activated { user.activated_apps + 1 } else { user.activated_apps - 1 };
            user.holdings_in(partition).masters += if activated { size } else { Resource::ZERO - size };
        });
        self.update_wanting(id);
    }

    /// For an app that is found to be running.
    pub(super) fn activate_past_limits(&mut self, id: AppId, effects: &mut Effects) {
        if self.apps[&id].held.is_some() {
            self.step_out(id);
            self.count_running(id, 1);
        }
        if !self.apps[&id].activated {
            self.leave_waiting(id);
            self.set_activated(id, true);
            effects.activated.push(id);
        }
    }

    /// One pass over a leaf's waiting apps.
    pub(super) fn activate(&mut self, leaf: usize, effects: &mut Effects) {
        if !self.queues[leaf].waiting.is_empty() && !self.math.fits(&self.math.total, &Resource::ZERO) {
            (0..self.partitions.len()).for_each(|partition| self.activate_within(leaf, partition, effects));
        }
    }

    fn activate_within(&mut self, leaf: usize, partition: usize, effects: &mut Effects) {
        let settings = &self.tree[leaf].settings;
        let own = settings.partitions.get(&self.partitions[partition].name).and_then(|own| own.master_fraction);
        let limit =
            own.or(settings.master_fraction).map(|fraction| (fraction, self.master_limit(leaf, partition, fraction)));
        let held = |books: &Self| books.queues[leaf].accounts[partition].totals.masters;
        let has_room = |books: &Self, masters: Resource, limit: &Resource| {
            held(books) == Resource::ZERO || books.math.fits(&masters, limit)
        };
        if limit.is_some_and(|(_, limit)| !has_room(self, held(self) + self.math.minimum, &limit)) {
            return;
        }
        let lines = self.queues[leaf].waiting.iter().filter(|(line, _)| line.2 == partition);
        let mut turns: BinaryHeap<_> = lines.filter_map(|(_, turns)| turns.first().copied()).map(Reverse).collect();
        let mut user_limit = None;
        while let Some(Reverse((_, _, id))) = turns.pop() {
            let (app, charge) = (&self.apps[&id], self.master_charge(id));
            if let Some((fraction, limit)) = limit {
                if !has_room(self, held(self) + charge, &limit) {
                    continue;
                }
                let user_limit = user_limit.get_or_insert_with(|| self.user_master_limit(app, fraction));
                if !has_room(self, self.queues[leaf].users[&app.user].holdings(partition).masters + charge, user_limit)
                {
                    continue;
                }
            }
            turns.extend(self.leave_waiting(id).map(Reverse));
            self.set_activated(id, true);
            effects.activated.push(id);
        }
    }
}

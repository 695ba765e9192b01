//! The life of an app: submission, the loss of its master, and its end.

use std::collections::BTreeMap;

use super::Ledger;
use super::asks::AskName;
use crate::snapshot::{AppRow, NONE};
use crate::{App, AppId, Refusal, ReleaseCause};

pub struct AppRecord {
    pub row: AppRow,
    pub id: AppId,
    pub first_container: u32,
    /// Its master's container, once placed.
    pub master_container: u32,
    pub has_master: bool,
    /// The index of the size that it counts for against the master limits.
    pub master_size: u32,
    pub asks: BTreeMap<AskName, u32>,
}

impl<const N: usize> Ledger<N> {
    pub(super) fn submit(&mut self, app: App) -> Result<(), Refusal> {
        if self.app_slots.contains_key(&app.id) {
            return Err(Refusal::DuplicateApp);
        }
        let leaf = self.usage.tree.find_leaf(&app.queue)? as u32;
        let master = match &app.master {
            Some(size) => self.normalise(leaf, size, Some(self.usage.tree[leaf as usize].maximum_allocation))?,
            None => self.usage.measure.minimum,
        };
        self.check_admission(leaf, &app.user)?;
        self.absorb_cluster_change();
        let default_priority = self.usage.tree[leaf as usize].settings.default_app_priority;
        self.arrivals += 1;
        let row = AppRow {
            arrival: self.arrivals,
            priority: app.priority.unwrap_or(default_priority).min(self.maximum_app_priority),
            user: self.enrol(leaf, app.user),
            ..AppRow::default()
        };
        let record = AppRecord {
            row,
            id: app.id,
            first_container: NONE,
            master_container: NONE,
            has_master: app.master.is_some(),
            master_size: self.size_index(master),
            asks: BTreeMap::new(),
        };
        let slot = self.apps.insert(record).slot;
        self.app_slots.insert(app.id, slot);
        self.start_attempt(slot);
        Ok(())
    }

    pub(super) fn finish(&mut self, id: AppId) -> Result<(), Refusal> {
        let slot = self.app_slots.remove(&id).ok_or(Refusal::UnknownApp)?;
        self.absorb_cluster_change();
        self.end_attempt(slot, ReleaseCause::AppFinished);
        self.withdraw(self.apps[slot].row.user);
        self.apps.remove(slot);
        Ok(())
    }

    /// Starts over an app whose master has ended.
    pub(super) fn restart(&mut self, app: u32) {
        self.absorb_cluster_change();
        self.end_attempt(app, ReleaseCause::MasterLost);
        self.start_attempt(app);
    }

    fn start_attempt(&mut self, app: u32) {
        self.changed.apps.insert(app);
        self.await_activation(app);
        self.activate_waiting(self.leaf_of(app));
        if self.apps[app].has_master {
            self.set_ask(app, AskName::MASTER, self.sizes[self.apps[app].master_size as usize], 1);
        }
    }

    fn end_attempt(&mut self, app: u32, cause: ReleaseCause) {
        while self.apps[app].first_container != NONE {
            self.end_container(self.apps[app].first_container, cause);
        }
        while self.apps[app].row.first_ask != NONE {
            self.remove_ask(self.apps[app].row.first_ask);
        }
        self.deactivate(app);
        // The app's slot may name another user by the time that it is published.
        self.changed.users.insert(self.apps[app].row.user);
        self.changed.apps.insert(app);
        self.activate_waiting(self.leaf_of(app));
    }

    pub(super) fn leaf_of(&self, app: u32) -> u32 {
        self.usage.users[self.apps[app].row.user as usize].leaf
    }
}

//! The life of an app: its attempts, the loss of its master, and its end.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Ledger;
use super::ask_list::AskName;
use super::asks::Demand;
use super::gathering::GangHistory;
use super::protocol::Session;
use crate::snapshot::{AppRow, Blacklist, NONE};
use crate::{AppId, Name, Queue, Refusal, ReleaseCause};

/// In this order, what a commit touches comes first.
#[repr(C)]
pub struct AppRecord {
    pub row: AppRow,
    pub id: AppId,
    pub extras: Option<Box<Extras>>,
    pub first_container: u32,
    /// Its master's container, once placed.
    pub master_container: u32,
    pub has_master: bool,
    pub has_asked: bool,
    /// The partition that it was submitted to.
    pub partition: Option<u8>,
    /// Where, and for what size, it counts against the master limits.
    pub master_partition: u8,
    pub master_size: u32,
    /// Its asks after the first. Most apps have none, and so no tree.
    pub later_asks: BTreeMap<AskName, u32>,
    /// Its turn, while a limit on parallel apps holds it back.
    pub held: Option<u64>,
    /// When its lifetime is over.
    pub deadline: Option<Duration>,
    /// Its user's.
    pub groups: Box<[Name]>,
}

/// What few apps have.
#[derive(Default)]
pub struct Extras {
    pub blacklist: Blacklist,
    pub session: Option<Session>,
    pub gangs: GangHistory,
    /// Those that it has asked in, once there are several.
    pub partitions: BTreeSet<u8>,
}

impl AppRecord {
    pub fn awaits_master(&self) -> bool {
        self.has_master && self.master_container == NONE
    }

    #[inline]
    pub fn session(&mut self) -> Option<&mut Session> {
        self.extras.as_mut()?.session.as_mut()
    }

    #[inline]
    pub fn blacklist(&self) -> Option<&Blacklist> {
        self.extras.as_ref().filter(|_| self.row.has_blacklist).map(|extras| &extras.blacklist)
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn set_priority(&mut self, id: AppId, priority: i32) -> Result<(), Refusal> {
        let app = self.app_slot(id)?;
        let (record, leaf) = (&self.apps[app], Some(self.leaf_of(app) as usize));
        let priority =
            self.tree.priority_for(leaf, Some(priority), &self.users[record.row.user].name, &record.groups)?;
        let is_waiting = !record.row.activated && record.held.is_none();
        if is_waiting {
            self.deactivate(app);
        }
        self.apps[app].row.priority = priority;
        if is_waiting {
            self.await_activation(app);
        }
        self.changed.apps.insert(app);
        Ok(())
    }

    pub(super) fn finish(&mut self, id: AppId) -> Result<(), Refusal> {
        let slot = self.app_slots.remove(&id).ok_or(Refusal::UnknownApp)?;
        self.absorb_cluster_change();
        self.end_attempt(slot, ReleaseCause::AppFinished);
        self.withdraw(self.apps[slot].row.user);
        self.apps[slot].deadline.map(|deadline| self.monitors.deadlines.remove(&(deadline, slot)));
        self.apps.remove(slot);
        Ok(())
    }

    /// Starts over an app whose master has ended.
    pub(super) fn restart(&mut self, app: u32) {
        self.absorb_cluster_change();
        self.end_attempt(app, ReleaseCause::MasterLost);
        self.start_attempt(app);
    }

    pub(super) fn start_attempt(&mut self, app: u32) {
        self.changed.apps.insert(app);
        self.run_or_hold(app);
        let AppRecord { has_master, master_size, master_partition: partition, .. } = self.apps[app];
        if has_master {
            let size = self.sizes[master_size as usize];
            self.put_ask(app, AskName::MASTER, Demand::one(size, partition));
        }
    }

    fn end_attempt(&mut self, app: u32, cause: ReleaseCause) {
        self.set_blacklist(app, Blacklist::default());
        (self.apps[app].extras, self.apps[app].has_asked) = (None, false);
        while self.apps[app].row.first_ask != NONE {
            self.remove_ask(self.apps[app].row.first_ask);
        }
        self.dormant_rows.extract_if((app, AskName::FIRST)..(app + 1, AskName::FIRST), |_, _| true).for_each(drop);
        while self.apps[app].first_container != NONE {
            self.end_container(self.apps[app].first_container, cause);
        }
        let has_run = self.step_out(app);
        // The app's slot may name another user by the time that it is published.
        self.changed.users.insert(self.apps[app].row.user);
        self.changed.apps.insert(app);
        self.activate_waiting(self.leaf_of(app));
        if has_run {
            self.let_in_after(self.apps[app].row.user);
        }
    }

    pub(super) fn replace_blacklist(&mut self, id: AppId, names: &[Name]) -> Result<(), Refusal> {
        let app = self.app_slot(id)?;
        if names.iter().any(|name| name == "*") {
            return Err(Refusal::AnywhereAsName);
        }
        let barred: BTreeSet<u32> = names.iter().map(|name| self.locations.intern(name)).collect();
        self.set_blacklist(app, Blacklist(barred.into_iter().collect()));
        Ok(())
    }

    /// Also gives up the app's reservations on the nodes that the list bars.
    pub(super) fn set_blacklist(&mut self, app: u32, blacklist: Blacklist) {
        let (record, has_any) = (&mut self.apps[app], !blacklist.0.is_empty());
        let had_any = std::mem::replace(&mut record.row.has_blacklist, has_any);
        self.ties_to_nodes = self.ties_to_nodes + usize::from(has_any) - usize::from(had_any);
        self.changed.apps.insert(app);
        if has_any || had_any {
            record.extras.get_or_insert_default().blacklist = blacklist;
            self.asks_of(app).collect::<Vec<_>>().into_iter().for_each(|ask| self.review_reservations(ask));
            self.republish_asks(app);
        }
    }

    /// Follows a change to an app that its asks' briefs, or what planners have worked out from those, depend on.
    pub(super) fn republish_asks(&mut self, app: u32) {
        let briefed = Vec::from_iter(self.asks_of(app).filter(|&ask| self.asks[ask].row.has_brief));
        briefed.into_iter().for_each(|ask| self.changed.asks.insert(ask));
    }

    /// The unfinished ones.
    pub(super) fn apps_by_arrival(&self) -> Vec<u32> {
        let mut apps: Vec<u32> = self.app_slots.values().copied().collect();
        apps.sort_unstable_by_key(|&app| self.apps[app].row.arrival);
        apps
    }

    pub(super) fn app_slot(&self, id: AppId) -> Result<u32, Refusal> {
        self.app_slots.get(&id).copied().ok_or(Refusal::UnknownApp)
    }

    /// The slot of an app that may ask.
    pub(super) fn asking_app_slot(&self, id: AppId) -> Result<u32, Refusal> {
        let app = self.app_slot(id)?;
        if self.apps[app].awaits_master() { Err(Refusal::AwaitingMaster) } else { Ok(app) }
    }

    pub(super) fn queue_of(&self, app: u32) -> &Queue {
        &self.tree[self.leaf_of(app) as usize]
    }

    pub(super) fn leaf_of(&self, app: u32) -> u32 {
        self.usage().users[self.apps[app].row.user as usize].leaf
    }
}

//! The asks that wait, in each app's order of service.

use std::sync::Arc;

use super::Ledger;
use super::asks::Demand;
use crate::UnreserveCause;
use crate::places::{Needs, Places};
use crate::rules::{Loan, Patience, Vector};
use crate::snapshot::{AskRow, DEFAULT_PARTITION, NONE, SEVERAL_PARTITIONS, linked};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AskKind {
    Containers,
    /// Its request id numbers it in order of arrival.
    Increase,
    /// It stands behind an outside proposal for the length of one command.
    Outside,
}

/// What tells an app's asks apart, ordered as they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskName {
    pub kind: AskKind,
    pub priority: i32,
    pub request_id: u64,
}

impl AskName {
    /// An app has no other ask while it waits for its master, so this cannot clash.
    pub const MASTER: Self = Self::new(0, 0);
    pub const FIRST: Self = Self::new(i32::MIN, 0);

    pub const fn new(priority: i32, request_id: u64) -> Self {
        Self { kind: AskKind::Containers, priority, request_id }
    }
}

/// An ask keeps its size, partition and needs. A command that changes them makes a new ask, so that older proposals fail.
pub struct AskRecord<const N: usize> {
    pub row: AskRow,
    pub size: Vector<N>,
    pub name: AskName,
    pub places: Option<Box<Places>>,
    pub needs: Option<Arc<Needs>>,
    pub user: u32,
    pub leaf: u32,
    pub branch: u32,
    /// For an increase, the container's slot.
    pub grows: u32,
    pub first_reservation: u32,
    /// The serial numbers of its latest timers, for locality and for a loan.
    pub timers: [u32; 2],
}

impl<const N: usize> Ledger<N> {
    pub(super) fn find_ask(&self, app: u32, name: AskName) -> Option<u32> {
        let record = &self.apps[app];
        let first = Some(record.row.first_ask).filter(|&first| first != NONE && self.asks[first].name == name);
        first.or_else(|| record.later_asks.get(&name).copied())
    }

    pub(super) fn asks_of(&self, app: u32) -> impl Iterator<Item = u32> {
        linked(self.apps[app].row.first_ask, |ask| self.asks[ask].row.next)
    }

    /// Adds an ask of a name that the app does not have.
    pub(super) fn insert_ask(&mut self, app: u32, name: AskName, demand: Demand<N>) -> u32 {
        let Demand { size, partition, count, places, needs } = demand;
        let (user, leaf) = (self.apps[app].row.user, self.leaf_of(app));
        let may_borrow = partition == DEFAULT_PARTITION
            && needs.as_ref().is_none_or(|needs| !needs.keeps_to_partition)
            && (self.config.partitions.masters_borrow || !self.apps[app].awaits_master());
        let patience = Patience { loan: if may_borrow { Loan::NotAsked } else { Loan::Never }, ..Patience::default() };
        let has_brief = needs.is_some() || self.policy.is_set();
        let key = self.asks.insert(AskRecord {
            row: AskRow { size: 0, app, next: NONE, patience, partition, has_brief, ..AskRow::default() },
            size,
            name,
            places: None,
            needs,
            user,
            leaf,
            branch: self.leaves[leaf as usize].branch,
            grows: NONE,
            first_reservation: NONE,
            timers: [0; 2],
        });
        self.asks[key.slot].row.generation = key.generation;
        self.asks[key.slot].row.size = self.size_index(size);
        self.link(app, name, key.slot);
        self.note_partition(app, partition);
        self.set_places(key.slot, places);
        self.set_count(key.slot, count);
        key.slot
    }

    /// Ends an ask with its reservations, and returns its places.
    pub(super) fn remove_ask(&mut self, ask: u32) -> Option<Box<Places>> {
        let (places, app) = (self.unlink_ask(ask), self.asks[ask].row.app);
        if self.apps[app].row.first_ask == NONE {
            self.set_asking(app, false);
        }
        places
    }

    /// As [`Ledger::remove_ask`], but the user stays active.
    pub(super) fn unlink_ask(&mut self, ask: u32) -> Option<Box<Places>> {
        while self.asks[ask].row.reserved > 0 {
            self.unreserve(self.last_reserved_node(ask), UnreserveCause::Dropped);
        }
        self.drop_gathering_for(ask);
        self.set_count(ask, 0);
        let AskRecord { row: AskRow { app, next, .. }, name, grows, .. } = self.asks[ask];
        if self.apps[app].row.first_ask == ask {
            self.apps[app].row.first_ask = next;
            self.apps[app].later_asks.pop_first();
        } else {
            self.apps[app].later_asks.remove(&name);
            *self.link_before(app, name) = next;
        }
        if let Some(notes) = self.container_notes.get_mut(&grows) {
            notes.increase = None;
        }
        self.asks.remove(ask);
        // The ask's slot may name another app by the time that it is published.
        self.changed.apps.insert(app);
        self.set_places(ask, None)
    }

    /// Counts the app among its user's asking apps, or no longer.
    pub(super) fn set_asking(&mut self, app: u32, asking: bool) {
        let row = &mut self.apps[app].row;
        let (user, was_asking) = (row.user, std::mem::replace(&mut row.asking, asking));
        self.all_accounts().for_each(|usage| usage.count_asking_app(user, was_asking, asking));
    }

    pub(super) fn set_count(&mut self, ask: u32, count: u32) {
        let record = &mut self.asks[ask];
        let change = i64::from(count) - i64::from(std::mem::replace(&mut record.row.count, count));
        if change != 0 {
            let row = &mut self.apps[record.row.app].row;
            row.pending_mb = row.pending_mb.wrapping_add_signed(change * record.size.memory_mb());
            let pending = &mut self.pending[record.branch as usize];
            *pending = pending.strict_add_signed(change);
            self.changed.asks.insert(ask);
        }
    }

    /// Returns the places that it had.
    pub(super) fn set_places(&mut self, ask: u32, places: Option<Box<Places>>) -> Option<Box<Places>> {
        let (record, has_places) = (&mut self.asks[ask], places.is_some());
        let had_places = std::mem::replace(&mut record.row.has_places, has_places);
        self.ties_to_nodes = self.ties_to_nodes + usize::from(has_places) - usize::from(had_places);
        if has_places || had_places {
            self.changed.asks.insert(ask);
        }
        std::mem::replace(&mut record.places, places)
    }

    fn link(&mut self, app: u32, name: AskName, ask: u32) {
        let first = self.apps[app].row.first_ask;
        if first == NONE || name < self.asks[first].name {
            self.asks[ask].row.next = std::mem::replace(&mut self.apps[app].row.first_ask, ask);
            if first != NONE {
                self.apps[app].later_asks.insert(self.asks[first].name, first);
            }
        } else {
            self.asks[ask].row.next = std::mem::replace(self.link_before(app, name), ask);
            self.apps[app].later_asks.insert(name, ask);
        }
    }

    /// The link that leads, or would lead, to an ask of this name that is not the app's first.
    fn link_before(&mut self, app: u32, name: AskName) -> &mut u32 {
        let record = &self.apps[app];
        let previous = record.later_asks.range(..name).next_back().map_or(record.row.first_ask, |(_, &ask)| ask);
        self.changed.asks.insert(previous);
        &mut self.asks[previous].row.next
    }

    fn note_partition(&mut self, app: u32, partition: u8) {
        let record = &mut self.apps[app];
        if !std::mem::replace(&mut record.has_asked, true) {
            record.row.partition = partition;
        } else if record.row.partition != partition {
            let earlier = std::mem::replace(&mut record.row.partition, SEVERAL_PARTITIONS);
            let partitions = [earlier, partition].into_iter().filter(|&partition| partition != SEVERAL_PARTITIONS);
            record.extras.get_or_insert_default().partitions.extend(partitions);
        }
    }
}

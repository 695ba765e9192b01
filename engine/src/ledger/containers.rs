//! Live containers, each on a list of its node's and a list of its app's, so that ending either scans nothing else.
//!
//! Reservations take their ids from the same table, and are on a list of their ask's alone.

use super::Ledger;
use super::ask_list::AskName;
use super::ids::{GENERATION_BITS, SLOT_BITS};
use crate::api::delivery::Record;
use crate::rules::Vector;
use crate::slab::Slab;
use crate::snapshot::{AskRow, DEFAULT_PARTITION, Key, NONE, linked};
use crate::{ContainerId, ReleaseCause, UnreserveCause};

const ON_NODE: usize = 0;
const OF_OWNER: usize = 1;
/// In a reservation's link on its node.
const RESERVATION: u32 = NONE - 1;

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
}

#[derive(Clone, Copy)]
pub struct ContainerRecord {
    pub node: u32,
    /// `NONE` once it has ended and only waits for its node to say that it has stopped.
    pub app: u32,
    pub size: u32,
    links: [Link; 2],
}

/// The ask that a container answered, and when.
#[derive(Clone, Copy)]
pub struct Origin {
    pub request_id: u64,
    pub priority: i32,
    /// Twice its serial number, plus 1 if it was asked for in the default partition.
    stamp: u32,
}

impl Origin {
    #[inline(always)]
    pub fn new(ask: AskName, asked_for_default_partition: bool, serial: u32) -> Self {
        let stamp = serial << 1 | u32::from(asked_for_default_partition);
        Self { request_id: ask.request_id, priority: ask.priority, stamp }
    }

    /// How many were made since. This starts again after two billion, which can only upset an order of victims.
    pub fn age(&self, serial: u32) -> u32 {
        (serial << 1 | 1).wrapping_sub(self.stamp | 1) >> 1
    }

    pub fn asked_for_default_partition(&self) -> bool {
        self.stamp & 1 == 1
    }
}

#[derive(Clone, Copy, Default)]
pub struct Notes {
    pub version: u32,
    /// The ask for its waiting increase.
    pub increase: Option<u32>,
    launched: bool,
}

pub type Containers = Slab<ContainerRecord, SLOT_BITS, GENERATION_BITS>;

impl Containers {
    fn list(&self, list: usize, head: u32) -> impl Iterator<Item = u32> {
        linked(head, move |slot| self[slot].links[list].next)
    }

    #[inline(always)]
    fn push_front(&mut self, list: usize, head: &mut u32, slot: u32) {
        if *head != NONE {
            self[*head].links[list].previous = slot;
        }
        *head = slot;
    }

    #[inline(always)]
    fn unlink(&mut self, list: usize, head: &mut u32, slot: u32) {
        let Link { previous, next } = self[slot].links[list];
        *(if previous == NONE { head } else { &mut self[previous].links[list].next }) = next;
        if next != NONE {
            self[next].links[list].previous = previous;
        }
    }
}

impl<const N: usize> Ledger<N> {
    /// Makes room for all that is asked for and could fit the cluster, so that no commit waits for a table to be copied.
    pub(super) fn reserve_containers(&mut self) {
        const MOST_RESERVED: u64 = 1 << 22;
        let (measure, wanted) = (&self.measure, self.pending.iter().sum::<u64>() + u64::from(self.containers.slots()));
        let fitting = (0..N).filter_map(|i| measure.total.0[i].checked_div(measure.minimum.0[i]));
        let slots = fitting.fold(wanted.min(MOST_RESERVED) as i64, i64::min) as usize;
        self.containers.reserve(slots);
        _ = self.origins.try_reserve(slots.saturating_sub(self.origins.len()));
    }

    /// The slot of a container or reservation that has not ended.
    pub(super) fn live_slot(&self, id: ContainerId) -> Option<u32> {
        self.container_slot(id).filter(|&slot| !self.is_stopping(slot))
    }

    /// Records a container. The caller does the accounting.
    #[inline(always)]
    pub(super) fn record_container(&mut self, node: u32, ask: u32) -> Key {
        let AskRow { app, size, .. } = self.asks[ask].row;
        let key = self.link_container(node, app, size);
        self.note_ask(key.slot, ask);
        key
    }

    /// With no app, it only takes room.
    #[inline(always)]
    pub(super) fn link_container(&mut self, node: u32, app: u32, size: u32) -> Key {
        let (on_node, mut ownerless) = (&mut self.nodes[node].first_container, NONE);
        let of_app = if app == NONE { &mut ownerless } else { &mut self.apps[app].first_container };
        let links = [Link { previous: NONE, next: *on_node }, Link { previous: NONE, next: *of_app }];
        let key = self.containers.insert(ContainerRecord { node, app, size, links });
        self.containers.push_front(ON_NODE, on_node, key.slot);
        self.containers.push_front(OF_OWNER, of_app, key.slot);
        key
    }

    #[inline(always)]
    fn note_ask(&mut self, slot: u32, ask: u32) {
        let (name, partition) = (self.asks[ask].name, self.asks[ask].row.partition);
        self.note_origin(slot, |serial| Origin::new(name, partition == DEFAULT_PARTITION, serial));
    }

    #[inline(always)]
    pub(super) fn note_origin(&mut self, slot: u32, origin: impl FnOnce(u32) -> Origin) {
        self.serial = self.serial.wrapping_add(1);
        let origin = origin(self.serial);
        match self.origins.get_mut(slot as usize) {
            Some(reused) => *reused = origin,
            None => self.origins.push(origin),
        }
    }

    pub(super) fn record_reservation(&mut self, node: u32, slot: u32) -> Key {
        let ask = &mut self.asks[slot];
        let links = [Link { previous: RESERVATION, next: NONE }, Link { previous: NONE, next: ask.first_reservation }];
        let key = self.containers.insert(ContainerRecord { node, app: ask.row.app, size: ask.row.size, links });
        self.containers.push_front(OF_OWNER, &mut ask.first_reservation, key.slot);
        self.note_ask(key.slot, slot);
        key
    }

    pub(super) fn erase_reservation(&mut self, slot: u32, ask: u32) {
        self.containers.unlink(OF_OWNER, &mut self.asks[ask].first_reservation, slot);
        self.containers.remove(slot);
    }

    /// The latest first.
    pub(super) fn reserved_nodes(&self, ask: u32) -> impl Iterator<Item = u32> {
        self.containers.list(OF_OWNER, self.asks[ask].first_reservation).map(|slot| self.containers[slot].node)
    }

    /// An app's containers, the latest first, and then its reservations.
    pub(super) fn holdings_of(&self, app: u32) -> impl Iterator<Item = u32> {
        let reservations =
            self.asks_of(app).flat_map(|ask| self.containers.list(OF_OWNER, self.asks[ask].first_reservation));
        self.containers.list(OF_OWNER, self.apps[app].first_container).chain(reservations)
    }

    /// With those that are stopping.
    pub(super) fn containers_on(&self, node: u32) -> impl Iterator<Item = u32> {
        self.containers.list(ON_NODE, self.nodes[node].first_container)
    }

    /// The app of a live container. A reservation, or a container that is stopping, has none.
    pub(super) fn owner_of(&self, slot: u32) -> Option<u32> {
        (!self.is_reservation(slot) && !self.is_stopping(slot)).then_some(self.containers[slot].app)
    }

    #[inline]
    pub(super) fn is_reservation(&self, slot: u32) -> bool {
        self.containers[slot].links[ON_NODE].previous == RESERVATION
    }

    #[inline]
    pub(super) fn is_stopping(&self, slot: u32) -> bool {
        self.containers[slot].app == NONE
    }

    pub(super) fn launch(&mut self, containers: &[ContainerId]) {
        for &id in containers {
            if let Some(slot) = self.container_slot(id).filter(|&slot| self.owner_of(slot).is_some()) {
                self.container_notes.entry(slot).or_default().launched = true;
            }
        }
    }

    pub(super) fn release(&mut self, containers: &[ContainerId]) {
        for &id in containers {
            let Some(slot) = self.container_slot(id) else { continue };
            if self.is_reservation(slot) {
                self.unreserve(self.containers[slot].node, UnreserveCause::Dropped);
            } else if let Some(orphan) = self.stop_container(slot, ReleaseCause::Released) {
                self.restart(orphan);
            }
        }
    }

    /// Ends a container that is known to have stopped, and frees its room. If it was a master, returns its app.
    #[inline(always)]
    pub(super) fn stop_container(&mut self, slot: u32, cause: ReleaseCause) -> Option<u32> {
        let app = self.containers[slot].app;
        let was_master = app != NONE && self.apps[app].master_container == slot;
        if app != NONE {
            self.disown(slot, cause);
        }
        self.vacate(slot);
        was_master.then_some(app)
    }

    /// Ends a container. If it has been launched or recovered, its room stays taken until it is known to have stopped.
    pub(super) fn end_container(&mut self, slot: u32, cause: ReleaseCause) {
        if !self.disown(slot, cause).launched && self.inherited.id_of(slot).is_none() {
            self.vacate(slot);
        }
    }

    /// Takes a container from its app, and tells the app.
    #[inline(always)]
    fn disown(&mut self, slot: u32, cause: ReleaseCause) -> Notes {
        let notes = if self.container_notes.is_empty() { Notes::default() } else { self.take_notes(slot) };
        self.credit(slot, self.sizes[self.containers[slot].size as usize]);
        let (container, owner) = (self.container_id(slot), std::mem::replace(&mut self.containers[slot].app, NONE));
        let app = &mut self.apps[owner];
        self.outbox.records.push(Record::Released { container, app: app.id, cause });
        self.containers.unlink(OF_OWNER, &mut app.first_container, slot);
        if app.master_container == slot {
            app.master_container = NONE;
        }
        if app.extras.is_some() {
            self.report_finished(owner, container, cause);
        }
        notes
    }

    #[inline(never)]
    fn take_notes(&mut self, slot: u32) -> Notes {
        let notes = self.container_notes.remove(&slot).unwrap_or_default();
        notes.increase.map(|ask| self.remove_ask(ask));
        notes
    }

    /// Takes `amount` of a container off the accounts of its app, user and queues.
    #[inline(always)]
    pub(super) fn credit(&mut self, slot: u32, amount: Vector<N>) {
        let ContainerRecord { node, app, .. } = self.containers[slot];
        let row = &mut self.apps[app].row;
        row.used_mb = row.used_mb.strict_add_signed(-amount.memory_mb());
        self.partitions[self.nodes[node].partition as usize].charge(row.user, -amount);
        self.changed.apps.insert(app);
    }

    #[inline(always)]
    fn vacate(&mut self, slot: u32) {
        let ContainerRecord { node, size, .. } = self.containers[slot];
        self.containers.unlink(ON_NODE, &mut self.nodes[node].first_container, slot);
        self.containers.remove(slot);
        self.inherited.forget(slot);
        self.free_room(node, self.sizes[size as usize]);
    }

    /// Moves the use of a relabelled node's containers, and their waiting increases, to its new partition.
    pub(super) fn move_containers(&mut self, node: u32, from: u8) {
        let live = self.containers_on(node).filter(|&slot| !self.is_stopping(slot));
        let mut increases = Vec::new();
        for slot in live.collect::<Vec<_>>() {
            let ContainerRecord { app, size, .. } = self.containers[slot];
            let (user, size) = (self.apps[app].row.user, self.sizes[size as usize]);
            self.partitions[from as usize].charge(user, -size);
            self.partitions[self.nodes[node].partition as usize].charge(user, size);
            self.changed.users.insert(user);
            increases.extend(self.container_notes.get(&slot).and_then(|notes| notes.increase));
        }
        increases.sort_unstable_by_key(|&ask| self.asks[ask].name);
        for ask in increases {
            let (container, size) = (self.asks[ask].grows, self.asks[ask].size);
            self.remove_ask(ask);
            self.ask_for_increase(container, size);
        }
    }
}

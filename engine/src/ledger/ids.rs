//! Container ids. From the top bit down, one has its engine's epoch (16 bits), its slot's generation (20) and its slot
//! (28). So finding a container takes no search, unless an earlier engine has named it.

use foldhash::HashMap;

use super::Ledger;
use crate::ContainerId;
use crate::snapshot::{Key, entry};

pub const SLOT_BITS: u32 = 28;
/// Generations in use are odd, so an id has room for one bit more.
pub const GENERATION_BITS: u32 = ContainerId::NUMBER_BITS - SLOT_BITS + 1;

/// The containers that an earlier engine has named.
#[derive(Default)]
pub struct Inherited {
    slots: HashMap<ContainerId, u32>,
    ids: Vec<Option<ContainerId>>,
}

impl Inherited {
    pub fn reserve(&mut self, more: usize) {
        self.slots.reserve(more);
    }

    pub fn insert(&mut self, slot: u32, id: ContainerId) {
        self.slots.insert(id, slot);
        *entry(&mut self.ids, slot) = Some(id);
    }

    #[inline(always)]
    pub fn id_of(&self, slot: u32) -> Option<ContainerId> {
        *self.ids.get(slot as usize)?
    }

    #[inline(always)]
    pub fn forget(&mut self, slot: u32) {
        if let Some(id) = self.id_of(slot) {
            self.remove(slot, id);
        }
    }

    #[inline(never)]
    fn remove(&mut self, slot: u32, id: ContainerId) {
        self.slots.remove(&id);
        self.ids[slot as usize] = None;
        if self.slots.is_empty() {
            *self = Self::default();
        }
    }
}

impl<const N: usize> Ledger<N> {
    /// The id of a container or reservation that this engine has made. The first are 0, 1, 2 and so on.
    #[inline(always)]
    pub(super) fn own_id(&self, Key { slot, generation }: Key) -> ContainerId {
        ContainerId::new(self.epoch, u64::from(generation >> 1) << SLOT_BITS | u64::from(slot))
    }

    #[inline(always)]
    pub(super) fn container_id(&self, slot: u32) -> ContainerId {
        self.inherited.id_of(slot).unwrap_or_else(|| self.own_id(self.containers.key(slot)))
    }

    /// The slot of a container or a reservation that still takes room.
    #[inline]
    pub(super) fn container_slot(&self, id: ContainerId) -> Option<u32> {
        if id.epoch() != self.epoch {
            return self.inherited.slots.get(&id).copied();
        }
        let (slot, generation) = (id.0 as u32 & ((1 << SLOT_BITS) - 1), (id.number() >> SLOT_BITS) as u32 * 2 + 1);
        self.containers.get(Key { slot, generation }).filter(|_| self.inherited.id_of(slot).is_none()).map(|_| slot)
    }
}

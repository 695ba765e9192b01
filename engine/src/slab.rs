//! Dense tables whose slots are reused, with generations to tell the owners of a slot apart.

use std::ops::{Index, IndexMut};

use crate::snapshot::{CLOSED, Key};

#[derive(Debug)]
struct Entry<T> {
    /// Odd while the slot is in use.
    generation: u32,
    value: T,
}

/// A removed value stays readable by slot until the slot is reused.
#[derive(Debug)]
pub struct Slab<T, const SLOT_BITS: u32 = 32, const GENERATION_BITS: u32 = 32> {
    entries: Vec<Entry<T>>,
    free: Vec<u32>,
}

impl<T, const S: u32, const G: u32> Default for Slab<T, S, G> {
    fn default() -> Self {
        Self { entries: Vec::new(), free: Vec::new() }
    }
}

impl<T, const SLOT_BITS: u32, const GENERATION_BITS: u32> Slab<T, SLOT_BITS, GENERATION_BITS> {
    #[inline(always)]
    pub fn insert(&mut self, value: T) -> Key {
        let Some(slot) = self.free.pop() else {
            let slot = self.slots();
            assert!(slot < CLOSED >> (32 - SLOT_BITS), "a table of the ledger is out of slots");
            self.entries.push(Entry { generation: 1, value });
            return Key { slot, generation: 1 };
        };
        let entry = &mut self.entries[slot as usize];
        *entry = Entry { generation: entry.generation + 1, value };
        Key { slot, generation: entry.generation }
    }

    #[inline]
    pub fn remove(&mut self, slot: u32) {
        let entry = &mut self.entries[slot as usize];
        debug_assert!(entry.generation % 2 == 1);
        entry.generation = entry.generation.wrapping_add(1) & u32::MAX >> (32 - GENERATION_BITS);
        // A slot that has used up its generations is retired, so that no key ever comes round again.
        if entry.generation != 0 {
            self.free.push(slot);
        }
    }

    /// The value, if `key` names the slot's present owner.
    #[inline]
    pub fn get(&self, key: Key) -> Option<&T> {
        let entry = self.entries.get(key.slot as usize)?;
        (entry.generation == key.generation && key.generation % 2 == 1).then_some(&entry.value)
    }

    #[inline]
    pub fn key(&self, slot: u32) -> Key {
        Key { slot, generation: self.entries[slot as usize].generation }
    }

    /// Sets aside address space for this many slots, if the system has it.
    pub fn reserve(&mut self, slots: usize) {
        _ = self.entries.try_reserve(slots.saturating_sub(self.entries.len()));
    }

    /// The number of slots ever used.
    pub fn slots(&self) -> u32 {
        self.entries.len() as u32
    }
}

impl<T, const S: u32, const G: u32> Index<u32> for Slab<T, S, G> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        &self.entries[slot as usize].value
    }
}

impl<T, const S: u32, const G: u32> IndexMut<u32> for Slab<T, S, G> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.entries[slot as usize].value
    }
}

/// A set of slots that is emptied at the cost of its members.
#[derive(Debug, Default)]
pub struct SlotSet {
    present: Vec<bool>,
    members: Vec<u32>,
}

impl SlotSet {
    #[inline(always)]
    pub fn insert(&mut self, slot: u32) {
        if !std::mem::replace(crate::snapshot::entry(&mut self.present, slot), true) {
            self.members.push(slot);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        let slot = self.members.pop()?;
        self.present[slot as usize] = false;
        Some(slot)
    }

    /// Takes out each member as it is reached. It must be run to its end.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = u32> {
        self.members.drain(..).inspect(|&slot| self.present[slot as usize] = false)
    }

    /// Moves all of `other`'s members here.
    pub fn absorb(&mut self, other: &mut Self) {
        other.drain().for_each(|slot| self.insert(slot));
    }

    pub fn slots(&self) -> &[u32] {
        &self.members
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_does_not_answer_to_its_former_key() {
        let mut slab = Slab::<_>::default();
        let old = slab.insert("old");
        slab.remove(old.slot);
        assert_eq!(slab.get(slab.key(old.slot)), None);
        let new = slab.insert("new");
        assert_eq!((new.slot, slab.get(old), slab.get(new)), (old.slot, None, Some(&"new")));
    }

    #[test]
    fn a_slot_is_retired_when_its_generations_run_out() {
        let mut slab = Slab::<_, 32, 21>::default();
        let first = slab.insert(());
        slab.entries[0].generation = (1 << 21) - 1;
        slab.remove(first.slot);
        assert_ne!(slab.insert(()).slot, first.slot);
        assert_eq!(slab.get(first), None);
    }
}

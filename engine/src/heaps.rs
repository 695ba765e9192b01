//! A family of min-heaps over one set of items, each item being in at most one heap.

use smallvec::SmallVec;

use crate::snapshot::{NONE, entry};

#[derive(Clone, Copy)]
struct Place {
    heap: u32,
    index: u32,
}

impl Default for Place {
    fn default() -> Self {
        Self { heap: NONE, index: 0 }
    }
}

/// Heaps and items are both small integers. With `()` as the key, the heaps are sets with constant-time removal.
#[derive(Default)]
pub struct Heaps<K> {
    // Most heaps never hold more than one item.
    heaps: Vec<SmallVec<[(K, u32); 1]>>,
    places: Vec<Place>,
}

impl<K: Copy + Ord + Default> Heaps<K> {
    /// The heap's least key and its item.
    #[inline]
    pub fn first(&self, heap: u32) -> Option<(K, u32)> {
        self.heaps.get(heap as usize)?.first().copied()
    }

    #[inline]
    pub fn is_empty(&self, heap: u32) -> bool {
        self.first(heap).is_none()
    }

    /// The heap's items, in no particular order.
    #[inline]
    pub fn items(&self, heap: u32) -> impl Iterator<Item = u32> {
        self.entries(heap).iter().map(|&(_, item)| item)
    }

    /// The same, with their keys.
    #[inline]
    pub fn entries(&self, heap: u32) -> &[(K, u32)] {
        self.heaps.get(heap as usize).map_or(&[], |entries| entries)
    }

    /// The heap that holds the item.
    #[inline]
    pub fn heap_of(&self, item: u32) -> Option<u32> {
        self.places.get(item as usize).map(|place| place.heap).filter(|&heap| heap != NONE)
    }

    /// Adds the item, or changes its key. It must not be in another heap. Returns whether anything changed.
    pub fn set(&mut self, heap: u32, item: u32, key: K) -> bool {
        let (place, entries) = (entry(&mut self.places, item), entry(&mut self.heaps, heap));
        if place.heap == NONE {
            *place = Place { heap, index: entries.len() as u32 };
            entries.push((key, item));
        } else if entries[place.index as usize].0 == key {
            return false;
        }
        debug_assert_eq!(place.heap, heap);
        let index = place.index as usize;
        sift(entries, &mut self.places, index, (key, item));
        true
    }

    /// Takes the item out, and returns the heap that held it.
    #[inline]
    pub fn remove(&mut self, item: u32) -> Option<u32> {
        self.heap_of(item).inspect(|&heap| self.remove_from(heap, item))
    }

    fn remove_from(&mut self, heap: u32, item: u32) {
        let index = std::mem::take(&mut self.places[item as usize]).index as usize;
        let entries = &mut self.heaps[heap as usize];
        if let Some(last) = entries.pop().filter(|_| index < entries.len()) {
            sift(entries, &mut self.places, index, last);
        }
    }

    /// Takes out the item with the least key.
    pub fn pop(&mut self, heap: u32) -> Option<u32> {
        let (_, item) = self.first(heap)?;
        self.remove(item);
        Some(item)
    }
}

/// Puts `moved` where it belongs, starting from the hole at `index`.
fn sift<K: Copy + Ord>(entries: &mut [(K, u32)], places: &mut [Place], mut index: usize, moved: (K, u32)) {
    loop {
        let next = if index > 0 && moved.0 < entries[(index - 1) / 2].0 {
            (index - 1) / 2
        } else {
            let left = 2 * index + 1;
            let least = left + usize::from(left + 1 < entries.len() && entries[left + 1].0 < entries[left].0);
            if least >= entries.len() || entries[least].0 >= moved.0 {
                break;
            }
            least
        };
        entries[index] = entries[next];
        places[entries[index].1 as usize].index = index as u32;
        index = next;
    }
    entries[index] = moved;
    places[moved.1 as usize].index = index as u32;
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn first_is_always_the_least(changes in prop::collection::vec((0..40u32, prop::option::of(0..50u64)), 0..200)) {
            let (mut heaps, mut model) = (Heaps::default(), BTreeMap::new());
            for (item, key) in changes {
                match key {
                    Some(key) => prop_assert_eq!(heaps.set(item % 2, item, key), model.insert(item, key) != Some(key)),
                    None => prop_assert_eq!(heaps.remove(item), model.remove(&item).map(|_| item % 2)),
                }
                let least = model.iter().filter(|(other, _)| *other % 2 == item % 2).map(|(_, &key)| key).min();
                prop_assert_eq!(heaps.first(item % 2).map(|(_, first)| model[&first]), least);
            }
        }
    }
}

//! A planner's snapshot of the nodes' free room: shards of 16 nodes, laid out by column under a tree of summaries.
//!
//! A summary is an upper bound. Freeing room raises it at once; taking room leaves it alone, and the next search that
//! it misleads lowers it. So a placement writes one node, and a search skips full shards by the hundred.

use std::ops::Range;

use wide::{CmpGt, i32x8};

use crate::rules::Vector;
use crate::snapshot::{Key, entry};

/// Nodes in a shard: one cache line for each resource.
pub const SHARD_NODES: u32 = 16;
const WIDTH: usize = SHARD_NODES as usize;
const LEVELS: usize = 8;

/// [`Resource::MAX_AMOUNT`](crate::Resource::MAX_AMOUNT) lets a node's amounts be 32 bits, which the search vectorises.
type Amounts<const N: usize> = [i32; N];

/// The free room of 16 nodes, or the summaries of 16 shards of the level below.
#[derive(Clone)]
#[repr(align(64))]
struct Shard<const N: usize>([[i32; WIDTH]; N]);

impl<const N: usize> Default for Shard<N> {
    fn default() -> Self {
        Self([[-1; WIDTH]; N])
    }
}

impl<const N: usize> Shard<N> {
    #[inline]
    fn get(&self, index: usize) -> Amounts<N> {
        std::array::from_fn(|resource| self.0[resource][index % WIDTH])
    }

    #[inline]
    fn set(&mut self, index: usize, amounts: Amounts<N>) {
        for (column, amount) in self.0.iter_mut().zip(amounts) {
            column[index % WIDTH] = amount;
        }
    }

    /// One bit for each entry that `size` fits.
    #[inline]
    fn fitting(&self, size: Amounts<N>) -> u32 {
        let mut short = [i32x8::ZERO; 2];
        for (column, amount) in self.0.iter().zip(size) {
            for (short, &half) in short.iter_mut().zip(column.as_chunks::<8>().0) {
                *short |= i32x8::splat(amount).cmp_gt(half.into());
            }
        }
        !(short[0].move_mask() | short[1].move_mask() << 8) as u32 & 0xffff
    }

    /// The most of each resource among the entries that could take a container at all.
    fn summary(&self, minimum: Amounts<N>) -> Amounts<N> {
        let (mut usable, mut most) = (self.fitting(minimum), [-1; N]);
        while usable != 0 {
            most = each_max(most, self.get(usable.trailing_zeros() as usize));
            usable &= usable - 1;
        }
        most
    }
}

#[inline]
fn narrow<const N: usize>(amounts: Vector<N>) -> Amounts<N> {
    amounts.0.map(|amount| amount as i32)
}

#[inline]
fn fits<const N: usize>(size: Amounts<N>, room: Amounts<N>) -> bool {
    (0..N).fold(true, |fits, i| fits & (size[i] <= room[i]))
}

#[inline]
fn each_max<const N: usize>(a: Amounts<N>, b: Amounts<N>) -> Amounts<N> {
    std::array::from_fn(|i| a[i].max(b[i]))
}

pub struct NodeSnapshot<const N: usize> {
    /// The shards, then each level of summaries.
    levels: [Vec<Shard<N>>; LEVELS],
    generations: Vec<u32>,
    minimum: Amounts<N>,
}

impl<const N: usize> NodeSnapshot<N> {
    pub fn new(minimum: Vector<N>) -> Self {
        Self { levels: Default::default(), generations: Vec::new(), minimum: narrow(minimum) }
    }

    pub fn slots(&self) -> u32 {
        self.generations.len() as u32
    }

    /// Overwrites a node. Returns whether it has gained room that a container could use.
    #[inline]
    pub fn set(&mut self, key: Key, free: Option<Vector<N>>) -> bool {
        if key.slot >= self.slots() {
            self.grow(key.slot);
        }
        self.generations[key.slot as usize] = key.generation;
        let (mut index, free) = (key.slot as usize, free.map_or([-1; N], narrow));
        let shard = &mut self.levels[0][index / WIDTH];
        let gained = !fits(free, shard.get(index)) & fits(self.minimum, free);
        shard.set(index, free);
        if gained {
            for level in &mut self.levels[1..] {
                index /= WIDTH;
                let summaries = &mut level[index / WIDTH];
                if fits(free, summaries.get(index)) {
                    break;
                }
                summaries.set(index, each_max(free, summaries.get(index)));
            }
        }
        gained
    }

    #[cold]
    fn grow(&mut self, slot: u32) {
        entry(&mut self.generations, slot);
        let mut index = slot;
        for level in &mut self.levels {
            index /= SHARD_NODES;
            entry(level, index);
        }
    }

    /// Takes `size` from a node that it fits.
    #[inline]
    pub fn take(&mut self, slot: u32, size: Vector<N>) -> Key {
        let (index, size) = (slot as usize, narrow(size));
        let shard = &mut self.levels[0][index / WIDTH];
        let free = shard.get(index);
        shard.set(index, std::array::from_fn(|i| free[i] - size[i]));
        Key { slot, generation: self.generations[index] }
    }

    /// The first node in `range` that `size` fits, looking from `cursor` to the end and then from the start.
    #[inline]
    pub fn find(&mut self, size: Vector<N>, range: &Range<u32>, cursor: u32) -> Option<u32> {
        let size = narrow(size);
        if cursor < range.end && fits(size, self.levels[0][cursor as usize / WIDTH].get(cursor as usize)) {
            return Some(cursor);
        }
        self.search(size, cursor, range.end).or_else(|| self.search(size, range.start, cursor))
    }

    fn search(&mut self, size: Amounts<N>, start: u32, end: u32) -> Option<u32> {
        let (mut level, mut index) = (0, start as usize);
        while level < LEVELS && (index as u64) << (level as u32 * SHARD_NODES.ilog2()) < u64::from(end) {
            let shard = &self.levels[level][index / WIDTH];
            let fitting = shard.fitting(size) >> (index % WIDTH);
            if fitting == 0 {
                if index % WIDTH == 0 && level + 1 < LEVELS {
                    let summary = shard.summary(self.minimum);
                    self.levels[level + 1][index / WIDTH / WIDTH].set(index / WIDTH, summary);
                }
                (level, index) = (level + 1, index / WIDTH + 1);
            } else if level > 0 {
                (level, index) = (level - 1, (index + fitting.trailing_zeros() as usize) * WIDTH);
            } else {
                return Some(index as u32 + fitting.trailing_zeros()).filter(|&found| found < end);
            }
        }
        None
    }

    /// All the free room of a range of nodes.
    pub fn free_in(&self, range: Range<u32>) -> Vector<N> {
        let free = |slot: u32| self.levels[0][slot as usize / WIDTH].get(slot as usize);
        range.fold(Vector::ZERO, |sum, slot| sum + Vector(free(slot).map(|amount| i64::from(amount.max(0)))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_finds_what_a_scan_finds() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let count = random.u32(1..700);
            let (mut snapshot, mut model) = (NodeSnapshot::new(Vector([1, 1])), vec![None; count as usize]);
            snapshot.set(Key { slot: count - 1, generation: 1 }, None);
            for _ in 0..2000 {
                if random.u8(..3) == 0 {
                    let slot = random.u32(..count);
                    model[slot as usize] = (random.u8(..9) > 0).then(|| Vector([random.i64(0..9), random.i64(0..9)]));
                    snapshot.set(Key { slot, generation: 1 }, model[slot as usize]);
                }
                let size = Vector([random.i64(1..8), random.i64(1..8)]);
                let start = random.u32(..count);
                let end = random.u32(start..=count);
                let cursor = random.u32(start..=end);
                let room = |&slot: &u32| model[slot as usize].is_some_and(|free| size.fits(free));
                let expected = (cursor..end).chain(start..cursor).find(room);
                assert_eq!(snapshot.find(size, &(start..end), cursor), expected, "seed {seed}");
                if let Some(slot) = expected {
                    snapshot.take(slot, size);
                    model[slot as usize] = model[slot as usize].map(|free| free - size);
                }
            }
        }
    }
}

//! A planner's snapshot of the nodes' free room: shards of 16 nodes, laid out by column under a tree of summaries.
//!
//! A summary is an upper bound. Freeing room raises it at once; taking room leaves it alone, and the next search that
//! it misleads lowers it. So a placement writes one node, and a search skips full shards by the hundred.

use std::ops::Range;

use wide::{CmpGt, i32x8};

use crate::rules::Vector;
use crate::snapshot::entry;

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

    /// All ones for each entry that `size` does not fit.
    #[inline]
    fn short_of(&self, size: Amounts<N>) -> [i32x8; 2] {
        let mut short = [i32x8::ZERO; 2];
        for (column, amount) in self.0.iter().zip(size) {
            for (short, &half) in short.iter_mut().zip(column.as_chunks::<8>().0) {
                *short |= i32x8::splat(amount).cmp_gt(half.into());
            }
        }
        short
    }

    /// One bit for each entry that `size` fits.
    #[inline]
    fn fitting(&self, size: Amounts<N>) -> u32 {
        let short = self.short_of(size);
        !(short[0].move_mask() | short[1].move_mask() << 8) as u32 & 0xffff
    }

    /// The most of each resource among the entries that could take a container at all.
    fn summary(&self, minimum: Amounts<N>) -> Amounts<N> {
        let short = self.short_of(minimum);
        self.0.each_ref().map(|column| {
            let [low, high] = [0, 1].map(|half| i32x8::from(column.as_chunks::<8>().0[half]) | short[half]);
            low.max(high).reduce_max()
        })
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

#[inline]
fn raise_summaries<const N: usize>(levels: &mut [Vec<Shard<N>>; LEVELS], mut index: usize, amounts: Amounts<N>) {
    for level in &mut levels[1..] {
        index /= WIDTH;
        let summaries = &mut level[index / WIDTH];
        if fits(amounts, summaries.get(index)) {
            break;
        }
        summaries.set(index, each_max(amounts, summaries.get(index)));
    }
}

pub struct NodeSnapshot<const N: usize> {
    /// The shards, then each level of summaries.
    levels: [Vec<Shard<N>>; LEVELS],
    /// The same for what the nodes hold when empty. These summaries are never lowered.
    capacities: [Vec<Shard<N>>; LEVELS],
    /// No node holds less than this when empty.
    least_capacity: Vector<N>,
    slots: u32,
    minimum: Amounts<N>,
}

impl<const N: usize> NodeSnapshot<N> {
    pub fn new(minimum: Vector<N>) -> Self {
        Self {
            levels: Default::default(),
            capacities: Default::default(),
            least_capacity: Vector::VAST,
            slots: 0,
            minimum: narrow(minimum),
        }
    }

    /// Makes a slot part of the snapshot, as yet with no room.
    pub fn set_capacity(&mut self, slot: u32, capacity: Vector<N>) {
        self.slots = self.slots.max(slot + 1);
        if slot as usize / WIDTH >= self.levels[0].len() {
            let mut index = slot;
            for (level, capacities) in self.levels.iter_mut().zip(&mut self.capacities) {
                index /= SHARD_NODES;
                entry(level, index);
                entry(capacities, index);
            }
        }
        self.least_capacity = self.least_capacity.each_min(capacity);
        self.capacities[0][slot as usize / WIDTH].set(slot as usize, narrow(capacity));
        raise_summaries(&mut self.capacities, slot as usize, narrow(capacity));
    }

    /// Overwrites a node's free room. Returns whether it has gained room that a container could use.
    #[inline]
    pub fn set(&mut self, slot: u32, free: Vector<N>) -> bool {
        let (index, free) = (slot as usize, narrow(free));
        let shard = &mut self.levels[0][index / WIDTH];
        let gained = !fits(free, shard.get(index)) & fits(self.minimum, free);
        shard.set(index, free);
        if gained {
            raise_summaries(&mut self.levels, index, free);
        }
        gained
    }

    /// Leaves a slot with no room.
    #[inline]
    pub fn hide(&mut self, slot: u32) {
        if let Some(shard) = self.levels[0].get_mut(slot as usize / WIDTH) {
            shard.set(slot as usize, [-1; N]);
        }
    }

    /// Negative for a slot that is hidden, or not part of the snapshot.
    #[inline]
    pub fn free(&self, slot: u32) -> Vector<N> {
        Vector(
            self.levels[0].get(slot as usize / WIDTH).map_or([-1; N], |shard| shard.get(slot as usize)).map(i64::from),
        )
    }

    #[inline]
    pub fn has(&self, slot: u32, need: Vector<N>) -> bool {
        need.fits(self.free(slot))
    }

    /// Takes `size` from a node that it fits.
    #[inline]
    pub fn take(&mut self, slot: u32, size: Vector<N>) {
        let (index, size) = (slot as usize, narrow(size));
        let shard = &mut self.levels[0][index / WIDTH];
        let free = shard.get(index);
        shard.set(index, std::array::from_fn(|i| free[i] - size[i]));
    }

    /// The first node in `range` with `need` free, looking from `cursor` to the end and then from the start.
    #[inline]
    pub fn find(&mut self, need: Vector<N>, range: &Range<u32>, cursor: u32) -> Option<u32> {
        if cursor < range.end && self.has(cursor, need) {
            return Some(cursor);
        }
        self.search_round(narrow(need), None, range, cursor, |_, _| true)
    }

    /// The same, among the nodes that `allows` accepts and that hold `capacity` when empty.
    #[inline]
    pub fn find_where(
        &mut self,
        need: Vector<N>,
        capacity: Vector<N>,
        range: &Range<u32>,
        cursor: u32,
        allows: impl FnMut(u32, &Self) -> bool,
    ) -> Option<u32> {
        let capacity = (!capacity.fits(self.least_capacity)).then(|| narrow(capacity));
        self.search_round(narrow(need), capacity, range, cursor, allows)
    }

    #[inline(never)]
    fn search_round(
        &mut self,
        need: Amounts<N>,
        capacity: Option<Amounts<N>>,
        range: &Range<u32>,
        cursor: u32,
        mut allows: impl FnMut(u32, &Self) -> bool,
    ) -> Option<u32> {
        for Range { mut start, end } in [cursor..range.end, range.start..cursor] {
            while let Some(node) = self.search(need, capacity, start, end.min(self.slots)) {
                if allows(node, self) {
                    return Some(node);
                }
                start = node + 1;
            }
        }
        None
    }

    #[inline(always)]
    fn search(&mut self, need: Amounts<N>, capacity: Option<Amounts<N>>, start: u32, end: u32) -> Option<u32> {
        let (mut level, mut index) = (0, start as usize);
        while level < LEVELS && (index as u64) << (level as u32 * SHARD_NODES.ilog2()) < u64::from(end) {
            let shard = &self.levels[level][index / WIDTH];
            let large_enough = capacity.map_or(u32::MAX, |size| self.capacities[level][index / WIDTH].fitting(size));
            let fitting = (shard.fitting(need) & large_enough) >> (index % WIDTH);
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
        range.fold(Vector::ZERO, |sum, slot| sum + self.free(slot).each_max(Vector::ZERO))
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
            let capacities: Vec<_> = (0..count).map(|_| Vector([random.i64(8..12), random.i64(8..12)])).collect();
            (0..).zip(&capacities).for_each(|(slot, &capacity)| snapshot.set_capacity(slot, capacity));
            for _ in 0..2000 {
                if random.u8(..3) == 0 {
                    let slot = random.u32(..count);
                    model[slot as usize] = (random.u8(..9) > 0).then(|| Vector([random.i64(0..9), random.i64(0..9)]));
                    snapshot.hide(slot);
                    model[slot as usize].map(|free| snapshot.set(slot, free));
                }
                let size = Vector([random.i64(1..8), random.i64(1..8)]);
                let start = random.u32(..count);
                let end = random.u32(start..=count);
                let cursor = random.u32(start..=end);
                let room = |&slot: &u32| model[slot as usize].is_some_and(|free| size.fits(free));
                let whole = Vector([random.i64(8..12), 8]);
                let suits =
                    |slot: &u32| room(slot) && whole.fits(capacities[*slot as usize]) && !slot.is_multiple_of(3);
                let found = snapshot.find_where(size, whole, &(start..end), cursor, |slot, _| !slot.is_multiple_of(3));
                assert_eq!(found, (cursor..end).chain(start..cursor).find(suits), "seed {seed}");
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

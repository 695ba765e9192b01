//! The sizes of container that are wanted, how close any node comes to each, and which leaves wait for one.
//!
//! A size is *roomless* when no node fits it and none can be reserved for it.

use crate::planner::closeness::{Closeness, FITS, FULL, closeness};
use crate::planner::view::Freed;
use crate::rules::Vector;
use crate::snapshot::entry;

struct Size<const N: usize> {
    amounts: Vector<N>,
    /// The groups that are listed with this size.
    groups: u32,
    /// No node is closer than this to holding it.
    ceiling: Closeness,
}

impl<const N: usize> Default for Size<N> {
    fn default() -> Self {
        Self { amounts: Vector::ZERO, groups: 0, ceiling: FITS }
    }
}

impl<const N: usize> Size<N> {
    fn is_open(&self) -> bool {
        self.groups > 0 && self.ceiling > FULL
    }
}

#[derive(Default)]
pub struct Sizes<const N: usize> {
    sizes: Vec<Size<N>>,
    /// Those whose ceiling is below a fit.
    lowered: Vec<u32>,
    /// How many sizes are wanted and not known to be roomless.
    open: u32,
    /// For each leaf, a bit for each size that it has skipped. Sizes share bits, which costs only a needless wake.
    skipped: Vec<u64>,
    /// The leaves with any such bit.
    skipping_leaves: Vec<u32>,
}

fn bit(size: u32) -> u64 {
    1 << (size % u64::BITS)
}

impl<const N: usize> Sizes<N> {
    pub fn define(&mut self, size: u32, amounts: Vector<N>) {
        entry(&mut self.sizes, size).amounts = amounts;
    }

    #[inline]
    pub fn amounts(&self, size: u32) -> Vector<N> {
        self.sizes[size as usize].amounts
    }

    /// Whether it is known that all that is wanted is roomless.
    #[inline]
    pub fn nothing_fits(&self) -> bool {
        self.open == 0
    }

    #[inline]
    pub fn is_roomless(&self, size: u32) -> bool {
        self.ceiling(size) == FULL
    }

    #[inline]
    pub fn ceiling(&self, size: u32) -> Closeness {
        self.sizes[size as usize].ceiling
    }

    /// Notes that no node is closer than `ceiling`, which is below a fit.
    #[inline(never)]
    pub fn lower(&mut self, size: u32, ceiling: Closeness) {
        if self.ceiling(size) == FITS {
            self.lowered.push(size);
        }
        self.change(size, |size| size.ceiling = ceiling);
    }

    #[inline]
    pub fn note_skipped(&mut self, size: u32, leaf: u32) {
        let skipped = entry(&mut self.skipped, leaf);
        if *skipped == 0 {
            self.skipping_leaves.push(leaf);
        }
        *skipped |= bit(size);
    }

    pub fn count_groups(&mut self, size: u32, change: i32) {
        self.change(size, |size| size.groups = size.groups.strict_add_signed(change));
    }

    /// Raises the ceilings for freed room, and names each leaf that has skipped a size that is no longer roomless.
    pub fn wake(&mut self, freed: Freed<N>, minimum: Vector<N>, mut woken: impl FnMut(u32)) {
        let (mut index, mut bits) = (0, 0);
        while let Some(&size) = self.lowered.get(index) {
            let Size { amounts, groups, ceiling } = self.sizes[size as usize];
            let raised = match amounts.fits(freed.capacity) {
                // A size that nobody wants is forgotten, which keeps the list short.
                _ if groups == 0 => FITS,
                true => closeness(amounts, freed.room, minimum).max(ceiling),
                false => ceiling,
            };
            self.change(size, |size| size.ceiling = raised);
            if ceiling == FULL && raised > FULL {
                bits |= bit(size);
            }
            if raised == FITS { _ = self.lowered.swap_remove(index) } else { index += 1 }
        }
        if bits != 0 {
            self.skipping_leaves.retain(|&leaf| {
                let stays = self.skipped[leaf as usize] & bits == 0;
                if !stays {
                    self.skipped[leaf as usize] = 0;
                    woken(leaf);
                }
                stays
            });
        }
    }

    fn change(&mut self, size: u32, change: impl FnOnce(&mut Size<N>)) {
        let size = &mut self.sizes[size as usize];
        self.open -= u32::from(size.is_open());
        change(size);
        self.open += u32::from(size.is_open());
    }
}

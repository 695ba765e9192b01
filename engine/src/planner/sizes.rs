//! The sizes of container that are wanted, which of them fit no node, and which leaves wait for those to fit.

use crate::rules::Vector;
use crate::snapshot::entry;

#[derive(Default)]
struct Size<const N: usize> {
    amounts: Vector<N>,
    /// The groups that are listed with this size.
    groups: u32,
    roomless: bool,
}

impl<const N: usize> Size<N> {
    fn is_open(&self) -> bool {
        self.groups > 0 && !self.roomless
    }
}

#[derive(Default)]
pub struct Sizes<const N: usize> {
    sizes: Vec<Size<N>>,
    roomless: Vec<u32>,
    /// How many sizes are wanted and not known to fit nowhere.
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

    /// Whether it is known that nothing that is wanted fits any node.
    #[inline]
    pub fn nothing_fits(&self) -> bool {
        self.open == 0
    }

    #[inline]
    pub fn is_roomless(&self, size: u32) -> bool {
        self.sizes[size as usize].roomless
    }

    /// Notes that a size which was not known to be roomless is.
    pub fn mark_roomless(&mut self, size: u32) {
        self.roomless.push(size);
        self.change(size, |size| size.roomless = true);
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

    /// Forgets that the sizes within `freed` were roomless, and names each leaf that has skipped one.
    pub fn wake(&mut self, freed: Vector<N>, mut woken: impl FnMut(u32)) {
        let (mut index, mut bits) = (0, 0);
        while let Some(&size) = self.roomless.get(index) {
            // A size that nobody wants is forgotten too, which keeps the list short.
            if self.sizes[size as usize].groups == 0 || self.amounts(size).fits(freed) {
                self.roomless.swap_remove(index);
                self.change(size, |size| size.roomless = false);
                bits |= bit(size);
            } else {
                index += 1;
            }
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

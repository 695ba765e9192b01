//! Apps that have passed on an offer for reasons of their own, and are out of their leaf's order until that can change.

use super::Pool;
use crate::heaps::Heaps;
use crate::planner::view::View;
use crate::rules::Vector;
use crate::snapshot::entry;

const ALL: u32 = 0;

#[derive(Default)]
pub struct Parked<const N: usize> {
    by_leaf: Heaps<()>,
    all: Heaps<()>,
    /// By app: the least free room on a node that could be of use to it.
    needs: Vec<Vector<N>>,
}

impl<const N: usize> Parked<N> {
    #[inline]
    pub fn remove(&mut self, app: u32) {
        if self.by_leaf.remove(app).is_some() {
            self.all.remove(app);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty(ALL)
    }

    pub fn woken_by(&self, freed: Vector<N>, apps: &mut Vec<u32>) {
        apps.extend(self.all.items(ALL).filter(|&app| self.needs[app as usize].fits(freed)));
    }
}

impl<const N: usize> Pool<N> {
    /// `largest` is the headroom without which the app would answer otherwise.
    #[inline(never)]
    pub(super) fn park(&mut self, leaf: u32, app: u32, largest: Vector<N>, needs: Vector<N>) {
        self.demand.file(app, None);
        self.parked.by_leaf.set(leaf, app, ());
        self.parked.all.set(ALL, app, ());
        *entry(&mut self.parked.needs, app) = needs;
        let state = &mut self.leaves[leaf as usize];
        (state.largest_passed, state.front) = (state.largest_passed.each_max(largest), None);
    }

    /// Puts back all that the leaf has passed over for want of a node.
    #[inline(never)]
    pub(super) fn unskip(&mut self, view: &View<N>, leaf: u32) {
        self.demand.unskip(leaf);
        while let Some((_, app)) = self.parked.by_leaf.first(leaf) {
            self.file(view, app);
        }
        let state = &mut self.leaves[leaf as usize];
        (state.largest_passed, state.front) = (Vector::ZERO, None);
    }
}

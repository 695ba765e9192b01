//! Turns the ledger's changes into rows.

use super::Ledger;
use crate::slab::SlotSet;
use crate::snapshot::{AskRow, Row};

/// What has changed since the last publication. An ask stands for its app too, and an app for its user.
#[derive(Default)]
pub struct Changed {
    pub total: bool,
    published_sizes: usize,
    pub nodes: SlotSet,
    pub asks: SlotSet,
    pub apps: SlotSet,
    pub users: SlotSet,
}

impl<const N: usize> Ledger<N> {
    /// Gives one row for each slot that has changed, however often it did.
    pub fn publish(&mut self, mut emit: impl FnMut(Row<N>)) {
        if std::mem::take(&mut self.changed.total) {
            emit(Row::Total(self.usage.measure.total));
        }
        let known = std::mem::replace(&mut self.changed.published_sizes, self.sizes.len());
        self.size_rows(known).for_each(&mut emit);
        while let Some(node) = self.changed.nodes.pop() {
            emit(self.node_row(node));
        }
        while let Some(ask) = self.changed.asks.pop() {
            self.changed.apps.insert(self.asks[ask].app);
            emit(self.ask_row(ask));
        }
        while let Some(app) = self.changed.apps.pop() {
            self.changed.users.insert(self.apps[app].row.user);
            emit(self.app_row(app));
        }
        while let Some(user) = self.changed.users.pop() {
            emit(self.user_row(user));
        }
    }

    /// A row for every slot, unused ones too, so that they overwrite whatever a planner last knew.
    pub fn all_rows(&self) -> impl Iterator<Item = Row<N>> {
        std::iter::once(Row::Total(self.usage.measure.total))
            .chain(self.size_rows(0))
            .chain((0..self.nodes.slots()).map(|node| self.node_row(node)))
            .chain((0..self.asks.slots()).map(|ask| self.ask_row(ask)))
            .chain((0..self.apps.slots()).map(|app| self.app_row(app)))
            .chain((0..self.users.slots()).map(|user| self.user_row(user)))
    }

    /// The length of [`Ledger::all_rows`].
    pub fn row_count(&self) -> usize {
        let slots = [self.nodes.slots(), self.asks.slots(), self.apps.slots(), self.users.slots()];
        1 + self.sizes.len() + slots.iter().map(|&slots| slots as usize).sum::<usize>()
    }

    /// About how many rows the next publication will have.
    pub fn unpublished_rows(&self) -> usize {
        self.changed.nodes.len() + self.changed.asks.len() + self.changed.apps.len()
    }

    fn size_rows(&self, from: usize) -> impl Iterator<Item = Row<N>> {
        (from as u32..).zip(&self.sizes[from..]).map(|(index, &size)| Row::Size(index, size))
    }

    #[inline]
    fn node_row(&self, slot: u32) -> Row<N> {
        let node = &self.nodes[slot];
        Row::Node { key: self.nodes.key(slot), free: node.schedulable.then_some(node.free) }
    }

    #[inline]
    fn ask_row(&self, slot: u32) -> Row<N> {
        let (ask, generation) = (&self.asks[slot], self.asks.key(slot).generation);
        Row::Ask(slot, AskRow { generation, size: ask.size_index, count: ask.count, next: ask.next })
    }

    #[inline]
    fn app_row(&self, slot: u32) -> Row<N> {
        Row::App(slot, self.apps[slot].row)
    }

    #[inline]
    fn user_row(&self, slot: u32) -> Row<N> {
        let user = &self.usage.users[slot as usize];
        Row::User { slot, leaf: user.leaf, weight: user.weight, asking_apps: user.asking_apps, used: user.used }
    }
}

//! A planner's copy of the reservations.

use super::View;
use crate::heaps::Heaps;
use crate::planner::closeness::{Closeness, FULL, closeness};
use crate::rules::Vector;
use crate::snapshot::{AskRow, NONE, entry};

#[derive(Default)]
pub struct Reservations<const N: usize> {
    /// For each ask, its reserved nodes, by closeness and then by slot: the one that lacks most comes first.
    of_ask: Heaps<u64>,
    /// For each partition, the asks that hold any.
    holders: Heaps<()>,
    /// By node, for those that are reserved.
    free: Vec<Vector<N>>,
}

impl<const N: usize> Reservations<N> {
    #[inline]
    pub(super) fn set_holder(&mut self, ask: u32, row: &AskRow) {
        let partition = (row.reserved > 0).then_some(row.partition.into());
        if self.holders.heap_of(ask) != partition {
            self.holders.remove(ask);
            partition.map(|partition| self.holders.set(partition, ask, ()));
        }
    }

    /// Whether no ask has ever reserved a node.
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.free.is_empty()
    }

    pub fn holders(&self, partition: u8) -> impl Iterator<Item = u32> {
        self.holders.items(partition.into())
    }

    /// The closeness of the node that lacks most among those of an ask that has any, and that node.
    pub fn worst_of(&self, ask: u32) -> (Closeness, u32) {
        let (key, node) = self.of_ask.first(ask).expect("the ask holds a reservation");
        ((key >> 32) as Closeness + FULL, node)
    }
}

impl<const N: usize> View<N> {
    #[inline]
    pub(super) fn set_reservation(&mut self, node: u32, ask: u32, free: Vector<N>) {
        if self.reservations.of_ask.heap_of(node) != Some(ask) {
            self.reservations.of_ask.remove(node);
        }
        if ask != NONE {
            *entry(&mut self.reservations.free, node) = free;
            self.rank_reservation(ask, node);
        }
    }

    #[inline]
    fn rank_reservation(&mut self, ask: u32, node: u32) {
        let (size, free) = (self.sizes[self.asks[ask as usize].size as usize], self.reservations.free[node as usize]);
        let key = ((closeness(size, free, self.minimum) - FULL) as u64) << 32 | u64::from(node);
        self.reservations.of_ask.set(ask, node, key);
    }

    #[inline(never)]
    pub fn reserve(&mut self, ask: u32, node: u32) {
        let room = &mut self.partitions[self.nodes[node as usize].partition as usize].room;
        *entry(&mut self.reservations.free, node) = room.free(node);
        room.hide(node);
        self.asks[ask as usize].reserved += 1;
        self.reservations.set_holder(ask, &self.asks[ask as usize]);
        self.rank_reservation(ask, node);
    }

    pub fn unreserve(&mut self, ask: u32, node: u32) {
        self.reservations.of_ask.remove(node);
        self.asks[ask as usize].reserved -= 1;
        self.reservations.set_holder(ask, &self.asks[ask as usize]);
        self.open_node(self.nodes[node as usize].partition, node, self.reservations.free[node as usize]);
    }
}

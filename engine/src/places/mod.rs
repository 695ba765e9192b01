//! Where an ask wants its containers: counted rows, or tasks that name their own nodes.
//!
//! Both styles are a table of words that only commands change, which the ledger and the planners share, and a short
//! private vector of what is left. So a placement copies no table, and a snapshot copies only that vector.

mod muster;
mod needs;
mod rows;
mod tasks;
mod topology;

use std::sync::Arc;

pub use muster::Muster;
pub use needs::{Brief, Needs, Rest};
pub use rows::{CountedRow, RowScratch};
pub use topology::{Address, Site, Topology};

use crate::{Locality, TaskId};

/// The part of [`Places`] that is cheap to clone.
#[derive(Clone, Debug)]
pub struct Table {
    words: Arc<Vec<u32>>,
    /// The node and rack rows, or the nodes that waiting tasks name. The delay before going anywhere grows with it.
    pub named: u32,
    /// The furthest level that is worth waiting for. Only `Any` allows a node outside the table.
    pub widest: Locality,
    pub per_task: bool,
    /// Whether some row may turn relaxing off.
    pub has_strict_rows: bool,
}

#[derive(Clone, Debug)]
pub struct Places {
    pub table: Table,
    pub left: Vec<u32>,
}

/// What a container would use up, by position in the table. A command may have rebuilt the table since the claim was
/// made, so it is judged by what is there now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub locality: Locality,
    /// The task, or the node's row.
    pub entry: u32,
    pub rack_row: u32,
}

impl Places {
    pub fn new(per_task: bool) -> Self {
        let table = Table { words: Arc::default(), named: 0, widest: Locality::Any, per_task, has_strict_rows: false };
        Self { table, left: Vec::new() }
    }

    /// Whether an ask with these is just like one with none.
    pub fn says_nothing(&self) -> bool {
        !self.table.per_task && self.table.named == 0 && self.table.widest == Locality::Any
    }

    /// Whether a container at `address` may be granted on this claim, delays aside.
    #[inline]
    pub fn permits<const N: usize>(&self, claim: Claim, address: Address, topology: &Topology<N>) -> bool {
        match self.table.per_task {
            true => self.task_permits(claim, address, topology),
            false => self.rows_permit(claim, address),
        }
    }

    /// The nearest claim that permits `address`. For tasks it may look at every one.
    pub fn best_claim<const N: usize>(&self, address: Address, topology: &Topology<N>) -> Option<Claim> {
        [Locality::Node, Locality::Rack, Locality::Any]
            .into_iter()
            .find_map(|locality| self.first_claim(locality, None, address, topology))
    }

    /// The first claim at one level that permits `address`, for the task `only` if that is given.
    pub fn first_claim<const N: usize>(
        &self,
        locality: Locality,
        only: Option<TaskId>,
        address: Address,
        topology: &Topology<N>,
    ) -> Option<Claim> {
        if !self.table.per_task {
            return Some(self.rows_claim(locality, address)).filter(|&claim| self.rows_permit(claim, address));
        }
        let tasks = self.waiting_tasks(0).filter(|&task| only.is_none_or(|id| id == self.task_id(task)));
        tasks
            .map(|task| Claim { locality, entry: task, rack_row: 0 })
            .find(|&claim| self.task_permits(claim, address, topology))
    }

    /// Uses up a claim that is permitted.
    #[inline]
    pub fn take(&mut self, claim: Claim) -> Option<TaskId> {
        if self.table.per_task {
            return Some(self.retire_task(claim.entry));
        }
        self.take_rows(claim);
        None
    }

    /// Just what [`Places::take`] is about to use up, for [`Places::restore`].
    pub fn receipt(&self, claim: Claim) -> Self {
        let mut receipt = Self::new(self.table.per_task);
        receipt.table.widest = self.table.widest;
        match self.table.per_task {
            true => receipt.add_task(self.task_id(claim.entry), self.hosts_of(claim.entry)),
            false => receipt.copy_rows(self, claim),
        }
        receipt
    }

    /// Puts back what a container used up. The receipt must be of the same style.
    pub fn restore<const N: usize>(&mut self, receipt: &Self, scratch: &mut RowScratch, topology: &Topology<N>) {
        match self.table.per_task {
            true => self.copy_tasks(receipt),
            false => self.add_rows(receipt, scratch, topology),
        }
    }

    /// Offers each wanted location, with the position of its row or task, until `accept` takes one. `cursor` starts at 0 and stays at what
    /// was taken, so that a run of searches with no room freed looks at each location once. `salt` varies the first
    /// row, so that asks for the same nodes do not all crowd the same end.
    #[inline]
    pub fn search<T>(&self, cursor: &mut u32, salt: u32, accept: impl FnMut(u32, u32) -> Option<T>) -> Option<T> {
        match self.table.per_task {
            true => self.search_tasks(cursor, accept),
            false => self.search_rows(cursor, salt, accept),
        }
    }

    /// Every location that it refers to.
    pub fn visit_locations(&self, visit: impl FnMut(u32)) {
        match self.table.per_task {
            true => self.waiting_tasks(0).flat_map(|task| self.hosts_of(task)).for_each(visit),
            false => self.rows().map(|row| row.location()).for_each(visit),
        }
    }
}

//! The rows published lately, from which each worker's next snapshot is cut.
//!
//! It keeps about as many rows as the ledger has. A worker that is further behind gets the whole ledger instead, which
//! then costs no more than the changes that it missed. So a stopped worker holds back neither the committer nor memory.

use std::collections::VecDeque;

use crate::ledger::Ledger;
use crate::snapshot::Row;

#[derive(Default)]
pub struct Journal<const N: usize> {
    rows: VecDeque<Row<N>>,
    /// The rows that have left the front.
    dropped: u64,
}

impl<const N: usize> Journal<N> {
    /// The number of rows ever published. A reader's version is this number when it last caught up.
    pub fn version(&self) -> u64 {
        self.dropped + self.rows.len() as u64
    }

    /// Publishes the ledger's changes, and fills `snapshot` with what takes a reader from `version` to the present.
    pub fn cut(&mut self, ledger: &mut Ledger<N>, version: &mut u64, snapshot: &mut Vec<Row<N>>) {
        let excess = self.rows.len().saturating_sub(ledger.row_count());
        self.rows.drain(..excess);
        self.dropped += excess as u64;
        ledger.publish(|row| self.rows.push_back(row));
        snapshot.clear();
        match version.checked_sub(self.dropped) {
            Some(seen) => snapshot.extend(self.rows.range(seen as usize..)),
            None => snapshot.extend(ledger.all_rows()),
        }
        *version = self.version();
    }
}

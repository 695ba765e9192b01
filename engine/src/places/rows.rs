//! Counted rows. The table holds each row's location, with a bit for "do not relax", and then for each row a hint of
//! where its rack's row is. So placing on a preferred node searches for neither.
//!
//! `left` holds one more than each row's count. 0 is a row that containers have used up, which Hadoop forgets; a row
//! that the app set to 0 still counts towards the delay.

use std::sync::Arc;

use super::{Address, Claim, Places, Topology};
use crate::Locality;
use crate::snapshot::{NONE, entry};

const USED_UP: u32 = 0;
const ZERO: u32 = 1;
/// Marks a hint that holds a rack with no row, in place of a row.
const NO_ROW_FOR: u32 = 1 << 31;

/// What changing rows needs, kept from one change to the next.
#[derive(Default)]
pub struct RowScratch {
    /// The rows to set. Of two for one location, the later wins.
    pub rows: Vec<CountedRow>,
    /// By location, its row in the table at hand. It is never cleared, so an entry counts only if the table agrees.
    row_at: Vec<u32>,
}

impl RowScratch {
    #[inline]
    fn find(&self, words: &[u32], location: u32) -> Option<usize> {
        let row = *self.row_at.get(location as usize)? as usize;
        (*words.get(row)? >> 1 == location).then_some(row)
    }
}

#[derive(Clone, Copy)]
pub struct CountedRow {
    word: u32,
    left: u32,
}

impl CountedRow {
    pub fn new(location: u32, count: u32, relax_locality: bool) -> Self {
        Self { word: location << 1 | u32::from(!relax_locality), left: count.saturating_add(ZERO) }
    }

    pub fn location(self) -> u32 {
        self.word >> 1
    }

    pub fn relaxes(self) -> bool {
        self.word & 1 == 0
    }
}

impl Places {
    /// The rows that are not used up.
    pub fn rows(&self) -> impl Iterator<Item = CountedRow> {
        let rows = self.table.words.iter().zip(&self.left).map(|(&word, &left)| CountedRow { word, left });
        rows.filter(|row| row.left != USED_UP)
    }

    /// Replaces the rows for the locations in `scratch`, and leaves it empty.
    pub fn set_rows<const N: usize>(&mut self, scratch: &mut RowScratch, topology: &Topology<N>) {
        let known = &self.table.words[..self.left.len()];
        (0..).zip(known).for_each(|(row, word)| *entry(&mut scratch.row_at, word >> 1) = row);
        let same_row = |new: &CountedRow| scratch.find(known, new.location()).filter(|&row| known[row] == new.word);
        // Apps mostly resend rows with new counts, and that needs no new table.
        if scratch.rows.iter().all(|new| same_row(new).is_some()) {
            for (row, new) in scratch.rows.iter().filter_map(|new| Some((same_row(new)?, new))) {
                self.table.named += u32::from(std::mem::replace(&mut self.left[row], new.left) == USED_UP);
            }
        } else {
            self.rebuild_rows(scratch, topology);
        }
        scratch.rows.clear();
    }

    fn rebuild_rows<const N: usize>(&mut self, scratch: &mut RowScratch, topology: &Topology<N>) {
        let most = self.table.named as usize + scratch.rows.len();
        let (mut words, mut left) = (Vec::with_capacity(2 * most), Vec::with_capacity(most));
        scratch.rows.splice(..0, self.rows());
        for index in 0..scratch.rows.len() {
            let new = scratch.rows[index];
            if let Some(row) = scratch.find(&words, new.location()) {
                (words[row], left[row]) = (new.word, new.left);
            } else {
                *entry(&mut scratch.row_at, new.location()) = words.len() as u32;
                words.push(new.word);
                left.push(new.left);
            }
        }
        self.table.has_strict_rows = words.iter().fold(0, |any, word| any | word) & 1 == 1;
        words.resize(2 * left.len(), NONE);
        let (rows, hints) = words.split_at_mut(left.len());
        for (hint, rack) in
            hints.iter_mut().zip(&*rows).filter_map(|(hint, word)| Some((hint, topology.rack_of(word >> 1)?)))
        {
            *hint = scratch.find(rows, rack).map_or(NO_ROW_FOR | rack, |row| row as u32);
        }
        (self.table.named, self.table.words, self.left) = (left.len() as u32, Arc::new(words), left);
    }

    pub(super) fn add_rows<const N: usize>(&mut self, other: &Self, scratch: &mut RowScratch, topology: &Topology<N>) {
        let sum = |row: CountedRow| match self.wanted_row(row.location()) {
            Some(own) => {
                CountedRow { word: self.table.words[own], left: self.left[own].saturating_add(row.left - ZERO) }
            }
            None => row,
        };
        scratch.rows.extend(other.rows().map(sum));
        self.set_rows(scratch, topology);
    }

    /// The location's row, or [`NONE`]. It looks at every row.
    fn row_of(&self, location: u32) -> u32 {
        self.table.words[..self.left.len()].iter().position(|word| word >> 1 == location).map_or(NONE, |row| row as u32)
    }

    /// The row of `rack`, which the node of `row` is in, if its count is positive.
    #[inline]
    pub fn wanted_rack_row(&self, row: u32, rack: u32) -> Option<u32> {
        let hint = self.table.words[self.left.len() + row as usize];
        // The node may have come, or changed racks, since the hint was made.
        let is_current = hint == NO_ROW_FOR | rack || self.is_row_of(hint, rack);
        Some(if is_current { hint } else { self.row_of(rack) }).filter(|&row| self.wants(row, rack))
    }

    #[inline]
    fn is_row_of(&self, row: u32, location: u32) -> bool {
        (row as usize) < self.left.len() && self.table.words[row as usize] >> 1 == location
    }

    #[inline]
    pub fn relaxes_at(&self, row: u32) -> bool {
        self.table.words[row as usize] & 1 == 0
    }

    /// Whether this is the location's row, and its count is positive.
    #[inline]
    fn wants(&self, row: u32, location: u32) -> bool {
        self.is_row_of(row, location) && self.left[row as usize] > ZERO
    }

    #[inline]
    fn wanted_row(&self, location: u32) -> Option<usize> {
        Some(self.row_of(location)).filter(|&row| self.wants(row, location)).map(|row| row as usize)
    }

    /// Whether a row turns relaxing off in the rack.
    #[inline]
    pub fn is_strict_in(&self, rack: u32) -> bool {
        self.table.has_strict_rows && self.wanted_row(rack).is_some_and(|row| !self.relaxes_at(row as u32))
    }

    pub fn rows_claim(&self, locality: Locality, Address { host, rack }: Address) -> Claim {
        Claim { locality, entry: self.row_of(host), rack_row: self.row_of(rack) }
    }

    #[inline]
    pub(super) fn rows_permit(&self, claim: Claim, Address { host, rack }: Address) -> bool {
        match claim.locality {
            Locality::Node => self.wants(claim.entry, host) && self.wants(claim.rack_row, rack),
            Locality::Rack => self.wants(claim.rack_row, rack) && self.relaxes_at(claim.rack_row),
            Locality::Any => self.table.widest == Locality::Any && !self.is_strict_in(rack),
        }
    }

    /// Makes these one of each row that the claim takes from `source`.
    pub(super) fn copy_rows(&mut self, source: &Self, claim: Claim) {
        let mut words: Vec<u32> = rows_of(claim).map(|row| source.table.words[row]).collect();
        (self.left, self.table.named) = (vec![ZERO + 1; words.len()], words.len() as u32);
        words.resize(2 * words.len(), NONE);
        (self.table.words, self.table.has_strict_rows) = (Arc::new(words), source.table.has_strict_rows);
    }

    #[inline]
    pub(super) fn take_rows(&mut self, claim: Claim) {
        for row in rows_of(claim) {
            let is_last = self.left[row] == ZERO + 1;
            self.left[row] = if is_last { USED_UP } else { self.left[row] - 1 };
            self.table.named -= u32::from(is_last);
        }
    }

    #[inline]
    pub(super) fn search_rows<T>(
        &self,
        cursor: &mut u32,
        salt: u32,
        mut accept: impl FnMut(u32, u32) -> Option<T>,
    ) -> Option<T> {
        let (words, rows) = (self.table.words.as_slice(), self.left.len());
        let first = ((u64::from(salt.wrapping_mul(0x9e37_79b9)) * rows as u64) >> 32) as usize;
        while (*cursor as usize) < rows {
            let row = first + *cursor as usize;
            let row = if row < rows { row } else { row - rows };
            if self.left[row] > ZERO
                && let Some(found) = accept(words[row] >> 1, row as u32)
            {
                return Some(found);
            }
            *cursor += 1;
        }
        None
    }
}

#[inline]
fn rows_of(Claim { locality, entry, rack_row }: Claim) -> impl Iterator<Item = usize> {
    // A node that has its rack's name has one row for both.
    let of_node = (locality == Locality::Node && entry != rack_row).then_some(entry as usize);
    of_node.into_iter().chain((locality <= Locality::Rack).then_some(rack_row as usize))
}

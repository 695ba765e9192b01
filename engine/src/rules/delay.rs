//! Delay scheduling: how long an ask holds out for its own nodes, and for its own partition.
//!
//! Hadoop counts the offers that an ask misses. Here a timer stands in for the offers, and sets the count when it fires.

use crate::places::Table;
use crate::{Locality, LocalityDelay};

/// Where an ask is on its way to borrowing room in another partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loan {
    #[default]
    Never,
    NotAsked,
    Awaited,
    Granted,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Patience {
    /// The offers missed since the ask last got a preferred place.
    pub missed: u32,
    /// Whether a timer is running to raise `missed`.
    pub is_waiting: bool,
    pub loan: Loan,
}

impl Patience {
    /// Follows a container or a reservation.
    #[inline]
    pub fn note_placed(&mut self, delay: &LocalityDelay, locality: Locality, borrowed: bool) {
        if locality == Locality::Node || (locality == Locality::Rack && delay.rack_resets) {
            (self.missed, self.is_waiting) = (0, false);
        }
        if !borrowed && self.loan != Loan::Never {
            self.loan = Loan::NotAsked;
        }
    }
}

/// The offers that an ask must miss before each level opens.
#[derive(Clone, Copy)]
pub struct Thresholds {
    rack: u32,
    anywhere: u32,
    widest: Locality,
}

impl Thresholds {
    /// For an ask of `count` containers in a cluster of `nodes`.
    pub fn new(delay: &LocalityDelay, table: &Table, count: u32, nodes: u32) -> Self {
        let capped = |offers: i64| offers.clamp(0, nodes.into()) as u32;
        let anywhere = match delay.rack {
            _ if table.named == 0 => 0,
            Some(more) => i64::from(delay.node) + i64::from(more),
            None => (count as f32 * (table.named as f32 / nodes as f32).min(1.0)) as i64,
        };
        Self { rack: capped(delay.node.into()), anywhere: capped(anywhere), widest: table.widest }
    }

    pub fn is_open(self, locality: Locality, missed: u32) -> bool {
        missed >= self.of(locality)
    }

    /// The count at which the next level opens, unless the ask may already go wherever it ever will.
    pub fn next(self, missed: u32) -> Option<u32> {
        let last = Some(self.of(self.widest)).filter(|&last| last > missed)?;
        Some(if self.rack > missed { self.rack.min(last) } else { last })
    }

    fn of(self, locality: Locality) -> u32 {
        match locality {
            Locality::Node => 0,
            Locality::Rack => self.rack,
            Locality::Any => self.anywhere,
        }
    }
}

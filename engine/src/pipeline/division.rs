//! When a round is divided among workers, and how.
//!
//! Dividing costs every worker a snapshot, and a divided round that is cut short voids all that is in the rings. So
//! work starts on one worker, and is divided only once it has proved to be large.

use std::cmp::Reverse;

use super::link::{Pace, RING_BATCHES};
use crate::ledger::Ledger;
use crate::planner::{Lane, SHARD_NODES};

/// Beyond this share of the cluster in use, homes would soon fill.
const MOST_FULLNESS: f64 = 0.9;
/// Batches that one worker places before a round is divided.
const PROOF_BATCHES: u64 = 8;
/// Containers placed undivided for each proposal that a cut round may have voided. This bounds the waste.
const BACK_OFF: u64 = 25;

pub struct Division {
    batch_size: usize,
    /// The count of accepted proposals from which rounds may be divided.
    allowed_from: u64,
}

impl Division {
    pub fn new(batch_size: usize) -> Self {
        Self { batch_size, allowed_from: PROOF_BATCHES * batch_size as u64 }
    }

    /// The proposals that the rings of a divided round hold together.
    pub fn window(&self) -> u64 {
        2 * (RING_BATCHES * self.batch_size) as u64
    }

    pub fn note_settled(&mut self, accepted: u64) {
        self.allowed_from = self.allowed_from.max(accepted + PROOF_BATCHES * self.batch_size as u64);
    }

    pub fn note_cut(&mut self, accepted: u64) {
        self.allowed_from = accepted + BACK_OFF * self.window();
    }

    /// Whether the next round should be divided.
    pub fn is_due<const N: usize>(&self, ledger: &Ledger<N>, workers: usize) -> bool {
        ledger.outbox.stats.accepted >= self.allowed_from && self.would_pay(ledger, workers)
    }

    fn would_pay<const N: usize>(&self, ledger: &Ledger<N>, workers: usize) -> bool {
        workers > 1
            && ledger.nodes_are_interchangeable()
            && ledger.fullness() < MOST_FULLNESS
            && most_lanes(ledger) > 1
            && ledger.pending().iter().sum::<u64>() >= self.window() / 2
    }

    /// The pace of an undivided round: it stops when dividing may be due.
    pub fn undivided_pace<const N: usize>(&self, ledger: &Ledger<N>, workers: usize) -> Pace {
        let until_due = self.allowed_from.saturating_sub(ledger.outbox.stats.accepted);
        let budget = match self.would_pay(ledger, workers) {
            true if until_due > 0 => until_due,
            // It is due now, but too few workers are free.
            true => self.window(),
            false => u64::MAX,
        };
        Pace { batch_size: self.batch_size, budget }
    }

    /// Deals root's busy children out evenly, and gives each lane shards in proportion to its demand.
    pub fn divide<const N: usize>(&self, ledger: &Ledger<N>, workers: usize) -> (Vec<Lane>, Pace) {
        let (pending, count) = (ledger.pending(), workers.min(most_lanes(ledger)));
        let mut busiest: Vec<usize> = (0..pending.len()).filter(|&branch| pending[branch] > 0).collect();
        busiest.sort_by_key(|&branch| Reverse(pending[branch]));
        let mut lanes = vec![Lane { branches: vec![false; pending.len()], ..Lane::default() }; count];
        let mut loads = vec![0; count];
        for branch in busiest {
            let lightest = (0..count).min_by_key(|&lane| loads[lane]).expect("a round has a lane");
            lanes[lightest].branches[branch] = true;
            loads[lightest] += pending[branch];
        }
        let (nodes, all) = (ledger.node_slots(), loads.iter().sum::<u64>() as f64);
        // Every lane gets one shard, and the rest go by demand.
        let spare_shards = f64::from(nodes.div_ceil(SHARD_NODES) - count as u32);
        let (mut start, mut dealt) = (0, 0);
        for ((index, lane), load) in (1..).zip(&mut lanes).zip(loads) {
            dealt += load;
            let end = (((spare_shards * (dealt as f64 / all)) as u32 + index) * SHARD_NODES).min(nodes);
            // Successive rounds start at different nodes, so that short ones spread too.
            lane.cursor = start + (ledger.outbox.stats.accepted / count as u64 % u64::from(end - start)) as u32;
            lane.home = Some(start..end);
            start = end;
        }
        (lanes, Pace { batch_size: (2 * self.batch_size / count).max(1), budget: u64::MAX })
    }
}

fn most_lanes<const N: usize>(ledger: &Ledger<N>) -> usize {
    let busy = ledger.pending().iter().filter(|&&pending| pending > 0).count();
    busy.min(ledger.node_slots().div_ceil(SHARD_NODES) as usize)
}

//! Commits with an eye on each proposal: for timings, for contention, and for the rival designs of [`Experiments`].
//!
//! An engine that wants none of these has no referee.

use std::sync::Arc;

use super::Experiments;
use crate::ledger::Ledger;
use crate::metrics::{Load, Meters, Probe, Tallies};
use crate::snapshot::{NONE, Proposal, entry};
use crate::{Profiling, Rejection, Rival, Series};

/// One proposal in this many has its accept and its apply timed. It shares no factor with a batch.
const TIMED_EVERY: u64 = 127;

/// Who last changed a node or an ask, and at which tick.
#[derive(Clone, Copy, Default)]
struct Change(Rival, u64);

/// Where a proposal came from.
#[derive(Clone, Copy, Default)]
pub struct Source {
    pub rival: Rival,
    /// When its snapshot was cut.
    pub tick: u64,
    pub cut_ns: u64,
}

pub struct Referee {
    pub experiments: Experiments,
    pub meters: Arc<Meters>,
    /// It counts commits and batches of commands.
    pub tick: u64,
    /// Whether anything needs to know who changed what.
    keeps_changes: bool,
    nodes: Vec<Change>,
    asks: Vec<Change>,
    pub shard_nodes: u32,
}

impl Referee {
    pub fn hire(experiments: Experiments, meters: &Arc<Meters>) -> Option<Box<Self>> {
        let keeps_changes = experiments.validate_by_version || meters.level == Profiling::Full;
        let (meters, (tick, nodes, asks)) = (Arc::clone(meters), Default::default());
        let is_needed = experiments != Experiments::default() || meters.level >= Profiling::Timings;
        is_needed.then(|| Box::new(Self { experiments, meters, tick, keeps_changes, nodes, asks, shard_nodes: 1 }))
    }

    /// Notes what a batch of commands has changed, given how much was unpublished before it.
    pub fn note_commands<const N: usize>(&mut self, ledger: &Ledger<N>, before: [usize; 2]) {
        self.tick += 1;
        for ((changes, slots), before) in
            [&mut self.nodes, &mut self.asks].into_iter().zip(ledger.unpublished()).zip(before)
        {
            let slots = if self.keeps_changes { &slots[before..] } else { &[] };
            slots.iter().for_each(|&slot| *entry(changes, slot) = Change(Rival::Caller, self.tick));
        }
    }

    /// Another's change to the proposal's node since its snapshot.
    #[inline]
    fn check_version(&self, proposal: &Proposal, source: Source) -> Result<(), Rejection> {
        let is_newer = |&Change(rival, tick): &Change| tick > source.tick && rival != source.rival;
        let has_changed =
            self.experiments.validate_by_version && self.nodes.get(proposal.node.slot as usize).is_some_and(is_newer);
        if has_changed { Err(Rejection::NodeChanged) } else { Ok(()) }
    }

    /// Under all-or-nothing: why a batch must fail, if it must. The proposal at fault is counted.
    pub fn check_batch<const N: usize>(
        &self,
        ledger: &mut Ledger<N>,
        batch: &[Proposal],
        source: Source,
        tallies: Option<&mut Tallies>,
    ) -> Option<Rejection> {
        let is_outdated = |(index, proposal)| Some((index, self.check_version(proposal, source).err()?));
        let (index, reason) = batch.iter().enumerate().find_map(is_outdated).or_else(|| ledger.first_failure(batch))?;
        tallies.into_iter().for_each(|tallies| self.count(ledger, &batch[index], source, Err(reason), tallies));
        Some(reason)
    }

    #[inline]
    pub fn commit<const N: usize>(
        &mut self,
        ledger: &mut Ledger<N>,
        proposal: &Proposal,
        source: Source,
        probe: &mut Probe,
        tallies: Option<&mut Tallies>,
    ) -> Result<(), Rejection> {
        self.tick += 1;
        let is_timed = probe.is_timing && self.tick.is_multiple_of(TIMED_EVERY);
        let verdict = self.check_version(proposal, source).and_then(|()| match is_timed {
            true => self.commit_timed(ledger, proposal, probe),
            false => ledger.commit(proposal),
        });
        tallies.into_iter().for_each(|tallies| self.count(ledger, proposal, source, verdict, tallies));
        verdict?;
        probe.spend(self.experiments.commit_cost, 1);
        self.note_change(proposal, source);
        Ok(())
    }

    pub fn commit_gang<const N: usize>(
        &mut self,
        ledger: &mut Ledger<N>,
        group: &[Proposal],
        source: Source,
        probe: &mut Probe,
        tallies: Option<&mut Tallies>,
    ) -> Result<(), Rejection> {
        self.tick += 1;
        let verdict =
            group.iter().try_for_each(|own| self.check_version(own, source)).and_then(|()| ledger.commit_gang(group));
        if let Some(tallies) = tallies {
            group.iter().for_each(|member| self.count(ledger, member, source, verdict, tallies));
        }
        let ages = if verdict.is_ok() { Series::AgeAccepted } else { Series::AgeRejected };
        probe.record(ages, probe.since(source.cut_ns), group.len());
        verdict?;
        probe.spend(self.experiments.commit_cost, group.len());
        group.iter().for_each(|member| self.note_change(member, source));
        Ok(())
    }

    #[inline]
    fn note_change(&mut self, proposal: &Proposal, source: Source) {
        if self.keeps_changes {
            *entry(&mut self.asks, proposal.ask.slot) = Change(source.rival, self.tick);
            if proposal.node.slot != NONE {
                *entry(&mut self.nodes, proposal.node.slot) = Change(source.rival, self.tick);
            }
        }
    }

    #[inline(never)]
    fn commit_timed<const N: usize>(
        &self,
        ledger: &mut Ledger<N>,
        proposal: &Proposal,
        probe: &Probe,
    ) -> Result<(), Rejection> {
        // The first two show what a reading of the clock takes, which is as much as is to be measured.
        let [before, start] = [(); 2].map(|()| self.meters.real_ns());
        std::hint::black_box(ledger.accept(proposal))?;
        let accepted = self.meters.real_ns();
        ledger.apply(proposal);
        let [accept, apply] =
            [accepted - start, self.meters.real_ns() - accepted].map(|ns| ns.saturating_sub(start - before));
        probe.record(Series::Accept, accept, 1);
        probe.record(Series::Apply, apply + self.experiments.commit_cost.as_nanos() as u64, 1);
        Ok(())
    }

    #[inline]
    fn count<const N: usize>(
        &self,
        ledger: &Ledger<N>,
        proposal: &Proposal,
        source: Source,
        verdict: Result<(), Rejection>,
        tallies: &mut Tallies,
    ) {
        let (load, node) = (Load { proposals: 1, rejected: verdict.is_err().into() }, proposal.node.slot);
        if node != NONE {
            tallies.count_node(node, ledger.node_id(node), node / self.shard_nodes, load);
        }
        tallies.count_ask(proposal.ask, load, || ledger.describe_ask(proposal.ask.slot));
        // A limit is reached by many commits together, so it has no one winner.
        if let Some(reason) = verdict.err().filter(|own| !matches!(own, Rejection::UserLimit | Rejection::QueueLimit)) {
            use Rejection::{NodeChanged, NodeFull, NodeGone, NodeReserved};
            let is_of_node = matches!(reason, NodeChanged | NodeFull | NodeGone | NodeReserved);
            let change =
                if is_of_node { self.nodes.get(node as usize) } else { self.asks.get(proposal.ask.slot as usize) };
            let winner = change.filter(|own| own.1 > source.tick).map_or(Rival::Caller, |own| own.0);
            // It may have made the last change itself, which hides the one that it lost to.
            if winner != source.rival {
                *tallies.collisions.entry((source.rival, winner)).or_default() += 1;
            }
        }
    }
}

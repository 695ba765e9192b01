//! A worker: takes a job, and sends what its planner proposes.

use std::sync::Arc;

use super::Experiments;
use super::link::{Batch, End, Job, WorkerEnd};
use crate::metrics::{Probe, State};
use crate::planner::Planner;
use crate::snapshot::Proposal;
use crate::sync::Doorbell;
use crate::{Series, Work};

pub struct Worker<const N: usize> {
    pub(super) hand: Hand<N>,
    pub(crate) probe: Probe,
}

impl<const N: usize> Worker<N> {
    /// What rings when a step may have work again.
    pub fn bell(&self) -> Arc<Doorbell> {
        Arc::clone(&self.hand.link.bell)
    }

    /// Takes on a job, or sends one batch. Returns false if it could do neither.
    pub fn step(&mut self) -> bool {
        self.probe.begin();
        self.hand.step(&mut self.probe)
    }

    /// Why a step has found nothing to do, unless it is for want of a job.
    pub(crate) fn idleness(&self) -> Option<State> {
        self.hand.working.then_some(State::Blocked)
    }
}

/// A worker without a thread's probe. The standby's time is the committer's.
pub struct Hand<const N: usize> {
    planner: Planner<N>,
    link: WorkerEnd<N>,
    experiments: Experiments,
    job: Job<N>,
    /// Proposals are made here and then copied to `batch`, whose memory the committer's core touched last. Written one
    /// by one, each would stall the planner on a cache miss; a copy takes all the misses at once.
    planned: Vec<Proposal>,
    batch: Batch,
    working: bool,
}

impl<const N: usize> Hand<N> {
    pub fn new(planner: Planner<N>, link: WorkerEnd<N>, experiments: Experiments) -> Self {
        let (job, planned, batch, working) = Default::default();
        Self { planner, link, experiments, job, planned, batch, working }
    }

    pub fn step(&mut self, probe: &mut Probe) -> bool {
        if !self.working {
            self.working = self.link.receive(&mut self.job);
            if self.working {
                self.begin(probe);
            }
            return self.working;
        }
        if !self.link.has_room() {
            return false;
        }
        self.planned.clear();
        self.batch.findings = self.job.census.take().map(|census| census.plan());
        self.batch.end = if self.batch.findings.is_some() { Some(End::Stopped) } else { self.plan() };
        self.batch.proposals.clone_from(&self.planned);
        let (count, work) = (self.planned.len(), if self.batch.findings.is_some() { Work::Other } else { Work::Build });
        probe.spend(self.experiments.decision_cost, count);
        let took_ns = probe.did(work, count);
        probe.record(Series::Build, took_ns, count);
        probe.meter().proposals.add(count as u64);
        (self.working, self.batch.sent_ns) = (self.batch.end.is_none(), probe.now_ns);
        self.link.send(&mut self.batch);
        true
    }

    fn begin(&mut self, probe: &mut Probe) {
        probe.received(self.job.sent_ns, None);
        if self.job.census.is_none() {
            let (rows, plans) =
                (self.job.snapshot.rows.len() + self.job.snapshot.nodes.len(), usize::from(self.job.pace.budget > 0));
            probe.record(Series::WaitForWorker, probe.since(self.job.wanted_ns), plans);
            self.planner.begin(&self.job.snapshot, &self.job.lane);
            match Arc::get_mut(&mut self.job.snapshot) {
                Some(own) => own.trim(),
                None => self.job.snapshot = Arc::default(),
            }
            probe.spend(self.experiments.snapshot_delay, plans);
            let took_ns = probe.did(Work::Refresh, rows);
            probe.record(Series::Refresh, took_ns, 1);
        }
    }

    /// Plans one batch, and says why it is the last if it is.
    fn plan(&mut self) -> Option<End> {
        let limit = self.job.pace.budget.min(self.job.pace.batch_size as u64);
        // `stop` is read after planning, so that a steady stream of commands cannot keep every job from placing.
        let outcome = self.planner.plan(&mut self.planned, limit as usize);
        self.job.pace.budget = self.job.pace.budget.saturating_sub(self.planned.len() as u64);
        match outcome {
            Err(halt) => Some(End::Halted(halt)),
            Ok(()) => (self.job.pace.budget == 0 || self.link.is_told_to_stop()).then_some(End::Stopped),
        }
    }
}

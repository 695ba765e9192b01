//! A worker: takes a job, and sends what its planner proposes.

use std::sync::Arc;

use super::link::{Batch, End, Job, WorkerEnd};
use crate::planner::Planner;
use crate::snapshot::Proposal;
use crate::sync::Doorbell;

pub struct Worker<const N: usize> {
    planner: Planner<N>,
    link: WorkerEnd<N>,
    job: Job<N>,
    /// Proposals are made here and then copied to `batch`, whose memory the committer's core touched last. Written one
    /// by one, each would stall the planner on a cache miss; a copy takes all the misses at once.
    planned: Vec<Proposal>,
    batch: Batch,
    working: bool,
}

impl<const N: usize> Worker<N> {
    pub(super) fn new(planner: Planner<N>, link: WorkerEnd<N>) -> Self {
        Self { planner, link, job: Job::default(), planned: Vec::new(), batch: Batch::default(), working: false }
    }

    /// What rings when a step may have work again.
    pub fn bell(&self) -> Arc<Doorbell> {
        Arc::clone(&self.link.bell)
    }

    /// Takes on a job, or sends one batch. Returns false if it could do neither.
    pub fn step(&mut self) -> bool {
        if !self.working {
            self.working = self.link.receive(&mut self.job);
            if self.working && self.job.census.is_none() {
                self.planner.begin(&self.job.snapshot, &self.job.lane);
                self.job.snapshot.trim();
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
        self.working = self.batch.end.is_none();
        self.link.send(&mut self.batch);
        true
    }

    /// Plans one batch, and says why it is the last if it is.
    fn plan(&mut self) -> Option<End> {
        let limit = self.job.pace.budget.min(self.job.pace.batch_size as u64);
        self.job.pace.budget -= limit;
        // `stop` is read after planning, so that a steady stream of commands cannot keep every job from placing.
        match self.planner.plan(&mut self.planned, limit as usize) {
            Err(halt) => Some(End::Halted(halt)),
            Ok(()) => (self.job.pace.budget == 0 || self.link.is_told_to_stop()).then_some(End::Stopped),
        }
    }
}

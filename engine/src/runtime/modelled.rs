//! The driver that models a core for each thread, on the caller's.
//!
//! Each thread has a clock of its own, which its probe moves, and the one that is furthest behind takes the next step.
//! So the steps interleave as they would on that many cores, and the conflicts are those of the real pipeline.

use std::time::Duration;

use super::stepped::Steps;
use crate::metrics::State;
use crate::pipeline::{Committer, Worker};

pub struct Cores<const N: usize> {
    committer: Committer<N>,
    workers: Vec<Worker<N>>,
    /// When each worker, and last the committer, next takes a step. `None` is idle.
    due_ns: Vec<Option<u64>>,
}

impl<const N: usize> Cores<N> {
    pub fn new(committer: Committer<N>, workers: Vec<Worker<N>>) -> Self {
        Self { due_ns: vec![Some(0); workers.len() + 1], committer, workers }
    }

    fn wake(&mut self, thread: usize, at_ns: u64) {
        self.due_ns[thread] = Some(self.due_ns[thread].map_or(at_ns, |due_ns| due_ns.min(at_ns)));
    }

    fn step_committer(&mut self, at_ns: u64) -> Option<u64> {
        let why = self.committer.idleness();
        self.committer.probe().idle_until(at_ns, why);
        let start_ns = self.committer.probe().now_ns;
        if self.committer.step(Duration::from_nanos(start_ns)) {
            for worker in 0..self.workers.len() {
                self.committer.take_stirring(worker).into_iter().for_each(|at_ns| self.wake(worker, at_ns));
            }
            return Some(self.committer.probe().now_ns);
        }
        let (why, timeout) = (self.committer.idleness(), self.committer.timeout(Duration::from_nanos(start_ns)));
        self.committer.probe().enter(State::Spinning, why, start_ns);
        timeout.map(|timeout| start_ns + (timeout.as_nanos() as u64).max(1))
    }

    fn step_worker(&mut self, index: usize, at_ns: u64) -> Option<u64> {
        let worker = &mut self.workers[index];
        let why = worker.idleness();
        worker.probe.idle_until(at_ns, why);
        if !worker.step() {
            worker.probe.enter(State::Spinning, worker.idleness(), worker.probe.now_ns);
            return None;
        }
        let end_ns = worker.probe.now_ns;
        self.ring(end_ns);
        Some(end_ns)
    }
}

impl<const N: usize> Steps for Cores<N> {
    fn step(&mut self, until_ns: u64) -> bool {
        let clock = |thread: usize| self.workers.get(thread).map_or(self.committer.now_ns(), |own| own.probe.now_ns);
        let due =
            self.due_ns.iter().enumerate().filter_map(|(thread, &due_ns)| Some((due_ns?.max(clock(thread)), thread)));
        let Some((at_ns, thread)) = due.min().filter(|&(at_ns, _)| at_ns <= until_ns) else {
            // The caller may read the meters now, and what it has read as spinning cannot become sleep later.
            let probes = self.workers.iter_mut().map(|own| &mut own.probe).chain([self.committer.probe()]);
            probes.filter(|_| until_ns < u64::MAX).for_each(|probe| probe.park_before(until_ns));
            return false;
        };
        self.due_ns[thread] =
            if thread == self.workers.len() { self.step_committer(at_ns) } else { self.step_worker(thread, at_ns) };
        true
    }

    fn ring(&mut self, at_ns: u64) {
        self.wake(self.workers.len(), at_ns);
    }
}

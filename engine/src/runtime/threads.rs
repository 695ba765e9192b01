//! The production driver: a pinned thread for the committer and one for each worker.
//!
//! Protocol: each thread steps until it finds no work, spins briefly, then sleeps on its doorbell. To stop, `stopping`
//! is raised and every bell is rung; a thread looks at it before each step and before it parks. A thread that panics
//! leaves its message and stops the others the same way, so no call waits on a dead engine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use core_affinity::CoreId;

use super::error::message_of;
use crate::metrics::{Probe, State};
use crate::pipeline::{CallerPort, CommandPort, Committer, Worker};
use crate::sync::{AtomicBool, Doorbell, Ordering, SPIN, spin, thread};

/// Where an engine's threads run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pinning {
    /// Each thread is on this core. With too few cores, workers share.
    Pinned {
        /// The committer's core.
        committer: usize,
        /// Each worker's core.
        workers: Vec<usize>,
    },
    /// Pinning was asked for, but the system refused it for some threads or all. Those run unpinned.
    Unavailable,
    /// Pinning was turned off.
    Off,
    /// The driver has no threads.
    NoThreads,
}

struct Control {
    /// The doorbells' fences order it with a sleep.
    stopping: AtomicBool,
    port: Arc<CommandPort>,
    bells: Vec<Arc<Doorbell>>,
}

impl Control {
    fn stop(&self) {
        self.stopping.store(true, Ordering::Release);
        self.bells.iter().for_each(|bell| bell.ring());
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Acquire)
    }

    /// The stage is dropped only once the cause of a panic is known, since that answers all who wait for it.
    fn run(&self, mut stage: impl Stage, bell: &Doorbell) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run(&mut stage, bell, self))) {
            _ = self.port.failure.set(message_of(&*panic));
            self.stop();
        }
    }
}

pub struct Threads {
    control: Arc<Control>,
    handles: Vec<thread::JoinHandle<()>>,
    /// A caller with no core of its own would spin at the cost of the thread that it waits for.
    caller_spin: Duration,
    pub pinning: Pinning,
}

impl Threads {
    pub fn spawn<const N: usize>(
        committer: Committer<N>,
        workers: Vec<Worker<N>>,
        caller: &CallerPort,
        pin: bool,
    ) -> std::io::Result<Self> {
        let allowed = core_affinity::get_core_ids().unwrap_or_default();
        let cores = if pin { assign_cores(&allowed, workers.len()) } else { Vec::new() };
        let bells = workers.iter().map(Worker::bell).chain([committer.bell(), Arc::clone(&caller.bell)]).collect();
        let mut threads = Self {
            control: Arc::new(Control { stopping: AtomicBool::new(false), port: Arc::clone(&caller.commands), bells }),
            handles: Vec::new(),
            caller_spin: if allowed.len() >= workers.len() + 2 { SPIN } else { Duration::ZERO },
            pinning: Pinning::Off,
        };
        let (bell, port) = (committer.bell(), Arc::clone(&caller.commands));
        let commit = move |control: &Control| {
            control.run(committer, &bell);
            port.close();
        };
        let mut pinned = threads.start("heddle-commit".into(), cores.first().copied(), commit)?;
        for (index, worker) in workers.into_iter().enumerate() {
            let bell = worker.bell();
            let work = move |control: &Control| control.run(worker, &bell);
            pinned &= threads.start(format!("heddle-work-{index}"), cores.get(index + 1).copied(), work)?;
        }
        if pinned {
            let workers = cores[1..].iter().map(|core| core.id).collect();
            threads.pinning = Pinning::Pinned { committer: cores[0].id, workers };
        } else if pin {
            threads.pinning = Pinning::Unavailable;
        }
        Ok(threads)
    }

    /// Returns whether the thread is pinned.
    fn start(
        &mut self,
        name: String,
        core: Option<CoreId>,
        run: impl FnOnce(&Control) + Send + 'static,
    ) -> std::io::Result<bool> {
        let (report, pinned) = std::sync::mpsc::channel();
        let control = Arc::clone(&self.control);
        self.handles.push(thread::Builder::new().name(name).spawn(move || {
            _ = report.send(core.is_some_and(core_affinity::set_for_current));
            run(&control);
        })?);
        Ok(core.is_some() && pinned.recv() == Ok(true))
    }

    /// Returns when there may be events, at the timeout, or when a thread has died.
    pub fn await_events(&self, port: &mut CallerPort, probe: &mut Probe, timeout: Option<Duration>) {
        let bell = Arc::clone(&port.bell);
        let mut ready = || port.has_events() || self.control.is_stopping();
        probe.enter(State::Spinning, None, probe.meters.real_ns());
        let patience = timeout.map_or(self.caller_spin, |timeout| timeout.min(self.caller_spin));
        if !spin(patience, &mut ready) && timeout != Some(patience) {
            probe.enter(State::Parked, None, probe.meters.real_ns());
            bell.sleep(timeout.map(|timeout| timeout - patience), ready);
        }
        probe.enter(State::Busy, None, probe.meters.real_ns());
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.control.stop();
        // A panic has already been caught and recorded on its own thread.
        self.handles.drain(..).for_each(|handle| _ = handle.join());
    }
}

/// The committer's core, then each worker's. Workers share cores before they take the committer's.
fn assign_cores(allowed: &[CoreId], workers: usize) -> Vec<CoreId> {
    let Some((&last, others)) = allowed.split_last() else { return Vec::new() };
    // From the last core down, since the first tends to serve interrupts.
    let shared = if others.is_empty() { allowed } else { others };
    std::iter::once(last).chain(shared.iter().rev().copied().cycle().take(workers)).collect()
}

/// What a thread steps.
trait Stage {
    fn step(&mut self, now: Duration) -> bool;
    fn timeout(&self, now: Duration) -> Option<Duration>;
    /// Why it is idle, and its probe.
    fn idle(&mut self) -> (Option<State>, &mut Probe);
}

impl<const N: usize> Stage for Committer<N> {
    #[inline]
    fn step(&mut self, now: Duration) -> bool {
        self.step(now)
    }

    fn timeout(&self, now: Duration) -> Option<Duration> {
        self.timeout(now)
    }

    fn idle(&mut self) -> (Option<State>, &mut Probe) {
        (self.idleness(), self.probe())
    }
}

impl<const N: usize> Stage for Worker<N> {
    #[inline]
    fn step(&mut self, _: Duration) -> bool {
        self.step()
    }

    fn timeout(&self, _: Duration) -> Option<Duration> {
        None
    }

    fn idle(&mut self) -> (Option<State>, &mut Probe) {
        (self.idleness(), &mut self.probe)
    }
}

fn run(stage: &mut impl Stage, bell: &Doorbell, control: &Control) {
    let meters = Arc::clone(&stage.idle().1.meters);
    // It is busy from the start of a step that finds work, and idle from the start of one that finds none.
    let step = |stage: &mut dyn Stage, now: Duration, otherwise: State| {
        let is_busy = stage.step(now);
        let (why, probe) = stage.idle();
        probe.enter(if is_busy { State::Busy } else { otherwise }, why.filter(|_| !is_busy), now.as_nanos() as u64);
        is_busy
    };
    while !control.is_stopping() {
        let mut poll = || step(stage, meters.clock.now(), State::Spinning);
        if !poll() && !spin(SPIN, poll) {
            // The last step and the timeout see one instant, so that no deadline can pass between them.
            let now = meters.clock.now();
            bell.sleep(stage.timeout(now), || step(stage, now, State::Parked) || control.is_stopping());
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn threads_stay_within_the_allowed_cores_and_off_the_committers() {
        let assigned = |allowed: &[usize], workers| -> Vec<usize> {
            let allowed: Vec<_> = allowed.iter().map(|&id| CoreId { id }).collect();
            assign_cores(&allowed, workers).iter().map(|core| core.id).collect()
        };
        assert_eq!(assigned(&[2, 5, 7], 3), [7, 5, 2, 5]);
        assert_eq!(assigned(&[3], 2), [3, 3, 3]);
        assert!(assigned(&[], 2).is_empty());
    }
}

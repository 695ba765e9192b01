//! The production driver: a pinned thread for the committer and one for each worker.
//!
//! Protocol: each thread steps until it finds no work, spins briefly, then sleeps on its doorbell. To stop, `stopping`
//! is raised and every bell is rung; a thread looks at it before each step and before it parks. A thread that panics
//! leaves its message and stops the others the same way, so no call waits on a dead engine.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use core_affinity::CoreId;

use crate::pipeline::{CallerPort, Committer, Worker};
use crate::sync::{AtomicBool, Clock, Doorbell, Ordering, spin, thread};

/// About what it costs to park and be woken, a few times over.
const SPIN: Duration = Duration::from_micros(200);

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
    /// The doorbells' fences order it with a sleep. It publishes `failure`.
    stopping: AtomicBool,
    failure: OnceLock<String>,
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
            control: Arc::new(Control { stopping: AtomicBool::new(false), failure: OnceLock::new(), bells }),
            handles: Vec::new(),
            caller_spin: if allowed.len() >= workers.len() + 2 { SPIN } else { Duration::ZERO },
            pinning: Pinning::Off,
        };
        let run = move |control: &Control| run_committer(committer, control);
        let mut pinned = threads.start("heddle-commit".into(), cores.first().copied(), run)?;
        for (index, worker) in workers.into_iter().enumerate() {
            let run = move |control: &Control| run_worker(worker, control);
            pinned &= threads.start(format!("heddle-work-{index}"), cores.get(index + 1).copied(), run)?;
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
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| run(&control))) {
                let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                _ = control.failure.set(text.unwrap_or("it panicked").to_owned());
                control.stop();
            }
        })?);
        Ok(core.is_some() && pinned.recv() == Ok(true))
    }

    pub fn failure(&self) -> Option<String> {
        self.control.is_stopping().then(|| self.control.failure.get().cloned()).flatten()
    }

    /// Returns when there may be events, at the timeout, or when a thread has died.
    pub fn await_events(&self, port: &mut CallerPort, timeout: Option<Duration>) {
        let bell = Arc::clone(&port.bell);
        let mut ready = || port.has_events() || self.control.is_stopping();
        if !spin(timeout.map_or(self.caller_spin, |timeout| timeout.min(self.caller_spin)), &mut ready) {
            bell.sleep(timeout, ready);
        }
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

fn run_committer<const N: usize>(mut committer: Committer<N>, control: &Control) {
    let (bell, clock) = (committer.bell(), Clock::start());
    while !control.is_stopping() {
        if !committer.step(clock.now()) && !spin(SPIN, || committer.step(clock.now())) {
            // The last step and the timeout see one instant, so that no deadline can pass between them.
            let now = clock.now();
            bell.sleep(committer.timeout(now), || committer.step(now) || control.is_stopping());
        }
    }
}

fn run_worker<const N: usize>(mut worker: Worker<N>, control: &Control) {
    let bell = worker.bell();
    while !control.is_stopping() {
        if !worker.step() && !spin(SPIN, || worker.step()) {
            bell.sleep(None, || worker.step() || control.is_stopping());
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::{Capacity, Config, Driver, Engine, Error, Options, QueueConfig};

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

    #[test]
    fn calls_fail_with_the_cause_once_a_thread_has_died() {
        let config = Config::new([QueueConfig::new("a", Capacity::Percent(100.0))]);
        let mut engine = Engine::start(&config, &Options::new(Driver::Threads { workers: 1 })).unwrap();
        let crate::runtime::Runner::Threads(threads) = &mut engine.runner else { unreachable!() };
        threads.start("doomed".into(), None, |_| panic!("planted fault")).unwrap();
        let error = std::iter::repeat_with(|| engine.poll(Duration::from_secs(60)).err()).flatten().next();
        assert!(matches!(error, Some(Error::Died(cause)) if cause == "planted fault"));
        assert!(matches!(engine.send(Vec::new()), Err(Error::Died(_))));
    }
}

//! The drivers that run on the caller's thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::error::{Error, message_of};
use crate::pipeline::{CommandPort, Committer, Worker};

/// A pipeline without threads, whatever the width of its vectors. Times matter only where they are modelled.
pub trait Steps: Send {
    /// Takes a step that starts by `until_ns`. Returns false if there is none.
    fn step(&mut self, until_ns: u64) -> bool;

    /// Follows something that the caller has done at this time.
    fn ring(&mut self, _at_ns: u64) {}
}

impl<F: FnMut() + Send> Steps for F {
    fn step(&mut self, _: u64) -> bool {
        self();
        true
    }
}

/// Lets an engine and its handles take turns at stepping.
pub struct Stepper {
    /// `None` once it has stopped.
    steps: Mutex<Option<Box<dyn Steps>>>,
    port: Arc<CommandPort>,
}

impl Stepper {
    pub fn new(steps: Box<dyn Steps>, port: Arc<CommandPort>) -> Self {
        Self { steps: Mutex::new(Some(steps)), port }
    }

    /// A panic stops the engine, as it does on a thread of its own.
    pub fn run<T>(&self, work: impl FnOnce(&mut dyn Steps) -> T) -> Result<T, Error> {
        let mut steps = self.steps.lock();
        let running = steps.as_deref_mut().ok_or_else(|| Error::of(&self.port))?;
        catch_unwind(AssertUnwindSafe(|| work(running))).map_err(|panic| {
            _ = self.port.failure.set(message_of(&*panic));
            *steps = None;
            self.port.close();
            Error::of(&self.port)
        })
    }

    pub fn step_for_call(&self) -> Result<bool, Error> {
        self.run(|steps| {
            steps.ring(self.port.meters.now_ns());
            steps.step(u64::MAX)
        })
    }

    pub fn stop(&self) {
        *self.steps.lock() = None;
        self.port.close();
    }
}

/// The committer alone, which then plans through its standby.
pub fn inline<const N: usize>(mut committer: Committer<N>) -> Box<dyn Steps> {
    let start = Instant::now();
    Box::new(move || {
        committer.tell_time(|| start.elapsed());
        committer.step(Duration::ZERO);
    })
}

/// Steps the committer or a worker at random. Workers are delayed, and now and then stall for longer than `patience`.
pub fn interleaved<const N: usize>(
    mut committer: Committer<N>,
    mut workers: Vec<Worker<N>>,
    patience: Duration,
    seed: u64,
) -> Box<dyn Steps> {
    let mut random = fastrand::Rng::with_seed(seed);
    // The seed sets the weather too: from a committer that lags to one that is always waiting, from calm to stormy.
    let committer_share = random.f32() * 0.7 + 0.1;
    let stall_odds = [10, 100, 1000, 100_000][random.usize(..4)];
    let tick = patience / (20 * workers.len() as u32) + Duration::from_nanos(1);
    let (mut now, mut asleep_until) = (Duration::ZERO, vec![Duration::ZERO; workers.len()]);
    Box::new(move || {
        now += tick;
        if random.f32() < committer_share {
            committer.tell_time(|| now);
            committer.step(now);
            return;
        }
        let worker = random.usize(..workers.len());
        if asleep_until[worker] <= now {
            workers[worker].step();
            if random.u32(..stall_odds) == 0 {
                asleep_until[worker] = now + patience.mul_f32(4.0 * random.f32());
            }
        }
    })
}

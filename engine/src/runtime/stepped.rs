//! The drivers that run on the caller's thread.

use std::time::{Duration, Instant};

use crate::pipeline::{Committer, Worker};

/// The committer alone, which then plans through its standby.
pub fn inline<const N: usize>(mut committer: Committer<N>) -> Box<dyn FnMut() + Send> {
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
) -> Box<dyn FnMut() + Send> {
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

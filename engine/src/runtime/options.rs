//! How an engine runs, as opposed to what it decides.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use super::Error;
use crate::pipeline::{Layout, Timing};
use crate::{CostModel, Experiments, Policy, Profiling};

/// The batches of commands that may wait for the committer's thread.
const COMMAND_CAPACITY: usize = 256;

/// A policy's decisions may be slow, so a worker sends fewer at a time, and is given longer for them.
const POLICY_BATCH_SIZE: usize = 16;
const POLICY_PATIENCE: Duration = Duration::from_millis(20);

/// What steps the workers and the committer.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Driver {
    /// A thread for each worker and one for the committer.
    Threads {
        /// At least 1.
        workers: usize,
    },
    /// The caller's thread, while it waits for events. The same commands always give the same events, unless
    /// preemption, lifetimes or queue monitors follow real time.
    Inline,
    /// The caller's thread, which interleaves workers at random and stalls them. A seed always gives the same run.
    Virtual {
        /// At least 1.
        workers: usize,
        /// Picks the interleaving.
        seed: u64,
    },
    /// The caller's thread, which interleaves the others as if each had a core. Conflicts are real, and all the times
    /// in [`Metrics`](crate::Metrics) and [`Engine::now`](super::Engine::now) are modelled.
    #[doc(hidden)]
    Modelled {
        /// At least 1.
        workers: usize,
        /// What things cost.
        costs: CostModel,
    },
}

impl Driver {
    /// The most workers.
    pub const MAX_WORKERS: usize = 64;

    /// That many worker threads, or [`Driver::Inline`] for 0.
    pub fn with_workers(workers: usize) -> Self {
        if workers == 0 { Self::Inline } else { Self::Threads { workers } }
    }

    /// The number of workers.
    pub fn workers(self) -> usize {
        match self {
            Self::Threads { workers } | Self::Virtual { workers, .. } | Self::Modelled { workers, .. } => workers,
            Self::Inline => 0,
        }
    }
}

impl Default for Driver {
    /// Threads, with a worker for each core that the committer and the caller leave, up to what one committer keeps
    /// up with.
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::Threads { workers: cores.saturating_sub(2).clamp(1, 3) }
    }
}

/// The time by which asks wait for their preferred nodes or for a loan, apps expire, and monitors such as preemption run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// Real time. A driver without threads does not sleep: it skips to the end of a wait once nothing else can be
    /// placed. Either way, the engine settles only when no wait is running. Monitors do not keep it from settling:
    /// [`Engine::poll`](super::Engine::poll) gets their events, and without threads is what lets them run.
    #[default]
    Own,
    /// The time of [`Command::SetTime`](crate::Command::SetTime), from 0. The engine settles with waits running, and
    /// gives the end of the next in [`Event::Delayed`](crate::Event::Delayed), and the next monitor's time in
    /// [`Event::Due`](crate::Event::Due).
    Manual,
}

/// The settings of [`Engine::start`](super::Engine::start).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What steps the pipeline.
    pub driver: Driver,
    /// What times the delays.
    pub clock: Clock,
    /// The caller's own filter and scorer of nodes. With either, a batch has at most 16 proposals, and the patience is
    /// 20 ms longer.
    pub policy: Policy,
    /// The top of every [`ContainerId`](crate::ContainerId). Store it, and raise it before each restart: then no id is
    /// used twice, and the earlier engines' containers can be [recovered](crate::Command::Recover). 0 by default.
    pub epoch: u16,
    /// A new file that gets every command and event, to be read as a [`Recording`](crate::Recording).
    pub record_to: Option<PathBuf>,
    /// Whether to pin threads to cores. On by default.
    pub pin: bool,
    /// The proposals that a worker sends at once, from 1 to 65,536. 128 by default.
    pub batch_size: usize,
    /// How long a worker may be silent before another thread redoes its work, beyond the time that either needs
    /// to read the cluster's changes. 1 ms by default, and at most a minute.
    pub patience: Duration,
    /// The batches that a worker may be ahead of the committer: a power of two up to 1,024. 16 by default.
    pub queue_capacity: usize,
    /// The most shards that the nodes are divided into for workers to share out. By default each has 16 nodes.
    pub shards: Option<NonZeroU32>,
    /// How much is measured.
    pub profiling: Profiling,
    #[doc(hidden)]
    pub experiments: Experiments,
}

impl Options {
    /// The defaults, with this driver.
    pub fn new(driver: Driver) -> Self {
        let Layout { batch_size, patience, queue_capacity, profiling, experiments, .. } = Layout::default();
        Self {
            driver,
            clock: Clock::Own,
            policy: Policy::default(),
            epoch: 0,
            record_to: None,
            pin: true,
            batch_size,
            patience,
            queue_capacity,
            shards: None,
            profiling,
            experiments,
        }
    }

    pub(super) fn layout(&self) -> Result<Layout, Error> {
        let Self { driver, batch_size, patience, queue_capacity, profiling, experiments, .. } = *self;
        let workers = driver.workers();
        if driver != Driver::Inline && !(1..=Driver::MAX_WORKERS).contains(&workers) {
            return Err(Error::Options(format!("workers must be from 1 to {}, not {workers}", Driver::MAX_WORKERS)));
        }
        if !(1..=1 << 16).contains(&batch_size) {
            return Err(Error::Options(format!("batch_size must be from 1 to 65536, not {batch_size}")));
        }
        if patience.is_zero() || patience > Duration::from_secs(60) {
            return Err(Error::Options(format!("patience must be above 0 and at most a minute, not {patience:?}")));
        }
        if !queue_capacity.is_power_of_two() || queue_capacity > 1024 {
            return Err(Error::Options(format!(
                "queue_capacity must be a power of two up to 1024, not {queue_capacity}"
            )));
        }
        let Experiments { snapshot_delay, decision_cost, commit_cost, event_cost, .. } = experiments;
        if [snapshot_delay, decision_cost, commit_cost, event_cost].iter().any(|time| *time > Duration::from_secs(1)) {
            return Err(Error::Options("an added time must be at most a second".into()));
        }
        let (batch_size, patience) = match self.policy.is_set() {
            true => (batch_size.min(POLICY_BATCH_SIZE), patience + POLICY_PATIENCE),
            false => (batch_size, patience),
        };
        // A worker that is slow by design is not silent.
        let patience = patience + 2 * (snapshot_delay + decision_cost * batch_size as u32);
        // Without threads nothing empties the queue while the caller sends, so a bound would be a deadlock.
        let command_capacity = matches!(driver, Driver::Threads { .. }).then_some(COMMAND_CAPACITY);
        let timing = match (self.clock, driver) {
            (Clock::Manual, _) => Timing::Manual,
            (Clock::Own, Driver::Threads { .. } | Driver::Modelled { .. }) => Timing::Driven,
            (Clock::Own, _) => Timing::Skipping,
        };
        let (shards, model) = (
            self.shards.map_or(u32::MAX, u32::from),
            if let Driver::Modelled { costs, .. } = driver { Some(costs) } else { None },
        );
        let trickle_after = match driver {
            _ if experiments.always_hand_off || self.policy.is_set() => None,
            // Tests have few rounds and small ones. Most seeds are to try the workers, and the rest the changes of planner.
            Driver::Virtual { seed, .. } => seed.is_multiple_of(3).then_some(2),
            _ => Layout::default().trickle_after,
        };
        Ok(Layout {
            workers,
            batch_size,
            patience,
            command_capacity,
            timing,
            queue_capacity,
            shards,
            trickle_after,
            profiling,
            experiments,
            model,
            policy: self.policy.clone(),
            epoch: self.epoch,
        })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Driver::default())
    }
}

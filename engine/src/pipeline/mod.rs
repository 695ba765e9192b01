//! The committer and the workers as step functions: no threads, no clock and no I/O. Drivers call them.

mod committer;
mod crew;
mod desk;
mod division;
mod experiments;
mod journal;
mod link;
mod port;
mod referee;
mod round;
mod seat;
mod survey;
mod trickle;
mod worker;

use std::sync::Arc;
use std::time::Duration;

pub use committer::Committer;
pub use desk::{Answer, Question};
pub use experiments::Experiments;
pub use port::{CallerPort, CommandPort};
pub use worker::Worker;

use crate::ledger::Ledger;
use crate::metrics::{COMMITTER, Meters, Probe};
use crate::planner::Planner;
use crate::recording::Recorder;
use crate::sync::Doorbell;
use crate::{CostModel, Policy, Profiling, QueueTree};

/// What ends a locality delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The time that the driver gives to each step.
    Driven,
    /// Having nothing else to place. The monitors follow [`Committer::tell_time`].
    Skipping,
    /// The time that the caller sets.
    Manual,
}

/// The shape of a pipeline.
#[derive(Clone, Debug)]
pub struct Layout {
    pub workers: usize,
    /// Proposals in one push of an undivided round.
    pub batch_size: usize,
    /// How long a worker may be silent before another thread redoes its work.
    pub patience: Duration,
    /// The batches of commands that may wait before a sender must. `None` is any number.
    pub command_capacity: Option<usize>,
    pub timing: Timing,
    /// The batches that a worker may be ahead of the committer.
    pub queue_capacity: usize,
    /// The most parts that the nodes are divided into.
    pub shards: u32,
    /// The small rounds in a row after which the committer plans them itself. `None` is never.
    pub trickle_after: Option<u32>,
    pub profiling: Profiling,
    pub experiments: Experiments,
    pub model: Option<CostModel>,
    pub policy: Policy,
    pub epoch: u16,
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            workers: 1,
            batch_size: 128,
            patience: Duration::from_millis(1),
            command_capacity: None,
            timing: Timing::Skipping,
            queue_capacity: if cfg!(loom) { 2 } else { 16 },
            shards: u32::MAX,
            trickle_after: Some(64),
            profiling: Profiling::Counters,
            experiments: Experiments::default(),
            model: None,
            policy: Policy::default(),
            epoch: 0,
        }
    }
}

/// The parts of an engine, joined but not yet running.
pub struct Pipeline<const N: usize> {
    pub committer: Committer<N>,
    pub workers: Vec<Worker<N>>,
    pub caller: CallerPort,
}

impl<const N: usize> Pipeline<N> {
    #[cfg(feature = "internals")]
    pub fn new(tree: &Arc<QueueTree>, layout: Layout) -> Self {
        Self::recorded(tree, layout, None)
    }

    pub(crate) fn recorded(tree: &Arc<QueueTree>, layout: Layout, mut recorder: Option<Recorder>) -> Self {
        let bell = Arc::new(Doorbell::default());
        let meters = Arc::new(Meters::new(layout.workers, layout.profiling, layout.model));
        let hire = |_| {
            let (committer_end, worker_end) = link::link(Arc::clone(&bell), layout.queue_capacity);
            let planner = Planner::new(Arc::clone(tree)).with_policy(layout.policy.clone());
            (committer_end, worker::Hand::new(planner, worker_end, layout.experiments))
        };
        let (links, mut hands): (Vec<_>, Vec<_>) = (0..=layout.workers).map(hire).unzip();
        let standby = hands.remove(layout.workers);
        let workers = (COMMITTER + 1..)
            .zip(hands)
            .map(|(thread, hand)| Worker { hand, probe: Probe::new(&meters, thread) })
            .collect();
        let (port, caller) = port::ports(bell, &layout, Arc::clone(tree), &meters, recorder.is_some());
        recorder.iter_mut().for_each(|recorder| recorder.engine_failure = Arc::clone(&caller.commands.failure));
        let crew = crew::Crew::new(links, standby, &layout, Probe::new(&meters, COMMITTER));
        let committer = Committer::new(Ledger::new(Arc::clone(tree)), crew, port, recorder, layout);
        Self { committer, workers, caller }
    }
}

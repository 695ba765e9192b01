//! The committer and the workers as step functions: no threads, no clock and no I/O. Drivers call them.

mod committer;
mod crew;
mod division;
mod journal;
mod link;
mod port;
mod round;
mod survey;
mod worker;

use std::sync::Arc;
use std::time::Duration;

pub use committer::Committer;
pub use port::{CallerPort, CommandPort};
pub use worker::Worker;

use crate::QueueTree;
use crate::ledger::Ledger;
use crate::planner::Planner;
use crate::sync::Doorbell;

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
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub workers: usize,
    /// Proposals in one push of an undivided round.
    pub batch_size: usize,
    /// How long a worker may be silent before another thread redoes its work.
    pub patience: Duration,
    /// The batches of commands that may wait before a sender must. `None` is any number.
    pub command_capacity: Option<usize>,
    pub timing: Timing,
}

/// The parts of an engine, joined but not yet running.
pub struct Pipeline<const N: usize> {
    pub committer: Committer<N>,
    pub workers: Vec<Worker<N>>,
    pub caller: CallerPort,
}

impl<const N: usize> Pipeline<N> {
    pub fn new(tree: &Arc<QueueTree>, layout: Layout) -> Self {
        let bell = Arc::new(Doorbell::default());
        let hire = |_| {
            let (committer_end, worker_end) = link::link(Arc::clone(&bell));
            (committer_end, Worker::new(Planner::new(Arc::clone(tree)), worker_end))
        };
        let (links, mut workers): (Vec<_>, Vec<_>) = (0..=layout.workers).map(hire).unzip();
        let standby = workers.remove(layout.workers);
        let (port, caller) = port::ports(bell, layout.command_capacity, Arc::clone(tree));
        let crew = crew::Crew::new(links, standby, layout.patience);
        let committer = Committer::new(Ledger::new(Arc::clone(tree)), crew, port, layout);
        Self { committer, workers, caller }
    }
}

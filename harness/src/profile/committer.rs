//! The committer alone, on proposals that a planner has made beforehand.

use std::sync::Arc;
use std::time::Instant;

use heddle_engine::internals::{Lane, Ledger, Planner, Proposal, Snapshot};
use heddle_engine::{QueueTree, Ticket};

use crate::bench::shape::{Scenario, Shape};
use crate::bench::workload::Workload;

/// Proposals and events are handled in batches of this many, so that their buffers stay in cache as they do in use.
pub const BATCH: usize = 2048;
const RUNS: usize = 7;

/// The standard `burst`, stage by stage.
pub struct Burst {
    pub workload: Workload,
    tree: Arc<QueueTree>,
}

impl Default for Burst {
    fn default() -> Self {
        let workload = Workload::new(Shape::of(Scenario::Burst), None).expect("the workload is valid");
        Self { tree: Arc::new(workload.config.resolve().expect("the workload is valid")), workload }
    }
}

impl Burst {
    pub fn registered(&self) -> Ledger<2> {
        let mut ledger = Ledger::new(Arc::clone(&self.tree));
        ledger.execute(Ticket(0), self.workload.registration());
        ledger
    }

    pub fn asked(&self) -> Ledger<2> {
        let mut ledger = self.registered();
        ledger.execute(Ticket(1), self.workload.asks(&self.workload.apps));
        ledger
    }

    pub fn snapshot(&self) -> Snapshot<2> {
        let mut snapshot = Snapshot::default();
        self.asked().snapshot_all(&mut snapshot);
        snapshot
    }

    pub fn planner(&self, snapshot: &Snapshot<2>) -> Planner<2> {
        let mut planner = Planner::new(Arc::clone(&self.tree));
        planner.begin(snapshot, &Lane::default());
        planner
    }

    pub fn proposals(&self) -> Vec<Proposal> {
        let mut proposals = Vec::new();
        self.planner(&self.snapshot()).plan(&mut proposals, usize::MAX).expect_err("planning ends");
        proposals
    }
}

pub fn commit(ledger: &mut Ledger<2>, proposals: &[Proposal]) {
    for batch in proposals.chunks(BATCH) {
        batch.iter().for_each(|proposal| ledger.commit(proposal).expect("the proposals are the planner's own"));
        ledger.outbox.clear();
    }
}

/// The median of a few runs.
pub fn commits_per_sec() -> u64 {
    let burst = Burst::default();
    let proposals = burst.proposals();
    let mut times = [(); RUNS].map(|()| {
        let (mut ledger, start) = (burst.asked(), Instant::now());
        commit(&mut ledger, &proposals);
        start.elapsed()
    });
    times.sort_unstable();
    (proposals.len() as f64 / times[RUNS / 2].as_secs_f64()) as u64
}

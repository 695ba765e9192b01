//! Each stage of the pipeline alone, on the `burst` workload.

use std::sync::Arc;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use heddle_engine::internals::{Lane, Ledger, Planner, Proposal, Snapshot};
use heddle_engine::{Command, ContainerId, QueueTree, Ticket};
use heddle_harness::allocator;
use heddle_harness::bench::workload::{Scenario, Shape, Workload};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// Proposals and events are handled in batches of this many, so that their buffers stay in cache as they do in use.
const BATCH: usize = 2048;

struct Burst {
    workload: Workload,
    tree: Arc<QueueTree>,
}

impl Burst {
    fn registered(&self) -> Ledger<2> {
        let mut ledger = Ledger::new(Arc::clone(&self.tree));
        ledger.execute(Ticket(0), self.workload.registration());
        ledger
    }

    fn asked(&self) -> Ledger<2> {
        let mut ledger = self.registered();
        ledger.execute(Ticket(1), self.workload.asks(&self.workload.apps));
        ledger
    }

    fn planner(&self, snapshot: &Snapshot<2>) -> Planner<2> {
        let mut planner = Planner::new(Arc::clone(&self.tree));
        planner.begin(snapshot, &Lane::default());
        planner
    }

    fn committed(&self, proposals: &[Proposal]) -> Ledger<2> {
        let mut ledger = self.asked();
        commit(&mut ledger, proposals);
        ledger
    }
}

fn commit(ledger: &mut Ledger<2>, proposals: &[Proposal]) {
    for batch in proposals.chunks(BATCH) {
        batch.iter().for_each(|proposal| ledger.commit(proposal).expect("the proposals are the planner's own"));
        ledger.outbox.clear();
    }
}

/// Times `stage` on a fresh input, as so many `elements` a second.
fn time<T>(criterion: &mut Criterion, name: &str, elements: usize, fresh: impl Fn() -> T, stage: impl Fn(&mut T)) {
    let mut group = criterion.benchmark_group("stage");
    group.throughput(Throughput::Elements(elements as u64)).sample_size(20);
    group.bench_function(name, |bencher| bencher.iter_batched_ref(&fresh, &stage, BatchSize::PerIteration));
}

fn stages(criterion: &mut Criterion) {
    allocator::keep_freed_memory();
    let workload = Workload::new(Shape::of(Scenario::Burst), None).expect("the workload is valid");
    let burst = Burst { tree: Arc::new(workload.config.resolve().expect("the workload is valid")), workload };
    let (ledger, mut snapshot) = (burst.asked(), Snapshot::default());
    ledger.snapshot_all(&mut snapshot);
    let rows = snapshot.rows.len() + snapshot.nodes.len();
    let mut proposals = Vec::new();
    burst.planner(&snapshot).plan(&mut proposals, usize::MAX).expect_err("planning ends");
    let (apps, tasks) = (&burst.workload.apps, proposals.len());

    let unasked = || (burst.registered(), burst.workload.asks(apps));
    time(criterion, "take asks", apps.len(), unasked, |(ledger, asks)| ledger.execute(Ticket(1), std::mem::take(asks)));
    let unpublished = || (burst.asked(), Vec::with_capacity(rows), Vec::with_capacity(rows));
    time(criterion, "publish rows", rows, unpublished, |(ledger, rows, nodes)| ledger.publish(rows, nodes));
    time(
        criterion,
        "read rows",
        rows,
        || burst.planner(&Snapshot::default()),
        |planner| planner.begin(&snapshot, &Lane::default()),
    );
    let unplanned = || (burst.planner(&snapshot), Vec::with_capacity(BATCH));
    time(criterion, "plan", tasks, unplanned, |(planner, batch)| {
        while planner.plan(batch, BATCH).is_ok() {
            batch.clear();
        }
    });
    time(criterion, "accept and apply", tasks, || burst.asked(), |ledger| commit(ledger, &proposals));
    time(
        criterion,
        "release",
        tasks,
        || burst.committed(&proposals),
        |ledger| {
            // A fresh ledger numbers its containers from 0.
            for first in (0..tasks).step_by(BATCH) {
                let batch = (first..tasks.min(first + BATCH)).map(|id| ContainerId(id as u64));
                ledger.execute(Ticket(2), vec![Command::Release(batch.collect())]);
                ledger.outbox.clear();
            }
            assert_eq!(ledger.fullness(), 0.0);
        },
    );
}

criterion_group!(benches, stages);
criterion_main!(benches);

//! Each scenario through the public API, on the clock that `heddle bench` uses.

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use heddle_engine::{Driver, Options};
use heddle_harness::allocator;
use heddle_harness::bench::record::Record;
use heddle_harness::bench::run::run;
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::workload::Workload;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn whole(criterion: &mut Criterion) {
    allocator::keep_freed_memory();
    for scenario in [Scenario::Burst, Scenario::Churn, Scenario::Blocked, Scenario::Locality, Scenario::Hotspot] {
        let workload = Workload::new(Shape::of(scenario), None).expect("the workload is valid");
        let mut group = criterion.benchmark_group(format!("{scenario:?}").to_lowercase());
        group
            .throughput(Throughput::Elements(workload.shape.tasks.into()))
            .sample_size(10)
            .sampling_mode(SamplingMode::Flat);
        for workers in [0, 1, 4] {
            let (options, mut record) = (Options::new(Driver::with_workers(workers)), Record::default());
            let mut once = || run(&workload, &options, &mut record).expect("the engine runs").elapsed;
            group.bench_function(format!("{workers} workers"), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| once()).sum())
            });
        }
    }
}

criterion_group!(benches, whole);
criterion_main!(benches);

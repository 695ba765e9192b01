//! What a resource manager does through the public API: calls from many threads, and recovery.

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use heddle_engine::*;
use heddle_harness::allocator;
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::workload::{Workload, WorkloadApp};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const THREADS: usize = 8;
const PER_CALL: usize = 50;
/// Each app's turns, of which all but the first give back what the one before got.
const TURNS: usize = 4;
const RECOVERED_PER_NODE: u64 = 100;

/// Asks for each app's containers in turn, and waits for them. Returns all that it got.
fn call_for(apps: &[WorkloadApp], heddle: &Handle) -> Vec<ContainerId> {
    let (mut all, mut masters) = (Vec::new(), vec![(0, Vec::new()); apps.len()]);
    for _ in 0..TURNS {
        for (app, (response_id, held)) in apps.iter().zip(&mut masters) {
            let mut call =
                Allocate::new(app.id, *response_id).ask(Ask::new(app.size, PER_CALL as u32)).release(held.drain(..));
            while held.len() < PER_CALL {
                let reply = heddle.allocate(call).wait().expect("the call is valid");
                held.extend(reply.allocated.iter().map(|container| container.id));
                (*response_id, call) = (reply.response_id, Allocate::new(app.id, reply.response_id));
            }
            all.extend_from_slice(held);
        }
    }
    all
}

fn callers(criterion: &mut Criterion) {
    allocator::keep_freed_memory();
    let workload = Workload::new(Shape::of(Scenario::Burst), None).expect("the workload is valid");
    let wanted = workload.apps.len() * TURNS * PER_CALL;
    let once = || {
        let mut engine = Engine::start(&workload.config, &Options::default()).expect("the engine starts");
        engine.run(workload.registration()).expect("the engine runs");
        let (heddle, start) = (engine.into_handle(), Instant::now());
        let parts = std::thread::scope(|scope| {
            let shares = workload.apps.chunks(workload.apps.len() / THREADS);
            let threads = Vec::from_iter(shares.map(|apps| scope.spawn(|| call_for(apps, &heddle))));
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().expect("a caller ends")))
        });
        let (elapsed, mut all) = (start.elapsed(), parts.concat());
        all.sort_unstable();
        all.dedup();
        let held: usize = heddle.usage().wait().expect("the engine runs").apps.iter().map(|app| app.containers).sum();
        assert_eq!((all.len(), held), (wanted, wanted / TURNS), "a container was lost, or given twice");
        elapsed
    };
    time(criterion, "8 callers, 50 containers a call", wanted as u64, once);
}

/// From the start of the engine until it has placed a new container beside the old ones.
fn recovery(criterion: &mut Criterion) {
    let workload = Workload::new(Shape::of(Scenario::Burst), None).expect("the workload is valid");
    let (nodes, apps) = (u64::from(workload.shape.nodes), workload.apps.len() as u64);
    let (submissions, registrations): (Vec<_>, Vec<_>) =
        workload.registration().into_iter().partition(|command| matches!(command, Command::Submit(_)));
    let once = || {
        let recovered = |command: &Command| match command {
            Command::Submit(app) => Command::Submit(app.clone().recovered()),
            other => other.clone(),
        };
        let mut batches = vec![[Command::Hold].into_iter().chain(submissions.iter().map(recovered)).collect()];
        // Each node registers by itself, as it would.
        batches.extend((0..).zip(&registrations).map(|(node, registration)| {
            let container = |n| {
                Container::new(ContainerId::new(0, n), AppId(n * 7919 % apps), NodeId(node), Resource::new(1024, 0))
            };
            let numbers = node * RECOVERED_PER_NODE..(node + 1) * RECOVERED_PER_NODE;
            vec![registration.clone(), Command::Recover(numbers.map(container).collect())]
        }));
        let (mut options, start) = (Options::default(), Instant::now());
        options.epoch = 1;
        let heddle = Engine::start(&workload.config, &options).expect("the engine starts").into_handle();
        batches
            .into_iter()
            .chain([vec![Command::Resume]])
            .for_each(|batch| _ = heddle.send(batch).expect("the engine runs"));
        let mut call = Allocate::new(AppId(0), 0).ask(Ask::new(Resource::new(1024, 1), 1));
        while let Some(reply) = heddle.allocate(call).wait().ok().filter(|reply| reply.allocated.is_empty()) {
            call = Allocate::new(AppId(0), reply.response_id);
        }
        let elapsed = start.elapsed();
        let held: usize = heddle.usage().wait().expect("the engine runs").apps.iter().map(|app| app.containers).sum();
        assert_eq!(held as u64, nodes * RECOVERED_PER_NODE + 1);
        elapsed
    };
    time(criterion, "recovery of 10,000 nodes and a million containers", nodes * RECOVERED_PER_NODE, once);
}

fn time(criterion: &mut Criterion, name: &str, containers: u64, once: impl Fn() -> Duration) {
    let mut group = criterion.benchmark_group("embedding");
    group.throughput(Throughput::Elements(containers)).sample_size(10).sampling_mode(SamplingMode::Flat);
    group.bench_function(name, |bencher| bencher.iter_custom(|runs| (0..runs).map(|_| once()).sum()));
}

criterion_group!(benches, callers, recovery);
criterion_main!(benches);

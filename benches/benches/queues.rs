//! The hand-off between two threads: the engine's ring beside crossbeam's `ArrayQueue`, through one benchmark body.

use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use crossbeam::queue::ArrayQueue;
use crossbeam::utils::Backoff;
use heddle_engine::internals::ring;

const CAPACITY: usize = 16;

/// As large as a proposal.
type Item = [u64; 3];

fn retry(mut attempt: impl FnMut() -> bool) {
    let backoff = Backoff::new();
    while !attempt() {
        backoff.snooze();
    }
}

/// `push` and `pop` each leave a buffer in their argument for the next batch.
fn hand_off(
    batches: u64,
    batch_size: u64,
    mut push: impl FnMut(&mut Vec<Item>) -> bool + Send,
    mut pop: impl FnMut(&mut Vec<Item>) -> bool,
) -> Duration {
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut batch = Vec::new();
            for _ in 0..batches {
                batch.clear();
                batch.extend((0..batch_size).map(|_| [1; 3]));
                retry(|| push(&mut batch));
            }
        });
        let (mut batch, mut received) = (Vec::new(), 0);
        for _ in 0..batches {
            retry(|| pop(&mut batch));
            received += batch.iter().map(|item| item[0]).sum::<u64>();
        }
        assert_eq!(received, batches * batch_size);
    });
    start.elapsed()
}

fn with_ring(batches: u64, batch_size: u64) -> Duration {
    let (mut producer, mut consumer) = ring(CAPACITY);
    hand_off(batches, batch_size, |batch| producer.push(batch), |batch| consumer.pop(batch))
}

/// A second queue brings the buffers back, as the ring's swap does.
fn with_array_queue(batches: u64, batch_size: u64) -> Duration {
    let (full, spent) = (ArrayQueue::new(CAPACITY), ArrayQueue::new(2 * CAPACITY));
    let push = |batch: &mut Vec<Item>| {
        let refused = full.push(std::mem::take(batch)).err();
        let pushed = refused.is_none();
        *batch = refused.or_else(|| spent.pop()).unwrap_or_default();
        pushed
    };
    let pop = |batch: &mut Vec<Item>| full.pop().map(|next| spent.push(std::mem::replace(batch, next))).is_some();
    hand_off(batches, batch_size, push, pop)
}

fn queues(criterion: &mut Criterion) {
    for batch_size in [1, 128] {
        let mut group = criterion.benchmark_group(format!("hand-off of {batch_size}"));
        group.throughput(Throughput::Elements(batch_size)).sample_size(20);
        group.bench_function("ring", |bencher| bencher.iter_custom(|batches| with_ring(batches, batch_size)));
        group.bench_function("ArrayQueue", |bencher| {
            bencher.iter_custom(|batches| with_array_queue(batches, batch_size))
        });
    }
}

criterion_group!(benches, queues);
criterion_main!(benches);

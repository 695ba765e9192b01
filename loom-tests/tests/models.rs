//! One claim for each model. `scripts/loom` also weakens an ordering under each, to show that it can fail.
#![cfg(loom)]

use std::sync::Arc;
use std::time::Duration;

use heddle_engine::internals::{Doorbell, Pipeline, ring};
use heddle_engine::*;
use heddle_loom_tests::*;
use loom::sync::atomic::{AtomicBool, Ordering};
use loom::thread;

/// Steps the committer, `tick` apart, until it has settled. Returns the placements.
fn commit_until_settled(pipeline: &mut Pipeline<2>, tick: Duration) -> Vec<(u64, u64)> {
    let (mut placed, mut now) = (Vec::new(), Duration::ZERO);
    while !pipeline.caller.is_settled() {
        now += tick;
        if !pipeline.committer.step(now) {
            thread::yield_now();
        }
        placed.extend(placements(pipeline.caller.receive().into_iter().flatten()));
    }
    placed
}

/// Runs the next worker on a thread, for this many steps that find work.
fn spawn_worker(pipeline: &mut Pipeline<2>, steps: usize) -> thread::JoinHandle<()> {
    let mut worker = Box::new(pipeline.workers.remove(0));
    thread::spawn(move || {
        for _ in 0..steps {
            while !worker.step() {
                thread::yield_now();
            }
        }
    })
}

#[test]
fn the_proposal_ring_keeps_every_value_in_order_when_full_and_across_the_wrap() {
    check(4, || {
        let (mut producer, mut consumer) = ring::<u32>(2);
        let pusher = thread::spawn(move || {
            for mut value in 1..=4 {
                while !producer.push(&mut value) {
                    thread::yield_now();
                }
            }
        });
        for expected in 1..=4 {
            let mut value = 0;
            while !consumer.pop(&mut value) {
                thread::yield_now();
            }
            assert_eq!(value, expected);
        }
        pusher.join().unwrap();
        assert!(!consumer.pop(&mut 0));
    });
}

#[test]
fn a_worker_sees_each_published_snapshot_whole() {
    check(3, || {
        let mut pipeline = pipeline(1);
        // Each job is taken, proposes one container, and ends.
        let worker = spawn_worker(&mut pipeline, 6);
        for id in [1, 2] {
            pipeline.caller.commands.send([node(id, 1)].into_iter().chain(app(id, 1)).collect());
            assert_eq!(commit_until_settled(&mut pipeline, Duration::ZERO), [(id, id)]);
        }
        worker.join().unwrap();
        assert_eq!(pipeline.caller.stats().rejected(), 0);
    });
}

/// Gives one lane to a worker and, as if that one were silent, to a second. Both then propose at once.
fn race(commands: Vec<Command>) -> Vec<(u64, u64)> {
    let (mut pipeline, later) = (pipeline(2), 2 * PATIENCE);
    pipeline.caller.commands.send(commands);
    for now in [Duration::ZERO, later] {
        while pipeline.committer.step(now) {}
    }
    let mut placed = placements(pipeline.caller.receive().into_iter().flatten());
    let workers = [(); 2].map(|()| spawn_worker(&mut pipeline, 2));
    // Either worker's first batch may be committed now, or after both have sent theirs.
    pipeline.committer.step(later);
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    // Neither worker ever ends its job, so the committer has to finish the round without them.
    placed.extend(commit_until_settled(&mut pipeline, later));
    let stats = pipeline.caller.stats();
    assert_eq!((stats.accepted, stats.rejected()), (1, 1), "both proposed, and one lost");
    placed
}

#[test]
fn two_workers_racing_for_one_node_place_one_container() {
    check(3, || assert_eq!(race([node(1, 1)].into_iter().chain(app(1, 1)).chain(app(2, 1)).collect()), [(1, 1)]));
}

#[test]
fn two_workers_racing_for_one_ask_place_one_container() {
    check(3, || assert_eq!(race([node(1, 4), node(2, 4)].into_iter().chain(app(1, 1)).collect()), [(1, 1)]));
}

#[test]
fn a_parked_thread_is_always_woken() {
    check(4, || {
        let (bell, work) = (Arc::new(Doorbell::default()), Arc::new([(); 2].map(|()| AtomicBool::new(false))));
        let ringers = [0, 1].map(|index| {
            let (bell, work) = (Arc::clone(&bell), Arc::clone(&work));
            thread::spawn(move || {
                work[index].store(true, Ordering::Relaxed);
                bell.ring();
            })
        });
        let all_done = || work.iter().all(|done| done.load(Ordering::Relaxed));
        while !all_done() {
            bell.sleep(None, all_done);
        }
        drop(ringers);
    });
}

#[test]
fn shutdown_drains_what_was_sent_and_stops_every_thread() {
    check(2, || {
        let mut options = Options::new(Driver::Threads { workers: 1 });
        options.pin = false;
        let engine = Engine::start(&config(), &options).unwrap();
        engine.send([node(1, 1)].into_iter().chain(app(1, 2)).collect()).unwrap();
        assert_eq!(placements(engine.shutdown().unwrap()), [(1, 1)]);
    });
}

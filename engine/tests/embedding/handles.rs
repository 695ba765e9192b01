use std::collections::HashSet;
use std::pin::pin;
use std::sync::mpsc::channel;
use std::task::{Context, Waker};

use heddle_engine::*;

use crate::common::*;
use crate::options;

#[test]
fn eight_threads_that_each_allocate_fifty_at_a_time_lose_nothing() {
    for driver in DRIVERS {
        let heddle = start(&one_queue(), driver).into_handle();
        heddle.send((0..100).map(|id| node(id, 64)).collect()).unwrap();
        let master = |app: AppId| {
            heddle.submit(App::new(app, "a", "u")).wait().unwrap();
            let (mut all, mut held, mut response_id) = (Vec::new(), Vec::new(), 0);
            for _ in 0..100 {
                let mut call = Allocate::new(app, response_id).ask(Ask::new(gb(1), 50)).release(held.drain(..));
                while held.len() < 50 {
                    let reply = heddle.allocate(call).wait().unwrap();
                    held.extend(reply.allocated.iter().map(|container| container.id));
                    (response_id, call) = (reply.response_id, Allocate::new(app, reply.response_id));
                }
                all.extend_from_slice(&held);
            }
            all
        };
        let all: Vec<ContainerId> = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..8).map(|app| scope.spawn(move || master(AppId(app)))));
            threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
        });
        assert_eq!((all.len(), HashSet::<_>::from_iter(&all).len()), (40_000, 40_000), "{driver:?}");
        assert!(
            heddle.usage().wait().unwrap().apps.iter().all(|app| (app.containers, app.pending) == (50, Resource::ZERO))
        );
    }
}

#[test]
fn a_call_is_answered_though_nobody_reads_the_events() {
    for driver in DRIVERS {
        let engine = start(&one_queue(), driver);
        let heddle = engine.handle();
        heddle.send((0..2000).map(|id| node(id, 64)).chain([submit(1, "a", "u")]).collect()).unwrap();
        let reply = heddle.allocate(Allocate::new(AppId(1), 0).ask(Ask::new(gb(1), 100_000))).wait().unwrap();
        assert!(reply.allocated.len() < 100_000 && heddle.why(AppId(1)).wait().unwrap().is_some());
        assert_eq!(allocated(&engine.shutdown().unwrap()).len(), 100_000);
    }
}

#[test]
fn a_call_that_waits_bars_another_and_fails_if_its_app_ends() {
    let mut engine = start(&one_queue(), Driver::Inline);
    let mut call = Allocate::new(AppId(1), 0).ask(Ask::new(gb(1), 1));
    call.waits = true;
    let commands =
        [submit(1, "a", "u"), Command::Allocate(call.clone()), Command::Allocate(call), Command::Finish(AppId(1))];
    assert_eq!(
        refusals(&engine.run(commands.into()).unwrap()),
        [(2, Refusal::CallInProgress), (1, Refusal::UnknownApp)]
    );
}

#[test]
fn nodes_and_usage_show_containers_reservations_and_demand_apart() {
    let parent = open_queue("p", 100.0).with_children([capped_queue("a", 75.0), open_queue("b", 25.0)]);
    let heddle = start(&Config::new([parent]), Driver::Inline).into_handle();
    heddle.send(vec![node(2, 8), node(1, 8), submit(1, "a", "u"), submit(2, "b", "v")]).unwrap();
    for (app, memory_gb, count) in [(1, 5, 2), (2, 4, 3)] {
        heddle.allocate(Allocate::new(AppId(app), 0).ask(Ask::new(gb(memory_gb), count))).wait().unwrap();
    }
    let (nodes, usage) = (heddle.nodes().wait().unwrap(), heddle.usage().wait().unwrap());
    let node = |own: &NodeStatus| (own.node.id.0, own.free.memory_mb(), own.containers, own.reserved_for);
    assert_eq!(Vec::from_iter(nodes.iter().map(node)), [(1, 3072, 1, None), (2, 3072, 1, Some(AppId(2)))]);
    let gigabytes = |path| {
        let own = usage.queue(path).unwrap();
        [own.used, own.reserved, own.pending, own.guarantee, own.maximum].map(|amount| amount.memory_mb() / 1024)
    };
    assert_eq!(
        ["root.p", "root.p.a", "root.p.b"].map(gigabytes),
        [[10, 4, 12, 16, 16], [10, 0, 0, 12, 12], [0, 4, 12, 4, 16]]
    );
    assert_eq!(usage.app(AppId(1)).map(|app| (app.containers, app.user.as_str())), Some((2, "u")));
    assert!(matches!(heddle.why(AppId(3)).wait(), Err(Error::Refused(Refusal::UnknownApp))));
}

#[test]
fn a_task_that_awaits_events_is_woken_by_another_threads_call() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        // A future that is dropped has taken nothing.
        assert!(pin!(engine.next_events()).poll(&mut Context::from_waker(Waker::noop())).is_pending());
        let heddle = engine.handle();
        let reader = std::thread::spawn(move || {
            let mut placed = 0;
            while placed < 500 {
                placed += allocated(&Vec::from_iter(pollster::block_on(engine.next_events()).unwrap())).len();
            }
        });
        (0..500).for_each(|id| _ = heddle.send(vec![node(id, 1), submit(id, "a", "u"), ask(id, 1, 1)]).unwrap());
        reader.join().unwrap();
    }
}

#[test]
fn once_a_thread_has_died_every_call_fails_with_the_cause_and_none_hangs() {
    let is_the_fault = |error: Option<Error>| matches!(error, Some(Error::Died(cause)) if cause == "planted fault");
    for driver in DRIVERS {
        let mut options = options(driver);
        options.policy =
            Policy::default().scorer(|request, _| if request.app.0 == 0 { panic!("planted fault") } else { 0.0 });
        let mut engine = Engine::start(&one_queue(), &options).unwrap();
        let (heddle, (started, have_started)) = (engine.handle(), channel());
        heddle.send(vec![node(1, 8), submit(0, "a", "u")]).unwrap();
        std::thread::scope(|scope| {
            let reader = scope
                .spawn(|| std::iter::repeat_with(|| pollster::block_on(engine.next_events()).err()).flatten().next());
            let callers = [0, 1, 2].map(|kind| {
                let (heddle, started) = (&heddle, started.clone());
                let call = move || match kind {
                    0 => heddle.send(Vec::new()).and_then(|_| heddle.nodes().wait()).err(),
                    1 => heddle.release([]).wait().err(),
                    _ => pollster::block_on(heddle.why(AppId(0)).into_future()).err(),
                };
                scope.spawn(move || std::iter::repeat_with(call).inspect(|_| _ = started.send(())).flatten().next())
            });
            (0..50).for_each(|_| have_started.recv().unwrap());
            heddle.send(vec![ask(0, 1, 1)]).unwrap();
            assert!(
                callers.into_iter().chain([reader]).all(|thread| is_the_fault(thread.join().unwrap())),
                "{driver:?}"
            );
        });
        assert!(is_the_fault(heddle.allocate(Allocate::new(AppId(0), 0)).wait().err()));
        assert!(is_the_fault(engine.send(Vec::new()).err()) && is_the_fault(engine.recv().err()));
        assert!(is_the_fault(engine.shutdown().err()) && is_the_fault(heddle.usage().wait().err()));
    }
}

#[test]
fn a_call_that_is_overtaken_by_the_engines_end_says_so() {
    for driver in DRIVERS {
        let engine = start(&one_queue(), driver);
        let heddle = engine.handle();
        let pending = Vec::from_iter((0..200).map(|id| heddle.add_node(machine(id, 1))));
        drop(engine);
        assert!(pending.into_iter().all(|answer| matches!(answer.wait(), Ok(()) | Err(Error::Stopped))));
        assert!(matches!(heddle.nodes().wait(), Err(Error::Stopped)));
    }
}

#[test]
fn an_exact_size_is_not_rounded_and_a_blacklist_is_replaced_whole() {
    let mut engine = start(&one_queue(), Driver::Inline);
    let exact = |memory_mb| Command::Ask(AppId(1), Ask::new(Resource::new(memory_mb, 1), 1).exact());
    let bar = |name: &str| Command::Blacklist(AppId(1), vec![name.into()]);
    let events = engine
        .run(vec![node(1, 16), node(2, 16), submit(1, "a", "u"), bar("n2"), bar("n1"), exact(0), exact(9000)])
        .unwrap();
    assert_eq!(refusals(&events), [(5, Refusal::EmptySize)]);
    assert_eq!(Vec::from_iter(allocated(&events).iter().map(|own| (own.node.0, own.size.memory_mb()))), [(2, 9000)]);
}

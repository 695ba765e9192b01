//! What the public API promises about batches, back-pressure, holding and stopping.

mod common;

use std::time::Duration;

use common::*;
use heddle_engine::*;

#[test]
fn a_batch_takes_effect_together_before_anything_is_placed() {
    for driver in DRIVERS {
        let mut engine = start(&Config::new([open_queue("a", 50.0), open_queue("b", 50.0)]), driver);
        let events = engine
            .run(vec![node(1, 10), submit(1, "a", "u"), ask(1, 1, 10), submit(2, "b", "u"), ask(2, 1, 10)])
            .unwrap();
        assert_eq!((count_for(&events, 1), count_for(&events, 2)), (5, 5));
    }
}

#[test]
fn held_placement_still_answers_commands_and_resumes() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        let events = engine.run(vec![Command::Hold, node(1, 4), submit(1, "a", "u"), ask(1, 1, 9)]).unwrap();
        assert!(matches!(
            events[..],
            [Event::Accepted { .. }, Event::Activated(AppId(1)), Event::Applied(_), Event::Settled]
        ));
        assert_eq!(count_for(&engine.run(vec![Command::Resume]).unwrap(), 1), 4);
        assert!(engine.recv().unwrap().is_none());
    }
}

#[test]
fn a_refused_command_names_its_place_and_spoils_nothing_else() {
    let parent = |name| open_queue(name, 50.0).with_children([open_queue("twin", 100.0)]);
    let mut engine = start(&Config::new([parent("p"), parent("q")]), Driver::Inline);
    let sized = |size| Command::Ask(AppId(1), Ask::new(size, 1));
    let too_much = |resource, asked, maximum| Some(Refusal::InvalidSize { resource, asked, maximum });
    let (commands, expected): (Vec<_>, Vec<_>) = [
        (node(1, 4), None),
        (node(1, 4), Some(Refusal::DuplicateNode)),
        (node(2, -1), Some(Refusal::InvalidCapacity)),
        (node(2, 1 << 40), Some(Refusal::InvalidCapacity)),
        (Command::RemoveNode(NodeId(2)), Some(Refusal::UnknownNode)),
        (submit(1, "twin", "u"), Some(Refusal::AmbiguousQueue)),
        (submit(1, "root.p", "u"), Some(Refusal::NotALeaf)),
        (submit(1, "none", "u"), Some(Refusal::UnknownQueue)),
        (ask(1, 1, 1), Some(Refusal::UnknownApp)),
        (submit(1, "root.p.twin", "u"), None),
        (submit(1, "root.q.twin", "u"), Some(Refusal::DuplicateApp)),
        (ask(1, 1, 2), None),
        (sized(gb(5)), too_much(0, 5120, 4096)),
        (sized(Resource::new(1024, 5)), too_much(1, 5, 4)),
        (sized(Resource::new(i64::MIN, 1)), too_much(0, i64::MIN, 4096)),
        (sized(gb(1).with(2, 1)), too_much(2, 1, 0)),
        (Command::Submit(App::new(AppId(2), "root.q.twin", "u").master(gb(1))), None),
        (ask(2, 1, 1), Some(Refusal::AwaitingMaster)),
        (Command::Release(vec![ContainerId(0), ContainerId(u64::MAX)]), None),
    ]
    .into_iter()
    .unzip();
    let events = engine.run(commands).unwrap();
    let expected: Vec<_> =
        expected.into_iter().enumerate().filter_map(|(index, refusal)| Some((index, refusal?))).collect();
    assert_eq!((refusals(&events), count_for(&events, 1), count_for(&events, 2)), (expected, 2, 1));
}

#[test]
fn an_app_that_loses_its_master_loses_everything_and_gets_a_new_one() {
    let mut engine = start(&one_queue(), Driver::Inline);
    let master = allocated(
        &engine.run(vec![node(1, 1), node(2, 3), Command::Submit(App::new(AppId(1), "a", "u").master(gb(1)))]).unwrap(),
    )[0];
    assert_eq!(count_for(&engine.run(vec![ask(1, 1, 9)]).unwrap(), 1), 3);
    let events = engine.run(vec![Command::RemoveNode(master.node)]).unwrap();
    assert_eq!(
        events.iter().filter(|event| matches!(event, Event::Released { cause: ReleaseCause::MasterLost, .. })).count(),
        3
    );
    assert!(matches!(allocated(&events)[..], [new] if new.is_master && new.id != master.id));
}

#[test]
fn a_caller_that_sends_without_reading_cannot_deadlock_and_loses_nothing() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        engine.send((0..2000).map(|id| node(id, 64)).collect()).unwrap();
        // Far more batches than the command queue holds, and far more events than the event ring does.
        let tickets: Vec<_> =
            (0..2000).map(|app| engine.send(vec![submit(app, "a", "u"), ask(app, 1, 50)]).unwrap()).collect();
        let events = engine.run(Vec::new()).unwrap();
        let applied: Vec<_> = events
            .iter()
            .filter_map(|event| if let Event::Applied(ticket) = event { Some(*ticket) } else { None })
            .collect();
        assert_eq!((&applied[1..=2000], allocated(&events).len()), (&tickets[..], 100_000));
    }
}

#[test]
fn a_reader_that_falls_behind_pauses_placement() {
    let mut engine = start(&one_queue(), Driver::Threads { workers: 1 });
    engine.send((0..5000).map(|id| node(id, 64)).chain([submit(1, "a", "u"), ask(1, 1, 300_000)]).collect()).unwrap();
    // Each send returns only once the committer has made room, so by the last it has taken many steps.
    (0..20_000).for_each(|_| _ = engine.send(Vec::new()).unwrap());
    let held = allocated(&engine.run(vec![Command::Hold]).unwrap()).len();
    assert!(held < 40_000, "{held} containers were placed with nobody reading");
    assert_eq!(held + allocated(&engine.run(vec![Command::Resume]).unwrap()).len(), 300_000);
}

#[test]
fn each_senders_batches_take_effect_once_and_in_its_order() {
    let mut engine = start(&one_queue(), Driver::Threads { workers: 2 });
    engine.run((0..100).map(|id| node(id, 64)).collect()).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let sender = engine.handle();
            scope.spawn(move || {
                for app in (thread..4000).step_by(8) {
                    sender.send(vec![submit(app, "a", "u")]).unwrap();
                    sender.send(vec![ask(app, 1, 1)]).unwrap();
                }
            });
        }
    });
    let events = engine.shutdown().unwrap();
    assert_eq!((refusals(&events), allocated(&events).len()), (Vec::new(), 4000));
}

#[test]
fn shutdown_carries_out_every_batch_that_got_a_ticket() {
    let engine = start(&one_queue(), Driver::Threads { workers: 1 });
    let (sender, (started, has_started)) = (engine.handle(), std::sync::mpsc::channel());
    let racer = std::thread::spawn(move || {
        (0..).take_while(|&id| sender.send(vec![node(id, 1)]).is_ok()).inspect(|_| _ = started.send(())).count()
    });
    has_started.recv().unwrap();
    let events = engine.shutdown().unwrap();
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Applied(_))).count(), racer.join().unwrap());
}

#[test]
fn a_sender_fails_once_the_engine_is_dropped() {
    for driver in DRIVERS {
        let sender = start(&one_queue(), driver).handle();
        assert!(matches!(sender.send(Vec::new()), Err(Error::Stopped)));
    }
}

#[test]
fn bad_options_are_refused() {
    let mut options = [Driver::Threads { workers: 0 }, Driver::Threads { workers: 65 }, Driver::Inline, Driver::Inline]
        .map(Options::new);
    (options[2].batch_size, options[3].patience) = (0, Duration::ZERO);
    assert!(options.iter().all(|options| matches!(Engine::start(&one_queue(), options), Err(Error::Options(_)))));
}

#[test]
fn threads_report_where_they_run() {
    let pinned = Engine::start(&one_queue(), &Options::new(Driver::Threads { workers: 3 })).unwrap();
    match pinned.pinning() {
        Pinning::Pinned { workers, .. } => assert_eq!(workers.len(), 3),
        other => assert!(*other == Pinning::Unavailable && !cfg!(target_os = "linux")),
    }
    assert_eq!(*start(&one_queue(), Driver::Threads { workers: 1 }).pinning(), Pinning::Off);
}

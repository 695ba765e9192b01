use std::time::Duration;

use heddle_engine::*;

use crate::common::*;

fn halves(mode: PreemptionMode, choice: VictimChoice) -> Config {
    let mut config = preempting([open_queue("a", 50.0), open_queue("b", 50.0)]);
    (config.preemption.mode, config.preemption.victim_choice) = (mode, choice);
    config
}

/// App 1 of `a` fills these nodes of 8 GB with containers of 1 GB, and then app 2 of `b` asks.
fn starve(engine: &mut Engine, nodes: u64, wanted: Command) -> Vec<Container> {
    let apps = [submit(1, "a", "u"), submit(2, "b", "v"), ask(1, 1, 999)];
    let held = allocated(&engine.run((0..nodes).map(|id| node(id, 8)).chain(apps).collect()).unwrap());
    engine.run(vec![wanted]).unwrap();
    held
}

fn notice(engine: &mut Engine, call: Allocate) -> Option<PreemptionNotice> {
    let reply = |event| if let Event::Replied { reply, .. } = event { Some(reply) } else { None };
    engine.run(vec![Command::Allocate(call)]).unwrap().into_iter().find_map(reply).unwrap().preemption.clone()
}

#[test]
fn the_newest_containers_are_warned_and_killed_after_the_wait() {
    for driver in DRIVERS {
        let mut engine = start_by_hand(&halves(PreemptionMode::Kill, VictimChoice::Order), driver);
        let held = starve(&mut engine, 1, ask(2, 1, 2));
        let events = tick(&mut engine, 1..=2);
        assert_eq!((warned(&events), victims(&events)), (vec![held[7].id, held[6].id], vec![]));
        let events = tick(&mut engine, 3..=3);
        assert_eq!((victims(&events), count_for(&events, 2), engine.stats().preempted), (vec![1, 1], 2, 2));
    }
}

#[test]
fn an_app_is_told_and_may_give_up_other_containers_instead() {
    let mut engine = start_by_hand(&halves(PreemptionMode::Kill, VictimChoice::Order), Driver::Inline);
    let held = starve(&mut engine, 1, ask(2, 1, 2));
    assert_eq!(notice(&mut engine, Allocate::new(AppId(1), 0)), None);
    tick(&mut engine, 1..=1);
    let told = notice(&mut engine, Allocate::new(AppId(1), 1)).unwrap();
    assert_eq!((told.containers, told.size, told.count), (vec![held[6].id, held[7].id], gb(1), 2));
    let mut call = Allocate::new(AppId(1), 2);
    call.release = vec![held[0].id, held[1].id];
    notice(&mut engine, call);
    assert_eq!((victims(&tick(&mut engine, 2..=20)), status(&mut engine).apps[1].pending), (vec![], 0));
}

#[test]
fn observing_reports_the_victims_and_touches_none() {
    let mut engine = start_by_hand(&halves(PreemptionMode::Observe, VictimChoice::Order), Driver::Inline);
    let held = starve(&mut engine, 1, ask(2, 1, 1));
    let events = tick(&mut engine, 1..=20);
    assert!(events.contains(&Event::WouldPreempt { container: held[7].id, app: AppId(1) }));
    assert!(warned(&events).is_empty() && victims(&events).is_empty());
}

#[test]
fn lazy_preemption_kills_only_where_the_room_is_used() {
    for (wanted, kills) in [(ask(2, 1, 2), 2), (pinned(2, 99, 1, 2), 0)] {
        let mut engine = start_by_hand(&halves(PreemptionMode::Lazy, VictimChoice::Order), Driver::Inline);
        starve(&mut engine, 1, wanted);
        let events = tick(&mut engine, 1..=20);
        assert_eq!((warned(&events).len(), victims(&events).len(), count_for(&events, 2)), (2, kills, kills));
    }
}

#[test]
fn fitting_kills_on_one_node_where_hadoops_order_kills_all_over() {
    let kills = |choice, wanted: Command| {
        let mut engine = start_by_hand(&halves(PreemptionMode::Kill, choice), Driver::Inline);
        starve(&mut engine, 8, wanted);
        let events = tick(&mut engine, 1..=30);
        (victims(&events).len(), count_for(&events, 2))
    };
    assert_eq!(kills(VictimChoice::Fit, ask(2, 8, 1)), (8, 1));
    assert_eq!(kills(VictimChoice::Fit, pinned(2, 3, 2, 1)), (2, 1));
    assert_eq!(kills(VictimChoice::Fit, pinned(2, 99, 2, 1)), (0, 0));
    assert_eq!(kills(VictimChoice::Order, ask(2, 8, 1)), (8, 0));
    assert!(matches!(kills(VictimChoice::Order, pinned(2, 99, 2, 1)), (10.., 0)));
}

#[test]
fn a_queue_of_higher_priority_makes_room_for_its_old_reservation() {
    for (is_on, placed) in [(true, 1), (false, 0)] {
        let (mut config, mut by_priority) =
            (halves(PreemptionMode::Kill, VictimChoice::Order), PriorityPreemption::default());
        (config.root.queue_order, config.root.children[1].priority) = (QueueOrder::PriorityUtilization, 1);
        by_priority.delay = Duration::from_secs(5);
        // Within this dead zone, nothing else takes from `a`.
        (config.preemption.by_priority, config.preemption.dead_zone) = (is_on.then_some(by_priority), 1.0);
        let mut engine = start_by_hand(&config, Driver::Inline);
        engine.run(vec![node(1, 8), node(2, 8), submit(1, "a", "u"), submit(2, "b", "v"), ask(1, 1, 10)]).unwrap();
        assert_eq!(reserved(&engine.run(vec![ask(2, 6, 1)]).unwrap()).len(), 1);
        assert_eq!(warned(&tick(&mut engine, 1..=4)), []);
        let events = tick(&mut engine, 5..=20);
        assert_eq!((victims(&events).len(), count_for(&events, 2)), (3 * placed, placed));
    }
}

#[test]
fn a_sleeping_engine_wakes_to_preempt() {
    let mut config = halves(PreemptionMode::Kill, VictimChoice::Order);
    (config.preemption.interval, config.preemption.wait) = (Duration::from_millis(5), Duration::from_millis(5));
    let mut engine = start(&config, Driver::Threads { workers: 2 });
    starve(&mut engine, 1, ask(2, 1, 2));
    for _ in 0..1000 {
        if engine.stats().preempted < 2 {
            engine.poll(Duration::from_millis(100)).unwrap();
        }
    }
    assert_eq!(engine.stats().preempted, 2);
}

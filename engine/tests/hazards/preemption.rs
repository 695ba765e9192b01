//! Preemption that takes too much, or never stops.

use std::collections::BTreeSet;
use std::time::Duration;

use heddle_engine::*;

use crate::ByHand;
use crate::common::*;

fn halves() -> Config {
    preempting([open_queue("a", 50.0), open_queue("b", 50.0)])
}

#[test]
fn a_guarantee_that_rounds_to_no_cores_loses_nothing_while_nobody_competes() {
    let mut config = preempting([open_queue("tiny", 1.0), open_queue("idle", 99.0)]);
    (config.calculator, config.preemption.within_queue) = (Calculator::Dominant, Some(WithinQueue::default()));
    let mut engine = start_by_hand(&config, Driver::Inline);
    assert_eq!(count_for(&engine.run(vec![node(1, 200), submit(1, "tiny", "u"), ask(1, 1, 99)]).unwrap(), 1), 64);
    assert_eq!(warned(&tick(&mut engine, 1..=10)), []);
    assert!(engine.stats().preemption_rounds > 0);
}

#[test]
fn nothing_is_taken_for_a_user_who_is_at_the_limit() {
    for (factor, kills) in [(0.2, 0), (1.0, 39)] {
        let mut config = halves();
        config.root.children[1].user_limit_factor = Some(factor);
        let mut engine = start_by_hand(&config, Driver::Inline);
        engine.run(vec![node(1, 100), submit(1, "a", "u"), submit(2, "b", "v"), ask(2, 1, 11), ask(1, 1, 99)]).unwrap();
        engine.run(vec![ask(2, 1, 99)]).unwrap();
        assert_eq!(victims(&tick(&mut engine, 1..=20)).len(), kills);
    }
}

#[test]
fn siblings_near_their_guarantees_do_not_kill_back_and_forth() {
    for (choice, driver) in [VictimChoice::Order, VictimChoice::Fit].into_iter().flat_map(|c| DRIVERS.map(|d| (c, d))) {
        let mut config = preempting(["a", "b", "c"].map(|name| QueueConfig::unlimited(name, Capacity::Weight(1.0))));
        config.preemption.victim_choice = choice;
        let mut engine = start_by_hand(&config, driver);
        engine.run(vec![node(1, 50), node(2, 50), submit(1, "a", "u"), ask(1, 1, 999)]).unwrap();
        engine.run(vec![submit(2, "b", "u"), submit(3, "c", "u"), ask(2, 1, 999), ask(3, 1, 999)]).unwrap();
        let victims = victims(&tick(&mut engine, 1..=20));
        assert!((65..=67).contains(&victims.len()) && victims.iter().all(|&app| app == 1), "{choice:?} {victims:?}");
        assert_eq!(self::victims(&tick(&mut engine, 21..=60)).len(), 0, "{choice:?}");
    }
}

#[test]
fn a_victim_that_ends_while_its_kill_is_planned_is_released_and_counted_once() {
    let mut config = halves();
    // Both selectors then pick the same containers.
    config.preemption.balancing_wait = Some(Duration::from_secs(2));
    let mut engine = ByHand::new(&config, 1);
    engine.run(vec![node(1, 8), submit(1, "a", "u"), submit(2, "b", "u"), ask(1, 1, 8)]);
    engine.run(vec![ask(2, 1, 2)]);
    let chosen = warned(&engine.at(1, 9));
    assert!(chosen.len() >= 2 && BTreeSet::from_iter(&chosen).len() == chosen.len());

    // One trip finds that containers are needed, and the second leaves the kills unseen by the committer.
    let mut events = engine.at(3, 2);
    assert!(victims(&events).is_empty());
    events = engine.run(vec![Command::Release(vec![chosen[0]])]);
    events.extend(engine.at(4, 9));
    let ends = |id| {
        events.iter().filter(|event| matches!(event, Event::Released { container, .. } if *container == id)).count()
    };
    let stats = engine.pipeline.caller.stats();
    assert_eq!((ends(chosen[0]), ends(chosen[1]), stats.spared), (1, 1, 1));
    assert_eq!(stats.preempted as usize, chosen.len() - 1);
    assert_eq!(count_for(&events, 2), 2);
}

#[test]
fn disable_preemption_protects_a_queue_and_its_children_and_lets_them_take() {
    let mut guarded = open_queue("a", 40.0).with_children([open_queue("kept", 50.0), open_queue("set_back", 50.0)]);
    (guarded.disable_preemption, guarded.children[1].disable_preemption) = (Some(true), Some(false));
    let config = preempting([guarded, open_queue("b", 60.0)]);
    let apps = || vec![node(1, 100), submit(1, "kept", "u"), submit(2, "set_back", "u"), submit(3, "b", "u")];
    for (first, then, lost) in [(vec![1, 2], 3, vec![2; 30]), (vec![3], 1, vec![3; 20])] {
        let mut engine = start_by_hand(&config, Driver::Inline);
        engine.run(apps().into_iter().chain(first.into_iter().map(|app| ask(app, 1, 100))).collect()).unwrap();
        engine.run(vec![ask(then, 1, if then == 1 { 20 } else { 60 })]).unwrap();
        assert_eq!(victims(&tick(&mut engine, 1..=20)), lost);
    }
}

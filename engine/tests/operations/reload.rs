use heddle_engine::*;

use crate::common::*;
use crate::{outcome, paths};

fn capped(a: f32) -> Config {
    Config::new([capped_queue("a", a), capped_queue("b", 100.0 - a)])
}

#[test]
fn a_reload_takes_effect_at_once_and_ends_no_container() {
    for driver in DRIVERS {
        let mut engine = start(&capped(75.0), driver);
        engine.run(vec![node(1, 8), submit(1, "a", "u"), submit(2, "b", "u"), ask(1, 1, 3), ask(2, 1, 9)]).unwrap();
        let events = engine.run(vec![reload(&capped(25.0)), ask(1, 1, 9)]).unwrap();
        assert_eq!([1, 2].map(|app| count_for(&events, app)), [0, 3]);
        assert!(!events.iter().any(|event| matches!(event, Event::Released { .. })));
    }
}

#[test]
fn a_refused_reload_names_each_fault_and_changes_nothing() {
    let mut engine = start(&capped(25.0), Driver::Inline);
    engine.run(vec![node(1, 8), submit(1, "a", "u")]).unwrap();
    let (before, mut new) = (engine.queues().clone(), one_queue());
    new.root.children[0].maximum_allocation = Some(Resource::new(2048, 4));
    let events = engine.run(vec![reload(&new), ask(1, 1, 9)]).unwrap();
    let [(0, Refusal::InvalidReload(errors))] = &refusals(&events)[..] else { panic!("{events:?}") };
    assert!(errors.0.len() == 2 && errors.to_string().contains("root.b cannot be removed"), "{errors}");
    assert!(count_for(&events, 1) == 2 && *engine.queues() == before);
}

#[test]
fn a_removed_queue_stays_until_its_last_app_ends() {
    let mut engine = start(&capped(50.0), Driver::Inline);
    engine.run(vec![node(1, 8), submit(1, "b", "u"), submit(2, "b", "u"), ask(1, 1, 2)]).unwrap();
    let mut new = one_queue();
    new.retired.insert("root.b".into());
    assert_eq!(count_for(&engine.run(vec![reload(&new), ask(1, 1, 2)]).unwrap(), 1), 0);
    assert_eq!(outcome(&mut engine, submit(3, "b", "u")), Err(Refusal::QueueStopped));
    assert_eq!(count_for(&engine.run(vec![Command::Move(AppId(1), "a".into())]).unwrap(), 1), 2);
    assert_eq!(paths(&engine), ["a", "b"]);
    engine.run(vec![Command::Finish(AppId(2))]).unwrap();
    assert_eq!(paths(&engine), ["a"]);
}

#[test]
fn a_stopped_queue_stays_stopped_until_a_reload_says_that_it_runs() {
    let (mut engine, mut config) = (start(&one_queue(), Driver::Inline), one_queue());
    for (id, state, is_taken) in
        [(1, Some(QueueState::Stopped), false), (2, None, false), (3, Some(QueueState::Running), true)]
    {
        config.root.children[0].state = state;
        engine.reload(&config).unwrap();
        assert_eq!(outcome(&mut engine, submit(id, "a", "u")).is_ok(), is_taken);
    }
}

#[test]
fn a_setting_that_needs_a_restart_is_kept_and_named() {
    let (mut engine, mut new) = (start(&one_queue(), Driver::Inline), one_queue());
    new.calculator = Calculator::Dominant;
    let events = engine.run(vec![reload(&new)]).unwrap();
    let Event::Reloaded(reloaded) = &events[0] else { panic!("{events:?}") };
    assert_eq!(reloaded.awaiting_restart, ["yarn.scheduler.capacity.resource-calculator"]);
    assert_eq!(engine.queues().config().calculator, Calculator::Memory);
}

use std::collections::HashSet;

use heddle_engine::*;

use crate::common::*;
use crate::{cause, gang, options};

fn successor(config: &Config, driver: Driver) -> Engine {
    let mut options = options(driver);
    (options.epoch, options.clock) = (1, Clock::Manual);
    Engine::start(config, &options).unwrap()
}

fn recovered(app: App) -> Command {
    Command::Submit(app.recovered())
}

#[test]
fn every_container_is_kept_past_every_limit_and_nothing_more_is_placed_until_they_hold() {
    let apps = || (1..=3).map(|id| App::new(AppId(id), "a", "u").master(gb(1)));
    let mut old = start(&one_queue(), Driver::Inline);
    let mut running =
        allocated(&old.run([node(1, 16)].into_iter().chain(apps().map(Command::Submit)).collect()).unwrap());
    running.extend(allocated(&old.run(vec![ask(1, 4, 3)]).unwrap()));

    let mut strict = QueueConfig::new("a", Capacity::Percent(50.0));
    (strict.maximum, strict.parallel_apps, strict.maximum_applications) = (strict.capacity, 1, Some(1));
    (strict.state, strict.maximum_allocation) = (Some(QueueState::Stopped), Some(gb(2)));
    for driver in DRIVERS {
        let mut new = successor(&Config::new([strict.clone(), open_queue("b", 50.0)]), driver);
        let reports = [node(1, 12), Command::Recover(running.clone()), Command::Recover(running.clone()), ask(3, 1, 1)];
        let events = new.run(apps().map(recovered).chain(reports).collect()).unwrap();
        assert_eq!((refusals(&events), allocated(&events), reserved(&events)), (vec![], vec![], vec![]));
        assert!(status(&mut new).apps.iter().all(|app| app.running));
        let node = new.handle().nodes().wait().unwrap().remove(0);
        assert_eq!((node.containers, node.free.memory_mb()), (6, -3072));
        assert!(allocated(&new.run(vec![release(&running[3..5])]).unwrap()).is_empty());
        assert_eq!(cause(&new, 3), WaitCause::QueueMaximum);
        assert_eq!(count_for(&new.run(vec![release(&running[5..])]).unwrap(), 3), 1);
    }
}

#[test]
fn no_id_comes_again_though_its_container_had_ended_before_the_restart() {
    let mut seen = HashSet::new();
    for epoch in [0, 1, u16::MAX] {
        let mut options = options(Driver::Inline);
        options.epoch = epoch;
        let mut engine = Engine::start(&one_queue(), &options).unwrap();
        // A late report of an old id must not end the new container in its slot.
        engine.run(vec![node(1, 8), submit(1, "a", "u")]).unwrap();
        for _ in 0..20 {
            let placed = allocated(&engine.run(vec![ask(1, 1, 8)]).unwrap());
            let stale = engine.run(vec![Command::Release(seen.iter().copied().collect())]).unwrap();
            assert!(!stale.iter().any(|event| matches!(event, Event::Released { .. })));
            assert!(placed.len() == 8 && placed.iter().all(|own| seen.insert(own.id)));
            engine.run(vec![release(&placed)]).unwrap();
        }
    }
}

#[test]
fn a_report_with_any_fault_changes_nothing() {
    let mut engine = successor(&one_queue(), Driver::Inline);
    let report = |epoch, node, memory_gb| {
        let sound = Container::new(ContainerId::new(0, 1), AppId(1), NodeId(1), gb(1));
        Command::Recover(vec![sound, Container::new(ContainerId::new(epoch, 2), AppId(1), NodeId(node), gb(memory_gb))])
    };
    let events =
        engine.run(vec![node(1, 8), submit(1, "a", "u"), report(1, 1, 1), report(0, 2, 1), report(0, 1, -1)]).unwrap();
    assert_eq!(
        refusals(&events),
        [(2, Refusal::EpochNotEarlier(1)), (3, Refusal::UnknownNode), (4, Refusal::InvalidCapacity)]
    );
    assert_eq!(engine.handle().nodes().wait().unwrap()[0].containers, 0);
}

#[test]
fn an_orphan_takes_its_room_until_it_is_released() {
    let (mut engine, orphan) =
        (successor(&one_queue(), Driver::Inline), Container::new(ContainerId::new(0, 5), AppId(9), NodeId(1), gb(8)));
    let events =
        engine.run(vec![node(1, 8), Command::Recover(vec![orphan]), submit(1, "a", "u"), ask(1, 1, 1)]).unwrap();
    assert!(
        events.contains(&Event::Orphaned { container: orphan.id, node: NodeId(1) }) && allocated(&events).is_empty()
    );
    assert_eq!(nodes_of(&engine.run(vec![release(&[orphan])]).unwrap()), [1]);
}

#[test]
fn a_recovered_gang_is_still_preempted_whole_under_its_old_ids() {
    let config = preempting([open_queue("a", 50.0), open_queue("b", 50.0)]);
    let members =
        allocated(&start(&config, Driver::Inline).run(vec![node(1, 8), submit(1, "a", "u"), gang(1, 1, 8)]).unwrap());
    let mut new = successor(&config, Driver::Inline);
    let apps = [recovered(App::new(AppId(1), "a", "u")), submit(2, "b", "v"), ask(2, 1, 1)];
    new.run([node(1, 8)].into_iter().chain(apps).chain([Command::Recover(members.clone())]).collect()).unwrap();
    let events = tick(&mut new, 1..=3);
    assert_eq!((warned(&events), victims(&events).len()), (members.iter().map(|own| own.id).collect(), 8));
    assert_eq!((count_for(&events, 2), count_for(&new.run(vec![release(&members)]).unwrap(), 2)), (0, 1));
}

use std::time::Duration;

use heddle_engine::*;

use crate::common::*;
use crate::{cause, gang};

fn cluster(config: &Config, driver: Driver, nodes: &[u64], apps: &[&str]) -> Engine {
    let mut engine = start_by_hand(config, driver);
    let apps = (1..).zip(apps).map(|(app, queue)| submit(app, queue, &format!("u{app}")));
    engine.run(nodes.iter().map(|&id| node(id, 8)).chain(apps).collect()).unwrap();
    engine
}

fn halves() -> Config {
    preempting([open_queue("a", 50.0), open_queue("b", 50.0)])
}

fn ends_of_gatherings(events: &[Event]) -> Vec<UnreserveCause> {
    events
        .iter()
        .filter_map(|event| if let Event::GatheringEnded { cause, .. } = event { Some(*cause) } else { None })
        .collect()
}

#[test]
fn two_gangs_that_each_need_most_of_the_cluster_run_one_after_the_other() {
    for driver in DRIVERS {
        let mut config = halves();
        config.preemption.mode = PreemptionMode::Off;
        let mut engine = cluster(&config, driver, &[1, 2], &["a", "b", "b"]);
        let events = engine.run(vec![gang(1, 1, 12), gang(2, 1, 12), gang(3, 1, 12)]).unwrap();
        let first = allocated(&events);
        assert!(first.len() == 12 && first.iter().all(|own| own.app == AppId(1) && own.gang == first[0].gang));
        assert_eq!(
            [2, 3].map(|app| cause(&engine, app)),
            [WaitCause::GangGathering(12), WaitCause::GangAwaitsTurn(12)]
        );
        assert!(allocated(&engine.run(vec![release(&first[..7])]).unwrap()).is_empty());
        assert_eq!(count_for(&engine.run(vec![release(&first[7..8])]).unwrap(), 2), 12);
    }
}

#[test]
fn a_gang_in_one_rack_passes_over_racks_that_are_too_small_and_its_further_containers_follow_it() {
    let mut engine = cluster(&one_queue(), Driver::Inline, &[1, 11, 12, 21], &["a", "a"]);
    let in_rack =
        |app, count, members| Command::Ask(AppId(app), Ask::new(gb(4), count).gang(Gang::of(members).in_one_rack()));
    let placed = allocated(&engine.run(vec![in_rack(1, 6, 3), in_rack(2, 5, 5)]).unwrap());
    assert!(placed.iter().all(|own| [11, 12].contains(&own.node.0)), "{placed:?}");
    assert_eq!(Vec::from_iter(placed.iter().map(|own| own.gang.is_some())), [true, true, true, false]);
    assert_eq!(cause(&engine, 2), WaitCause::GangTooLarge(5));
}

#[test]
fn a_gang_that_can_never_start_holds_up_nobody() {
    let config = Config::new([capped_queue("a", 50.0), open_queue("b", 50.0)]);
    let mut engine = cluster(&config, Driver::Inline, &[1, 2], &["a", "a", "b"]);
    let events = engine.run(vec![gang(1, 1, 9), ask(2, 1, 3), gang(3, 5, 4)]).unwrap();
    assert_eq!(
        (allocated(&events).len(), [1, 3].map(|app| cause(&engine, app))),
        (3, [9, 4].map(WaitCause::GangTooLarge))
    );
    assert_eq!(count_for(&engine.run(vec![node(3, 8)]).unwrap(), 1), 9);
}

#[test]
fn small_asks_do_not_starve_a_gang_of_whole_nodes_whichever_queue_they_are_in() {
    for (driver, queue) in DRIVERS.into_iter().zip(["a", "b", "b", "a"]) {
        let mut config = halves();
        config.preemption.mode = PreemptionMode::Off;
        let mut engine = cluster(&config, driver, &[1, 2, 3, 4], &["a", queue]);
        let mut running = allocated(&engine.run(vec![ask(2, 1, 10_000)]).unwrap());
        engine.run(vec![gang(1, 8, 3)]).unwrap();
        // Each round ends the oldest, so after 32 all that ran at the start have ended.
        let starts = (0..33).any(|_| {
            let events = engine.run(vec![release(&[running.remove(0)])]).unwrap();
            running.extend(allocated(&events));
            count_for(&events, 1) == 3
        });
        assert!(starts, "{driver:?}");
    }
}

#[test]
fn a_gathering_that_gains_nothing_lets_go_and_then_keeps_other_nodes() {
    let mut config = one_queue();
    config.gang_patience = Duration::from_secs(10);
    let mut engine = cluster(&config, Driver::Inline, &[1, 2], &["a", "a", "a"]);
    let held = allocated(&engine.run(vec![pinned(1, 1, 1, 1), pinned(1, 2, 4, 1)]).unwrap());
    let events = engine.run(vec![gang(2, 8, 1), ask(3, 7, 1)]).unwrap();
    assert!(allocated(&events).is_empty() && events.contains(&Event::Due(Duration::from_secs(10))));
    let events = tick(&mut engine, 1..=10);
    assert_eq!((ends_of_gatherings(&events), count_for(&events, 3)), (vec![UnreserveCause::TimedOut], 1));
    engine.run(vec![Command::Finish(AppId(3))]).unwrap();
    assert_eq!(cause(&engine, 2), WaitCause::GangResting(1));
    assert!(
        tick(&mut engine, 11..=20)
            .iter()
            .any(|event| matches!(event, Event::Gathering(own) if own.nodes == [NodeId(2)]))
    );
    assert_eq!(nodes_of(&engine.run(vec![release(&held[1..])]).unwrap()), [2]);
}

#[test]
fn a_gang_is_warned_and_killed_whole_and_does_not_win_its_room_back() {
    for (mode, choice) in [
        (PreemptionMode::Kill, VictimChoice::Order),
        (PreemptionMode::Kill, VictimChoice::Fit),
        (PreemptionMode::Lazy, VictimChoice::Order),
    ] {
        let mut config = halves();
        (config.preemption.mode, config.preemption.victim_choice) = (mode, choice);
        let mut engine = cluster(&config, Driver::Threads { workers: 2 }, &[1, 2], &["a", "b"]);
        let members = Vec::from_iter(allocated(&engine.run(vec![gang(1, 1, 16)]).unwrap()).iter().map(|own| own.id));
        engine.run(vec![Command::Launch(members.clone()), ask(2, 1, 1)]).unwrap();
        let events = tick(&mut engine, 1..=3);
        assert_eq!((warned(&events).len(), victims(&events)), (16, vec![1; 16]), "{mode:?} {choice:?}");
        let events =
            [engine.run(vec![gang(1, 1, 16), Command::Release(members)]).unwrap(), tick(&mut engine, 4..=60)].concat();
        assert_eq!((count_for(&events, 1), count_for(&events, 2), victims(&events)), (0, 1, vec![]));
        assert_eq!(count_for(&engine.run(vec![Command::Finish(AppId(2))]).unwrap(), 1), 16);
    }
}

#[test]
fn preemption_empties_the_nodes_of_a_gang_within_its_guarantee() {
    for choice in [VictimChoice::Order, VictimChoice::Fit] {
        let mut config = halves();
        config.preemption.victim_choice = choice;
        let mut engine = cluster(&config, Driver::Inline, &[1, 2, 3, 4], &["a", "b"]);
        engine.run(vec![ask(1, 1, 28)]).unwrap();
        engine.run(vec![gang(2, 8, 2), ask(1, 1, 999)]).unwrap();
        let events = tick(&mut engine, 1..=30);
        assert_eq!((count_for(&events, 2), victims(&events).len()), (2, 14), "{choice:?}");
    }
}

#[test]
fn nothing_is_killed_for_a_gang_beyond_its_guarantee_and_it_yields_to_a_starved_queue() {
    let mut engine = cluster(&halves(), Driver::Inline, &[1, 2], &["a", "b"]);
    let running = allocated(&engine.run(vec![ask(1, 1, 12)]).unwrap());
    engine.run(vec![gang(2, 1, 14)]).unwrap();
    assert_eq!((victims(&tick(&mut engine, 1..=9)), cause(&engine, 2)), (vec![], WaitCause::GangGathering(14)));
    assert!(allocated(&engine.run(vec![release(&running[..8]), ask(1, 1, 4)]).unwrap()).is_empty());
    let events = tick(&mut engine, 10..=10);
    assert_eq!((ends_of_gatherings(&events), count_for(&events, 1)), (vec![UnreserveCause::Preempted], 4));
}

#[test]
fn a_gang_that_makes_no_sense_is_refused_and_an_outside_commit_cannot_split_one() {
    let mut engine = cluster(&one_queue(), Driver::Inline, &[1], &["a"]);
    let asks = [
        Ask::new(gb(1), 2).gang(Gang::of(3)),
        Ask::new(gb(1), 2).gang(Gang::of(0)),
        Ask::tasks(gb(1), vec![]).gang(Gang::of(1)),
    ];
    let events = engine.run(asks.map(|ask| Command::Ask(AppId(1), ask)).into()).unwrap();
    assert_eq!(refusals(&events), [0, 1, 2].map(|index| (index, Refusal::InvalidGang)));
    engine.run(vec![Command::Hold, gang(1, 1, 2)]).unwrap();
    let one = CommitRequest { placement: Some(Placement::new(AppId(1), NodeId(1), gb(1))), release: Vec::new() };
    let answer = engine.handle().call(Command::Commit(one)).wait();
    assert!(matches!(answer, Err(Error::Refused(Refusal::Rejected(Rejection::PartOfGang)))));
}

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use heddle_engine::*;

use crate::common::*;
use crate::{cause, gang, options};

fn start_with(config: &Config, driver: Driver, policy: Policy) -> Engine {
    let mut options = options(driver);
    (options.policy, options.clock) = (policy, Clock::Manual);
    Engine::start(config, &options).unwrap()
}

fn with_gpu(id: u64, model: &str) -> Command {
    Command::AddNode(machine(id, 8).attribute("gpu", model))
}

#[test]
fn an_ask_gets_only_nodes_with_the_attributes_that_it_requires_and_wakes_when_one_gains_them() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        let wanting =
            |app, models: &[&str]| Command::Ask(AppId(app), Ask::new(gb(8), 2).requires("gpu", models.iter().copied()));
        let nodes = [node(1, 8), with_gpu(2, "a100"), with_gpu(3, "h100"), with_gpu(4, "t4")];
        let apps = [submit(1, "a", "u"), wanting(1, &["b200"]), submit(2, "a", "u"), wanting(2, &["h100", "a100"])];
        let events = engine.run([nodes, apps].concat()).unwrap();
        assert_eq!(
            (nodes_of(&events), reserved(&events), cause(&engine, 1)),
            (vec![2, 3], vec![], WaitCause::NoNodeMatches)
        );
        let upgrade = Command::SetAttributes(NodeId(4), [("gpu".into(), "b200".into())].into());
        assert_eq!(
            (nodes_of(&engine.run(vec![upgrade]).unwrap()), cause(&engine, 1)),
            (vec![4], WaitCause::NoNodeFits)
        );
    }
}

#[test]
fn a_filter_bars_containers_reservations_and_gangs_and_its_wait_is_explained() {
    for driver in DRIVERS {
        let own_nodes = Policy::default().filter(|request, node| node.id.0 % 10 == request.app.0);
        let mut engine = start_with(&one_queue(), driver, own_nodes);
        let apps = (1..=3).map(|app| submit(app, "a", "u"));
        let commands = [1, 2, 11, 12].map(|id| node(id, 8)).into_iter().chain(apps);
        let events = engine.run(commands.chain([gang(1, 4, 4), ask(2, 5, 3), ask(3, 1, 1)]).collect()).unwrap();
        let placed = [allocated(&events), reserved(&events)].concat();
        assert!(placed.len() == 7 && placed.iter().all(|own| own.node.0 % 10 == own.app.0), "{placed:?}");
        assert_eq!(cause(&engine, 3), WaitCause::NoNodeMatches);
    }
}

#[test]
fn preemption_makes_room_only_on_nodes_that_the_filter_allows() {
    let mut config = preempting([open_queue("a", 50.0), open_queue("b", 50.0)]);
    config.preemption.victim_choice = VictimChoice::Fit;
    let policy = Policy::default().filter(|request, node| request.app.0 == 1 || node.id.0 == 2);
    let mut engine = start_with(&config, Driver::Threads { workers: 1 }, policy);
    engine
        .run((0..4).map(|id| node(id, 8)).chain([submit(1, "a", "u"), submit(2, "b", "v"), ask(1, 1, 32)]).collect())
        .unwrap();
    engine.run(vec![ask(2, 4, 1)]).unwrap();
    let events = tick(&mut engine, 1..=9);
    assert_eq!((victims(&events).len(), nodes_of(&events)), (4, vec![2]));
}

#[test]
fn a_scorer_that_packs_fills_one_node_before_the_next_even_one_call_at_a_time() {
    let fullest =
        |_: &Request, own: &Candidate<'_>| if own.node.id.0 == 0 { f64::NAN } else { -own.free.memory_mb() as f64 };
    for driver in DRIVERS {
        let mut engine =
            start_with(&one_queue(), driver, Policy::default().scorer(fullest).candidates(3.try_into().unwrap()));
        engine.run((0..50).map(|id| node(id, 4)).chain([submit(1, "a", "u")]).collect()).unwrap();
        let nodes = Vec::from_iter((0..12).flat_map(|_| nodes_of(&engine.run(vec![ask(1, 1, 1)]).unwrap())));
        assert_eq!(nodes, [1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3], "{driver:?}");
    }
}

#[test]
fn a_scorer_sees_a_gangs_members_and_picks_its_rack() {
    let apart = |_: &Request, own: &Candidate<'_>| own.node.id.0 as f64 - f64::from(100 * own.members);
    let mut engine = start_with(&one_queue(), Driver::Inline, Policy::default().scorer(apart));
    let ask = Command::Ask(AppId(1), Ask::new(gb(1), 3).gang(Gang::of(3).in_one_rack()));
    let events =
        engine.run([1, 2, 11, 12].map(|id| node(id, 8)).into_iter().chain([submit(1, "a", "u"), ask]).collect());
    assert_eq!(nodes_of(&events.unwrap()), [12, 11, 12]);
}

#[test]
fn a_policy_runs_on_the_workers_and_on_several_at_once() {
    let threads = Arc::new(Mutex::new(HashSet::new()));
    let seen = Arc::clone(&threads);
    let mut options = options(Driver::Threads { workers: 2 });
    options.patience = Duration::from_secs(60);
    options.policy = Policy::default().scorer(move |_, _| {
        seen.lock().unwrap().insert(std::thread::current().name().unwrap().to_owned());
        0.0
    });
    let mut engine = Engine::start(&Config::new([open_queue("a", 50.0), open_queue("b", 50.0)]), &options).unwrap();
    engine.run((0..64).map(|id| node(id, 64)).chain([submit(1, "a", "u"), submit(2, "b", "v")]).collect()).unwrap();
    assert!((0..200).all(|_| allocated(&engine.run(vec![ask(1, 1, 1)]).unwrap()).len() == 1));
    assert_eq!(allocated(&engine.run(vec![ask(1, 1, 1000), ask(2, 1, 1000)]).unwrap()).len(), 2000);
    assert_eq!(*threads.lock().unwrap(), ["heddle-work-0", "heddle-work-1"].map(String::from).into());
}

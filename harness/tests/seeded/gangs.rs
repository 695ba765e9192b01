//! The random worlds with gangs in them, and full clusters that have little else.

use std::collections::HashMap;

use heddle_engine::*;
use heddle_harness::audit::Auditor;

use crate::world::World;
use crate::{Run, seeds, virtual_workers};

fn run(seed: u64, options: Options, overlap: bool) -> Run {
    Run::of(World::new(seed).with_gangs(), seed, options).play(overlap)
}

#[test]
fn one_thread_serves_gangs_in_strict_order_and_meets_every_turn_of_their_fate() {
    let events = Vec::from_iter(seeds(400).flat_map(|seed| run(seed, Options::new(Driver::Inline), false).events));
    let count = |is_counted: &dyn Fn(&Event) -> bool| events.iter().filter(|event| is_counted(event)).count();
    let ended = |why| count(&|event| matches!(event, Event::GatheringEnded { cause, .. } if *cause == why));
    use UnreserveCause::*;
    let counts = [Fulfilled, Dropped, TimedOut, Preempted].map(ended);
    assert!(counts.iter().all(|&count| count > 0), "{counts:?}");
}

#[test]
fn stalling_workers_serve_gangs_in_strict_order() {
    let stats = seeds(400).map(|seed| run(seed, Options::new(virtual_workers(seed)), false).engine.stats());
    assert!(stats.filter(|stats| stats.divided_rounds > 0).count() > 5);
}

#[test]
fn commands_that_overtake_gangs_split_none() {
    let stats =
        Vec::from_iter(seeds(400).map(|seed| run(seed, Options::new(virtual_workers(seed)), true).engine.stats()));
    assert!(stats.iter().any(|stats| stats.rejected_for(Rejection::WrongAttributes) > 0));
}

#[test]
fn a_scorer_picks_other_nodes_and_breaks_no_rule() {
    let moved = seeds(150).filter(|&seed| {
        let mut options = Options::new(virtual_workers(seed));
        let plain = run(seed, options.clone(), false).events;
        let score = move |_: &Request, own: &Candidate<'_>| (own.node.id.0 * seed % 7) as f64 - f64::from(own.members);
        options.policy =
            Policy::default().scorer(score).candidates([1, 5, 1000][seed as usize % 3].try_into().unwrap());
        run(seed, options, seed.is_multiple_of(2)).events != plain
    });
    assert!(moved.count() > 100);
}

/// Small tasks fill a cluster, gangs come, and containers end at random. Returns the gangs that had to gather.
fn crowd(seed: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(seed);
    let config = Config::new(["a", "b"].map(|name| QueueConfig::unlimited(name, Capacity::Percent(50.0))));
    let mut options = Options::new(virtual_workers(seed));
    options.batch_size = [1, 4, 128][seed as usize % 3];
    let (mut engine, mut auditor) = (Engine::start(&config, &options).unwrap(), Auditor::new(&config));
    let node = |id: u64| Node::new(NodeId(id), Resource::new(8192, 8)).at(format!("n{id}"), format!("/r{}", id % 2));
    let mut commands = Vec::from_iter((0..12).map(|id| Command::AddNode(node(id))));
    let submit = |id: u64, ask| {
        [Command::Submit(App::new(AppId(id), ["a", "b"][id as usize % 2], "u")), Command::Ask(AppId(id), ask)]
    };
    commands.extend(submit(0, Ask::new(Resource::new(1024, 1), 100_000)));
    let (mut wanted, mut running, mut gathered) = (HashMap::new(), Vec::new(), 0);
    for step in 1.. {
        auditor.sent(engine.send(commands.clone()).unwrap(), std::mem::take(&mut commands));
        let mut started = HashMap::<AppId, u32>::new();
        while let Some(events) = engine.recv().unwrap() {
            for event in events {
                auditor.observe(&event).unwrap_or_else(|violation| panic!("seed {seed}: {violation}"));
                gathered += usize::from(matches!(event, Event::Gathering(_)));
                if let Event::Allocated(container) = event {
                    running.push(container.id);
                    *started.entry(container.app).or_default() += 1;
                }
            }
        }
        for (app, members) in started.into_iter().filter(|(app, _)| app.0 > 0) {
            assert_eq!(wanted.remove(&app), Some(members), "seed {seed}");
        }
        if step > 4 && wanted.is_empty() {
            return gathered;
        }
        assert!(step < 1000, "seed {seed}: {wanted:?} starve");
        if step <= 4 {
            let (memory_gb, mut gang) = (1 << random.u32(..4), Gang::of(random.u32(2..=6)));
            gang.in_one_rack = random.bool();
            wanted.insert(AppId(2 * step + 1), gang.minimum);
            commands
                .extend(submit(2 * step + 1, Ask::new(Resource::new(memory_gb * 1024, 1), gang.minimum).gang(gang)));
        }
        random.shuffle(&mut running);
        commands.push(Command::Release(running.split_off(running.len().saturating_sub(random.usize(1..12)))));
    }
    unreachable!()
}

#[test]
fn on_a_full_cluster_no_gang_starts_in_part_and_none_starves() {
    assert!(seeds(1000).map(crowd).sum::<usize>() > 2000);
}

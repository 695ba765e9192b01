//! The random worlds, recorded and reproduced; and stopped in mid-run and recovered.

use std::collections::BTreeMap;

use heddle_engine::*;

use crate::world::World;
use crate::{Run, seeds, virtual_workers};

fn world(seed: u64) -> World {
    if seed.is_multiple_of(2) { World::new(seed).with_gangs() } else { World::new(seed) }
}

#[test]
fn a_recording_gives_the_same_events_and_the_same_state_again() {
    let folder = tempfile::tempdir().unwrap();
    for seed in seeds(250) {
        let (path, threads) = (folder.path().join(seed.to_string()), Driver::Threads { workers: 2 });
        let mut options = Options::new(if seed % 10 == 3 { threads } else { virtual_workers(seed) });
        (options.record_to, options.epoch) = (Some(path.clone()), seed as u16);
        let Run { engine, mut events, .. } = Run::of(world(seed), seed, options).start(true);
        let handle = engine.handle();
        let mut engine = engine;
        events.extend(engine.run(vec![Command::Hold]).unwrap());
        let (nodes, usage, is_still) =
            (handle.nodes().wait().unwrap(), handle.usage().wait().unwrap(), engine.shutdown().unwrap());
        let (mut again, mut repeated) = (Recording::open(&path).unwrap().reproduce().unwrap(), Vec::new());
        while let Some(entry) = again.step(None).unwrap_or_else(|error| panic!("seed {seed}: {error}")) {
            repeated.extend(if let Entry::Events(_, events) = entry { events } else { Vec::new() });
        }
        events.retain(|event| !matches!(event, Event::Inspected(_) | Event::Reloaded(_)));
        assert!(repeated.starts_with(&events), "seed {seed}");
        // Under a running clock, a lifetime may have ended since the state was read.
        if is_still.is_empty() && seed % 10 != 3 {
            assert_eq!((again.nodes(), again.usage()), (nodes, usage), "seed {seed}");
        }
    }
}

/// What a resource manager would have stored of its apps, and what its nodes would report.
fn reports(run: &Run, usage: &Usage) -> (Vec<Command>, Vec<Container>) {
    let mut running = BTreeMap::new();
    for event in &run.events {
        match *event {
            Event::Allocated(container) => _ = running.insert(container.id, container),
            Event::Released { container, .. } => _ = running.remove(&container),
            Event::Resized(new) => {
                _ = running.entry(new.container).and_modify(|own| (own.size, own.version) = (new.size, new.version))
            }
            _ => {}
        }
    }
    let submit = |own: &AppUsage| {
        let mut app = App::new(own.id, own.queue.as_str(), own.user.as_str()).partition("").recovered();
        app.master = running.values().find(|held| held.app == own.id && held.is_master).map(|held| held.size);
        Command::Submit(app)
    };
    (usage.apps.iter().map(submit).collect(), running.into_values().collect())
}

#[test]
fn a_fresh_engine_takes_over_every_container_and_goes_on_within_the_rules() {
    let mut recovered = 0;
    // These worlds keep their configuration.
    for seed in seeds(300).filter(|seed| seed % 7 >= 3) {
        let mut old = Run::of(world(seed), seed, Options::new(Driver::Inline)).start(false);
        let (nodes, usage) = (old.engine.handle().nodes().wait().unwrap(), old.engine.handle().usage().wait().unwrap());
        let (apps, containers) = reports(&old, &usage);
        let mut options = Options::new(virtual_workers(seed));
        options.epoch = 1;
        let mut new = Run::of(std::mem::replace(&mut old.world, world(seed)), seed, options);
        let partitions = (0..2).filter_map(|index| new.world.add_partition(index));
        let nodes = nodes.iter().map(|status| Command::AddNode(Node::clone(&status.node)));
        let commands = [Command::Hold].into_iter().chain(partitions).chain(apps).chain(nodes);
        new.send(commands.chain([Command::Recover(containers.clone())]).collect());
        new.settle();
        let held = |usage: &Usage| Vec::from_iter(usage.apps.iter().map(|app| (app.id, app.containers, app.used)));
        assert_eq!(held(&new.engine.handle().usage().wait().unwrap()), held(&usage), "seed {seed}");
        new.send(vec![Command::Resume]);
        new.world.launched.extend(containers.iter().map(|container| container.id));
        recovered += containers.len();
        for _ in 0..20 {
            // The auditor knows the order of an outside request's releases only for the engine's own ids.
            let commands = new.world.next_batch().into_iter().filter(|command| !matches!(command, Command::Commit(_)));
            new.send(commands.collect());
            new.settle();
        }
        let events = new.finish().events;
        assert!(
            events.iter().all(|event| !matches!(event, Event::Allocated(own) if own.id.epoch() != 1)),
            "seed {seed}"
        );
    }
    assert!(recovered > 10_000);
}

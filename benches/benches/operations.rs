//! How long reloads, the creation of queues and rounds of preemption take on a full cluster with a backlog.

use std::sync::Arc;
use std::time::{Duration, Instant};

use heddle_engine::{
    App, AppId, Capacity, Clock, Command, ContainerId, CreationStyle, Engine, Error, Event, Options, PreemptionMode,
    VictimChoice,
};
use heddle_harness::allocator;
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::workload::Workload;

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

const SAMPLES: usize = 21;

fn report(name: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    println!(
        "{name}: {:.1?} (median of {}; at most {:.1?})",
        times[times.len() / 2],
        times.len(),
        times[times.len() - 1]
    );
}

fn allocated(events: Vec<Event>) -> Vec<ContainerId> {
    events.into_iter().filter_map(|event| if let Event::Allocated(new) = event { Some(new.id) } else { None }).collect()
}

/// From sending a command, with some releases after it, until the first container that is placed in their room.
fn stall(engine: &mut Engine, command: Command, held: &mut Vec<ContainerId>) -> Result<Duration, Error> {
    let batch = vec![command, Command::Release(held.split_off(held.len() - 50))];
    let (start, mut stall) = (Instant::now(), None);
    engine.send(batch)?;
    while let Some(events) = engine.recv()? {
        for event in events {
            assert!(!matches!(event, Event::Refused { .. }), "{event:?}");
            stall = stall.or(matches!(event, Event::Allocated(_)).then(|| start.elapsed()));
        }
    }
    Ok(stall.expect("the backlog takes the room"))
}

fn changes_of_the_tree() -> Result<(), Error> {
    let mut workload = Workload::new(Shape { leaves: 5000, apps: 5000, ..Shape::of(Scenario::Churn) }, None)?;
    let creator = &mut workload.config.root.children[0];
    creator.creation.style = CreationStyle::Flexible;
    creator.children.iter_mut().for_each(|leaf| leaf.capacity = Capacity::Weight(1.0));
    let mut engine = Engine::start(&workload.config, &Options::default())?;
    engine.run(workload.registration())?;
    let mut held = allocated(engine.run(workload.asks(&workload.apps))?);
    let mut measure = |name, command: &mut dyn FnMut(usize) -> Command| {
        let times = (0..SAMPLES).map(|sample| stall(&mut engine, command(sample), &mut held));
        times.collect::<Result<_, _>>().map(|times| report(&format!("5,000 busy leaves/{name}"), times))
    };
    measure("no change", &mut |_| Command::Resume)?;
    measure("reload", &mut |sample| {
        let leaves = workload.config.root.children.iter_mut().flat_map(|parent| &mut parent.children);
        leaves.for_each(|leaf| leaf.user_limit_factor = Some(2.0 + sample as f32));
        Command::Reload(Arc::new(workload.config.resolve().expect("the configuration is valid")))
    })?;
    measure("a new queue", &mut |sample| {
        Command::Submit(App::new(AppId(u64::MAX - sample as u64), format!("root.p0.new{sample}"), "u"))
    })
}

/// Half the leaves fill the cluster, and then the others ask.
fn preemption(choice: VictimChoice) -> Result<(), Error> {
    let mut workload = Workload::new(Shape::of(Scenario::Churn), None)?;
    let (settings, mut options) = (&mut workload.config.preemption, Options::default());
    (settings.mode, settings.victim_choice, options.clock) = (PreemptionMode::Kill, choice, Clock::Manual);
    let (interval, mut engine) = (settings.interval, Engine::start(&workload.config, &options)?);
    engine.run(workload.registration())?;
    workload.apps.sort_by_key(|app| app.id.0 % 2);
    for half in workload.apps.chunks(workload.apps.len() / 2) {
        engine.run(workload.asks(half))?;
    }
    let mut round = |round: u32| {
        let start = Instant::now();
        engine.run(vec![Command::SetTime(interval * round)]).map(|_| start.elapsed())
    };
    let times = (1..=SAMPLES as u32).map(&mut round).collect::<Result<_, _>>()?;
    report(&format!("preemption/{choice:?}, a round, with {} kills in all", engine.stats().preempted), times);
    Ok(())
}

fn main() -> Result<(), Error> {
    allocator::keep_freed_memory();
    changes_of_the_tree()?;
    preemption(VictimChoice::Order)?;
    preemption(VictimChoice::Fit)
}

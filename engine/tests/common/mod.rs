//! A small cluster for scenario tests.
#![allow(dead_code, reason = "each test file uses a part")]

use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_engine::*;

pub const DRIVERS: [Driver; 4] = [
    Driver::Inline,
    Driver::Threads { workers: 1 },
    Driver::Threads { workers: 4 },
    Driver::Virtual { workers: 3, seed: 7 },
];

/// Data that is kept beside the checkout, if it is there.
pub fn shared(path: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(path);
    if !path.exists() {
        eprintln!("skipped: {} is absent", path.display());
    }
    path.exists().then_some(path)
}

pub fn gb(memory: i64) -> Resource {
    Resource::new(memory * 1024, 1)
}

pub fn open_queue(name: &str, percent: f32) -> QueueConfig {
    QueueConfig::unlimited(name, Capacity::Percent(percent))
}

/// Its maximum is its guarantee.
pub fn capped_queue(name: &str, percent: f32) -> QueueConfig {
    let mut queue = open_queue(name, percent);
    queue.maximum = queue.capacity;
    queue
}

/// With a round each second that takes all that it may, and a wait of two seconds.
pub fn preempting(queues: impl IntoIterator<Item = QueueConfig>) -> Config {
    let mut config = Config::new(queues);
    let settings = &mut config.preemption;
    (settings.mode, settings.per_round, settings.pace, settings.dead_zone) = (PreemptionMode::Kill, 1.0, 1.0, 0.0);
    (settings.interval, settings.wait) = (Duration::from_secs(1), Duration::from_secs(2));
    config
}

pub fn one_queue() -> Config {
    Config::new([open_queue("a", 100.0)])
}

/// Node 7 is `n7` in rack `/r1`, node 12 is `n12` in `/r2`, and so on.
pub fn machine(id: u64, memory_gb: i64) -> Node {
    Node::new(NodeId(id), Resource::new(memory_gb * 1024, 64)).at(format!("n{id}"), format!("/r{}", id / 10 + 1))
}

pub fn node(id: u64, memory_gb: i64) -> Command {
    Command::AddNode(machine(id, memory_gb))
}

/// An ask that only this node will do for.
pub fn pinned(app: u64, node: u64, memory_gb: i64, count: u32) -> Command {
    let Node { name, rack, .. } = machine(node, 0);
    let rows = vec![Preference::new(name.unwrap(), count), Preference::new(rack, count).strict()];
    Command::Ask(AppId(app), Ask::preferring(gb(memory_gb), count, rows).strict().request_id(node))
}

pub fn submit(id: u64, queue: &str, user: &str) -> Command {
    Command::Submit(App::new(AppId(id), queue, user))
}

pub fn ask(app: u64, memory_gb: i64, count: u32) -> Command {
    Command::Ask(AppId(app), Ask::new(gb(memory_gb), count))
}

pub fn start(config: &Config, driver: Driver) -> Engine {
    let mut options = Options::new(driver);
    // Tests run side by side, and would all pin to the same cores.
    options.pin = false;
    Engine::start(config, &options).unwrap()
}

pub fn start_by_hand(config: &Config, driver: Driver) -> Engine {
    let mut options = Options::new(driver);
    (options.pin, options.clock) = (false, Clock::Manual);
    Engine::start(config, &options).unwrap()
}

/// Sets a manual clock to each of these seconds in turn.
pub fn tick(engine: &mut Engine, seconds: std::ops::RangeInclusive<u64>) -> Vec<Event> {
    seconds.flat_map(|now| engine.run(vec![Command::SetTime(Duration::from_secs(now))]).unwrap()).collect()
}

pub fn reload(config: &Config) -> Command {
    Command::Reload(config.resolve().unwrap().into())
}

pub fn warned(events: &[Event]) -> Vec<ContainerId> {
    events
        .iter()
        .filter_map(|event| if let Event::Warned { container, .. } = event { Some(*container) } else { None })
        .collect()
}

/// The owner of each container that was killed.
pub fn victims(events: &[Event]) -> Vec<u64> {
    let owner = |event: &Event| match *event {
        Event::Released { app, cause: ReleaseCause::Preempted, .. } => Some(app.0),
        _ => None,
    };
    events.iter().filter_map(owner).collect()
}

pub fn allocated(events: &[Event]) -> Vec<Container> {
    events
        .iter()
        .filter_map(|event| if let Event::Allocated(container) = event { Some(*container) } else { None })
        .collect()
}

pub fn nodes_of(events: &[Event]) -> Vec<u64> {
    allocated(events).iter().map(|container| container.node.0).collect()
}

pub fn reserved(events: &[Event]) -> Vec<Container> {
    events.iter().filter_map(|event| if let Event::Reserved(held) = event { Some(*held) } else { None }).collect()
}

pub fn unreserved(events: &[Event]) -> Vec<UnreserveCause> {
    events
        .iter()
        .filter_map(|event| if let Event::Unreserved { cause, .. } = event { Some(*cause) } else { None })
        .collect()
}

pub fn status(engine: &mut Engine) -> Status {
    let events = engine.run(vec![Command::Inspect]).unwrap();
    let Some(Event::Inspected(status)) = events.first() else { panic!("{events:?}") };
    Status::clone(status)
}

pub fn count_for(events: &[Event], app: u64) -> usize {
    allocated(events).iter().filter(|container| container.app == AppId(app)).count()
}

pub fn refusals(events: &[Event]) -> Vec<(usize, Refusal)> {
    events
        .iter()
        .filter_map(|event| {
            if let Event::Refused { index, reason, .. } = event { Some((*index, reason.clone())) } else { None }
        })
        .collect()
}

pub fn release(containers: &[Container]) -> Command {
    Command::Release(containers.iter().map(|container| container.id).collect())
}

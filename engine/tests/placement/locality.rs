//! Preferred nodes, and how long an ask holds out for them.

use std::time::{Duration, Instant};

use heddle_engine::*;

use crate::common::*;

const MS: Duration = Duration::from_millis(1);

/// Node 1 is full. Four others, two of them in its rack, have room, so that one offer takes 1 ms.
fn cluster(delay: impl FnOnce(&mut LocalityDelay), driver: Driver, clock: Clock) -> (Engine, Vec<Container>) {
    let (mut config, mut options) = (one_queue(), Options::new(driver));
    config.locality_delay.offer_interval = 4 * MS;
    delay(&mut config.locality_delay);
    (options.clock, options.pin) = (clock, false);
    let mut engine = Engine::start(&config, &options).unwrap();
    let nodes = [1, 2, 3, 11, 12].map(|id| node(id, 2)).to_vec();
    let fill = engine.run([nodes, vec![submit(9, "a", "u"), submit(1, "a", "u"), pinned(9, 1, 1, 2)]].concat());
    (engine, allocated(&fill.unwrap()))
}

fn on_node_1(count: u32) -> Ask {
    Ask::preferring(gb(1), count, vec![Preference::new("n1", count), Preference::new("/r1", count)])
}

/// The levels of the containers that a command leads to, and when the engine next wants to be woken.
fn outcome(engine: &mut Engine, command: Command) -> (Vec<Locality>, Option<Duration>) {
    let events = engine.run(vec![command]).unwrap();
    let delayed = events.iter().find_map(|event| if let Event::Delayed(until) = event { Some(*until) } else { None });
    (allocated(&events).iter().map(|container| container.locality).collect(), delayed)
}

#[test]
fn each_level_opens_at_its_deadline() {
    use Locality::*;
    for driver in DRIVERS {
        let delay = |delay: &mut LocalityDelay| (delay.node, delay.rack, delay.rack_resets) = (2, Some(3), false);
        let (mut engine, _) = cluster(delay, driver, Clock::Manual);
        assert_eq!(outcome(&mut engine, Command::Ask(AppId(1), on_node_1(5))), (vec![], Some(2 * MS)));
        assert_eq!(outcome(&mut engine, Command::SetTime(MS)), (vec![], Some(2 * MS)));
        // With the rack full, only two nodes are offered, so the three further offers take 6 ms.
        assert_eq!(outcome(&mut engine, Command::SetTime(2 * MS)), (vec![Rack; 4], Some(8 * MS)));
        assert_eq!(outcome(&mut engine, Command::SetTime(8 * MS)), (vec![Any], None));
    }
}

#[test]
fn a_preferred_node_that_frees_in_time_is_used_and_starts_the_delay_again() {
    let (mut engine, fill) = cluster(|delay| (delay.node, delay.rack) = (2, Some(3)), Driver::Inline, Clock::Manual);
    engine.run(vec![Command::Ask(AppId(1), on_node_1(2))]).unwrap();
    engine.run(vec![Command::SetTime(MS)]).unwrap();
    assert_eq!(outcome(&mut engine, release(&fill[..1])), (vec![Locality::Node], Some(3 * MS)));
    assert_eq!(outcome(&mut engine, Command::SetTime(3 * MS)), (vec![Locality::Rack], None));
}

#[test]
fn by_default_a_small_ask_goes_anywhere_at_once() {
    let (mut engine, _) = cluster(|_| {}, Driver::Inline, Clock::Manual);
    assert_eq!(outcome(&mut engine, Command::Ask(AppId(1), on_node_1(2))), (vec![Locality::Any; 2], None));
}

#[test]
fn on_its_own_clock_the_engine_settles_only_once_the_delay_is_over() {
    for driver in DRIVERS {
        let (mut engine, _) = cluster(|delay| (delay.node, delay.rack) = (3, Some(9)), driver, Clock::Own);
        let start = Instant::now();
        assert_eq!(outcome(&mut engine, Command::Ask(AppId(1), on_node_1(1))), (vec![Locality::Rack], None));
        assert!(start.elapsed() >= 3 * MS || !matches!(driver, Driver::Threads { .. }));
        assert_eq!(refusals(&engine.run(vec![Command::SetTime(MS)]).unwrap()), [(0, Refusal::ClockNotManual)]);
    }
}

#[test]
fn a_rack_only_ask_gets_its_rack_after_the_delay_and_nothing_else() {
    let (mut engine, _) = cluster(|_| {}, Driver::Inline, Clock::Own);
    let rack_only = Ask::preferring(gb(1), 9, vec![Preference::new("/r2", 9)]).strict();
    let mut nodes = nodes_of(&engine.run(vec![Command::Ask(AppId(1), rack_only)]).unwrap());
    nodes.sort_unstable();
    assert_eq!(nodes, [11, 11, 12, 12]);
}

#[test]
fn a_later_ask_passes_a_strict_one_and_waits_behind_one_that_is_delayed() {
    for (first, placed) in [(on_node_1(1).strict(), 1), (on_node_1(1), 0)] {
        let (mut engine, _) = cluster(|delay| delay.rack = Some(1), Driver::Inline, Clock::Manual);
        let asks = [first, Ask::new(gb(1), 1).priority(1)].map(|ask| Command::Ask(AppId(1), ask));
        assert_eq!(count_for(&engine.run(asks.to_vec()).unwrap(), 1), placed);
    }
}

#[test]
fn a_placed_task_retires_all_its_nodes_where_counted_rows_go_stale() {
    let (mut engine, fill) = cluster(|delay| delay.node = 0, Driver::Inline, Clock::Own);
    // Task 0 would like nodes 2 or 11, and task 1 the full node 1.
    let rows = ["n2", "n11", "n1", "/r2"].map(|name| Preference::new(name, 1).strict()).to_vec();
    let counted = Ask::preferring(gb(1), 2, [rows, vec![Preference::new("/r1", 2).strict()]].concat()).strict();
    let stale = allocated(&engine.run(vec![Command::Ask(AppId(1), counted)]).unwrap());
    assert_eq!(stale.iter().map(|container| container.node.0).sum::<u64>(), 2 + 11, "both are task 0's");

    let add = vec![Task::new(TaskId(0), ["n2", "n11"]), Task::new(TaskId(1), ["n1"])];
    let tasks = Ask::wanting(gb(1), Want::Tasks { add, cancel: Vec::new(), widest: Locality::Node });
    let mut placed = allocated(&engine.run(vec![release(&stale), Command::Ask(AppId(1), tasks)]).unwrap());
    placed.extend(allocated(&engine.run(vec![release(&fill)]).unwrap()));
    let tasks_and_nodes: Vec<_> = placed.iter().map(|container| (container.task, container.node.0)).collect();
    assert_eq!(tasks_and_nodes, [(Some(TaskId(0)), 2), (Some(TaskId(1)), 1)]);
}

#[test]
fn tasks_that_come_and_go_for_ever_are_each_placed_once_on_their_own_node() {
    let mut engine = start(&one_queue(), Driver::Inline);
    engine.run((0..20).map(|id| node(id, 1)).chain([submit(1, "a", "u")]).collect()).unwrap();
    let (mut running, mut placed) = (Vec::new(), Vec::new());
    for round in 0..300 {
        let add = (round * 7..round * 7 + 7).map(|id| Task::new(TaskId(id), [format!("n{}", id % 20)])).collect();
        let ask = Ask::wanting(gb(1), Want::Tasks { add, cancel: Vec::new(), widest: Locality::Node });
        running = allocated(&engine.run(vec![release(&running), Command::Ask(AppId(1), ask)]).unwrap());
        assert!(running.iter().all(|container| u64::from(container.task.unwrap().0 % 20) == container.node.0));
        placed.extend(running.iter().map(|container| container.task.unwrap().0));
    }
    assert!(placed.into_iter().eq(0..2100));
}

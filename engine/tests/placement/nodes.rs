//! Partitions, nodes that change, and the choice among nodes.

use std::time::Duration;

use heddle_engine::*;

use crate::common::*;

/// Queue `a` has all of partition `x`, and queue `b` no access to it. Node 1 is plain and node 2 in `x`, both of 4 GB.
fn partitioned(exclusive: bool, clock: Clock, change: impl FnOnce(&mut Config)) -> Engine {
    let (mut a, mut b) = (open_queue("a", 50.0), open_queue("b", 50.0));
    a.partitions.insert("x".into(), PartitionConfig::new(Capacity::Percent(100.0)));
    b.accessible_partitions = Some(PartitionAccess::only([""; 0]));
    let (mut config, mut options) = (Config::new([a, b]), Options::new(Driver::Inline));
    (config.partitions.enabled, options.clock) = (true, clock);
    change(&mut config);
    let mut engine = Engine::start(&config, &options).unwrap();
    let partition = Command::AddPartition { name: "x".into(), exclusive };
    let nodes = [node(1, 4), Command::AddNode(machine(2, 4).partition("x"))];
    engine
        .run([partition].into_iter().chain(nodes).chain([submit(1, "a", "u"), submit(2, "b", "u")]).collect())
        .unwrap();
    engine
}

fn in_x(app: u64, count: u32) -> Command {
    Command::Ask(AppId(app), Ask::new(gb(1), count).partition("x").priority(1))
}

#[test]
fn a_partition_lends_only_after_a_wait_and_only_what_its_own_asks_leave() {
    let mut engine = partitioned(false, Clock::Manual, |_| {});
    let events = engine.run(vec![ask(2, 1, 99)]).unwrap();
    assert!(nodes_of(&events) == [1; 4] && events.contains(&Event::Delayed(Duration::from_millis(5))));
    let events = engine.run(vec![Command::SetTime(Duration::from_millis(5)), in_x(1, 1)]).unwrap();
    assert_eq!((nodes_of(&events), count_for(&events, 1)), (vec![2; 4], 1));
}

#[test]
fn masters_borrow_only_if_allowed() {
    for (allowed, nodes) in [(false, vec![]), (true, vec![2])] {
        let mut engine = partitioned(false, Clock::Own, |config| config.partitions.masters_borrow = allowed);
        engine.run(vec![ask(2, 1, 4)]).unwrap();
        let app = App::new(AppId(3), "b", "u").master(gb(1));
        assert_eq!(nodes_of(&engine.run(vec![Command::Submit(app)]).unwrap()), nodes);
    }
}

#[test]
fn an_enforced_partition_serves_all_the_asks_of_its_apps_and_no_others() {
    let mut engine = partitioned(true, Clock::Own, |config| _ = config.partitions.enforced.insert("x".into()));
    assert_eq!(nodes_of(&engine.run(vec![in_x(1, 1)]).unwrap()), [1]);
    let (app, plain) = (App::new(AppId(3), "a", "u").partition("x"), Ask::new(gb(1), 1).partition(""));
    assert_eq!(nodes_of(&engine.run(vec![Command::Submit(app), Command::Ask(AppId(3), plain)]).unwrap()), [2]);
}

#[test]
fn commands_on_partitions_are_refused_with_the_cause() {
    let add = |name: &str, exclusive| Command::AddPartition { name: name.into(), exclusive };
    let commands = vec![
        add("x", true),
        add("x", false),
        add("a&&b", true),
        Command::AddNode(machine(3, 4).partition("y")),
        Command::AddNode(machine(4, 4).at("n1", "/r1")),
        in_x(2, 1),
    ];
    use Refusal::*;
    let causes = [DuplicatePartition, InvalidPartitionName, UnknownPartition, DuplicateNode, PartitionNotAccessible];
    let events = partitioned(true, Clock::Own, |_| {}).run(commands).unwrap();
    assert_eq!(refusals(&events), (1..).zip(causes).collect::<Vec<_>>());
    let events = start(&one_queue(), Driver::Inline).run(vec![add("x", true)]).unwrap();
    assert_eq!(refusals(&events), [(0, PartitionsOff)]);
    let events = partitioned(true, Clock::Own, |_| {}).run((0..300).map(|n| add(&format!("p{n}"), true)).collect());
    assert_eq!(refusals(&events.unwrap())[0], (249, TooManyPartitions(250)));
}

#[test]
fn a_relabelled_node_keeps_its_containers_and_serves_its_new_partition() {
    let mut engine = partitioned(true, Clock::Own, |_| {});
    let held = allocated(&engine.run(vec![ask(2, 1, 3), in_x(1, 99)]).unwrap());
    let relabel = Command::UpdateNode(NodeUpdate { id: NodeId(1), capacity: None, partition: Some("x".into()) });
    assert_eq!(nodes_of(&engine.run(vec![relabel, ask(2, 1, 99)]).unwrap()), [1]);
    assert_eq!(count_for(&engine.run(vec![release(&held)]).unwrap(), 1), 7);
}

#[test]
fn a_node_shrunk_below_its_containers_gets_none_until_enough_have_ended() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        let held = allocated(&engine.run(vec![node(1, 8), submit(1, "a", "u"), ask(1, 1, 99)]).unwrap());
        let shrink = Command::UpdateNode(NodeUpdate { id: NodeId(1), capacity: Some(gb(4)), partition: None });
        assert_eq!(count_for(&engine.run(vec![shrink, release(&held[..4])]).unwrap(), 1), 0);
        assert_eq!(count_for(&engine.run(vec![release(&held[4..6])]).unwrap(), 1), 2);
    }
}

#[test]
fn packing_leaves_whole_nodes_where_spreading_strands_room() {
    for (choice, large, stranded_gb) in [(NodeChoice::Spread, 0, 24), (NodeChoice::Pack, 3, 0)] {
        let mut config = one_queue();
        config.node_choice = choice;
        let mut engine = start(&config, Driver::Threads { workers: 2 });
        engine.run((0..4).map(|id| node(id, 8)).chain([submit(1, "a", "u"), ask(1, 1, 8)]).collect()).unwrap();
        assert_eq!(status(&mut engine).stranded, Resource::ZERO, "nothing waits");
        assert_eq!(count_for(&engine.run(vec![ask(1, 8, 9)]).unwrap(), 1), large);
        assert_eq!(status(&mut engine).stranded.memory_mb(), stranded_gb * 1024);
    }
}

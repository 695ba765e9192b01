//! Reservations.

use heddle_engine::internals::{Action, Proposal};
use heddle_engine::*;

use crate::common::*;
use crate::{ByHand, ledger_and_proposals};

/// App 9 of queue `a` leaves 3 GB free on node 1 and 2 GB on node 2. App 1 is in queue `b`.
fn two_holes() -> Vec<Command> {
    vec![node(1, 8), node(2, 8), submit(9, "a", "filler"), submit(1, "b", "u"), pinned(9, 1, 1, 5), pinned(9, 2, 1, 6)]
}

fn two_queues(maximum_of_b: f32) -> Config {
    let mut b = open_queue("b", 25.0);
    b.maximum = Capacity::Percent(maximum_of_b);
    Config::new([open_queue("a", 75.0), b])
}

/// An engine in which app 1 has reserved node 1 for 4 GB, and the containers that fill the nodes.
fn reserving(config: &Config, driver: Driver) -> (Engine, Vec<Container>) {
    let mut engine = start(config, driver);
    let fill = allocated(&engine.run(two_holes()).unwrap());
    let held = reserved(&engine.run(vec![ask(1, 4, 1)]).unwrap());
    assert_eq!(held.iter().map(|held| held.node).collect::<Vec<_>>(), [NodeId(1)], "it lacks least");
    (engine, fill)
}

fn on(node: u64, containers: &[Container]) -> Vec<Container> {
    containers.iter().filter(|container| container.node == NodeId(node)).copied().collect()
}

#[test]
fn of_two_apps_that_reserve_one_node_only_one_holds_it() {
    let mut engine = ByHand::new(&two_queues(100.0), 1);
    engine
        .run([two_holes(), vec![node(3, 0), submit(2, "a", "v"), Command::SetSchedulable(NodeId(2), false)]].concat());
    engine.propose(vec![ask(1, 4, 1)]);
    let mut rival = Placement::new(AppId(2), NodeId(1), gb(4));
    rival.reserve = true;
    let events =
        engine.run(vec![ask(2, 4, 1), Command::Commit(CommitRequest { placement: Some(rival), release: vec![] })]);
    assert_eq!(reserved(&events).iter().map(|held| held.app).collect::<Vec<_>>(), [AppId(2)]);
    assert_eq!(engine.rejected(Rejection::NodeReserved), 1);
}

/// A ledger in which a 4 GB ask for two has reserved node 1, and nodes 1 to 3 have since got room for it.
fn ledger_with_a_reservation() -> (internals::Ledger<2>, Proposal) {
    let commands = vec![node(1, 6), node(2, 2), node(3, 2), submit(1, "a", "u"), ask(1, 4, 3)];
    let (mut ledger, proposals) = ledger_and_proposals(&one_queue(), commands);
    proposals.iter().for_each(|proposal| ledger.commit(proposal).unwrap());
    assert_eq!(
        proposals.iter().map(|proposal| proposal.action).collect::<Vec<_>>(),
        [Action::Allocate, Action::Reserve]
    );
    let grow = |id| Command::UpdateNode(NodeUpdate { id: NodeId(id), capacity: Some(gb(32)), partition: None });
    ledger.execute(Ticket(1), vec![Command::Release(vec![ContainerId(0)]), grow(2), grow(3)]);
    (ledger, Proposal { action: Action::Allocate, gives_up: proposals[1].node.slot, ..proposals[1] })
}

#[test]
fn a_fulfilment_that_arrives_three_times_gives_one_container() {
    let (mut ledger, fulfilment) = ledger_with_a_reservation();
    let verdicts = [(); 3].map(|()| ledger.commit(&fulfilment));
    assert_eq!(verdicts, [Ok(()), Err(Rejection::AlreadyReleased), Err(Rejection::AlreadyReleased)]);
}

#[test]
fn of_two_trades_of_one_reservation_the_second_is_rejected_whole() {
    let (mut ledger, mut trade) = ledger_with_a_reservation();
    let verdicts = [1, 2].map(|slot| {
        trade.node.slot = slot;
        ledger.commit(&trade)
    });
    assert_eq!((verdicts, ledger.pending()), ([Ok(()), Err(Rejection::AlreadyReleased)], &[1][..]));
}

#[test]
fn a_reserved_ask_runs_where_room_appears_and_frees_its_node() {
    for driver in DRIVERS {
        let (mut engine, fill) = reserving(&two_queues(100.0), driver);
        let events = engine.run(vec![release(&on(2, &fill)[..2])]).unwrap();
        assert_eq!((unreserved(&events), nodes_of(&events)), (vec![UnreserveCause::Traded], vec![2]));
        assert_eq!(nodes_of(&engine.run(vec![ask(9, 1, 99)]).unwrap()), [1; 3]);
    }
}

#[test]
fn a_reservation_goes_with_its_ask_its_app_or_its_node() {
    let resize = Command::UpdateNode(NodeUpdate { id: NodeId(1), capacity: Some(gb(3)), partition: None });
    for change in [ask(1, 4, 0), Command::Finish(AppId(1)), Command::SetSchedulable(NodeId(1), false), resize] {
        let (mut engine, _) = reserving(&two_queues(100.0), Driver::Inline);
        assert_eq!(unreserved(&engine.run(vec![Command::Hold, change]).unwrap()), [UnreserveCause::Dropped]);
        assert!(status(&mut engine).apps.iter().all(|app| app.reserved == 0));
    }
}

#[test]
fn a_reservation_that_fills_its_queue_is_traded_for_room_elsewhere() {
    for driver in DRIVERS {
        let (mut engine, fill) = reserving(&two_queues(25.0), driver);
        let events = engine.run(vec![ask(1, 4, 5), release(&on(2, &fill)[..2])]).unwrap();
        assert_eq!((unreserved(&events), nodes_of(&events)), (vec![UnreserveCause::Traded], vec![2]));
        assert!(reserved(&events).is_empty());
    }
}

#[test]
fn without_continue_looking_an_ask_waits_for_its_reserved_node_alone() {
    let mut config = two_queues(100.0);
    config.continue_looking = false;
    let (mut engine, fill) = reserving(&config, Driver::Inline);
    assert_eq!(nodes_of(&engine.run(vec![release(&on(2, &fill))]).unwrap()), [0; 0]);
    let events = engine.run(vec![release(&on(1, &fill)[..1])]).unwrap();
    assert_eq!((unreserved(&events), nodes_of(&events)), (vec![UnreserveCause::Fulfilled], vec![1]));
}

#[test]
fn a_reservation_moves_to_a_node_that_lacks_less() {
    let mut engine = start(&two_queues(100.0), Driver::Inline);
    let mut fill = allocated(&engine.run([two_holes(), vec![node(3, 64), pinned(9, 3, 1, 64)]].concat()).unwrap());
    fill.retain(|container| container.node == NodeId(3));
    engine.run(vec![Command::SetSchedulable(NodeId(3), false), release(&fill)]).unwrap();
    assert_eq!(reserved(&engine.run(vec![ask(1, 8, 1)]).unwrap())[0].node, NodeId(1));
    let grow = Command::UpdateNode(NodeUpdate { id: NodeId(2), capacity: Some(gb(12)), partition: None });
    let events = engine.run(vec![grow]).unwrap();
    assert_eq!((unreserved(&events), reserved(&events)[0].node), (vec![UnreserveCause::Traded], NodeId(2)));
}

#[test]
fn a_large_ask_of_an_underserved_queue_is_not_starved_by_small_ones() {
    for driver in DRIVERS {
        let mut engine = start(&two_queues(100.0), driver);
        let apps = [submit(9, "a", "filler"), submit(1, "b", "u"), ask(9, 1, 100_000)];
        let mut running = allocated(&engine.run((0..10).map(|id| node(id, 8)).chain(apps).collect()).unwrap());
        engine.run(vec![ask(1, 8, 1)]).unwrap();
        // The oldest container ends each time, so by the last of the first 80 every node has been emptied once.
        let served = (0..80).any(|oldest| {
            let events = engine.run(vec![release(&running[oldest..=oldest])]).unwrap();
            running.extend(allocated(&events));
            count_for(&events, 1) == 1
        });
        assert!(served, "{driver:?}");
    }
}

#[test]
fn an_app_that_moves_takes_its_use_and_its_reservation_along() {
    let config = Config::new([open_queue("a", 30.0), capped_queue("b", 35.0), capped_queue("c", 35.0)]);
    for driver in DRIVERS {
        let (mut engine, fill) = reserving(&config, driver);
        let others = vec![submit(2, "b", "v"), submit(3, "c", "v"), pinned(2, 2, 1, 9), pinned(3, 2, 1, 9)];
        let room = vec![Command::Move(AppId(1), "c".into()), release(&on(2, &fill)[..1])];
        let events = engine.run([room, others].concat()).unwrap();
        assert_eq!((count_for(&events, 2), count_for(&events, 3), unreserved(&events).len()), (2, 0, 0));
        // Of the 5.6 GB that each may hold, `b` has all again, and the reservation leaves `c` room for one.
        let events = engine.run(vec![release(&on(2, &fill)[1..])]).unwrap();
        assert_eq!((count_for(&events, 2), count_for(&events, 3)), (3, 1));
        let events = engine.run(vec![release(&on(1, &fill)[..1])]).unwrap();
        assert_eq!((unreserved(&events), count_for(&events, 1)), (vec![UnreserveCause::Fulfilled], 1));
    }
}

//! Commit requests from a caller with its own placement logic.

use heddle_engine::*;

use crate::common::*;

/// Held, with nodes 1 and 2 of 4 GB. App 1 wants two containers of 2 GB, and its queue may hold 6 GB.
fn engine() -> Engine {
    let mut capped = open_queue("a", 50.0);
    capped.maximum = Capacity::Percent(75.0);
    let mut engine = start(&Config::new([capped, open_queue("b", 50.0)]), Driver::Inline);
    engine.run(vec![Command::Hold, node(1, 4), node(2, 4), submit(1, "a", "u"), ask(1, 2, 2)]).unwrap();
    engine
}

fn on(node: u64, memory_gb: i64, update_pending: bool) -> Placement {
    let mut placement = Placement::new(AppId(1), NodeId(node), gb(memory_gb));
    placement.update_pending = update_pending;
    placement
}

fn commit(engine: &mut Engine, placement: Placement, release: &[ContainerId]) -> Result<ContainerId, Rejection> {
    let request = CommitRequest { placement: Some(placement), release: release.to_vec() };
    let events = engine.run(vec![Command::Commit(request)]).unwrap();
    let Event::Verdict { verdict, .. } = events[0] else { panic!("{events:?}") };
    assert!(verdict.is_ok() || events.len() == 3, "a rejection changes nothing: {events:?}");
    verdict.map(Option::unwrap)
}

#[test]
fn an_allocation_takes_from_pending_demand_only_if_asked_to() {
    let mut engine = engine();
    let pending = [true, false, true].into_iter().zip([1, 1, 2]).map(|(update_pending, node)| {
        commit(&mut engine, on(node, 2, update_pending), &[]).unwrap();
        status(&mut engine).apps[0].pending
    });
    assert_eq!(pending.collect::<Vec<_>>(), [1, 1, 0]);
}

#[test]
fn each_rejection_gives_its_reason() {
    let mut engine = engine();
    commit(&mut engine, on(1, 3, false), &[]).unwrap();
    let mut at_rack_level = on(2, 2, true);
    at_rack_level.locality = Some(Locality::Rack);
    for (placement, release, reason) in [
        (on(2, 1, true), vec![], Rejection::AskGone),
        (on(7, 2, true), vec![], Rejection::NodeGone),
        (on(1, 2, true), vec![], Rejection::NodeFull),
        (at_rack_level, vec![], Rejection::WrongLocality),
        (on(2, 4, false), vec![], Rejection::QueueLimit),
        (on(2, 2, true), vec![ContainerId(99)], Rejection::AlreadyReleased),
    ] {
        assert_eq!(commit(&mut engine, placement, &release), Err(reason));
    }
    let status = status(&mut engine);
    assert_eq!((status.apps[0].pending, status.free.memory_mb()), (2, 5 * 1024));
}

#[test]
fn releases_make_room_for_their_placement_or_are_not_made() {
    let mut engine = engine();
    let [first, second] = [(); 2].map(|()| commit(&mut engine, on(1, 2, false), &[]).unwrap());
    assert_eq!(commit(&mut engine, on(1, 3, false), &[first]), Err(Rejection::NodeFull));
    assert_eq!(commit(&mut engine, on(1, 3, false), &[first, first]), Err(Rejection::AlreadyReleased));
    commit(&mut engine, on(1, 3, false), &[first, second]).unwrap();
    assert_eq!(status(&mut engine).free.memory_mb(), 5 * 1024);
}

#[test]
fn a_reservation_keeps_others_off_its_node_until_it_is_fulfilled_or_traded() {
    for node in [1, 2] {
        let (mut engine, mut reserve) = (engine(), on(1, 2, true));
        reserve.reserve = true;
        let reservation = commit(&mut engine, reserve, &[]).unwrap();
        assert_eq!(commit(&mut engine, on(1, 1, false), &[]), Err(Rejection::NodeReserved));
        commit(&mut engine, on(node, 2, true), &[reservation][..node as usize - 1]).unwrap();
        let app = &status(&mut engine).apps[0];
        assert_eq!((app.pending, app.reserved), (1, 0));
    }
}

//! Between proposal and commit.

use heddle_engine::*;

use crate::common::*;
use crate::{ByHand, PATIENCE, ledger_and_proposals};

#[test]
fn of_two_proposals_for_one_hole_only_one_commits() {
    let (mut ledger, proposals) =
        ledger_and_proposals(&one_queue(), vec![node(1, 9), node(2, 9), submit(1, "a", "u"), ask(1, 5, 2)]);
    assert_eq!(ledger.commit(&proposals[0]), Ok(()));
    assert_eq!(ledger.commit(&proposals[0]), Err(Rejection::NodeFull));
    assert_eq!(ledger.commit(&proposals[1]), Ok(()));
}

#[test]
fn a_proposal_that_arrives_again_gives_no_second_container() {
    let (mut ledger, proposals) =
        ledger_and_proposals(&one_queue(), vec![node(1, 9), submit(1, "a", "u"), ask(1, 1, 1)]);
    let verdicts = [(); 3].map(|()| ledger.commit(&proposals[0]));
    assert_eq!(verdicts, [Ok(()), Err(Rejection::AskGone), Err(Rejection::AskGone)]);
}

#[test]
fn an_ask_cancelled_or_lowered_after_it_was_proposed_gets_nothing_extra() {
    for count in [0, 2] {
        let mut engine = ByHand::new(&one_queue(), 1);
        engine.propose(vec![node(1, 16), submit(1, "a", "u"), ask(1, 1, 10)]);
        assert_eq!(count_for(&engine.run(vec![ask(1, 1, count)]), 1), count as usize);
        assert_eq!(engine.rejected(Rejection::AskGone), 1);
        assert_eq!(count_for(&engine.run(vec![ask(1, 1, 100)]), 1), 16 - count as usize);
    }
}

#[test]
fn an_ask_resized_after_it_was_proposed_gets_the_new_size() {
    let mut engine = ByHand::new(&one_queue(), 1);
    engine.propose(vec![node(1, 16), submit(1, "a", "u"), ask(1, 1, 3)]);
    let sizes: Vec<_> = allocated(&engine.run(vec![ask(1, 2, 3)])).iter().map(|container| container.size).collect();
    assert_eq!((sizes, engine.rejected(Rejection::AskGone)), (vec![gb(2); 3], 1));
}

#[test]
fn a_new_app_in_a_finished_apps_slot_gets_nothing_from_its_proposals() {
    let mut engine = ByHand::new(&one_queue(), 1);
    engine.propose(vec![node(1, 16), submit(1, "a", "u"), ask(1, 1, 5)]);
    engine.send(vec![Command::Finish(AppId(1)), submit(2, "a", "u"), ask(2, 1, 5)]);
    engine.step_committer();
    engine.now += PATIENCE / 2;
    engine.step_committer();
    assert_eq!((allocated(&engine.events()), engine.rejected(Rejection::AskGone)), (Vec::new(), 1));
    assert_eq!(count_for(&engine.run(Vec::new()), 2), 5);
}

#[test]
fn an_ask_proposed_for_a_node_that_then_goes_is_placed_elsewhere() {
    let removed = vec![Command::RemoveNode(NodeId(1))];
    let replaced_by_a_smaller = vec![Command::RemoveNode(NodeId(1)), node(1, 1)];
    for change in [removed, replaced_by_a_smaller, vec![Command::SetSchedulable(NodeId(1), false)]] {
        let mut engine = ByHand::new(&one_queue(), 1);
        engine.propose(vec![node(1, 8), node(2, 8), submit(1, "a", "u"), ask(1, 2, 1)]);
        assert_eq!((nodes_of(&engine.run(change)), engine.rejected(Rejection::NodeGone)), (vec![2], 1));
    }
}

#[test]
fn an_ask_proposed_for_a_node_that_its_app_then_blacklists_is_placed_elsewhere() {
    for barred in ["n1", "/r1"] {
        let mut engine = ByHand::new(&one_queue(), 1);
        engine.propose(vec![node(1, 8), node(12, 8), submit(1, "a", "u"), ask(1, 2, 1)]);
        let mut call = Allocate::new(AppId(1), 0);
        call.blacklist_add.push(barred.into());
        let events = engine.run(vec![Command::Allocate(call)]);
        assert_eq!((nodes_of(&events), engine.rejected(Rejection::Blacklisted)), (vec![12], 1));
    }
}

#[test]
fn a_task_cancelled_after_it_was_proposed_gets_no_container() {
    let mut engine = ByHand::new(&one_queue(), 1);
    let tasks = |add: Vec<Task>, cancel| {
        Command::Ask(AppId(1), Ask::wanting(gb(1), Want::Tasks { add, cancel, widest: Locality::Node }))
    };
    let first = tasks(vec![Task::new(TaskId(7), ["n1"]), Task::new(TaskId(8), ["n2"])], Vec::new());
    engine.propose(vec![node(1, 8), node(2, 8), submit(1, "a", "u"), first]);
    let placed = allocated(&engine.run(vec![tasks(Vec::new(), vec![TaskId(7)])]));
    assert_eq!(placed.iter().map(|new| (new.task, new.node)).collect::<Vec<_>>(), [(Some(TaskId(8)), NodeId(2))]);
    assert_eq!(engine.rejected(Rejection::WrongLocality), 1);
}

#[test]
fn a_node_that_changed_but_still_has_room_accepts() {
    let mut engine = ByHand::new(&one_queue(), 1);
    let first = allocated(&engine.run(vec![node(1, 8), submit(1, "a", "u"), ask(1, 1, 1)]));
    engine.propose(vec![ask(1, 1, 3)]);
    assert_eq!(count_for(&engine.run(vec![release(&first)]), 1), 3);
    assert_eq!(engine.pipeline.caller.stats().rejected(), 0);
}

#[test]
fn each_rejection_is_followed_by_a_fresh_plan_so_retries_move_on() {
    let mut engine = ByHand::new(&one_queue(), 1);
    engine.propose((1..=6).map(|id| node(id, 8)).chain([submit(1, "a", "u"), ask(1, 1, 1)]).collect());
    for id in 1..=4 {
        engine.propose(vec![Command::SetSchedulable(NodeId(id), false)]);
    }
    assert_eq!((nodes_of(&engine.run(Vec::new())), engine.rejected(Rejection::NodeGone)), (vec![5], 4));
}

#[test]
fn room_freed_after_a_workers_snapshot_is_still_used() {
    let mut engine = ByHand::new(&one_queue(), 1);
    let full = allocated(&engine.run(vec![node(1, 2), submit(1, "a", "u"), ask(1, 1, 2)]));
    // The worker's last word, on the old snapshot, is that nothing fits.
    engine.propose(vec![ask(1, 1, 1)]);
    assert_eq!(count_for(&engine.run(vec![release(&full[..1])]), 1), 1);
}

#[test]
fn a_new_user_who_lowers_anothers_limit_stops_its_waiting_proposals() {
    let mut queue = open_queue("a", 100.0);
    queue.minimum_user_limit_percent = 10.0;
    let mut engine = ByHand::new(&Config::new([queue]), 1);
    let setup = vec![node(1, 50), submit(1, "a", "u"), submit(2, "a", "v"), ask(1, 1, 20)];
    assert_eq!(count_for(&engine.run(setup), 1), 20);
    engine.propose(vec![ask(1, 1, 10)]);
    // A second active user halves the first one's limit.
    let events = engine.run(vec![ask(2, 1, 1)]);
    assert_eq!((allocated(&events)[0].app, engine.rejected(Rejection::UserLimit)), (AppId(2), 1));
    assert_eq!(count_for(&events, 1), 10);
}

#[test]
fn an_ask_blocked_by_its_user_limit_and_then_by_space_wakes() {
    for driver in DRIVERS {
        let mut limited = QueueConfig::new("a", Capacity::Percent(25.0));
        limited.master_fraction = None;
        let mut engine = start(&Config::new([limited, open_queue("b", 75.0)]), driver);
        let own = allocated(&engine.run(vec![node(1, 8), submit(1, "a", "u"), ask(1, 1, 4)]).unwrap());
        assert_eq!(own.len(), 3, "the limit is 2, and a user at the limit gets one more");
        let others = allocated(&engine.run(vec![submit(2, "b", "v"), ask(2, 1, 5), ask(1, 2, 1)]).unwrap());
        assert_eq!(count_for(&engine.run(vec![release(&own[..1])]).unwrap(), 1), 0);
        assert_eq!(count_for(&engine.run(vec![release(&others[..1])]).unwrap(), 1), 1);
    }
}

#[test]
fn removing_a_busy_node_tells_each_owner_once_and_frees_their_usage() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        let placed = allocated(&engine.run(vec![node(1, 4), node(2, 4), submit(1, "a", "u"), ask(1, 1, 8)]).unwrap());
        let lost: Vec<_> = placed.into_iter().filter(|container| container.node == NodeId(1)).collect();
        let events = engine.run(vec![Command::RemoveNode(NodeId(1)), release(&lost), ask(1, 1, 8)]).unwrap();
        let told = |container: &Container| Event::Released {
            container: container.id,
            app: AppId(1),
            cause: ReleaseCause::NodeRemoved,
        };
        assert!(lost.len() == 4 && lost.iter().all(|container| events.contains(&told(container))));
        assert!(matches!(events[4..], [Event::Applied(_), Event::Settled]), "{events:?}");
        assert_eq!(nodes_of(&engine.run(vec![node(3, 4)]).unwrap()), [3; 4]);
    }
}

#[test]
fn an_app_that_finishes_while_a_container_is_released_leaves_exactly_nothing() {
    for release_first in [false, true] {
        let mut capped = QueueConfig::new("a", Capacity::Percent(25.0));
        capped.maximum = Capacity::Percent(50.0);
        let mut engine = ByHand::new(&Config::new([capped, open_queue("b", 75.0)]), 1);
        let placed = allocated(&engine.run(vec![
            node(1, 16),
            submit(9, "a", "u"),
            Command::Finish(AppId(9)),
            submit(1, "a", "u"),
            ask(1, 1, 99),
        ]));
        let mut ending = vec![Command::Finish(AppId(1)), release(&placed[..1])];
        ending.rotate_left(release_first.into());
        assert_eq!(engine.run(ending).iter().filter(|event| matches!(event, Event::Released { .. })).count(), 5);
        assert_eq!(count_for(&engine.run(vec![submit(2, "a", "u"), ask(2, 1, 99)]), 2), placed.len());
    }
}

#[test]
fn a_queue_that_a_reload_removes_after_it_was_proposed_for_gets_nothing() {
    let mut engine = ByHand::new(&Config::new([open_queue("a", 50.0), open_queue("b", 50.0)]), 1);
    engine.propose(vec![node(1, 8), submit(1, "a", "u"), submit(2, "b", "u"), ask(1, 1, 8), ask(2, 1, 8)]);
    let mut without_a = Config::new([open_queue("b", 100.0)]);
    without_a.retired.insert("root.a".into());
    let events = engine.run(vec![reload(&without_a)]);
    assert_eq!([1, 2].map(|app| count_for(&events, app)), [0, 8]);
    assert!(engine.rejected(Rejection::QueueLimit) > 0);
}

#[test]
fn proposals_for_an_app_that_then_moves_are_held_to_its_new_queue() {
    let mut engine = ByHand::new(&Config::new([open_queue("a", 75.0), capped_queue("b", 25.0)]), 1);
    engine.propose(vec![node(1, 8), submit(1, "a", "u"), ask(1, 1, 8)]);
    assert_eq!(count_for(&engine.run(vec![Command::Move(AppId(1), "b".into())]), 1), 2);
}

#[test]
fn only_live_nodes_get_containers_when_half_fall_silent() {
    for driver in DRIVERS {
        let mut engine = start(&one_queue(), driver);
        let silent = (0..100).step_by(2).map(|id| Command::SetSchedulable(NodeId(id), false));
        let events = engine
            .run((0..100).map(|id| node(id, 2)).chain(silent).chain([submit(1, "a", "u"), ask(1, 1, 500)]).collect());
        let used = nodes_of(&events.unwrap());
        assert!(used.len() == 100 && used.iter().all(|node| node % 2 == 1));
        assert_eq!(nodes_of(&engine.run(vec![Command::SetSchedulable(NodeId(4), true)]).unwrap()), [4, 4]);
    }
}

#[test]
fn a_stopped_workers_lane_is_redone_and_its_late_proposals_are_void() {
    for workers in [1, 2] {
        let mut engine = ByHand::new(&one_queue(), workers);
        engine.send(vec![node(1, 16), submit(1, "a", "u"), ask(1, 1, 10)]);
        engine.step_committer();
        engine.now += PATIENCE / 2;
        engine.step_committer();
        assert_eq!(count_for(&engine.events(), 1), 0);
        // With no second worker, the committer plans by itself.
        engine.now += PATIENCE;
        engine.step_committer();
        (1..workers).for_each(|worker| engine.step_worker(worker));
        engine.step_committer();
        assert_eq!((count_for(&engine.events(), 1), engine.pipeline.caller.stats().takeovers), (10, 1));
        assert_eq!(count_for(&engine.run(vec![ask(1, 1, 99)]), 1), 6);
        engine.run(Vec::new());
        assert!(engine.rejected(Rejection::Voided) > 0);
    }
}

#[test]
fn a_slow_worker_that_speaks_before_its_rival_keeps_its_lane() {
    let mut engine = ByHand::new(&one_queue(), 2);
    engine.send(vec![node(1, 16), submit(1, "a", "u"), ask(1, 1, 10)]);
    engine.step_committer();
    engine.now += 2 * PATIENCE;
    engine.step_committer();
    engine.step_worker(0);
    engine.step_committer();
    assert_eq!((count_for(&engine.events(), 1), engine.pipeline.caller.stats().takeovers), (10, 1));
}

//! User limits that move while nothing else does.

use heddle_engine::*;

use crate::ByHand;
use crate::common::*;

/// Its users divide it evenly.
fn shared_leaf() -> Config {
    let mut config = one_queue();
    config.root.children[0].minimum_user_limit_percent = 10.0;
    config
}

/// An ask that no node will do for, which keeps its user active.
fn in_vain(app: u64) -> Command {
    pinned(app, 99, 1, 1)
}

#[test]
fn a_user_over_the_limit_wakes_when_another_is_served_or_stops_asking() {
    for driver in DRIVERS {
        let mut engine = start(&shared_leaf(), driver);
        let both = vec![node(1, 100), submit(1, "a", "ana"), submit(2, "a", "bo"), in_vain(2), ask(1, 1, 100)];
        assert_eq!(count_for(&engine.run(both).unwrap(), 1), 11);
        let events = engine.run(vec![ask(2, 1, 30)]).unwrap();
        assert!(count_for(&events, 2) == 30 && count_for(&events, 1) >= 19, "{}", count_for(&events, 1));
        let held = 11 + count_for(&events, 1);
        assert_eq!(held + count_for(&engine.run(vec![pinned(2, 99, 1, 0)]).unwrap(), 1), 70);
    }
}

#[test]
fn a_release_that_lowers_a_users_limit_stops_its_waiting_proposals() {
    let mut engine = ByHand::new(&shared_leaf(), 1);
    let both =
        vec![node(1, 100), submit(1, "a", "ana"), submit(2, "a", "bo"), ask(1, 1, 20), ask(2, 1, 30), in_vain(2)];
    let of_bo: Vec<_> = allocated(&engine.run(both)).into_iter().filter(|held| held.app == AppId(2)).collect();
    engine.propose(vec![ask(1, 1, 5)]);
    assert_eq!(count_for(&engine.run(vec![release(&of_bo)]), 1), 0);
    assert_eq!(engine.rejected(Rejection::UserLimit), 1);
}

#[test]
fn users_whose_apps_all_wait_for_a_master_do_not_divide_the_queue() {
    let mut config = shared_leaf();
    config.root.children[0].master_fraction = Some(0.01);
    let waiting = (2..6).map(|id| Command::Submit(App::new(AppId(id), "a", format!("u{id}")).master(gb(1))));
    let commands = [node(1, 100), submit(1, "a", "ana")].into_iter().chain(waiting).chain([ask(1, 1, 200)]);
    assert_eq!(count_for(&start(&config, Driver::Inline).run(commands.collect()).unwrap(), 1), 100);
}

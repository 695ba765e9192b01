use std::time::Duration;

use heddle_engine::*;

use crate::common::*;
use crate::{outcome, paths};

fn creating(style: CreationStyle, destination: &str) -> Config {
    let mut config = Config::new([open_queue("default", 50.0), open_queue("users", 50.0)]);
    config.root.children[1].creation.style = style;
    let action = MappingAction::Place { queue: destination.into(), create: true };
    config.mapping.rules = vec![MappingRule::new(Matcher::Group("staff".into()), action, Fallback::Reject)];
    config
}

fn of_staff(id: u64, user: &str) -> Command {
    Command::Submit(App::new(AppId(id), "default", user).groups(["staff"]))
}

#[test]
fn rules_create_queues_which_go_once_they_have_been_empty_for_long() {
    let mut config = creating(CreationStyle::Flexible, "users.%primary_group.%user");
    config.removal_interval = Some(Duration::from_secs(10));
    let mut engine = start_by_hand(&config, Driver::Inline);
    assert_eq!(outcome(&mut engine, of_staff(1, "ana.b")).unwrap(), "root.users.staff.ana_dot_b");
    assert_eq!(outcome(&mut engine, submit(2, "default", "bo")).unwrap(), "root.default");
    for id in [3, 4] {
        assert_eq!(outcome(&mut engine, submit(id, "users.named", "bo")).unwrap(), "root.users.named");
    }
    assert!(matches!(outcome(&mut engine, submit(5, "users.a.b.c", "bo")), Err(Refusal::CannotCreateQueue(_))));
    engine.run(vec![Command::Finish(AppId(1))]).unwrap();
    tick(&mut engine, 1..=19);
    assert_eq!(paths(&engine), ["default", "users", "users.named", "users.staff", "users.staff.ana_dot_b"]);
    tick(&mut engine, 20..=40);
    assert_eq!(paths(&engine), ["default", "users", "users.named"]);
}

#[test]
fn a_managed_parent_hands_the_capacity_of_an_empty_leaf_to_one_that_waits() {
    let template = Some(QueueConfig::new("", Capacity::Percent(100.0)).into());
    let mut config = creating(CreationStyle::Managed { template, strict: false }, "users.%user");
    config.redistribution_interval = Some(Duration::from_secs(1));
    let mut engine = start_by_hand(&config, Driver::Inline);
    let guarantees = |engine: &Engine| {
        let shares = engine.queues().shares("", &ClusterSize::new(gb(8)));
        ["ana", "bo"].map(|leaf| shares[engine.queues().find(leaf).unwrap()].guarantee.memory_mb())
    };
    engine.run(vec![node(1, 8), of_staff(1, "ana"), of_staff(2, "bo")]).unwrap();
    assert_eq!(outcome(&mut engine, submit(3, "root.users.ana", "ana")), Err(Refusal::NeedsPlacementRule));
    assert_eq!(guarantees(&engine), [4096, 0]);
    engine.run(vec![Command::Finish(AppId(1))]).unwrap();
    tick(&mut engine, 1..=1);
    assert_eq!(guarantees(&engine), [0, 4096]);
}

#[test]
fn a_refused_app_leaves_no_queue_behind() {
    let mut engine = start(&creating(CreationStyle::Flexible, "users.%user"), Driver::Inline);
    let oversized = Command::Submit(App::new(AppId(1), "root.users.big", "u").master(gb(99)));
    assert!(matches!(outcome(&mut engine, oversized), Err(Refusal::InvalidSize { .. })));
    assert_eq!(paths(&engine), ["default", "users"]);
}

#[test]
fn a_listed_proxy_is_placed_as_the_user_in_its_tag() {
    let mut config = creating(CreationStyle::Flexible, "users.%user");
    config.mapping.proxy_users.insert("hive".into());
    let mut engine = start(&config, Driver::Inline);
    for (id, user, leaf) in [(1, "hive", "root.users.ana"), (2, "other", "root.default")] {
        let mut app = App::new(AppId(id), "default", user);
        (app.tags, app.tagged_user_groups) = (["userid=ana".into()].into(), ["staff".into()].into());
        assert_eq!(outcome(&mut engine, Command::Submit(app)).unwrap(), leaf);
    }
}

use std::time::Duration;

use heddle_engine::*;

use crate::common::*;
use crate::outcome;

fn activated(events: &[Event]) -> Vec<u64> {
    events.iter().filter_map(|event| if let Event::Activated(app) = event { Some(app.0) } else { None }).collect()
}

fn acl(users: &[&str], groups: &[&str]) -> Acl {
    let names = |list: &[&str]| list.iter().map(|&name| name.into()).collect();
    Acl { everyone: false, users: names(users), groups: names(groups) }
}

#[test]
fn held_apps_start_in_turn_as_the_limits_on_parallel_apps_allow() {
    let mut config = Config::new([open_queue("a", 50.0), open_queue("b", 50.0)]);
    (config.root.children[0].parallel_apps, config.admission.parallel_apps_per_user) = (2, 1);
    let mut engine = start(&config, Driver::Inline);
    let apps = [("a", "ana"), ("b", "ana"), ("a", "bo"), ("a", "cy"), ("a", "di")];
    let submissions = (1..).zip(apps).map(|(id, (queue, user))| submit(id, queue, user));
    assert_eq!(activated(&engine.run([node(1, 8)].into_iter().chain(submissions).collect()).unwrap()), [1, 3]);
    assert_eq!(activated(&engine.run(vec![Command::Finish(AppId(1))]).unwrap()), [2, 4]);
    assert_eq!(activated(&engine.run(vec![Command::Move(AppId(5), "b".into())]).unwrap()), [5]);
}

#[test]
fn acls_from_the_leaf_up_decide_who_may_submit_and_at_which_priority() {
    let mut config = Config::new([open_queue("p", 100.0).with_children([open_queue("a", 100.0)])]);
    (config.admission.check_acls, config.admission.maximum_priority) = (true, 9);
    (config.root.submitters, config.root.administrators) = (Some(Acl::default()), Some(Acl::default()));
    let parent = &mut config.root.children[0];
    (parent.submitters, parent.children[0].submitters) = (Some(acl(&[], &["ops"])), Some(acl(&["ana"], &[])));
    parent.children[0].priority_acls = vec![PriorityAcl { acl: acl(&["ana"], &["ops"]), maximum: 2, default: Some(1) }];
    let mut engine = start(&config, Driver::Inline);
    let app = |id, user| App::new(AppId(id), "a", user);
    assert!(outcome(&mut engine, Command::Submit(app(1, "ana"))).is_ok());
    assert!(outcome(&mut engine, Command::Submit(app(2, "bo").groups(["staff", "ops"]).priority(2))).is_ok());
    assert_eq!(outcome(&mut engine, Command::Submit(app(3, "ana").priority(3))), Err(Refusal::PriorityNotAllowed(3)));
    assert_eq!(status(&mut engine).apps.iter().map(|app| app.priority).collect::<Vec<_>>(), [1, 2]);

    config.root.children[0].children[0].priority_acls.clear();
    assert_eq!(outcome(&mut start(&config, Driver::Inline), Command::Submit(app(1, "bo"))), Err(Refusal::NotInAcl));
}

#[test]
fn an_app_ends_with_its_lifetime_which_its_queue_caps() {
    let mut config = one_queue();
    let leaf = &mut config.root.children[0];
    (leaf.default_lifetime, leaf.maximum_lifetime) = (Some(Duration::from_secs(5)), Some(Duration::from_secs(8)));
    for driver in DRIVERS {
        let (mut engine, mut long) = (start_by_hand(&config, driver), App::new(AppId(2), "a", "u"));
        long.lifetime = Some(Duration::from_secs(60));
        let events =
            engine.run(vec![node(1, 4), submit(1, "a", "u"), Command::Submit(long), ask(1, 1, 4), ask(2, 1, 4)]);
        assert!(events.unwrap().contains(&Event::Due(Duration::from_secs(5))));
        assert_eq!(count_for(&tick(&mut engine, 1..=4), 2), 0);
        let events = tick(&mut engine, 5..=7);
        assert!(events.contains(&Event::Expired(AppId(1))) && count_for(&events, 2) == 4);
        assert!(tick(&mut engine, 8..=8).contains(&Event::Expired(AppId(2))));
    }
}

#[test]
fn a_sleeping_engine_wakes_for_a_lifetime() {
    let (mut engine, mut app) = (start(&one_queue(), Driver::Threads { workers: 1 }), App::new(AppId(1), "a", "u"));
    app.lifetime = Some(Duration::from_millis(20));
    engine.send(vec![Command::Submit(app)]).unwrap();
    let mut has_expired = || {
        engine
            .poll(Duration::from_secs(1))
            .unwrap()
            .into_iter()
            .flatten()
            .any(|event| event == Event::Expired(AppId(1)))
    };
    assert!((0..60).any(|_| has_expired()));
}

#[test]
fn a_workflows_priority_replaces_the_requested_one() {
    let mut config = one_queue();
    config.admission.maximum_priority = 9;
    config.admission.workflow_priorities =
        vec![WorkflowPriority { workflow: "nightly".into(), queue: "root.a".into(), priority: 7 }];
    let (mut engine, mut app) = (start(&config, Driver::Inline), App::new(AppId(1), "a", "u").priority(1));
    app.tags = ["WorkflowId:Nightly".into()].into();
    engine.run(vec![Command::Submit(app)]).unwrap();
    assert_eq!(status(&mut engine).apps[0].priority, 7);
}

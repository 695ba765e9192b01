//! The auditor is given streams that break one rule each.

use std::time::Duration;

use heddle_engine::*;
use heddle_harness::audit::{Auditor, Cause, Violation, Waiting};

const TASK: Resource = Resource::new(1024, 1);

/// Two nodes of 4 GB. Queue `capped` may hold 2 GB, and a user in `limited` is over the limit at 3 GB and
/// safe from preemption.
fn config() -> Config {
    let mut capped = QueueConfig::unlimited("capped", Capacity::Percent(25.0));
    capped.maximum = Capacity::Percent(25.0);
    let mut config = Config::new([
        QueueConfig::unlimited("open", Capacity::Percent(50.0)),
        capped,
        QueueConfig::new("limited", Capacity::Percent(25.0)),
    ]);
    config.partitions.enabled = true;
    config.preemption.mode = PreemptionMode::Kill;
    config.root.children[2].disable_preemption = Some(true);
    config
}

fn setup(queue: &str, tasks: u32) -> Vec<Command> {
    let node = |id| Command::AddNode(Node::new(NodeId(id), Resource::new(4096, 8)));
    vec![
        node(0),
        node(1),
        Command::Submit(App::new(AppId(1), queue, "u")),
        Command::Ask(AppId(1), Ask::new(Resource::new(1000, 1), tasks)),
    ]
}

fn task(id: u64, node: u64) -> Container {
    Container::new(ContainerId(id), AppId(1), NodeId(node), TASK)
}

/// Containers 0, 1, ... on these nodes.
fn on_nodes(nodes: &[u64]) -> Vec<Event> {
    (0..).zip(nodes).map(|(id, &node)| Event::Allocated(task(id, node))).collect()
}

fn accepted(app: u64, queue: &str) -> Event {
    Event::Accepted { app: AppId(app), queue: format!("root.{queue}").into(), priority: 0 }
}

/// Judges `events`, which follow the first batch, and a final `Settled`.
fn audit(batches: Vec<Vec<Command>>, events: &[Event]) -> Result<Vec<Waiting>, Violation> {
    let mut auditor = Auditor::new(&config()).checking_order(0);
    let submitted =
        |command: &Command| if let Command::Submit(app) = command { Some(accepted(1, &app.queue)) } else { None };
    let first = [batches[0].iter().find_map(submitted).unwrap(), Event::Activated(AppId(1)), Event::Applied(Ticket(0))];
    (0..).zip(batches).for_each(|(ticket, batch)| auditor.sent(Ticket(ticket), batch));
    let stream = [&first, events, &[Event::Settled]].concat();
    stream.iter().try_for_each(|event| auditor.observe(event))?;
    auditor.finish()
}

fn audit_one_app(queue: &str, tasks: u32, events: &[Event]) -> Result<Vec<Waiting>, Violation> {
    audit(vec![setup(queue, tasks)], events)
}

#[test]
fn a_right_stream_passes_and_says_why_the_rest_waits() {
    let waiting = |containers, cause| Ok(vec![Waiting { app: AppId(1), containers, cause }]);
    assert_eq!(audit_one_app("open", 2, &on_nodes(&[0, 1])), Ok(Vec::new()));
    assert_eq!(audit_one_app("open", 9, &on_nodes(&[0, 0, 0, 0, 1, 1, 1, 1])), waiting(1, Cause::ClusterFull));
    assert_eq!(audit_one_app("capped", 9, &on_nodes(&[0, 1])), waiting(7, Cause::QueueMaximum));
    assert_eq!(audit_one_app("limited", 9, &on_nodes(&[0, 1, 0])), waiting(6, Cause::UserLimit));
}

#[test]
fn a_container_over_any_limit_fails() {
    assert_eq!(audit_one_app("open", 9, &on_nodes(&[0; 5])), Err(Violation::NodeOverfull(ContainerId(4))));
    assert_eq!(
        audit_one_app("capped", 9, &on_nodes(&[0; 3])),
        Err(Violation::QueueOverMaximum(ContainerId(2), "root.capped".into()))
    );
    assert_eq!(audit_one_app("limited", 9, &on_nodes(&[0; 4])), Err(Violation::UserOverLimit(ContainerId(3))));
}

#[test]
fn a_container_that_was_not_asked_for_fails() {
    let (first, mut unrounded) = (Event::Allocated(task(0, 0)), task(0, 0));
    unrounded.size = Resource::new(1000, 1);
    assert_eq!(audit_one_app("open", 1, &on_nodes(&[0, 1])), Err(Violation::NotAskedFor(ContainerId(1))));
    assert_eq!(audit_one_app("open", 2, &[first.clone(), first]), Err(Violation::PlacedTwice(ContainerId(0))));
    assert_eq!(audit_one_app("open", 1, &[Event::Allocated(unrounded)]), Err(Violation::WrongSize(ContainerId(0))));
    assert_eq!(audit_one_app("open", 1, &on_nodes(&[7])), Err(Violation::NodeUnavailable(ContainerId(0))));
}

#[test]
fn a_task_left_waiting_that_the_rules_would_place_fails() {
    assert_eq!(audit_one_app("open", 3, &on_nodes(&[0, 1])), Err(Violation::LeftWaiting(AppId(1))));
    assert_eq!(audit_one_app("limited", 9, &on_nodes(&[0, 1])), Err(Violation::LeftWaiting(AppId(1))));
}

#[test]
fn a_container_out_of_order_fails() {
    let second = vec![Command::Submit(App::new(AppId(2), "capped", "u")), Command::Ask(AppId(2), Ask::new(TASK, 1))];
    let events =
        [vec![accepted(2, "capped"), Event::Activated(AppId(2)), Event::Applied(Ticket(1))], on_nodes(&[0, 1])]
            .concat();
    assert_eq!(
        audit(vec![setup("open", 2), second], &events),
        Err(Violation::OutOfOrder(ContainerId(1), Some(AppId(2))))
    );
}

#[test]
fn a_batch_with_the_wrong_effects_fails() {
    let after_one_task = |command: Command, events: &[Event]| {
        audit(vec![setup("limited", 1), vec![command]], &[&on_nodes(&[0]), events].concat())
    };
    let applied = || Event::Applied(Ticket(1));
    let released = || Event::Released { container: ContainerId(0), app: AppId(1), cause: ReleaseCause::NodeRemoved };
    let remove = |node| Command::RemoveNode(NodeId(node));
    assert_eq!(after_one_task(remove(0), &[released(), applied()]), Ok(Vec::new()));
    assert_eq!(after_one_task(remove(0), &[applied()]), Err(Violation::WrongReleases(Ticket(1))));
    assert_eq!(
        after_one_task(remove(0), &[released(), released(), applied()]),
        Err(Violation::WrongReleases(Ticket(1)))
    );
    assert_eq!(after_one_task(remove(1), &[applied(), applied()]), Err(Violation::UnknownBatch(Ticket(1))));
    assert_eq!(after_one_task(remove(1), &[]), Err(Violation::BrokenBatch));
    assert_eq!(after_one_task(remove(7), &[applied()]), Err(Violation::NotRefused(Ticket(1), 0)));
    let over_the_master_limit = Command::Submit(App::new(AppId(2), "limited", "v"));
    assert_eq!(
        after_one_task(over_the_master_limit, &[accepted(2, "limited"), Event::Activated(AppId(2)), applied()]),
        Err(Violation::WrongActivations(Ticket(1)))
    );
}

#[test]
fn a_container_placed_while_held_fails() {
    let held = [setup("open", 1), vec![Command::Hold]].concat();
    assert_eq!(audit(vec![held], &on_nodes(&[0])), Err(Violation::PlacedWhileHeld(ContainerId(0))));
}

/// As [`setup`], but node 0 is `n0` in `/r0` and node 1 is `n1` in `/r1`, and with this ask.
fn named_setup(ask: Ask) -> Vec<Command> {
    let node = |id: u64| Node::new(NodeId(id), Resource::new(4096, 8)).at(format!("n{id}"), format!("/r{id}"));
    let app = Command::Submit(App::new(AppId(1), "open", "u"));
    vec![Command::AddNode(node(0)), Command::AddNode(node(1)), app, Command::Ask(AppId(1), ask)]
}

#[test]
fn a_container_where_its_rows_or_its_task_do_not_allow_it_fails() {
    let granted = |node, locality, task| {
        let mut container = self::task(0, node);
        (container.locality, container.task) = (locality, task);
        [Event::Allocated(container)]
    };
    let rows = Ask::preferring(TASK, 1, vec![Preference::new("n0", 1), Preference::new("/r0", 1)]);
    let (tasks, wrong) =
        (Ask::tasks(TASK, vec![Task::new(TaskId(3), ["n0"])]), Err(Violation::WrongLocality(ContainerId(0))));
    let judge = |ask: &Ask, events: [Event; 1]| audit(vec![named_setup(ask.clone())], &events);
    assert_eq!(judge(&rows, granted(0, Locality::Node, None)), Ok(Vec::new()));
    assert_eq!(judge(&tasks, granted(0, Locality::Node, Some(TaskId(3)))), Ok(Vec::new()));
    assert_eq!(judge(&rows, granted(1, Locality::Rack, None)), wrong);
    assert_eq!(judge(&rows.clone().strict(), granted(1, Locality::Any, None)), wrong);
    assert_eq!(judge(&tasks, granted(1, Locality::Node, Some(TaskId(3)))), wrong);
    assert_eq!(judge(&tasks, granted(0, Locality::Node, Some(TaskId(4)))), wrong);
    assert!(matches!(judge(&rows, granted(1, Locality::Any, None)), Err(Violation::OutOfOrder(..))), "n0 had room");
}

#[test]
fn a_container_on_a_blacklisted_node_or_a_wrong_reply_fails() {
    let judge = |response_id, node| {
        let (mut call, mut reply) = (Allocate::new(AppId(1), 0), Reply::default());
        (call.blacklist_add, reply.app, reply.response_id) = (vec!["/r0".into()], AppId(1), response_id);
        let replied = Event::Replied { ticket: Ticket(1), index: 0, reply: reply.into() };
        let events = [replied, Event::Applied(Ticket(1)), Event::Allocated(task(0, node))];
        audit(vec![named_setup(Ask::new(TASK, 1)), vec![Command::Allocate(call)]], &events)
    };
    assert_eq!(judge(1, 1), Ok(Vec::new()));
    assert_eq!(judge(1, 0), Err(Violation::Blacklisted(ContainerId(0))));
    assert_eq!(judge(2, 1), Err(Violation::WrongAnswer(Ticket(1), 0)));
}

#[test]
fn a_reservation_that_is_missing_or_not_kept_fails() {
    let large = |id, node| Container::new(ContainerId(id), AppId(1), NodeId(node), Resource::new(3072, 1));
    let judge = |events: &[Event]| {
        let mut setup = named_setup(Ask::new(Resource::new(3072, 1), 3));
        setup.insert(0, Command::AddNode(Node::new(NodeId(2), Resource::new(2048, 8))));
        audit(vec![setup], &[&[Event::Allocated(large(0, 0)), Event::Allocated(large(1, 1))], events].concat())
    };
    let unreserved = |cause| Event::Unreserved { reservation: ContainerId(2), app: AppId(1), cause };
    let reserved = |node| Event::Reserved(large(2, node));
    assert!(judge(&[reserved(0)]).is_ok());
    assert_eq!(judge(&[]), Err(Violation::LeftWaiting(AppId(1))));
    assert_eq!(judge(&[reserved(2)]), Err(Violation::NodeOverfull(ContainerId(2))));
    assert_eq!(judge(&[reserved(0), Event::Reserved(large(3, 1))]), Err(Violation::NotAskedFor(ContainerId(3))));
    assert_eq!(judge(&[reserved(0), Event::Allocated(large(3, 0))]), Err(Violation::NodeUnavailable(ContainerId(3))));
    assert_eq!(judge(&[reserved(0), unreserved(UnreserveCause::Dropped)]), Err(Violation::BrokenBatch));
    let elsewhere = [reserved(0), unreserved(UnreserveCause::Fulfilled), Event::Allocated(large(3, 1))];
    assert_eq!(judge(&elsewhere), Err(Violation::WrongReservation(ContainerId(2))));
}

#[test]
fn a_container_in_an_exclusive_partition_or_an_increase_that_nobody_asked_for_fails() {
    let mut labelled = setup("open", 1);
    let node = Command::AddNode(Node::new(NodeId(2), Resource::new(4096, 8)).partition("x"));
    labelled.splice(..0, [Command::AddPartition { name: "x".into(), exclusive: true }, node]);
    assert_eq!(audit(vec![labelled], &on_nodes(&[2])), Err(Violation::WrongPartition(ContainerId(0))));
    let grown = Event::Resized(Resized { container: ContainerId(0), app: AppId(1), size: TASK + TASK, version: 1 });
    assert_eq!(
        audit_one_app("open", 1, &[on_nodes(&[0]), vec![grown]].concat()),
        Err(Violation::NotAskedFor(ContainerId(0)))
    );
}

#[test]
fn a_kill_that_is_early_or_takes_from_a_protected_queue_fails() {
    let judge = |queue, nodes: &[u64], is_warned: bool, seconds| {
        let (container, app) = (ContainerId(0), AppId(1));
        let mut events = on_nodes(nodes);
        events.extend(is_warned.then_some(Event::Warned { container, app }));
        events.extend([Event::Applied(Ticket(1)), Event::Released { container, app, cause: ReleaseCause::Preempted }]);
        audit(vec![setup(queue, nodes.len() as u32), vec![Command::SetTime(Duration::from_secs(seconds))]], &events)
    };
    let (over_guarantee, early) = ([0, 0, 0, 1, 1], Err(Violation::KilledEarly(ContainerId(0))));
    assert_eq!(judge("open", &over_guarantee, true, 15), Ok(Vec::new()));
    assert_eq!(judge("open", &over_guarantee, true, 14), early);
    assert_eq!(judge("open", &over_guarantee, false, 15), early);
    assert_eq!(judge("open", &[0; 4], true, 15), Err(Violation::WrongVictim(ContainerId(0))));
    assert_eq!(judge("limited", &[0; 3], true, 15), Err(Violation::WrongVictim(ContainerId(0))));
}

#[test]
fn a_move_or_a_reload_changes_the_limits_that_are_checked() {
    let judge = |command, answer: &[Event]| {
        let events = [answer, &[Event::Applied(Ticket(1))], &on_nodes(&[0; 3])].concat();
        audit(vec![setup("open", 3), vec![command]], &events)
    };
    let over = |queue: &str| Err(Violation::QueueOverMaximum(ContainerId(2), queue.into()));
    let moved = || Command::Move(AppId(1), "capped".into());
    assert_eq!(judge(moved(), &[accepted(1, "capped"), Event::Activated(AppId(1))]), over("root.capped"));
    assert_eq!(judge(moved(), &[]), Err(Violation::WrongAnswer(Ticket(1), 0)));

    let mut lower = config();
    lower.root.children[0].maximum = Capacity::Percent(25.0);
    let (old, new) = (config().resolve().unwrap(), lower.resolve().unwrap());
    let reloaded = |to| [Event::Reloaded(old.reloaded(to, &ClusterSize::default()).unwrap().into())];
    assert_eq!(judge(Command::Reload(new.clone().into()), &reloaded(&new)), over("root.open"));
    assert_eq!(judge(Command::Reload(new.clone().into()), &reloaded(&old)), Err(Violation::WrongAnswer(Ticket(1), 0)));
}

#[test]
fn an_app_that_is_ended_with_no_lifetime_fails() {
    assert_eq!(audit_one_app("open", 0, &[Event::Expired(AppId(1))]), Err(Violation::ExpiredEarly(AppId(1))));
}

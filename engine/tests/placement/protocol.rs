//! The allocate call, and resizing.

use heddle_engine::*;

use crate::common::*;

/// App 1, with node 1 of 8 GB.
struct Master {
    engine: Engine,
    response_id: u32,
}

impl Master {
    fn new(config: &Config) -> Self {
        let mut engine = start(config, Driver::Inline);
        engine.run(vec![node(1, 8), submit(1, "a", "u")]).unwrap();
        Self { engine, response_id: 0 }
    }

    fn try_call(&mut self, fill: impl FnOnce(&mut Allocate)) -> Result<Reply, Refusal> {
        let mut call = Allocate::new(AppId(1), self.response_id);
        fill(&mut call);
        for event in self.engine.run(vec![Command::Allocate(call)]).unwrap() {
            match event {
                Event::Refused { reason, .. } => return Err(reason),
                Event::Replied { reply, .. } => {
                    self.response_id = reply.response_id;
                    return Ok(Reply::clone(&reply));
                }
                _ => {}
            }
        }
        panic!("the call got no answer");
    }

    fn call(&mut self, fill: impl FnOnce(&mut Allocate)) -> Reply {
        self.try_call(fill).unwrap()
    }

    /// Asks, and collects.
    fn get(&mut self, memory_gb: i64, count: u32) -> Vec<Container> {
        self.call(|call| call.asks.push(Ask::new(gb(memory_gb), count)));
        self.call(|_| {}).allocated
    }

    fn pending(&mut self) -> u64 {
        status(&mut self.engine).apps[0].pending
    }
}

fn resize(container: &Container, version: u32, size: Resource) -> Resize {
    Resize { container: container.id, version, size }
}

#[test]
fn a_reply_gives_what_is_new_and_what_has_ended_once() {
    let mut master = Master::new(&one_queue());
    let held = master.get(1, 3);
    master.engine.run(vec![release(&held[..1])]).unwrap();
    let reply = master.call(|call| (call.release, call.progress) = (vec![held[1].id], 0.5));
    assert_eq!(reply.finished, [(held[0].id, ReleaseCause::Released), (held[1].id, ReleaseCause::Released)]);
    assert_eq!((held.len(), reply.allocated.len(), reply.response_id), (3, 0, 3));
    assert_eq!(status(&mut master.engine).apps[0].progress, 0.5);
    assert_eq!(master.call(|_| {}).finished, []);
}

#[test]
fn a_repeated_call_gets_the_same_reply_and_has_no_second_effect() {
    let mut master = Master::new(&one_queue());
    master.call(|call| call.asks.push(Ask::new(gb(1), 2)));
    let first = master.call(|call| call.asks.push(Ask::new(gb(1), 1)));
    let again = master.call(|call| (call.response_id, call.asks) = (1, vec![Ask::new(gb(1), 1)]));
    assert_eq!((first.allocated.len(), &first), (2, &again));
    assert_eq!(master.call(|_| {}).allocated.len(), 1);
    for wrong in [1, 4, u32::MAX] {
        assert_eq!(master.try_call(|call| call.response_id = wrong), Err(Refusal::WrongResponseId(3)));
    }
}

#[test]
fn one_fault_refuses_the_whole_call() {
    let mut master = Master::new(&one_queue());
    let held = master.get(1, 1);
    let others = allocated(&master.engine.run(vec![submit(2, "a", "v"), ask(2, 1, 1)]).unwrap());
    let faults: [&dyn Fn(&mut Allocate); 4] = [
        &|call| call.asks.push(Ask::new(gb(9), 1).priority(1)),
        &|call| call.asks.push(Ask::new(gb(1), 1).partition("gpu")),
        &|call| call.blacklist_add.push("*".into()),
        &|call| call.release.push(others[0].id),
    ];
    for fault in faults {
        let refused = master.try_call(|call| {
            (call.asks, call.release) = (vec![Ask::new(gb(1), 1)], vec![held[0].id]);
            fault(call);
        });
        assert!(refused.is_err());
    }
    let reply = master.call(|_| {});
    assert_eq!((reply.allocated, reply.finished), (vec![], vec![]));
}

#[test]
fn headroom_is_the_least_that_the_user_the_queue_and_the_cluster_leave() {
    let mut master = Master::new(&Config::new([QueueConfig::new("a", Capacity::Percent(50.0)), open_queue("b", 50.0)]));
    master.get(1, 1);
    assert_eq!(master.call(|_| {}).headroom.memory_mb(), 3 * 1024);
    master.engine.run(vec![submit(2, "b", "v"), ask(2, 1, 6)]).unwrap();
    assert_eq!(master.call(|_| {}).headroom.memory_mb(), 1024);
}

#[test]
fn a_container_lost_before_it_is_collected_is_asked_for_again() {
    let Command::Ask(_, rows) = pinned(1, 1, 1, 1) else { unreachable!() };
    let add = vec![Task::new(TaskId(5), ["n1"])];
    let task = Ask::wanting(gb(1), Want::Tasks { add, cancel: Vec::new(), widest: Locality::Node });
    for (ask, task) in [(rows, None), (task, Some(TaskId(5)))] {
        let mut master = Master::new(&one_queue());
        master.call(|call| call.asks.push(ask));
        assert_eq!(nodes_of(&master.engine.run(vec![node(2, 8), Command::RemoveNode(NodeId(1))]).unwrap()), [0; 0]);
        master.engine.run(vec![node(1, 8)]).unwrap();
        let reply = master.call(|_| {});
        assert_eq!(reply.allocated.iter().map(|new| (new.node.0, new.task)).collect::<Vec<_>>(), [(1, task)]);
        master.engine.run(vec![Command::RemoveNode(NodeId(1))]).unwrap();
        assert_eq!(master.pending(), 0, "it had been collected");
    }
}

#[test]
fn a_launched_containers_room_is_free_only_once_its_node_confirms() {
    let mut master = Master::new(&one_queue());
    let held = master.get(8, 1);
    master.engine.run(vec![Command::Launch(vec![held[0].id])]).unwrap();
    let reply = master.call(|call| (call.release, call.asks) = (vec![held[0].id], vec![Ask::new(gb(1), 1)]));
    assert_eq!((reply.finished.len(), master.pending()), (1, 1));
    let events = master.engine.run(vec![release(&held)]).unwrap();
    assert!(nodes_of(&events) == [1] && !events.iter().any(|event| matches!(event, Event::Released { .. })));
}

#[test]
fn an_increase_reserves_its_node_and_a_decrease_makes_room_for_it() {
    let mut master = Master::new(&one_queue());
    let held = master.get(3, 2);
    master.engine.run(vec![node(2, 8)]).unwrap();
    assert_eq!(master.call(|call| call.resize.push(resize(&held[0], 0, gb(6)))).resized, []);
    assert_eq!(status(&mut master.engine).apps[0].reserved, 1);
    let sizes =
        |reply: Reply| reply.resized.iter().map(|new| (new.container, new.size, new.version)).collect::<Vec<_>>();
    assert_eq!(sizes(master.call(|call| call.resize.push(resize(&held[1], 0, gb(2))))), [(held[1].id, gb(2), 1)]);
    assert_eq!(sizes(master.call(|_| {})), [(held[0].id, gb(6), 1)]);
    assert_eq!(status(&mut master.engine).free.memory_mb(), 8 * 1024);
}

#[test]
fn resize_requests_fail_one_by_one() {
    let mut config = one_queue();
    config.calculator = Calculator::Dominant;
    let mut master = Master::new(&config);
    let held = master.get(2, 4);
    master.engine.run(vec![release(&held[3..])]).unwrap();
    let requests = vec![
        resize(&held[0], 0, gb(1)),
        resize(&held[0], 1, gb(1)),
        resize(&held[1], 7, gb(1)),
        resize(&held[1], 0, gb(9)),
        resize(&held[2], 0, Resource::new(1024, 2)),
        resize(&held[3], 0, gb(1)),
    ];
    let reply = master.call(|call| call.resize = requests);
    use ResizeError::*;
    let errors: Vec<_> = reply.errors.iter().map(|&(_, error)| error).collect();
    assert_eq!((errors, reply.resized.len()), (vec![Repeated, WrongVersion(0), InvalidSize, UnknownContainer], 2));
}

#[test]
fn a_resize_that_both_shrinks_and_grows_does_the_one_and_then_the_other() {
    let mut config = one_queue();
    config.calculator = Calculator::Dominant;
    let mut master = Master::new(&config);
    let held = master.get(2, 1);
    let first = master.call(|call| call.resize.push(resize(&held[0], 0, Resource::new(1024, 3))));
    assert_eq!([first.resized[0].size, master.call(|_| {}).resized[0].size], [gb(1), Resource::new(1024, 3)]);
}

#[test]
fn a_waiting_increase_ends_with_a_later_resize_or_with_its_container() {
    let mut master = Master::new(&one_queue());
    let held = master.get(4, 2);
    master.call(|call| call.resize = held.iter().map(|container| resize(container, 0, gb(8))).collect());
    assert_eq!(master.pending(), 2);
    master.call(|call| (call.resize, call.release) = (vec![resize(&held[0], 0, gb(4))], vec![held[1].id]));
    assert_eq!((master.pending(), status(&mut master.engine).free.memory_mb()), (0, 4096));
}

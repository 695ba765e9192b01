//! A small resource manager on Heddle's public API. Its nodes are pretend, and its tasks are real processes.
//!
//! A batch job fills the cluster. Two training jobs then ask for gangs of GPUs, and preemption makes room for the one that
//! their queue is guaranteed. While that runs, the manager loses its engine and recovers. Each task must finish once.

mod job;
mod machine;
mod manager;

use std::error::Error;
use std::time::{Duration, Instant};

use heddle_engine::{App, AppId, Ask, Gang, Node, NodeId, Resource};

use job::Job;
use machine::Machine;
use manager::{GPU, Manager, World};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const DOWNTIME: Duration = Duration::from_millis(300);
const GIVE_UP_AFTER: Duration = Duration::from_secs(120);

fn main() -> Result {
    if let Some(outcome) = machine::run_if_task() {
        return outcome;
    }
    let folder = tempfile::tempdir()?;
    let node = |id: u64| {
        let node = Node::new(NodeId(id), Resource::new(65_536, 16).with(GPU, 4));
        Machine::new(node.at(format!("node{id}"), format!("/rack{}", id / 2)).attribute("gpu", "h100"), folder.path())
    };
    let mut world = World { machines: (0..4).map(node).collect(), jobs: Vec::new() };
    let (epoch_file, deadline) = (folder.path().join("epoch"), Instant::now() + GIVE_UP_AFTER);
    let run_until = |manager: &mut Manager, world: &mut World, is_reached: &dyn Fn(&World) -> bool| -> Result {
        while !is_reached(world) {
            (Instant::now() < deadline).then_some(()).ok_or("the jobs did not finish")?;
            manager.step(world)?;
        }
        Ok(())
    };

    let mut manager = Manager::start(&epoch_file, &mut world)?;
    manager.submit(&mut world, batch_job())?;
    run_until(&mut manager, &mut world, &|world| world.jobs[0].has_started())?;
    for (id, name) in [(2, "train-a"), (3, "train-b")] {
        manager.submit(&mut world, training_job(AppId(id), name))?;
    }
    run_until(&mut manager, &mut world, &|world| world.jobs[1].has_started())?;

    println!("the manager stops, and the tasks run on");
    drop(manager);
    std::thread::sleep(DOWNTIME);
    let mut manager = Manager::start(&epoch_file, &mut world)?;
    run_until(&mut manager, &mut world, &|world| world.jobs.iter().all(Job::is_done))?;
    manager.check_is_empty()?;

    let (mut tasks, finishes) = (0, machine::count_finishes(folder.path())?);
    for name in world.jobs.iter().flat_map(Job::task_names) {
        match finishes.get(&name).copied().unwrap_or(0) {
            1 => tasks += 1,
            times => return Err(format!("{name} finished {times} times").into()),
        }
    }
    println!("each of the {tasks} tasks finished once");
    Ok(())
}

fn batch_job() -> Job {
    let times = (0..64).map(|task| Duration::from_millis(if task < 32 { 2000 + 20 * task } else { 300 }));
    Job::new("etl", App::new(AppId(1), "batch", "bo"), Ask::new(Resource::new(8192, 2), 0), times)
}

fn training_job(id: AppId, name: &str) -> Job {
    let member = Ask::new(Resource::new(16_384, 4).with(GPU, 1), 0).requires("gpu", ["h100"]);
    let times = [Duration::from_millis(1000); 6];
    Job::new(name, App::new(id, "research", "ana"), member.gang(Gang::of(6).in_one_rack()), times)
}

//! The manager: all that knows of the engine. It stores nothing but its epoch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use heddle_engine::*;

use crate::Result;
use crate::job::Job;
use crate::machine::Machine;

/// The index of GPUs among the resources.
pub const GPU: usize = 2;
const HEARTBEAT: Duration = Duration::from_millis(10);

/// What goes on while no manager runs. A node's id is its index.
pub struct World {
    pub machines: Vec<Machine>,
    pub jobs: Vec<Job>,
}

impl World {
    fn job(&mut self, id: AppId) -> Result<&mut Job> {
        Ok(self
            .jobs
            .iter_mut()
            .find(|job| job.app.id == id)
            .ok_or("the engine names an app that was never submitted")?)
    }
}

pub struct Manager {
    engine: Engine,
    heddle: Handle,
}

fn config() -> Config {
    let mut config =
        Config::new(["research", "batch"].map(|name| QueueConfig::unlimited(name, Capacity::Percent(50.0))));
    (config.calculator, config.extra_resources) = (Calculator::Dominant, vec!["gpu".into()]);
    config.maximum_allocation = Resource::UNBOUNDED;
    config.preemption.mode = PreemptionMode::Kill;
    (config.preemption.interval, config.preemption.wait) = (Duration::from_millis(50), Duration::from_millis(100));
    config
}

/// Puts a gang's members together, on the nodes with the fewest GPUs to spare. Other tasks keep away from those.
fn score(request: &Request, candidate: &Candidate<'_>) -> f64 {
    match request.size[GPU] {
        0 => candidate.free[GPU] as f64,
        _ => f64::from(100 * candidate.members) - candidate.free[GPU] as f64,
    }
}

impl Manager {
    /// A first start is a recovery of nothing.
    pub fn start(epoch_file: &Path, world: &mut World) -> Result<Self> {
        let mut options = Options::default();
        options.policy = Policy::default().scorer(score);
        if epoch_file.exists() {
            options.epoch = std::fs::read_to_string(epoch_file)?.parse::<u16>()? + 1;
        }
        std::fs::write(epoch_file, options.epoch.to_string())?;
        let engine = Engine::start(&config(), &options)?;

        let heddle = engine.handle();
        heddle.call(Command::Hold).wait()?;
        for job in world.jobs.iter_mut().filter(|job| !job.is_done()) {
            heddle.submit(job.app.clone().recovered()).wait()?;
            job.register_again();
        }
        for machine in &world.machines {
            heddle.add_node(machine.node.clone()).wait()?;
            heddle.call(Command::Recover(machine.containers())).wait()?;
        }
        let recovered: usize = heddle.usage().wait()?.apps.iter().map(|app| app.containers).sum();
        println!("epoch {} starts with {} nodes and {recovered} containers", options.epoch, world.machines.len());
        heddle.call(Command::Resume).wait()?;
        Ok(Self { engine, heddle })
    }

    pub fn submit(&self, world: &mut World, job: Job) -> Result {
        println!("{} is submitted to {}", job.app.name, self.heddle.submit(job.app.clone()).wait()?);
        world.jobs.push(job);
        Ok(())
    }

    /// Passes on what the nodes and the apps have to say, and then what the engine has.
    pub fn step(&mut self, world: &mut World) -> Result {
        for (container, is_done) in Vec::from_iter(world.machines.iter_mut().flat_map(Machine::heartbeat)) {
            let job = world.job(container.app)?;
            job.note_exit(container.id, is_done);
            self.heddle.release([container.id]).wait()?;
            if job.is_done() {
                self.heddle.finish(job.app.id).wait()?;
                println!("{} is done", job.app.name);
            }
        }
        for (app, ask) in world.jobs.iter_mut().filter_map(|job| Some((job.app.id, job.next_ask()?))) {
            self.heddle.call(Command::Ask(app, ask)).wait()?;
        }
        let events = Vec::from_iter(self.engine.poll(HEARTBEAT)?.into_iter().flatten());
        events.iter().try_for_each(|event| self.follow(event, world))?;
        report(&events, world)
    }

    fn follow(&self, event: &Event, world: &mut World) -> Result {
        match *event {
            Event::Allocated(container) => {
                let (task, time) = world.job(container.app)?.assign(&container).ok_or("a container has no task")?;
                // From here on its room stays taken until the node says that the process has gone.
                self.heddle.call(Command::Launch(vec![container.id])).wait()?;
                world.machines[container.node.0 as usize].launch(container, &task, time)
            }
            Event::Released { container, cause: ReleaseCause::Preempted, .. } | Event::Orphaned { container, .. } => {
                world.machines.iter_mut().try_for_each(|machine| machine.kill(container))
            }
            _ => Ok(()),
        }
    }

    pub fn check_is_empty(&self) -> Result {
        let is_empty = self.heddle.nodes().wait()?.iter().all(|status| status.free == status.node.capacity);
        Ok(is_empty.then_some(()).ok_or("the engine still has containers")?)
    }
}

fn report(events: &[Event], world: &mut World) -> Result {
    let (mut gangs, mut killed) = (BTreeMap::<_, (u32, BTreeSet<_>)>::new(), BTreeMap::<_, u32>::new());
    for event in events {
        match *event {
            Event::Allocated(Container { app, node, gang: Some(_), .. }) => {
                let (members, nodes) = gangs.entry(app).or_default();
                *members += 1;
                nodes.insert(node.0);
            }
            Event::Released { app, cause: ReleaseCause::Preempted, .. } => *killed.entry(app).or_default() += 1,
            _ => {}
        }
    }
    for (app, count) in killed {
        println!("{} loses {count} to preemption", world.job(app)?.app.name);
    }
    for (app, (members, nodes)) in gangs {
        println!("{} starts as a gang of {members} on nodes {nodes:?}", world.job(app)?.app.name);
    }
    Ok(())
}

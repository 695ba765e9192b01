//! `heddle simulate`: replays a trace in virtual time. The clock stands still while the engine places.

mod app;
mod open_config;
mod report;
pub mod setup;
mod tally;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use anyhow::{Context, Result};
use foldhash::HashMap;
use heddle_engine::{
    App, AppId, Ask, Clock, Command, Container, ContainerId, Engine, Event, Options, Refusal, Resource, Task, TaskId,
};

use crate::audit::{Auditor, Violation};
use crate::event_file::EventFile;
use crate::text;
use app::RunningApp;
pub use report::Report;
use report::Unfinished;
use setup::Setup;
use tally::Tally;

/// Finding stranded capacity walks the cluster. Each command earns this many steps of such walks, so that a long run
/// stays linear; between walks, the last figure stands.
const STEPS_PER_COMMAND: u64 = 8;
const FREE_STEPS: u64 = 5_000_000;

/// What is due to happen to an app.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    TaskEnds { group: usize, container: ContainerId },
    GroupIsAskedFor(usize),
}

struct Simulation<'a> {
    setup: &'a Setup,
    now_ms: u64,
    /// When the engine's next locality delay ends.
    delayed_until: Option<Duration>,
    /// Containers asked for and not yet placed.
    waiting: u64,
    steps_earned: u64,
    /// By time, and then in the order of scheduling, which does not depend on container ids.
    agenda: BinaryHeap<Reverse<(u64, u64, AppId, Due)>>,
    scheduled: u64,
    submitted: usize,
    apps: HashMap<AppId, RunningApp<'a>>,
    commands: Vec<Command>,
    tally: Tally,
    unfinished: Vec<(AppId, Unfinished)>,
}

pub fn simulate(setup: &Setup, options: &Options, mut event_file: Option<&mut EventFile>) -> Result<Report> {
    let mut options = options.clone();
    options.clock = Clock::Manual;
    let (mut engine, mut auditor) = (Engine::start(&setup.config, &options)?, Auditor::new(&setup.config));
    let mut simulation = Simulation::new(setup);
    let progress = text::progress_bar(setup.jobs.len() as u64, "apps submitted");
    let mut audit = Ok(());
    while audit.is_ok()
        && let Some((batch, elapsed_ms)) = simulation.next_batch()
    {
        let subjects: Vec<_> = batch.iter().map(subject).collect();
        auditor.sent(engine.send(batch.clone())?, batch);
        while let Some(events) = engine.recv()? {
            for event in events {
                if let Some(file) = &mut event_file {
                    file.write(simulation.now_ms, &event, setup)?;
                }
                audit = audit.and_then(|()| auditor.observe(&event));
                match event {
                    Event::Allocated(container) if audit.is_ok() => simulation.granted(&container)?,
                    Event::Refused { index, reason, .. } => simulation.refused(subjects[index], reason)?,
                    Event::Inspected(status) => simulation.tally.stranded = status.stranded,
                    Event::Delayed(until) => simulation.delayed_until = Some(until),
                    _ => {}
                }
            }
        }
        simulation.tally.pass_time(elapsed_ms);
        progress.set_position(simulation.submitted as u64);
    }
    progress.finish_and_clear();
    let audit = audit.and_then(|()| auditor.finish()).map(|waiting| {
        waiting.iter().for_each(|left| simulation.give_up(left.app, format!("it can never go on: {}", left.cause)));
    });
    Ok(simulation.report(audit, &engine, &options))
}

/// The app that a command is about, and the group if it is an ask.
fn subject(command: &Command) -> Option<(AppId, Option<usize>)> {
    match command {
        Command::Submit(app) => Some((app.id, None)),
        Command::Ask(app, ask) => Some((*app, Some(ask.request_id as usize))),
        _ => None,
    }
}

impl<'a> Simulation<'a> {
    fn new(setup: &'a Setup) -> Self {
        let now_ms = setup.jobs.first().map_or(0, |job| job.plan.submit_ms);
        Self {
            setup,
            now_ms,
            delayed_until: None,
            waiting: 0,
            steps_earned: FREE_STEPS,
            agenda: BinaryHeap::new(),
            scheduled: 0,
            submitted: 0,
            apps: HashMap::default(),
            commands: setup.nodes.iter().cloned().map(Command::AddNode).collect(),
            tally: Tally::new(setup.tree.queues().len(), now_ms),
            unfinished: Vec::new(),
        }
    }

    /// The commands of the next instant, and the time since the last. `None` when nothing more will happen.
    fn next_batch(&mut self) -> Option<(Vec<Command>, u64)> {
        let (before_ms, was_waiting) = (self.now_ms, self.waiting > 0);
        self.gather_commands().then_some(())?;
        self.steps_earned += STEPS_PER_COMMAND * (1 + self.commands.len() as u64);
        let steps_left = self.steps_earned.checked_sub((self.setup.nodes.len() + self.apps.len()) as u64);
        // It comes first, and so sees the cluster as it has stood since the last instant.
        let inspection = steps_left.filter(|_| was_waiting && self.now_ms > before_ms).map(|left| {
            self.steps_earned = left;
            Command::Inspect
        });
        if !was_waiting {
            self.tally.stranded = Resource::ZERO;
        }
        let due = self.delayed_until.take().filter(|until| until.as_millis() <= self.now_ms.into());
        let time = Command::SetTime(due.unwrap_or_default().max(Duration::from_millis(self.now_ms)));
        Some((inspection.into_iter().chain([time]).chain(self.commands.drain(..)).collect(), self.now_ms - before_ms))
    }

    /// Collects all that happens at the next instant. Returns false when nothing more will.
    fn gather_commands(&mut self) -> bool {
        loop {
            let mut ended = Vec::new();
            while let Some(&Reverse((_, _, app, due))) = self.agenda.peek().filter(|next| next.0.0 == self.now_ms) {
                self.agenda.pop();
                match due {
                    Due::GroupIsAskedFor(group) => self.ask(app, group),
                    Due::TaskEnds { group, container } => {
                        ended.push(container);
                        let owner = &self.apps[&app];
                        self.tally.charge(owner.leaf, Resource::ZERO - owner.granted_size(group), self.now_ms);
                        self.end_tasks(app, 1);
                    }
                }
            }
            if !ended.is_empty() {
                self.commands.insert(0, Command::Release(ended));
            }
            while self.next_submission_ms() == Some(self.now_ms) {
                self.submit();
            }
            let delay_ends_ms = self.delayed_until.map(|until| until.as_millis() as u64);
            if !self.commands.is_empty() || delay_ends_ms.is_some_and(|ms| ms <= self.now_ms) {
                return true;
            }
            let next = [self.agenda.peek().map(|next| next.0.0), self.next_submission_ms(), delay_ends_ms];
            let next = next.into_iter().flatten().min();
            let Some(next) = next else { return false };
            self.now_ms = next;
        }
    }

    fn next_submission_ms(&self) -> Option<u64> {
        self.setup.jobs.get(self.submitted).map(|job| job.plan.submit_ms)
    }

    fn schedule(&mut self, after_ms: u64, app: AppId, due: Due) {
        self.scheduled += 1;
        self.agenda.push(Reverse((self.now_ms + after_ms, self.scheduled, app, due)));
    }

    fn submit(&mut self) {
        let (setup, id) = (self.setup, AppId(self.submitted as u64));
        let job = &setup.jobs[self.submitted];
        self.submitted += 1;
        self.waiting += 1;
        let master = job.plan.master.over(setup.defaults.master, &setup.config);
        self.commands.push(Command::Submit(App::new(id, setup.queue_of(job), &job.plan.user).master(master)));
        // The engine refuses an app that has no leaf, before its leaf is needed.
        self.apps.insert(id, RunningApp::new(&job.plan, setup.tree.find_leaf(setup.queue_of(job)).unwrap_or(0)));
    }

    fn ask(&mut self, app: AppId, index: usize) {
        let group = &self.apps[&app].plan.groups[index];
        let size = group.size.over(self.setup.defaults.task, &self.setup.config);
        self.waiting += u64::from(group.tasks());
        let ask = if group.runs.iter().any(|run| self.setup.host_of(run).is_some()) {
            // Tasks of one run are alike, so they share its index as their id.
            let tasks = (0..).zip(&group.runs).flat_map(|(id, run)| {
                std::iter::repeat_n(Task::new(TaskId(id), self.setup.host_of(run).cloned()), run.count as usize)
            });
            Ask::tasks(size, tasks.collect())
        } else {
            Ask::new(size, group.tasks())
        };
        self.commands.push(Command::Ask(app, ask.priority(group.priority).request_id(index as u64)));
    }

    fn granted(&mut self, container: &Container) -> Result<()> {
        let (id, group) = (container.app, container.request_id as usize);
        let app = self.apps.get_mut(&id).context("the engine placed a container for an app that is not running")?;
        self.tally.charge(app.leaf, container.size, self.now_ms);
        self.waiting -= 1;
        if container.is_master {
            app.master = container.size;
            self.tally.master_started(app.leaf, self.now_ms - app.plan.submit_ms);
            self.next_stage(id);
        } else {
            let run = app.start_task(container).context("the engine placed more containers than were asked for")?;
            self.tally.by_locality[container.locality as usize] += u64::from(self.setup.host_of(run).is_some());
            self.tally.task_started(app.leaf, self.now_ms - app.stage_start_ms - app.plan.groups[group].delay_ms);
            self.schedule(run.duration_ms, id, Due::TaskEnds { group, container: container.id });
        }
        Ok(())
    }

    fn refused(&mut self, subject: Option<(AppId, Option<usize>)>, reason: Refusal) -> Result<()> {
        let reason = text::refusal(reason, &self.setup.config);
        let (id, group) = subject.with_context(|| format!("the engine refused a command: {reason}"))?;
        match group.zip(self.apps.get_mut(&id)) {
            None => {
                self.waiting -= 1;
                self.give_up(id, format!("it was refused: {reason}"));
            }
            Some((group, app)) => {
                // The rest of the stage still runs, and later stages do not.
                app.failure = Some(format!("an ask was refused: {reason}"));
                let tasks = app.plan.groups[group].tasks();
                self.waiting -= u64::from(tasks);
                self.end_tasks(id, tasks);
            }
        }
        Ok(())
    }

    fn end_tasks(&mut self, id: AppId, count: u32) {
        if self.apps.get_mut(&id).is_some_and(|app| app.end_tasks(count)) {
            self.next_stage(id);
        }
    }

    fn next_stage(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (groups, plan) = (app.next_stage(self.now_ms), app.plan);
        if groups.is_empty() {
            self.commands.push(Command::Finish(id));
            self.tally.charge(app.leaf, Resource::ZERO - app.master, self.now_ms);
            match app.failure.take() {
                Some(cause) => self.give_up(id, cause),
                None => _ = self.apps.remove(&id),
            }
        }
        for group in groups {
            self.schedule(plan.groups[group].delay_ms, id, Due::GroupIsAskedFor(group));
        }
    }

    fn give_up(&mut self, id: AppId, cause: String) {
        let Some(app) = self.apps.remove(&id) else { return };
        let job = &self.setup.jobs[id.0 as usize];
        let tasks: u64 = app.plan.groups.iter().map(|group| u64::from(group.tasks())).sum();
        let queue = self.setup.path_of(job).to_owned();
        self.unfinished
            .push((id, Unfinished { app: job.name.clone(), queue, tasks_not_run: tasks - app.tasks_run, cause }));
    }

    fn report(mut self, audit: Result<(), Violation>, engine: &Engine, options: &Options) -> Report {
        self.unfinished.sort_by_key(|&(id, _)| id);
        let unfinished = self.unfinished.into_iter().map(|(_, app)| app).collect();
        Report::new(self.setup, self.tally, unfinished, audit, options.driver.workers(), engine.pinning().clone())
    }
}

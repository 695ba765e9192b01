//! `heddle simulate`: replays a trace in virtual time. The clock stands still while the engine places.

mod app;
mod masters;
mod open_config;
mod report;
pub mod setup;
mod tally;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use heddle_engine::{AppId, Clock, Command, ContainerId, Engine, Event, Options, Resource};

use crate::audit::{Auditor, Violation};
use crate::event_file::EventFile;
use crate::text;
use app::RunningApp;
use masters::Running;
pub use report::Report;
use report::Unfinished;
use setup::Setup;
use tally::Tally;

/// Finding stranded capacity walks the cluster. Each command earns this many steps of such walks, so that a long run
/// stays linear; between walks, the last figure stands.
const STEPS_PER_COMMAND: u64 = 8;
const FREE_STEPS: u64 = 5_000_000;

/// Preemption can kill the same work for ever. A run is given up once nothing has been submitted or completed for this
/// long, on top of the trace's longest task and delay.
const PATIENCE_MS: u64 = 3_600_000;

/// What is due to happen to an app.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    MasterStarts(AppId),
    GroupIsAskedFor(AppId, usize),
    TaskEnds(ContainerId),
    TasksAreGivenUp(AppId, u32),
}

struct Simulation<'a> {
    setup: &'a Setup,
    now_ms: u64,
    /// When the engine next has something to do by itself: a delay ends, or a monitor is due.
    wake_at: Option<Duration>,
    last_progress_ms: u64,
    last_kill_ms: u64,
    /// Containers asked for and not yet placed.
    waiting: u64,
    steps_earned: u64,
    /// By time, and then in the order of scheduling, which does not depend on container ids.
    agenda: BinaryHeap<Reverse<(u64, u64, Due)>>,
    scheduled: u64,
    submitted: usize,
    apps: HashMap<AppId, RunningApp<'a>>,
    running: HashMap<ContainerId, Running>,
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
    let (mut audit, patience_ms) = (Ok(()), PATIENCE_MS + setup.longest_step_ms);
    while audit.is_ok()
        && !simulation.is_futile(patience_ms)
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
                if audit.is_ok() {
                    simulation.follow(&event, &subjects)?;
                }
            }
        }
        simulation.tally.note_guarantees(engine.queues());
        simulation.tally.pass_time(elapsed_ms);
        progress.set_position(simulation.submitted as u64);
    }
    progress.finish_and_clear();
    let audit = audit.and_then(|()| auditor.finish()).map(|waiting| {
        if simulation.is_futile(patience_ms) {
            let apps: Vec<_> = simulation.apps.keys().copied().collect();
            apps.into_iter().for_each(|app| simulation.give_up(app, "preemption kept killing the same work".into()));
        }
        waiting.iter().for_each(|left| simulation.give_up(left.app, format!("it can never go on: {}", left.cause)));
    });
    Ok(simulation.report(audit, &engine, &options))
}

/// The app that a command is about, and the group if it is an ask.
type Subject = Option<(AppId, Option<usize>)>;

fn subject(command: &Command) -> Subject {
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
            wake_at: None,
            last_progress_ms: now_ms,
            last_kill_ms: now_ms,
            waiting: 0,
            steps_earned: FREE_STEPS,
            agenda: BinaryHeap::new(),
            scheduled: 0,
            submitted: 0,
            apps: HashMap::default(),
            running: HashMap::default(),
            commands: setup.nodes.iter().cloned().map(Command::AddNode).collect(),
            tally: Tally::new(&setup.tree, setup.capacity(), now_ms),
            unfinished: Vec::new(),
        }
    }

    fn follow(&mut self, event: &Event, subjects: &[Subject]) -> Result<()> {
        match *event {
            Event::Allocated(ref container) => self.granted(container)?,
            Event::Released { container, cause, .. } => self.lost(container, cause),
            Event::Accepted { app, ref queue, .. } => {
                self.apps.entry(app).and_modify(|app| app.leaf = Some(self.tally.leaf(queue)));
            }
            Event::Expired(app) => self.expired(app),
            Event::Refused { index, ref reason, .. } => self.refused(subjects[index], reason)?,
            Event::Inspected(ref status) => self.tally.stranded = status.stranded,
            Event::Delayed(time) | Event::Due(time) => self.wake_at = self.wake_at.into_iter().chain([time]).min(),
            _ => {}
        }
        Ok(())
    }

    fn is_futile(&self, patience_ms: u64) -> bool {
        self.next_submission_ms().is_none() && self.last_kill_ms > self.last_progress_ms + patience_ms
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
        let due = self.wake_at.take().filter(|until| until.as_millis() <= self.now_ms.into());
        let time = Command::SetTime(due.unwrap_or_default().max(Duration::from_millis(self.now_ms)));
        Some((inspection.into_iter().chain([time]).chain(self.commands.drain(..)).collect(), self.now_ms - before_ms))
    }

    /// Collects all that happens at the next instant. Returns false when nothing more will.
    fn gather_commands(&mut self) -> bool {
        loop {
            let mut ended = Vec::new();
            while let Some(&Reverse((_, _, due))) = self.agenda.peek().filter(|next| next.0.0 == self.now_ms) {
                self.agenda.pop();
                match due {
                    Due::MasterStarts(app) => self.start_master(app),
                    Due::GroupIsAskedFor(app, group) => self.ask(app, group),
                    Due::TasksAreGivenUp(app, count) => self.end_tasks(app, count),
                    Due::TaskEnds(container) => ended.extend(self.complete(container).then_some(container)),
                }
            }
            if !ended.is_empty() {
                self.last_progress_ms = self.now_ms;
                self.commands.insert(0, Command::Release(ended));
            }
            while self.next_submission_ms() == Some(self.now_ms) {
                self.last_progress_ms = self.now_ms;
                self.submit();
            }
            let wake_ms = self.wake_at.map(|until| until.as_millis() as u64);
            if !self.commands.is_empty() || wake_ms.is_some_and(|ms| ms <= self.now_ms) {
                return true;
            }
            let next = [self.agenda.peek().map(|next| next.0.0), self.next_submission_ms(), wake_ms];
            let next = next.into_iter().flatten().min();
            let Some(next) = next else { return false };
            self.now_ms = next;
        }
    }

    fn next_submission_ms(&self) -> Option<u64> {
        self.setup.jobs.get(self.submitted).map(|job| job.plan.submit_ms)
    }

    fn schedule(&mut self, after_ms: u64, due: Due) {
        self.scheduled += 1;
        self.agenda.push(Reverse((self.now_ms + after_ms, self.scheduled, due)));
    }

    fn report(mut self, audit: Result<(), Violation>, engine: &Engine, options: &Options) -> Report {
        self.unfinished.sort_by_key(|&(id, _)| id);
        let unfinished = self.unfinished.into_iter().map(|(_, app)| app).collect();
        Report::new(self.setup, self.tally, unfinished, audit, options.driver.workers(), engine.pinning().clone())
    }
}

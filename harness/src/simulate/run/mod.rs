//! The loop of a simulation. The clock stands still while the engine places.

mod agenda;
mod app;
mod auditing;
mod containers;
mod instants;
mod masters;
mod waits;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use hdrhistogram::Histogram;
use heddle_engine::{AppId, Clock, ClusterSize, Command, ContainerId, Engine, Event, NodeId, Options, Resource};
use indicatif::ProgressBar;

use super::report::AppFile;
use super::setup::Setup;
use super::setup::cluster::{Change, Timed};
use super::tally::{AppOutcome, Tally};
use crate::bench::window::{Observed, Window};
use crate::event_file::{AppNames, EventFile, Names};
use crate::text::{self, Verdict};
use crate::trace::Jobs;
use agenda::{Agenda, Due};
use app::RunningApp;
use auditing::Audit;
use waits::Questions;
pub use waits::Spell;

/// What follows a run as it goes.
#[derive(Default)]
pub struct Watchers<'a> {
    pub events: Option<&'a mut EventFile>,
    pub apps: Option<&'a mut AppFile>,
    /// The name of an app whose story is wanted.
    pub app: Option<&'a str>,
    pub progress: Option<ProgressBar>,
    /// Gets each container's nanoseconds from the sending of the batch that led to it.
    pub latencies: Option<&'a mut Histogram<u64>>,
}

pub struct Outcome {
    pub(super) tally: Tally,
    /// Of each app with the watched name.
    pub(super) stories: Vec<(AppOutcome, Vec<Spell>)>,
    pub(super) notes: Vec<String>,
    pub verdict: Verdict,
    pub workers: usize,
    pub observed: Observed,
}

struct Simulation<'a> {
    setup: &'a Setup<'a>,
    watchers: Watchers<'a>,
    now_ms: u64,
    jobs: Jobs<'a>,
    /// Whether the apps that were running at the start are still being placed, ahead of all others.
    is_prelude: bool,
    changes: &'a [Timed],
    size: ClusterSize,
    /// Whether the tally has yet to follow the nodes.
    is_resized: bool,
    agenda: Agenda,
    /// When the engine next has something to do by itself: a delay ends, or a monitor is due.
    wake_at: Option<Duration>,
    last_progress_ms: u64,
    last_kill_ms: u64,
    /// Since a container was last placed.
    vain_gatherings: usize,
    steps_earned: u64,
    /// The last instant at which stranded capacity was thought of.
    looked_ms: Option<u64>,
    submitted: u64,
    tasks_done: u64,
    apps: HashMap<AppId, Box<RunningApp>>,
    /// Those that the present batch ends.
    ended: Vec<AppId>,
    /// For apps that have lost containers: whether preemption took the last.
    was_preempted: HashMap<AppId, bool>,
    waves: containers::Waves,
    questions: Questions,
    released: Vec<ContainerId>,
    commands: Vec<Command>,
    /// The scenario's part of the present batch, by where each step's commands start.
    changing: Vec<(usize, &'a Timed)>,
    tally: Tally,
    stories: Vec<(AppOutcome, Vec<Spell>)>,
    notes: Vec<String>,
}

pub fn simulate<'a>(setup: &'a Setup<'a>, mut options: Options, watchers: Watchers<'a>) -> Result<Outcome> {
    options.clock = Clock::Manual;
    let (mut engine, mut audit) = (Engine::start(&setup.config, &options)?, Audit::start(&setup.config)?);
    let (mut simulation, mut tree) = (Simulation::new(setup, watchers)?, Arc::clone(engine.queues()));
    let window = Window::open(&mut engine, |_| {})?;
    while let Some(batch) = simulation.next_batch()? {
        let sent = simulation.watchers.latencies.as_ref().map(|_| engine.now());
        let (ticket, mut waits) = (engine.send(batch.clone())?, None);
        while let Some(events) = engine.recv()? {
            audit.received(events.clone());
            let granted = sent.map(|_| events.clone().filter(|event| matches!(event, Event::Allocated(_))).count());
            for event in events {
                match event {
                    Event::Explained(own) => waits = Some(own),
                    event => simulation.follow(&event, &batch)?,
                }
            }
            if let Some(((latencies, sent), granted)) =
                simulation.watchers.latencies.as_mut().zip(sent).zip(granted.filter(|&own| own > 0))
            {
                latencies.saturating_record_n((engine.now() - sent).as_nanos() as u64, granted as u64);
            }
        }
        if std::mem::take(&mut simulation.is_resized) || !Arc::ptr_eq(&tree, engine.queues()) {
            tree = Arc::clone(engine.queues());
            simulation.tally.follow_shares(&tree, &simulation.size, simulation.now_ms);
        }
        waits.iter().flat_map(|waits| &waits[..]).try_for_each(|wait| simulation.explained(wait, &tree))?;
        simulation.count_ended()?;
        if !audit.settled(ticket, batch) {
            break;
        }
    }
    // Under a manual clock, a settled engine has no more events.
    let (observed, workers) = (window.close(&mut engine, |_| {})?, options.driver.workers());
    simulation.give_up()?;
    let Simulation { mut tally, stories, mut notes, changes, .. } = simulation;
    notes.extend(changes.first().map(|next| format!("{}: all apps had ended before this step took place", next.place)));
    tally.finish();
    Ok(Outcome { tally, stories, notes, verdict: Verdict::of(audit.finish()), workers, observed })
}

impl<'a> Simulation<'a> {
    fn new(setup: &'a Setup<'a>, watchers: Watchers<'a>) -> Result<Self> {
        let (now_ms, partitions) =
            (setup.trace.survey.span_ms.unwrap_or_default().0, setup.cluster.partitions.iter().cloned());
        let mut simulation = Self {
            setup,
            questions: Questions::new(watchers.latencies.is_some()),
            watchers,
            now_ms,
            jobs: setup.trace.jobs()?,
            is_prelude: true,
            changes: &setup.cluster.changes,
            size: ClusterSize::new(Resource::ZERO),
            is_resized: true,
            agenda: Agenda::default(),
            wake_at: None,
            last_progress_ms: now_ms,
            last_kill_ms: now_ms,
            vain_gatherings: 0,
            steps_earned: instants::FREE_STEPS,
            looked_ms: None,
            submitted: 0,
            tasks_done: 0,
            apps: HashMap::default(),
            ended: Vec::new(),
            was_preempted: HashMap::default(),
            waves: containers::Waves::default(),
            released: Vec::new(),
            commands: partitions.map(|(name, exclusive)| Command::AddPartition { name, exclusive }).collect(),
            changing: Vec::new(),
            tally: Tally::new(&setup.tree, now_ms),
            stories: Vec::new(),
            notes: Vec::new(),
        };
        simulation.change(&Change::Join((0..setup.cluster.initial).collect()));
        Ok(simulation)
    }

    #[inline]
    fn follow(&mut self, event: &Event, batch: &[Command]) -> Result<()> {
        if let Some(file) = &mut self.watchers.events {
            file.write(self.now_ms, event, &(self.setup, &self.apps))?;
        }
        match *event {
            Event::Allocated(ref container) => {
                self.vain_gatherings = 0;
                self.granted(container)?
            }
            Event::Released { cause: heddle_engine::ReleaseCause::Released, .. } => {}
            Event::Released { container, cause, .. } => self.lost(container, cause)?,
            Event::Accepted { app, ref queue, .. } => self.accepted(app, queue),
            Event::Activated(app) => self.doubt(app),
            Event::Gathering(ref gathering) => self.doubt(gathering.app),
            Event::GatheringEnded { app, .. } => {
                self.vain_gatherings += 1;
                self.doubt(app)
            }
            Event::Expired(app) => self.end_app(app, Some("its lifetime was over".into()))?,
            Event::Refused { index, ref reason, .. } => {
                let change = self.changing.iter().rfind(|&&(first, _)| first <= index).map(|&(_, change)| change);
                self.refused(&batch[index], reason, change)?;
            }
            Event::Reloaded(ref new) => {
                self.notes.extend(new.awaiting_restart.iter().map(|key| text::awaits_restart(key)))
            }
            Event::Inspected(ref status) => self.tally.set_stranded(status.stranded, self.now_ms),
            Event::Delayed(time) | Event::Due(time) => self.wake_at = self.wake_at.into_iter().chain([time]).min(),
            _ => {}
        }
        Ok(())
    }

    fn doubt(&mut self, id: AppId) {
        self.apps.get_mut(&id).into_iter().for_each(|app| self.questions.doubt(id, &mut app.waiting));
    }

    /// Ends the apps that are left when nothing more will happen.
    fn give_up(&mut self) -> Result<()> {
        let (mut left, is_futile) = (Vec::from_iter(self.apps.keys().copied()), self.is_thrashing());
        left.sort_unstable();
        for id in left {
            let cause = match self.apps[&id].waiting.evidence.as_ref().filter(|_| !is_futile) {
                Some(own) => format!(
                    "it can never go on: {}. {}",
                    own.story(&self.setup.config),
                    own.remedy().trim_end_matches('.')
                ),
                None if is_futile => "preemption kept killing the same work".into(),
                None => "the audit stopped the run".into(),
            };
            self.end_app(id, Some(cause))?;
        }
        self.watchers.progress.iter().for_each(ProgressBar::finish_and_clear);
        self.count_ended()
    }
}

impl Names for (&Setup<'_>, &HashMap<AppId, Box<RunningApp>>) {
    fn app(&self, id: AppId) -> AppNames<'_> {
        let job = &self.1[&id].job;
        AppNames { app: job.name.as_str().into(), user: &job.user }
    }

    fn node(&self, id: NodeId) -> Cow<'_, str> {
        self.0.cluster.nodes[id.0 as usize].name.as_deref().unwrap_or_default().into()
    }
}

//! One run of a scenario on a fresh engine. It only records; judging the record comes after, off the clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use heddle_engine::{Command, ContainerId, Engine, Error, Event, Options};

use super::record::Record;
use super::shape::Scenario;
use super::window::{Observed, Window};
use super::workload::Workload;

/// The containers completed in each round of `churn`.
const CHURN_ROUND: usize = 1000;
/// A steady state can make more than memory holds, and far faster than the auditor reads them.
const STEADY_EVENTS_KEPT: usize = 2_000_000;
/// The most asks in one batch of a caller that has fallen behind its schedule.
const LATE_BATCH: u64 = 1024;
/// Workers go on reading a new cluster for a moment after the engine has settled, which is no part of an offered load.
const REST: Duration = Duration::from_millis(20);

/// What happened on the clock.
pub struct Timing {
    pub allocations: u64,
    pub elapsed: Duration,
    pub observed: Observed,
}

impl Timing {
    pub fn allocations_per_sec(&self) -> f64 {
        if self.allocations == 0 { 0.0 } else { self.allocations as f64 / self.elapsed.as_secs_f64() }
    }
}

/// What a container's latency counts from.
#[derive(Clone, Copy)]
enum Due {
    Untimed,
    At(Duration),
    /// The asks come at this rate from the start, in order of request id.
    Scheduled(Duration, f64),
}

fn scheduled(start: Duration, rate: f64, ask: u64) -> Duration {
    start + Duration::from_secs_f64(ask as f64 / rate)
}

struct Caller<'a> {
    engine: Engine,
    workload: &'a Workload,
    record: &'a mut Record,
    events_kept: usize,
    /// The containers of the measured apps, oldest first.
    held: VecDeque<ContainerId>,
    granted: u64,
    /// In `resend`, what each measured app has been granted since its backlog was filled.
    granted_to: Vec<u32>,
    last_grant: Duration,
    /// The engine tells it once: with a batch, or else as it shuts down.
    recording_failure: Option<Arc<str>>,
}

pub fn run(workload: &Workload, options: &Options, record: &mut Record) -> anyhow::Result<Timing> {
    record.restart();
    let mut options = options.clone();
    (options.policy, options.record_to) = (workload.policy.clone(), workload.recording.clone());
    options.record_to.iter().filter(|path| path.is_file()).try_for_each(std::fs::remove_file)?;
    let (engine, shape) = (Engine::start(&workload.config, &options)?, workload.shape);
    let (held, events_kept) = (VecDeque::with_capacity(shape.tasks as usize), usize::MAX);
    let granted_to = vec![0; if shape.scenario == Scenario::Resend { shape.apps as usize } else { 0 }];
    let mut caller = Caller {
        engine,
        workload,
        record,
        events_kept,
        held,
        granted: 0,
        granted_to,
        last_grant: Duration::ZERO,
        recording_failure: None,
    };
    caller.prepare(workload.registration())?;
    caller.prepare(workload.asks(workload.older_apps()))?;
    if shape.scenario.asks_first() {
        caller.prepare(workload.asks(workload.measured_apps()))?;
    }
    if let Some(duration) = shape.duration {
        caller.events_kept = caller.record.events.iter().len() + STEADY_EVENTS_KEPT;
        // An ask comes with a release, and they cause up to four events.
        let asks = ((shape.rate.unwrap_or(0.0) * duration.as_secs_f64()) as usize).min(STEADY_EVENTS_KEPT / 3);
        let most = STEADY_EVENTS_KEPT + STEADY_EVENTS_KEPT / 64;
        caller.record.make_room(asks, 2 * asks, if shape.rate.is_some() { most.min(4 * asks) } else { most });
        caller.receive(Some(REST), Due::Untimed)?;
    }
    let asks = || workload.asks(workload.measured_apps());
    let first = match shape.scenario {
        scenario if scenario.asks_first() || shape.rate.is_some() => Vec::new(),
        Scenario::Kill => [vec![Command::Finish(workload.older_apps()[0].id)], asks()].concat(),
        _ => asks(),
    };
    caller.record.note_commands(&first);
    let before = caller.granted;
    let window = Window::open(&mut caller.engine, |events| caller.record.note_events(events, Duration::ZERO))?;
    let start = caller.engine.now();
    let until = shape.duration.map(|duration| start + duration);
    match (shape.rate, shape.scenario) {
        (Some(rate), _) => caller.offer(rate, start, shape.duration.unwrap_or_default())?,
        (None, Scenario::Joining) => caller.join(start)?,
        (None, scenario) if scenario.churns() => caller.churn(until)?,
        (None, _) => caller.burst(first, start, until)?,
    }
    let (allocations, elapsed) = (caller.granted - before, caller.last_grant.saturating_sub(start));
    let observed = window.close(&mut caller.engine, |events| caller.record.note_events(events, caller.last_grant))?;
    caller.prepare(vec![Command::Inspect])?;
    let failure = |event| if let Event::RecordingStopped(cause) = event { Some(cause) } else { None };
    let left = if workload.recording.is_some() { caller.engine.shutdown()? } else { Vec::new() };
    caller
        .recording_failure
        .or(left.into_iter().find_map(failure))
        .map_or(Ok(()), |cause| Err(anyhow::anyhow!("{cause}")))?;
    Ok(Timing { allocations, elapsed, observed })
}

impl Caller<'_> {
    fn prepare(&mut self, commands: Vec<Command>) -> Result<(), Error> {
        if !commands.is_empty() {
            self.send(commands)?;
        }
        self.settle(Due::Untimed)
    }

    /// In a steady state, each burst's containers complete as the next is asked for.
    fn burst(&mut self, asks: Vec<Command>, start: Duration, until: Option<Duration>) -> Result<(), Error> {
        self.record.note_sent(self.engine.send(asks)?);
        self.settle(Due::At(start))?;
        while let Some(now) =
            until.and_then(|until| Some(self.engine.now()).filter(|&now| now < until && !self.held.is_empty()))
        {
            let release = Command::Release(self.held.drain(..).collect());
            self.send([vec![release], self.workload.asks(self.workload.measured_apps())].concat())?;
            self.settle(Due::At(now))?;
        }
        Ok(())
    }

    /// No node waits for the one before.
    fn join(&mut self, start: Duration) -> Result<(), Error> {
        for node in self.workload.nodes(self.workload.first_nodes()..self.workload.shape.nodes) {
            self.send(vec![node])?;
            self.receive(Some(Duration::ZERO), Due::At(start))?;
        }
        self.settle(Due::At(start))
    }

    /// In a steady state, the backlog is filled up again each time that a run's worth has been placed.
    fn churn(&mut self, until: Option<Duration>) -> Result<(), Error> {
        let asked = self.workload.measured_apps().iter().map(|app| u64::from(app.tasks)).sum::<u64>();
        let (tasks, mut now) = (u64::from(self.workload.shape.tasks), self.engine.now());
        let mut goal = asked.min(self.granted + tasks);
        while until.map_or(self.granted < goal, |until| now < until) && !self.held.is_empty() {
            let mut commands = vec![Command::Release(self.held.drain(..CHURN_ROUND.min(self.held.len())).collect())];
            if self.granted >= goal {
                commands.extend(self.workload.asks(self.workload.measured_apps()));
                goal = self.granted + tasks.min(asked / 2);
                self.granted_to.fill(0);
            }
            commands.extend(self.workload.asks_again(&self.granted_to));
            self.send(commands)?;
            self.settle(Due::At(now))?;
            now = self.engine.now();
        }
        Ok(())
    }

    /// Asks for one container at a time on a schedule, whatever the engine has answered so far.
    fn offer(&mut self, rate: f64, start: Duration, duration: Duration) -> Result<(), Error> {
        let (all, kept) = ((rate * duration.as_secs_f64()).ceil() as u64, self.workload.containers_that_fit());
        let (due, mut sent) = (Due::Scheduled(start, rate), 0);
        let is_modelled = *self.engine.pinning() == heddle_engine::Pinning::NoThreads;
        let due_at = |ask| scheduled(start, rate, ask);
        while sent < all {
            let now = self.engine.now();
            let until = all.min(((now - start).as_secs_f64() * rate) as u64 + 1);
            if now > start + 2 * duration {
                // What it never got to ask for has waited at least until now.
                let step = (all - sent).div_ceil(1000);
                let late = |ask| {
                    self.record
                        .latencies
                        .saturating_record_n((now - due_at(ask)).as_nanos() as u64, step.min(all - ask))
                };
                (sent..all).step_by(step as usize).for_each(late);
                break;
            }
            if until > sent {
                let asks = (sent..until.min(sent + LATE_BATCH)).map(|number| self.workload.single_ask(number));
                let completed = Vec::from_iter(self.held.drain(..self.held.len().saturating_sub(kept)));
                let commands =
                    Vec::from_iter(asks.chain((!completed.is_empty()).then_some(Command::Release(completed))));
                sent = until.min(sent + LATE_BATCH);
                self.send(commands)?;
            }
            // A real thread cannot sleep for so short a time, and a modelled one's clock moves only if it does.
            let timeout = if is_modelled {
                due_at(sent).saturating_sub(now).max(Duration::from_nanos(1))
            } else {
                Duration::ZERO
            };
            if !self.receive(Some(timeout), due)? && !is_modelled {
                std::thread::yield_now();
            }
        }
        self.settle(due)
    }

    fn send(&mut self, commands: Vec<Command>) -> Result<(), Error> {
        self.record.note_commands(&commands);
        self.record.note_sent(self.engine.send(commands)?);
        Ok(())
    }

    /// Takes events until nothing more can be placed.
    fn settle(&mut self, due: Due) -> Result<(), Error> {
        while self.receive(None, due)? {}
        Ok(())
    }

    /// Takes one batch of events. Returns false if there was none.
    fn receive(&mut self, timeout: Option<Duration>, due: Due) -> Result<bool, Error> {
        let Some(events) = (match timeout {
            Some(timeout) => self.engine.poll(timeout)?,
            None => self.engine.recv()?,
        }) else {
            return Ok(false);
        };
        let (measured_apps, hot_nodes) = (self.workload.shape.apps.into(), self.workload.shape.hot_nodes().into());
        let (before, mut completed, mut answered) = (self.held.len(), Vec::new(), Vec::new());
        self.record.is_cut |= self.record.events.iter().len() > self.events_kept;
        self.record.note_events(events.clone(), Duration::ZERO);
        for event in events {
            if let Event::Allocated(container) = event
                && container.app.0 < measured_apps
            {
                self.held.push_back(container.id);
                self.granted_to.get_mut(container.app.0 as usize).into_iter().for_each(|granted| *granted += 1);
                // Containers on the hot nodes complete as soon as they are held.
                if container.node.0 < hot_nodes {
                    completed.push(container.id);
                }
                if let Due::Scheduled(..) = due {
                    answered.push(container.request_id);
                }
            } else if let Event::RecordingStopped(cause) = event {
                self.recording_failure = Some(cause);
            }
        }
        let (at, granted) = (self.engine.now(), (self.held.len() - before) as u64);
        self.record.arrivals.last_mut().filter(|_| !self.record.is_cut).into_iter().for_each(|arrival| arrival.at = at);
        if granted > 0 {
            (self.granted, self.last_grant) = (self.granted + granted, at);
            let mut time = |due: Duration, count| {
                self.record.latencies.saturating_record_n(at.saturating_sub(due).as_nanos() as u64, count)
            };
            match due {
                Due::Untimed => {}
                Due::At(sent) => time(sent, granted),
                Due::Scheduled(start, rate) => {
                    answered.into_iter().for_each(|ask| time(scheduled(start, rate, ask), 1))
                }
            }
        }
        if !completed.is_empty() {
            self.send(vec![Command::Release(completed)])?;
        }
        Ok(true)
    }
}

//! One run of a scenario on a fresh engine. It only records; judging the record comes after, off the clock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use heddle_engine::{Command, ContainerId, Engine, Error, Event, EventBuffer, Options, Pinning, Stats, Ticket};

use super::workload::{Scenario, Workload};

/// The containers completed in each round of `churn`.
const CHURN_ROUND: usize = 1000;

/// A batch of events as the caller got it.
pub struct Arrival {
    pub events: usize,
    pub at: Instant,
    /// When the commands that it answers were sent. `None` is before the clock.
    pub timed_from: Option<Instant>,
}

/// All that went in and came out. Its memory is reused from run to run.
#[derive(Default)]
pub struct Record {
    pub sent: Vec<(Ticket, Vec<Command>)>,
    pub events: EventBuffer,
    pub arrivals: Vec<Arrival>,
}

/// What happened on the clock.
pub struct Timing {
    pub allocations: u64,
    pub elapsed: Duration,
    pub stats_before: Stats,
    pub stats_after: Stats,
    pub pinning: Pinning,
}

impl Timing {
    pub fn allocations_per_sec(&self) -> f64 {
        if self.allocations == 0 { 0.0 } else { self.allocations as f64 / self.elapsed.as_secs_f64() }
    }
}

struct Caller<'a> {
    engine: Engine,
    record: &'a mut Record,
    measured_apps: u64,
    /// Containers on nodes with lower ids complete as soon as they are held.
    hot_nodes: u64,
    /// The containers of the measured apps, oldest first.
    held: VecDeque<ContainerId>,
    granted: u64,
    last_grant: Instant,
}

pub fn run(workload: &Workload, options: &Options, record: &mut Record) -> Result<Timing, Error> {
    record.sent.clear();
    record.events.clear();
    record.arrivals.clear();
    let engine = Engine::start(&workload.config, options)?;
    let shape = workload.shape;
    let held = VecDeque::with_capacity(shape.tasks as usize);
    let mut caller = Caller {
        engine,
        record,
        measured_apps: shape.apps.into(),
        hot_nodes: shape.hot_nodes().into(),
        held,
        granted: 0,
        last_grant: Instant::now(),
    };
    caller.prepare(workload.registration())?;
    let measured = workload.asks(workload.measured_apps());
    match shape.scenario {
        Scenario::Burst | Scenario::Locality | Scenario::Hotspot => caller.burst(measured),
        Scenario::Blocked => {
            caller.prepare(workload.asks(workload.older_apps()))?;
            caller.burst(measured)
        }
        Scenario::Churn => {
            caller.prepare(measured)?;
            caller.churn(shape.tasks.into(), workload.measured_apps().iter().map(|app| u64::from(app.tasks)).sum())
        }
    }
}

impl Caller<'_> {
    fn prepare(&mut self, commands: Vec<Command>) -> Result<(), Error> {
        self.exchange(commands.clone(), commands, None)
    }

    fn burst(mut self, asks: Vec<Command>) -> Result<Timing, Error> {
        let (copy, stats_before) = (asks.clone(), self.engine.stats());
        let start = Instant::now();
        self.exchange(asks, copy, Some(start))?;
        let allocations = self.granted;
        self.finish(allocations, start, stats_before)
    }

    fn churn(mut self, wanted: u64, asked: u64) -> Result<Timing, Error> {
        let (filled, stats_before) = (self.granted, self.engine.stats());
        let start = Instant::now();
        while self.granted < asked.min(filled + wanted) && !self.held.is_empty() {
            let oldest = vec![Command::Release(self.held.drain(..CHURN_ROUND.min(self.held.len())).collect())];
            self.exchange(oldest.clone(), oldest, Some(Instant::now()))?;
        }
        let allocations = self.granted - filled;
        self.finish(allocations, start, stats_before)
    }

    /// Sends a batch, and takes events until nothing more can be placed.
    fn exchange(
        &mut self,
        commands: Vec<Command>,
        copy: Vec<Command>,
        timed_from: Option<Instant>,
    ) -> Result<(), Error> {
        self.record.sent.push((self.engine.send(commands)?, copy));
        while let Some(events) = self.engine.recv()? {
            let (before, count) = (self.held.len(), events.len());
            self.record.events.append(events.clone());
            let mut completed = Vec::new();
            for event in events {
                if let Event::Allocated(container) = event
                    && container.app.0 < self.measured_apps
                {
                    self.held.push_back(container.id);
                    if container.node.0 < self.hot_nodes {
                        completed.push(container.id);
                    }
                }
            }
            let at = Instant::now();
            if self.held.len() > before {
                self.granted += (self.held.len() - before) as u64;
                self.last_grant = at;
            }
            self.record.arrivals.push(Arrival { events: count, at, timed_from });
            if !completed.is_empty() {
                let release = vec![Command::Release(completed)];
                self.record.sent.push((self.engine.send(release.clone())?, release));
            }
        }
        Ok(())
    }

    /// Stops the clock, and then has the engine report on the cluster.
    fn finish(mut self, allocations: u64, start: Instant, stats_before: Stats) -> Result<Timing, Error> {
        self.prepare(vec![Command::Inspect])?;
        Ok(Timing {
            allocations,
            elapsed: self.last_grant.saturating_duration_since(start),
            stats_before,
            stats_after: self.engine.stats(),
            pinning: self.engine.pinning().clone(),
        })
    }
}

//! One engine, and the turns that Java takes with it.

use std::time::{Duration, Instant};

use anyhow::Result;
use heddle_engine::*;

use crate::decisions::Decisions;
use crate::wire::Reader;
use crate::{commands, queues};

/// The engine has left out a command, so that its books are no longer Hadoop's.
#[derive(Debug, thiserror::Error)]
#[error("the engine refused a command: {0}")]
pub struct Refused(Refusal);

pub struct Session {
    engine: Engine,
    config: Config,
    started: Instant,
    is_grouped: bool,
}

impl Session {
    pub fn start(settings: &[u8]) -> Result<Self> {
        let wire = &mut Reader(settings);
        let mut options = Options::new(Driver::with_workers(wire.count()? as usize));
        // A manual clock ends a turn while asks still wait for locality. The cores are the JVM's to share out.
        // Epoch 0 is left for the containers that Hadoop has booked by itself.
        (options.clock, options.pin, options.epoch) = (Clock::Manual, false, 1);
        let (is_grouped, plants_panic) = (wire.flag()?, wire.flag()?);
        if plants_panic {
            options.policy = Policy::default().filter(|_, _| panic!("planted fault"));
        }
        let config = queues::initial(wire)?;
        Ok(Self { engine: Engine::start(&config, &options)?, config, started: Instant::now(), is_grouped })
    }

    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Carries out a batch, and places until nothing more can be placed.
    ///
    /// The first word of the answer is the nanoseconds until an ask's delay ends, or -1. The decisions follow.
    pub fn turn(&mut self, batch: &[u8]) -> Result<Vec<i64>> {
        let (wire, mut commands) = (&mut Reader(batch), vec![Command::SetTime(self.started.elapsed())]);
        while !wire.0.is_empty() {
            commands.push(commands::read(wire, &mut self.config)?);
        }
        self.engine.send(commands)?;
        let (mut decisions, mut due) = (Decisions::default(), None::<Duration>);
        while let Some(events) = self.engine.recv()? {
            for event in events {
                match event {
                    Event::Refused { reason, .. } => return Err(Refused(reason).into()),
                    Event::Delayed(time) => due = Some(time),
                    other => decisions.note(&other),
                }
            }
        }
        if self.is_grouped {
            decisions.group();
        }
        let wait = due.map_or(-1, |due| due.saturating_sub(self.started.elapsed()).as_nanos() as i64);
        Ok([wait].into_iter().chain(decisions.words()).collect())
    }
}

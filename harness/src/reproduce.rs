//! `heddle reproduce`: does a recording again, placement for placement, and shows how things then stood.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use foldhash::HashMap;
use heddle_engine::{AppId, Command, Config, Entry, Event, Name, NodeId, Recording, Reproduction, Resource};
use serde::Serialize;
use smol_str::format_smolstr;

use crate::event_file::{AppNames, EventFile, Names};
use crate::simulate::cause::{Cause, Evidence};
use crate::text::{amounts, by_name, clipped, counted, duration, printable};
use crate::trace::input::Input;

/// Of each kind, in the text. The JSON has all.
const ROWS_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Report {
    epoch: u16,
    /// By the engine's clock.
    until_ms: u64,
    batches: u64,
    placements: u64,
    preempted: u64,
    /// `stopped`, `died`, `cut` or, with a time to stop at, `until`.
    end: &'static str,
    failure: Option<String>,
    queues: Vec<QueueRow>,
    waiting: Vec<WaitingApp>,
}

#[derive(Serialize)]
struct QueueRow {
    queue: Name,
    partition: Name,
    used: BTreeMap<String, i64>,
    pending: BTreeMap<String, i64>,
}

#[derive(Serialize)]
struct WaitingApp {
    app: Name,
    queue: Name,
    cause: Cause,
    story: String,
}

#[derive(Default)]
struct Known {
    /// Each with its user.
    apps: HashMap<AppId, (Name, String)>,
    nodes: HashMap<NodeId, Name>,
}

impl Names for Known {
    fn app(&self, id: AppId) -> AppNames<'_> {
        let (name, user) = self.apps.get(&id).map_or(("", ""), |(name, user)| (name, user));
        AppNames { app: if name.is_empty() { id.0.to_string().into() } else { name.into() }, user }
    }

    fn node(&self, id: NodeId) -> Cow<'_, str> {
        self.nodes.get(&id).map_or_else(|| format!("node-{}", id.0).into(), |name| name.as_str().into())
    }
}

impl Known {
    fn follow(&mut self, command: Command, events: &mut Option<&mut EventFile>) {
        match command {
            Command::Submit(app) => _ = self.apps.insert(app.id, (app.name, app.user)),
            Command::AddNode(node) => self.nodes.extend(node.name.map(|name| (node.id, name))),
            Command::Recover(containers) => events.iter_mut().for_each(|file| file.expect(&containers)),
            _ => {}
        }
    }
}

pub fn open(path: &Path) -> Result<Recording> {
    crate::trace::recording::open(Input::open(path)?)
}

/// Fails at the first event that is not the recorded one.
pub fn reproduce(recording: Recording, until: Option<Duration>, mut events: Option<&mut EventFile>) -> Result<Report> {
    let mut report = Report { epoch: recording.epoch, end: "cut", ..Report::default() };
    let (config, mut again, mut known) = (recording.config.clone(), recording.reproduce()?, Known::default());
    while let Some(entry) = again.step(until)? {
        report.until_ms = entry.at().as_millis() as u64;
        match entry {
            Entry::Batch(_, _, commands) => {
                report.batches += 1;
                commands.into_iter().for_each(|command| known.follow(command, &mut events));
            }
            Entry::Events(_, own) => own.iter().try_for_each(|event| {
                report.placements += u64::from(matches!(event, Event::Allocated(_)));
                report.preempted +=
                    u64::from(matches!(event, Event::Released { cause: heddle_engine::ReleaseCause::Preempted, .. }));
                events.iter_mut().try_for_each(|file| file.write(report.until_ms, event, &known))
            })?,
            Entry::End(_, failure) => {
                (report.end, report.failure) = (if failure.is_some() { "died" } else { "stopped" }, failure)
            }
            _ => {}
        }
    }
    if again.has_more() {
        report.end = "until";
    }
    report.describe(&mut again, &known, &config)?;
    Ok(report)
}

impl Report {
    fn describe(&mut self, again: &mut Reproduction, known: &Known, config: &Config) -> Result<()> {
        let usage = again.usage();
        let busy = usage.queues.into_iter().filter(|own| (own.used, own.pending) != (Resource::ZERO, Resource::ZERO));
        self.queues.extend(busy.map(|own| {
            let (used, pending) = (by_name(own.used, config), by_name(own.pending, config));
            QueueRow { queue: own.queue, partition: own.partition, used, pending }
        }));
        for app in usage.apps {
            let Some(wait) = again.why(app.id).context("an app with usage is unknown")? else { continue };
            let (name, evidence) = (known.app(app.id).app.into(), Evidence { wait, user: app.user, settings: None });
            self.waiting.push(WaitingApp {
                app: name,
                queue: app.queue,
                cause: evidence.cause(),
                story: evidence.story(config),
            });
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (placed, killed) = (counted(self.placements, "placement"), counted(self.preempted, "preempted container"));
        writeln!(f, "{placed} and {killed} in {}, each as recorded", duration(self.until_ms))?;
        match (self.end, &self.failure) {
            (_, Some(failure)) => writeln!(f, "The engine then died: {}", printable(failure))?,
            ("cut", _) => writeln!(f, "The recording is cut short there.")?,
            ("stopped", _) => writeln!(f, "The engine then stopped.")?,
            _ => {}
        }
        let queues = self.queues.iter().map(|own| {
            let name = if own.partition.is_empty() {
                own.queue.clone()
            } else {
                format_smolstr!("{} in {}", own.queue, own.partition)
            };
            format!("{} held {}, and waited for {}", clipped(&name, 200), amounts(&own.used), amounts(&own.pending))
        });
        let apps = self
            .waiting
            .iter()
            .map(|own| format!("{} in {}: {}", clipped(&own.app, 80), clipped(&own.queue, 200), own.story));
        for (title, rows) in [("Queues", Vec::from_iter(queues)), ("Apps that waited", Vec::from_iter(apps))] {
            if !rows.is_empty() {
                writeln!(f, "\n{title}")?;
            }
            rows.iter().take(ROWS_SHOWN).try_for_each(|row| writeln!(f, "  {}", printable(row)))?;
            if rows.len() > ROWS_SHOWN {
                writeln!(f, "  and {} more, which --json lists", rows.len() - ROWS_SHOWN)?;
            }
        }
        Ok(())
    }
}

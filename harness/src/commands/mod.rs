//! What each command does with its arguments. Results go to stdout, and warnings to stderr.

pub mod bench;
pub mod profile;
pub mod simulate;

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Context, Result};
use heddle_engine::{Driver, Pinning};
use heddle_harness::event_file::EventFile;
use heddle_harness::output::Draft;
use heddle_harness::replay::{Replay, script};
use heddle_harness::text::printable;
use heddle_harness::{check, reproduce};

use crate::cli;

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed = 0,
    Failed = 1,
    /// For a command that cannot be carried out as given, where 1 would pass for a verdict.
    BadUsage = 2,
    GoalMissed = 3,
}

impl Status {
    fn of(passed: bool, goals_met: bool) -> Self {
        match (passed, goals_met) {
            (false, _) => Self::Failed,
            (true, false) => Self::GoalMissed,
            (true, true) => Self::Passed,
        }
    }
}

pub fn check(arguments: &cli::Check) -> Result<Status> {
    let report = check::check(&check::Request {
        conf: &arguments.conf,
        from: arguments.from.as_deref(),
        nodes: &arguments.nodes,
        node_size: &arguments.node_size.clone().unwrap_or_default(),
        master_size: &arguments.master_size.clone().unwrap_or_default(),
        partition: arguments.partition.as_deref().unwrap_or_default(),
    })?;
    report.warning_lines().for_each(warn);
    report.error_lines().for_each(|error| say("error", error));
    print(&if arguments.json { serde_json::to_string(&report)? + "\n" } else { report.to_string() })?;
    Ok(Status::of(report.valid, true))
}

pub fn replay(arguments: &cli::Replay, ops: &[(usize, script::Op)]) -> Result<Status> {
    let events = arguments.events.as_ref().map(|path| Draft::create(path, std::slice::from_ref(&arguments.file)));
    let mut replay = Replay::new(Driver::with_workers(arguments.workers), events.transpose()?);
    for (line, op) in ops {
        let place = || format!("{}:{line}", arguments.file.display());
        let answer = replay.run(*line, op).with_context(place)?;
        replay.warnings.drain(..).for_each(|warning| warn(format_args!("{}: {warning}", place())));
        if let Some(answer) = answer {
            print(&(serde_json::to_string(&answer)? + "\n"))?;
        }
    }
    replay.finish().map(|()| Status::Passed)
}

pub fn reproduce(arguments: &cli::Reproduce) -> Result<Status> {
    let recording = reproduce::open(&arguments.file)?;
    let create = |path| EventFile::new(Draft::create(path, std::slice::from_ref(&arguments.file))?, &recording.config);
    let mut events = arguments.events.as_deref().map(create).transpose()?;
    let report =
        reproduce::reproduce(recording, arguments.until.map(std::time::Duration::from_millis), events.as_mut())?;
    Draft::finish_all(events.map(EventFile::into_draft).transpose()?)?;
    show(&report, arguments.json).map(|()| Status::Passed)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <cli::Cli as clap::CommandFactory>::command(), "heddle", &mut script);
    print(&String::from_utf8(script)?).map(|()| Status::Passed)
}

fn json(report: &impl serde::Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(report)? + "\n")
}

fn show(report: &(impl Display + serde::Serialize), as_json: bool) -> Result<()> {
    print(&if as_json { json(report)? } else { report.to_string() })
}

fn warn_if_unpinned(pinning: &Pinning) {
    if *pinning == Pinning::Unavailable {
        warn("threads could not be pinned to cores, so they ran unpinned");
    }
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}

pub fn warn(message: impl Display) {
    say("warning", message);
}

pub fn say(level: &str, message: impl Display) {
    // There is nowhere left to report a failure to write here.
    _ = writeln!(io::stderr(), "{level}: {}", printable(&message.to_string()));
}

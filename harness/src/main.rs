//! The `heddle` command. Results go to stdout, and warnings to stderr.

mod cli;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use heddle_engine::{Config, Driver, Options, Pinning, PreemptionMode, hadoop};
use heddle_harness::bench::preferences::Requests;
use heddle_harness::bench::workload::{Scenario, Shape, Workload};
use heddle_harness::event_file::EventFile;
use heddle_harness::replay::{Replay, script};
use heddle_harness::simulate::setup::{DefaultSizes, Setup};
use heddle_harness::text::{count, printable};
use heddle_harness::trace::Nodes;
use heddle_harness::{allocator, bench, check, one_partition, simulate};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

/// The status for a command that cannot be carried out as given, where 1 would pass for a verdict.
const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    allocator::keep_freed_memory();
    let (passed, on_error) = match cli::Cli::parse().command {
        cli::Command::Bench(arguments) => (run_bench(&arguments), ExitCode::FAILURE),
        cli::Command::Simulate(arguments) => (run_simulate(&arguments), ExitCode::FAILURE),
        cli::Command::Replay(arguments) => match script::read(&arguments.file) {
            Ok(ops) => (run_replay(&arguments, &ops).map(|()| true), ExitCode::FAILURE),
            Err(error) => (Err(error), BAD_USAGE.into()),
        },
        cli::Command::Check(arguments) => (run_check(&arguments), BAD_USAGE.into()),
    };
    match passed {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            match error.downcast_ref::<hadoop::Invalid>() {
                Some(invalid) => invalid.errors.iter().for_each(|error| say("error", error)),
                None => say("error", format_args!("{error:#}")),
            }
            on_error
        }
    }
}

/// Returns whether the configuration is valid.
fn run_check(arguments: &cli::Check) -> Result<bool> {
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
    Ok(report.valid)
}

/// Returns whether the audit passed.
fn run_bench(arguments: &cli::Bench) -> Result<bool> {
    let &cli::Bench { scenario, requests, nodes, leaves, preempt_every, apps, tasks, workers, seed, runs, ref common } =
        arguments;
    ensure!(tasks >= apps, "--tasks {tasks} leaves each of the {apps} apps no task; lower --apps");
    if tasks % apps != 0 {
        warn(format_args!(
            "{apps} apps get equal parts, so they ask for {} of the {tasks} tasks",
            count((tasks / apps * apps).into())
        ));
    }
    let mut workload =
        Workload::new(Shape { scenario, requests, nodes, leaves, apps, tasks, seed }, read_config(common)?)?;
    if let Some(interval) = preempt_every.map(Duration::from_millis) {
        (workload.config.preemption.mode, workload.config.preemption.interval) = (PreemptionMode::Kill, interval);
    }
    override_choices(common, &mut workload.config);
    ensure!(
        requests == Requests::Counted || workload.shape.has_preferences(),
        "--requests tasks needs --scenario locality or hotspot, whose tasks prefer nodes"
    );
    let mut events = create_event_file(common, &workload.config, &[])?;
    let options = Options::new(workers.map_or_else(Driver::default, Driver::with_workers));
    let report = bench::bench(&workload, &options, runs, events.as_mut())?;
    events.map(EventFile::finish).transpose()?;
    if scenario == Scenario::Churn && report.allocations == 0 {
        warn("no backlog was left to churn; raise --tasks or lower --nodes");
    }
    show(common, &report, &report.pinning, report.unplaced_lines())?;
    Ok(report.verdict.passed())
}

/// Returns whether the audit passed.
fn run_simulate(arguments: &cli::Simulate) -> Result<bool> {
    let cli::Simulate { trace, nodes, node_size, workers, common } = arguments;
    let (config, defaults) = (read_config(common)?, DefaultSizes::beside(common.conf.as_deref())?);
    let mut setup = Setup::read(config, defaults, trace, nodes, &node_size.clone().unwrap_or_default())?;
    override_choices(common, &mut setup.config);
    setup.notes.iter().for_each(warn);
    let node_file = if let Nodes::File(path) = nodes { path } else { trace };
    let mut events = create_event_file(common, &setup.config, &[trace, node_file])?;
    let report = simulate::simulate(&setup, &Options::new(Driver::with_workers(*workers)), events.as_mut())?;
    events.map(EventFile::finish).transpose()?;
    show(common, &report, &report.pinning, report.unfinished_lines())?;
    Ok(report.verdict.passed())
}

fn run_replay(arguments: &cli::Replay, ops: &[(usize, script::Op)]) -> Result<()> {
    arguments.events.iter().try_for_each(|path| check_not_an_input(path, [arguments.file.as_path()]))?;
    let mut replay = Replay::new(Driver::with_workers(arguments.workers), arguments.events.clone());
    for (line, op) in ops {
        let place = || format!("{}:{line}", arguments.file.display());
        let answer = replay.run(*line, op).with_context(place)?;
        replay.warnings.drain(..).for_each(|warning| warn(format_args!("{}: {warning}", place())));
        if let Some(answer) = answer {
            print(&(serde_json::to_string(&answer)? + "\n"))?;
        }
    }
    replay.finish()
}

fn read_config(common: &cli::Common) -> Result<Option<Config>> {
    let loaded = common.conf.as_deref().map(hadoop::load).transpose();
    let loaded = loaded.inspect_err(|invalid| invalid.warnings.iter().for_each(warn))?;
    loaded.iter().flat_map(|loaded| &loaded.warnings).for_each(warn);
    let mut config = loaded.map(|loaded| loaded.config);
    if config.as_mut().is_some_and(one_partition::confine) {
        warn("all nodes are in the default partition here, so the settings for other partitions have no effect");
    }
    Ok(config)
}

fn override_choices(common: &cli::Common, config: &mut Config) {
    config.node_choice = common.node_choice.unwrap_or(config.node_choice);
    config.preemption.victim_choice = common.victim_choice.unwrap_or(config.preemption.victim_choice);
    if common.victim_choice.is_some() && !config.preemption.runs() {
        warn("--victim-choice has no effect, since preemption is off");
    }
}

fn create_event_file(common: &cli::Common, config: &Config, inputs: &[&Path]) -> Result<Option<EventFile>> {
    let Some(path) = &common.events else { return Ok(None) };
    check_not_an_input(path, inputs.iter().copied().chain(common.conf.as_deref()))?;
    EventFile::create(path, config).map(Some)
}

fn check_not_an_input<'a>(events: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    if let Ok(target) = events.canonicalize() {
        let is_input = inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == target));
        ensure!(!is_input, "{}: --events would overwrite an input", events.display());
    }
    Ok(())
}

/// `left_undone` is part of the text, and goes to stderr beside the JSON.
fn show(
    common: &cli::Common,
    report: &(impl Display + serde::Serialize),
    pinning: &Pinning,
    left_undone: impl Iterator<Item = String>,
) -> Result<()> {
    if *pinning == Pinning::Unavailable {
        warn("threads could not be pinned to cores, so they ran unpinned");
    }
    let text = if common.json {
        left_undone.for_each(warn);
        serde_json::to_string_pretty(report)? + "\n"
    } else {
        report.to_string()
    };
    print(&text)
}

fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the result"),
    }
}

fn warn(message: impl Display) {
    say("warning", message);
}

fn say(level: &str, message: impl Display) {
    // There is nowhere left to report a failure to write here.
    _ = writeln!(io::stderr(), "{level}: {}", printable(&message.to_string()));
}

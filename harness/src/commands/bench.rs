//! `heddle bench`.

use std::time::Duration;

use anyhow::{Result, ensure};
use heddle_engine::{Config, Driver, Options, PreemptionMode, hadoop};
use heddle_harness::bench::preferences::Requests;
use heddle_harness::bench::shape::Shape;
use heddle_harness::bench::workload::Workload;
use heddle_harness::event_file::EventFile;
use heddle_harness::output::Draft;
use heddle_harness::text::count;
use heddle_harness::{bench, partitions};

use super::{Status, show, warn, warn_if_unpinned};
use crate::cli;

/// The shape that the options give, and any configuration in place of the standard one.
pub fn standard(arguments: &cli::Standard, nodes: u32) -> Result<(Shape, Option<Config>)> {
    let &cli::Standard { scenario, requests, leaves, apps, tasks, seed, gangs, variety, .. } = arguments;
    ensure!(tasks >= apps, "--tasks {tasks} leaves each of the {apps} apps no task; lower --apps");
    let shape = Shape { requests, nodes, leaves, apps, tasks, seed, gangs, variety, ..Shape::of(scenario) };
    ensure!(!gangs || !shape.has_preferences(), "--gangs needs a scenario whose tasks prefer no nodes");
    ensure!(
        requests == Requests::Counted || shape.has_preferences(),
        "--requests tasks needs --scenario locality or hotspot, whose tasks prefer nodes"
    );
    if tasks % apps != 0 {
        let asked = count((tasks / apps * apps).into());
        warn(format_args!("{apps} apps get equal parts, so they ask for {asked} of the {tasks} tasks"));
    }
    let loaded = arguments.conf.as_deref().map(hadoop::load).transpose()?;
    loaded.iter().flat_map(|loaded| &loaded.warnings).for_each(warn);
    let mut config = loaded.map(|loaded| loaded.config);
    config.iter_mut().filter_map(|config| partitions::confine(config, &Default::default())).for_each(warn);
    Ok((shape, config))
}

pub fn adjust(arguments: &cli::Standard, recording: Option<&Draft>, workload: &mut Workload) {
    workload.recording = recording.map(|draft| draft.place().to_owned());
    workload.policy = arguments.score.map(bench::packing::policy).unwrap_or_default();
    let config = &mut workload.config;
    if let Some(interval) = arguments.preempt_every.map(Duration::from_millis) {
        (config.preemption.mode, config.preemption.interval) = (PreemptionMode::Kill, interval);
    }
    static WARNED: std::sync::Once = std::sync::Once::new();
    arguments.choices.apply(config).into_iter().for_each(|warning| WARNED.call_once(|| warn(warning)));
}

pub fn bench(arguments: &cli::Bench) -> Result<Status> {
    let (&cli::Bench { nodes, workers, runs, .. }, own) = (arguments, &arguments.workload);
    let (shape, config) = standard(own, nodes)?;
    let mut workload = Workload::new(Shape { skew: arguments.skew, ..shape }, config)?;
    let recording = own.record.as_deref().map(|path| Draft::create(path, own.conf.as_slice())).transpose()?;
    adjust(own, recording.as_ref(), &mut workload);
    let create = |path| EventFile::new(Draft::create(path, own.conf.as_slice())?, &workload.config);
    let mut events = arguments.events.as_deref().map(create).transpose()?;
    let options = Options::new(workers.map_or_else(Driver::default, Driver::with_workers));
    let report = bench::bench(&workload, &options, runs, events.as_mut())?;
    Draft::finish_all(events.map(EventFile::into_draft).transpose()?.into_iter().chain(recording))?;
    if shape.scenario.churns() && report.allocations == 0 {
        warn("no backlog was left to churn; raise --tasks or lower --nodes");
    }
    warn_if_unpinned(&report.median.observed.pinning);
    // They are part of the text.
    report.unplaced_lines().filter(|_| arguments.json).for_each(warn);
    show(&report, arguments.json)?;
    Ok(Status::of(report.verdict.passed(), true))
}

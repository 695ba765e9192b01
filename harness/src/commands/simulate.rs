//! The commands that run a trace: `simulate`, `explain`, `compare` and `size`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use heddle_engine::{Driver, Options};
use heddle_harness::event_file::EventFile;
use heddle_harness::output::Draft;
use heddle_harness::simulate::compare::{Comparison, MAX_VARIANTS, Run};
use heddle_harness::simulate::explain::Story;
use heddle_harness::simulate::options::{Variant, Workload};
use heddle_harness::simulate::report::{Folder, Report};
use heddle_harness::simulate::setup::routing::check_queue;
use heddle_harness::simulate::setup::{Given, Setup};
use heddle_harness::simulate::size::{Find, Search};
use heddle_harness::simulate::{self, Watchers};
use heddle_harness::text::{clipped, progress_bar, spinner};
use heddle_harness::trace::{KnownResources, Nodes, Trace, recording};
use rayon::prelude::*;

use super::{Status, json, show, warn, warn_if_unpinned};
use crate::cli;

fn read_trace(workload: &Workload, given: &[Given]) -> Result<Trace> {
    let _reading = spinner("reading the trace");
    workload.read(KnownResources(given.iter().flat_map(|own| own.known.0.clone()).collect()))
}

/// A trace that is a recording has a configuration and nodes of its own.
pub fn recording_of(workload: &Workload) -> Result<Option<PathBuf>> {
    let [path] = &workload.trace[..] else { return Ok(None) };
    Ok(recording::find(path)?.map(|_| path.clone()))
}

pub fn read(arguments: &cli::Simulation) -> Result<(Given, Trace)> {
    let cli::Simulation { workload, conf, nodes, what_ifs } = arguments.clone();
    let recording = recording_of(&workload)?;
    let Some(nodes) = nodes.or(recording.clone().map(Nodes::File)) else {
        let missing = clap::error::ErrorKind::MissingRequiredArgument;
        clap::Error::raw(missing, "--nodes <N|FILE> is required, unless the trace is a recording\n").exit()
    };
    let given = Given::read(Variant { conf: conf.or(recording), nodes, what_ifs })?;
    let trace = read_trace(&workload, std::slice::from_ref(&given))?;
    Ok((given, trace))
}

/// The files that no output may replace.
pub fn inputs(workload: &Workload, given: &[Given]) -> Vec<PathBuf> {
    let named = workload.trace.iter().chain(given.iter().flat_map(Given::paths));
    let within = |folder: &PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    named.cloned().chain(workload.trace.iter().flat_map(within)).collect()
}

fn watchers<'a>(trace: &Trace) -> Watchers<'a> {
    Watchers { progress: Some(progress_bar(trace.survey.tasks, "tasks")), ..Watchers::default() }
}

pub fn simulate(arguments: &cli::Simulate) -> Result<Status> {
    let (given, trace) = read(&arguments.simulation)?;
    let (setup, inputs) =
        (Setup::new(&given, &trace, None)?, inputs(&arguments.simulation.workload, std::slice::from_ref(&given)));
    arguments.expect.iter().try_for_each(|goal| goal.check_queue(&setup))?;
    let mut folder = arguments.out.as_ref().map(|path| Folder::create(path, &inputs)).transpose()?;
    let mut events = arguments
        .events
        .as_ref()
        .map(|path| EventFile::new(Draft::create(path, &inputs)?, &setup.config))
        .transpose()?;
    let watchers =
        Watchers { events: events.as_mut(), apps: folder.as_mut().map(|own| &mut own.apps), ..watchers(&trace) };
    let outcome = simulate::simulate(&setup, Options::new(Driver::with_workers(arguments.workers)), watchers)?;
    let goals = arguments.expect.iter().map(|goal| goal.check(&setup, &outcome)).collect();
    let report = Report::new(&setup, &outcome, goals, arguments.validate);
    let files = folder.map(|folder| folder.into_drafts(&report)).transpose()?.into_iter().flatten();
    Draft::finish_all(files.chain(events.map(EventFile::into_draft).transpose()?))?;
    report.warnings().for_each(warn);
    warn_if_unpinned(&outcome.observed.pinning);
    // They are part of the text.
    report.goals.iter().filter(|goal| arguments.json && !goal.met).for_each(|goal| warn(format_args!("goal {goal}")));
    report.unfinished_finding().filter(|_| arguments.json).into_iter().for_each(warn);
    show(&report, arguments.json)?;
    Ok(Status::of(report.verdict.passed(), report.goals.iter().all(|goal| goal.met)))
}

pub fn explain(arguments: &cli::Explain) -> Result<Status> {
    let (given, trace) = read(&arguments.simulation)?;
    let (setup, app) = (Setup::new(&given, &trace, None)?, arguments.app.as_deref());
    app.map(|name| trace.check_has_app(name).context("--app")).transpose()?;
    let named = arguments.queue.as_deref().filter(|_| setup.cluster.changes.is_empty());
    named.map(|queue| check_queue("--queue", setup.routing.path_of(queue), &setup.tree, false)).transpose()?;
    let outcome = simulate::simulate(&setup, Options::new(Driver::Inline), Watchers { app, ..watchers(&trace) })?;
    let report = Report::new(&setup, &outcome, Vec::new(), false);
    report.warnings().for_each(warn);
    let story = match app {
        Some(name) => {
            Story::of_app(&report, &outcome).with_context(|| format!("the run stopped before {}", clipped(name, 80)))?
        }
        None => Story::of_queue(&report, &outcome, arguments.queue.as_deref().unwrap_or("root"))?,
    };
    show(&story, arguments.json)?;
    Ok(Status::of(report.verdict.passed(), true))
}

/// Every configuration on every cluster, and then the first of those with each `--with`.
fn variants(arguments: &cli::Compare) -> Vec<(String, Variant)> {
    let (confs, what_ifs) = (
        arguments.conf.iter().cloned().map(Some).chain(arguments.conf.is_empty().then_some(None)),
        &arguments.what_ifs,
    );
    let mut variants = Vec::new();
    for (conf, nodes) in confs.flat_map(|conf| arguments.nodes.iter().map(move |nodes| (conf.clone(), nodes.clone()))) {
        let of_conf = conf.as_ref().filter(|_| arguments.conf.len() > 1).map(|path| path.display().to_string());
        let name =
            Vec::from_iter(of_conf.into_iter().chain((arguments.nodes.len() > 1).then(|| nodes.to_string()))).join(" ");
        variants.push((
            if name.is_empty() { "as given".into() } else { name },
            Variant { conf, nodes, what_ifs: what_ifs.clone() },
        ));
    }
    for (text, with) in arguments.with.iter().cloned() {
        let Variant { conf, nodes, what_ifs } = variants[0].1.clone();
        variants.push((
            text,
            Variant {
                conf: with.conf.or(conf),
                nodes: with.nodes.unwrap_or(nodes),
                what_ifs: what_ifs.and(with.what_ifs),
            },
        ));
    }
    variants
}

pub fn compare(arguments: &cli::Compare) -> Result<Status> {
    let (names, variants): (Vec<_>, Vec<_>) = variants(arguments).into_iter().unzip();
    ensure!(names.len() > 1, "there is nothing to compare with; give a second --conf or --nodes, or a --with");
    ensure!(names.len() <= MAX_VARIANTS, "{} runs are over the limit of {MAX_VARIANTS}", names.len());
    let recording = recording_of(&arguments.workload)?;
    let read = |variant: Variant| Given::read(Variant { conf: variant.conf.or(recording.clone()), ..variant });
    let given = variants.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let trace = read_trace(&arguments.workload, &given)?;
    let setups =
        given.iter().zip(&names).map(|(given, name)| Setup::new(given, &trace, None).with_context(|| name.clone()));
    let (setups, inputs) = (setups.collect::<Result<Vec<_>>>()?, inputs(&arguments.workload, &given));
    let files = arguments
        .out
        .as_ref()
        .map(|path| Draft::in_folder(path, ["report.html", "summary.json"], &inputs))
        .transpose()?;
    let bars = indicatif::MultiProgress::new();
    let run = |(setup, name): (&Setup<'_>, &String)| {
        let progress = Some(bars.add(progress_bar(trace.survey.tasks, clipped(name, 40))));
        simulate::simulate(setup, Options::new(Driver::Inline), Watchers { progress, ..Watchers::default() })
            .with_context(|| name.clone())
    };
    let outcomes = setups.par_iter().zip(&names).map(run).collect::<Result<Vec<_>>>()?;
    let reports = setups.iter().zip(&outcomes).map(|(setup, outcome)| Report::new(setup, outcome, Vec::new(), false));
    let comparison =
        Comparison::new(names.into_iter().zip(reports).map(|(name, report)| Run { name, report }).collect());
    if let Some([page, summary]) = files {
        Draft::finish_all([page.with_text(&comparison.page().html()?)?, summary.with_text(&json(&comparison)?)?])?;
    }
    comparison.warnings().into_iter().for_each(warn);
    show(&comparison, arguments.json)?;
    Ok(Status::of(comparison.passed(), true))
}

pub fn size(arguments: &cli::Size) -> Result<Status> {
    let &cli::Size { find, max_nodes, max_load, ref workload, .. } = arguments;
    ensure!(find == Find::Nodes || workload.load.is_none(), "--find load sets the load itself; leave --load out");
    let (conf, nodes) = (arguments.conf.clone(), arguments.nodes.clone().or(recording_of(workload)?.map(Nodes::File)));
    let nodes = nodes.or(Some(Nodes::Equal(1)));
    let (given, trace) =
        read(&cli::Simulation { workload: workload.clone(), conf, nodes, what_ifs: arguments.what_ifs.clone() })?;
    let sizing =
        Search { given: &given, trace: &trace, goals: &arguments.goal, find, max_nodes, max_load, seed: workload.seed }
            .run()?;
    sizing.warnings.iter().for_each(warn);
    show(&sizing, arguments.json)?;
    Ok(Status::of(true, sizing.met))
}

//! `heddle profile`.

use anyhow::{Context, Result};
use heddle_engine::Driver;
use heddle_harness::output::Draft;
use heddle_harness::profile::knobs::Point;
use heddle_harness::profile::subject::Subject;
use heddle_harness::profile::{self, Request, Time};
use heddle_harness::simulate::options::{WhatIfs, Workload};
use heddle_harness::simulate::setup::Setup;
use heddle_harness::trace::Nodes;

use super::bench::{adjust, standard};
use super::{Status, json, print, simulate, warn, warn_if_unpinned};
use crate::cli;

pub fn profile(arguments: &cli::Profile) -> Result<Status> {
    let (own, nodes) = (&arguments.workload, arguments.nodes.clone().unwrap_or(Nodes::Equal(cli::STANDARD.nodes)));
    if arguments.trace.is_empty() {
        let count = if let Nodes::Equal(count) = nodes { Some(count) } else { None };
        let (shape, config) = standard(own, count.context("--nodes: a list of nodes needs a --trace")?)?;
        let recording = own.record.as_deref().map(|path| Draft::create(path, own.conf.as_slice())).transpose()?;
        let adjust = |workload: &mut _| adjust(own, recording.as_ref(), workload);
        let subject = Subject::Standard { shape, config: config.map(Box::new), adjust: &adjust };
        let status = run(arguments, subject, Vec::from_iter(own.conf.clone()))?;
        return Draft::finish_all(recording).map(|()| status);
    }
    let workload =
        Workload { trace: arguments.trace.clone(), format: arguments.format, load: arguments.load, seed: own.seed };
    let what_ifs =
        WhatIfs { node_size: arguments.node_size.clone(), choices: own.choices.clone(), ..WhatIfs::default() };
    let nodes = arguments.nodes.clone().or(simulate::recording_of(&workload)?.map(Nodes::File)).or(Some(nodes));
    let simulation = cli::Simulation { workload, conf: own.conf.clone(), nodes, what_ifs };
    let (given, trace) = simulate::read(&simulation)?;
    let setup = Setup::new(&given, &trace, None)?;
    trace.skipped.iter().map(ToString::to_string).chain([&trace.notes[..], &setup.notes].concat()).for_each(warn);
    run(arguments, Subject::Trace(&setup), simulate::inputs(&simulation.workload, std::slice::from_ref(&given)))
}

fn run(arguments: &cli::Profile, subject: Subject<'_>, inputs: Vec<std::path::PathBuf>) -> Result<Status> {
    let sweeps_virtual = arguments.sweep.as_ref().is_some_and(|sweep| sweep.name == "virtual-workers");
    let time = match () {
        () if arguments.fixed_costs => Time::Fixed,
        () if arguments.virtual_workers.is_some() || sweeps_virtual => Time::Calibrated,
        () => Time::Real,
    };
    let workers = arguments.virtual_workers.or(arguments.workers).unwrap_or(Driver::default().workers());
    let names = ["report.html", "trace.json", "histograms.hlog", "summary.json"];
    let files = arguments.out.as_ref().map(|path| Draft::in_folder(path, names, &inputs)).transpose()?;
    let (point, sweep, runs) = (Point { workers, knobs: arguments.knobs }, arguments.sweep.clone(), arguments.runs);
    let profile = profile::profile(&Request { subject, point, sweep, time, runs })?;
    let summary = json(&profile.json()?)?;
    if let Some(files) = files {
        let texts = [profile.page().html()?, profile.perfetto(), profile.histogram_log()?, summary.clone()];
        Draft::finish_all(
            files.into_iter().zip(texts).map(|(file, text)| file.with_text(&text)).collect::<Result<Vec<_>>>()?,
        )?;
    }
    profile.warnings().for_each(warn);
    warn_if_unpinned(profile.pinning());
    print(&if arguments.json { summary } else { profile.to_string() })?;
    Ok(Status::of(profile.passed(), true))
}

//! `heddle replay`: runs a script through the public API, and prints its refusals and observations.

mod apps;
mod calls;
mod cluster;
mod observe;
pub mod script;

use std::collections::BTreeMap;
use std::path::PathBuf;

use heddle_engine::hadoop::{Properties, interpret};
use heddle_engine::{Driver, Error};
use serde::Serialize;

use crate::event_file::EventFile;
use cluster::Cluster;
use observe::Observation;
use script::{Op, Setting};

/// One line of output.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Refused {
        line: usize,
        refused: String,
    },
    Observed {
        line: usize,
        #[serde(flatten)]
        state: Observation,
    },
}

/// Why an op did not go through.
enum Failure {
    /// The script goes on.
    Refused(String),
    Fatal(anyhow::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error.into())
    }
}

fn refuse<T>(reason: impl Into<String>) -> Result<T, Failure> {
    Err(Failure::Refused(reason.into()))
}

pub struct Replay {
    driver: Driver,
    events: Option<PathBuf>,
    cluster: Option<Cluster>,
    /// Settings of the configuration that are not honoured. Show these to the user.
    pub warnings: Vec<String>,
}

impl Replay {
    pub fn new(driver: Driver, events: Option<PathBuf>) -> Self {
        Self { driver, events, cluster: None, warnings: Vec::new() }
    }

    /// Completes the event file.
    pub fn finish(self) -> anyhow::Result<()> {
        self.cluster.and_then(|cluster| cluster.event_file).map_or(Ok(()), EventFile::finish)
    }

    pub fn run(&mut self, line: usize, op: &Op) -> anyhow::Result<Option<Answer>> {
        match self.execute(op) {
            Ok(state) => Ok(state.map(|state| Answer::Observed { line, state })),
            Err(Failure::Refused(refused)) => Ok(Some(Answer::Refused { line, refused })),
            Err(Failure::Fatal(error)) => Err(error),
        }
    }

    fn execute(&mut self, op: &Op) -> Result<Option<Observation>, Failure> {
        let Some(cluster) = &mut self.cluster else {
            let Op::Configure { properties } = op else { return refuse("no configuration has been accepted yet") };
            return self.configure(properties).map(|()| None);
        };
        match op {
            Op::Configure { .. } => refuse("Heddle does not reload a configuration yet"),
            Op::MoveApp { .. } => refuse("Heddle does not move apps between queues yet"),
            Op::AddPartition { partition, exclusive } => cluster.add_partition(partition, exclusive.unwrap_or(true)),
            Op::AddNode(nodes) => cluster.add_nodes(nodes),
            Op::UpdateNode { node, resource, partition } => cluster.update_node(node, resource.as_ref(), partition),
            Op::RemoveNode { node } => cluster.remove_node(node),
            Op::Submit(submission) => cluster.submit(submission),
            Op::Allocate(call) => cluster.allocate(call),
            Op::Resize { app, containers, capability } => cluster.resize(app, containers, capability),
            Op::Complete { app, containers } => cluster.complete(app, containers),
            Op::FinishApp { app } => cluster.finish(app),
            Op::SetPriority { app, priority } => cluster.set_priority(app, *priority),
            Op::Settle {} => cluster.settle(),
            // Of Hadoop's rules, only preemption follows the script's clock.
            Op::Wait { ms } => cluster.settle().map(|()| cluster.now_ms = cluster.now_ms.saturating_add(*ms)),
            Op::Observe { placement, .. } => return cluster.observe(placement.unwrap_or(false)).map(Some),
        }
        .map(|()| None)
    }

    fn configure(&mut self, settings: &BTreeMap<String, Setting>) -> Result<(), Failure> {
        let mut properties = Properties::default();
        settings.iter().for_each(|(key, value)| properties.set(key, &value.0));
        let loaded = interpret(&properties).map_err(|problem| Failure::Refused(problem.message))?;
        self.warnings.extend(loaded.warnings.into_iter().map(|warning| warning.message));
        let event_file = self.events.as_ref().map(|path| EventFile::create(path, &loaded.config)).transpose();
        self.cluster = Some(Cluster::start(loaded.config, self.driver, event_file.map_err(Failure::Fatal)?)?);
        Ok(())
    }
}

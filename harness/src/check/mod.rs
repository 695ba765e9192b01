//! `heddle check`: validates a configuration, and works out what each queue really gets.

mod changes;
mod drawing;
mod rows;
mod traps;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use heddle_engine::hadoop::{self, Invalid, Problem, Properties};
use heddle_engine::{ClusterSize, Name, QueueTree, Resource};
use serde::Serialize;

use crate::bench::variety::NODE_SIZE;
use crate::text::{count, printable};
use crate::trace::{Amounts, KnownResources, Nodes, ensure_defined, extra_names, rounded};
use changes::Changes;
use rows::Rows;

/// The size of a MapReduce master, unless its job sets another.
const MASTER_SIZE: Resource = Resource::new(1536, 1);

/// What a configuration is checked against.
pub struct Request<'a> {
    pub conf: &'a Path,
    /// The running configuration, which `conf` is to replace.
    pub from: Option<&'a Path>,
    pub nodes: &'a Nodes,
    pub node_size: &'a Amounts,
    pub master_size: &'a Amounts,
    /// The partition that all nodes are in.
    pub partition: &'a str,
}

struct Cluster {
    nodes: usize,
    total: Resource,
    partition: Name,
    master: Resource,
}

impl Cluster {
    fn size(&self) -> ClusterSize {
        ClusterSize([(self.partition.clone(), self.total)].into())
    }
}

#[derive(Serialize)]
struct Finding {
    file: String,
    line: Option<u64>,
    message: String,
    fix: Option<String>,
    #[serde(skip)]
    text: String,
}

impl From<&Problem> for Finding {
    fn from(problem: &Problem) -> Self {
        let (file, message, fix) = (problem.file.display().to_string(), problem.message.clone(), problem.fix.clone());
        Self { file, line: problem.line, message, fix, text: problem.to_string() }
    }
}

#[derive(Default, Serialize)]
struct Reload {
    accepted: bool,
    #[serde(flatten)]
    changes: Option<Changes>,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub valid: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    errors: Vec<Finding>,
    warnings: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reload: Option<Reload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    queues: Option<Rows>,
    /// What the node file holds that is left out.
    #[serde(skip)]
    notes: Vec<String>,
}

struct Checked {
    properties: Properties,
    tree: Arc<QueueTree>,
    warnings: Vec<Problem>,
}

fn load(path: &Path) -> Result<Checked, Invalid> {
    let properties = hadoop::read(path)?;
    let loaded = hadoop::interpret(&properties)?;
    Ok(Checked { properties, tree: Arc::new(loaded.tree), warnings: loaded.warnings })
}

/// An invalid configuration is a report. An error is a request that cannot be carried out.
pub fn check(request: &Request<'_>) -> Result<Report> {
    for path in request.from.into_iter().chain([request.conf]) {
        ensure!(path.exists(), "{}: there is no such file or folder", path.display());
    }
    let refused_reload = request.from.map(|_| Reload::default());
    let mut new = match load(request.conf) {
        Ok(new) => new,
        Err(invalid) => return Ok(Report { reload: refused_reload, ..Report::of(&invalid.errors, &invalid.warnings) }),
    };
    let (cluster, notes) = cluster_of(request, &new.tree)?;
    let mut replaced = None;
    if let Some(path) = request.from {
        let old =
            load(path).map_err(|invalid| anyhow::anyhow!("--from is invalid, so no cluster runs it: {invalid}"))?;
        match old.tree.reloaded(&new.tree, &cluster.size()) {
            Ok(reloaded) => {
                new.tree = reloaded.tree;
                replaced = Some((old, reloaded.awaiting_restart));
            }
            Err(errors) => {
                let errors: Vec<_> = errors.0.iter().map(|error| new.properties.locate(error)).collect();
                return Ok(Report { reload: refused_reload, notes, ..Report::of(&errors, &new.warnings) });
            }
        }
    }
    let rows = Rows::new(&new.tree, &cluster);
    new.warnings.extend(traps::find(&rows).iter().map(|trap| new.properties.locate(trap)));
    let reload = replaced.map(|(old, awaiting_restart)| {
        let (before, settings) = (Rows::new(&old.tree, &cluster), [&old.properties, &new.properties]);
        Reload { accepted: true, changes: Some(Changes::between(&before, &rows, settings, awaiting_restart)) }
    });
    Ok(Report { reload, queues: Some(rows), notes, ..Report::of(&[], &new.warnings) })
}

/// With notes on the node file.
fn cluster_of(request: &Request<'_>, tree: &QueueTree) -> Result<(Cluster, Vec<String>)> {
    let (config, partition) = (tree.config(), request.partition);
    let list = request.nodes.read(&KnownResources(config.extra_resources.clone()))?;
    ensure_defined(&extra_names([request.node_size]), "--node-size", config)?;
    ensure_defined(&extra_names([request.master_size]), "--master-size", config)?;
    ensure_defined(&extra_names(list.nodes.iter().map(|node| &node.size)), request.nodes, config)?;
    let is_known = tree[0].settings.partition_names().any(|name| name == partition);
    ensure!(is_known, "--partition: no queue has a capacity in {}", printable(partition));
    let default = request.node_size.over(NODE_SIZE, config);
    let total = list.nodes.iter().fold(Resource::ZERO, |sum, node| sum + node.size.over(default, config));
    let master = rounded(request.master_size.over(MASTER_SIZE, config), config);
    Ok((Cluster { nodes: list.nodes.len(), total, partition: partition.into(), master }, list.notes))
}

impl Report {
    fn of(errors: &[Problem], warnings: &[Problem]) -> Self {
        Self {
            valid: errors.is_empty(),
            reason: errors.first().map(Problem::to_string),
            errors: errors.iter().map(Finding::from).collect(),
            warnings: warnings.iter().map(Finding::from).collect(),
            ..Self::default()
        }
    }

    pub fn error_lines(&self) -> impl Iterator<Item = &str> {
        self.errors.iter().map(|error| error.text.as_str())
    }

    pub fn warning_lines(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().chain(self.warnings.iter().map(|warning| &warning.text)).map(String::as_str)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queues.iter().try_for_each(|rows| writeln!(f, "{rows}"))?;
        let counted = |list: &[Finding], noun: &str| {
            format!("{} {noun}{}", count(list.len() as u64), if list.len() == 1 { "" } else { "s" })
        };
        let (errors, warnings) = (counted(&self.errors, "error"), counted(&self.warnings, "warning"));
        match &self.reload {
            None if self.valid => writeln!(f, "valid, with {warnings}"),
            None => writeln!(f, "invalid, with {errors} and {warnings}"),
            Some(Reload { changes: None, .. }) => {
                writeln!(f, "a reload would be refused, with {errors} and {warnings}")
            }
            Some(Reload { changes: Some(changes), .. }) => {
                writeln!(f, "{changes}a reload would be accepted, with {warnings}")
            }
        }
    }
}

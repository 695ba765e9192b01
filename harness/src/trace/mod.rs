//! Workloads and clusters as read from files, before they meet a configuration.

mod json;
pub mod sls_jobs;
pub mod sls_nodes;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::str::FromStr;

use anyhow::ensure;
use heddle_engine::{Config, Name, Resource};

use crate::bench::preferences::{node_name, rack_name};
use crate::text::printable;

/// The most nodes in a cluster.
pub const MAX_NODES: u32 = 2_000_000;

/// The amounts that a file or an option gives, by resource name. What it leaves out comes from a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amounts(pub BTreeMap<String, i64>);

impl Amounts {
    /// `default`, with these amounts in place of its own. Names that the configuration lacks are passed over.
    pub fn over(&self, mut default: Resource, config: &Config) -> Resource {
        for (index, name) in config.resource_names().enumerate() {
            if let Some((_, &amount)) = self.0.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)) {
                default[index] = amount;
            }
        }
        default
    }
}

impl FromStr for Amounts {
    type Err = String;

    /// Reads `name=amount` pairs with commas between them.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut amounts = BTreeMap::new();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let (name, amount) =
                pair.split_once('=').ok_or(format!("{pair:?} is not name=amount, as in memory-mb=8192"))?;
            let amount = amount.trim().parse().ok().filter(|amount| (0..=Resource::MAX_AMOUNT).contains(amount));
            let amount = amount.ok_or(format!("{pair:?} needs a whole number from 0 to {}", Resource::MAX_AMOUNT))?;
            let name = match name.trim().to_lowercase().as_str() {
                "memory" | "memory_mb" => "memory-mb".into(),
                lower => lower.to_owned(),
            };
            if amounts.insert(name, amount).is_some() {
                return Err(format!("{pair:?} repeats a resource"));
            }
        }
        Ok(Self(amounts))
    }
}

/// The resources beyond memory and vcores that any of these has some of.
pub fn extra_names<'a>(sizes: impl IntoIterator<Item = &'a Amounts>) -> Vec<String> {
    let names: BTreeSet<&String> =
        sizes.into_iter().flat_map(|size| &size.0).filter(|&(_, &amount)| amount > 0).map(|(name, _)| name).collect();
    names.into_iter().filter(|name| !matches!(name.as_str(), "memory-mb" | "vcores")).cloned().collect()
}

/// `source` is the file or the option that has these resource names.
pub fn ensure_defined(names: &[String], source: impl fmt::Display, config: &Config) -> anyhow::Result<()> {
    for name in names {
        ensure!(
            config.extra_resources.iter().any(|known| known.eq_ignore_ascii_case(name)),
            "{source}: {} is not a resource type of the configuration; list it in yarn.resource-types",
            printable(name)
        );
    }
    Ok(())
}

/// Tasks that are alike in every way.
#[derive(Debug)]
pub struct TaskRun {
    pub duration_ms: u64,
    pub count: u32,
    /// The node that they prefer.
    pub host: Option<Name>,
}

/// Tasks that an app asks for together.
#[derive(Debug)]
pub struct TaskGroup {
    /// A stage is asked for once all tasks of lower stages have ended.
    pub stage: u8,
    /// From the start of its stage until it is asked for.
    pub delay_ms: u64,
    pub priority: i32,
    pub size: Amounts,
    pub runs: Vec<TaskRun>,
}

impl TaskGroup {
    pub fn tasks(&self) -> u32 {
        self.runs.iter().map(|run| run.count).sum()
    }
}

/// What the copies of a repeated job share.
#[derive(Debug)]
pub struct JobPlan {
    pub queue: String,
    pub user: String,
    pub submit_ms: u64,
    pub master: Amounts,
    /// In order of stage.
    pub groups: Vec<TaskGroup>,
}

#[derive(Debug)]
pub struct Job {
    pub name: String,
    pub plan: Rc<JobPlan>,
}

#[derive(Debug, Default)]
pub struct Trace {
    /// In order of submission.
    pub jobs: Vec<Job>,
    /// What the file holds that the simulation leaves out or assumes.
    pub notes: Vec<String>,
}

impl Trace {
    fn plans(&self) -> impl Iterator<Item = &JobPlan> {
        self.jobs.chunk_by(|a, b| Rc::ptr_eq(&a.plan, &b.plan)).map(|copies| &*copies[0].plan)
    }

    /// Every size in the trace, masters' included.
    pub fn sizes(&self) -> impl Iterator<Item = &Amounts> {
        self.plans().flat_map(|plan| plan.groups.iter().map(|group| &group.size).chain([&plan.master]))
    }

    /// The longest time from the start of a stage to the end of one of its tasks, if none has to wait.
    pub fn longest_step_ms(&self) -> u64 {
        let groups = self.plans().flat_map(|plan| &plan.groups);
        groups.flat_map(|group| group.runs.iter().map(|run| group.delay_ms + run.duration_ms)).max().unwrap_or(0)
    }

    /// Every host that tasks prefer, as often as it is named.
    pub fn hosts(&self) -> impl Iterator<Item = &Name> {
        self.plans().flat_map(|plan| &plan.groups).flat_map(|group| &group.runs).flat_map(|run| &run.host)
    }
}

#[derive(Debug)]
pub struct NamedNode {
    pub name: Name,
    pub rack: Name,
    pub size: Amounts,
}

#[derive(Debug, Default)]
pub struct NodeList {
    pub nodes: Vec<NamedNode>,
    pub notes: Vec<String>,
}

/// Where a cluster comes from.
#[derive(Clone, Debug)]
pub enum Nodes {
    /// Nodes `n0`, `n1` and so on, of the default size, in racks as the benchmarks have them.
    Equal(u32),
    File(PathBuf),
}

impl Nodes {
    /// `extra_resources` names the resource types beyond memory and vcores that are known so far.
    pub fn read(&self, extra_resources: &[String]) -> anyhow::Result<NodeList> {
        let node = |n| NamedNode { name: node_name(n), rack: rack_name(n), size: Amounts::default() };
        let mut list = match self {
            Self::Equal(count) => NodeList { nodes: (0..*count).map(node).collect(), notes: Vec::new() },
            Self::File(path) => sls_nodes::read(path, extra_resources)?,
        };
        list.notes.iter_mut().for_each(|note| *note = format!("{self}: {note}"));
        Ok(list)
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equal(_) => f.write_str("--nodes"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

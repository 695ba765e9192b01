//! The arguments of the commands that time the engine.

use std::path::PathBuf;

use clap::{Args, value_parser};
use heddle_harness::bench::preferences::Requests;
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::variety::{PARENTS, Variety};
use heddle_harness::profile::knobs::{Knobs, Sweep, part};
use heddle_harness::simulate::options::{Choices, parse_load};
use heddle_harness::trace::{Amounts, Format, MAX_NODES, Nodes};

use super::{CONF, EVENTS, workers};

pub const STANDARD: Shape = Shape::of(Scenario::Burst);
const MAX_LEAVES: u32 = 90_000;

#[derive(Args)]
#[command(next_help_heading = "Workload")]
pub struct Standard {
    /// The workload
    #[arg(long, value_enum, default_value_t = STANDARD.scenario)]
    pub scenario: Scenario,
    /// How locality and hotspot ask for their tasks
    #[arg(long, value_enum, default_value_t = STANDARD.requests)]
    pub requests: Requests,
    /// Leaf queues: one, or a number that spreads over 20 parents
    #[arg(long, value_name = "N", default_value_t = STANDARD.leaves, value_parser = leaves, conflicts_with = "conf")]
    pub leaves: u32,
    /// Turn preemption on, with a round this often; Hadoop's default is 3000
    #[arg(long, value_name = "MS", value_parser = value_parser!(u64).range(1..))]
    pub preempt_every: Option<u64>,
    /// Apps, spread over the leaves
    #[arg(long, value_name = "N", default_value_t = STANDARD.apps, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub apps: u32,
    /// Tasks, divided equally among the apps
    #[arg(long, value_name = "N", default_value_t = STANDARD.tasks, value_parser = value_parser!(u32).range(1..=50_000_000))]
    pub tasks: u32,
    /// 0 is the standard workload; any other draws each app's queue, user and size, and each task's nodes, at random
    #[arg(long, value_name = "N", default_value_t = STANDARD.seed)]
    pub seed: u64,
    #[command(flatten)]
    pub variety: Variety,
    /// Ask for each app's tasks as one gang
    #[arg(long)]
    pub gangs: bool,
    /// Place by a policy that packs, and that scores this many nodes for each container
    #[arg(long, value_name = "N")]
    pub score: Option<std::num::NonZeroUsize>,
    /// Have the engine record each run, and keep the last recording in this file
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    #[arg(long, value_name = "PATH", help = CONF)]
    pub conf: Option<PathBuf>,
    #[command(flatten)]
    pub choices: Choices,
}

#[derive(Args)]
pub struct Bench {
    /// Nodes of 131,072 MB and 48 vcores
    #[arg(long, value_name = "N", default_value_t = STANDARD.nodes, value_parser = value_parser!(u32).range(1..=i64::from(MAX_NODES)))]
    pub nodes: u32,
    /// Worker threads; 0 runs everything on one thread [default: the best for this machine]
    #[arg(long, value_name = "N", value_parser = workers(0))]
    pub workers: Option<usize>,
    /// The part of the apps that go to the first leaf
    #[arg(long, value_name = "0..1", default_value_t = STANDARD.skew, value_parser = part)]
    pub skew: f64,
    /// Timed runs, after one of warm-up
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = value_parser!(u32).range(1..=10_000))]
    pub runs: u32,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[arg(long, value_name = "FILE", help = EVENTS)]
    pub events: Option<PathBuf>,
    #[command(flatten)]
    pub workload: Standard,
}

#[derive(Args)]
pub struct Profile {
    /// Worker threads [default: the best for this machine]
    #[arg(long, value_name = "N", value_parser = workers(1))]
    pub workers: Option<usize>,
    /// Run this many workers on one thread, as if each had a core. Conflicts are real and time is modelled
    #[arg(long, value_name = "N", value_parser = workers(1), conflicts_with = "workers")]
    pub virtual_workers: Option<usize>,
    /// Model time by fixed costs instead of this machine's, so that a run repeats exactly
    #[arg(long, requires = "virtual_workers")]
    pub fixed_costs: bool,
    /// Run once for each value of workers, shards, batch-size, queue-capacity, fullness, skew, rate, decision-ns,
    /// commit-ns, caller-ns or snapshot-ns
    #[arg(long, value_name = "NAME=V1,V2,...")]
    pub sweep: Option<Sweep>,
    /// Runs to take the median of [default: 5, or 1 of a steady state]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1000), conflicts_with = "trace")]
    pub runs: Option<u32>,
    /// Write summary.json, report.html, trace.json for Perfetto and histograms.hlog to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub workload: Standard,
    /// A number of nodes or, with a trace, a file that lists them [default: 10000]
    #[arg(long, value_name = "N|FILE")]
    pub nodes: Option<Nodes>,
    /// A trace in place of a scenario, as for simulate. It runs as fast as the engine goes
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["scenario", "requests", "leaves", "apps", "tasks", "preempt_every", "gangs", "score", "record", "Variety"])]
    pub trace: Vec<PathBuf>,
    /// The trace's format [default: told by its content]
    #[arg(long, value_enum, ignore_case = true, requires = "trace", hide_possible_values = true)]
    pub format: Option<Format>,
    /// Run this many times the trace's apps
    #[arg(long, value_name = "X", value_parser = parse_load, requires = "trace")]
    pub load: Option<f64>,
    /// The size of a trace's nodes, as for simulate
    #[arg(long, value_name = "SIZE", requires = "trace")]
    pub node_size: Option<Amounts>,
    #[command(flatten)]
    pub knobs: Knobs,
}

fn leaves(text: &str) -> Result<u32, String> {
    let count = text
        .parse()
        .ok()
        .filter(|&count| (1..=MAX_LEAVES).contains(&count) && (count == 1 || count % PARENTS as u32 == 0));
    count.ok_or(format!("expected 1 or a multiple of {PARENTS}, up to {MAX_LEAVES}"))
}

//! The command line.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand, value_parser};
use heddle_engine::{Driver, NodeChoice, VictimChoice};
use heddle_harness::bench::preferences::Requests;
use heddle_harness::bench::workload::{PARENTS, Scenario, Shape};
use heddle_harness::trace::{Amounts, MAX_NODES, Nodes};

const STANDARD: Shape = Shape::of(Scenario::Burst);
const MAX_LEAVES: u32 = 90_000;

/// A lock-free cluster scheduler that follows the rules of Hadoop YARN's CapacityScheduler
#[derive(Parser)]
#[command(name = "heddle", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Time the engine on a standard workload, and audit what it placed
    #[command(after_help = "Examples:\n  heddle bench\n  heddle bench --scenario churn --workers 0 --json")]
    Bench(Bench),
    /// Replay a trace in Hadoop's SLS format, in virtual time
    #[command(after_help = "Example:\n  heddle simulate --conf /etc/hadoop/conf --trace sls-jobs.json --nodes 100")]
    Simulate(Simulate),
    /// Run a script of cluster changes and asks, and print what it observes
    #[command(after_help = "Example:\n  heddle replay examples/reservation.jsonl")]
    Replay(Replay),
    /// Validate a configuration, and show what each queue really gets
    #[command(
        after_help = "Examples:\n  heddle check --conf /etc/hadoop/conf --nodes 500\n  heddle check --conf new.xml --from old.xml"
    )]
    Check(Check),
}

#[derive(Args)]
pub struct Common {
    /// A capacity-scheduler.xml, or a folder that also holds yarn-site.xml and resource-types.xml
    #[arg(long, value_name = "PATH")]
    pub conf: Option<PathBuf>,
    /// Which of the nodes that fit gets a container [default: the configuration's, or spread]
    #[arg(long, value_name = "spread|pack")]
    pub node_choice: Option<NodeChoice>,
    /// Which containers preemption takes [default: the configuration's, or order]
    #[arg(long, value_name = "order|fit")]
    pub victim_choice: Option<VictimChoice>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// Write every allocation, release, preemption and reservation to a CSV file, in commit order
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
}

#[derive(Args)]
pub struct Bench {
    /// The workload
    #[arg(long, value_enum, default_value_t = STANDARD.scenario)]
    pub scenario: Scenario,
    /// How locality and hotspot ask for their tasks
    #[arg(long, value_enum, default_value_t = STANDARD.requests)]
    pub requests: Requests,
    /// Nodes of 131,072 MB and 48 vcores
    #[arg(long, value_name = "N", default_value_t = STANDARD.nodes, value_parser = value_parser!(u32).range(1..=i64::from(MAX_NODES)))]
    pub nodes: u32,
    /// Leaf queues, spread over 20 parents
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
    /// Worker threads; 0 runs everything on one thread [default: the best for this machine]
    #[arg(long, value_name = "N", value_parser = workers())]
    pub workers: Option<usize>,
    /// 0 is the standard workload; any other draws each app's queue, user and size, and each task's nodes, at random
    #[arg(long, value_name = "N", default_value_t = STANDARD.seed)]
    pub seed: u64,
    /// Timed runs, after one of warm-up
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = value_parser!(u32).range(1..=10_000))]
    pub runs: u32,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Simulate {
    /// The jobs, in SLS format
    #[arg(long, value_name = "FILE")]
    pub trace: PathBuf,
    /// A number of equal nodes, or an SLS node file
    #[arg(long, value_name = "N|FILE", value_parser = nodes)]
    pub nodes: Nodes,
    /// The size of nodes that have none, as in memory-mb=65536,vcores=32,yarn.io/gpu=4 [default: 131,072 MB and 48
    /// vcores, or more to hold the largest task]
    #[arg(long, value_name = "SIZE")]
    pub node_size: Option<Amounts>,
    /// Worker threads; 0 runs everything on one thread, repeatably
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = workers())]
    pub workers: usize,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub struct Replay {
    /// The script: one JSON object on each line
    pub file: PathBuf,
    /// Write every allocation, release, preemption, reservation and resize to a CSV file, in commit order
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Worker threads; 0 runs everything on one thread
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = workers())]
    pub workers: usize,
}

#[derive(Args)]
pub struct Check {
    /// A capacity-scheduler.xml, the JSON of /scheduler-conf, or a folder that also holds yarn-site.xml and
    /// resource-types.xml
    #[arg(long, value_name = "PATH")]
    pub conf: PathBuf,
    /// A number of equal nodes, or an SLS node file
    #[arg(long, value_name = "N|FILE", default_value = "100", value_parser = nodes)]
    pub nodes: Nodes,
    /// The size of nodes that have none, as in memory-mb=65536,vcores=32,yarn.io/gpu=4 [default: 131,072 MB and 48
    /// vcores]
    #[arg(long, value_name = "SIZE")]
    pub node_size: Option<Amounts>,
    /// The size that masters are counted in [default: 1,536 MB and 1 vcore, as in MapReduce]
    #[arg(long, value_name = "SIZE")]
    pub master_size: Option<Amounts>,
    /// Put the nodes in this partition, to show the queues' capacities there
    #[arg(long, value_name = "NAME")]
    pub partition: Option<String>,
    /// The running configuration: say whether a reload from it would be accepted, and what would change
    #[arg(long, value_name = "OLD")]
    pub from: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

fn workers() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(0..=Driver::MAX_WORKERS as u64)
}

fn leaves(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|&count| (1..=MAX_LEAVES).contains(&count) && count % PARENTS as u32 == 0);
    count.ok_or(format!("expected a multiple of {PARENTS}, up to {MAX_LEAVES}"))
}

fn nodes(text: &str) -> Result<Nodes, String> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(Nodes::File(text.into()));
    }
    let count = text.parse().ok().filter(|count| (1..=MAX_NODES).contains(count));
    count.map(Nodes::Equal).ok_or(format!("expected 1 to {MAX_NODES} nodes, or a file"))
}

//! The command line.

mod stress;
mod timing;

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};
use heddle_engine::Driver;
use heddle_harness::trace::{Amounts, Nodes};

pub use stress::{Compare, Explain, Simulate, Simulation, Size};
pub use timing::{Bench, Profile, STANDARD, Standard};

const CONF: &str = "A capacity-scheduler.xml, or a folder that also holds yarn-site.xml and resource-types.xml";
const NODES: &str =
    "A number of equal nodes, or a file: the reply of /nodes, an SLS node file, a table, a log or a recording";
const EVENTS: &str = "Write every allocation, release, preemption and reservation to a CSV file, in commit order";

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
    /// Show where the engine's throughput goes, and what limits it
    #[command(after_help = "Examples:
  heddle profile --scenario churn --out profile
  heddle profile --rate 100000 --duration 5s
  heddle profile --virtual-workers 1 --decision-ns 1us --sweep workers=1,2,4,8,16")]
    Profile(Box<Profile>),
    /// Run a trace in virtual time, and say what waited and why
    #[command(after_help = "Examples:
  heddle simulate --conf /etc/hadoop/conf --trace logs/ --nodes nodes.json --out report --validate
  heddle simulate --trace jobs.csv --nodes 200 --load 2 --expect 'root.etl:p95_wait<1m'")]
    Simulate(Simulate),
    /// Tell why an app or a queue waited, with the numbers and the setting that binds
    #[command(
        after_help = "Example:\n  heddle explain --conf /etc/hadoop/conf --trace jobs.csv --nodes 200 --queue root.etl"
    )]
    Explain(Explain),
    /// Run one trace under several configurations or clusters, and show who gains and who loses
    #[command(after_help = "Examples:
  heddle compare --trace jobs.csv --nodes 200 --conf old.xml --conf new.xml --out report
  heddle compare --trace jobs.csv --nodes 200 --conf old.xml --with '--set root.etl.user-limit-factor=4'")]
    Compare(Compare),
    /// Find the fewest nodes, or the highest load, at which goals hold
    #[command(after_help = "Examples:
  heddle size --trace jobs.csv --goal 'root.etl:p95_wait<1m'
  heddle size --trace jobs.csv --goal 'p95_wait<1m' --find load --nodes 200")]
    Size(Size),
    /// Do a live engine's recording again, placement for placement, and show how things then stood
    #[command(
        after_help = "Examples:\n  heddle reproduce monday.jsonl\n  heddle reproduce monday.jsonl --until 90m --events events.csv"
    )]
    Reproduce(Reproduce),
    /// Run a script of cluster changes and asks, and print what it observes
    #[command(after_help = "Example:\n  heddle replay examples/reservation.jsonl")]
    Replay(Replay),
    /// Validate a configuration, and show what each queue really gets
    #[command(
        after_help = "Examples:\n  heddle check --conf /etc/hadoop/conf --nodes 500\n  heddle check --conf new.xml --from old.xml"
    )]
    Check(Check),
    /// Print the script that completes heddle's commands and options in a shell
    #[command(after_help = "Examples:
  heddle completions bash > ~/.local/share/bash-completion/completions/heddle
  heddle completions fish > ~/.config/fish/completions/heddle.fish")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Replay {
    /// The script: one JSON object on each line
    pub file: PathBuf,
    /// Write every allocation, release, preemption, reservation and resize to a CSV file, in commit order
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Worker threads; 0 runs everything on one thread
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = workers(0))]
    pub workers: usize,
}

#[derive(Args)]
pub struct Reproduce {
    /// The recording
    pub file: PathBuf,
    /// Stop at this time of the engine's clock, as in 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = heddle_harness::text::parse_duration)]
    pub until: Option<u64>,
    #[arg(long, value_name = "FILE", help = EVENTS)]
    pub events: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Check {
    /// A capacity-scheduler.xml, the JSON of /scheduler-conf, or a folder that also holds yarn-site.xml and
    /// resource-types.xml
    #[arg(long, value_name = "PATH")]
    pub conf: PathBuf,
    #[arg(long, value_name = "N|FILE", default_value = "100", help = NODES)]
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

fn workers(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=Driver::MAX_WORKERS as u64)
}

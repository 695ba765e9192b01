//! The arguments of the commands that run a trace in virtual time.

use std::path::PathBuf;

use clap::{Args, Parser, value_parser};
use heddle_harness::simulate::goal::Goal;
use heddle_harness::simulate::options::{WhatIfs, Workload, parse_load};
use heddle_harness::simulate::size::Find;
use heddle_harness::trace::{MAX_NODES, Nodes};

use super::{CONF, EVENTS, NODES, workers};

#[derive(Args, Clone)]
pub struct Simulation {
    #[arg(long, value_name = "PATH", help = CONF)]
    pub conf: Option<PathBuf>,
    #[arg(long, value_name = "N|FILE", help = format!("{NODES}. Only a trace that is a recording needs none"))]
    pub nodes: Option<Nodes>,
    #[command(flatten)]
    pub workload: Workload,
    #[command(flatten)]
    pub what_ifs: WhatIfs,
}

#[derive(Args)]
pub struct Simulate {
    /// Write summary.json, apps.csv, queues.csv and report.html to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Exit with 3 unless this holds, as in 'root.etl:p95_wait<1m', '*:max_start_wait<=10m' or 'unfinished=0'
    #[arg(long, value_name = "GOAL")]
    pub expect: Vec<Goal>,
    /// Show what the trace records beside the simulation, for each queue
    #[arg(long, conflicts_with = "load")]
    pub validate: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[arg(long, value_name = "FILE", help = EVENTS)]
    pub events: Option<PathBuf>,
    /// Worker threads; 0 places on one thread, repeatably
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = workers(0))]
    pub workers: usize,
    #[command(flatten)]
    pub simulation: Simulation,
}

#[derive(Args)]
pub struct Explain {
    /// The app, as the trace names it
    #[arg(long, value_name = "NAME", conflicts_with = "queue")]
    pub app: Option<String>,
    /// The queue, which may be a parent [default: root]
    #[arg(long, value_name = "QUEUE")]
    pub queue: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub simulation: Simulation,
}

#[derive(Args)]
pub struct Compare {
    /// A configuration. Each runs on each cluster, and the first is the baseline
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub conf: Vec<PathBuf>,
    /// A cluster: a number of equal nodes, or a file that lists them
    #[arg(long, value_name = "N|FILE", num_args = 1.., required = true)]
    pub nodes: Vec<Nodes>,
    /// One more run: the baseline with this --conf, --nodes or what-ifs on top, in one pair of quotes
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = with)]
    pub with: Vec<(String, With)>,
    /// Write summary.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub workload: Workload,
    #[command(flatten)]
    pub what_ifs: WhatIfs,
}

#[derive(Parser, Clone)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub struct With {
    #[arg(long)]
    pub conf: Option<PathBuf>,
    #[arg(long)]
    pub nodes: Option<Nodes>,
    #[command(flatten)]
    pub what_ifs: WhatIfs,
}

#[derive(Args)]
pub struct Size {
    /// What must hold, as for simulate's --expect: 'root.etl:p95_wait<1m'
    #[arg(long, visible_alias = "expect", value_name = "GOAL", required = true)]
    pub goal: Vec<Goal>,
    /// What to search for
    #[arg(long, value_enum, default_value_t = Find::Nodes)]
    pub find: Find,
    #[arg(long, value_name = "PATH", help = CONF)]
    pub conf: Option<PathBuf>,
    /// The cluster. A search for nodes starts from it, and keeps a file's mix of sizes and labels
    #[arg(long, value_name = "N|FILE", required_if_eq("find", "load"))]
    pub nodes: Option<Nodes>,
    /// The most nodes to try
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=i64::from(MAX_NODES)))]
    pub max_nodes: u32,
    /// The highest load to try
    #[arg(long, value_name = "X", default_value_t = 100.0, value_parser = parse_load)]
    pub max_load: f64,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub workload: Workload,
    #[command(flatten)]
    pub what_ifs: WhatIfs,
}

fn with(text: &str) -> Result<(String, With), String> {
    let words = shlex::split(text).ok_or("a quote is left open")?;
    let first_line =
        |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
    Ok((text.into(), With::try_parse_from(words).map_err(first_line)?))
}

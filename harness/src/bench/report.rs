//! The result of a benchmark, as JSON and as text.

use std::collections::BTreeMap;
use std::fmt;

use hdrhistogram::Histogram;
use heddle_engine::{Options, Pinning};
use serde::Serialize;

use super::preferences::Requests;
use super::review::Review;
use super::run::Timing;
use super::shape::Scenario;
use super::workload::Workload;
use crate::text::{Verdict, amounts, by_name, count};

#[derive(Serialize)]
pub struct Latency {
    p50: f64,
    p99: f64,
    p999: f64,
    max: f64,
}

impl Latency {
    pub fn of(nanoseconds: &Histogram<u64>) -> Self {
        let [p50, p99, p999, max] =
            [0.5, 0.99, 0.999, 1.0].map(|at| (nanoseconds.value_at_quantile(at) as f64 / 100.0).round() / 10.0);
        Self { p50, p99, p999, max }
    }
}

#[derive(Serialize)]
pub struct Unplaced {
    tasks: u64,
    cause: String,
}

/// Rates are the median run's, and so are the counts. Latencies cover all runs, and the quality is the last one's.
#[derive(Serialize)]
pub struct Report {
    scenario: Scenario,
    /// Only where tasks prefer nodes.
    requests: Option<Requests>,
    nodes: u32,
    apps: u32,
    seed: u64,
    workers: usize,
    pinned: bool,
    runs: usize,
    pub allocations: u64,
    allocations_per_sec: u64,
    slowest_per_sec: u64,
    fastest_per_sec: u64,
    proposals: u64,
    rejected: u64,
    takeovers: u64,
    latency_us: Latency,
    vcores_used: f64,
    nodes_used: f64,
    node_local: f64,
    on_own_data: f64,
    stranded: BTreeMap<String, i64>,
    bytes_per_pending_task: f64,
    unplaced: u64,
    unplaced_causes: Vec<Unplaced>,
    peak_rss_mb: Option<f64>,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip)]
    pub median: Timing,
    #[serde(skip)]
    pub latencies: Histogram<u64>,
    #[serde(skip)]
    audit_cut_at: Option<usize>,
}

impl Report {
    pub(super) fn new(
        workload: &Workload,
        options: &Options,
        runs: Vec<(Timing, Review)>,
        latencies: Histogram<u64>,
        bytes_per_pending_task: f64,
    ) -> Self {
        let (mut timings, mut reviews): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let last = reviews.pop().expect("there is at least one run");
        timings.sort_by(|a, b| a.allocations_per_sec().total_cmp(&b.allocations_per_sec()));
        let [slowest_per_sec, fastest_per_sec] =
            [0, timings.len() - 1].map(|run| timings[run].allocations_per_sec() as u64);
        let (runs, median) = (timings.len(), timings.swap_remove((timings.len() - 1) / 2));
        let stats = median.observed.counts.stats;
        let shape = workload.shape;
        Self {
            scenario: shape.scenario,
            requests: shape.has_preferences().then_some(shape.requests),
            nodes: shape.nodes,
            apps: shape.apps,
            seed: shape.seed,
            workers: options.driver.workers(),
            pinned: matches!(median.observed.pinning, Pinning::Pinned { .. }),
            runs,
            allocations: median.allocations,
            allocations_per_sec: median.allocations_per_sec() as u64,
            slowest_per_sec,
            fastest_per_sec,
            proposals: stats.proposals(),
            rejected: stats.rejected(),
            takeovers: stats.takeovers,
            latency_us: Latency::of(&latencies),
            vcores_used: last.vcores_used,
            nodes_used: last.nodes_used,
            node_local: last.node_local,
            on_own_data: last.on_own_data,
            stranded: by_name(last.stranded, &workload.config),
            bytes_per_pending_task: (bytes_per_pending_task * 10.0).round() / 10.0,
            unplaced: last.unplaced.values().sum(),
            unplaced_causes: last.unplaced.into_iter().map(|(cause, tasks)| Unplaced { tasks, cause }).collect(),
            peak_rss_mb: peak_rss_mb(),
            verdict: Verdict::of(last.audit),
            median,
            latencies,
            audit_cut_at: last.cut_at,
        }
    }

    pub fn title(&self) -> String {
        let scenario = format!("{:?}", self.scenario).to_lowercase();
        let (placed, apps, nodes) = (count(self.allocations), count(self.apps.into()), count(self.nodes.into()));
        format!("{scenario}: {placed} containers for {apps} apps on {nodes} nodes")
    }

    pub fn audit_note(&self) -> Option<String> {
        self.audit_cut_at.map(|events| {
            format!("the audit, and the figures of the cluster, cover the first {} events", count(events as u64))
        })
    }

    /// A sentence for each cause of tasks left unplaced.
    pub fn unplaced_lines(&self) -> impl Iterator<Item = String> {
        self.unplaced_causes
            .iter()
            .map(|Unplaced { tasks, cause }| format!("{} tasks were not placed: {cause}", count(*tasks)))
    }
}

/// Linux only. `getrusage` would also count whatever process started this one.
pub fn peak_rss_mb() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some((kilobytes.parse::<f64>().ok()? / 102.4).round() / 10.0)
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n", self.title())?;
        let workers = crate::text::counted(self.workers as u64, "worker");
        match &self.median.observed.pinning {
            Pinning::Pinned { committer, workers: cores } => {
                let cores: Vec<String> = cores.iter().map(usize::to_string).collect();
                writeln!(
                    f,
                    "  threads     {workers} pinned to core {}; committer to core {committer}",
                    cores.join(", ")
                )?;
            }
            Pinning::NoThreads => writeln!(f, "  threads     none: the caller's thread plans and commits")?,
            _ => writeln!(f, "  threads     {workers} and the committer, unpinned")?,
        }
        let [median, slowest, fastest] =
            [self.allocations_per_sec, self.slowest_per_sec, self.fastest_per_sec].map(count);
        writeln!(f, "  rate        {median} allocations/s (median of {}; {slowest} to {fastest})", self.runs)?;
        let Latency { p50, p99, p999, max } = self.latency_us;
        writeln!(f, "  latency     p50 {p50:.0} us, p99 {p99:.0} us, p99.9 {p999:.0} us, max {max:.0} us")?;
        writeln!(f, "  proposals   {} made, {} rejected", count(self.proposals), count(self.rejected))?;
        let (vcores, nodes) = (self.vcores_used * 100.0, self.nodes_used * 100.0);
        writeln!(f, "  cluster     {vcores:.1}% of vcores in use; {nodes:.1}% of nodes got containers")?;
        if self.stranded.values().any(|&amount| amount > 0) {
            writeln!(f, "  stranded    {} free where no waiting ask fits", amounts(&self.stranded))?;
        }
        if self.requests.is_some() {
            let (granted, own) = (self.node_local * 100.0, self.on_own_data * 100.0);
            writeln!(f, "  locality    {granted:.1}% granted node-local; {own:.1}% of tasks on their own data")?;
            writeln!(f, "  requests    {:.1} bytes for each pending task", self.bytes_per_pending_task)?;
        }
        if let Some(peak) = self.peak_rss_mb {
            writeln!(f, "  memory      {peak:.0} MB at the peak, with the audit")?;
        }
        for line in self.unplaced_lines() {
            writeln!(f, "  unplaced    {line}")?;
        }
        writeln!(f, "  audit       {}", self.verdict)
    }
}

//! The result of a simulation, as JSON and as text.

use std::collections::BTreeMap;
use std::fmt;

use heddle_engine::{Name, Pinning, Resource};
use serde::Serialize;

use super::setup::Setup;
use super::tally::{Tally, Waits};
use crate::audit::Violation;
use crate::text::{Verdict, amounts, count, printable};

/// The text shows this many of the busiest queues, and as many unfinished apps. The JSON has them all.
const ROWS_SHOWN: usize = 20;

/// An app that did not run all its tasks.
#[derive(Serialize)]
pub struct Unfinished {
    pub app: String,
    pub queue: String,
    pub tasks_not_run: u64,
    pub cause: String,
}

#[derive(Serialize)]
struct WaitSummary {
    mean: u64,
    p50: u64,
    p95: u64,
    max: u64,
}

impl WaitSummary {
    fn of(waits: &Waits) -> Self {
        let quantile = |at| waits.histogram.as_ref().map_or(0, |all| all.value_at_quantile(at).min(waits.longest_ms));
        let mean = (waits.total_ms / u128::from(waits.count().max(1))) as u64;
        Self { mean, p50: quantile(0.5), p95: quantile(0.95), max: waits.longest_ms }
    }
}

#[derive(Serialize)]
struct ResourceUse {
    guarantee: i64,
    mean: f64,
    peak: i64,
    /// In resource-seconds.
    lost_work: f64,
}

#[derive(Serialize)]
struct QueueReport {
    /// Those whose master started.
    apps: u64,
    tasks: u64,
    preempted: u64,
    master_wait_ms: WaitSummary,
    wait_ms: WaitSummary,
    #[serde(rename = "use")]
    by_resource: BTreeMap<String, ResourceUse>,
}

/// The tasks that prefer a node of the cluster, by how near to it they ran.
#[derive(Serialize)]
struct LocalityCounts {
    node_local: u64,
    rack_local: u64,
    off_switch: u64,
}

#[derive(Serialize)]
pub struct Report {
    apps: u64,
    tasks: u64,
    nodes: u64,
    workers: usize,
    makespan_ms: u64,
    locality: LocalityCounts,
    /// The mean over the makespan.
    stranded: BTreeMap<String, i64>,
    preempted: u64,
    /// What preempted containers, and those lost with their masters, had held: in resource-seconds.
    lost_work: BTreeMap<String, f64>,
    /// The same as a share of all use, by memory.
    lost_share: f64,
    queues: BTreeMap<Name, QueueReport>,
    unfinished: Vec<Unfinished>,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip)]
    capacity: Resource,
    #[serde(skip)]
    pub pinning: Pinning,
}

impl Report {
    pub(super) fn new(
        setup: &Setup,
        tally: Tally,
        unfinished: Vec<Unfinished>,
        audit: Result<(), Violation>,
        workers: usize,
        pinning: Pinning,
    ) -> Self {
        let (makespan_ms, capacity) = (tally.end_ms - tally.start_ms, setup.capacity());
        let mut queues = BTreeMap::new();
        let (mut lost_ms, mut memory_ms) = ([0.0; Resource::MAX_TYPES], 0.0);
        for mut leaf in tally.leaves {
            leaf.advance(tally.end_ms);
            memory_ms += leaf.use_ms[Resource::MEMORY];
            lost_ms.iter_mut().zip(leaf.lost_ms).for_each(|(sum, own)| *sum += own);
            let resource_use = |(i, name): (usize, &str)| {
                let mean = (leaf.use_ms[i] / makespan_ms.max(1) as f64 * 100.0).round() / 100.0;
                (
                    name.to_owned(),
                    ResourceUse {
                        guarantee: leaf.guarantee[i],
                        mean,
                        peak: leaf.peak[i],
                        lost_work: leaf.lost_ms[i] / 1000.0,
                    },
                )
            };
            let report = QueueReport {
                apps: leaf.master_waits.count(),
                tasks: leaf.task_waits.count(),
                preempted: leaf.preempted,
                master_wait_ms: WaitSummary::of(&leaf.master_waits),
                wait_ms: WaitSummary::of(&leaf.task_waits),
                by_resource: setup.config.resource_names().enumerate().map(resource_use).collect(),
            };
            queues.insert(leaf.path, report);
        }
        let [node_local, rack_local, off_switch] = tally.by_locality;
        let stranded = setup.config.resource_names().zip(tally.stranded_ms);
        Self {
            locality: LocalityCounts { node_local, rack_local, off_switch },
            stranded: stranded
                .map(|(name, ms)| (name.into(), (ms / makespan_ms.max(1) as f64).round() as i64))
                .collect(),
            preempted: queues.values().map(|queue| queue.preempted).sum(),
            lost_work: setup
                .config
                .resource_names()
                .zip(lost_ms)
                .map(|(name, ms)| (name.into(), ms / 1000.0))
                .collect(),
            lost_share: lost_ms[Resource::MEMORY] / memory_ms.max(1.0),
            apps: setup.jobs.len() as u64,
            tasks: queues.values().map(|queue| queue.tasks).sum(),
            nodes: setup.nodes.len() as u64,
            workers,
            makespan_ms,
            queues,
            unfinished,
            verdict: Verdict::of(audit),
            capacity,
            pinning,
        }
    }

    /// The apps that did not finish, in a few lines.
    pub fn unfinished_lines(&self) -> impl Iterator<Item = String> {
        let line = |Unfinished { app, queue, tasks_not_run, cause }: &Unfinished| {
            printable(&format!("{app} in {queue} left {} of its tasks unrun, because {cause}", count(*tasks_not_run)))
        };
        let more = self.unfinished.len().checked_sub(ROWS_SHOWN).filter(|&more| more > 0);
        self.unfinished
            .iter()
            .take(ROWS_SHOWN)
            .map(line)
            .chain(more.map(|more| format!("and {more} more apps, which --json lists")))
    }

    fn write_queues(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut busiest: Vec<_> = self.queues.iter().filter(|(_, queue)| queue.apps > 0).collect();
        busiest.sort_by_key(|(_, queue)| std::cmp::Reverse(queue.tasks));
        let hidden = busiest.split_off(busiest.len().min(ROWS_SHOWN)).len();
        let width = busiest.iter().map(|(path, _)| printable(path).chars().count()).max().unwrap_or(0).max(5);
        let mut row = |name: &str, cells: [String; 8]| {
            writeln!(f, "  {name:width$}{}", cells.map(|cell| format!(" {cell:>10}")).concat())
        };
        row("", ["", "", "master", "task wait", "", "memory", "", ""].map(String::from))?;
        row("queue", ["apps", "tasks", "wait p95", "p50", "p95", "guarantee", "mean", "peak"].map(String::from))?;
        for (path, queue) in busiest {
            let memory = &queue.by_resource["memory-mb"];
            let share = |amount: f64| format!("{:.1}%", 100.0 * amount / self.capacity.memory_mb().max(1) as f64);
            let [master, p50, p95] = [queue.master_wait_ms.p95, queue.wait_ms.p50, queue.wait_ms.p95].map(duration);
            let [guarantee, mean, peak] = [memory.guarantee as f64, memory.mean, memory.peak as f64].map(share);
            row(&printable(path), [count(queue.apps), count(queue.tasks), master, p50, p95, guarantee, mean, peak])?;
        }
        if hidden > 0 {
            writeln!(f, "  and {hidden} more queues, which --json lists")?;
        }
        Ok(())
    }
}

fn duration(ms: u64) -> String {
    let seconds = ms as f64 / 1000.0;
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..120_000 => format!("{seconds:.1} s"),
        120_000..7_200_000 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finished = count(self.apps - self.unfinished.len() as u64);
        let (apps, tasks, makespan) = (count(self.apps), count(self.tasks), duration(self.makespan_ms));
        writeln!(f, "{finished} of {apps} apps finished; {tasks} tasks ran in {makespan} of virtual time")?;
        let [memory, vcores] = [self.capacity.memory_mb(), self.capacity.vcores()].map(|amount| count(amount as u64));
        writeln!(f, "cluster: {} nodes, with {memory} MB and {vcores} vcores in all\n", count(self.nodes))?;
        self.write_queues(f)?;
        writeln!(f)?;
        let LocalityCounts { node_local, rack_local, off_switch } = self.locality;
        if node_local + rack_local + off_switch > 0 {
            let [node, rack, elsewhere] = [node_local, rack_local, off_switch].map(count);
            writeln!(f, "tasks with a preferred host: {node} node-local, {rack} rack-local, {elsewhere} off-switch")?;
        }
        if self.stranded.values().any(|&amount| amount > 0) {
            writeln!(f, "stranded on average, free where no waiting ask fits: {}", amounts(&self.stranded))?;
        }
        if self.preempted > 0 {
            let (killed, percent) = (count(self.preempted), 100.0 * self.lost_share);
            let hours = self.lost_work["memory-mb"] / 1024.0 / 3600.0;
            writeln!(f, "preempted: {killed} containers; work lost: {hours:.1} GB-hours, {percent:.2}% of all use")?;
        }
        for line in self.unfinished_lines() {
            writeln!(f, "{line}")?;
        }
        writeln!(f, "audit {}", self.verdict)
    }
}

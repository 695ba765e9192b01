//! What is profiled: a standard workload, or a trace.

use std::time::Duration;

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use heddle_engine::{AppId, Config, Driver, NodeId};
use serde_json::{Map, Value, json};

use super::knobs::Point;
use crate::bench::record::{Record, latency_histogram};
use crate::bench::run::run;
use crate::bench::shape::Shape;
use crate::bench::window::Observed;
use crate::bench::workload::Workload;
use crate::bench::{self, Latency};
use crate::simulate::setup::Setup;
use crate::simulate::{Watchers, simulate};
use crate::text::{Verdict, counted};

/// With a rate and no duration.
const OFFERED_FOR: Duration = Duration::from_secs(1);

/// The fields of `bench` that a trace has no value for.
const OF_SCENARIOS: &str = "requests seed vcores_used nodes_used node_local on_own_data stranded bytes_per_pending_task unplaced unplaced_causes";

pub enum Subject<'a> {
    Standard {
        shape: Shape,
        /// In place of the standard one.
        config: Option<Box<Config>>,
        /// What the command line changes in either.
        adjust: &'a dyn Fn(&mut Workload),
    },
    Trace(&'a Setup<'a>),
}

/// The median run.
pub struct Measured {
    /// Those of `bench`'s JSON.
    pub fields: Map<String, Value>,
    pub title: String,
    pub per_sec: f64,
    pub latencies: Histogram<u64>,
    pub observed: Observed,
    pub verdict: Verdict,
    /// What the audit and the load leave out.
    pub notes: Vec<String>,
}

impl Subject<'_> {
    pub fn check(&self, Point { knobs, .. }: &Point) -> Result<()> {
        match self {
            Self::Standard { shape, .. } if !shape.scenario.can_last() => ensure!(
                (knobs.rate, knobs.duration) == (None, None),
                "joining and kill happen once, so they take no --rate or --duration"
            ),
            Self::Standard { shape, .. } => ensure!(
                knobs.rate.is_none() || !shape.scenario.churns(),
                "--rate offers asks, and in churn they would wait behind the backlog; use burst with --fullness 0.95"
            ),
            Self::Trace(_) => ensure!(
                (knobs.rate, knobs.duration, knobs.fullness, knobs.skew) == (None, None, 0.0, 0.0),
                "a trace sets its own load, so rate, duration, fullness and skew do not apply; --load scales it"
            ),
        }
        Ok(())
    }

    fn workload(
        shape: Shape,
        config: &Option<Box<Config>>,
        adjust: &dyn Fn(&mut Workload),
        Point { knobs, .. }: &Point,
    ) -> Result<Workload> {
        let (rate, duration) = (knobs.rate, knobs.duration.or(knobs.rate.map(|_| OFFERED_FOR)));
        let shape = Shape { fullness: knobs.fullness, skew: knobs.skew, rate, duration, ..shape };
        let mut workload = Workload::new(shape, config.as_deref().cloned())?;
        adjust(&mut workload);
        Ok(workload)
    }

    /// Whether one run is long enough by itself.
    pub fn is_long(&self, point: &Point) -> bool {
        matches!(self, Self::Trace(_)) || point.knobs.rate.is_some() || point.knobs.duration.is_some()
    }

    pub fn measure(&self, point: &Point, driver: Driver, runs: u32) -> Result<Measured> {
        let options = point.knobs.options(driver);
        match self {
            Self::Standard { shape, config, adjust } => {
                let report = bench::bench(&Self::workload(*shape, config, adjust, point)?, &options, runs, None)?;
                let Value::Object(fields) = serde_json::to_value(&report)? else {
                    unreachable!("a report is an object")
                };
                let (title, notes) = (report.title(), report.unplaced_lines().chain(report.audit_note()).collect());
                let bench::Report { median, latencies, verdict, .. } = report;
                Ok(Measured {
                    fields,
                    title,
                    per_sec: median.allocations_per_sec(),
                    latencies,
                    observed: median.observed,
                    verdict,
                    notes,
                })
            }
            Self::Trace(setup) => {
                let mut latencies = latency_histogram();
                let outcome =
                    simulate(setup, options, Watchers { latencies: Some(&mut latencies), ..Watchers::default() })?;
                let (observed, allocations, apps) = (outcome.observed, latencies.len(), setup.trace.survey.jobs);
                let per_sec = allocations as f64 / observed.metrics.elapsed.as_secs_f64();
                let fields = json!({
                    "scenario": "trace", "nodes": setup.cluster.initial, "apps": apps, "workers": point.workers, "runs": 1,
                    "pinned": matches!(observed.pinning, heddle_engine::Pinning::Pinned { .. }),
                    "allocations": allocations, "allocations_per_sec": per_sec as u64,
                    "slowest_per_sec": per_sec as u64, "fastest_per_sec": per_sec as u64,
                    "takeovers": observed.counts.stats.takeovers, "latency_us": Latency::of(&latencies),
                    "peak_rss_mb": bench::peak_rss_mb(),
                });
                let mut fields: Map<String, Value> = serde_json::from_value(fields)?;
                fields.extend(OF_SCENARIOS.split(' ').map(|name| (name.into(), Value::Null)));
                fields.append(&mut serde_json::from_value(serde_json::to_value(&outcome.verdict)?)?);
                let title = format!("a trace: {} for {}", counted(allocations, "container"), counted(apps, "app"));
                Ok(Measured {
                    fields,
                    title,
                    per_sec,
                    latencies,
                    observed,
                    verdict: outcome.verdict,
                    notes: Vec::new(),
                })
            }
        }
    }

    /// The rates of one run under each driver in turn, so many times over.
    pub fn rates(&self, point: &Point, drivers: [Driver; 2], times: usize) -> Result<Vec<[f64; 2]>> {
        let mut record = Record::default();
        let mut rate = |driver| match self {
            Self::Standard { shape, config, adjust } => {
                let workload = Self::workload(*shape, config, adjust, point)?;
                anyhow::Ok(run(&workload, &point.knobs.options(driver), &mut record)?.allocations_per_sec())
            }
            Self::Trace(_) => Ok(self.measure(point, driver, 1)?.per_sec),
        };
        (0..times).map(|_| Ok([rate(drivers[0])?, rate(drivers[1])?])).collect()
    }

    pub fn node_name(&self, id: NodeId) -> String {
        match self {
            Self::Standard { .. } => format!("n{}", id.0),
            Self::Trace(setup) => setup.cluster.nodes[id.0 as usize].name.as_deref().unwrap_or_default().into(),
        }
    }

    /// A trace's apps are numbered as they are submitted.
    pub fn app_name(&self, id: AppId) -> String {
        if matches!(self, Self::Standard { .. }) { format!("a{}", id.0) } else { format!("submission {}", id.0 + 1) }
    }
}

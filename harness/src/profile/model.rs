//! The cost model for virtual workers: calibrated on `burst`, and checked on the workload in hand.

use std::collections::BTreeMap;

use anyhow::Result;
use heddle_engine::{CostModel, Driver, Work};
use serde::Serialize;

use super::knobs::{Knobs, Point};
use super::subject::Subject;
use crate::bench::record::Record;
use crate::bench::run::run;
use crate::bench::shape::{Scenario, Shape};
use crate::bench::workload::Workload;
use crate::text::{count, counted};

const CALIBRATIONS: usize = 5;
const CHECKS: usize = 7;

/// The same workload on real threads and under the model.
#[derive(Clone, Serialize)]
pub struct Check {
    workers: usize,
    real_per_sec: u64,
    modelled_per_sec: u64,
    /// The median over pairs of runs, as a part of the real rate.
    pub error: f64,
}

#[derive(Clone, Serialize)]
pub struct Model {
    #[serde(skip)]
    pub costs: CostModel,
    calibrated: bool,
    added_ns_per_item: BTreeMap<&'static str, f64>,
    hand_off_ns: u64,
    wake_up_ns: u64,
    pub check: Option<Check>,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Model {
    pub fn fixed() -> Self {
        Self::of(CostModel::FIXED, None)
    }

    /// With one core there are no real threads to learn from, so the costs between threads stay as they are fixed.
    pub fn calibrated(subject: &Subject<'_>, point: &Point) -> Result<Self> {
        if cores() < 2 {
            let mut costs = CostModel::SOLO;
            (costs.hand_off, costs.wake_up) = (CostModel::FIXED.hand_off, CostModel::FIXED.wake_up);
            return Ok(Self::of(costs, None));
        }
        let (burst, mut record) = (Workload::new(Shape::of(Scenario::Burst), None)?, Record::default());
        let mut observe =
            |driver| run(&burst, &Knobs::default().options(driver), &mut record).map(|own| own.observed.metrics);
        let solo = Driver::Modelled { workers: 1, costs: CostModel::SOLO };
        let models = (0..CALIBRATIONS)
            .map(|_| Ok(CostModel::calibrated(&observe(Driver::Threads { workers: 1 })?, &observe(solo)?)));
        let costs = CostModel::median_of(&models.collect::<Result<Vec<_>>>()?);

        let workers = point.workers.min(cores() - 2).max(1);
        let drivers = [Driver::Threads { workers }, Driver::Modelled { workers, costs }];
        let mut pairs =
            subject.rates(&Point { workers, ..*point }, drivers, if subject.is_long(point) { 1 } else { CHECKS })?;
        pairs.retain(|&[real, _]| real > 0.0);
        pairs.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        let check = pairs.get(pairs.len() / 2).map(|&[real, modelled]| Check {
            workers,
            real_per_sec: real as u64,
            modelled_per_sec: modelled as u64,
            error: ((modelled / real - 1.0) * 1e3).round() / 1e3,
        });
        Ok(Self::of(costs, check))
    }

    fn of(costs: CostModel, check: Option<Check>) -> Self {
        let added_ns_per_item =
            Work::ALL.map(|work| (work.name(), (costs.item_ns[work as usize] * 10.0).round() / 10.0)).into();
        let [hand_off_ns, wake_up_ns] = [costs.hand_off, costs.wake_up].map(|time| time.as_nanos() as u64);
        Self { costs, calibrated: costs.measures, added_ns_per_item, hand_off_ns, wake_up_ns, check }
    }

    pub fn caveat(&self) -> String {
        let basis = match &self.check {
            _ if !self.calibrated => "The costs are fixed round figures, not this machine's.".into(),
            None => "The model could not be checked against real threads here.".into(),
            Some(own) => format!(
                "With {} on this workload the model is off by {:+.0}%: {}/s against {}/s on real threads.",
                counted(own.workers as u64, "worker"),
                100.0 * own.error,
                count(own.modelled_per_sec),
                count(own.real_per_sec)
            ),
        };
        format!("Time is modelled, and conflicts are real. {basis}")
    }
}

//! What things cost where time is modelled.

use std::time::Duration;

use super::{Metrics, Series, Work};

/// The costs under [`Driver::Modelled`](crate::Driver::Modelled).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct CostModel {
    /// Whether each step also costs what it really takes on the one thread that runs them all.
    pub measures: bool,
    /// By [`Work`], the nanoseconds that each item adds.
    pub item_ns: [f64; Work::ALL.len()],
    /// What each piece of work adds.
    pub step: Duration,
    /// From sending something until a thread that polls has it.
    pub hand_off: Duration,
    /// The same for a thread that is parked, and for the caller.
    pub wake_up: Duration,
}

impl CostModel {
    /// Each step costs what it takes, and nothing is lost between threads.
    pub const SOLO: Self = Self {
        measures: true,
        item_ns: [0.0; Work::ALL.len()],
        step: Duration::ZERO,
        hand_off: Duration::ZERO,
        wake_up: Duration::ZERO,
    };

    /// Round figures for a server core. Nothing is measured, so the same commands always give the same times.
    pub const FIXED: Self = Self {
        measures: false,
        item_ns: [100.0, 10.0, 30.0, 70.0, 40.0, 3.0, 10.0, 0.0],
        step: Duration::from_nanos(100),
        hand_off: Duration::from_nanos(500),
        wake_up: Duration::from_micros(10),
    };

    /// From the same work on real threads and under [`CostModel::SOLO`], both with timings. What an item takes longer
    /// on real threads is the price of its memory crossing between cores.
    pub fn calibrated(real: &Metrics, solo: &Metrics) -> Self {
        let each_ns = |metrics: &Metrics, work| {
            let own = metrics.threads().map(|thread| thread.work(work));
            let (time, items) = own.fold((Duration::ZERO, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
            if items == 0 { 0.0 } else { time.as_nanos() as f64 / items as f64 }
        };
        let item_ns = Work::ALL.map(|work| (each_ns(real, work) - each_ns(solo, work)).max(0.0));
        let median = |series| Duration::from_nanos(real.histogram(series).value_at_quantile(0.5));
        Self { item_ns, hand_off: median(Series::HandOff), wake_up: median(Series::WakeUp), ..Self::SOLO }
    }

    /// Each cost's median among some models, of which there must be one.
    pub fn median_of(models: &[Self]) -> Self {
        let median = |of: &dyn Fn(&Self) -> f64| {
            let mut costs = Vec::from_iter(models.iter().map(of));
            costs.sort_by(f64::total_cmp);
            costs[costs.len() / 2]
        };
        let time = |of: fn(&Self) -> Duration| Duration::from_secs_f64(median(&|model| of(model).as_secs_f64()));
        let item_ns = std::array::from_fn(|work| median(&|model| model.item_ns[work]));
        Self { item_ns, hand_off: time(|own| own.hand_off), wake_up: time(|own| own.wake_up), ..models[0] }
    }

    pub(super) fn cost_ns(&self, work: Work, items: u64, real_ns: u64) -> u64 {
        let added_ns = self.step.as_nanos() as u64 + (self.item_ns[work as usize] * items as f64) as u64;
        added_ns + if self.measures { real_ns } else { 0 }
    }
}

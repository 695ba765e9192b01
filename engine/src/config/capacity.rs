//! How a parent's part of a partition is divided among its children.

use super::{Capacity, ConfigError, Queue};
use crate::Resource;

/// How far siblings' fractions may be from adding up to 0 or 1.
const SUM_TOLERANCE: f32 = 0.0005;
const MAX_WEIGHT: f32 = 10_000.0;

/// A queue's part of one partition, as fractions of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Share {
    /// Its guarantee.
    pub capacity: f32,
    /// Its ceiling.
    pub maximum: f32,
}

impl Share {
    pub(super) const WHOLE: Self = Self { capacity: 1.0, maximum: 1.0 };

    pub(super) fn part(self, fraction: f32, maximum_percent: f32) -> Self {
        Self { capacity: fraction * self.capacity, maximum: maximum_percent / 100.0 * self.maximum }
    }

    /// The guarantee in a partition of this size.
    pub fn guarantee_of(self, total: &Resource) -> Resource {
        scaled(total, self.capacity)
    }

    /// The ceiling in a partition of this size.
    pub fn maximum_of(self, total: &Resource) -> Resource {
        scaled(total, self.maximum)
    }
}

fn scaled(whole: &Resource, fraction: f32) -> Resource {
    // Far above any cluster, and low enough that sums of limits cannot overflow.
    const CEILING: f64 = (1u64 << 60) as f64;
    Resource::from_fn(|i| (whole[i] as f64 * f64::from(fraction)).min(CEILING) as i64)
}

pub(super) fn check_capacity(queue: &Queue, setting: &str, capacity: Capacity) -> Result<(), ConfigError> {
    match capacity {
        Capacity::Percent(percent) => queue.check_within(setting, percent, 0.0, 100.0),
        Capacity::Weight(weight) => queue.check_within(setting, weight, 0.0, MAX_WEIGHT),
    }
}

/// Each child's fraction of the parent's guarantee in a partition, where the parent's own capacity is `own`.
pub(super) fn fractions(
    parent: &Queue,
    partition: &str,
    own: Capacity,
    children: &[Capacity],
) -> Result<Vec<f32>, ConfigError> {
    let place = if partition.is_empty() { String::new() } else { format!("in partition {partition:?}, ") };
    let fail = |cause: &str| Err(parent.error("queues", format!("{place}{cause}")));
    let amount = |child: &Capacity| match *child {
        Capacity::Percent(percent) => percent / 100.0,
        Capacity::Weight(weight) => weight,
    };
    let sum: f32 = children.iter().map(amount).sum();
    if children.iter().any(|child| matches!(child, Capacity::Weight(_))) {
        if children.iter().any(|child| matches!(*child, Capacity::Percent(percent) if percent != 0.0)) {
            return fail(
                "the children mix weights and percentages; Heddle does not honour that yet, in either queue mode",
            );
        }
        return Ok(children.iter().map(|child| if sum > 0.0 { amount(child) / sum } else { 0.0 }).collect());
    }
    let own = match own {
        Capacity::Percent(percent) if !parent.settings.allow_zero_capacity_sum => Some(percent / 100.0),
        _ => None,
    };
    if (1.0 - sum).abs() <= SUM_TOLERANCE {
        if own == Some(0.0) {
            return fail("the children have capacities, but the queue itself has none");
        }
    } else if sum.abs() > SUM_TOLERANCE || own.is_some_and(|own| own > SUM_TOLERANCE) {
        return fail(&format!("the children's capacities add up to {:.2}%, not 100%", sum * 100.0));
    }
    Ok(children.iter().map(amount).collect())
}

//! The kinds of capacity, and which of them may stand together.

use serde::{Deserialize, Serialize};

use super::shares::Scale;
use super::{ClusterSize, ConfigError, Origin, Queue, QueueTree};
use crate::Resource;

/// How far siblings' fractions may be from adding up to 0 or 1.
const SUM_TOLERANCE: f32 = 0.0005;
const MAX_WEIGHT: f32 = 10_000.0;

/// A queue's guarantee or its ceiling, as a part of its parent's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Capacity {
    /// As a ceiling, its parent's. As a guarantee, none; outside legacy mode, the queue then gets nothing at all.
    #[default]
    Unset,
    /// A percentage. In legacy mode, siblings' guarantees add up to 100.
    Percent(f32),
    /// A weight among the siblings that have one. Not for a ceiling.
    Weight(f32),
    /// These amounts. Guarantees are scaled down together if the parent has less.
    Absolute(Resource),
    /// One kind for each resource. Not in legacy mode.
    Mixed([Portion; Resource::MAX_TYPES]),
}

/// One resource of a [`Capacity::Mixed`]. Amounts are served first, then percentages of what is left, then weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "they are the kinds of `Capacity`")]
pub enum Portion {
    Amount(f32),
    Percent(f32),
    Weight(f32),
}

impl Capacity {
    /// The amounts that it spells out. As in Hadoop, they count only with some memory.
    pub fn amounts(&self) -> Option<Resource> {
        let amounts = match self {
            Self::Absolute(amounts) => *amounts,
            Self::Mixed(portions) if !portions.iter().any(|portion| matches!(portion, Portion::Percent(_))) => {
                Resource::from_fn(|i| if let Portion::Amount(amount) = portions[i] { amount as i64 } else { 0 })
            }
            _ => return None,
        };
        (amounts.memory_mb() != 0).then_some(amounts)
    }

    /// Whether it is in plain amounts for each of the leading `types`.
    pub(super) fn is_absolute(&self, types: usize) -> bool {
        match self {
            Self::Mixed(portions) => portions[..types].iter().all(|portion| matches!(portion, Portion::Amount(_))),
            other => matches!(other, Self::Absolute(_)),
        }
    }

    pub(super) fn fraction(&self) -> f32 {
        if let Self::Percent(percent) = self { percent / 100.0 } else { 0.0 }
    }

    pub(super) fn weight(&self) -> f32 {
        if let Self::Weight(weight) = self { *weight } else { 0.0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Percent,
    Weight,
    Absolute,
}

/// The kind of some queues' guarantees in some partitions, and whether they mix kinds.
fn kind_of<'a>(capacities: impl Iterator<Item = &'a Capacity>) -> (Kind, bool) {
    let (mut percent, mut weight, mut absolute) = (false, false, false);
    for capacity in capacities {
        match *capacity {
            Capacity::Percent(share) => percent |= share > 0.0,
            Capacity::Weight(_) => weight = true,
            // Hadoop forgets the percentages that come before an absolute capacity.
            Capacity::Absolute(_) => (absolute, percent) = (true, false),
            Capacity::Unset | Capacity::Mixed(_) => {}
        }
    }
    let kind = match (weight, absolute) {
        (true, _) => Kind::Weight,
        (_, true) => Kind::Absolute,
        _ => Kind::Percent,
    };
    (kind, u8::from(percent) + u8::from(weight) + u8::from(absolute) > 1)
}

pub(super) fn setting_in(partition: &str, setting: &str) -> String {
    if partition.is_empty() { setting.to_owned() } else { format!("accessible-node-labels.{partition}.{setting}") }
}

impl Queue {
    pub(super) fn capacity_in(&self, partition: &str) -> &Capacity {
        self.settings.capacities_in(partition).map_or(&Capacity::Unset, |(capacity, _)| capacity)
    }

    pub(super) fn check_capacities(&self, legacy_mode: bool, errors: &mut Vec<ConfigError>) {
        for partition in self.settings.partition_names() {
            let Some((capacity, maximum)) = self.settings.capacities_in(partition) else { continue };
            let most_percent = if partition.is_empty() { 1e6 } else { 100.0 };
            for (setting, value, most_percent) in
                [("capacity", capacity, 100.0), ("maximum-capacity", maximum, most_percent)]
            {
                let (name, is_maximum) = (|| setting_in(partition, setting), setting != "capacity");
                let fault = |cause: &str, fix: &str| Some(self.error(&name(), cause, fix));
                let is_weight = |portion: &Portion| matches!(portion, Portion::Weight(_));
                let is_unusable = |portion: &Portion| {
                    let (Portion::Amount(value) | Portion::Percent(value) | Portion::Weight(value)) = portion;
                    !(0.0..1e18).contains(value)
                };
                errors.extend(match *value {
                    Capacity::Percent(percent) if is_maximum && partition.is_empty() => {
                        self.out_of_range(name, percent, -1e6, most_percent)
                    }
                    Capacity::Percent(percent) => self.out_of_range(name, percent, 0.0, most_percent),
                    Capacity::Weight(_) if is_maximum => fault("a maximum cannot be a weight", "give a percentage"),
                    Capacity::Weight(weight) => self.out_of_range(name, weight, 0.0, MAX_WEIGHT),
                    Capacity::Absolute(amounts) if (0..Resource::MAX_TYPES).any(|i| amounts[i] >> 47 != 0) => {
                        fault("an amount is negative or absurdly large", "correct it")
                    }
                    Capacity::Mixed(_) if legacy_mode => {
                        fault("a mixed vector needs legacy mode off", "set legacy-queue-mode.enabled to false")
                    }
                    Capacity::Mixed(portions) if is_maximum && portions.iter().any(is_weight) => {
                        fault("a maximum cannot hold a weight", "give a percentage or an amount")
                    }
                    Capacity::Mixed(portions) if portions.iter().any(is_unusable) => {
                        fault("a number is negative or absurdly large", "correct it")
                    }
                    _ => None,
                });
            }
            let is_absolute = |capacity| matches!(capacity, &Capacity::Absolute(_));
            if legacy_mode && self.parent.is_some() && is_absolute(capacity) != is_absolute(&self.settings.capacity) {
                let cause = "the queue is absolute in one partition and not in another";
                errors.push(self.error(&setting_in(partition, "capacity"), cause, "use one kind in all"));
            }
        }
    }
}

impl QueueTree {
    /// The ceiling in amounts that a queue spells out, or that an absolute queue takes from above.
    pub(super) fn written_maximum(&self, queue: usize, partition: &str) -> Option<Resource> {
        let (capacity, maximum) = self[queue].settings.capacities_in(partition)?;
        let inherited =
            || capacity.amounts().and(self[queue].parent).and_then(|up| self.written_maximum(up, partition));
        maximum.amounts().or_else(inherited)
    }

    fn children_kind(&self, parent: usize) -> (Kind, bool) {
        let partitions = self[parent].settings.partition_names();
        let children = self.children_as_listed(parent);
        kind_of(children.flat_map(|child| partitions.clone().map(move |partition| self[child].capacity_in(partition))))
    }

    /// Whether legacy mode lets a queue with a weight join a parent's children.
    pub(super) fn takes_weights(&self, parent: usize) -> bool {
        self[parent].children.is_empty() || self.children_kind(parent) == (Kind::Weight, false)
    }

    /// The checks that involve more than one queue's capacities. Those of absolute ones depend on the cluster's size.
    pub(super) fn check_families(&self, size: &ClusterSize, errors: &mut Vec<ConfigError>) {
        let scale = Scale::new(self.config(), &size.whole());
        for (index, queue) in self.queues().iter().enumerate() {
            for partition in queue.settings.partition_names() {
                errors.extend(self.check_absolute_maximum(index, partition, &scale));
                let lacks_it = |parent: usize| self[parent].settings.capacities_in(partition).is_none();
                let is_absolute =
                    self.config().legacy_mode && matches!(queue.capacity_in(partition), Capacity::Absolute(_));
                if is_absolute && queue.parent.is_some_and(lacks_it) {
                    let cause = "its parent has no capacity in that partition";
                    errors.push(queue.error(&setting_in(partition, "capacity"), cause, "give the parent one"));
                }
            }
            // What a managed parent hands out, and what a reload has left to drain, need not add up.
            let is_judged = |child: usize| matches!(self[child].origin, Origin::Configured | Origin::Flexible);
            if self.config().legacy_mode && !queue.children.is_empty() && queue.children.clone().all(is_judged) {
                self.check_children(index, size, errors);
            }
        }
    }

    fn check_absolute_maximum(&self, index: usize, partition: &str, scale: &Scale) -> Option<ConfigError> {
        let (queue, maximum) = (&self[index], self.written_maximum(index, partition)?);
        let (capacity, own_maximum) = queue.settings.capacities_in(partition)?;
        let exceeds = |a: Option<Resource>, b: Option<Resource>| a.zip(b).filter(|(a, b)| scale.compare(a, b).is_gt());
        let above = queue.parent.and_then(|parent| self.written_maximum(parent, partition));
        let (setting, what, (own, bound)) = match exceeds(own_maximum.amounts(), above) {
            Some(pair) => ("maximum-capacity", "its parent's maximum", pair),
            None => ("capacity", "its maximum", exceeds(capacity.amounts(), Some(maximum))?),
        };
        let cause = format!("{} is above {what} of {}", self.spell(&own), self.spell(&bound));
        Some(queue.error(&setting_in(partition, setting), cause, format!("lower it, or raise {what}")))
    }

    fn check_children(&self, index: usize, size: &ClusterSize, errors: &mut Vec<ConfigError>) {
        let (parent, (kind, is_mixed)) = (&self[index], self.children_kind(index));
        let partitions = || parent.settings.partition_names();
        let (own_kind, is_own_mixed) = kind_of(partitions().map(|partition| parent.capacity_in(partition)));
        let one_kind = "use one kind, or set legacy-queue-mode.enabled to false";
        if is_mixed {
            let cause = "the children mix percentages, weights or absolute capacities";
            return errors.push(parent.error("queues", cause, one_kind));
        } else if parent.parent.is_some() && is_own_mixed {
            return errors.push(parent.error("capacity", "it is of another kind in some partition", one_kind));
        } else if parent.parent.is_some() && (kind == Kind::Absolute) != (own_kind == Kind::Absolute) {
            let cause = "below root, a parent and its children must all be absolute, or none";
            return errors.push(parent.error("queues", cause, one_kind));
        }
        for partition in partitions() {
            let children = || self.children_as_listed(index).map(|child| self[child].capacity_in(partition));
            let place = if partition.is_empty() { String::new() } else { format!("in partition {partition:?}, ") };
            let mut fault =
                |cause: String, fix: &str| errors.push(parent.error("queues", format!("{place}{cause}"), fix));
            if let Some(own) = parent.capacity_in(partition).amounts() {
                let sum = children().filter_map(Capacity::amounts).fold(Resource::ZERO, |sum, own| sum + own);
                if Scale::new(self.config(), &size.of(partition)).compare(&own, &sum).is_lt() {
                    let cause = format!("the children have {}, and it has {}", self.spell(&sum), self.spell(&own));
                    fault(cause, "lower their capacities, or raise its own");
                }
            }
            // A child's own fault explains more than the sum that it spoils.
            if kind != Kind::Percent || children().any(|child| !(0.0..=1.0).contains(&child.fraction())) {
                continue;
            }
            let is_strict = own_kind == Kind::Percent && !parent.settings.allow_zero_capacity_sum;
            let own = is_strict.then(|| parent.capacity_in(partition).fraction());
            let sum: f32 = children().map(Capacity::fraction).sum();
            if (1.0 - sum).abs() <= SUM_TOLERANCE {
                if own == Some(0.0) {
                    let cause = "the children have capacities, but the queue itself has none";
                    fault(cause.into(), "give it a capacity, or set its allow-zero-capacity-sum");
                }
            } else if sum > SUM_TOLERANCE || own.is_some_and(|own| own > SUM_TOLERANCE) {
                let (verb, gap) = (if sum < 1.0 { "raise" } else { "lower" }, (1.0 - sum).abs() * 100.0);
                let cause = format!("the children's capacities add up to {:.2}%, not 100%", sum * 100.0);
                let is_unset = |&child: &usize| *self[child].capacity_in(partition) == Capacity::Unset;
                let fix = match self.children_as_listed(index).find(is_unset).filter(|_| sum < 1.0) {
                    Some(child) => format!("{} has none; give it the missing {gap:.2}", self[child].path),
                    None => format!("{verb} them by {gap:.2} in all"),
                };
                fault(cause, &fix);
            }
        }
    }

    /// Amounts as a capacity is written.
    pub(super) fn spell(&self, amounts: &Resource) -> String {
        let pairs = self.config().resource_names().enumerate().map(|(i, name)| format!("{name}={}", amounts[i]));
        format!("[{}]", pairs.collect::<Vec<_>>().join(","))
    }
}

//! Shares outside legacy mode: each resource apart, amounts first, then percentages, then weights.
//!
//! Products go by way of fractions of the whole partition, as Hadoop's do, since that decides how they round.

use super::Division;
use crate::{Capacity, CreationStyle, Portion, Resource};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Amount,
    Percent,
    Weight,
}

fn portion(capacity: &Capacity, resource: usize) -> Option<(Kind, f64)> {
    let portion = match *capacity {
        Capacity::Unset => return None,
        Capacity::Absolute(amounts) => return Some((Kind::Amount, amounts[resource] as f64)),
        Capacity::Percent(percent) => Portion::Percent(percent),
        Capacity::Weight(weight) => Portion::Weight(weight),
        Capacity::Mixed(portions) => portions[resource],
    };
    Some(match portion {
        Portion::Amount(amount) => (Kind::Amount, amount.into()),
        Portion::Percent(percent) => (Kind::Percent, percent.into()),
        Portion::Weight(weight) => (Kind::Weight, weight.into()),
    })
}

/// 0 where Hadoop's quotient is no number.
fn quotient(above: f64, below: f64) -> f64 {
    if below == 0.0 { 0.0 } else { above / below }
}

impl Division<'_> {
    pub(super) fn divide_mixed(&mut self, parent: usize) {
        (0..self.tree.config().resource_types()).for_each(|resource| self.divide_resource(parent, resource));
        let above = self.shares[parent];
        for share in &mut self.shares[self.tree[parent].children.clone()] {
            share.fraction = self.of_partition.divide(&share.guarantee, &above.guarantee) * above.fraction;
        }
    }

    fn divide_resource(&mut self, parent: usize, resource: usize) {
        let (tree, partition, above) = (self.tree, self.partition, self.shares[parent]);
        let (total, whole) = (self.total[resource] as f64, above.guarantee[resource] as f64);
        let is_managed = matches!(tree[parent].settings.creation.style, CreationStyle::Managed { .. });
        let mut left = whole;
        for kind in [Kind::Amount, Kind::Percent, Kind::Weight] {
            let children = || {
                tree.children_as_listed(parent).filter_map(move |child| {
                    let (own, value) = portion(tree[child].capacity_in(partition), resource)?;
                    (own == kind).then_some((child, value))
                })
            };
            let (sum, to_share) = (children().map(|(_, value)| value).sum::<f64>(), left);
            let part = quotient(whole, total) * quotient(to_share, whole);
            for (child, value) in children() {
                let wanted = match kind {
                    Kind::Amount if is_managed || whole >= sum => value.floor(),
                    Kind::Amount => (f64::from(whole as f32 / sum as f32) * value).floor(),
                    Kind::Percent => (total * (part * value / 100.0)).floor(),
                    Kind::Weight if value == sum && sum > 0.0 => to_share,
                    Kind::Weight => (total * (part * quotient(value, sum))).round(),
                };
                let maximum = self.mixed_maximum(parent, child, resource);
                let share = &mut self.shares[child];
                let has_memory = resource == Resource::MEMORY || share.guarantee.memory_mb() > 0;
                let granted = match wanted.min(maximum) {
                    _ if !has_memory => 0.0,
                    wanted if wanted > left && is_managed => 0.0,
                    wanted => wanted.min(left),
                };
                left -= granted;
                (share.guarantee[resource], share.maximum[resource]) = (granted as i64, maximum as i64);
            }
        }
    }

    fn mixed_maximum(&self, parent: usize, child: usize, resource: usize) -> f64 {
        let (total, above) = (self.total[resource] as f64, self.shares[parent].maximum[resource] as f64);
        let written = self.tree[child].settings.capacities_in(self.partition);
        let own = match written.and_then(|(_, maximum)| portion(maximum, resource)) {
            Some((Kind::Percent, percent)) => (total * (quotient(above, total) * percent / 100.0)).floor(),
            Some((Kind::Amount, amount)) => amount.floor(),
            _ => 0.0,
        };
        if own <= 0.0 { above } else { own.min(above) }
    }
}

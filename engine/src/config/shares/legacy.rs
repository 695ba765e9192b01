//! Shares in legacy mode. The `f32` arithmetic is Hadoop's, and shows: 70% of 102,400 is 71,679.

use super::{Division, Share};
use crate::{Capacity, Resource};

pub fn maximum_fraction(maximum: &Capacity) -> f32 {
    if let Capacity::Percent(percent) = maximum { percent.max(0.0) / 100.0 } else { 1.0 }
}

fn scaled(whole: &Resource, fraction: f32) -> Resource {
    // Far above any cluster, and low enough that sums of limits cannot overflow.
    const CEILING: f64 = (1u64 << 60) as f64;
    Resource::from_fn(|i| (whole[i] as f64 * f64::from(fraction)).min(CEILING) as i64)
}

impl Division<'_> {
    pub(super) fn divide_by_kind(&mut self, parent: usize) {
        let (tree, partition, above) = (self.tree, self.partition, self.shares[parent]);
        let capacities = || tree.children_as_listed(parent).map(|child| tree[child].capacity_in(partition));
        let weights: f32 = capacities().map(Capacity::weight).sum();
        let written = capacities().filter_map(Capacity::amounts).fold(Resource::ZERO, |sum, own| sum + own);
        let is_empty_root = parent == 0 && self.total == Resource::ZERO;
        let is_overbooked = !is_empty_root && self.of_cluster.compare(&above.guarantee, &written).is_lt();
        for child in tree[parent].children.clone() {
            let Some((capacity, maximum)) = tree[child].settings.capacities_in(partition) else { continue };
            self.shares[child] = if let Capacity::Absolute(_) = capacity {
                let own = capacity.amounts().unwrap_or_default();
                // Under the dominant calculator, this can scale a resource up.
                let guarantee = Resource::from_fn(|i| match is_overbooked && written[i] != 0 {
                    true => (own[i] as f32 * (above.guarantee[i] as f32 / written[i] as f32)) as i64,
                    false => own[i],
                });
                self.absolute_share(parent, child, guarantee)
            } else {
                let by_weight = if weights > 1e-6 { capacity.weight() / weights } else { 0.0 };
                let fraction = capacity.fraction().max(by_weight) * above.fraction;
                let maximum_fraction = maximum_fraction(maximum) * above.maximum_fraction;
                let (guarantee, maximum) = (scaled(&self.total, fraction), scaled(&self.total, maximum_fraction));
                Share { guarantee, maximum, fraction, maximum_fraction }
            };
        }
    }

    fn absolute_share(&self, parent: usize, child: usize, guarantee: Resource) -> Share {
        let above = &self.shares[parent];
        let ceiling = self.tree.written_maximum(parent, self.partition).unwrap_or(above.maximum);
        let own = self.tree.written_maximum(child, self.partition);
        let maximum = own.filter(|own| self.of_partition.compare(own, &ceiling).is_le()).unwrap_or(ceiling);
        Share {
            guarantee,
            maximum,
            fraction: self.of_cluster.divide(&guarantee, &above.guarantee) * above.fraction,
            maximum_fraction: self.of_cluster.divide(&maximum, &above.maximum) * above.maximum_fraction,
        }
    }
}

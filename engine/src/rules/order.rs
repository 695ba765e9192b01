//! Who goes first, as integer keys: the lowest wins.

use std::cmp::Reverse;

use crate::{AppOrder, QueueOrder, QueueTree};

/// An app's place in its leaf.
pub type AppKey = (u64, u64);

/// `arrival` numbers the apps in order of submission.
#[inline]
pub fn app_key(order: AppOrder, priority: i32, arrival: u64, used_mb: u64, pending_mb: u64) -> AppKey {
    let first = match order {
        AppOrder::Fifo => i32::MAX.abs_diff(priority).into(),
        AppOrder::Fair => used_mb,
        AppOrder::FairBySize if used_mb == 0 => 0,
        AppOrder::FairBySize => {
            let weight = (used_mb as f64 + pending_mb as f64).ln_1p() / std::f64::consts::LN_2;
            (used_mb as f64 / weight).to_bits()
        }
    };
    (first, arrival)
}

/// A queue's place among its siblings. From the top bit down: no access to the partition (1 bit), no guarantee (1), at
/// or over the guarantee (1), rank by priority (15), utilisation (31), position in ties (15).
pub type QueueKey = u64;

/// The part of a queue's key in one partition that its use does not change.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueRank(u64);

impl QueueRank {
    /// The rank of every queue, by index, given their guarantees as fractions of the partition.
    pub fn of_all(tree: &QueueTree, partition: &str, fractions: &[f32]) -> Vec<Self> {
        let mut ranks = vec![Self::default(); tree.queues().len()];
        for (index, parent) in tree.queues().iter().enumerate().filter(|(_, queue)| !queue.is_leaf()) {
            let priority = |child: usize| match parent.settings.queue_order {
                QueueOrder::Utilization => 0,
                QueueOrder::PriorityUtilization => tree[child].settings.priority,
            };
            let mut priorities: Vec<i32> = parent.children.clone().map(priority).collect();
            priorities.sort_unstable_by(|a, b| b.cmp(a));
            let mut children: Vec<_> = tree.children_as_listed(index).collect();
            children.sort_by_cached_key(|&child| {
                let written =
                    tree[child].settings.capacities_in(partition).and_then(|(capacity, _)| capacity.amounts());
                Reverse(written.map_or((0, 0, fractions[child].to_bits()), |own| (own.memory_mb(), own.vcores(), 0)))
            });
            for (position, child) in (0..).zip(children) {
                let barred = u64::from(!tree[child].access.includes(partition));
                let outranked_by = priorities.partition_point(|&other| other > priority(child)) as u64;
                ranks[child] =
                    Self(barred << 63 | u64::from(fractions[child] == 0.0) << 62 | outranked_by << 46 | position);
            }
        }
        ranks
    }

    #[inline]
    pub fn key(self, utilisation: f32) -> QueueKey {
        // The bits of a float that is not negative order as the float does.
        self.0 | u64::from(utilisation >= 1.0) << 61 | u64::from(utilisation.to_bits()) << 15
    }

    /// The position in ties of the queue that has this key.
    #[inline]
    pub fn position(key: QueueKey) -> u32 {
        (key & 0x7fff) as u32
    }
}

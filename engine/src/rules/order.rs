//! Who goes first, as integer keys: the lowest wins.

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

/// A queue's place among its siblings. From the top bit down: no guarantee (1 bit), at or over the guarantee (1),
/// rank by priority (15), utilisation (31), position among the siblings (16).
pub type QueueKey = u64;

/// The part of a queue's key that only a new configuration changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueRank(u64);

impl QueueRank {
    /// The rank of every queue, by index.
    pub fn of_all(tree: &QueueTree) -> Vec<Self> {
        let mut ranks = vec![Self::default(); tree.queues().len()];
        for parent in tree.queues() {
            let priority = |child: usize| match parent.settings.queue_order {
                QueueOrder::Utilization => 0,
                QueueOrder::PriorityUtilization => tree[child].settings.priority,
            };
            let mut priorities: Vec<i32> = parent.children.clone().map(priority).collect();
            priorities.sort_unstable_by(|a, b| b.cmp(a));
            for (position, child) in parent.children.clone().enumerate() {
                let unguaranteed = u64::from(tree[child].absolute_capacity == 0.0);
                let outranked_by = priorities.partition_point(|&other| other > priority(child)) as u64;
                ranks[child] = Self(unguaranteed << 63 | outranked_by << 47 | position as u64);
            }
        }
        ranks
    }

    #[inline]
    pub fn key(self, utilisation: f32) -> QueueKey {
        // The bits of a float that is not negative order as the float does.
        self.0 | u64::from(utilisation >= 1.0) << 62 | u64::from(utilisation.to_bits()) << 16
    }

    /// The position among its siblings of the queue that has this key.
    #[inline]
    pub fn position(key: QueueKey) -> u32 {
        (key & 0xffff) as u32
    }
}

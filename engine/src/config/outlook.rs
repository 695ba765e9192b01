//! How far the user and master limits let a leaf go on an idle cluster.

use std::sync::Arc;

use super::{ClusterSize, QueueTree};
use crate::Resource;
use crate::rules::{MasterLimits, Usage};

/// What a leaf's apps can have of one partition while no other leaf wants any. Types that do not count are 0.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outlook {
    /// The limit of a lone user of weight 1, who may pass it by one container.
    pub of_user: Resource,
    /// What all masters may hold, and what one user's may. `None` is no limit. One master may always run.
    pub of_masters: Option<[Resource; 2]>,
}

impl QueueTree {
    /// By queue index. Parents have none.
    pub fn outlooks(self: &Arc<Self>, partition: &str, size: &ClusterSize) -> Vec<Option<Outlook>> {
        let mut usage = Usage::<{ Resource::MAX_TYPES }>::new(Arc::clone(self), partition.into(), false);
        usage.set_total(usage.measure.project(&size.of(partition)), usage.measure.project(&size.whole()));
        let mut outlook = |leaf: u32| {
            let most = usage.leaf_limit(leaf);
            usage.open_user(0, leaf, 1.0);
            let of_masters =
                MasterLimits::new(&usage, leaf).map(|limits| [limits.of_queue, limits.of_user(&usage, 0, 1)]);
            // The limit grows with the user's use, so it is highest once the user holds all that the leaf may.
            usage.set_asking_apps(0, 1);
            usage.charge(0, most);
            let of_user = usage.user_limit(leaf).each_min(most);
            usage.charge(0, -most);
            usage.set_asking_apps(0, 0);
            let amounts = |vector| usage.measure.amounts(vector);
            Outlook { of_user: amounts(of_user), of_masters: of_masters.map(|limits| limits.map(amounts)) }
        };
        (0..).zip(self.queues()).map(|(index, queue)| queue.is_leaf().then(|| outlook(index))).collect()
    }
}

//! Why apps still wait, once nothing more can be placed.

use foldhash::HashMap;
use heddle_engine::AppId;

use super::asks::Ask;
use super::books::Books;
use super::limits::Scope;
use super::offer::Offer;

/// Why an app gets nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Cause {
    #[error("a limit on parallel apps (max-parallel-apps) keeps the app from starting")]
    ParallelLimit,
    #[error("the master limit (maximum-am-resource-percent) keeps the app from starting")]
    MasterLimit,
    #[error("the user is over the user limit (user-limit-factor, minimum-user-limit-percent)")]
    UserLimit,
    #[error("a queue's maximum-capacity leaves no room for the container")]
    QueueMaximum,
    #[error("the cluster is full")]
    ClusterFull,
    #[error("the partition that it asks in is full, or has no nodes")]
    PartitionFull,
    #[error("no single node has room for the container")]
    NoNodeFits,
    #[error("no node that its rows, its requirements and its blacklist allow has room")]
    NoAllowedNodeFits,
    #[error("it is a gang, and not all its members have room")]
    Gang,
    #[error("an ask ahead of it waits for headroom")]
    BehindAnotherAsk,
    #[error("placement is held")]
    Held,
}

/// Containers that an app still wants, and why it does not get them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waiting {
    pub app: AppId,
    pub containers: u64,
    pub cause: Cause,
}

impl Books {
    /// Every app that wants containers, in order of arrival, for a state in which none can be placed.
    pub fn waiting(&self) -> Vec<Waiting> {
        let mut apps: Vec<_> =
            self.apps.iter().filter_map(|(&id, app)| Some((id, app, app.asks.values().next()?))).collect();
        apps.sort_by_key(|(_, app, _)| app.arrival);
        let (mut offers, mut waiting) = (HashMap::default(), Vec::new());
        for (id, app, ask) in apps {
            let scope = Scope { partition: ask.partition, lent: false };
            let offer = offers.entry(ask.partition).or_insert_with(|| Offer::new(self, scope));
            offer.delays_over = true;
            let passes_maximum = |queue: usize| !self.math.fits(&ask.size, &self.under_maximum(queue, scope));
            let cause = match () {
                () if self.held => Cause::Held,
                () if app.held.is_some() => Cause::ParallelLimit,
                () if !self.nodes.is_empty() && !app.activated => Cause::MasterLimit,
                () if ask.gang.is_some() && !self.is_over_user_limit(app, scope) => Cause::Gang,
                () if ask.reservations.len() as u32 == ask.count => Cause::NoNodeFits,
                () if passes_maximum(0) && self.partitions.len() == 1 => Cause::ClusterFull,
                () if passes_maximum(0) => Cause::PartitionFull,
                () if self.lineage(app.leaf).any(passes_maximum) => Cause::QueueMaximum,
                () if self.is_over_user_limit(app, scope) => Cause::UserLimit,
                () if offer.has_node_for(id, ask, &[], false) => Cause::BehindAnotherAsk,
                () if app.blacklist.is_empty() && !offer.has_node_for(id, &Ask::new(ask.size, 0, 1), &[], false) => {
                    Cause::NoNodeFits
                }
                () => Cause::NoAllowedNodeFits,
            };
            waiting.push(Waiting {
                app: id,
                containers: app.asks.values().map(|ask| u64::from(ask.count)).sum(),
                cause,
            });
        }
        waiting
    }
}

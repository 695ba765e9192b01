//! The causes that waiting is charged to, and each in plain words.

use std::sync::Arc;

use heddle_engine::{Config, Name, QueueConfig, Wait, WaitCause};
use serde::Serialize;

use super::setup::PREFIX;
use crate::text::{clipped, count, counted, size};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    MasterLimit,
    UserLimit,
    QueueMaximum,
    ParallelAppLimit,
    ClusterFull,
    NoNodeFits,
    LocalityDelay,
    Partition,
    BehindAnotherAsk,
    Gang,
}

/// Milliseconds for each cause.
pub type ByCause = [u64; Cause::ALL.len()];

impl Cause {
    pub const ALL: [Self; 10] = [
        Self::MasterLimit,
        Self::UserLimit,
        Self::QueueMaximum,
        Self::ParallelAppLimit,
        Self::ClusterFull,
        Self::NoNodeFits,
        Self::LocalityDelay,
        Self::Partition,
        Self::BehindAnotherAsk,
        Self::Gang,
    ];

    pub fn of(cause: WaitCause) -> Self {
        match cause {
            WaitCause::QueueMasterLimit | WaitCause::UserMasterLimit => Self::MasterLimit,
            WaitCause::UserLimitFactor | WaitCause::UserShare(_) => Self::UserLimit,
            WaitCause::QueueMaximum => Self::QueueMaximum,
            WaitCause::QueueParallelLimit(_) | WaitCause::UserParallelLimit(_) => Self::ParallelAppLimit,
            WaitCause::ClusterFull => Self::ClusterFull,
            WaitCause::NoNodeFits | WaitCause::NoNodeMatches => Self::NoNodeFits,
            WaitCause::GangGathering(_)
            | WaitCause::GangAwaitsTurn(_)
            | WaitCause::GangResting(_)
            | WaitCause::GangTooLarge(_) => Self::Gang,
            WaitCause::LocalityDelay => Self::LocalityDelay,
            WaitCause::PartitionFull | WaitCause::PartitionClosed => Self::Partition,
            _ => Self::BehindAnotherAsk,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::MasterLimit => "master limit",
            Self::UserLimit => "user limit",
            Self::QueueMaximum => "queue maximum",
            Self::ParallelAppLimit => "parallel-app limit",
            Self::ClusterFull => "cluster full",
            Self::NoNodeFits => "no node fits",
            Self::LocalityDelay => "locality delay",
            Self::Partition => "partition",
            Self::BehindAnotherAsk => "behind another ask",
            Self::Gang => "gang",
        }
    }

    /// The one with the most time, if any has some.
    pub fn main(times: &ByCause) -> Option<Self> {
        Self::ALL.into_iter().filter(|&cause| times[cause as usize] > 0).max_by_key(|&cause| times[cause as usize])
    }
}

/// The state of things when an app began to wait for one cause.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub wait: Wait,
    pub user: Name,
    /// Those of the queue that binds, as they were then.
    pub settings: Option<Arc<QueueConfig>>,
}

impl Evidence {
    pub fn cause(&self) -> Cause {
        Cause::of(self.wait.cause)
    }

    /// Whether the same setting binds in both.
    pub fn is_like(&self, wait: &Wait) -> bool {
        std::mem::discriminant(&self.wait.cause) == std::mem::discriminant(&wait.cause) && self.wait.queue == wait.queue
    }

    /// What held, with the numbers.
    pub fn story(&self, config: &Config) -> String {
        let (wait, user) = (&self.wait, clipped(&self.user, 80));
        let ([wanted, used, limit], queue) =
            ([wait.size, wait.used, wait.limit].map(|own| size(own, config)), clipped(&wait.queue, 200));
        let partition = if wait.partition.is_empty() {
            "the default partition".into()
        } else {
            format!("partition {}", wait.partition)
        };
        let gang = |members: u32| format!("its gang of {} needed {wanted} at once", count(members.into()));
        match wait.cause {
            WaitCause::GangGathering(members) => {
                format!("{}, and room was kept for it as it came free; {used} of {limit} were in use", gang(members))
            }
            WaitCause::GangAwaitsTurn(members) => {
                format!("{}, and room was being kept for another gang", gang(members))
            }
            WaitCause::GangResting(members) => {
                format!("{}, and let others go first after it was preempted or had kept room in vain", gang(members))
            }
            WaitCause::GangTooLarge(members) => {
                format!(
                    "{}: more than the maximum of {queue} allows, or its nodes or one rack hold when empty",
                    gang(members)
                )
            }
            WaitCause::NoNodeMatches => "no node that it may use had the attributes that it requires".into(),
            WaitCause::QueueParallelLimit(apps) => format!("{queue} already ran {}", counted(apps.into(), "app")),
            WaitCause::UserParallelLimit(apps) => format!("{user} already ran {}", counted(apps.into(), "app")),
            WaitCause::QueueMasterLimit => format!("the masters in {queue} held {used}, and may hold {limit}"),
            WaitCause::UserMasterLimit => format!("the masters of {user} in {queue} held {used}, and may hold {limit}"),
            WaitCause::QueueMaximum => {
                format!("{queue} held {used}, and {wanted} more would pass its maximum of {limit}")
            }
            WaitCause::UserLimitFactor => format!("{user} held {used} in {queue}, over one user's limit of {limit}"),
            WaitCause::UserShare(users) => {
                format!(
                    "{user} held {used} in {queue}, over a limit of {limit} among {}",
                    counted(users.into(), "user")
                )
            }
            WaitCause::ClusterFull if wait.limit == Default::default() => "the cluster had no nodes".into(),
            WaitCause::ClusterFull => {
                format!("the cluster held {used} of its {limit}, and a container needed {wanted}")
            }
            WaitCause::PartitionFull => format!("{partition} held {used} of its {limit}, while others had room"),
            WaitCause::PartitionClosed if wait.limit == Default::default() => format!("{partition} had no nodes"),
            WaitCause::PartitionClosed => format!("{queue} has no capacity in {partition}"),
            WaitCause::NoNodeFits => {
                format!("no one node had {wanted} free, though only {used} of {limit} were in use")
            }
            WaitCause::LocalityDelay => "its tasks held out for the nodes that have their data".into(),
            _ => format!("there was room for {wanted}, but it was kept for a larger ask or a gang that came first"),
        }
    }

    /// The setting that binds, by its full key.
    pub fn setting(&self) -> Option<String> {
        let (queue, partition) = (&self.wait.queue, &self.wait.partition);
        let label = if partition.is_empty() { String::new() } else { format!("accessible-node-labels.{partition}.") };
        let key = match self.wait.cause {
            WaitCause::QueueParallelLimit(_) => format!("{queue}.max-parallel-apps"),
            WaitCause::UserParallelLimit(_) => format!("user.{}.max-parallel-apps", self.user),
            WaitCause::QueueMasterLimit | WaitCause::UserMasterLimit => {
                format!("{queue}.{label}maximum-am-resource-percent")
            }
            WaitCause::QueueMaximum => format!("{queue}.{label}maximum-capacity"),
            WaitCause::UserLimitFactor if self.settings.as_ref()?.user_limit_factor.is_none() => {
                format!("{queue}.maximum-capacity")
            }
            WaitCause::UserLimitFactor => format!("{queue}.user-limit-factor"),
            WaitCause::UserShare(_) => format!("{queue}.minimum-user-limit-percent"),
            WaitCause::PartitionClosed if self.wait.limit != Default::default() => format!("{queue}.{label}capacity"),
            WaitCause::LocalityDelay => "node-locality-delay".into(),
            _ => return None,
        };
        Some(format!("{PREFIX}{key}"))
    }

    /// What would lift it.
    pub fn remedy(&self) -> String {
        let (settings, queue) = (self.settings.as_deref(), clipped(&self.wait.queue, 200));
        let value = match self.wait.cause {
            WaitCause::QueueParallelLimit(apps) | WaitCause::UserParallelLimit(apps) => Some(apps as f32),
            WaitCause::QueueMasterLimit | WaitCause::UserMasterLimit => settings.and_then(|own| {
                own.partitions.get(&self.wait.partition).and_then(|own| own.master_fraction).or(own.master_fraction)
            }),
            WaitCause::UserLimitFactor => settings.and_then(|own| own.user_limit_factor),
            WaitCause::UserShare(_) => settings.map(|own| own.minimum_user_limit_percent),
            _ => None,
        };
        let now = value.map(|value| format!(", now {value}")).unwrap_or_default();
        match (self.wait.cause, self.setting().map(|key| clipped(&key, 300))) {
            (WaitCause::UserMasterLimit, Some(key)) => format!("Raise {key}{now}, or the queue's user-limit-factor."),
            (WaitCause::LocalityDelay, Some(key)) => format!("Lower {key} and rack-locality-additional-delay."),
            (WaitCause::PartitionClosed, Some(key)) => format!("Set {key}."),
            (_, Some(key)) => format!("Raise {key}{now}."),
            (WaitCause::ClusterFull, _) => format!("Add nodes, or give {queue} more capacity at the cost of others."),
            (WaitCause::PartitionFull | WaitCause::PartitionClosed, _) => "Give the partition more nodes.".into(),
            (WaitCause::NoNodeMatches, _) => "Add such nodes, or change what it requires.".into(),
            (WaitCause::GangTooLarge(_), _) => {
                format!("Make the gang smaller, add nodes, or raise the maximum-capacity of {queue} if that binds.")
            }
            _ if self.cause() == Cause::Gang => {
                format!("Add nodes, make the gang smaller, or guarantee {queue} all of it and turn preemption on.")
            }
            (WaitCause::NoNodeFits, _) => {
                "Use larger nodes or smaller containers, or pack them with --node-choice pack.".into()
            }
            _ => format!(
                "Give the larger ask room: add nodes, or raise the maximum-capacity of {queue} if it is near that."
            ),
        }
    }
}

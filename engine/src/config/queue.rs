//! One queue's own settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Acl, AutoCreation, Capacity, CreationStyle, PartitionAccess, PartitionConfig, PriorityAcl};
use crate::{Name, Resource};

/// The order of the apps in a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AppOrder {
    /// Higher priority first, then earlier submission.
    #[default]
    Fifo,
    /// Least memory used first, then earlier submission.
    Fair,
    /// As `Fair`, with memory divided by the logarithm of the app's demand, which favours large apps.
    FairBySize,
}

/// The order of a parent's children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QueueOrder {
    /// Least used, relative to its guarantee, first.
    #[default]
    Utilization,
    /// Queues under their guarantee first, and on each side of that line the higher priority.
    PriorityUtilization,
}

/// Whether a queue takes new apps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueState {
    /// It does.
    Running,
    /// It serves the apps that it has, and neither it nor a queue beneath it takes more.
    Stopped,
}

/// One queue and those beneath it. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueConfig {
    /// The last part of its path.
    pub name: String,
    /// Its guarantee.
    pub capacity: Capacity,
    /// Its ceiling. In legacy mode, one of another kind than its guarantee has no effect on it.
    pub maximum: Capacity,
    /// Lets its children add up to 0%, or to 100% while it has no capacity itself.
    pub allow_zero_capacity_sum: bool,
    /// Its rank among siblings under [`QueueOrder::PriorityUtilization`].
    pub priority: i32,
    /// `None` is its parent's, and leaves a queue that an earlier configuration stopped as it is.
    pub state: Option<QueueState>,
    /// Its largest container. `None` inherits.
    pub maximum_allocation: Option<Resource>,
    /// Multipliers of users' limits, on top of those that it inherits.
    pub user_weights: BTreeMap<String, f32>,
    /// The partitions that it may use beside the default one. `None` inherits, and root may use all.
    pub accessible_partitions: Option<PartitionAccess>,
    /// The partition of asks that name none. `None` inherits if it lists all its parent's partitions.
    pub default_partition: Option<Name>,
    /// Its capacities in partitions. In one that is not listed it gets nothing, except by borrowing.
    pub partitions: BTreeMap<Name, PartitionConfig>,
    /// The most apps that run beneath it at once. Further ones wait.
    pub parallel_apps: u32,
    /// Who may submit to it and to the queues beneath it. `None` is everyone on root, and elsewhere adds nobody.
    pub submitters: Option<Acl>,
    /// The same for its administrators, who may submit too.
    pub administrators: Option<Acl>,
    /// The longest life of an app. `None` inherits, and zero is no limit.
    pub maximum_lifetime: Option<Duration>,
    /// The life of an app that requests none. `None` inherits, and zero is the maximum.
    pub default_lifetime: Option<Duration>,
    /// Whether its containers are safe from preemption. It may take from others either way. `None` inherits.
    pub disable_preemption: Option<bool>,
    /// Whether its apps are safe from each other. `None` inherits.
    pub disable_preemption_within: Option<bool>,
    /// The queues beneath it. A queue that has none and creates none is a leaf.
    pub children: Vec<QueueConfig>,
    /// Whether and how queues are created beneath it on demand.
    pub creation: AutoCreation,
    /// On a parent: whether apps that name it go to its child `NAME-default`, as with Hadoop's reservable queues.
    pub forwards_apps: bool,
    /// On a parent: the order of its children.
    pub queue_order: QueueOrder,
    /// On a leaf: the order of its apps.
    pub app_order: AppOrder,
    /// On a leaf: the priority of apps that request none.
    pub default_app_priority: i32,
    /// On a leaf: who may have which priorities. With none, everyone may have any.
    pub priority_acls: Vec<PriorityAcl>,
    /// On a leaf: the least that a user's limit shrinks to, in percent of the leaf's current capacity.
    pub minimum_user_limit_percent: f32,
    /// On a leaf: the most that a user's limit grows to, in guarantees. `None` is the leaf's maximum.
    pub user_limit_factor: Option<f32>,
    /// On a leaf: the fraction of it that masters may hold. `None` is no limit.
    pub master_fraction: Option<f32>,
    /// On a leaf: its most unfinished apps. `None` is its share of the cluster's.
    pub maximum_applications: Option<u32>,
}

impl QueueConfig {
    /// A leaf with Hadoop's defaults.
    pub fn new(name: impl Into<String>, capacity: Capacity) -> Self {
        Self {
            name: name.into(),
            capacity,
            maximum: Capacity::Unset,
            allow_zero_capacity_sum: false,
            priority: 0,
            state: None,
            maximum_allocation: None,
            user_weights: BTreeMap::new(),
            accessible_partitions: None,
            default_partition: None,
            partitions: BTreeMap::new(),
            parallel_apps: u32::MAX,
            submitters: None,
            administrators: None,
            maximum_lifetime: None,
            default_lifetime: None,
            disable_preemption: None,
            disable_preemption_within: None,
            children: Vec::new(),
            creation: AutoCreation::default(),
            forwards_apps: false,
            queue_order: QueueOrder::default(),
            app_order: AppOrder::default(),
            default_app_priority: 0,
            priority_acls: Vec::new(),
            minimum_user_limit_percent: 100.0,
            user_limit_factor: Some(1.0),
            master_fraction: Some(0.1),
            maximum_applications: None,
        }
    }

    /// A leaf with no limit on its users, masters or number of apps.
    pub fn unlimited(name: impl Into<String>, capacity: Capacity) -> Self {
        Self {
            user_limit_factor: None,
            master_fraction: None,
            maximum_applications: Some(u32::MAX),
            ..Self::new(name, capacity)
        }
    }

    /// Makes it the parent of these queues.
    #[must_use]
    pub fn with_children(self, children: impl IntoIterator<Item = QueueConfig>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.children.is_empty() && self.creation.style == CreationStyle::Off
    }

    /// Its guarantee and its ceiling in a partition, if it is configured there. The default one has the empty name.
    pub fn capacities_in(&self, partition: &str) -> Option<(&Capacity, &Capacity)> {
        match partition {
            "" => Some((&self.capacity, &self.maximum)),
            _ => self.partitions.get(partition).map(|own| (&own.capacity, &own.maximum)),
        }
    }

    /// The default partition, and then those that it has capacities in.
    pub fn partition_names(&self) -> impl Iterator<Item = &str> + Clone {
        std::iter::once("").chain(self.partitions.keys().map(Name::as_str))
    }
}

//! The scheduler's settings, built in code or read from Hadoop's files.

mod capacity;
pub mod hadoop;
mod partitions;
mod placement;
mod tree;

use std::collections::BTreeMap;

use crate::{Name, Resource};
pub use capacity::Share;
pub use partitions::{PartitionAccess, PartitionConfig, PartitionRules};
pub use placement::{LocalityDelay, NodeChoice};
pub use tree::{Queue, QueueTree};

/// How resources are measured against each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calculator {
    /// Hadoop's `DefaultResourceCalculator`: only memory counts, and every container gets one vcore.
    #[default]
    Memory,
    /// Hadoop's `DominantResourceCalculator`: every type must fit, and the largest share of the cluster ranks.
    Dominant,
}

/// The order of the apps in a leaf.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum QueueOrder {
    /// Least used, relative to its guarantee, first.
    #[default]
    Utilization,
    /// Queues under their guarantee first, and on each side of that line the higher priority.
    PriorityUtilization,
}

/// A queue's guarantee, as a part of its parent's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Capacity {
    /// A percentage. Siblings add up to 100.
    Percent(f32),
    /// A weight among siblings that all have one.
    Weight(f32),
}

/// One queue and those beneath it. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct QueueConfig {
    /// The last part of its path.
    pub name: String,
    /// Its guarantee.
    pub capacity: Capacity,
    /// Its ceiling, in percent of its parent's.
    pub maximum_percent: f32,
    /// Lets its children add up to 0%, or to 100% while it has no capacity itself.
    pub allow_zero_capacity_sum: bool,
    /// Its rank among siblings under [`QueueOrder::PriorityUtilization`].
    pub priority: i32,
    /// Whether it and the queues beneath it refuse apps.
    pub stopped: bool,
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
    /// The queues beneath it. A queue with none is a leaf.
    pub children: Vec<QueueConfig>,
    /// On a parent: the order of its children.
    pub queue_order: QueueOrder,
    /// On a leaf: the order of its apps.
    pub app_order: AppOrder,
    /// On a leaf: the priority of apps that request none.
    pub default_app_priority: i32,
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
            maximum_percent: 100.0,
            allow_zero_capacity_sum: false,
            priority: 0,
            stopped: false,
            maximum_allocation: None,
            user_weights: BTreeMap::new(),
            accessible_partitions: None,
            default_partition: None,
            partitions: BTreeMap::new(),
            children: Vec::new(),
            queue_order: QueueOrder::default(),
            app_order: AppOrder::default(),
            default_app_priority: 0,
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
}

/// Everything that decides who gets what. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// How resources are measured.
    pub calculator: Calculator,
    /// Resource types beyond memory and vcores, such as `yarn.io/gpu`. They need [`Calculator::Dominant`].
    pub extra_resources: Vec<String>,
    /// The smallest container, and the step that sizes are rounded up to.
    pub minimum_allocation: Resource,
    /// The largest container. The largest node caps it too.
    pub maximum_allocation: Resource,
    /// Higher app priorities are lowered to this.
    pub maximum_app_priority: i32,
    /// The most unfinished apps in the cluster.
    pub maximum_applications: u32,
    /// How long an ask holds out for its preferred nodes.
    pub locality_delay: LocalityDelay,
    /// Whether a reservation may be traded for room on another node.
    pub continue_looking: bool,
    /// Which of the nodes that fit gets a container.
    pub node_choice: NodeChoice,
    /// Whether there are partitions, and the rules that hold for all of them.
    pub partitions: PartitionRules,
    /// The queue tree.
    pub root: QueueConfig,
}

impl Config {
    /// A configuration with these queues beneath `root`.
    pub fn new(queues: impl IntoIterator<Item = QueueConfig>) -> Self {
        Self {
            calculator: Calculator::default(),
            extra_resources: Vec::new(),
            minimum_allocation: Resource::new(1024, 1),
            maximum_allocation: Resource::UNBOUNDED.with(Resource::MEMORY, 8192).with(Resource::VCORES, 4),
            maximum_app_priority: 0,
            maximum_applications: 10_000,
            locality_delay: LocalityDelay::default(),
            continue_looking: true,
            node_choice: NodeChoice::default(),
            partitions: PartitionRules::default(),
            root: QueueConfig::new("root", Capacity::Percent(100.0)).with_children(queues),
        }
    }

    /// The name of each resource type, in the order that [`Resource`] indexes them.
    pub fn resource_names(&self) -> impl Iterator<Item = &str> {
        ["memory-mb", "vcores"].into_iter().chain(self.extra_resources.iter().map(String::as_str))
    }

    /// The number of resource types.
    pub fn resource_types(&self) -> usize {
        2 + self.extra_resources.len()
    }

    /// A copy for a holder that has the resolved tree.
    pub(crate) fn without_queues(&self) -> Self {
        let (extra_resources, partitions) = (self.extra_resources.clone(), self.partitions.clone());
        Self { extra_resources, partitions, root: Self::new([]).root, ..*self }
    }

    /// Checks the settings, and works out what each queue inherits.
    pub fn resolve(&self) -> Result<QueueTree, ConfigError> {
        self.check_resources()?;
        self.locality_delay.check()?;
        QueueTree::new(self)
    }

    fn check_resources(&self) -> Result<(), ConfigError> {
        let fail = |key: &str, cause: String| Err(ConfigError { key: key.to_owned(), cause });
        let types = "yarn.resource-types";
        if self.resource_types() > Resource::MAX_TYPES {
            return fail(types, format!("at most {} types are supported, with memory and vcores", Resource::MAX_TYPES));
        }
        if self.calculator == Calculator::Memory && !self.extra_resources.is_empty() {
            return fail(types, "further resource types need the DominantResourceCalculator".into());
        }
        for (index, name) in self.resource_names().enumerate() {
            if self.resource_names().take(index).any(|earlier| earlier == name) {
                return fail(types, format!("{name} is defined twice"));
            }
            let (minimum, maximum) = (self.minimum_allocation[index], self.maximum_allocation[index]);
            let least = i64::from(index <= Resource::VCORES);
            let most = maximum.min(Resource::MAX_AMOUNT);
            if !(least..=most).contains(&minimum) {
                let key = match index {
                    Resource::MEMORY => "yarn.scheduler.minimum-allocation-mb".into(),
                    Resource::VCORES => "yarn.scheduler.minimum-allocation-vcores".into(),
                    _ => format!("{types}.{name}.minimum-allocation"),
                };
                return fail(&key, format!("the minimum of {minimum} must lie from {least} to the maximum of {most}"));
            }
        }
        Ok(())
    }
}

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {cause}")]
#[non_exhaustive]
pub struct ConfigError {
    /// The setting, by its Hadoop name.
    pub key: String,
    /// What is wrong with it.
    pub cause: String,
}

//! The scheduler's settings, built in code or read from Hadoop's files.

mod acl;
mod admission;
mod capacity;
mod creation;
mod error;
pub mod hadoop;
mod managed;
mod mapping;
mod outlook;
mod partitions;
mod placement;
mod preemption;
mod queue;
mod reload;
mod resolved;
mod shares;
mod tree;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Resource;
pub use acl::{Acl, PriorityAcl};
pub use admission::{Admission, Lifetimes, WorkflowPriority};
pub use capacity::{Capacity, Portion};
pub use creation::{AutoCreation, CreationStyle, QueueChange, Template, Templates};
pub use error::{ConfigError, ConfigErrors};
pub use mapping::{Fallback, Mapping, MappingAction, MappingRule, Matcher};
pub use outlook::Outlook;
pub use partitions::{PartitionAccess, PartitionConfig, PartitionRules};
pub use placement::{LocalityDelay, NodeChoice};
pub use preemption::{Preemption, PreemptionMode, PriorityPreemption, VictimChoice, WithinQueue};
pub use queue::{AppOrder, QueueConfig, QueueOrder, QueueState};
pub use reload::Reloaded;
pub use resolved::{Origin, Queue};
pub use shares::{ClusterSize, Share};
pub use tree::QueueTree;

const PREFIX: &str = "yarn.scheduler.capacity.";
const RESOURCE_TYPES: &str = "yarn.resource-types";

/// Hadoop's name for a queue's setting.
fn queue_key(path: &str, setting: &str) -> String {
    format!("{PREFIX}{path}.{setting}")
}

/// How resources are measured against each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Calculator {
    /// Hadoop's `DefaultResourceCalculator`: only memory counts, and every container gets one vcore.
    #[default]
    Memory,
    /// Hadoop's `DominantResourceCalculator`: every type must fit, and the largest share of the cluster ranks.
    Dominant,
}

/// Everything that decides who gets what. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    /// Hadoop's legacy queue mode, in which siblings have capacities of one kind. Without it they may mix freely.
    pub legacy_mode: bool,
    /// Which apps are taken, and how many run at once.
    pub admission: Admission,
    /// Which queue an app goes to.
    pub mapping: Mapping,
    /// The settings of queues that are created on demand under a [`CreationStyle::Flexible`] parent.
    pub templates: Templates,
    /// How often capacity passes from a managed parent's empty leaves to those that wait for it. `None` is never.
    pub redistribution_interval: Option<Duration>,
    /// How often flexibly created queues are checked. One that is empty twice in a row goes. `None` is never.
    pub removal_interval: Option<Duration>,
    /// Whether and how containers are taken back.
    pub preemption: Preemption,
    /// How long an ask holds out for its preferred nodes.
    pub locality_delay: LocalityDelay,
    /// Whether a reservation may be traded for room on another node.
    pub continue_looking: bool,
    /// Whether an allocate call's counts are lowered by the containers that the app has yet to collect.
    pub correct_asks: bool,
    /// Which of the nodes that fit gets a container.
    pub node_choice: NodeChoice,
    /// How long a [gathering](crate::Gathering) may gain no room before it lets go. Its app's gangs then rest for as long,
    /// and the next time it is twice as long. 15 minutes by default; Hadoop has no such setting.
    pub gang_patience: Duration,
    /// Whether there are partitions, and the rules that hold for all of them.
    pub partitions: PartitionRules,
    /// The queue tree.
    pub root: QueueConfig,
    /// The paths of queues that are not in the tree and are marked as stopped. A reload may remove these.
    pub retired: BTreeSet<String>,
}

impl Config {
    /// A configuration with these queues beneath `root`.
    pub fn new(queues: impl IntoIterator<Item = QueueConfig>) -> Self {
        Self {
            calculator: Calculator::default(),
            extra_resources: Vec::new(),
            minimum_allocation: Resource::new(1024, 1),
            maximum_allocation: Resource::UNBOUNDED.with(Resource::MEMORY, 8192).with(Resource::VCORES, 4),
            legacy_mode: true,
            admission: Admission::default(),
            mapping: Mapping::default(),
            templates: Templates::default(),
            redistribution_interval: None,
            removal_interval: None,
            preemption: Preemption::default(),
            locality_delay: LocalityDelay::default(),
            continue_looking: true,
            correct_asks: false,
            node_choice: NodeChoice::default(),
            gang_patience: Duration::from_secs(15 * 60),
            partitions: PartitionRules::default(),
            root: QueueConfig::new("root", Capacity::Percent(100.0)).with_children(queues),
            retired: BTreeSet::new(),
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

    /// Checks the settings, and works out what each queue inherits.
    pub fn resolve(&self) -> Result<QueueTree, ConfigErrors> {
        if self.resource_types() > Resource::MAX_TYPES {
            let cause = format!("at most {} types are supported, with memory and vcores", Resource::MAX_TYPES);
            return Err(ConfigError::new(RESOURCE_TYPES, cause, "list fewer").into());
        }
        let mut errors = Vec::new();
        self.check_resources(&mut errors);
        self.check_intervals(&mut errors);
        self.preemption.check(&mut errors);
        let tree = QueueTree::new(self.clone(), &mut errors)?;
        tree.check_mapping(&mut errors);
        ConfigErrors::or(errors, tree)
    }

    fn check_resources(&self, errors: &mut Vec<ConfigError>) {
        if self.calculator == Calculator::Memory && !self.extra_resources.is_empty() {
            let fix = format!("set {PREFIX}resource-calculator to it");
            errors.push(ConfigError::new(RESOURCE_TYPES, "further types need the DominantResourceCalculator", fix));
        }
        for (index, name) in self.resource_names().enumerate() {
            if self.resource_names().take(index).any(|earlier| earlier == name) {
                errors.push(ConfigError::new(RESOURCE_TYPES, format!("{name} is defined twice"), "list it once"));
            }
            let (minimum, least) = (self.minimum_allocation[index], i64::from(index <= Resource::VCORES));
            let most = self.maximum_allocation[index].min(Resource::MAX_AMOUNT);
            if !(least..=most).contains(&minimum) {
                let key = match index {
                    Resource::MEMORY => "yarn.scheduler.minimum-allocation-mb".into(),
                    Resource::VCORES => "yarn.scheduler.minimum-allocation-vcores".into(),
                    _ => format!("{RESOURCE_TYPES}.{name}.minimum-allocation"),
                };
                let fix = format!("keep it from {least} to the maximum of {most}");
                errors.push(ConfigError::new(key, format!("a minimum of {minimum} is out of range"), fix));
            }
        }
    }

    fn check_intervals(&self, errors: &mut Vec<ConfigError>) {
        if self.locality_delay.offer_interval > LocalityDelay::MAX_INTERVAL {
            let key = format!("{PREFIX}schedule-asynchronously.scheduling-interval-ms");
            errors.push(ConfigError::new(key, "it is over an hour", "lower it"));
        }
        let monitors = [
            (self.preemption.runs().then_some(self.preemption.interval), hadoop::PREEMPTION_INTERVAL),
            (self.redistribution_interval, hadoop::REDISTRIBUTION_INTERVAL),
            (self.removal_interval, hadoop::REMOVAL_INTERVAL),
            (Some(self.gang_patience), "gang_patience"),
        ];
        let too_short = monitors.into_iter().filter(|(interval, _)| interval.is_some_and(|time| time.as_millis() == 0));
        errors.extend(too_short.map(|(_, key)| ConfigError::new(key, "it is under a millisecond", "raise it")));
    }
}

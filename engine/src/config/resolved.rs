//! A queue with what it inherits filled in, and the checks of its own settings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Config, ConfigError, Lifetimes, PartitionAccess, QueueConfig, QueueState, queue_key};
use crate::{Name, Resource};

/// Why a queue is in the tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// The configuration lists it.
    Configured,
    /// It was created under a [`CreationStyle::Managed`](super::CreationStyle::Managed) parent.
    Managed,
    /// It was created under a [`CreationStyle::Flexible`](super::CreationStyle::Flexible) parent.
    Flexible,
    /// A reload has removed it. Its apps keep their containers and get no more, and it goes with the last of them.
    Retired,
}

/// One queue of a [`QueueTree`](super::QueueTree).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Queue {
    /// Its full path, from `root`.
    pub path: Name,
    /// Its parent's index. Root has none.
    pub parent: Option<usize>,
    /// Its children's indices, the largest capacity first.
    pub children: Range<usize>,
    /// Why it is there.
    pub origin: Origin,
    /// The partitions that it may use beside the default one.
    pub access: PartitionAccess,
    /// The partition of asks that name none.
    pub default_partition: Name,
    /// Its largest container.
    pub maximum_allocation: Resource,
    /// How long its apps may live.
    pub lifetimes: Lifetimes,
    /// Whether it is stopped.
    pub stopped: bool,
    /// Whether its containers may be taken when preemption runs.
    pub preemptable: bool,
    /// Whether they may be taken for its other apps, when preemption runs within queues.
    pub preemptable_within: bool,
    /// Its own settings, without the children.
    pub settings: Arc<QueueConfig>,
    pub(super) is_leaf: bool,
    pub(super) inherits_preemption_within: bool,
    pub(super) user_weights: Arc<BTreeMap<String, f32>>,
}

impl Queue {
    /// What root inherits.
    pub(super) fn above_root(config: &Config) -> Self {
        Self {
            path: Name::default(),
            parent: None,
            children: 0..0,
            origin: Origin::Configured,
            access: PartitionAccess::All,
            default_partition: Name::default(),
            maximum_allocation: config.maximum_allocation,
            lifetimes: Lifetimes::default(),
            stopped: false,
            preemptable: true,
            preemptable_within: true,
            settings: Arc::new(QueueConfig::new("", Default::default())),
            is_leaf: false,
            inherits_preemption_within: true,
            user_weights: Arc::default(),
        }
    }

    /// Its child with these settings. `index` is its own, and `None` above root.
    pub(super) fn child(
        &self,
        index: Option<usize>,
        settings: Arc<QueueConfig>,
        is_leaf: bool,
        origin: Origin,
    ) -> Self {
        let (access, default_partition) = self.inherit_partitions(&settings);
        let mut user_weights = Arc::clone(&self.user_weights);
        if !settings.user_weights.is_empty() {
            Arc::make_mut(&mut user_weights).extend(settings.user_weights.clone());
        }
        let preemptable = settings.disable_preemption.map_or(self.preemptable, |disabled| !disabled);
        let within = settings.disable_preemption_within.map_or(self.inherits_preemption_within, |disabled| !disabled);
        Self {
            path: index.map_or("root".into(), |_| smol_str::format_smolstr!("{}.{}", self.path, settings.name)),
            parent: index,
            children: 0..0,
            origin,
            access: if index.is_some() { access } else { PartitionAccess::All },
            default_partition,
            maximum_allocation: settings.maximum_allocation.unwrap_or(self.maximum_allocation),
            lifetimes: self.lifetimes.of_child(&settings, index.is_none()),
            stopped: self.stopped || settings.state == Some(QueueState::Stopped),
            preemptable,
            preemptable_within: preemptable && within,
            settings,
            is_leaf,
            inherits_preemption_within: within,
            user_weights,
        }
    }

    /// Whether it takes apps rather than holding queues.
    pub fn is_leaf(&self) -> bool {
        self.is_leaf
    }

    /// The multiplier of a user's limit here.
    pub fn user_weight(&self, user: &str) -> f32 {
        self.user_weights.get(user).copied().unwrap_or(1.0)
    }

    /// A fault in one of its settings, which is named without the queue's path.
    pub fn error(&self, setting: &str, cause: impl Into<String>, fix: impl Into<String>) -> ConfigError {
        ConfigError::new(queue_key(&self.path, setting), cause, fix)
    }

    pub(super) fn out_of_range<S: AsRef<str>>(
        &self,
        setting: impl FnOnce() -> S,
        value: f32,
        least: f32,
        most: f32,
    ) -> Option<ConfigError> {
        (!(least..=most).contains(&value)).then(|| {
            self.error(
                setting().as_ref(),
                format!("{value} is out of range"),
                format!("keep it from {least} to {most}"),
            )
        })
    }

    pub(super) fn check(&self, parent: Option<&Queue>, config: &Config, errors: &mut Vec<ConfigError>) {
        let settings = &self.settings;
        self.check_capacities(config.legacy_mode, errors);
        self.check_partitions(parent, errors);
        self.check_template(config, errors);
        errors.extend(parent.and_then(|_| self.check_lifetimes()));
        if settings.state == Some(QueueState::Running) && parent.is_some_and(|parent| parent.stopped) {
            errors.push(self.running_under_stopped());
        }
        let inherited = parent.map_or(config.maximum_allocation, |parent| parent.maximum_allocation);
        for (index, name) in config.resource_names().enumerate() {
            let (own, cluster) = (self.maximum_allocation[index], config.maximum_allocation[index]);
            if own > cluster && own != inherited[index] {
                let cause = format!("{name} of {own} exceeds the cluster's {cluster}");
                errors.push(self.error("maximum-allocation", cause, "lower it, or raise the cluster's"));
            }
        }
        if self.is_leaf {
            let percent = settings.minimum_user_limit_percent;
            let numbers = [
                ("minimum-user-limit-percent", percent, 1e6),
                ("user-limit-factor", settings.user_limit_factor.unwrap_or(0.0), 1e12),
                ("maximum-am-resource-percent", settings.master_fraction.unwrap_or(0.0), 1e6),
            ];
            errors.extend(
                numbers.iter().filter_map(|&(name, value, most)| self.out_of_range(|| name, value, -most, most)),
            );
            for (user, &weight) in self.user_weights.iter() {
                let most = (100.0 / percent.min(100.0)).min(1e6);
                errors.extend(self.out_of_range(|| format!("user-settings.{user}.weight"), weight, 0.0, most));
            }
        }
    }

    pub(super) fn running_under_stopped(&self) -> ConfigError {
        self.error("state", "it cannot be RUNNING under a STOPPED parent", "stop it too, or set its parent RUNNING")
    }
}

//! Partitions (node labels): which queues may use them, and how much.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::capacity::setting_in;
use super::{Capacity, ConfigError, Queue, QueueConfig};
use crate::Name;

/// What holds for all partitions. Defaults are Hadoop's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartitionRules {
    /// Whether there may be any beside the default one.
    pub enabled: bool,
    /// Partitions that serve all the asks of apps submitted to them, and no others.
    pub enforced: BTreeSet<Name>,
    /// The partition of every master, whatever its app's.
    pub of_masters: Option<Name>,
    /// Whether masters may borrow room in partitions that are not exclusive.
    pub masters_borrow: bool,
}

/// The partitions that a queue may use beside the default one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PartitionAccess {
    /// Every one.
    All,
    /// These, which its parent must be able to use too.
    Only(Arc<BTreeSet<Name>>),
}

impl PartitionAccess {
    /// Access to these partitions.
    pub fn only(partitions: impl IntoIterator<Item = impl Into<Name>>) -> Self {
        Self::Only(Arc::new(partitions.into_iter().map(Into::into).collect()))
    }

    /// Whether it includes the partition. The default one has the empty name.
    pub fn includes(&self, partition: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(partitions) => partition.is_empty() || partitions.contains(partition),
        }
    }
}

/// A queue's capacities in one partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PartitionConfig {
    /// Its guarantee.
    pub capacity: Capacity,
    /// Its ceiling.
    pub maximum: Capacity,
    /// On a leaf: the fraction that masters may hold. `None` is the leaf's own.
    pub master_fraction: Option<f32>,
}

impl PartitionConfig {
    /// That guarantee, and no lower ceiling than its parent's.
    pub fn new(capacity: Capacity) -> Self {
        Self { capacity, ..Self::default() }
    }
}

impl QueueConfig {
    /// Gives root the whole of every partition that any queue has capacities in.
    pub(super) fn take_all_partitions(&mut self) {
        let mut unvisited: Vec<&Self> = self.children.iter().collect();
        while let Some(queue) = unvisited.pop() {
            unvisited.extend(&queue.children);
            queue.partitions.keys().for_each(|name| _ = self.partitions.entry(name.clone()).or_default());
        }
        for own in self.partitions.values_mut().filter(|own| own.capacity == Capacity::Unset) {
            own.capacity = Capacity::Percent(100.0);
        }
    }
}

impl Queue {
    /// The fraction of it that masters may hold in a partition. `None` is no limit.
    pub fn master_fraction_in(&self, partition: &str) -> Option<f32> {
        self.settings.partitions.get(partition).and_then(|own| own.master_fraction).or(self.settings.master_fraction)
    }

    /// A child's access and default partition.
    pub(super) fn inherit_partitions(&self, child: &QueueConfig) -> (PartitionAccess, Name) {
        let access = child.accessible_partitions.clone().unwrap_or_else(|| self.access.clone());
        let inherited = (access == self.access).then(|| self.default_partition.clone());
        (access, child.default_partition.clone().or(inherited).unwrap_or_default())
    }

    pub(super) fn check_partitions(&self, parent: Option<&Queue>, errors: &mut Vec<ConfigError>) {
        let beyond = parent.and_then(|parent| match self.settings.accessible_partitions.as_ref()? {
            PartitionAccess::All => (parent.access != PartitionAccess::All).then_some("*"),
            PartitionAccess::Only(own) => own.iter().map(Name::as_str).find(|name| !parent.access.includes(name)),
        });
        if let Some(name) = beyond {
            let cause = format!("its parent may not use {name:?}");
            errors.push(self.error("accessible-node-labels", cause, "list it on the parent too, or not here"));
        }
        if self.is_leaf() && !self.access.includes(&self.default_partition) {
            let cause = format!("{:?} is not among its accessible-node-labels", self.default_partition);
            errors.push(self.error("default-node-label-expression", cause, "add it there, or name another"));
        }
        for (name, config) in &self.settings.partitions {
            let setting = || setting_in(name, "maximum-am-resource-percent");
            errors.extend(self.out_of_range(setting, config.master_fraction.unwrap_or(0.0), -1e6, 1e6));
        }
    }
}

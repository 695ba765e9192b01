//! Partitions (node labels): which queues may use them, and how much.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::capacity::{check_capacity, fractions};
use super::{Capacity, ConfigError, Queue, QueueConfig, Share};
use crate::Name;

/// What holds for all partitions. Defaults are Hadoop's.
#[derive(Clone, Debug, Default, PartialEq)]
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
#[derive(Clone, Debug, PartialEq)]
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
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartitionConfig {
    /// Its guarantee.
    pub capacity: Capacity,
    /// Its ceiling, in percent of its parent's.
    pub maximum_percent: f32,
    /// On a leaf: the fraction that masters may hold. `None` is the leaf's own.
    pub master_fraction: Option<f32>,
}

impl PartitionConfig {
    /// That guarantee, and no lower ceiling than its parent's.
    pub fn new(capacity: Capacity) -> Self {
        Self { capacity, maximum_percent: 100.0, master_fraction: None }
    }
}

impl Default for PartitionConfig {
    fn default() -> Self {
        Self::new(Capacity::Percent(0.0))
    }
}

impl Queue {
    /// Its part of a partition. The default one has the empty name.
    pub fn share_in(&self, partition: &str) -> Share {
        match (self.parent, partition) {
            (None, _) => Share::WHOLE,
            (_, "") => self.share,
            _ => self.partition_shares.get(partition).copied().unwrap_or_default(),
        }
    }

    /// The fraction of it that masters may hold in a partition. `None` is no limit.
    pub fn master_fraction_in(&self, partition: &str) -> Option<f32> {
        self.settings.partitions.get(partition).and_then(|own| own.master_fraction).or(self.settings.master_fraction)
    }

    pub(super) fn largest_capacity(&self) -> f32 {
        self.partition_shares.values().map(|share| share.capacity).fold(self.share.capacity, f32::max)
    }

    /// A child's access and default partition.
    pub(super) fn inherit_partitions(&self, child: &QueueConfig) -> (PartitionAccess, Name) {
        let access = child.accessible_partitions.clone().unwrap_or_else(|| self.access.clone());
        let inherited = (access == self.access).then(|| self.default_partition.clone());
        (access, child.default_partition.clone().or(inherited).unwrap_or_default())
    }

    /// Gives root the whole of every partition that any queue has capacities in.
    pub(super) fn take_all_partitions(&mut self, source: &QueueConfig) {
        let mut unvisited = vec![source];
        while let Some(queue) = unvisited.pop() {
            unvisited.extend(&queue.children);
            for name in queue.partitions.keys() {
                let own = self.settings.partitions.entry(name.clone()).or_default();
                own.capacity = Capacity::Percent(100.0);
                self.partition_shares.insert(name.clone(), Share::WHOLE.part(1.0, own.maximum_percent));
            }
        }
    }

    pub(super) fn divide_partitions(&self, children: &mut [Queue]) -> Result<(), ConfigError> {
        for (name, own) in &self.settings.partitions {
            let config = |child: &Queue| child.settings.partitions.get(name).copied();
            let capacities: Vec<_> = children.iter().map(|child| config(child).unwrap_or_default().capacity).collect();
            let share = self.partition_shares.get(name).copied().unwrap_or_default();
            for (child, fraction) in children.iter_mut().zip(fractions(self, name, own.capacity, &capacities)?) {
                if let Some(config) = config(child) {
                    child.partition_shares.insert(name.clone(), share.part(fraction, config.maximum_percent));
                }
            }
        }
        Ok(())
    }

    pub(super) fn check_access(&self, parent: &Queue) -> Result<(), ConfigError> {
        let beyond = match &self.settings.accessible_partitions {
            None => None,
            Some(PartitionAccess::All) => (parent.access != PartitionAccess::All).then_some("*"),
            Some(PartitionAccess::Only(own)) => own.iter().map(Name::as_str).find(|name| !parent.access.includes(name)),
        };
        let fault = |name| self.error("accessible-node-labels", format!("its parent may not use {name:?}"));
        beyond.map(fault).map_or(Ok(()), Err)
    }

    pub(super) fn check_partitions(&self) -> Result<(), ConfigError> {
        if self.is_leaf() && !self.access.includes(&self.default_partition) {
            let cause = format!("{:?} is not among its accessible-node-labels", self.default_partition);
            return Err(self.error("default-node-label-expression", cause));
        }
        for (name, config) in &self.settings.partitions {
            let setting = |setting: &str| format!("accessible-node-labels.{name}.{setting}");
            check_capacity(self, &setting("capacity"), config.capacity)?;
            self.check_within(&setting("maximum-capacity"), config.maximum_percent, 0.0, 100.0)?;
            let masters = config.master_fraction.unwrap_or(0.0);
            self.check_within(&setting("maximum-am-resource-percent"), masters, -1e6, 1e6)?;
        }
        Ok(())
    }
}

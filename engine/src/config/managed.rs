//! A managed parent's template, and the capacity that it hands to its leaves.

use std::sync::Arc;

use super::shares::Scale;
use super::{
    Capacity, ClusterSize, Config, ConfigError, CreationStyle, Origin, Queue, QueueChange, QueueConfig, QueueTree,
    Share,
};
use crate::Resource;

/// How far the leaves of a managed parent may together exceed its fraction.
const ENTITLEMENT_SLACK: f32 = 0.0001;

impl Queue {
    fn managed_template(&self) -> Option<(&Arc<QueueConfig>, bool)> {
        let CreationStyle::Managed { template, strict } = &self.settings.creation.style else { return None };
        Some((template.as_ref()?, *strict))
    }

    pub(super) fn check_template(&self, config: &Config, errors: &mut Vec<ConfigError>) {
        let Some((template, _)) = self.managed_template() else { return };
        let named = QueueConfig { name: "leaf-queue-template".into(), ..QueueConfig::clone(template) };
        let (leaf, mut faults) = (self.child(Some(0), Arc::new(named), true, Origin::Managed), Vec::new());
        leaf.check_capacities(config.legacy_mode, &mut faults);
        if template.capacity.amounts().is_some() && !self.settings.capacity.is_absolute(config.resource_types()) {
            faults.push(leaf.error("capacity", "it is absolute, and its parent is not", "use one kind for both"));
        }
        for name in template.partitions.keys().filter(|name| !self.access.includes(name)) {
            let setting = super::capacity::setting_in(name, "capacity");
            faults.push(leaf.error(&setting, format!("its parent may not use {name:?}"), "list it on the parent"));
        }
        errors.append(&mut faults);
    }
}

/// Gives a managed leaf the template's capacity in a partition, or none.
fn set_entitled(leaf: &mut QueueConfig, template: &QueueConfig, partition: &str, entitled: bool) {
    let Some((&whole, _)) = template.capacities_in(partition) else { return };
    let own = leaf.partitions.get_mut(partition).map_or(&mut leaf.capacity, |own| &mut own.capacity);
    *own = match whole {
        Capacity::Percent(_) if !entitled => Capacity::Percent(0.0),
        Capacity::Absolute(_) if !entitled => Capacity::Absolute(Resource::ZERO),
        _ => whole,
    };
}

impl QueueTree {
    pub(super) fn entitle_new_leaf(
        &self,
        parent: usize,
        leaf: &mut QueueConfig,
        size: &ClusterSize,
    ) -> Result<(), ConfigError> {
        let Some((template, strict)) = self[parent].managed_template() else { return Ok(()) };
        for partition in template.partition_names() {
            let entitled = self[parent].children.clone().filter(|&child| self.is_entitled(child, template, partition));
            let has_room = entitled.count() < self.entitlements(parent, template, partition, size);
            if strict && !has_room && partition.is_empty() {
                let setting = "auto-create-child-queue.fail-on-exceeding-parent-capacity";
                return Err(self[parent].error(setting, "its leaves have all its capacity", "raise its capacity"));
            }
            set_entitled(leaf, template, partition, has_room);
        }
        Ok(())
    }

    fn is_entitled(&self, leaf: usize, template: &QueueConfig, partition: &str) -> bool {
        let whole = template.capacities_in(partition).map(|(capacity, _)| capacity);
        self[leaf].origin == Origin::Managed && whole == Some(self[leaf].capacity_in(partition))
    }

    /// How many leaves of a managed parent can have the template's capacity at once.
    fn entitlements(&self, parent: usize, template: &QueueConfig, partition: &str, size: &ClusterSize) -> usize {
        let Some((capacity, _)) = template.capacities_in(partition) else { return 0 };
        let part = match capacity.amounts().zip(self[parent].capacity_in(partition).amounts()) {
            Some((own, whole)) => Scale::new(&self.config, &size.whole()).divide(&own, &whole),
            None => capacity.fraction(),
        };
        let Share { fraction, .. } = self.shares(partition, size)[parent];
        ((fraction + ENTITLEMENT_SLACK) / (part * fraction)) as usize
    }

    /// Takes the capacity of managed leaves that have no apps, and gives it to those that wait, the oldest app first.
    /// `oldest_app` ranks a leaf that has any. With `afresh`, no leaf keeps its capacity for having had it.
    pub(crate) fn redistribution(
        &self,
        size: &ClusterSize,
        oldest_app: &dyn Fn(usize) -> Option<u64>,
        afresh: bool,
    ) -> Vec<QueueChange> {
        let mut changes = Vec::new();
        for (parent, queue) in self.queues.iter().enumerate().filter(|_| self.config.legacy_mode) {
            let Some((template, _)) = queue.managed_template() else { continue };
            let managed = queue.children.clone().filter(|&leaf| self[leaf].origin == Origin::Managed);
            let mut leaves: Vec<_> =
                managed.map(|leaf| (leaf, oldest_app(leaf), Arc::clone(&self[leaf].settings))).collect();
            for partition in template.partition_names() {
                let room = self.entitlements(parent, template, partition, size);
                let has_it = |leaf: usize| self.is_entitled(leaf, template, partition);
                leaves.sort_by_key(|&(leaf, oldest, _)| (oldest.is_none(), afresh || !has_it(leaf), oldest));
                for (rank, (leaf, oldest, settings)) in leaves.iter_mut().enumerate() {
                    let gets_it = oldest.is_some() && (rank < room || (has_it(*leaf) && !afresh));
                    if gets_it != has_it(*leaf) {
                        set_entitled(Arc::make_mut(settings), template, partition, gets_it);
                    }
                }
            }
            let changed = leaves.into_iter().filter(|(leaf, _, settings)| *settings != self[*leaf].settings);
            changes.extend(
                changed.map(|(leaf, _, settings)| QueueChange::Set { path: self[leaf].path.clone(), settings }),
            );
        }
        changes
    }
}

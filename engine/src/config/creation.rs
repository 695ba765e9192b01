//! Queues that are created on demand, and the capacity that a managed parent hands out.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::shares::Scale;
use super::{Capacity, ClusterSize, Config, ConfigError, Origin, Queue, QueueConfig, QueueTree, Share, queue_key};
use crate::{Name, Refusal, Resource};

/// How far the leaves of a managed parent may together exceed its fraction.
const ENTITLEMENT_SLACK: f32 = 0.0001;

/// Whether and how a parent creates queues.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum CreationStyle {
    /// It does not.
    #[default]
    Off,
    /// Hadoop's legacy style: leaves only, and only for placement rules. Each gets the template's capacity if the parent
    /// has that much left, and else none.
    Managed {
        /// The settings of each leaf. `None` stands for a template that is invalid, with which none is created.
        template: Option<Arc<QueueConfig>>,
        /// Whether a leaf that would get no capacity is refused instead.
        strict: bool,
    },
    /// Leaves and parents, from [`Config::templates`], for rules and for apps that name them.
    Flexible,
}

/// A queue's part in creating queues. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AutoCreation {
    /// Whether and how it creates them.
    pub style: CreationStyle,
    /// It creates none once it has this many children.
    pub maximum_children: u32,
    /// On a configured parent: the levels that may be created beneath it.
    pub maximum_depth: u32,
    /// On a flexibly created queue: whether it may be removed once it is empty.
    pub removable: bool,
}

impl Default for AutoCreation {
    fn default() -> Self {
        Self { style: CreationStyle::Off, maximum_children: 1000, maximum_depth: 2, removable: true }
    }
}

/// The settings of flexibly created queues. `None` stands for settings that are invalid, with which none is created.
#[derive(Clone, Debug, PartialEq)]
pub struct Template {
    /// Those of a leaf.
    pub leaf: Option<Arc<QueueConfig>>,
    /// Those of a parent.
    pub parent: Option<Arc<QueueConfig>>,
}

impl Default for Template {
    /// A weight of 1, and no limit on a leaf's users or masters short of the leaf's own.
    fn default() -> Self {
        let parent = QueueConfig::new("", Capacity::Weight(1.0));
        let leaf = QueueConfig { user_limit_factor: None, master_fraction: Some(1.0), ..parent.clone() };
        Self { leaf: Some(Arc::new(leaf)), parent: Some(Arc::new(parent)) }
    }
}

/// Which template a flexibly created queue gets: the first of these that has one for it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Templates {
    /// By its own full path.
    pub of_queue: BTreeMap<String, Template>,
    /// By its parent's, whose last parts may be `*`. The fewest stars win.
    pub under_parent: BTreeMap<String, Template>,
    /// For all others.
    pub default: Template,
}

/// A path, and then the same with more and more of its last parts as `*`.
pub(super) fn with_wildcards(path: &str) -> impl Iterator<Item = String> {
    let parts: Vec<&str> = path.split('.').collect();
    (0..parts.len()).map(move |stars| parts[..parts.len() - stars].join(".") + &".*".repeat(stars))
}

impl Templates {
    fn settings_for(&self, parent: &str, name: &str, is_leaf: bool) -> Option<QueueConfig> {
        let of_parent = || with_wildcards(parent).find_map(|pattern| self.under_parent.get(&pattern));
        let template = self.of_queue.get(&format!("{parent}.{name}")).or_else(of_parent).unwrap_or(&self.default);
        let mut settings = QueueConfig::clone(if is_leaf { &template.leaf } else { &template.parent }.as_ref()?);
        settings.creation.style = if is_leaf { CreationStyle::Off } else { CreationStyle::Flexible };
        Some(settings)
    }
}

/// A change to the queues other than a reload.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum QueueChange {
    /// A queue was created, or a managed leaf has gained or lost its capacity.
    Set {
        /// Its full path.
        path: Name,
        /// Its settings.
        settings: Arc<QueueConfig>,
    },
    /// The queue with this full path was removed.
    Removed(Name),
}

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

    /// The settings that it would give a new child, with all the capacity that it may hand out.
    pub(super) fn settings_of_child(
        &self,
        config: &Config,
        name: &str,
        is_leaf: bool,
    ) -> Result<QueueConfig, ConfigError> {
        let settings = match &self.settings.creation.style {
            CreationStyle::Managed { template, .. } => template.as_deref().cloned(),
            _ => config.templates.settings_for(&self.path, name, is_leaf),
        };
        let invalid = || self.error("queues", "its template is invalid", "correct what was reported on loading");
        settings.map(|settings| QueueConfig { name: name.into(), children: Vec::new(), ..settings }).ok_or_else(invalid)
    }

    pub(super) fn created_child(&self, index: usize, settings: Arc<QueueConfig>) -> Self {
        let is_managed = matches!(self.settings.creation.style, CreationStyle::Managed { .. });
        let (is_leaf, origin) = (settings.is_leaf(), if is_managed { Origin::Managed } else { Origin::Flexible });
        self.child(Some(index), settings, is_leaf, origin)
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
    /// The tree after these changes, which an engine has reported of this one.
    #[must_use]
    pub fn changed(&self, changes: &[QueueChange]) -> Self {
        let (mut queues, places) = self.unarranged();
        for change in changes {
            let (QueueChange::Set { path, .. } | QueueChange::Removed(path)) = change;
            let place_of = |path: &str| {
                let created = || (places.len()..queues.len()).find(|&new| queues[new].path == path);
                self.find(path).ok().map(|queue| places[queue]).or_else(created)
            };
            let (own, parent) = (place_of(path), path.rsplit_once('.').and_then(|(parent, _)| place_of(parent)));
            match (change, own, parent) {
                (QueueChange::Removed(_), Some(own), _) => queues[own].parent = None,
                (QueueChange::Set { settings, .. }, Some(own), _) => queues[own].settings = Arc::clone(settings),
                (QueueChange::Set { settings, .. }, None, Some(parent)) => {
                    queues.push(queues[parent].created_child(parent, Arc::clone(settings)));
                }
                _ => {}
            }
        }
        Self::arrange(Arc::clone(&self.config), queues)
    }

    /// The full path of a leaf that does not exist, and what would create it.
    pub(crate) fn creation_of(&self, path: &str, size: &ClusterSize) -> Result<(String, Vec<QueueChange>), Refusal> {
        let path = self.full_path(path).map_err(|_| Refusal::UnknownQueue)?;
        let index = self.nearest_existing(&path);
        let names: Vec<&str> = path[self[index].path.len()..].split('.').skip(1).collect();
        match self[index].settings.creation.style {
            // It was named from its parent's short name, and exists by now.
            _ if names.is_empty() && self[index].origin == Origin::Flexible => return Ok((path, Vec::new())),
            CreationStyle::Flexible => {}
            CreationStyle::Managed { .. } if names.len() == 1 => {}
            _ => return Err(Refusal::UnknownQueue),
        }
        let changes = self.create(index, &names, size).map_err(|error| Refusal::CannotCreateQueue(Arc::new(error)))?;
        Ok((path, changes))
    }

    fn create(&self, index: usize, names: &[&str], size: &ClusterSize) -> Result<Vec<QueueChange>, ConfigError> {
        let (config, mut parent, mut changes) = (&self.config, self[index].clone(), Vec::new());
        let is_managed = parent.settings.creation.style != CreationStyle::Flexible;
        let style = if is_managed { "auto-create-child-queue" } else { "auto-queue-creation-v2" };
        let created = self.lineage(index).take_while(|&queue| self[queue].origin == Origin::Flexible).count();
        let configured = &self[self.lineage(index).nth(created).unwrap_or(0)];
        if !is_managed && created + names.len() > configured.settings.creation.maximum_depth as usize {
            let cause = format!("the queue would be {} levels beneath it", created + names.len());
            return Err(configured.error(&format!("{style}.maximum-queue-depth"), cause, "raise the limit"));
        }
        if !is_managed && config.legacy_mode && !self.takes_weights(index) {
            return Err(parent.error(
                "queues",
                "in legacy mode, a created queue's siblings need weights",
                "use weights",
            ));
        }
        for (level, name) in (1..).zip(names) {
            let children = parent.children.len();
            Self::check_size(
                &parent.path,
                self.lineage(index).count() + level - 1,
                children + 1,
                self.queues.len() + level,
            )?;
            Self::check_name(&parent.path, name)?;
            if children >= parent.settings.creation.maximum_children as usize {
                let cause = format!("it has {children} children already");
                return Err(parent.error(&format!("{style}.max-queues"), cause, "raise the limit"));
            }
            let mut settings = parent.settings_of_child(config, name, level == names.len())?;
            if is_managed && config.legacy_mode {
                self.entitle_new_leaf(index, &mut settings, size)?;
            } else if config.legacy_mode && !matches!(settings.capacity, Capacity::Weight(_)) {
                let key = queue_key(&parent.path, "auto-queue-creation-v2.template.capacity");
                return Err(ConfigError::new(
                    key,
                    "in legacy mode, a created queue needs a weight",
                    "write one, as in 2w",
                ));
            }
            let (child, mut errors) = (parent.created_child(index, Arc::new(settings)), Vec::new());
            child.check(Some(&parent), config, &mut errors);
            errors.into_iter().next().map_or(Ok(()), Err)?;
            changes.push(QueueChange::Set { path: child.path.clone(), settings: Arc::clone(&child.settings) });
            parent = child;
        }
        Ok(changes)
    }

    fn entitle_new_leaf(&self, parent: usize, leaf: &mut QueueConfig, size: &ClusterSize) -> Result<(), ConfigError> {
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

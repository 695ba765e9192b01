//! Queues that are created on demand.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Capacity, ClusterSize, Config, ConfigError, Origin, Queue, QueueConfig, QueueTree, queue_key};
use crate::{Name, Refusal};

/// Whether and how a parent creates queues.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
}

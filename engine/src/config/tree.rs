//! The queue tree, validated and flattened, with inherited settings filled in.

use std::collections::BTreeMap;
use std::ops::{Index, Range};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::capacity::{check_capacity, fractions};
use super::hadoop::queue_key;
use super::{Config, ConfigError, PartitionAccess, QueueConfig, Share};
use crate::{Name, Refusal, Resource};

/// One queue of a [`QueueTree`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Queue {
    /// Its full path, from `root`.
    pub path: String,
    /// Its parent's index. Root has none.
    pub parent: Option<usize>,
    /// Its children's indices, in the order that breaks ties between them in the default partition.
    pub children: Range<usize>,
    /// Its part of the default partition.
    pub share: Share,
    /// The partitions that it may use beside the default one.
    pub access: PartitionAccess,
    /// The partition of asks that name none.
    pub default_partition: Name,
    /// Its largest container.
    pub maximum_allocation: Resource,
    /// Its most unfinished apps.
    pub maximum_applications: u32,
    /// Whether it or a queue above it is stopped.
    pub stopped: bool,
    /// Its own settings, without the children.
    pub settings: QueueConfig,
    /// Its place among its siblings in the configuration.
    pub(crate) listed_at: usize,
    user_weights: Arc<BTreeMap<String, f32>>,
    pub(super) partition_shares: BTreeMap<Name, Share>,
}

impl Queue {
    /// Whether it takes apps rather than holding queues.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// The multiplier of a user's limit here.
    pub fn user_weight(&self, user: &str) -> f32 {
        self.user_weights.get(user).copied().unwrap_or(1.0)
    }

    /// The most unfinished apps that one user may have here.
    pub fn maximum_applications_per_user(&self) -> u32 {
        let all = self.maximum_applications;
        let of_one = |factor| all as f32 * (self.settings.minimum_user_limit_percent / 100.0) * factor;
        self.settings.user_limit_factor.map_or(all, |factor| all.min(of_one(factor) as u32))
    }

    pub(super) fn error(&self, setting: &str, cause: String) -> ConfigError {
        ConfigError { key: queue_key(&self.path, setting), cause }
    }

    pub(super) fn check_within(&self, setting: &str, value: f32, least: f32, most: f32) -> Result<(), ConfigError> {
        match (least..=most).contains(&value) {
            true => Ok(()),
            false => Err(self.error(setting, format!("{value} must lie from {least} to {most}"))),
        }
    }

    fn check_settings(&self, config: &Config) -> Result<(), ConfigError> {
        let settings = &self.settings;
        let within = |setting: &str, value, least, most| self.check_within(setting, value, least, most);
        check_capacity(self, "capacity", settings.capacity)?;
        self.check_partitions()?;
        within("maximum-capacity", settings.maximum_percent, 0.0, 1e6)?;
        for (index, name) in config.resource_names().enumerate() {
            let (own, cluster) = (self.maximum_allocation[index], config.maximum_allocation[index]);
            if own > cluster {
                return Err(
                    self.error("maximum-allocation", format!("{name} of {own} exceeds the cluster's {cluster}"))
                );
            }
        }
        if self.is_leaf() {
            let percent = settings.minimum_user_limit_percent;
            within("minimum-user-limit-percent", percent, 0.0, 100.0)?;
            within("user-limit-factor", settings.user_limit_factor.unwrap_or(0.0), 0.0, 1e12)?;
            within("maximum-am-resource-percent", settings.master_fraction.unwrap_or(0.0), -1e6, 1e6)?;
            for (user, &weight) in self.user_weights.iter() {
                within(&format!("user-settings.{user}.weight"), weight, 0.0, (100.0 / percent).min(1e6))?;
            }
        }
        Ok(())
    }

    fn check_names(&self, children: &[QueueConfig]) -> Result<(), ConfigError> {
        let mut seen = HashSet::default();
        for QueueConfig { name, .. } in children {
            if name.is_empty() || name.contains('.') || name.len() > QueueTree::MAX_NAME_BYTES {
                let most = QueueTree::MAX_NAME_BYTES;
                return Err(self.error("queues", format!("the name {name:?} must have 1 to {most} bytes and no dot")));
            }
            if !seen.insert(name) {
                return Err(self.error("queues", format!("{name} is listed twice")));
            }
        }
        Ok(())
    }

    fn child(&self, index: usize, source: &QueueConfig, fraction: f32) -> Self {
        let (access, default_partition) = self.inherit_partitions(source);
        let mut user_weights = Arc::clone(&self.user_weights);
        if !source.user_weights.is_empty() {
            Arc::make_mut(&mut user_weights).extend(source.user_weights.clone());
        }
        Self {
            path: format!("{}.{}", self.path, source.name),
            parent: Some(index),
            children: 0..source.children.len(),
            share: self.share.part(fraction, source.maximum_percent),
            access,
            default_partition,
            maximum_allocation: source.maximum_allocation.unwrap_or(self.maximum_allocation),
            maximum_applications: 0,
            stopped: source.stopped || self.stopped,
            settings: without_children(source),
            user_weights,
            listed_at: 0,
            partition_shares: BTreeMap::new(),
        }
    }
}

fn without_children(source: &QueueConfig) -> QueueConfig {
    QueueConfig {
        name: source.name.clone(),
        user_weights: source.user_weights.clone(),
        accessible_partitions: source.accessible_partitions.clone(),
        default_partition: source.default_partition.clone(),
        partitions: source.partitions.clone(),
        children: Vec::new(),
        ..*source
    }
}

/// Every queue of a valid [`Config`]. Root is at index 0, and parents come before their children.
#[derive(Clone, Debug)]
pub struct QueueTree {
    queues: Vec<Queue>,
    /// Full paths and short names. A short name that several queues have maps to `None`.
    by_name: HashMap<String, Option<usize>>,
}

impl QueueTree {
    /// The most levels beneath root.
    pub const MAX_DEPTH: usize = 200;
    /// The most children of one parent.
    pub const MAX_CHILDREN: usize = 1 << 15;
    /// The most queues in all.
    pub const MAX_QUEUES: usize = 100_000;
    /// The longest name of a queue.
    pub const MAX_NAME_BYTES: usize = 255;
    /// The longest full path of a parent.
    pub const MAX_PATH_BYTES: usize = 2048;

    pub(super) fn new(config: &Config) -> Result<Self, ConfigError> {
        let source = &config.root;
        let mut root = Queue {
            path: "root".into(),
            parent: None,
            children: 0..source.children.len(),
            share: Share::WHOLE.part(1.0, source.maximum_percent),
            access: PartitionAccess::All,
            default_partition: source.default_partition.clone().unwrap_or_default(),
            maximum_allocation: source.maximum_allocation.unwrap_or(config.maximum_allocation),
            maximum_applications: config.maximum_applications,
            stopped: source.stopped,
            settings: without_children(source),
            user_weights: Arc::new(source.user_weights.clone()),
            listed_at: 0,
            partition_shares: BTreeMap::new(),
        };
        if root.is_leaf() {
            return Err(root.error("queues", "root needs at least one queue beneath it".into()));
        }
        root.check_settings(config)?;
        root.take_all_partitions(source);
        let mut queues = vec![root];
        let mut sources = vec![(source, 0)];
        let mut index = 0;
        while let Some(&(source, depth)) = sources.get(index) {
            if !source.children.is_empty() {
                let parent = &queues[index];
                Self::check_size(&parent.path, depth + 1, source.children.len(), queues.len() + source.children.len())?;
                parent.check_names(&source.children)?;
                for child in &source.children {
                    // A child's own fault explains more than the sum that it spoils.
                    let child = parent.child(index, child, 0.0);
                    child.check_access(parent)?;
                    child.check_settings(config)?;
                }
                let capacities: Vec<_> = source.children.iter().map(|child| child.capacity).collect();
                let fractions = fractions(parent, "", source.capacity, &capacities)?;
                let child = |(child, fraction)| parent.child(index, child, fraction);
                let mut children: Vec<_> = source.children.iter().zip(fractions).map(child).collect();
                parent.divide_partitions(&mut children)?;
                for (listed_at, child) in children.iter_mut().enumerate() {
                    child.listed_at = listed_at;
                    let share = (config.maximum_applications as f32 * child.largest_capacity()) as u32;
                    child.maximum_applications = child.settings.maximum_applications.unwrap_or(share);
                }
                queues[index].children = queues.len()..queues.len() + children.len();
                children.sort_by(|a, b| b.share.capacity.total_cmp(&a.share.capacity));
                sources.extend(children.iter().map(|child| (&source.children[child.listed_at], depth + 1)));
                queues.append(&mut children);
            }
            index += 1;
        }
        // Root's own maximum scales its children's, but root itself may have everything.
        queues[0].share = Share::WHOLE;
        let mut by_name = HashMap::default();
        for (index, queue) in queues.iter().enumerate() {
            by_name.entry(queue.settings.name.clone()).and_modify(|found| *found = None).or_insert(Some(index));
        }
        by_name.extend(queues.iter().enumerate().map(|(index, queue)| (queue.path.clone(), Some(index))));
        Ok(Self { queues, by_name })
    }

    /// Refuses a parent whose children would pass a limit of the tree's size.
    pub(super) fn check_size(parent: &str, depth: usize, children: usize, queues: usize) -> Result<(), ConfigError> {
        let limits = [
            (depth, Self::MAX_DEPTH, "levels beneath root"),
            (children, Self::MAX_CHILDREN, "children of one queue"),
            (queues, Self::MAX_QUEUES, "queues"),
            (parent.len(), Self::MAX_PATH_BYTES, "bytes in a parent's path"),
        ];
        match limits.into_iter().find(|&(found, most, _)| found > most) {
            Some((_, most, what)) => Err(ConfigError {
                key: queue_key(parent, "queues"),
                cause: format!("at most {most} {what} are supported"),
            }),
            None => Ok(()),
        }
    }

    /// All queues, by index.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// The index of the leaf with this full path or unambiguous short name.
    pub fn find_leaf(&self, name: &str) -> Result<usize, Refusal> {
        let index = self.by_name.get(name).ok_or(Refusal::UnknownQueue)?.ok_or(Refusal::AmbiguousQueue)?;
        if self.queues[index].is_leaf() { Ok(index) } else { Err(Refusal::NotALeaf) }
    }

    /// A queue's index, then its parent's, and so on up to root's.
    pub fn lineage(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&queue| self.queues[queue].parent)
    }
}

impl Index<usize> for QueueTree {
    type Output = Queue;

    fn index(&self, index: usize) -> &Queue {
        &self.queues[index]
    }
}

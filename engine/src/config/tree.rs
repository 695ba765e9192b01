//! The queue tree, validated and flattened, with inherited settings filled in.

use std::collections::BTreeMap;
use std::ops::{Index, Range};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::hadoop::queue_key;
use super::{Capacity, Config, ConfigError, QueueConfig};
use crate::{Refusal, Resource};

/// How far siblings' fractions may be from adding up to 0 or 1.
const SUM_TOLERANCE: f32 = 0.0005;
const MAX_WEIGHT: f32 = 10_000.0;

/// One queue of a [`QueueTree`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Queue {
    /// Its full path, from `root`.
    pub path: String,
    /// Its parent's index. Root has none.
    pub parent: Option<usize>,
    /// Its children's indices, in the order that breaks ties between them.
    pub children: Range<usize>,
    /// Its guarantee as a fraction of the cluster.
    pub absolute_capacity: f32,
    /// Its ceiling as a fraction of the cluster.
    pub absolute_maximum: f32,
    /// Its largest container.
    pub maximum_allocation: Resource,
    /// Its most unfinished apps.
    pub maximum_applications: u32,
    /// Whether it or a queue above it is stopped.
    pub stopped: bool,
    /// Its own settings, without the children.
    pub settings: QueueConfig,
    user_weights: Arc<BTreeMap<String, f32>>,
}

impl Queue {
    /// Whether it takes apps rather than holding queues.
    pub fn is_leaf(&self) -> bool {
        self.children.is_empty()
    }

    /// What it is guaranteed in a cluster of this size.
    pub fn guarantee(&self, cluster: &Resource) -> Resource {
        part(cluster, self.absolute_capacity)
    }

    /// The most that it may use in a cluster of this size.
    pub fn maximum(&self, cluster: &Resource) -> Resource {
        part(cluster, self.absolute_maximum)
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

    fn error(&self, setting: &str, cause: String) -> ConfigError {
        ConfigError { key: queue_key(&self.path, setting), cause }
    }

    fn check_settings(&self, config: &Config) -> Result<(), ConfigError> {
        let settings = &self.settings;
        let within = |setting: &str, value: f32, least: f32, most: f32| match (least..=most).contains(&value) {
            true => Ok(()),
            false => Err(self.error(setting, format!("{value} must lie from {least} to {most}"))),
        };
        match settings.capacity {
            Capacity::Percent(percent) => within("capacity", percent, 0.0, 100.0)?,
            Capacity::Weight(weight) => within("capacity", weight, 0.0, MAX_WEIGHT)?,
        }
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

    /// Each child's fraction of this queue's guarantee.
    fn fractions(&self, children: &[QueueConfig]) -> Result<Vec<f32>, ConfigError> {
        let fail = |cause: String| Err(self.error("queues", cause));
        let amount = |child: &QueueConfig| match child.capacity {
            Capacity::Percent(percent) => percent / 100.0,
            Capacity::Weight(weight) => weight,
        };
        let sum: f32 = children.iter().map(amount).sum();
        if children.iter().any(|child| matches!(child.capacity, Capacity::Weight(_))) {
            if children.iter().any(|child| matches!(child.capacity, Capacity::Percent(percent) if percent != 0.0)) {
                return fail(
                    "the children mix weights and percentages; Heddle does not honour that yet, in either queue mode"
                        .into(),
                );
            }
            return Ok(children.iter().map(|child| if sum > 0.0 { amount(child) / sum } else { 0.0 }).collect());
        }
        let own = match self.settings.capacity {
            Capacity::Percent(percent) if !self.settings.allow_zero_capacity_sum => Some(percent / 100.0),
            _ => None,
        };
        if (1.0 - sum).abs() <= SUM_TOLERANCE {
            if own == Some(0.0) {
                return fail("the children have capacities, but the queue itself has none".into());
            }
        } else if sum.abs() > SUM_TOLERANCE || own.is_some_and(|own| own > SUM_TOLERANCE) {
            return fail(format!("the children's capacities add up to {:.2}%, not 100%", sum * 100.0));
        }
        Ok(children.iter().map(amount).collect())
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

    fn child(&self, index: usize, source: &QueueConfig, fraction: f32, cluster_applications: u32) -> Self {
        let absolute_capacity = fraction * self.absolute_capacity;
        let mut user_weights = Arc::clone(&self.user_weights);
        if !source.user_weights.is_empty() {
            Arc::make_mut(&mut user_weights).extend(source.user_weights.clone());
        }
        let share_of_applications = (cluster_applications as f32 * absolute_capacity) as u32;
        Self {
            path: format!("{}.{}", self.path, source.name),
            parent: Some(index),
            children: 0..source.children.len(),
            absolute_capacity,
            absolute_maximum: source.maximum_percent / 100.0 * self.absolute_maximum,
            maximum_allocation: source.maximum_allocation.unwrap_or(self.maximum_allocation),
            maximum_applications: source.maximum_applications.unwrap_or(share_of_applications),
            stopped: source.stopped || self.stopped,
            settings: without_children(source),
            user_weights,
        }
    }
}

fn part(whole: &Resource, fraction: f32) -> Resource {
    // Far above any cluster, and low enough that sums of limits cannot overflow.
    const CEILING: f64 = (1u64 << 60) as f64;
    Resource::from_fn(|i| (whole[i] as f64 * f64::from(fraction)).min(CEILING) as i64)
}

fn without_children(source: &QueueConfig) -> QueueConfig {
    QueueConfig {
        name: source.name.clone(),
        user_weights: source.user_weights.clone(),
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
        let root = Queue {
            path: "root".into(),
            parent: None,
            children: 0..source.children.len(),
            absolute_capacity: 1.0,
            absolute_maximum: source.maximum_percent / 100.0,
            maximum_allocation: source.maximum_allocation.unwrap_or(config.maximum_allocation),
            maximum_applications: config.maximum_applications,
            stopped: source.stopped,
            settings: without_children(source),
            user_weights: Arc::new(source.user_weights.clone()),
        };
        if root.is_leaf() {
            return Err(root.error("queues", "root needs at least one queue beneath it".into()));
        }
        root.check_settings(config)?;
        let mut queues = vec![root];
        let mut sources = vec![(source, 0)];
        let mut index = 0;
        while let Some(&(source, depth)) = sources.get(index) {
            if !source.children.is_empty() {
                let parent = &queues[index];
                Self::check_size(&parent.path, depth + 1, source.children.len(), queues.len() + source.children.len())?;
                parent.check_names(&source.children)?;
                let mut children = Vec::new();
                for child in &source.children {
                    // A child's own fault explains more than the sum that it spoils.
                    parent.child(index, child, 0.0, 0).check_settings(config)?;
                }
                for (child, fraction) in source.children.iter().zip(parent.fractions(&source.children)?) {
                    children.push((parent.child(index, child, fraction, config.maximum_applications), child));
                }
                children.sort_by(|a, b| b.0.absolute_capacity.total_cmp(&a.0.absolute_capacity));
                queues[index].children = queues.len()..queues.len() + children.len();
                for (queue, child) in children {
                    queues.push(queue);
                    sources.push((child, depth + 1));
                }
            }
            index += 1;
        }
        queues[0].absolute_maximum = 1.0;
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

//! How many apps are taken, how many run at once, and how long they live.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ClusterSize, ConfigError, Queue, QueueConfig, QueueTree};
use crate::{Name, Resource};

/// What holds for the apps of all queues. Defaults are Hadoop's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admission {
    /// The most unfinished apps in the cluster.
    pub maximum_applications: u32,
    /// The most in each leaf that sets none, in place of its share of the cluster's. An absolute leaf gets its share of this.
    pub applications_per_leaf: Option<u32>,
    /// The most apps of one user that run at once, in all queues together.
    pub parallel_apps_per_user: u32,
    /// The same for particular users.
    pub parallel_apps_of_user: BTreeMap<String, u32>,
    /// Whether the queues' ACLs are enforced.
    pub check_acls: bool,
    /// Higher app priorities are lowered to this.
    pub maximum_priority: i32,
    /// Priorities that replace what apps request.
    pub workflow_priorities: Vec<WorkflowPriority>,
    /// What the tag that names an app's workflow starts with.
    pub workflow_tag_prefix: String,
    /// Whether an app is ended when its lifetime is over.
    pub enforce_lifetimes: bool,
}

impl Default for Admission {
    fn default() -> Self {
        Self {
            maximum_applications: 10_000,
            applications_per_leaf: None,
            parallel_apps_per_user: u32::MAX,
            parallel_apps_of_user: BTreeMap::new(),
            check_acls: false,
            maximum_priority: 0,
            workflow_priorities: Vec::new(),
            workflow_tag_prefix: "workflowid:".into(),
            enforce_lifetimes: true,
        }
    }
}

impl Admission {
    /// The most apps of this user that run at once.
    pub fn parallel_apps_of(&self, user: &str) -> u32 {
        self.parallel_apps_of_user.get(user).copied().unwrap_or(self.parallel_apps_per_user)
    }
}

/// The priority of one workflow's apps in and beneath a queue other than root.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkflowPriority {
    /// The workflow, in lower case.
    pub workflow: String,
    /// The queue's full path.
    pub queue: String,
    /// The priority, which is capped and checked as if the app had requested it.
    pub priority: i32,
}

/// A queue's bounds on the lives of its apps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lifetimes {
    // Zero is no limit, and so is `None`, which Hadoop orders below it.
    maximum: Option<Duration>,
    default: Option<Duration>,
    default_is_set: bool,
}

impl Lifetimes {
    pub(super) fn of_child(self, child: &QueueConfig, is_root: bool) -> Self {
        let maximum = child.maximum_lifetime.or(self.maximum);
        let inherited = if self.default_is_set { self.default.min(maximum) } else { maximum };
        let default = child.default_lifetime.or(inherited).filter(|default| !default.is_zero()).or(maximum);
        Self {
            maximum,
            default: if is_root { child.default_lifetime } else { default },
            default_is_set: self.default_is_set || child.default_lifetime.is_some(),
        }
    }

    /// How long an app that requests this may live. `None` is for ever.
    pub fn granted(&self, requested: Option<Duration>) -> Option<Duration> {
        let limit = |time: Option<Duration>| time.filter(|time| !time.is_zero());
        let capped = |requested: Duration| limit(self.maximum).map_or(requested, |maximum| maximum.min(requested));
        limit(requested).map(capped).or(limit(self.default))
    }
}

impl Queue {
    pub(super) fn check_lifetimes(&self) -> Option<ConfigError> {
        let (default, maximum) = (self.lifetimes.default?, self.lifetimes.maximum?);
        (!maximum.is_zero() && default > maximum).then(|| {
            let cause = format!("{} s is above the maximum lifetime of {} s", default.as_secs(), maximum.as_secs());
            self.error("default-application-lifetime", cause, "lower it, or raise maximum-application-lifetime")
        })
    }

    /// The most unfinished apps of one user, in a leaf that takes `of_leaf` in all.
    pub fn applications_per_user(&self, of_leaf: u32) -> u32 {
        let of_one = |factor| of_leaf as f32 * (self.settings.minimum_user_limit_percent / 100.0) * factor;
        self.settings.user_limit_factor.map_or(of_leaf, |factor| of_leaf.min(of_one(factor) as u32))
    }
}

impl QueueTree {
    /// The most unfinished apps of each leaf, by index.
    pub fn application_limits(&self, size: &ClusterSize) -> Vec<u32> {
        let (config, mut largest) = (&self.config, vec![0.0f32; self.queues.len()]);
        for partition in self[0].settings.partition_names() {
            let shares = self.shares(partition, size);
            largest.iter_mut().zip(shares).for_each(|(largest, share)| *largest = largest.max(share.fraction));
        }
        let (of_cluster, per_leaf) = (config.admission.maximum_applications, config.admission.applications_per_leaf);
        let base = per_leaf.map_or(of_cluster, |per_leaf| per_leaf.min(of_cluster));
        let has_no_shares_yet = !config.legacy_mode && size.whole() == Resource::ZERO;
        let limit = |(queue, fraction): (&Queue, f32)| {
            let is_absolute = queue.settings.capacity.is_absolute(config.resource_types());
            let is_whole = has_no_shares_yet || (per_leaf.is_some() && !is_absolute);
            queue.settings.maximum_applications.unwrap_or(if is_whole { base } else { (base as f32 * fraction) as u32 })
        };
        self.queues.iter().zip(largest).map(limit).collect()
    }

    /// The priority that an app's workflow has in a leaf, if it is given one.
    pub(crate) fn workflow_priority(&self, leaf: usize, tags: &[Name]) -> Option<i32> {
        let admission = &self.config.admission;
        let workflow =
            tags.iter().rev().find_map(|tag| tag.trim_ascii().strip_prefix(&admission.workflow_tag_prefix))?;
        self.lineage(leaf).filter(|&queue| queue != 0).find_map(|queue| {
            let is_own = |mapped: &&WorkflowPriority| mapped.workflow == workflow && mapped.queue == self[queue].path;
            admission.workflow_priorities.iter().rfind(is_own).map(|mapped| mapped.priority)
        })
    }
}

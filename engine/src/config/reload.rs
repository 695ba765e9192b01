//! What a running tree becomes under a new configuration, and what a reload may not do.

use std::sync::Arc;

use super::{
    Capacity, ClusterSize, Config, ConfigError, ConfigErrors, CreationStyle, Origin, PREFIX, Queue, QueueConfig,
    QueueState, QueueTree, RESOURCE_TYPES,
};

/// The outcome of a reload that is accepted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reloaded {
    /// The new configuration, with the created queues and the states that carry over.
    pub tree: Arc<QueueTree>,
    /// The settings that have changed and keep their old values until a restart. Show these to the user.
    pub awaiting_restart: Vec<&'static str>,
}

/// Puts back what changes only on a restart, and names what differed.
fn keep_until_restart(old: &Config, new: &mut Arc<Config>) -> Vec<&'static str> {
    let mut kept = Vec::new();
    macro_rules! keep {
        ($($($field:ident).+ => $key:literal,)+) => {$(
            if old.$($field).+ != new.$($field).+ {
                Arc::make_mut(new).$($field).+.clone_from(&old.$($field).+);
                kept.push($key);
            }
        )+};
    }
    keep! {
        calculator => "yarn.scheduler.capacity.resource-calculator",
        minimum_allocation => "yarn.scheduler.minimum-allocation-*",
        admission.check_acls => "yarn.acl.enable",
        admission.maximum_priority => "yarn.cluster.max-application-priority",
        partitions.enabled => "yarn.node-labels.enabled",
        partitions.enforced => "yarn.node-labels.exclusive-enforced-partitions",
        partitions.of_masters => "yarn.resourcemanager.node-labels.am.default-node-label-expression",
        partitions.masters_borrow => "yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation",
    }
    kept
}

fn is_managed(queue: &Queue) -> bool {
    matches!(queue.settings.creation.style, CreationStyle::Managed { .. })
}

/// The new tree, as it takes on what carries over from the old.
struct Merger<'a> {
    old: &'a QueueTree,
    config: &'a Config,
    queues: Vec<Queue>,
    /// By old index: the rank of the oldest app in or beneath it.
    oldest_app: &'a [Option<u64>],
    errors: Vec<ConfigError>,
}

impl Merger<'_> {
    fn has_stopped(&self, old: usize) -> bool {
        self.old[old].stopped && self.oldest_app[old].is_none()
    }

    /// For a queue that the new configuration lists.
    fn carry_over(&mut self, old: usize, new: usize) {
        let (before, has_apps, has_stopped) = (&self.old[old], self.oldest_app[old].is_some(), self.has_stopped(old));
        let parent_is_stopped = self.queues[new].parent.is_some_and(|parent| self.queues[parent].stopped);
        let (queue, drain) =
            (&mut self.queues[new], "set its state to STOPPED, and reload again once its apps have ended");
        queue.is_leaf &= before.origin != Origin::Flexible || before.is_leaf();
        let is_same = before.origin != Origin::Retired && before.is_leaf() == queue.is_leaf();
        queue.stopped |= is_same && before.stopped && queue.settings.state.is_none();
        let mut fault = |setting: &str, cause: &str, fix: &str| self.errors.push(queue.error(setting, cause, fix));
        if !before.is_leaf() && before.origin != Origin::Retired && is_managed(before) != is_managed(queue) {
            let cause = "a reload cannot change whether a parent is managed";
            fault("auto-create-child-queue.enabled", cause, "restart, or use a new queue");
        } else if before.is_leaf() && !queue.is_leaf() && (has_apps || !(has_stopped || queue.stopped)) {
            fault("queues", "a leaf that is running or has apps cannot become a parent", drain);
        } else if !before.is_leaf() && queue.is_leaf() && has_apps {
            fault("queues", "a parent with apps beneath it cannot become a leaf", drain);
        }
        for (i, name) in self.config.resource_names().enumerate().filter(|_| is_same && queue.is_leaf()) {
            let (was, is) = (before.maximum_allocation[i], queue.maximum_allocation[i]);
            if is < was {
                let cause = format!("a reload cannot lower {name} from {was} to {is}");
                fault("maximum-allocation", &cause, "keep it, or restart");
            }
        }
        if is_same && before.stopped && parent_is_stopped && queue.settings.state == Some(QueueState::Running) {
            self.errors.push(queue.running_under_stopped());
        }
    }

    /// For a queue that the new configuration does not list. Returns its place if it stays.
    fn keep_unlisted(&mut self, old: usize, parent: Option<usize>) -> Option<usize> {
        let before = &self.old[old];
        if before.origin == Origin::Configured && !self.has_stopped(old) && !self.config.retired.contains(&*before.path)
        {
            let listing = &self.old[before.parent?];
            let cause = format!("{} cannot be removed while it is running or has apps", before.path);
            let fix = format!("set {PREFIX}{}.state to STOPPED", before.path);
            self.errors.push(listing.error("queues", cause, fix));
        }
        let (index, above) =
            parent.map(|parent| (parent, &self.queues[parent])).filter(|(_, above)| !above.is_leaf())?;
        let is_created = matches!(before.origin, Origin::Managed | Origin::Flexible) && above.origin != Origin::Retired;
        let queue = if is_created {
            let settings = above.settings_of_child(self.config, &before.settings.name, before.is_leaf());
            let settings = settings.map_err(|error| self.errors.push(error)).ok()?;
            let mut queue = above.created_child(index, Arc::new(settings));
            queue.stopped |= before.stopped && queue.settings.state.is_none();
            queue.check(Some(above), self.config, &mut self.errors);
            queue
        } else {
            self.oldest_app[old]?;
            let mut settings = QueueConfig::clone(&before.settings);
            (settings.capacity, settings.maximum) = (Capacity::Unset, Capacity::Percent(0.0));
            (settings.partitions, settings.creation) = Default::default();
            let (parent, settings) = (Some(index), Arc::new(settings));
            let mut queue = before.clone();
            (queue.parent, queue.settings, queue.origin, queue.stopped) = (parent, settings, Origin::Retired, true);
            queue
        };
        self.queues.push(queue);
        Some(self.queues.len() - 1)
    }
}

impl QueueTree {
    /// What a reload would make of this tree, if no queue had apps.
    pub fn reloaded(&self, new: &QueueTree, size: &ClusterSize) -> Result<Reloaded, ConfigErrors> {
        self.reloaded_with(new, size, &vec![None; self.queues.len()])
    }

    /// `oldest_app` ranks the oldest app in or beneath each queue.
    pub(crate) fn reloaded_with(
        &self,
        new: &QueueTree,
        size: &ClusterSize,
        oldest_app: &[Option<u64>],
    ) -> Result<Reloaded, ConfigErrors> {
        if self.config.extra_resources != new.config.extra_resources {
            return Err(ConfigError::new(RESOURCE_TYPES, "a reload cannot change the resource types", "restart").into());
        }
        let mut config = Arc::clone(&new.config);
        let awaiting_restart = keep_until_restart(&self.config, &mut config);
        let (queues, places) = new.unarranged();
        let mut merger = Merger { old: self, config: &config, queues, oldest_app, errors: Vec::new() };
        let mut now_at = vec![None; self.queues.len()];
        // Parents come first, and created queues keep their order.
        for old in std::iter::once(0).chain((0..self.queues.len()).flat_map(|parent| self.children_as_listed(parent))) {
            now_at[old] = match new.find(&self[old].path) {
                Ok(listed) => {
                    merger.carry_over(old, places[listed]);
                    Some(places[listed])
                }
                Err(_) => merger.keep_unlisted(old, self[old].parent.and_then(|parent| now_at[parent])),
            };
        }
        let Merger { queues, mut errors, .. } = merger;
        let mut tree = Self::arrange(Arc::clone(&config), queues);
        let oldest_app = |leaf: usize| oldest_app[self.find(&tree[leaf].path).ok()?];
        let changes = tree.redistribution(size, &oldest_app, true);
        if !changes.is_empty() {
            tree = tree.changed(&changes);
        }
        tree.check_families(size, &mut errors);
        ConfigErrors::or(errors, Reloaded { tree: Arc::new(tree), awaiting_restart })
    }
}

//! Builds the queue tree from the `yarn.scheduler.capacity` settings.

use std::collections::BTreeMap;

use super::section::{Section, Source};
use super::{admission, capacities, partitions, values};
use crate::config::queue_key;
use crate::{AppOrder, Capacity, Config, ConfigError, CreationStyle, QueueConfig, QueueOrder, QueueTree, Resource};

/// What a queue takes from its parent unless it sets its own.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub depth: usize,
    queue_order: QueueOrder,
    maximum_allocation: Resource,
}

pub struct Reader<'a> {
    pub source: &'a Source<'a>,
    pub config: &'a Config,
    /// A leaf with the settings that apply to every queue.
    pub defaults: QueueConfig,
    /// By full path, for every queue that is listed: whether it is a leaf, and what it hands down.
    pub listed: BTreeMap<String, (bool, Inherited)>,
    /// The keys whose errors would only follow from one that is noted already.
    pub spoilt: Vec<String>,
}

/// The settings that exist both for all leaves and for one.
fn read_limits(section: &Section<'_>, queue: &mut QueueConfig) {
    if let Some(percent) = section.parse("minimum-user-limit-percent", values::float) {
        queue.minimum_user_limit_percent = percent;
        if percent > 0.0 && percent < 1.0 {
            let fix = format!("write {} if that many percent were meant", percent * 100.0);
            section.misread("minimum-user-limit-percent", "is in percent, and so under a hundredth", &fix);
        }
    }
    if let Some(factor) = section.parse("user-limit-factor", values::float) {
        queue.user_limit_factor = (factor != -1.0).then_some(factor);
    }
    if let Some(fraction) = section.parse("maximum-am-resource-percent", values::float) {
        queue.master_fraction = Some(fraction);
        if fraction > 1.0 {
            let fix = format!("write {} for {fraction}%", fraction / 100.0);
            section.misread("maximum-am-resource-percent", "is a fraction despite its name, and so over 100%", &fix);
        }
    }
}

impl<'a> Reader<'a> {
    pub fn new(scheduler: &Section<'a>, config: &'a Config) -> Self {
        let mut defaults = QueueConfig::new("", Capacity::Unset);
        read_limits(scheduler, &mut defaults);
        scheduler.update("max-parallel-apps", &mut defaults.parallel_apps, values::count);
        let depth = &mut defaults.creation.maximum_depth;
        scheduler.update("auto-queue-creation-v2.maximum-queue-depth", depth, values::count);
        Self { source: scheduler.source, config, defaults, listed: BTreeMap::new(), spoilt: Vec::new() }
    }

    /// Fails only for a tree that is too large to go on with.
    pub fn read_tree(&mut self) -> Result<QueueConfig, ConfigError> {
        let maximum_allocation = self.config.maximum_allocation;
        self.read("root", "root", Inherited { depth: 0, queue_order: QueueOrder::default(), maximum_allocation })
    }

    fn read(&mut self, name: &str, path: &str, mut inherited: Inherited) -> Result<QueueConfig, ConfigError> {
        let section = self.source.section(&queue_key(path, ""));
        let mut queue = QueueConfig { name: name.to_owned(), ..self.defaults.clone() };
        let listing = section.text("queues").unwrap_or_default();
        let children: Vec<&str> = listing.split(',').filter(|name| !name.is_empty()).map(str::trim_ascii).collect();
        if children.contains(&"") {
            section.misread("queues", "lists a queue with no name", "remove the blank after the comma");
        }
        let is_managed = section.flag("auto-create-child-queue.enabled", false);
        if section.flag("auto-queue-creation-v2.enabled", false) {
            queue.creation.style = CreationStyle::Flexible;
        }
        let is_leaf = children.is_empty() && !is_managed && queue.creation.style == CreationStyle::Off;
        let errors = self.source.errors.borrow().len();
        queue.forwards_apps = section.flag("reservable", false);
        let runs_apps = is_leaf && !queue.forwards_apps;
        self.read_settings(&section, &mut queue, runs_apps, &mut inherited);
        let lacks_capacity =
            self.source.errors.borrow()[errors..].iter().any(|error| error.message.contains(".capacity: "));
        if let Some((parent, _)) = path.rsplit_once('.').filter(|_| lacks_capacity) {
            self.spoilt.extend([queue_key(parent, "queues"), queue_key(path, "queues")]);
        }
        inherited.depth += 1;
        if is_managed {
            queue.creation.style = self.read_managed(&section, inherited);
            section.update("auto-create-child-queue.max-queues", &mut queue.creation.maximum_children, values::count);
        }
        if queue.forwards_apps {
            self.read_reservable(&section, &mut queue, is_leaf);
        }
        // A name that is listed twice is an error, and must not double the work at each level.
        let is_new = self.listed.insert(path.to_owned(), (is_leaf, inherited)).is_none();
        if !is_leaf {
            QueueTree::check_size(path, inherited.depth, children.len(), self.listed.len() + children.len())?;
        }
        for child in children.into_iter().filter(|_| is_new) {
            queue.children.push(self.read(child, &format!("{path}.{child}"), inherited)?);
        }
        Ok(queue)
    }

    /// Hadoop makes a reservable leaf a parent, whose one child serves the apps that have no booking.
    fn read_reservable(&self, section: &Section<'_>, queue: &mut QueueConfig, is_leaf: bool) {
        let Some(key) = section.key("reservable") else { return };
        if !is_leaf {
            return self.source.fail(key, "only a leaf can be reservable", "remove it");
        }
        let name = format!("{}-default", queue.name);
        self.source.warn(key, &format!("not honoured: Heddle takes no bookings, so all its apps run in {name}"), "");
        let mut child = QueueConfig { name, capacity: Capacity::Percent(100.0), ..self.defaults.clone() };
        read_limits(section, &mut child);
        child.master_fraction = Some(1.0);
        (queue.children, queue.allow_zero_capacity_sum) = (vec![child], true);
    }

    /// All that does not depend on the queue's children. `inherited` becomes what it hands down.
    pub fn read_settings(
        &self,
        section: &Section<'_>,
        queue: &mut QueueConfig,
        is_leaf: bool,
        inherited: &mut Inherited,
    ) {
        let (config, is_root) = (self.config, inherited.depth == 0);
        let capacity = |name| capacities::Reader { section, name, config };
        queue.capacity = capacity("capacity").guarantee(is_root);
        queue.maximum = capacity("maximum-capacity").maximum(&queue.capacity, is_root);
        section.update("priority", &mut queue.priority, values::int);
        queue.state = section.parse("state", values::state);
        self.read_maximum_allocation(section, &mut inherited.maximum_allocation);
        queue.maximum_allocation = Some(inherited.maximum_allocation);
        let users = section.within("user-settings.");
        let weight = |name: &str| Some((name.strip_suffix(".weight")?.to_owned(), users.parse(name, values::float)?));
        queue.user_weights = users.names().filter_map(weight).collect();
        queue.disable_preemption = section.switch("disable_preemption");
        queue.disable_preemption_within = section.switch("intra-queue-preemption.disable_preemption");
        partitions::read_queue(section, config, is_root, queue);
        admission::read_queue(section, queue);
        if is_leaf {
            return read_leaf(section, queue);
        }
        queue.allow_zero_capacity_sum = section.flag("allow-zero-capacity-sum", false);
        section.update("ordering-policy", &mut inherited.queue_order, values::queue_order);
        queue.queue_order = inherited.queue_order;
        if queue.creation.style == CreationStyle::Flexible {
            let (flexible, creation) = (section.within("auto-queue-creation-v2."), &mut queue.creation);
            flexible.update("max-queues", &mut creation.maximum_children, values::count);
            flexible.update("maximum-queue-depth", &mut creation.maximum_depth, values::count);
        }
    }

    fn read_maximum_allocation(&self, section: &Section<'_>, maximum: &mut Resource) {
        if let Some(whole) = section.parse("maximum-allocation", |text| values::resource(text, self.config)) {
            if whole.memory_mb() == 0 || whole.vcores() == 0 {
                let fix = "name both, as in memory-mb=8192,vcores=4; plain memory is in bytes";
                section.misread("maximum-allocation", "leaves a container no memory or no vcores", fix);
            }
            return *maximum = whole;
        }
        for (index, name) in ["maximum-allocation-mb", "maximum-allocation-vcores"].into_iter().enumerate() {
            let within_cluster = |text: &str| match (values::long(text)?, self.config.maximum_allocation[index]) {
                (amount, most) if amount > most => Err(format!("at most the cluster's maximum allocation of {most}")),
                (-1, _) => Ok(maximum[index]),
                (amount, _) => Ok(amount),
            };
            maximum[index] = section.parse(name, within_cluster).unwrap_or(maximum[index]);
        }
    }
}

fn read_leaf(section: &Section<'_>, queue: &mut QueueConfig) {
    read_limits(section, queue);
    section.update("ordering-policy", &mut queue.app_order, values::app_order);
    if queue.app_order == AppOrder::Fair && section.flag("ordering-policy.fair.enable-size-based-weight", false) {
        queue.app_order = AppOrder::FairBySize;
    }
    section.update("default-application-priority", &mut queue.default_app_priority, values::int);
    queue.maximum_applications =
        section.parse("maximum-applications", values::int).and_then(|most| most.try_into().ok());
    queue.priority_acls = admission::read_priority_acls(section);
}

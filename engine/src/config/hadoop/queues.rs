//! Builds the queue tree from the `yarn.scheduler.capacity` settings.

use std::collections::BTreeMap;

use super::{PREFIX, Problem, Properties, queue_key, values};
use crate::{AppOrder, Capacity, Config, QueueConfig, QueueOrder, QueueTree, Resource};

/// What a queue takes from its parent unless it sets its own.
#[derive(Clone, Copy)]
struct Inherited {
    depth: usize,
    stopped: bool,
    queue_order: QueueOrder,
    maximum_allocation: Resource,
}

struct Reader<'a> {
    properties: &'a Properties,
    config: &'a Config,
    /// A leaf with the settings that apply to every leaf.
    defaults: QueueConfig,
    queues: usize,
}

pub fn read_tree(properties: &Properties, config: &Config) -> Result<QueueConfig, Problem> {
    let mut defaults = QueueConfig::new("", Capacity::Percent(0.0));
    read_limits(properties, &mut defaults, |setting| format!("{PREFIX}{setting}"))?;
    let per_queue = properties.parse(&format!("{PREFIX}global-queue-max-application"), values::int)?;
    defaults.maximum_applications =
        per_queue.filter(|&most| most > 0).map(|most| config.maximum_applications.min(most as u32));
    let top = Inherited {
        depth: 0,
        stopped: false,
        queue_order: QueueOrder::default(),
        maximum_allocation: config.maximum_allocation,
    };
    Reader { properties, config, defaults, queues: 0 }.read("root", "root", top)
}

/// The settings that exist both for all leaves and for one.
fn read_limits(properties: &Properties, queue: &mut QueueConfig, key: impl Fn(&str) -> String) -> Result<(), Problem> {
    if let Some(percent) = properties.parse(&key("minimum-user-limit-percent"), values::float)? {
        queue.minimum_user_limit_percent = percent;
    }
    if let Some(factor) = properties.parse(&key("user-limit-factor"), values::float)? {
        queue.user_limit_factor = (factor != -1.0).then_some(factor);
    }
    if let Some(fraction) = properties.parse(&key("maximum-am-resource-percent"), values::float)? {
        queue.master_fraction = Some(fraction);
    }
    Ok(())
}

/// A maximum capacity, if it is a percentage.
pub fn read_maximum(properties: &Properties, key: &str) -> Result<Option<f32>, Problem> {
    if properties.get(key)?.is_some_and(|maximum| values::is_vector(&maximum)) {
        properties.mark_unread(key);
        return Ok(None);
    }
    properties.parse(key, values::float)
}

impl Reader<'_> {
    fn read(&mut self, name: &str, path: &str, mut inherited: Inherited) -> Result<QueueConfig, Problem> {
        let (properties, key) = (self.properties, |setting: &str| queue_key(path, setting));
        let mut queue = QueueConfig { name: name.to_owned(), ..self.defaults.clone() };
        if inherited.depth == 0 {
            // Root has the whole cluster, whatever it says.
            properties.get(&key("capacity"))?;
            queue.capacity = Capacity::Percent(100.0);
        } else if let Some(capacity) = properties.parse(&key("capacity"), values::capacity)? {
            queue.capacity = capacity;
        }
        if let Some(percent) = read_maximum(properties, &key("maximum-capacity"))?.filter(|&percent| percent != -1.0) {
            queue.maximum_percent = percent;
        }
        queue.priority = properties.parse(&key("priority"), values::int)?.unwrap_or(0);
        queue.stopped = properties.parse(&key("state"), values::state)?.unwrap_or(inherited.stopped);
        if inherited.stopped && !queue.stopped {
            return Err(properties.problem(&key("state"), "it cannot be RUNNING under a STOPPED parent"));
        }
        inherited.stopped = queue.stopped;
        inherited.maximum_allocation = self.read_maximum_allocation(path, inherited.maximum_allocation)?;
        queue.maximum_allocation = Some(inherited.maximum_allocation);
        queue.user_weights = self.read_user_weights(path)?;
        super::partitions::read_queue(properties, path, &mut queue)?;

        let listed = properties.get(&key("queues"))?.unwrap_or_default();
        let children: Vec<&str> = listed.split(',').filter(|name| !name.is_empty()).map(str::trim).collect();
        if children.is_empty() {
            return self.read_leaf(path, queue);
        }
        queue.allow_zero_capacity_sum = properties.flag(&key("allow-zero-capacity-sum"), false)?;
        queue.queue_order =
            properties.parse(&key("ordering-policy"), values::queue_order)?.unwrap_or(inherited.queue_order);
        inherited.queue_order = queue.queue_order;
        inherited.depth += 1;
        self.queues += children.len();
        QueueTree::check_size(path, inherited.depth, children.len(), self.queues)
            .map_err(|error| properties.problem(&error.key, &error.cause))?;
        for child in children {
            queue.children.push(self.read(child, &format!("{path}.{child}"), inherited)?);
        }
        Ok(queue)
    }

    fn read_leaf(&self, path: &str, mut queue: QueueConfig) -> Result<QueueConfig, Problem> {
        let (properties, key) = (self.properties, |setting: &str| queue_key(path, setting));
        read_limits(properties, &mut queue, key)?;
        queue.app_order = properties.parse(&key("ordering-policy"), values::app_order)?.unwrap_or_default();
        if properties.flag(&key("ordering-policy.fair.enable-size-based-weight"), false)?
            && queue.app_order == AppOrder::Fair
        {
            queue.app_order = AppOrder::FairBySize;
        }
        queue.default_app_priority = properties.parse(&key("default-application-priority"), values::int)?.unwrap_or(0);
        let own_limit =
            properties.parse(&key("maximum-applications"), values::int)?.and_then(|most| most.try_into().ok());
        queue.maximum_applications = own_limit.or(queue.maximum_applications);
        Ok(queue)
    }

    fn read_maximum_allocation(&self, path: &str, mut maximum: Resource) -> Result<Resource, Problem> {
        let whole = self
            .properties
            .parse(&queue_key(path, "maximum-allocation"), |text| values::resource(text, self.config))?;
        if let Some(whole) = whole {
            return Ok(whole);
        }
        for (index, setting) in ["maximum-allocation-mb", "maximum-allocation-vcores"].into_iter().enumerate() {
            let within_cluster = |text: &str| match (values::long(text)?, self.config.maximum_allocation[index]) {
                (amount, most) if amount > most => Err(format!("at most the cluster's maximum allocation of {most}")),
                (amount, _) => Ok(amount),
            };
            if let Some(amount) =
                self.properties.parse(&queue_key(path, setting), within_cluster)?.filter(|&amount| amount != -1)
            {
                maximum[index] = amount;
            }
        }
        Ok(maximum)
    }

    fn read_user_weights(&self, path: &str) -> Result<BTreeMap<String, f32>, Problem> {
        let (prefix, mut weights) = (queue_key(path, "user-settings."), BTreeMap::new());
        for key in self.properties.keys_from(&prefix) {
            if let Some(user) = key[prefix.len()..].strip_suffix(".weight") {
                weights.extend(self.properties.parse(key, values::float)?.map(|weight| (user.to_owned(), weight)));
            }
        }
        Ok(weights)
    }
}

//! The engine's configuration, from Hadoop's live queues.
//!
//! Hadoop has worked out each queue's guarantee and maximum, whatever kind of capacity it has, so they arrive as
//! amounts. Hadoop also admits, activates and preempts, so all of that is off here.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use heddle_engine::*;

use crate::wire::Reader;

/// The most that a capacity may spell out.
const MAX_AMOUNT: i64 = (1 << 47) - 1;

/// What a restart is needed to change, and no queue of Hadoop's yet.
pub fn initial(wire: &mut Reader<'_>) -> Result<Config> {
    let mut config = Config::new([placeholder()]);
    config.calculator = if wire.flag()? { Calculator::Dominant } else { Calculator::Memory };
    config.extra_resources = wire.list(|wire| wire.name().map(String::from))?;
    (config.minimum_allocation, config.maximum_allocation) = (wire.size()?, Resource::UNBOUNDED);
    config.partitions.enabled = true;
    (config.admission.maximum_applications, config.admission.maximum_priority) = (u32::MAX, i32::MAX);
    Ok(config)
}

/// Replaces the queues, and the settings that Hadoop can refresh.
pub fn read(wire: &mut Reader<'_>, config: &mut Config) -> Result<()> {
    let delay = &mut config.locality_delay;
    (delay.node, delay.rack, delay.rack_resets) = (wire.int()?, wire.int()?.try_into().ok(), wire.flag()?);
    delay.offer_interval = Duration::from_millis(wire.count()?.into());
    config.continue_looking = wire.flag()?;
    config.node_choice = if wire.flag()? { NodeChoice::Pack } else { NodeChoice::Spread };

    let partitions = wire.list(Reader::name)?;
    let mut whole = vec![Bounds { guarantee: Resource::UNBOUNDED, maximum: Resource::UNBOUNDED }; partitions.len()];
    let mut root = queue(wire, &partitions, &mut whole)?;
    (root.capacity, root.maximum, root.partitions) = (Capacity::Percent(100.0), Capacity::Unset, Default::default());
    if root.children.is_empty() {
        root.children.push(placeholder());
    }
    let former = std::mem::replace(&mut config.root, root);
    config.retired = &paths(&former) - &paths(&config.root);
    Ok(())
}

/// Root needs a child, even while all of Hadoop's leaves have yet to be created.
fn placeholder() -> QueueConfig {
    QueueConfig::unlimited("none", Capacity::Absolute(Resource::ZERO))
}

fn paths(queue: &QueueConfig) -> BTreeSet<String> {
    let beneath = queue.children.iter().flat_map(paths).map(|path| format!("{}.{path}", queue.name));
    beneath.chain([queue.name.clone()]).collect()
}

/// A queue's part of one partition.
#[derive(Clone, Copy)]
struct Bounds {
    guarantee: Resource,
    maximum: Resource,
}

impl Bounds {
    /// Takes a child's guarantee out of what its parent has left. Hadoop's rounding can give children a little more
    /// than their parent has, which the engine would refuse.
    fn take(&mut self, guarantee: Resource, maximum: Resource) -> Self {
        let mut maximum = Resource::from_fn(|i| maximum[i].min(self.maximum[i]));
        // A maximum with no memory would count as none at all.
        maximum[Resource::MEMORY] = maximum.memory_mb().max(1);
        let guarantee = Resource::from_fn(|i| guarantee[i].min(self.guarantee[i]).min(maximum[i]));
        self.guarantee -= guarantee;
        Self { guarantee, maximum }
    }
}

fn queue(wire: &mut Reader<'_>, partitions: &[Name], above: &mut [Bounds]) -> Result<QueueConfig> {
    let mut queue = QueueConfig::unlimited(wire.name()?, Capacity::Unset);
    queue.priority = wire.int()?;
    let mut own = Vec::new();
    for (partition, above) in partitions.iter().zip(above) {
        let bounds = above.take(wire.amounts(MAX_AMOUNT)?, wire.amounts(MAX_AMOUNT)?);
        let capacities = (Capacity::Absolute(bounds.guarantee), Capacity::Absolute(bounds.maximum));
        if partition.is_empty() {
            (queue.capacity, queue.maximum) = capacities;
        } else {
            let config = queue.partitions.entry(partition.clone()).or_default();
            (config.capacity, config.maximum) = capacities;
        }
        own.push(bounds);
    }
    let is_leaf = wire.flag()?;
    if is_leaf {
        queue.app_order = match (wire.flag()?, wire.flag()?) {
            (false, _) => AppOrder::Fifo,
            (true, false) => AppOrder::Fair,
            (true, true) => AppOrder::FairBySize,
        };
        queue.minimum_user_limit_percent = wire.float()?;
        queue.user_limit_factor = Some(wire.float()?).filter(|&factor| factor != -1.0);
        queue.user_weights = wire.list(|wire| Ok((wire.name()?.into(), wire.float()?)))?.into_iter().collect();
    } else {
        queue.queue_order = if wire.flag()? { QueueOrder::PriorityUtilization } else { QueueOrder::Utilization };
        queue.children = wire.list(|wire| self::queue(wire, partitions, &mut own))?;
    }
    Ok(queue)
}

//! Random configurations.

use std::time::Duration;

use fastrand::Rng;
use heddle_engine::*;

/// The first is exclusive, and the second lends.
pub const PARTITIONS: [&str; 2] = ["x", "y"];

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

fn capacities(random: &mut Rng, count: usize, weighted: bool) -> Vec<Capacity> {
    let mut cuts: Vec<u32> = (1..count).map(|_| random.u32(0..=20) * 5).chain([0, 100]).collect();
    cuts.sort_unstable();
    let capacity = |cut: &[u32]| match weighted {
        true => Capacity::Weight(random.u8(1..4).into()),
        false => Capacity::Percent((cut[1] - cut[0]) as f32),
    };
    cuts.windows(2).map(capacity).collect()
}

pub fn queues(random: &mut Rng, depth: u32, most: usize, capped: u8) -> Vec<QueueConfig> {
    let count = random.usize(1..=most);
    let (mut siblings, weighted) = (Vec::new(), count > 8 || random.u8(..4) == 0);
    for (index, capacity) in capacities(random, count, weighted).into_iter().enumerate() {
        let mut queue = QueueConfig::new(format!("q{index}"), capacity);
        if random.u8(..10) < capped {
            queue.maximum = Capacity::Percent(random.u8(5..100).into());
        }
        queue.allow_zero_capacity_sum = true;
        queue.priority = random.i32(0..3);
        queue.queue_order =
            pick(random, &[QueueOrder::Utilization, QueueOrder::Utilization, QueueOrder::PriorityUtilization]);
        queue.app_order = pick(random, &[AppOrder::Fifo, AppOrder::Fifo, AppOrder::Fair, AppOrder::FairBySize]);
        queue.minimum_user_limit_percent = pick(random, &[100.0, 50.0, 25.0, 12.5, 1.0]);
        queue.user_limit_factor = pick(random, &[None, None, Some(0.5), Some(1.0), Some(2.5), Some(100.0)]);
        queue.master_fraction = pick(random, &[None, Some(1.0), Some(0.3), Some(0.02)]);
        if random.u8(..3) == 0 {
            queue.user_weights.insert(format!("u{}", random.u8(..3)), pick(random, &[0.0, 0.1, 0.5, 0.9]));
        }
        if depth > 0 && random.u8(..3) == 0 {
            queue.children = queues(random, depth - 1, 4, capped);
        }
        siblings.push(queue);
    }
    siblings
}

pub fn share_partitions(random: &mut Rng, siblings: &mut [QueueConfig]) {
    let weighted = siblings.iter().any(|queue| matches!(queue.capacity, Capacity::Weight(_)));
    for name in PARTITIONS {
        for (capacity, queue) in capacities(random, siblings.len(), weighted).into_iter().zip(&mut *siblings) {
            let mut share = PartitionConfig::new(capacity);
            share.maximum = Capacity::Percent(pick(random, &[100.0, 100.0, 60.0]));
            share.master_fraction = pick(random, &[None, Some(0.5)]);
            if capacity != Capacity::Percent(0.0) || random.bool() {
                queue.partitions.insert(name.into(), share);
            }
        }
    }
    for queue in siblings {
        match (queue.children.is_empty(), random.u8(..8)) {
            (false, _) => share_partitions(random, &mut queue.children),
            (true, 0) => queue.accessible_partitions = Some(PartitionAccess::only([PARTITIONS[0]])),
            (true, 1) => queue.default_partition = Some(pick(random, &PARTITIONS).into()),
            _ => {}
        }
    }
}

/// Without `placement`, it leaves all that bears on particular nodes at its default.
pub fn config(random: &mut Rng, placement: bool) -> Config {
    let (width, capped) = (pick(random, &[2, 4, 8, 20]), pick(random, &[0, 0, 2, 6]));
    let mut config = Config::new(queues(random, 3, width, capped));
    config.root.queue_order = pick(random, &[QueueOrder::Utilization, QueueOrder::PriorityUtilization]);
    config.admission.maximum_priority = 2;
    config.minimum_allocation = Resource::new(pick(random, &[1024, 1024, 512, 700]), pick(random, &[1, 1, 1, 2]));
    config.maximum_allocation = Resource::UNBOUNDED;
    if random.u8(..3) > 0 {
        config.calculator = Calculator::Dominant;
        config.extra_resources = (0..pick(random, &[0, 0, 0, 1, 4])).map(|index| format!("extra{index}")).collect();
    }
    config.continue_looking = random.u8(..5) > 0;
    if placement {
        config.node_choice = pick(random, &[NodeChoice::Spread, NodeChoice::Spread, NodeChoice::Pack]);
        let delay = &mut config.locality_delay;
        (delay.node, delay.rack) = (pick(random, &[-1, 2, 40]), pick(random, &[None, Some(0), Some(5)]));
        // Real threads wait for real.
        (delay.rack_resets, delay.offer_interval) = (random.bool(), Duration::from_micros(5));
        config.partitions.enabled = random.bool();
    }
    if config.partitions.enabled {
        share_partitions(random, &mut config.root.children);
        config.partitions.masters_borrow = random.bool();
        config.partitions.enforced.extend((random.u8(..6) == 0).then_some(PARTITIONS[0].into()));
    }
    config
}

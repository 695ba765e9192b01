//! Random settings of the kinds that operators change while the cluster runs.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use heddle_engine::*;

use crate::setup::{pick, queues, share_partitions};

/// The parents that create queues, beneath root.
pub const FLEXIBLE: &str = "flexible";
pub const MANAGED: &str = "managed";

fn milliseconds(random: &mut Rng, choices: &[u64]) -> Duration {
    Duration::from_millis(pick(random, choices))
}

fn preemption(random: &mut Rng) -> Preemption {
    use PreemptionMode::*;
    let mut settings = Preemption::default();
    settings.mode = pick(random, &[Off, Observe, Kill, Kill, Kill, Kill, Lazy]);
    settings.victim_choice = pick(random, &[VictimChoice::Order, VictimChoice::Fit]);
    (settings.interval, settings.wait) = (milliseconds(random, &[1, 2]), milliseconds(random, &[0, 2, 5]));
    (settings.per_round, settings.pace) = (pick(random, &[0.1, 1.0]), pick(random, &[0.2, 1.0]));
    (settings.conservative, settings.for_reservations) = (random.u8(..4) == 0, random.u8(..3) == 0);
    settings.counts_reserved = random.u8(..4) == 0;
    settings.balancing_wait = (random.u8(..4) == 0).then(|| milliseconds(random, &[1, 4]));
    let (mut within, mut by_priority) = (WithinQueue::default(), PriorityPreemption::default());
    (within.user_limit_first, within.per_round) = (random.bool(), pick(random, &[0.2, 1.0]));
    (by_priority.delay, by_priority.moves_reservations) = (milliseconds(random, &[0, 3]), random.bool());
    settings.within_queue = (random.u8(..3) == 0).then_some(within);
    settings.by_priority = (random.u8(..4) == 0).then_some(by_priority);
    settings
}

fn vary(random: &mut Rng, queue: &mut QueueConfig, legacy_mode: bool) {
    queue.parallel_apps = pick(random, &[u32::MAX, u32::MAX, u32::MAX, 1, 4]);
    queue.user_limit_factor.take_if(|_| random.bool());
    queue.disable_preemption = pick(random, &[None, None, None, None, Some(true), Some(false)]);
    queue.default_lifetime = (random.u8(..12) == 0).then(|| milliseconds(random, &[5, 30]));
    queue.state = pick(random, &[None, Some(QueueState::Running)]).filter(|_| queue.name != "root");
    if queue.children.is_empty() && random.u8(..15) == 0 {
        queue.state = Some(QueueState::Stopped);
    }
    if !legacy_mode && queue.name != "root" {
        let amounts = Resource::new(random.i64(1..200) * 1024, random.i64(1..100));
        let mut portions = [Portion::Weight(1.0); Resource::MAX_TYPES];
        (portions[0], portions[1]) = (Portion::Amount(amounts.memory_mb() as f32), Portion::Percent(20.0));
        queue.capacity =
            pick(random, &[queue.capacity, queue.capacity, Capacity::Absolute(amounts), Capacity::Mixed(portions)]);
    }
    queue.children.iter_mut().for_each(|child| vary(random, child, legacy_mode));
}

/// Makes two of root's children create queues.
fn add_creators(random: &mut Rng, config: &mut Config) {
    let mut template = QueueConfig::unlimited("", Capacity::Percent(pick(random, &[30.0, 50.0])));
    template.parallel_apps = pick(random, &[u32::MAX, 2]);
    let managed = CreationStyle::Managed { template: Some(Arc::new(template)), strict: false };
    for (queue, (name, style)) in
        config.root.children.iter_mut().rev().zip([(FLEXIBLE, CreationStyle::Flexible), (MANAGED, managed)])
    {
        (queue.name, queue.children, queue.creation.style) = (name.into(), Vec::new(), style);
    }
    if config.root.children.len() > 1 {
        let action = MappingAction::Place { queue: format!("root.{MANAGED}.%user"), create: true };
        config.mapping.rules = vec![MappingRule::new(Matcher::Everyone, action, Fallback::Skip)];
    }
}

pub fn operate(random: &mut Rng, config: &mut Config) {
    config.legacy_mode = random.u8(..3) > 0;
    config.mapping = Mapping::default();
    if random.bool() {
        add_creators(random, config);
    }
    vary(random, &mut config.root, config.legacy_mode);
    config.admission.parallel_apps_per_user = pick(random, &[u32::MAX, u32::MAX, 6]);
    config.preemption = preemption(random);
    config.correct_asks = random.u8(..4) == 0;
    config.redistribution_interval = random.bool().then(|| milliseconds(random, &[1, 7]));
    config.removal_interval = random.bool().then(|| milliseconds(random, &[1, 7]));
}

/// Gives `new` the names and the shape of `old`, as far as both reach, so that most reloads are accepted.
fn take_shape(random: &mut Rng, new: &mut QueueConfig, old: &QueueConfig) {
    if old.children.is_empty() != new.children.is_empty() && random.u8(..30) > 0 {
        new.children.clone_from(&old.children);
    }
    new.children.iter_mut().zip(&old.children).for_each(|(new, old)| take_shape(random, new, old));
}

/// A configuration to reload. It may add and remove queues.
pub fn successor(random: &mut Rng, old: &Config) -> Config {
    let mut new = old.clone();
    new.root.children = queues(random, 2, old.root.children.len() + 1, 2);
    take_shape(random, &mut new.root, &old.root);
    if new.partitions.enabled {
        share_partitions(random, &mut new.root.children);
    }
    operate(random, &mut new);
    if random.u8(..8) > 0 {
        new.retired.extend(old.resolve().unwrap().queues().iter().map(|queue| queue.path.to_string()));
    }
    if new.resolve().is_ok() { new } else { old.clone() }
}

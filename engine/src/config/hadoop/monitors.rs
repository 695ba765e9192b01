//! Reads the settings of preemption and of the other scheduler monitors.

use std::time::Duration;

use super::section::Section;
use super::values;
use crate::{Config, Preemption, PreemptionMode, PriorityPreemption, WithinQueue};

const POLICIES: &str = "resourcemanager.scheduler.monitor.policies";
const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.";
const PREEMPTION: &str = "monitor.capacity.ProportionalCapacityPreemptionPolicy";
const REDISTRIBUTION: &str = "scheduler.capacity.QueueManagementDynamicEditPolicy";
const REMOVAL: &str = "scheduler.capacity.AutoCreatedQueueDeletionPolicy";

pub fn read(yarn: &Section<'_>, scheduler: &Section<'_>, config: &mut Config) {
    let is_on = yarn.flag("resourcemanager.scheduler.monitor.enable", false);
    let listed = yarn.text(POLICIES).unwrap_or(format!("{PACKAGE}{PREEMPTION}").into());
    let policies: Vec<&str> = values::list(&listed).map(|class| class.strip_prefix(PACKAGE).unwrap_or(class)).collect();
    for other in policies.iter().filter(|class| is_on && ![PREEMPTION, REDISTRIBUTION, REMOVAL].contains(class)) {
        let cause =
            format!("not honoured: {other:?} is not run, as Heddle has only the monitors of preemption and queues");
        yarn.source.warn(&format!("yarn.{POLICIES}"), &cause, "");
    }
    let runs = |policy| is_on && policies.contains(&policy);
    let interval =
        yarn.parse("resourcemanager.monitor.capacity.queue-management.monitoring-interval", values::milliseconds);
    config.redistribution_interval = runs(REDISTRIBUTION).then_some(interval.unwrap_or(Duration::from_millis(1500)));
    let seconds = scheduler.parse("auto-queue-creation-v2.queue-expiration-time", values::count).unwrap_or(300);
    config.removal_interval = runs(REMOVAL).then_some(Duration::from_secs(seconds.into()));

    let section = yarn.within("resourcemanager.monitor.capacity.preemption.");
    // Only the monitor reads these, so Hadoop starts with wrong ones if it is off.
    let errors = yarn.source.errors.borrow().len();
    config.preemption = read_preemption(&section, scheduler);
    if !runs(PREEMPTION) {
        config.preemption.mode = if is_on { PreemptionMode::Unlisted } else { PreemptionMode::Off };
        yarn.source.warnings.borrow_mut().extend(yarn.source.errors.borrow_mut().drain(errors..));
    }
}

fn read_preemption(section: &Section<'_>, scheduler: &Section<'_>) -> Preemption {
    let mode = match (section.flag("observe_only", false), scheduler.flag("lazy-preemption-enabled", false)) {
        (true, _) => PreemptionMode::Observe,
        (_, true) => PreemptionMode::Lazy,
        _ => PreemptionMode::Kill,
    };
    let mut preemption = Preemption {
        mode,
        conservative: section.flag("conservative-drf", false),
        for_reservations: section.flag("select_based_on_reserved_containers", false),
        counts_reserved: section.flag("additional_res_balance_based_on_reserved_containers", false),
        within_queue: read_within_queue(&section.within("intra-queue-preemption.")),
        by_priority: read_by_priority(
            &scheduler.within("ordering-policy.priority-utilization.underutilized-preemption."),
        ),
        ..Preemption::default()
    };
    scheduler.update("victim-choice", &mut preemption.victim_choice, str::parse);
    section.update("monitoring_interval", &mut preemption.interval, values::milliseconds);
    section.update("max_wait_before_kill", &mut preemption.wait, values::milliseconds);
    section.update("total_preemption_per_round", &mut preemption.per_round, values::float);
    section.update("max_ignored_over_capacity", &mut preemption.dead_zone, values::double);
    section.update("natural_termination_factor", &mut preemption.pace, values::double);
    for (name, value) in
        [("total_preemption_per_round", preemption.per_round.into()), ("natural_termination_factor", preemption.pace)]
    {
        if value > 1.0 {
            section.misread(name, "is a fraction, and so over 100%", &format!("write {} for {value}%", value / 100.0));
        }
    }
    let balancing = section.within("preemption-to-balance-queue-after-satisfied.");
    let wait = balancing.parse("max-wait-before-kill", values::milliseconds).unwrap_or(Duration::from_secs(300));
    preemption.balancing_wait =
        balancing.flag("enabled", false).then_some(if wait.is_zero() { preemption.wait } else { wait });
    preemption
}

fn read_within_queue(section: &Section<'_>) -> Option<WithinQueue> {
    let mut within = WithinQueue { conservative: section.flag("conservative-drf", true), ..WithinQueue::default() };
    section.update("minimum-threshold", &mut within.threshold, values::float);
    section.update("max-allowable-limit", &mut within.per_round, values::float);
    section.update("preemption-order-policy", &mut within.user_limit_first, |text| match &*text.to_ascii_lowercase() {
        "userlimit_first" => Ok(true),
        "priority_first" => Ok(false),
        _ => Err("userlimit_first or priority_first, with no blanks around it".into()),
    });
    section.flag("enabled", false).then_some(within)
}

fn read_by_priority(section: &Section<'_>) -> Option<PriorityPreemption> {
    let moves_reservations = section.flag("allow-move-reservation", false);
    let mut by_priority = PriorityPreemption { moves_reservations, ..PriorityPreemption::default() };
    section.update("reserved-container-delay-ms", &mut by_priority.delay, values::milliseconds);
    section.flag("enabled", false).then_some(by_priority)
}

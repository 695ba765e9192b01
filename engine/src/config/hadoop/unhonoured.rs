//! Names every scheduling setting that was given and not used.

use super::{Problem, Properties};

const SCHEDULER_CLASS: &str = "yarn.resourcemanager.scheduler.class";

/// The settings that bear on scheduling begin with one of these. yarn-site.xml holds many others.
const SCHEDULING: [&str; 24] = [
    "yarn.acl.",
    "yarn.admin.acl",
    "yarn.cluster.max-application-priority",
    "yarn.nm.liveness-monitor.expiry-interval-ms",
    "yarn.node-labels.",
    "yarn.resource-types",
    "yarn.resourcemanager.am-scheduling.",
    "yarn.resourcemanager.application-tag-based-placement.",
    "yarn.resourcemanager.application-timeouts.",
    "yarn.resourcemanager.auto-update.containers",
    "yarn.resourcemanager.monitor.capacity.",
    "yarn.resourcemanager.node-labels.",
    "yarn.resourcemanager.nodemanagers.heartbeat-interval",
    "yarn.resourcemanager.opportunistic-container-allocation.",
    "yarn.resourcemanager.placement-constraints.",
    "yarn.resourcemanager.reservation-system.",
    "yarn.resourcemanager.resource-profiles.",
    "yarn.resourcemanager.rm.container-allocation.",
    "yarn.resourcemanager.scheduler.autocorrect.",
    "yarn.resourcemanager.scheduler.class",
    "yarn.resourcemanager.scheduler.monitor.",
    "yarn.resourcemanager.work-preserving-recovery.",
    "yarn.scheduler.",
    "yarn.workflow-id.",
];

/// Parts of keys, and why a key that holds one is not honoured. The first match wins.
const REASONS: [(&[&str], &str); 18] = [
    (&[SCHEDULER_CLASS, "yarn.scheduler.fair."], "Heddle follows the CapacityScheduler's rules"),
    (&["auto-create-child-queue", "auto-queue-creation", "leaf-queue-template"], "Heddle creates no queues yet"),
    (
        &["yarn.node-labels.", "resourcemanager.node-labels.", "ordering-policy.exclusive-enforced"],
        "Heddle is told its partitions and their nodes by the caller",
    ),
    (&["preemption", "scheduler.monitor.", "monitor.capacity."], "Heddle does not preempt or run monitors yet"),
    (
        &["multi-node", "reserved-containers"],
        "Heddle looks at all nodes; yarn.scheduler.capacity.node-choice picks among them",
    ),
    (
        &["reservable", "reservation-", "average-capacity", "instantaneous-max-capacity"],
        "Heddle has no advance booking",
    ),
    (&["acl_", ".acl"], "Heddle checks no ACLs yet"),
    (&["am-scheduling", "placement-constraints"], "Heddle has no placement constraints, and no blacklist for masters"),
    (&["include-port-in-node-name"], "nodes have the names that the caller gives them"),
    (&["container-allocation.expiry"], "Heddle expires no containers; the caller releases those that do not start"),
    (
        &["mapping", "placement-rules", "tag-based-placement", "workflow"],
        "Heddle maps no apps to queues or priorities yet",
    ),
    (&["max-parallel-apps"], "Heddle does not limit parallel apps yet"),
    (&["application-lifetime", "application-timeouts"], "Heddle ends no apps by age yet"),
    (&["heartbeat", "schedule-asynchronously", "skip.node", "liveness"], "Heddle places at once, without heartbeats"),
    (&["legacy-queue-mode"], "Heddle works out capacities as legacy mode does"),
    (&["work-preserving-recovery", "fail-fast"], "Heddle has no recovery yet"),
    (&[".units", ".tags", ".type"], "Heddle counts each resource in plain numbers"),
    (
        &[""],
        "it has no effect in Heddle; check its spelling, its value, and that its queue exists and is of the right kind",
    ),
];

pub fn warnings(properties: &Properties) -> Result<Vec<Problem>, Problem> {
    if properties.get(SCHEDULER_CLASS)?.is_some_and(|class| !class.trim().ends_with(".CapacityScheduler")) {
        properties.mark_unread(SCHEDULER_CLASS);
    }
    let warn = |key: &str| {
        let (_, reason) = REASONS.iter().find(|(parts, _)| parts.iter().any(|part| key.contains(part)))?;
        Some(properties.problem(key, &format!("not honoured: {reason}")))
    };
    let bears_on_scheduling = |key: &&str| SCHEDULING.iter().any(|prefix| key.to_ascii_lowercase().starts_with(prefix));
    let mut warnings: Vec<Problem> = properties.unread_keys().filter(bears_on_scheduling).filter_map(warn).collect();
    warnings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Ok(warnings)
}

//! Reads the settings of node labels.

use super::section::Section;
use super::{capacities, values};
use crate::{Capacity, Config, Name, PartitionAccess, PartitionConfig, PartitionRules, QueueConfig};

const LABELS: &str = "accessible-node-labels.";

/// `yarn` is all that starts with `yarn.`.
pub fn read_rules(yarn: &Section<'_>) -> PartitionRules {
    let enforced = yarn.text("node-labels.exclusive-enforced-partitions").unwrap_or_default();
    let of_masters = yarn.text("resourcemanager.node-labels.am.default-node-label-expression");
    PartitionRules {
        enabled: yarn.flag("node-labels.enabled", false),
        enforced: values::list(&enforced).map(Name::from).collect(),
        of_masters: of_masters.map(|name| Name::from(name.trim_ascii())).filter(|name| !name.is_empty()),
        masters_borrow: yarn.flag("resourcemanager.node-labels.am.allow-non-exclusive-allocation", false),
    }
}

/// Hadoop gives root every label that any key names, even that of a template or of a queue that does not exist.
pub fn give_root_all_labels(scheduler: &Section<'_>, root: &mut QueueConfig) {
    let finder = memchr::memmem::Finder::new(LABELS);
    for name in scheduler.names() {
        match finder.find(name.as_bytes()).map(|at| name[at + LABELS.len()..].split_once('.')) {
            Some(Some((label, _))) if !root.partitions.contains_key(label) && !label.is_empty() => {
                root.partitions.insert(label.into(), PartitionConfig::default());
            }
            Some(None) => {
                let fix = "go on with .capacity or .maximum-capacity";
                scheduler.key(name).into_iter().for_each(|key| scheduler.source.fail(key, "it ends with a label", fix));
            }
            _ => {}
        }
    }
}

pub fn read_queue(section: &Section<'_>, config: &Config, is_root: bool, queue: &mut QueueConfig) {
    let access = |listed: &str| match values::list(listed).any(|name| name == "*") {
        true => PartitionAccess::All,
        false => PartitionAccess::only(values::list(listed)),
    };
    queue.accessible_partitions = section.text("accessible-node-labels").as_deref().map(access);
    queue.default_partition = section.text("default-node-label-expression").map(|name| name.trim_ascii().into());
    for (label, _) in section.within(LABELS).names().filter_map(|name| name.split_once('.')) {
        if label.is_empty() || queue.partitions.contains_key(label) {
            continue;
        }
        let key = |setting: &str| format!("{LABELS}{label}.{setting}");
        let reader = |name| capacities::Reader { section, name, config };
        let (of_guarantee, of_maximum) = (key("capacity"), key("maximum-capacity"));
        let capacity = reader(&of_guarantee).guarantee(is_root);
        let maximum = match reader(&of_maximum).maximum(&capacity, is_root) {
            Capacity::Percent(_) if is_root => Capacity::Unset,
            maximum => maximum,
        };
        let master_fraction = section.parse(&key("maximum-am-resource-percent"), values::float);
        queue.partitions.insert(label.into(), PartitionConfig { capacity, maximum, master_fraction });
    }
}

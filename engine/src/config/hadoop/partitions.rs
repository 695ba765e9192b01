//! Reads the settings of node labels.

use super::{Problem, Properties, queue_key, values};
use crate::{Name, PartitionAccess, PartitionRules, QueueConfig};

pub fn read_rules(properties: &Properties) -> Result<PartitionRules, Problem> {
    let enforced = properties.get("yarn.node-labels.exclusive-enforced-partitions")?.unwrap_or_default();
    let of_masters = properties.get("yarn.resourcemanager.node-labels.am.default-node-label-expression")?;
    Ok(PartitionRules {
        enabled: properties.flag("yarn.node-labels.enabled", false)?,
        enforced: values::list(&enforced).map(Name::from).collect(),
        of_masters: of_masters.map(|name| Name::from(name.trim())).filter(|name| !name.is_empty()),
        masters_borrow: properties.flag("yarn.resourcemanager.node-labels.am.allow-non-exclusive-allocation", false)?,
    })
}

pub fn read_queue(properties: &Properties, path: &str, queue: &mut QueueConfig) -> Result<(), Problem> {
    let access = |listed: String| match values::list(&listed).any(|name| name == "*") {
        true => PartitionAccess::All,
        false => PartitionAccess::only(values::list(&listed)),
    };
    queue.accessible_partitions = properties.get(&queue_key(path, "accessible-node-labels"))?.map(access);
    queue.default_partition =
        properties.get(&queue_key(path, "default-node-label-expression"))?.map(|name| name.trim().into());
    let prefix = queue_key(path, "accessible-node-labels.");
    for key in properties.keys_from(&prefix) {
        let Some((name, setting)) = key[prefix.len()..].split_once('.') else { continue };
        let config = queue.partitions.entry(name.into()).or_default();
        match setting {
            // Root has the whole partition, whatever it says.
            "capacity" if path == "root" => _ = properties.get(key)?,
            "capacity" => config.capacity = properties.parse(key, values::capacity)?.unwrap_or(config.capacity),
            "maximum-capacity" => {
                config.maximum_percent = super::queues::read_maximum(properties, key)?.unwrap_or(100.0)
            }
            "maximum-am-resource-percent" => config.master_fraction = properties.parse(key, values::float)?,
            _ => {}
        }
    }
    Ok(())
}

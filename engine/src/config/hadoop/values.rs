//! Values as Hadoop's Java reads them. Each error says what would have been accepted.

use crate::{AppOrder, Capacity, Config, QueueOrder, Resource};

pub fn float(text: &str) -> Result<f32, String> {
    let text = text.trim();
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).parse::<f32>();
    number.ok().filter(|number| number.is_finite()).ok_or_else(|| "a number such as 12.5".into())
}

pub fn long(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.map_err(|_| "a whole number".into())
}

pub fn int(text: &str) -> Result<i32, String> {
    long(text)?.try_into().map_err(|_| format!("a whole number up to {}", i32::MAX))
}

/// `None` for anything but true or false, which Hadoop takes as the default.
pub fn boolean(text: &str) -> Option<bool> {
    text.trim().to_ascii_lowercase().parse().ok()
}

/// The items of a list with commas, without blanks.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn is_vector(text: &str) -> bool {
    text.trim().starts_with('[')
}

pub fn capacity(text: &str) -> Result<Capacity, String> {
    if is_vector(text) {
        return Err("a percentage or a weight; Heddle does not honour absolute capacities yet".into());
    }
    let capacity = match text.strip_suffix('w') {
        Some(weight) => float(weight).map(Capacity::Weight),
        None => float(text).map(Capacity::Percent),
    };
    capacity.map_err(|_| "a percentage such as 12.5, with no % sign, or a weight such as 2w".into())
}

/// Whether the queue is stopped.
pub fn state(text: &str) -> Result<bool, String> {
    match text.to_ascii_uppercase().as_str() {
        "RUNNING" => Ok(false),
        "STOPPED" => Ok(true),
        _ => Err("RUNNING or STOPPED, with no blanks around it".into()),
    }
}

pub fn queue_order(text: &str) -> Result<QueueOrder, String> {
    match text.trim() {
        "utilization" => Ok(QueueOrder::Utilization),
        "priority-utilization" => Ok(QueueOrder::PriorityUtilization),
        _ => Err("utilization or priority-utilization, since this queue is a parent".into()),
    }
}

pub fn app_order(text: &str) -> Result<AppOrder, String> {
    const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";
    let text = text.trim();
    match (text, text.strip_prefix(PACKAGE)) {
        // Each partition has its own order anyway, and nothing is recovered, so the other two are plain fifo.
        ("fifo" | "fifo-with-partitions" | "fifo-for-pending-apps", _) | (_, Some("FifoOrderingPolicy")) => {
            Ok(AppOrder::Fifo)
        }
        ("fair", _) | (_, Some("FairOrderingPolicy")) => Ok(AppOrder::Fair),
        _ => Err("fifo or fair, since this queue is a leaf".into()),
    }
}

/// `name=amount` pairs. Types that are not named are 0.
pub fn resource(text: &str, config: &Config) -> Result<Resource, String> {
    let expected = || {
        let names: Vec<&str> = config.resource_names().collect();
        format!("name=amount pairs of {}, such as memory-mb=2G,vcores=2; the units are M and G", names.join(", "))
    };
    let mut resource = Resource::ZERO;
    for pair in text.trim().split_terminator(',') {
        let (name, amount) = pair.trim().split_once('=').ok_or_else(expected)?;
        let digits = amount.trim_end_matches(char::is_alphabetic);
        let number = i64::from(digits.trim().parse::<u32>().map_err(|_| expected())?);
        let full_name = match name {
            "memory" => "memory-mb",
            "gpu" => "yarn.io/gpu",
            "fpga" => "yarn.io/fpga",
            other => other,
        };
        let index = config
            .resource_names()
            .take(Resource::MAX_TYPES)
            .position(|known| known == full_name)
            .ok_or_else(expected)?;
        resource[index] = match &amount[digits.len()..] {
            "G" | "g" if index == Resource::MEMORY => number * 1024,
            // Hadoop reads `memory` without a unit as bytes.
            "" if name == "memory" => number >> 20,
            "" | "M" | "m" | "G" | "g" => number,
            _ => return Err(expected()),
        };
    }
    Ok(resource)
}

//! Values as Hadoop's Java reads them. Each error says what would have been accepted.

use std::time::Duration;

use crate::{AppOrder, Config, QueueOrder, QueueState, Resource};

pub fn float(text: &str) -> Result<f32, String> {
    let text = text.trim_ascii();
    let number = text.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(text).parse::<f32>();
    number.ok().filter(|number| number.is_finite()).ok_or_else(|| "a number such as 12.5".into())
}

pub fn long(text: &str) -> Result<i64, String> {
    let text = text.trim_ascii();
    let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    number.map_err(|_| "a whole number".into())
}

pub fn int(text: &str) -> Result<i32, String> {
    long(text)?.try_into().map_err(|_| format!("a whole number up to {}", i32::MAX))
}

/// A count, of which less than none is none.
pub fn count(text: &str) -> Result<u32, String> {
    int(text).map(|count| count.max(0) as u32)
}

pub fn double(text: &str) -> Result<f64, String> {
    float(text).map(|single| text.trim_ascii().parse().unwrap_or(single.into()))
}

pub fn milliseconds(text: &str) -> Result<Duration, String> {
    long(text).map(|time| Duration::from_millis(time.max(0) as u64))
}

/// The items of a list with commas, without blanks.
pub fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim_ascii).filter(|item| !item.is_empty())
}

pub fn state(text: &str) -> Result<QueueState, String> {
    match text.to_ascii_uppercase().as_str() {
        "RUNNING" => Ok(QueueState::Running),
        "STOPPED" => Ok(QueueState::Stopped),
        _ => Err("RUNNING or STOPPED, with no blanks around it".into()),
    }
}

pub fn queue_order(text: &str) -> Result<QueueOrder, String> {
    match text.trim_ascii() {
        "utilization" => Ok(QueueOrder::Utilization),
        "priority-utilization" => Ok(QueueOrder::PriorityUtilization),
        _ => Err("utilization or priority-utilization, since this queue is a parent".into()),
    }
}

pub fn app_order(text: &str) -> Result<AppOrder, String> {
    const PACKAGE: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.";
    let text = text.trim_ascii();
    match (text, text.strip_prefix(PACKAGE)) {
        // Each partition has its own order anyway, and nothing is recovered, so the other two are plain fifo.
        ("fifo" | "fifo-with-partitions" | "fifo-for-pending-apps", _)
        | (
            _,
            Some(
                "FifoOrderingPolicy" | "FifoOrderingPolicyWithExclusivePartitions" | "FifoOrderingPolicyForPendingApps",
            ),
        ) => Ok(AppOrder::Fifo),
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
    for pair in text.trim_ascii().split_terminator(',') {
        let (name, amount) = pair.trim_ascii().split_once('=').ok_or_else(expected)?;
        let digits = amount.trim_end_matches(char::is_alphabetic);
        let number = i64::from(digits.trim_ascii().parse::<u32>().map_err(|_| expected())?);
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

/// The parts of an item with colons, without blanks.
pub fn fields(text: &str) -> Vec<&str> {
    text.split(':').map(str::trim_ascii).filter(|field| !field.is_empty()).collect()
}

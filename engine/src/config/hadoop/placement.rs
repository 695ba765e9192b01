//! Reads the settings of locality, reservations and node choice.

use std::time::Duration;

use super::{PREFIX, Problem, Properties, values};
use crate::{Config, LocalityDelay};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub fn read(properties: &Properties, config: &mut Config) -> Result<(), Problem> {
    let (key, delay) = (|setting: &str| format!("{PREFIX}{setting}"), &mut config.locality_delay);
    delay.node = properties.parse(&key("node-locality-delay"), values::int)?.unwrap_or(delay.node);
    delay.rack =
        properties.parse(&key("rack-locality-additional-delay"), values::int)?.and_then(|more| more.try_into().ok());
    delay.rack_resets = properties.flag(&key("rack-locality-full-reset"), true)?;
    delay.offer_interval = if properties.flag(&key("schedule-asynchronously.enable"), true)? {
        let key = key("schedule-asynchronously.scheduling-interval-ms");
        properties.parse(&key, interval)?.unwrap_or(delay.offer_interval)
    } else {
        let key = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";
        properties.parse(key, interval)?.unwrap_or(HEARTBEAT_INTERVAL)
    };
    config.continue_looking = properties.flag(&key("reservations-continue-look-all-nodes"), true)?;
    config.node_choice = properties.parse(&key("node-choice"), str::parse)?.unwrap_or_default();
    Ok(())
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = values::long(text)?.try_into().ok().map(Duration::from_millis);
    interval.filter(|&interval| interval <= LocalityDelay::MAX_INTERVAL).ok_or("milliseconds, up to an hour".into())
}

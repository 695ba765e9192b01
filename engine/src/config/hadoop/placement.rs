//! Reads the settings of locality, reservations and node choice.

use std::time::Duration;

use super::section::Section;
use super::values;
use crate::{Config, LocalityDelay};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

pub fn read(yarn: &Section<'_>, scheduler: &Section<'_>, config: &mut Config) {
    let delay = &mut config.locality_delay;
    scheduler.update("node-locality-delay", &mut delay.node, values::int);
    delay.rack = scheduler.parse("rack-locality-additional-delay", values::int).and_then(|more| more.try_into().ok());
    delay.rack_resets = scheduler.flag("rack-locality-full-reset", true);
    delay.offer_interval = if scheduler.flag("schedule-asynchronously.enable", true) {
        scheduler.parse("schedule-asynchronously.scheduling-interval-ms", interval).unwrap_or(delay.offer_interval)
    } else {
        yarn.parse("resourcemanager.nodemanagers.heartbeat-interval-ms", interval).unwrap_or(HEARTBEAT_INTERVAL)
    };
    config.continue_looking = scheduler.flag("reservations-continue-look-all-nodes", true);
    config.correct_asks = yarn.flag("resourcemanager.scheduler.autocorrect.container.allocation", false);
    scheduler.update("node-choice", &mut config.node_choice, str::parse);
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval = values::long(text)?.try_into().ok().map(Duration::from_millis);
    interval.filter(|&interval| interval <= LocalityDelay::MAX_INTERVAL).ok_or("milliseconds, up to an hour".into())
}

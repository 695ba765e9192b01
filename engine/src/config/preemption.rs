//! The settings of preemption.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ConfigError;
use super::hadoop::PREEMPTION;

/// Whether containers are taken back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PreemptionMode {
    /// Never: Hadoop's scheduler monitor is off.
    #[default]
    Off,
    /// Never: the monitor is on, and preemption is not among its policies.
    Unlisted,
    /// Victims are chosen and reported, and neither warned nor killed.
    Observe,
    /// Victims are warned, and killed after the wait.
    Kill,
    /// As `Kill`, but a victim lives on until a queue under its guarantee can use its room.
    Lazy,
}

/// Which containers make up what a queue must give back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum VictimChoice {
    /// Hadoop's: the last app's newest containers, wherever they are.
    #[default]
    Order,
    /// Only containers that together make room for a waiting ask on one node.
    Fit,
}

impl std::str::FromStr for VictimChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "order" => Ok(Self::Order),
            "fit" => Ok(Self::Fit),
            _ => Err("order or fit".into()),
        }
    }
}

/// Preemption among the apps of one leaf. Defaults are Hadoop's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WithinQueue {
    /// The least use of its guarantee at which a leaf is looked at.
    pub threshold: f32,
    /// The fraction of its guarantee that one round may select.
    pub per_round: f32,
    /// Whether a container is spared if its loss would leave its user within the limit: Hadoop's `userlimit_first`.
    pub user_limit_first: bool,
    /// Whether selection stops as soon as any one resource of the target is met.
    pub conservative: bool,
}

impl Default for WithinQueue {
    fn default() -> Self {
        Self { threshold: 0.5, per_round: 0.2, user_limit_first: true, conservative: true }
    }
}

/// Preemption for the reservations of under-served queues, from queues of lower priority. Defaults are Hadoop's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PriorityPreemption {
    /// The age that a reservation needs.
    pub delay: Duration,
    /// Whether a reservation moves to another node if not enough can be taken on its own.
    pub moves_reservations: bool,
}

impl Default for PriorityPreemption {
    fn default() -> Self {
        Self { delay: Duration::from_secs(60), moves_reservations: false }
    }
}

/// Whether and how containers are taken back. Defaults are Hadoop's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Preemption {
    /// Whether it runs.
    pub mode: PreemptionMode,
    /// Which containers are taken.
    pub victim_choice: VictimChoice,
    /// A round runs at each multiple of this.
    pub interval: Duration,
    /// The time from a warning to the kill. A warning that is twice as old is forgotten.
    pub wait: Duration,
    /// The fraction of the cluster that one round may select.
    pub per_round: f32,
    /// How far above its guarantee a queue is left alone, as a fraction of it.
    pub dead_zone: f64,
    /// The fraction of a queue's excess that one round selects: Hadoop's natural termination factor.
    pub pace: f64,
    /// Whether selection stops as soon as any one resource of a queue's target is met.
    pub conservative: bool,
    /// Whether containers are first taken on reserved nodes, so that the reservations fit.
    pub for_reservations: bool,
    /// Whether reserved amounts stay in the demand, and `pace` is left out.
    pub counts_reserved: bool,
    /// Whether use above the guarantees is evened out too, and with what wait.
    pub balancing_wait: Option<Duration>,
    /// Whether apps take from others in their own leaf.
    pub within_queue: Option<WithinQueue>,
    /// Whether queue priorities let reservations take.
    pub by_priority: Option<PriorityPreemption>,
}

impl Default for Preemption {
    fn default() -> Self {
        Self {
            mode: PreemptionMode::Off,
            victim_choice: VictimChoice::default(),
            interval: Duration::from_secs(3),
            wait: Duration::from_secs(15),
            per_round: 0.1,
            dead_zone: 0.1,
            pace: 0.2,
            conservative: false,
            for_reservations: false,
            counts_reserved: false,
            balancing_wait: None,
            within_queue: None,
            by_priority: None,
        }
    }
}

impl Preemption {
    /// Whether there are rounds.
    pub fn runs(&self) -> bool {
        !matches!(self.mode, PreemptionMode::Off | PreemptionMode::Unlisted)
    }

    pub(super) fn check(&self, errors: &mut Vec<ConfigError>) {
        let fractions = [
            ("total_preemption_per_round", self.per_round.into()),
            ("max_ignored_over_capacity", self.dead_zone),
            ("natural_termination_factor", self.pace),
            ("intra-queue-preemption.max-allowable-limit", self.within_queue.unwrap_or_default().per_round.into()),
        ];
        for (setting, value) in fractions.into_iter().filter(|(_, value)| self.runs() && !(-1e3..=1e3).contains(value))
        {
            let cause = format!("{value} is out of range");
            errors.push(ConfigError::new(format!("{PREEMPTION}{setting}"), cause, "write a fraction such as 0.1"));
        }
    }
}

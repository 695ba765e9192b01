//! The settings that bear on which node a container gets.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Which of the permitted nodes that fit gets a container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NodeChoice {
    /// The next after the last one used, as heartbeats would have it.
    #[default]
    Spread,
    /// The first, which keeps later nodes empty for large asks.
    Pack,
}

impl std::str::FromStr for NodeChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_ascii_lowercase().as_str() {
            "spread" => Ok(Self::Spread),
            "pack" => Ok(Self::Pack),
            _ => Err("spread or pack".into()),
        }
    }
}

/// Delay scheduling, counted in missed offers of a node as Hadoop counts it. Defaults are Hadoop's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LocalityDelay {
    /// The offers that an ask misses before its racks will do. 0 or less is none.
    pub node: i32,
    /// The further offers before any node will do. `None` works them out from the ask's count and rows.
    pub rack: Option<u32>,
    /// Whether a rack-local container starts the count again, as a node-local one does.
    pub rack_resets: bool,
    /// The time in which every node with room would be offered once. An ask also waits this long before it borrows.
    pub offer_interval: Duration,
}

impl Default for LocalityDelay {
    fn default() -> Self {
        Self { node: 40, rack: None, rack_resets: true, offer_interval: Duration::from_millis(5) }
    }
}

impl LocalityDelay {
    pub(super) const MAX_INTERVAL: Duration = Duration::from_secs(3600);
}

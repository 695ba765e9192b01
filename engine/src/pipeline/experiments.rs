//! Ways to make an engine worse, to see what each part of its design is worth.

use std::time::Duration;

/// Rival designs and added costs, for a profiler. No limit is ever passed under them, but strict order may be lost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Experiments {
    /// Rejects a proposal whose node another has changed since its snapshot, even if it still fits.
    pub validate_by_version: bool,
    /// Rejects a whole batch if one of its proposals would be rejected.
    pub all_or_nothing: bool,
    /// Lets every worker plan every ask, in every round.
    pub no_division: bool,
    /// Lets the workers of a divided round all place on any node.
    pub no_home_shards: bool,
    /// Hands every round to a worker, however small they keep being.
    pub always_hand_off: bool,
    /// Added between cutting a snapshot and planning on it.
    pub snapshot_delay: Duration,
    /// Added to each proposal on its worker, as a costly policy would.
    pub decision_cost: Duration,
    /// Added to each commit, as a durable write would.
    pub commit_cost: Duration,
    /// Added to each event on the caller's thread.
    pub event_cost: Duration,
}

impl Experiments {
    /// Whether the lanes of one round may want the same thing.
    pub(super) fn lets_lanes_race(&self) -> bool {
        self.no_division || self.no_home_shards
    }
}

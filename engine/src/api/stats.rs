//! The committer's counters.

use serde::{Deserialize, Serialize};

/// Why a proposal was not committed. For a worker's this is a normal outcome: its ask is planned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum Rejection {
    #[error("no activated app has such an ask waiting, of that size")]
    AskGone,
    #[error("the node is absent, or takes no new containers")]
    NodeGone,
    #[error("the node has no room")]
    NodeFull,
    #[error("the node is reserved, or kept for a gang")]
    NodeReserved,
    #[error("the app has blacklisted the node or its rack")]
    Blacklisted,
    #[error("the node's partition does not serve the ask")]
    WrongPartition,
    #[error("the ask has no row or task left that allows the node")]
    WrongLocality,
    #[error("the node lacks an attribute that the ask requires, or is outside its gang's rack")]
    WrongAttributes,
    #[error("the ask is a gang, and starts only whole")]
    PartOfGang,
    #[error("the ask holds as many reservations as it wants containers")]
    EnoughReserved,
    #[error("a container or reservation that it releases has already ended")]
    AlreadyReleased,
    #[error("the user is over the limit")]
    UserLimit,
    #[error("a queue would pass its maximum")]
    QueueLimit,
    #[error("under validation by version: another has changed the node")]
    NodeChanged,
    #[error("under all-or-nothing batches: another proposal of its batch was rejected")]
    BatchFailed,
    #[error("it was not looked at: its round had ended, or another thread had taken over its lane")]
    Voided,
}

impl Rejection {
    const COUNT: usize = Self::Voided as usize + 1;

    /// Every one, in order.
    pub const ALL: [Self; Self::COUNT] = [
        Self::AskGone,
        Self::NodeGone,
        Self::NodeFull,
        Self::NodeReserved,
        Self::Blacklisted,
        Self::WrongPartition,
        Self::WrongLocality,
        Self::WrongAttributes,
        Self::PartOfGang,
        Self::EnoughReserved,
        Self::AlreadyReleased,
        Self::UserLimit,
        Self::QueueLimit,
        Self::NodeChanged,
        Self::BatchFailed,
        Self::Voided,
    ];

    /// Its name in reports.
    pub const fn name(self) -> &'static str {
        match self {
            Self::AskGone => "ask_gone",
            Self::NodeGone => "node_gone",
            Self::NodeFull => "node_full",
            Self::NodeReserved => "node_reserved",
            Self::Blacklisted => "blacklisted",
            Self::WrongPartition => "wrong_partition",
            Self::WrongLocality => "wrong_locality",
            Self::WrongAttributes => "wrong_attributes",
            Self::PartOfGang => "part_of_gang",
            Self::EnoughReserved => "enough_reserved",
            Self::AlreadyReleased => "already_released",
            Self::UserLimit => "user_limit",
            Self::QueueLimit => "queue_limit",
            Self::NodeChanged => "node_changed",
            Self::BatchFailed => "batch_failed",
            Self::Voided => "voided",
        }
    }
}

/// Counts of the workers' work since the engine started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Proposals that were committed: containers, reservations and the starts of delays.
    pub accepted: u64,
    /// Rounds of planning. Each runs until nothing more can be placed, or until the cluster changes.
    pub rounds: u64,
    /// Rounds that were divided among several workers.
    pub divided_rounds: u64,
    /// Times that a silent worker's lane was also given to another thread.
    pub takeovers: u64,
    /// Rounds of preemption. One that could find nothing new is left out.
    pub preemption_rounds: u64,
    /// Containers that preemption has killed.
    pub preempted: u64,
    /// Warnings and kills that were not committed, since the container had ended or was no longer to be had.
    pub spared: u64,
    rejected: [u64; Rejection::COUNT],
}

impl Stats {
    pub(crate) const COUNTERS: usize = 7 + Rejection::COUNT;

    /// Proposals that reached the committer.
    pub fn proposals(&self) -> u64 {
        self.accepted + self.rejected()
    }

    /// Proposals that were not committed.
    pub fn rejected(&self) -> u64 {
        self.rejected.iter().sum()
    }

    /// Those rejected for one reason.
    pub fn rejected_for(&self, reason: Rejection) -> u64 {
        self.rejected[reason as usize]
    }

    /// The counts since earlier ones of the same engine.
    #[must_use]
    pub fn since(mut self, earlier: &Self) -> Self {
        self.counters().zip({ *earlier }.counters()).for_each(|(own, earlier)| *own -= *earlier);
        self
    }

    #[inline]
    pub(crate) fn counters(&mut self) -> impl Iterator<Item = &mut u64> {
        let Self { accepted, rounds, divided_rounds, takeovers, preemption_rounds, preempted, spared, rejected } = self;
        [accepted, rounds, divided_rounds, takeovers, preemption_rounds, preempted, spared].into_iter().chain(rejected)
    }

    pub(crate) fn reject(&mut self, reason: Rejection, count: usize) {
        self.rejected[reason as usize] += count as u64;
    }
}

//! The committer's counters.

/// Why a proposal was not committed. This is a normal outcome: its ask is planned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rejection {
    /// The ask was served, cancelled or resized, or its app ended.
    AskGone,
    /// The node was removed, or takes no new containers.
    NodeGone,
    /// The node no longer has room.
    NodeFull,
    /// The user is over the limit.
    UserLimit,
    /// A queue would pass its maximum.
    QueueLimit,
    /// It was not looked at: its round had ended, or another thread had taken over its lane.
    Voided,
}

impl Rejection {
    const COUNT: usize = Self::Voided as usize + 1;
}

/// Counts since the engine started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Proposals that became containers.
    pub accepted: u64,
    /// Rounds of planning. Each runs until nothing more can be placed, or until the cluster changes.
    pub rounds: u64,
    /// Rounds that were divided among several workers.
    pub divided_rounds: u64,
    /// Times that a silent worker's lane was also given to another thread.
    pub takeovers: u64,
    rejected: [u64; Rejection::COUNT],
}

impl Stats {
    /// Proposals that reached the committer.
    pub fn proposals(&self) -> u64 {
        self.accepted + self.rejected()
    }

    /// Proposals that did not become containers.
    pub fn rejected(&self) -> u64 {
        self.rejected.iter().sum()
    }

    /// Those rejected for one reason.
    pub fn rejected_for(&self, reason: Rejection) -> u64 {
        self.rejected[reason as usize]
    }

    pub(crate) fn reject(&mut self, reason: Rejection, count: usize) {
        self.rejected[reason as usize] += count as u64;
    }
}

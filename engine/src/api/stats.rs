//! The committer's counters.

/// Why a proposal was not committed. For a worker's this is a normal outcome: its ask is planned again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum Rejection {
    #[error("no activated app has such an ask waiting, of that size")]
    AskGone,
    #[error("the node is absent, or takes no new containers")]
    NodeGone,
    #[error("the node has no room")]
    NodeFull,
    #[error("the node is reserved")]
    NodeReserved,
    #[error("the app has blacklisted the node or its rack")]
    Blacklisted,
    #[error("the node's partition does not serve the ask")]
    WrongPartition,
    #[error("the ask has no row or task left that allows the node")]
    WrongLocality,
    #[error("the ask holds as many reservations as it wants containers")]
    EnoughReserved,
    #[error("a container or reservation that it releases has already ended")]
    AlreadyReleased,
    #[error("the user is over the limit")]
    UserLimit,
    #[error("a queue would pass its maximum")]
    QueueLimit,
    #[error("it was not looked at: its round had ended, or another thread had taken over its lane")]
    Voided,
}

impl Rejection {
    const COUNT: usize = Self::Voided as usize + 1;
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

    pub(crate) fn reject(&mut self, reason: Rejection, count: usize) {
        self.rejected[reason as usize] += count as u64;
    }
}

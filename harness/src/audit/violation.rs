//! What the auditor can find wrong.

use heddle_engine::{AppId, ContainerId, Ticket};

/// A broken rule.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("container {0:?} was given out twice")]
    PlacedTwice(ContainerId),
    #[error("container {0:?} answers no waiting ask of an activated app")]
    NotAskedFor(ContainerId),
    #[error("container {0:?} does not have the rounded size of its ask")]
    WrongSize(ContainerId),
    #[error("container {0:?} is on a node that is absent, reserved, kept for a gang or unschedulable")]
    NodeUnavailable(ContainerId),
    #[error("container {0:?} does not fit its node")]
    NodeOverfull(ContainerId),
    #[error("container {0:?} is in a partition that does not serve its ask")]
    WrongPartition(ContainerId),
    #[error("container {0:?} is on a node that its app has blacklisted")]
    Blacklisted(ContainerId),
    #[error("container {0:?} has no row or task that allows its node at its level")]
    WrongLocality(ContainerId),
    #[error("reservation {0:?} is unknown, or ended for a cause that does not hold")]
    WrongReservation(ContainerId),
    #[error("container {0:?} is on a node that lacks an attribute that its ask requires, or outside its gang's rack")]
    WrongAttributes(ContainerId),
    #[error("a gang of {0:?} did not start whole")]
    PartialGang(AppId),
    #[error("container {0:?} outlived the preemption of its gang")]
    GangKilledInPart(ContainerId),
    #[error("room was kept for a gang of {0:?} out of turn, past a limit or on too few nodes, or was never kept")]
    WrongGathering(AppId),
    #[error("command {1} of batch {0:?} got the wrong answer")]
    WrongAnswer(Ticket, usize),
    #[error("container {0:?} takes queue {1} past its maximum")]
    QueueOverMaximum(ContainerId, String),
    #[error("container {0:?} went to a user who was over the limit")]
    UserOverLimit(ContainerId),
    #[error("container {0:?} was placed while placement was held")]
    PlacedWhileHeld(ContainerId),
    #[error("container {0:?} is out of order; next was {1:?}")]
    OutOfOrder(ContainerId, Option<AppId>),
    #[error("the engine settled, though the rules would place or reserve a container for {0:?}")]
    LeftWaiting(AppId),
    #[error("the containers and reservations reported as ended or shrunk are not those of batch {0:?}")]
    WrongReleases(Ticket),
    #[error("the apps reported as activated are not those that batch {0:?} lets past the master limits")]
    WrongActivations(Ticket),
    #[error("preemption chose {0:?}, though the settings or its queue's guarantee protect it")]
    WrongVictim(ContainerId),
    #[error("container {0:?} was killed with no warning, or before its wait was over")]
    KilledEarly(ContainerId),
    #[error("{0:?} was ended before its lifetime was over")]
    ExpiredEarly(AppId),
    #[error("a leaf that has apps was removed")]
    LostQueue,
    #[error("command {1} of batch {0:?} should have been refused")]
    NotRefused(Ticket, usize),
    #[error("batch {0:?} was applied twice, or never sent")]
    UnknownBatch(Ticket),
    #[error("a batch was never applied, or did not take effect as a whole")]
    BrokenBatch,
    #[error("the run ended before the engine settled")]
    NeverSettled,
}

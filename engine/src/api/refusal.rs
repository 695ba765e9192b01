//! Why a command changes nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ConfigError, ConfigErrors, Gang, Rejection, Resource};

/// Why a command was refused.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum Refusal {
    #[error("a node with this id or name is already present")]
    DuplicateNode,
    #[error("no node has this id")]
    UnknownNode,
    #[error(
        "a node or a recovered container holds from 0 to {} of each configured resource, and none of any other",
        Resource::MAX_AMOUNT
    )]
    InvalidCapacity,
    #[error("an unfinished app already has this id")]
    DuplicateApp,
    #[error("no unfinished app has this id")]
    UnknownApp,
    #[error("the configuration has no such queue")]
    UnknownQueue,
    #[error("several queues have this short name; give the full path")]
    AmbiguousQueue,
    #[error("the queue is a parent, and only leaves take apps")]
    NotALeaf,
    #[error("the queue, or one above it, is stopped")]
    QueueStopped,
    #[error("a placement rule rejects the app, or its queue cannot be had")]
    RejectedByRule,
    #[error("the leaves of a managed parent take only the apps that a placement rule sends")]
    NeedsPlacementRule,
    #[error("the queue cannot be created: {0}")]
    CannotCreateQueue(Arc<ConfigError>),
    #[error("no acl_submit_applications or acl_administer_queue from the queue up to root admits the user")]
    NotInAcl,
    #[error("the queue's acl_application_max_priority does not allow the user priority {0}")]
    PriorityNotAllowed(i32),
    #[error("{0}")]
    InvalidReload(Arc<ConfigErrors>),
    #[error("the queue already holds its maximum-applications of {0}")]
    TooManyAppsInQueue(u32),
    #[error("the user already has the {0} apps that maximum-applications and the user limits allow in this queue")]
    TooManyAppsOfUser(u32),
    #[error("the cluster already holds its maximum-applications of {0}")]
    TooManyAppsInCluster(u32),
    #[error("the app cannot ask until its master is placed")]
    AwaitingMaster,
    #[error(
        "it asks for {asked} of resource {resource}; the maximum allocation and the largest node allow 0 to {maximum}"
    )]
    InvalidSize { resource: u8, asked: i64, maximum: i64 },
    #[error("an exact size needs some of a resource that the calculator counts")]
    EmptySize,
    #[error("partitions are off; yarn.node-labels.enabled turns them on")]
    PartitionsOff,
    #[error("no partition has this name")]
    UnknownPartition,
    #[error("the queue's accessible-node-labels do not include the partition")]
    PartitionNotAccessible,
    #[error("a partition's name has 1 to 255 letters, digits, - and _, and starts with a letter or a digit")]
    InvalidPartitionName,
    #[error("the partition is already declared, with the other exclusivity")]
    DuplicatePartition,
    #[error("at most {0} partitions are supported")]
    TooManyPartitions(u8),
    #[error("* stands for anywhere, and cannot name a node or a rack")]
    AnywhereAsName,
    #[error("the response id must be {0}, or the one before to repeat the last call")]
    WrongResponseId(u32),
    #[error("the call releases its own master, or something that is not a container of its app")]
    NotOwnContainer,
    #[error("an earlier call of the app still waits for its reply")]
    CallInProgress,
    #[error("a gang has from 1 to its ask's count of members, at most {}, and no rows or tasks", Gang::MAX_MEMBERS)]
    InvalidGang,
    #[error("a container of epoch {0} can be recovered only by an engine of a later epoch; raise Options::epoch")]
    EpochNotEarlier(u16),
    #[error("the commit request was rejected: {0}")]
    Rejected(Rejection),
    #[error("the engine keeps its own time; start it with a manual clock")]
    ClockNotManual,
}

//! Why an app waits.

use crate::{AppId, Name, Resource};

/// What keeps an app from the container that it would get next. Amounts are of the resources that the calculator counts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wait {
    /// The app.
    pub app: AppId,
    /// The priority of the ask that it would be served for next.
    pub priority: i32,
    /// The request id of that ask.
    pub request_id: u64,
    /// What binds. Of several causes it is the widest, since lifting a narrower one would change nothing.
    pub cause: WaitCause,
    /// The full path of the queue whose setting binds, or else of the app's leaf.
    pub queue: Name,
    /// The partition that it asks in.
    pub partition: Name,
    /// The size that it asks for. For a gang, that is all its members together.
    pub size: Resource,
    /// What is held against `limit`.
    pub used: Resource,
    /// The limit that binds. For a cause that has no limit on resources, it is the size of the partition.
    pub limit: Resource,
}

/// The cause in a [`Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WaitCause {
    /// The caller has held placement.
    Held,
    /// The queue already runs its `max-parallel-apps`, which is this many.
    QueueParallelLimit(u32),
    /// The user already runs this many apps, and may run no more.
    UserParallelLimit(u32),
    /// The leaf's masters hold what `maximum-am-resource-percent` allows.
    QueueMasterLimit,
    /// The user's masters hold their part of that.
    UserMasterLimit,
    /// The queue's maximum leaves no room for the container.
    QueueMaximum,
    /// The user holds more than `user-limit-factor` allows.
    UserLimitFactor,
    /// The user holds more than a fair part of the leaf, among this many users who ask.
    UserShare(u32),
    /// The container is larger than all free room together, or at least 95% of a resource that it needs is in use.
    ClusterFull,
    /// The same holds of its partition, while another has room.
    PartitionFull,
    /// Its partition has no nodes, or the queue has no capacity there.
    PartitionClosed,
    /// There is room, but on no one node that it may use.
    NoNodeFits,
    /// No node has the attributes that it requires, and passes the [filter](crate::Policy::filter).
    NoNodeMatches,
    /// It is a gang of this many, and room is being kept for it.
    GangGathering(u32),
    /// It is a gang of this many that does not fit, and another gang is gathering.
    GangAwaitsTurn(u32),
    /// It is a gang of this many, and lets others go first for a while: it was preempted, or has gathered in vain.
    GangResting(u32),
    /// It is a gang of this many, and more than its queue's maximum, or its nodes or any one rack when empty, can hold.
    GangTooLarge(u32),
    /// It holds out for its preferred nodes or racks.
    LocalityDelay,
    /// There is room, which is reserved or withheld for an ask that comes first.
    BehindAnotherAsk,
}

//! YARN's allocate call, and its reply.

use serde::{Deserialize, Serialize};

use crate::{AppId, Ask, Container, ContainerId, Name, ReleaseCause, Resource};

/// One call of an app's master. It is checked as a whole, and then resizes, releases, asks and blacklists in that order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allocate {
    /// The caller.
    pub app: AppId,
    /// That of the last reply, or 0 for the attempt's first call. One behind gets the last reply again, with no effect.
    pub response_id: u32,
    /// How far the app has got, from 0 to 1.
    #[serde(deserialize_with = "crate::recording::progress")]
    pub progress: f32,
    /// Changes to its asks.
    pub asks: Vec<Ask>,
    /// Containers that it gives up. Those that have ended do nothing.
    pub release: Vec<ContainerId>,
    /// Nodes and racks that it must not get.
    pub blacklist_add: Vec<Name>,
    /// Nodes and racks that it may get again. These follow the additions.
    pub blacklist_remove: Vec<Name>,
    /// Containers that should grow or shrink. These fail one by one.
    pub resize: Vec<Resize>,
    /// Whether the reply waits until the app has all that it asks for, or nothing more can be placed, or 10 ms have
    /// passed. The changes take effect at once either way. YARN's call does not wait: the next one collects.
    pub waits: bool,
}

impl Allocate {
    /// A call that changes nothing, and only collects.
    pub fn new(app: AppId, response_id: u32) -> Self {
        Self { app, response_id, ..Self::default() }
    }

    /// Adds an ask.
    #[must_use]
    pub fn ask(mut self, ask: Ask) -> Self {
        self.asks.push(ask);
        self
    }

    /// Adds containers to give up.
    #[must_use]
    pub fn release(mut self, containers: impl IntoIterator<Item = ContainerId>) -> Self {
        self.release.extend(containers);
        self
    }
}

/// A request to change a container's size. What shrinks does so at once, and what grows waits for room on the node.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resize {
    /// The container.
    pub container: ContainerId,
    /// How often it has been resized so far.
    pub version: u32,
    /// Its new size, before rounding. This replaces any increase that is still waiting.
    pub size: Resource,
}

/// A container's new size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resized {
    /// The container.
    pub container: ContainerId,
    /// Its owner.
    pub app: AppId,
    /// Its whole size now.
    pub size: Resource,
    /// What the next [`Resize`] must give.
    pub version: u32,
}

/// Why a [`Resize`] changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is the variant's description")]
pub enum ResizeError {
    #[error("the app has no such container")]
    UnknownContainer,
    #[error("the container is at version {0}")]
    WrongVersion(u32),
    #[error("the call already resizes this container")]
    Repeated,
    #[error("the size is negative, or above the maximum allocation or the largest node")]
    InvalidSize,
}

/// What preemption wants back from an app. Releasing other containers of the same total spares those that are named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PreemptionNotice {
    /// The containers that will otherwise be killed. Each is named once for each warning.
    pub containers: Vec<ContainerId>,
    /// Their total, as a resource request: `count` containers of this size, which is the minimum allocation, anywhere.
    pub size: Resource,
    /// How many of `size` they come to.
    pub count: u64,
}

/// All that has happened to an app since its last call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// The caller.
    pub app: AppId,
    /// What its next call must give.
    pub response_id: u32,
    /// New containers, in the order that they were placed.
    pub allocated: Vec<Container>,
    /// Containers that have changed size.
    pub resized: Vec<Resized>,
    /// Containers that have ended.
    pub finished: Vec<(ContainerId, ReleaseCause)>,
    /// What the limits and the free room leave the app, in the resources that the calculator counts.
    pub headroom: Resource,
    /// What preemption has newly asked for, if anything.
    pub preemption: Option<PreemptionNotice>,
    /// The resize requests of this call that failed.
    pub errors: Vec<(ContainerId, ResizeError)>,
}

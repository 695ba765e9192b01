//! A look at the cluster.

use crate::{AppId, Name, Resource};

/// The answer to [`Command::Inspect`](crate::Command::Inspect). Amounts are of the resources that the calculator counts.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The unfinished apps, in order of submission.
    pub apps: Vec<AppStatus>,
    /// The free room of all schedulable nodes.
    pub free: Resource,
    /// The part of that on nodes where asks wait and none of them fits.
    pub stranded: Resource,
}

/// One app in a [`Status`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct AppStatus {
    /// The app.
    pub id: AppId,
    /// Its leaf's full path.
    pub queue: Name,
    /// Its priority, after the default and the cap.
    pub priority: i32,
    /// Whether it is activated, and has its master if it needs one.
    pub running: bool,
    /// The containers and increases that it waits for, its master included.
    pub pending: u64,
    /// The nodes that it has reserved.
    pub reserved: u64,
    /// As of its last allocate call.
    pub progress: f32,
}

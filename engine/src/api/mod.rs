//! The values that callers send and receive.

mod allocate;
mod ask;
mod attributes;
mod command;
mod commit_request;
pub(crate) mod delivery;
mod event;
mod gang;
mod refusal;
mod resource;
mod stats;
mod status;
mod usage;
mod wait;

pub use allocate::{Allocate, PreemptionNotice, Reply, Resize, ResizeError, Resized};
pub use ask::{Ask, Locality, Preference, Task, TaskId, Want};
pub use attributes::{Attributes, Requirement};
pub use command::{App, AppId, Command, ContainerId, Name, Node, NodeId, NodeUpdate, Ticket};
pub use commit_request::{CommitRequest, Placement};
pub use delivery::{EventBuffer, Events};
pub use event::{Container, Event, ReleaseCause, UnreserveCause};
pub use gang::{Gang, GangId, Gathering};
pub use refusal::Refusal;
pub use resource::Resource;
pub use stats::{Rejection, Stats};
pub use status::{AppStatus, Status};
pub use usage::{AppUsage, NodeStatus, QueueUsage, Usage};
pub use wait::{Wait, WaitCause};

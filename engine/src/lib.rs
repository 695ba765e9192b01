//! A lock-free cluster scheduling engine that follows the rules of Hadoop YARN's CapacityScheduler.
//!
//! Pinned workers plan containers on snapshots of the cluster and push them through lock-free queues to one
//! committer, which checks and applies them. Callers send batches of [`Command`]s and read batches of [`Event`]s.
//!
//! ```
//! use heddle_engine::*;
//!
//! let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
//! let mut engine = Engine::start(&config, &Options::default())?;
//! let events = engine.run(vec![
//!     Command::AddNode(Node::new(NodeId(1), Resource::new(8192, 8))),
//!     Command::Submit(App::new(AppId(1), "default", "alice")),
//!     Command::Ask(AppId(1), Ask::new(Resource::new(2048, 1), 5)),
//! ])?;
//! let placed = events.iter().filter(|event| matches!(event, Event::Allocated(_))).count();
//! assert_eq!(placed, 4); // The fifth waits for room.
//! # Ok::<(), Error>(())
//! ```
#![warn(missing_docs)]
#![cfg_attr(feature = "internals", allow(missing_docs, clippy::len_without_is_empty))]

/// Calls a function for the narrowest vector that holds a configuration's resource types, so that two do not pay for eight.
macro_rules! for_width {
    ($config:expr, $function:ident($($argument:expr),*)) => {
        match $config.resource_types() {
            ..=2 => $function::<2>($($argument),*),
            3..=4 => $function::<4>($($argument),*),
            _ => $function::<8>($($argument),*),
        }
    };
}

mod api;
mod config;
mod heaps;
mod ledger;
mod metrics;
mod pipeline;
mod places;
mod planner;
mod policy;
mod preemption;
mod recording;
mod rules;
mod runtime;
mod slab;
mod snapshot;
mod sync;

pub use api::*;
pub use config::*;
pub use metrics::{
    AskLoad, Contention, CostModel, Histogram, Load, Metrics, Monitor, Profiling, Rival, Series, Span, ThreadMetrics,
    Work,
};
pub use pipeline::Experiments;
pub use policy::{Candidate, Policy, Request};
pub use recording::{Entry, Recording, RecordingError, RecordingFault, Reproduction};
pub use runtime::{Clock, Driver, Engine, Error, Handle, Options, Pending, Pinning};

/// The stages of the pipeline, for the loom models and the benchmarks. Not a stable API.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals {
    pub use crate::ledger::Ledger;
    pub use crate::pipeline::{Committer, Layout, Pipeline, Timing, Worker};
    pub use crate::planner::{Lane, Planner};
    pub use crate::snapshot::{Action, Proposal, Snapshot};
    pub use crate::sync::{Doorbell, ring};
}

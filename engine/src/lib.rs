//! A lock-free cluster scheduling engine that follows the rules of Hadoop YARN's CapacityScheduler.
//!
//! Pinned workers plan containers on snapshots of the cluster and push them through lock-free queues to one
//! committer, which checks and applies them.
//!
//! ```
//! use heddle_engine::*;
//!
//! let config = Config::new([QueueConfig::new("default", Capacity::Percent(100.0))]);
//! let heddle = Engine::start(&config, &Options::default())?.into_handle();
//! heddle.add_node(Node::new(NodeId(1), Resource::new(8192, 8))).wait()?;
//! heddle.submit(App::new(AppId(1), "default", "alice")).wait()?;
//! let reply = heddle.allocate(Allocate::new(AppId(1), 0).ask(Ask::new(Resource::new(2048, 1), 5))).wait()?;
//! assert_eq!(reply.allocated.len(), 4); // The fifth waits for room.
//! # Ok::<(), Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | describe queues, in code or from Hadoop's files | [`Config`] |
//! | make calls from any thread or task | [`Handle`] |
//! | send batches of [`Command`]s, and read every [`Event`] | [`Engine`] |
//! | choose threads, the clock and an epoch | [`Options`] |
//! | pick nodes yourself | [`Policy`], [`Ask::requires`] |
//! | start containers all at once | [`Gang`] |
//! | take over after a restart | [`Command::Recover`] |
//! | reproduce an incident | [`Recording`] |
//! | export metrics | [`Monitor`] |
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

/// Runs the manual's examples as tests.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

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

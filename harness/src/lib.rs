//! What the `heddle` command is made of: workloads, trace readers, the simulator, the profiler, the auditor and their reports.

pub mod allocator;
pub mod audit;
pub mod bench;
pub mod check;
mod container_map;
pub mod event_file;
pub mod output;
pub mod page;
pub mod partitions;
pub mod profile;
pub mod replay;
pub mod reproduce;
pub mod simulate;
pub mod text;
pub mod trace;

//! What the `heddle` command is made of: workloads, trace readers, the simulator, the auditor and their reports.

pub mod allocator;
pub mod audit;
pub mod bench;
pub mod check;
pub mod event_file;
pub mod one_partition;
pub mod replay;
pub mod simulate;
pub mod text;
pub mod trace;

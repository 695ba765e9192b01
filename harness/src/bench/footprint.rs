//! What pending tasks cost in memory.

use heddle_engine::{Command, Driver, Engine, Error, Options};

use super::workload::Workload;
use crate::allocator::net_bytes;

/// The growth of an engine's heap, its planner's copy included, for each task when all are pending. The engine runs on
/// this thread, whose bytes are counted, and is held so that it places nothing.
pub fn bytes_per_pending_task(workload: &Workload) -> Result<f64, Error> {
    let mut engine = Engine::start(&workload.config, &Options::new(Driver::Inline))?;
    engine.run(workload.registration().into_iter().chain([Command::Hold]).collect())?;
    let before = net_bytes();
    engine.run(workload.asks(workload.measured_apps()))?;
    let tasks: u64 = workload.measured_apps().iter().map(|app| u64::from(app.tasks)).sum();
    Ok((net_bytes() - before).max(0) as f64 / tasks as f64)
}

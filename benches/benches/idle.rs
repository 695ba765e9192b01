//! The CPU that an engine uses while its cluster is full and a million tasks wait.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use heddle_engine::{Driver, Engine, Error, Event, Options};
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::workload::Workload;

const WATCH: Duration = Duration::from_secs(2);

fn main() -> Result<(), Error> {
    let workload = Workload::new(Shape { tasks: 120_000, ..Shape::of(Scenario::Churn) }, None)?;
    for workers in [1, 8] {
        let mut engine = Engine::start(&workload.config, &Options::new(Driver::with_workers(workers)))?;
        engine.run(workload.registration())?;
        let placed = engine
            .run(workload.asks(&workload.apps))?
            .iter()
            .filter(|event| matches!(event, Event::Allocated(_)))
            .count();
        let pending = workload.apps.iter().map(|app| app.tasks as usize).sum::<usize>() - placed;
        let (cpu, wall) = (ProcessTime::now(), Instant::now());
        std::thread::sleep(WATCH);
        let percent = 100.0 * cpu.elapsed().as_secs_f64() / wall.elapsed().as_secs_f64();
        println!(
            "idle/{workers} workers: {percent:.3}% of a core, with {placed} containers running and {pending} pending"
        );
    }
    Ok(())
}

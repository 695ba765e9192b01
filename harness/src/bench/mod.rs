//! `heddle bench`: times the standard workloads through the engine's public API.

mod footprint;
mod own_data;
pub mod preferences;
mod report;
mod review;
pub mod run;
pub mod workload;

use hdrhistogram::Histogram;
use heddle_engine::{Driver, Options};

use crate::event_file::EventFile;
pub use report::Report;
use workload::Workload;

/// Times `runs` runs after one of warm-up, and audits them all. `events` gets the last.
pub fn bench(
    workload: &Workload,
    options: &Options,
    runs: u32,
    events: Option<&mut EventFile>,
) -> anyhow::Result<Report> {
    const HOUR_NS: u64 = 3_600_000_000_000;
    let (mut record, mut latencies) = (run::Record::default(), Histogram::new_with_max(HOUR_NS, 3)?);
    let progress = crate::text::progress_bar(u64::from(runs) + 1, "runs");
    let mut results = Vec::new();
    for index in 0..=runs {
        if index == 1 {
            latencies.reset();
            results.clear();
        }
        let timing = run::run(workload, options, &mut record)?;
        let review = review::review(workload, &mut record, &mut latencies);
        let failed = review.audit.is_err();
        results.push((timing, review));
        if failed {
            break;
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    if let Some(file) = events {
        review::write_events(workload, &record, options.driver == Driver::Inline, file)?;
    }
    drop(record);
    Ok(Report::new(workload, options, results, &latencies, footprint::bytes_per_pending_task(workload)?))
}

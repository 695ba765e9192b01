//! `heddle bench`: times the standard workloads through the engine's public API.

mod footprint;
mod own_data;
pub mod packing;
pub mod preferences;
pub mod record;
mod report;
mod review;
pub mod run;
pub mod shape;
pub mod variety;
pub mod window;
pub mod workload;

use heddle_engine::{Driver, Options};

use crate::event_file::EventFile;
pub use report::{Latency, Report, peak_rss_mb};
use workload::Workload;

/// Times `runs` runs, after one of warm-up unless they are steady states, and audits them all. `events` gets the last.
pub fn bench(
    workload: &Workload,
    options: &Options,
    runs: u32,
    events: Option<&mut EventFile>,
) -> anyhow::Result<Report> {
    let (mut record, first) = (record::Record::default(), u32::from(workload.shape.duration.is_some()));
    let progress = crate::text::progress_bar(u64::from(runs + 1 - first), "runs");
    let mut results = Vec::new();
    for index in first..=runs {
        if index == 1 {
            record.latencies.reset();
            results.clear();
        }
        let timing = run::run(workload, options, &mut record)?;
        let review = review::review(workload, &mut record);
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
    let record::Record { latencies, .. } = { record };
    Ok(Report::new(workload, options, results, latencies, footprint::bytes_per_pending_task(workload)?))
}

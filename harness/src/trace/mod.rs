//! Workloads and clusters as read from files, before they meet a configuration.

mod amounts;
mod formats;
pub mod input;
mod intake;
pub mod job;
pub mod json;
mod load;
mod nodes;
mod numbers;
mod remarks;
mod sorted;
mod table;

pub use amounts::{Amounts, KnownResources, ensure_defined, extra_names, rounded};
pub use formats::{Format, read, recording};
pub use intake::{Survey, Turn};
pub use nodes::{MAX_NODES, NamedNode, NodeList, Nodes};
pub use remarks::Skipped;

use crate::text::clipped;

const MAX_NAME_BYTES: usize = 1024;

/// The jobs in order of submission, one at a time.
pub type Jobs<'a> = sorted::Reader<'a, Turn, job::Job>;

pub struct Trace {
    pub format: Format,
    pub survey: Survey,
    /// What the files hold that the simulation leaves out or assumes.
    pub notes: Vec<String>,
    pub skipped: Vec<Skipped>,
    jobs: sorted::Sorted<Turn, job::Job>,
}

impl Trace {
    pub fn jobs(&self) -> anyhow::Result<Jobs<'_>> {
        self.jobs.reader()
    }

    pub fn check_has_app(&self, name: &str) -> anyhow::Result<()> {
        let (mut jobs, mut first) = (self.jobs()?, None);
        while let Some((_, job)) = jobs.pop()? {
            if job.name == name {
                return Ok(());
            }
            first.get_or_insert(job.name);
        }
        anyhow::bail!(
            "the trace has no app {}; its first is {}",
            clipped(name, 80),
            clipped(&first.unwrap_or_default(), 80)
        )
    }
}

//! Elastic apps that ended before they had all that they asked for.
//!
//! A log does not say how many containers that was. Taking what they got for what they wanted would carry the old
//! cluster's limits into every what-if.

use std::ops::Range;

use anyhow::Result;

use super::held::{Held, elastic_work};
use crate::trace::intake::Intake;
use crate::trace::job::{Job, Work};

/// With nothing known but that it wanted more, it is as likely to have got under half as over half.
const WANTED_PER_HELD: u32 = 2;
/// An app that goes on for this many of its longest waits with no further grant is taken to have had enough.
const QUIET_WAITS: u64 = 3;

/// An app that was still growing when it ended.
pub struct Suspicion {
    /// From its last grant to the first end of a container, after which others take its room.
    quiet_ms: Range<u64>,
    /// What takes the place of its work, unless it is cleared.
    work: Work,
}

impl Suspicion {
    /// `tasks` are in order of their grants, and were asked for at `ready_ms`.
    pub fn of(tasks: &[Held], ready_ms: u64) -> Option<Self> {
        let tasks = Vec::from_iter(tasks);
        let (last_grant_ms, ends_ms) = (tasks.last()?.start_ms, tasks.iter().map(|task| task.end_ms));
        let (quiet_ms, end_ms) = (last_grant_ms..ends_ms.clone().min()?, ends_ms.max()?);
        let before = std::iter::once(ready_ms).chain(tasks.iter().map(|task| task.start_ms));
        let longest_wait_ms = tasks.iter().zip(before).map(|(task, ms)| task.start_ms.saturating_sub(ms)).max()?;
        let only_grew = last_grant_ms <= quiet_ms.end;
        let wanted = (tasks.len() as u32).saturating_mul(WANTED_PER_HELD);
        (only_grew && end_ms - last_grant_ms < QUIET_WAITS * longest_wait_ms)
            .then(|| Self { quiet_ms, work: elastic_work(&tasks, wanted) })
    }
}

/// Passes apps on, and holds each suspect back until those that overlap it have been seen.
#[derive(Default)]
pub struct Suspects {
    seen: u64,
    /// With their places in the order of submission.
    open: Vec<(u64, Job, Suspicion)>,
}

impl Suspects {
    /// Takes apps in order of submission. One that is served clears the older apps of its user and queue, since the
    /// scheduler would have served them first.
    pub fn add(
        &mut self,
        job: Job,
        suspicion: Option<Suspicion>,
        grants_ms: &[u64],
        intake: &mut Intake,
    ) -> Result<()> {
        let is_cleared = |(_, older, Suspicion { quiet_ms, .. }): &mut (u64, Job, Suspicion)| {
            (&older.queue, &older.user) == (&job.queue, &job.user)
                && grants_ms.iter().any(|&ms| quiet_ms.start < ms && ms < quiet_ms.end)
        };
        self.open.extract_if(.., is_cleared).try_for_each(|(position, older, _)| pass_on(position, older, intake))?;
        self.settle(job.submit_ms, intake)?;
        self.seen += 1;
        match suspicion {
            Some(suspicion) => self.open.push((self.seen, job, suspicion)),
            None => pass_on(self.seen, job, intake)?,
        }
        Ok(())
    }

    /// Those that no app from this time on can clear were starved.
    pub fn settle(&mut self, from_ms: u64, intake: &mut Intake) -> Result<()> {
        for (position, mut job, suspicion) in self.open.extract_if(.., |(.., own)| own.quiet_ms.end <= from_ms) {
            job.groups[0].work = suspicion.work;
            intake.remarks.assume_for(true, "elastic apps that were still growing at their end want twice as much");
            pass_on(position, job, intake)?;
        }
        Ok(())
    }
}

fn pass_on(position: u64, job: Job, intake: &mut Intake) -> Result<()> {
    let (name, added) = (job.name.clone(), intake.add_at(position, job));
    intake.remarks.sift(added, name).map(drop)
}

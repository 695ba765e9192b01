//! Where readers put their jobs. It checks each, and keeps what must be known of the whole before a simulation starts.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use foldhash::{HashMap, HashSet};
use heddle_engine::Name;

use super::amounts::{Amounts, KnownResources};
use super::job::{Job, MAX_TASKS, Recorded, SizeId};
use super::remarks::{Remarks, unusable};
use super::sorted::Sorter;
use crate::text::count;

pub const MAX_JOBS: u64 = 20_000_000;
pub const MAX_TASKS_IN_ALL: u64 = 2_000_000_000;
/// In one job. Each is a request of its own, where other tasks are only a count.
const MAX_TASKS_WITH_HOSTS: u64 = 10_000_000;

/// The order of submission: by time, with those already running first, and then as the file has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Turn {
    pub submit_ms: u64,
    pub is_new: bool,
    position: u64,
}

/// A size, and how much the trace uses it.
#[derive(Clone, Debug, Default)]
pub struct Size {
    pub amounts: Amounts,
    pub masters: u64,
    pub tasks: u64,
    pub task_ms: f64,
}

/// What is known of a trace as a whole.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub jobs: u64,
    pub tasks: u64,
    pub sizes: Vec<Size>,
    /// With the number of jobs in each. The empty name stands for none.
    pub queues: BTreeMap<Name, u64>,
    pub users: HashSet<Name>,
    pub hosts: HashSet<Name>,
    pub partitions: BTreeSet<Name>,
    /// The first and the last submission.
    pub span_ms: Option<(u64, u64)>,
    /// The longest that an app goes without completing a task, if it gets what it asks for at once.
    pub longest_step_ms: u64,
    pub highest_priority: i32,
    pub has_groups: bool,
    pub has_records: bool,
    pub has_requirements: bool,
}

#[derive(Default)]
pub struct Intake {
    pub known: KnownResources,
    pub remarks: Remarks,
    pub survey: Survey,
    pub jobs: Sorter<Turn, Job>,
    size_ids: HashMap<Amounts, SizeId>,
}

impl Intake {
    pub fn new(known: KnownResources) -> Self {
        Self { known, ..Self::default() }
    }

    pub fn size(&mut self, amounts: Amounts) -> SizeId {
        *self.size_ids.entry(amounts).or_insert_with_key(|amounts| {
            self.survey.sizes.push(Size { amounts: amounts.clone(), ..Size::default() });
            SizeId(self.survey.sizes.len() as u32 - 1)
        })
    }

    pub fn amounts(&self, size: SizeId) -> &Amounts {
        &self.survey.sizes[size.0 as usize].amounts
    }

    /// Refuses at once what would take the trace past its limits.
    pub fn expect(&self, jobs: u64, tasks: u64) -> Result<()> {
        ensure!(self.survey.jobs.saturating_add(jobs) <= MAX_JOBS, "it is over the limit of {} apps", count(MAX_JOBS));
        let is_within = self.survey.tasks.saturating_add(tasks) <= MAX_TASKS_IN_ALL;
        ensure!(is_within, "it is over the limit of {} tasks", count(MAX_TASKS_IN_ALL));
        Ok(())
    }

    pub fn add(&mut self, job: Job) -> Result<()> {
        self.add_at(self.survey.jobs, job)
    }

    /// `position` orders jobs that are submitted together.
    pub fn add_at(&mut self, position: u64, mut job: Job) -> Result<()> {
        let tasks = job.tasks();
        ensure!(tasks <= MAX_TASKS as u64, "the app is over the limit of {} tasks", count(MAX_TASKS as u64));
        let with_hosts = job.groups.iter().filter(|group| group.work.runs().iter().any(|run| !run.hosts.is_empty()));
        ensure!(
            with_hosts.map(|group| group.work.containers()).sum::<u64>() <= MAX_TASKS_WITH_HOSTS,
            "it is over the limit of {} tasks for an app that prefers hosts",
            count(MAX_TASKS_WITH_HOSTS)
        );
        self.expect(1, tasks)?;
        if job.has_cycle() {
            return Err(unusable("the app's stages wait for each other"));
        }
        job.groups.retain(|group| group.work.containers() > 0);
        job.groups.sort_by_key(|group| group.stage);
        if job.user.is_empty() {
            job.user = Name::new_inline("default");
            self.remarks.assume_for(true, "apps with no user belong to the user default");
        }
        self.survey.count(&job, tasks);
        self.jobs.push(Turn { submit_ms: job.submit_ms, is_new: !job.was_running, position }, &job)
    }
}

impl Survey {
    fn count(&mut self, job: &Job, tasks: u64) {
        (self.jobs, self.tasks) = (self.jobs + 1, self.tasks + tasks);
        *self.queues.entry(job.queue.clone()).or_default() += 1;
        self.users.insert(job.user.clone());
        self.partitions.extend(job.partition.clone());
        let (first, last) = self.span_ms.unwrap_or((job.submit_ms, job.submit_ms));
        self.span_ms = Some((first.min(job.submit_ms), last.max(job.submit_ms)));
        self.longest_step_ms = self.longest_step_ms.max(job.startup_ms + job.linger_ms);
        self.highest_priority = self.highest_priority.max(job.priority.unwrap_or(0));
        self.has_groups |= job.user_group.is_some();
        self.has_records |= job.recorded != Recorded::default();
        job.master.into_iter().for_each(|size| self.sizes[size.0 as usize].masters += 1);
        for group in &job.groups {
            let size = &mut self.sizes[group.size.0 as usize];
            size.tasks += group.work.containers();
            size.task_ms += group.work.container_ms();
            self.partitions.extend(group.partition.clone());
            self.has_requirements |= !group.requirements.is_empty();
            self.hosts.extend(group.work.runs().iter().flat_map(|run| &run.hosts).cloned());
            self.longest_step_ms = self.longest_step_ms.max(job.startup_ms + group.delay_ms + group.work.span_ms());
        }
    }
}

//! One job as it runs: its master first, then its stages one after another.

use std::ops::Range;

use heddle_engine::Resource;

use crate::trace::JobPlan;

/// How far a group's tasks have been handed containers.
#[derive(Clone, Copy, Default)]
struct Progress {
    duration_index: usize,
    used_of_it: u32,
    granted_size: Resource,
}

pub struct RunningApp<'a> {
    pub plan: &'a JobPlan,
    pub leaf: usize,
    pub master: Resource,
    /// The groups of the current stage.
    stage: Range<usize>,
    pub stage_start_ms: u64,
    /// The tasks of the current stage that have not ended.
    outstanding: u64,
    progress: Vec<Progress>,
    pub tasks_run: u64,
    /// Why it will not run all its tasks.
    pub failure: Option<String>,
}

impl<'a> RunningApp<'a> {
    pub fn new(plan: &'a JobPlan, leaf: usize) -> Self {
        let progress = vec![Progress::default(); plan.groups.len()];
        Self {
            plan,
            leaf,
            master: Resource::ZERO,
            stage: 0..0,
            stage_start_ms: 0,
            outstanding: 0,
            progress,
            tasks_run: 0,
            failure: None,
        }
    }

    /// Moves on, and returns the groups to ask for. With none, the app is done.
    pub fn next_stage(&mut self, now_ms: u64) -> Range<usize> {
        let rest = if self.failure.is_some() { &[] } else { &self.plan.groups[self.stage.end..] };
        let groups = rest.chunk_by(|a, b| a.stage == b.stage).next().unwrap_or_default();
        self.stage = self.stage.end..self.stage.end + groups.len();
        self.stage_start_ms = now_ms;
        self.outstanding = groups.iter().map(|group| u64::from(group.tasks())).sum();
        self.stage.clone()
    }

    /// Starts a group's next task, and returns its run time. `None` if the group has no task left.
    pub fn start_task(&mut self, group: usize, granted_size: Resource) -> Option<u64> {
        let progress = self.progress.get_mut(group)?;
        let &(duration_ms, count) = self.plan.groups[group].durations_ms.get(progress.duration_index)?;
        progress.granted_size = granted_size;
        progress.used_of_it += 1;
        if progress.used_of_it == count {
            *progress = Progress { duration_index: progress.duration_index + 1, used_of_it: 0, granted_size };
        }
        self.tasks_run += 1;
        Some(duration_ms)
    }

    /// The size of a group's containers, after rounding.
    pub fn granted_size(&self, group: usize) -> Resource {
        self.progress[group].granted_size
    }

    /// Counts tasks as ended or given up. Returns whether that ends the stage.
    pub fn end_tasks(&mut self, count: u32) -> bool {
        self.outstanding -= u64::from(count);
        self.outstanding == 0
    }
}

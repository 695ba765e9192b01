//! One job as it runs: its master first, then its stages one after another.

use std::ops::Range;

use heddle_engine::{Container, Resource};

use crate::trace::{JobPlan, TaskRun};

/// How far a group's tasks have been handed containers.
#[derive(Clone, Copy, Default)]
struct Progress {
    run: usize,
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

    /// Starts the task that a container is for, or else its group's next. `None` if the group has no task left.
    pub fn start_task(&mut self, container: &Container) -> Option<&'a TaskRun> {
        let group = container.request_id as usize;
        let progress = self.progress.get_mut(group)?;
        let run = self.plan.groups[group].runs.get(container.task.map_or(progress.run, |task| task.0 as usize))?;
        progress.granted_size = container.size;
        progress.used_of_it += 1;
        if progress.used_of_it == run.count {
            (progress.run, progress.used_of_it) = (progress.run + 1, 0);
        }
        self.tasks_run += 1;
        Some(run)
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

//! One job as it runs: its master first, then its stages one after another.
//!
//! A task that is killed runs again from its start. An app that loses its master keeps the tasks that it has completed.

use std::ops::Range;

use heddle_engine::{Container, ContainerId};

use crate::trace::JobPlan;

/// A group of the current stage.
pub struct Progress {
    /// By run: the tasks that need a container.
    pub unplaced: Vec<u32>,
    /// No earlier run has any.
    first_unplaced: usize,
    /// The tasks that the engine knows of, and has yet to place.
    pub asked: u32,
    /// Whether its time to be asked for has come.
    pub is_due: bool,
    never_started: u32,
}

pub struct RunningApp<'a> {
    pub plan: &'a JobPlan,
    /// Its leaf in the tally, once it has been accepted.
    pub leaf: Option<usize>,
    pub master: Option<ContainerId>,
    /// Whether any master of it has run.
    pub has_started: bool,
    /// The groups of the current stage.
    pub stage: Range<usize>,
    pub stage_start_ms: u64,
    /// The tasks of the current stage that have not ended.
    outstanding: u64,
    progress: Vec<Progress>,
    pub tasks_run: u64,
    /// Why it will not run all its tasks.
    pub failure: Option<String>,
}

impl<'a> RunningApp<'a> {
    pub fn new(plan: &'a JobPlan) -> Self {
        let (leaf, master, has_started, stage, stage_start_ms, outstanding, progress, tasks_run, failure) =
            Default::default();
        Self { plan, leaf, master, has_started, stage, stage_start_ms, outstanding, progress, tasks_run, failure }
    }

    /// Moves on, and returns the groups to ask for. With none, the app is done.
    pub fn next_stage(&mut self, now_ms: u64) -> Range<usize> {
        let rest = if self.failure.is_some() { &[] } else { &self.plan.groups[self.stage.end..] };
        let groups = rest.chunk_by(|a, b| a.stage == b.stage).next().unwrap_or_default();
        self.stage = self.stage.end..self.stage.end + groups.len();
        self.stage_start_ms = now_ms;
        self.outstanding = groups.iter().map(|group| u64::from(group.tasks())).sum();
        let progress = groups.iter().map(|group| Progress {
            unplaced: group.runs.iter().map(|run| run.count).collect(),
            first_unplaced: 0,
            asked: 0,
            is_due: false,
            never_started: group.tasks(),
        });
        self.progress = progress.collect();
        self.stage.clone()
    }

    /// `None` for a group of another stage.
    pub fn progress(&mut self, group: usize) -> Option<&mut Progress> {
        self.progress.get_mut(group.checked_sub(self.stage.start)?)
    }

    /// Starts the task that a container is for, or else its group's next. Returns its run, and whether that is a first
    /// start; or `None` if the group has no such task left.
    pub fn start_task(&mut self, container: &Container) -> Option<(usize, bool)> {
        let progress = self.progress(container.request_id as usize)?;
        progress.first_unplaced += progress.unplaced[progress.first_unplaced..].iter().position(|&count| count > 0)?;
        let run = container.task.map_or(progress.first_unplaced, |task| task.0 as usize);
        progress.unplaced[run] = progress.unplaced.get(run)?.checked_sub(1)?;
        progress.asked -= 1;
        let is_first = progress.never_started > 0;
        progress.never_started -= u32::from(is_first);
        self.tasks_run += 1;
        Some((run, is_first))
    }

    pub fn lose_task(&mut self, group: usize, run: usize) {
        self.tasks_run -= 1;
        if let Some(progress) = self.progress(group) {
            progress.unplaced[run] += 1;
            progress.first_unplaced = progress.first_unplaced.min(run);
        }
    }

    /// Notes that the engine has dropped its asks, and returns how many tasks they were for.
    pub fn lose_asks(&mut self) -> u64 {
        self.progress.iter_mut().map(|progress| u64::from(std::mem::take(&mut progress.asked))).sum()
    }

    /// Gives up the tasks of a group that have no container, and returns how many they are.
    pub fn abandon(&mut self, group: usize) -> u32 {
        self.progress(group).map_or(0, |progress| {
            progress.unplaced.fill(0);
            std::mem::take(&mut progress.asked)
        })
    }

    pub fn running_tasks(&self) -> u64 {
        self.outstanding
            - self.progress.iter().flat_map(|progress| &progress.unplaced).copied().map(u64::from).sum::<u64>()
    }

    /// Counts tasks as ended or given up. Returns whether that ends the stage.
    pub fn end_tasks(&mut self, count: u32) -> bool {
        self.outstanding -= u64::from(count);
        self.outstanding == 0
    }
}

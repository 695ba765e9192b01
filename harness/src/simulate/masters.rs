//! What the simulated apps do: they ask, start the containers that they get, and make up for those that they lose.

use anyhow::{Context, Result};
use heddle_engine::{App, AppId, Ask, Command, Container, ContainerId, Refusal, ReleaseCause, Resource, Task, TaskId};

use super::app::RunningApp;
use super::report::Unfinished;
use super::{Due, Simulation, Subject};
use crate::text;

/// A container that is running.
pub struct Running {
    app: AppId,
    leaf: usize,
    /// Its group and its run. A master has none.
    task: Option<(usize, usize)>,
    size: Resource,
    since_ms: u64,
}

impl Simulation<'_> {
    pub(super) fn submit(&mut self) {
        let (setup, id) = (self.setup, AppId(self.submitted as u64));
        let job = &setup.jobs[self.submitted];
        self.submitted += 1;
        self.waiting += 1;
        let master = job.plan.master.over(setup.defaults.master, &setup.config);
        let mut app = App::new(id, setup.queue_of(job), &job.plan.user).master(master);
        app.name = job.name.as_str().into();
        self.commands.push(Command::Submit(app));
        self.apps.insert(id, RunningApp::new(&job.plan));
    }

    /// Asks for all of a group's tasks that need a container, unless the app has no master to do so.
    pub(super) fn ask(&mut self, id: AppId, index: usize) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (setup, group, has_master) = (self.setup, &app.plan.groups[index], app.master.is_some());
        let Some(progress) = app.progress(index) else { return };
        let (size, count) = (group.size.over(setup.defaults.task, &setup.config), progress.unplaced.iter().sum());
        progress.is_due = true;
        if !has_master || count == progress.asked {
            return;
        }
        let ask = if group.runs.iter().any(|run| setup.host_of(run).is_some()) {
            // Tasks of one run are alike, so they share its index as their id.
            let runs = || (0..).map(TaskId).zip(&group.runs).zip(&progress.unplaced).filter(|&(_, &count)| count > 0);
            let tasks = runs().flat_map(|((id, run), &count)| {
                std::iter::repeat_n(Task::new(id, setup.host_of(run).cloned()), count as usize)
            });
            let mut ask = Ask::tasks(size, tasks.collect());
            if let heddle_engine::Want::Tasks { cancel, .. } = &mut ask.want {
                cancel.extend(runs().filter(|_| progress.asked > 0).map(|((id, _), _)| id));
            }
            ask
        } else {
            Ask::new(size, count)
        };
        self.waiting += u64::from(count - std::mem::replace(&mut progress.asked, count));
        self.commands.push(Command::Ask(id, ask.priority(group.priority).request_id(index as u64)));
    }

    pub(super) fn granted(&mut self, container: &Container) -> Result<()> {
        let (id, group, now_ms) = (container.app, container.request_id as usize, self.now_ms);
        let app = self.apps.get_mut(&id).context("the engine placed a container for an app that is not running")?;
        let leaf = app.leaf.context("the engine placed a container for an app that it has not accepted")?;
        let mut running = Running { app: id, leaf, task: None, size: container.size, since_ms: now_ms };
        self.tally.charge(leaf, container.size, now_ms);
        self.waiting -= 1;
        if container.is_master {
            app.master = Some(container.id);
            self.schedule(0, Due::MasterStarts(id));
        } else {
            let (index, is_first) =
                app.start_task(container).context("the engine placed more containers than were asked for")?;
            let (run, delay_ms) = (&app.plan.groups[group].runs[index], app.plan.groups[group].delay_ms);
            self.tally.by_locality[container.locality as usize] += u64::from(self.setup.host_of(run).is_some());
            if is_first {
                self.tally.task_started(leaf, now_ms - app.stage_start_ms - delay_ms);
            }
            running.task = Some((group, index));
            self.schedule(run.duration_ms, Due::TaskEnds(container.id));
        }
        self.running.insert(container.id, running);
        Ok(())
    }

    pub(super) fn start_master(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id).filter(|app| app.master.is_some()) else { return };
        if !std::mem::replace(&mut app.has_started, true) {
            app.leaf.into_iter().for_each(|leaf| self.tally.master_started(leaf, self.now_ms - app.plan.submit_ms));
            return self.next_stage(id);
        }
        let due: Vec<_> =
            app.stage.clone().filter(|&group| app.progress(group).is_some_and(|own| own.is_due)).collect();
        due.into_iter().for_each(|group| self.ask(id, group));
    }

    fn stop(&mut self, container: ContainerId) -> Option<Running> {
        let running = self.running.remove(&container)?;
        self.tally.charge(running.leaf, Resource::ZERO - running.size, self.now_ms);
        Some(running)
    }

    /// Returns whether the task was still running.
    pub(super) fn complete(&mut self, container: ContainerId) -> bool {
        self.stop(container).map(|running| self.end_tasks(running.app, 1)).is_some()
    }

    /// For a container that the engine has ended. One that the app gave back is not running any more.
    pub(super) fn lost(&mut self, container: ContainerId, cause: ReleaseCause) {
        let Some(Running { app: id, leaf, task, size, since_ms }) = self.stop(container) else { return };
        let Some(app) = self.apps.get_mut(&id) else { return };
        self.last_kill_ms = self.now_ms;
        self.tally.lose(leaf, size, self.now_ms - since_ms, cause == ReleaseCause::Preempted);
        if let Some((group, run)) = task {
            app.lose_task(group, run);
            self.schedule(0, Due::GroupIsAskedFor(id, group));
        } else {
            app.master = None;
            self.waiting = self.waiting + 1 - app.lose_asks();
        }
    }

    /// The ends of its containers follow.
    pub(super) fn expired(&mut self, id: AppId) {
        if let Some(app) = self.apps.get_mut(&id) {
            self.waiting -= app.lose_asks() + u64::from(app.master.is_none());
            app.tasks_run -= app.running_tasks();
        }
        self.give_up(id, "its lifetime was over".into());
    }

    pub(super) fn refused(&mut self, subject: Subject, reason: &Refusal) -> Result<()> {
        let reason = text::refusal(reason, &self.setup.config);
        let (id, group) = subject.with_context(|| format!("the engine refused a command: {reason}"))?;
        match group.zip(self.apps.get_mut(&id)) {
            None => {
                self.waiting -= 1;
                self.give_up(id, format!("it was refused: {reason}"));
            }
            Some((group, app)) => {
                // The rest of the stage still runs, and later stages do not.
                app.failure = Some(format!("an ask was refused: {reason}"));
                let tasks = app.abandon(group);
                self.waiting -= u64::from(tasks);
                self.schedule(0, Due::TasksAreGivenUp(id, tasks));
            }
        }
        Ok(())
    }

    pub(super) fn end_tasks(&mut self, id: AppId, count: u32) {
        if self.apps.get_mut(&id).is_some_and(|app| app.end_tasks(count)) {
            self.next_stage(id);
        }
    }

    fn next_stage(&mut self, id: AppId) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let (groups, plan, master) = (app.next_stage(self.now_ms), app.plan, app.master);
        if groups.is_empty() {
            self.commands.push(Command::Finish(id));
            match app.failure.take() {
                Some(cause) => self.give_up(id, cause),
                None => _ = self.apps.remove(&id),
            }
            self.waiting -= u64::from(master.and_then(|master| self.stop(master)).is_none());
        }
        for group in groups {
            self.schedule(plan.groups[group].delay_ms, Due::GroupIsAskedFor(id, group));
        }
    }

    pub(super) fn give_up(&mut self, id: AppId, cause: String) {
        let Some(app) = self.apps.remove(&id) else { return };
        let job = &self.setup.jobs[id.0 as usize];
        let tasks: u64 = app.plan.groups.iter().map(|group| u64::from(group.tasks())).sum();
        let queue = app.leaf.map_or(self.setup.path_of(job), |leaf| &self.tally.leaves[leaf].path).to_owned();
        self.unfinished
            .push((id, Unfinished { app: job.name.clone(), queue, tasks_not_run: tasks - app.tasks_run, cause }));
    }
}

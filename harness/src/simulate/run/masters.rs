//! What the simulated apps do: the master starts first, and asks for each stage once those before it have ended.

use anyhow::{Context, Result};
use heddle_engine::{App, AppId, Ask, Command, Name, Refusal, Resource, Task, TaskId, Want};

use super::app::{Progress, RunningApp};
use super::{Due, Simulation};
use crate::simulate::setup::cluster::Timed;
use crate::simulate::tally::{AppOutcome, Level};
use crate::text;
use crate::trace::job::{Group, Job, TaskRun};
use crate::trace::rounded;

impl Simulation<'_> {
    /// `stand_in` is a leaf in place of the job's own queue.
    pub(super) fn submit(&mut self, job: Job, stand_in: Option<&Name>) -> Result<()> {
        let (setup, id) = (self.setup, AppId(self.submitted));
        self.submitted += 1;
        let mut app =
            App::new(id, stand_in.map_or_else(|| setup.routing.queue_of(&job), Name::as_str), job.user.as_str());
        (app.name, app.priority) = (job.title.as_ref().unwrap_or(&job.name).clone(), job.priority);
        (app.groups, app.tags) = (setup.routing.groups_of(&job), job.tags.clone().into());
        app.partition = job.partition.clone().filter(|name| setup.partitions.contains(name));
        app.master = job.master.map(|size| setup.master_size(size));
        let (master, mut running) = (app.master, RunningApp::new(job, stand_in.cloned()));
        running.waiting.spells = (self.watchers.app == Some(running.job.name.as_str())).then(Vec::new);
        self.commands.push(Command::Submit(app));
        self.apps.insert(id, Box::new(running));
        self.tally.reach(self.now_ms);
        match master {
            Some(size) => self.want(id, 1, rounded(size, &setup.config)),
            None => self.master_is_ready(id, 0),
        }
    }

    pub(super) fn accepted(&mut self, id: AppId, queue: &Name) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let leaf = *app.leaf.insert(self.tally.leaf(queue));
        self.tally.leaves[leaf].submitted += 1;
        self.tally.add(leaf, Level::Pending, &app.waiting.demand, 1, self.now_ms);
        if app.stand_in.is_some() {
            *self.tally.remapped.entry((app.job.queue.clone(), queue.clone())).or_default() += 1;
        }
    }

    pub(super) fn want(&mut self, id: AppId, count: i64, size: Resource) -> Result<()> {
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        self.questions.want(id, app, count, &size, &mut self.tally, self.now_ms)
    }

    /// `number` counts the app's masters, and tells one that has been lost since.
    pub(super) fn master_is_ready(&mut self, id: AppId, number: u32) -> Result<()> {
        let is_current =
            |app: &&mut Box<RunningApp>| app.masters_started == number && (app.master.is_some() || number == 0);
        let Some(app) = self.apps.get_mut(&id).filter(is_current) else { return Ok(()) };
        app.is_ready = true;
        if !std::mem::replace(&mut app.has_begun, true) {
            return self.start_stages(id);
        }
        let due =
            Vec::from_iter((0..app.groups.len()).filter(|&own| app.groups[own].as_ref().is_some_and(|own| own.is_due)));
        due.into_iter().try_for_each(|group| self.ask(id, group))
    }

    /// Starts the stages that may. With none under way, the app is about to end.
    pub(super) fn start_stages(&mut self, id: AppId) -> Result<()> {
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        while let Some(stage) = app.stages.ready.pop().filter(|_| app.failure.is_none()) {
            let first = app.job.groups.partition_point(|group| group.stage < stage);
            for (index, group) in (first..).zip(&app.job.groups[first..]).take_while(|(_, group)| group.stage == stage)
            {
                let (due_ms, size) =
                    (self.now_ms + group.delay_ms, rounded(self.setup.task_size(group.size), &self.setup.config));
                app.groups[index] = Some(Progress::new(&group.work, due_ms, size).into());
                app.groups_under_way += 1;
                self.agenda.add(due_ms, Due::GroupIsAskedFor(id, index));
            }
            app.stages.end_if_done(stage);
        }
        if app.groups_under_way == 0 {
            self.agenda.add(self.now_ms + app.job.linger_ms, Due::AppEnds(id));
        }
        Ok(())
    }

    /// Asks for just those of a group that need a container, unless the app has no master to do so.
    pub(super) fn ask(&mut self, id: AppId, index: usize) -> Result<()> {
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        let Some(progress) = &mut app.groups[index] else { return Ok(()) };
        let (group, count) = (&app.job.groups[index], progress.unplaced.iter().sum::<u32>());
        progress.is_due = true;
        if !app.is_ready || count == progress.asked {
            return Ok(());
        }
        let mut ask =
            Self::request(self.setup, group, progress, count).priority(group.priority).request_id(index as u64);
        ask.partition = group.partition.clone().filter(|name| self.setup.partitions.contains(name));
        ask.requirements.extend(group.requirements.iter().filter(|_| self.setup.cluster.has_attributes).cloned());
        // Members that still run, or have ended, need not start again.
        let others = group.work.containers() as u32 - count;
        ask.gang = group.gang.filter(|gang| gang.minimum > others);
        ask.gang.iter_mut().for_each(|gang| gang.minimum -= others);
        self.commands.push(Command::Ask(id, ask));
        let (more, size) = (i64::from(count) - i64::from(std::mem::replace(&mut progress.asked, count)), progress.size);
        self.want(id, more, size)
    }

    fn request(setup: &super::Setup<'_>, group: &Group, progress: &Progress, count: u32) -> Ask {
        let (size, is_present) =
            (setup.task_size(group.size), |host: &&Name| setup.cluster.by_name.contains_key(*host));
        if !group.work.runs().iter().any(|run| run.hosts.iter().any(|host| is_present(&host))) {
            return Ask::new(size, count);
        }
        // Tasks of one run are alike, so they share its index as their id.
        let runs = || (0..).map(TaskId).zip(group.work.runs()).zip(&progress.unplaced).filter(|&(_, &count)| count > 0);
        let tasks = |((id, run), &count): ((TaskId, &TaskRun), &u32)| {
            std::iter::repeat_n(Task::new(id, run.hosts.iter().filter(is_present).cloned()), count as usize)
        };
        let mut ask = Ask::tasks(size, runs().flat_map(tasks).collect());
        if let Want::Tasks { cancel, .. } = &mut ask.want {
            cancel.extend(runs().filter(|_| progress.asked > 0).map(|((id, _), _)| id));
        }
        ask
    }

    /// Notes that the engine has dropped all that the app asked for.
    pub(super) fn drop_asks(&mut self, id: AppId) -> Result<()> {
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        let asked = app.groups.iter_mut().flatten().map(|own| (std::mem::take(&mut own.asked), own.size));
        Vec::from_iter(asked).into_iter().try_for_each(|(count, size)| self.want(id, -i64::from(count), size))?;
        let master = self.apps.get(&id).map(|app| (app.waiting.containers as i64, app.waiting.demand));
        master.map_or(Ok(()), |(count, size)| self.want(id, -count, size))
    }

    /// Counts some of a group as ended: done, or given up.
    pub(super) fn end_tasks(&mut self, id: AppId, group: usize, count: u32, are_done: bool) -> Result<()> {
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        let Some(progress) = &mut app.groups[group] else { return Ok(()) };
        progress.outstanding -= count;
        app.stages.end_tasks(count);
        if are_done {
            (app.tasks_done, self.last_progress_ms) = (app.tasks_done + u64::from(count), self.now_ms);
            self.tasks_done += u64::from(count);
        }
        if progress.outstanding == 0 {
            // Containers that a pool never got were waited for until now.
            let (waited_ms, unmet) = (self.now_ms - progress.due_ms, if are_done { progress.never_started } else { 0 });
            app.leaf.into_iter().for_each(|leaf| self.tally.leaves[leaf].task_waits.add(waited_ms, unmet.into()));
            (app.groups[group], app.groups_under_way) = (None, app.groups_under_way - 1);
            app.stages.end_group(app.job.groups[group].stage);
        }
        if app.groups_under_way == 0 || !app.stages.ready.is_empty() { self.start_stages(id) } else { Ok(()) }
    }

    /// `change` is what the scenario was doing, for a command that is about no app.
    pub(super) fn refused(&mut self, command: &Command, reason: &Refusal, change: Option<&Timed>) -> Result<()> {
        let (id, group) = match command {
            Command::Submit(app) => (app.id, None),
            Command::Ask(app, ask) => (*app, Some(ask.request_id as usize)),
            Command::Finish(_) => return Ok(()),
            _ => anyhow::bail!("{}: {reason}", change.map_or("--nodes", |change| &change.place)),
        };
        let why = text::refusal(reason, &self.setup.config);
        let Some(app) = self.apps.get_mut(&id).filter(|app| app.leaf.is_some() || group.is_none()) else {
            return Ok(());
        };
        if let Some((group, progress)) = group.and_then(|group| Some((group, app.groups[group].as_mut()?))) {
            // What is under way still runs, and later stages do not.
            app.failure = Some(format!("an ask was refused: {why}"));
            progress.unplaced.fill(0);
            let (count, size) = (std::mem::take(&mut progress.asked), progress.size);
            self.want(id, -i64::from(count), size)?;
            return self.end_tasks(id, group, count, false);
        }
        if group.is_some() {
            return Ok(());
        }
        use Refusal::{AmbiguousQueue, CannotCreateQueue, NotALeaf, UnknownQueue};
        let lacks_queue = matches!(reason, UnknownQueue | AmbiguousQueue | NotALeaf | CannotCreateQueue(_));
        let stand_in = self.setup.routing.second_choice(&app.job).filter(|_| lacks_queue && app.stand_in.is_none());
        if stand_in.is_none() {
            return self.end_app(id, Some(format!("it was refused: {why}")));
        }
        self.drop_asks(id)?;
        self.ended.retain(|&ended| ended != id);
        let job = self.apps.remove(&id).context("the app was just found")?.job;
        self.submit(job, stand_in)
    }

    pub(super) fn finish(&mut self, id: AppId) -> Result<()> {
        self.commands.extend(self.apps.contains_key(&id).then_some(Command::Finish(id)));
        self.end_app(id, None)
    }

    /// It is counted once the engine has said all that it will of it.
    pub(super) fn end_app(&mut self, id: AppId, failure: Option<String>) -> Result<()> {
        self.drop_asks(id)?;
        let Some(app) = self.apps.get_mut(&id) else { return Ok(()) };
        app.failure = failure.or(app.failure.take());
        if !std::mem::replace(&mut app.is_over, true) {
            let pools = app.groups.iter_mut().flatten().flat_map(|progress| std::mem::take(&mut progress.pool.waves));
            Vec::from_iter(pools.chain(app.master.take())).into_iter().for_each(|wave| _ = self.end_wave(wave, false));
            self.ended.push(id);
        }
        Ok(())
    }

    pub(super) fn count_ended(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.ended) {
            let Some(app) = self.apps.remove(&id) else { continue };
            let (setup, job) = (self.setup, &app.job);
            let queue = app.stand_in.as_deref().unwrap_or(setup.routing.queue_of(job));
            let named = || setup.tree.find_leaf(queue).ok().map(|leaf| self.tally.leaf(&setup.tree[leaf].path));
            let leaf = app.leaf.or_else(named);
            let outcome = AppOutcome {
                app: job.name.clone(),
                queue: leaf.map_or_else(|| queue.into(), |leaf| self.tally.leaves[leaf].path.clone()),
                user: job.user.clone(),
                submit_ms: job.submit_ms,
                start_ms: app.start_ms,
                end_ms: self.now_ms,
                wait_ms: app.waiting.why.iter().sum(),
                why: app.waiting.why,
                tasks: app.tasks_started,
                tasks_not_run: job.tasks() - app.tasks_done,
                containers_lost: app.containers_lost,
                cause: app.failure,
            };
            self.tally.reach(self.now_ms);
            self.tasks_done += outcome.tasks_not_run;
            if let Some(leaf) = leaf {
                self.tally.leaves[leaf].tasks += app.tasks_started;
                if outcome.cause.is_none() {
                    self.tally.validate(leaf, &outcome, &job.recorded, app.memory_mb_ms, &app.task_waits);
                }
            }
            self.watchers.apps.iter_mut().try_for_each(|file| file.write(&outcome))?;
            self.watchers.events.iter_mut().for_each(|file| file.forget(id));
            self.stories.extend(app.waiting.spells.map(|spells| (outcome.clone(), spells)));
            self.was_preempted.remove(&id);
            self.tally.end_app(leaf, outcome);
        }
        Ok(())
    }
}

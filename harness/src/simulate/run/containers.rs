//! The containers that run. Those of one group that start together are a wave, and are timed as one.

use anyhow::{Context, Result};
use heddle_engine::{AppId, Container, ContainerId, ReleaseCause, Resource};

use super::app::Pool;
use super::{Due, Simulation};
use crate::container_map::ContainerMap;
use crate::simulate::tally::Level;
use crate::trace::job::Work;
use crate::trace::rounded;

/// The most work that an elastic app loses with a container: the tasks that it had in hand.
const WORK_IN_HAND_MS: u64 = 60_000;

pub struct Wave {
    app: AppId,
    leaf: usize,
    /// Its group and its run. A master has none.
    task: Option<(usize, usize)>,
    size: Resource,
    since_ms: u64,
    /// Some may have been lost.
    containers: Vec<ContainerId>,
}

#[derive(Default)]
pub struct Waves {
    all: Vec<Wave>,
    unused: Vec<usize>,
    of_running: ContainerMap<usize>,
}

impl Waves {
    fn open(&mut self, mut wave: Wave) -> usize {
        let Some(index) = self.unused.pop() else {
            self.all.push(wave);
            return self.all.len() - 1;
        };
        std::mem::swap(&mut wave.containers, &mut self.all[index].containers);
        self.all[index] = wave;
        index
    }

    fn join(&mut self, wave: usize, container: ContainerId) {
        self.all[wave].containers.push(container);
        self.of_running.insert(container, wave);
    }
}

impl Pool {
    fn work_until(&mut self, now_ms: u64) {
        let done_ms = (now_ms - std::mem::replace(&mut self.since_ms, now_ms)) as f64 * self.scaling.speed(self.held);
        self.work_left_ms = self.work_left_ms.saturating_sub(done_ms.round() as u64);
    }

    fn time_left_ms(&self) -> u64 {
        (self.work_left_ms as f64 / self.scaling.speed(self.held)).ceil() as u64
    }
}

impl Simulation<'_> {
    pub(super) fn granted(&mut self, container: &Container) -> Result<()> {
        let (id, size, now_ms) = (container.app, container.size, self.now_ms);
        let app = self.apps.get_mut(&id).context("the engine placed a container for an app that is not running")?;
        let leaf = app.leaf.context("the engine placed a container for an app that it has not accepted")?;
        let wave = |task| Wave { app: id, leaf, task, size, since_ms: now_ms, containers: Vec::new() };
        self.tally.add(leaf, Level::Used, &size, 1, now_ms);
        let asked_size = if container.is_master {
            let wave = self.waves.open(wave(None));
            self.waves.join(wave, container.id);
            (app.master, app.masters_started) = (Some(wave), app.masters_started + 1);
            self.agenda.add(now_ms + app.job.startup_ms, Due::MasterIsReady(id, app.masters_started));
            app.waiting.demand
        } else {
            let (group, too_many) =
                (container.request_id as usize, "the engine placed more containers than were asked for");
            let progress = app.groups.get_mut(group).and_then(Option::as_mut).context(too_many)?;
            let (run, work) = (
                progress.start(container.task.map(|task| task.0 as usize)).context(too_many)?,
                &app.job.groups[group].work,
            );
            let is_joinable = |&index: &usize| {
                let own = &self.waves.all[index];
                (own.app, own.task, own.since_ms) == (id, Some((group, run)), now_ms)
                    && !own.containers.is_empty()
                    && own.size == size
            };
            let wave = progress.wave.filter(is_joinable).unwrap_or_else(|| {
                let wave = self.waves.open(wave(Some((group, run))));
                match work {
                    Work::Tasks(runs) if app.job.stages[app.job.groups[group].stage as usize].trails > 0 => {
                        self.agenda.add(now_ms.max(app.trailed_end_ms) + runs[run].duration_ms, Due::WaveEnds(wave))
                    }
                    Work::Tasks(runs) => {
                        app.trailed_end_ms = app.trailed_end_ms.max(now_ms + runs[run].duration_ms);
                        self.agenda.add(now_ms + runs[run].duration_ms, Due::WaveEnds(wave))
                    }
                    _ => progress.pool.waves.push(wave),
                }
                wave
            });
            progress.wave = Some(wave);
            self.waves.join(wave, container.id);
            if let Work::Tasks(runs) = work {
                let has_host = runs[run].hosts.iter().any(|host| self.setup.cluster.by_name.contains_key(host));
                self.tally.by_locality[container.locality as usize] += u64::from(has_host);
            } else {
                progress.pool.work_until(now_ms);
                progress.pool.held += 1;
                if !std::mem::replace(&mut progress.pool.is_changed, true) {
                    self.agenda.add(now_ms, Due::PoolHasChanged(id, group));
                }
            }
            if progress.never_started > 0 {
                (progress.never_started, app.tasks_started) = (progress.never_started - 1, app.tasks_started + 1);
                app.stages.place_tasks(app.tasks_started);
                self.tally.leaves[leaf].task_waits.add(now_ms - progress.due_ms, 1);
                if !app.job.recorded.task_waits_ms.is_empty() {
                    app.task_waits.push((now_ms - progress.due_ms, 1));
                }
            }
            progress.size
        };
        self.questions.want(id, app, -1, &asked_size, &mut self.tally, now_ms)?;
        if app.start_ms.is_none() {
            app.start_ms = Some(now_ms);
            let wait_ms =
                app.groups.get(container.request_id as usize).and_then(Option::as_ref).map(|own| now_ms - own.due_ms);
            self.tally.leaves[leaf].master_waits.add(wait_ms.unwrap_or(now_ms - app.job.submit_ms), 1);
        }
        if container.is_master || app.stages.ready.is_empty() { Ok(()) } else { self.start_stages(id) }
    }

    /// Stops those of a wave that still run, and returns how many they are. `releases`: whether the engine must be told.
    pub(super) fn end_wave(&mut self, index: usize, releases: bool) -> u32 {
        let (wave, mut count) = (&mut self.waves.all[index], 0);
        for container in wave.containers.drain(..).filter(|container| self.waves.of_running.remove(container).is_some())
        {
            self.released.extend(releases.then_some(container));
            count += 1;
        }
        // Most waves are small, and a slot that kept a large buffer would keep it for the whole run.
        wave.containers.shrink_to(16);
        self.waves.unused.push(index);
        self.stop(index, count);
        count
    }

    fn stop(&mut self, wave: usize, count: u32) {
        let &Wave { app, leaf, size, since_ms, .. } = &self.waves.all[wave];
        if count > 0 {
            self.tally.add(leaf, Level::Used, &size, -i64::from(count), self.now_ms);
            let memory_mb_ms = size.memory_mb() as f64 * f64::from(count) * (self.now_ms - since_ms) as f64;
            self.apps.entry(app).and_modify(|app| app.memory_mb_ms += memory_mb_ms);
        }
    }

    pub(super) fn tasks_end(&mut self, wave: usize) -> Result<()> {
        let (Wave { app, task, .. }, count) =
            (Wave { containers: Vec::new(), ..self.waves.all[wave] }, self.end_wave(wave, true));
        task.filter(|_| count > 0).map_or(Ok(()), |(group, _)| self.end_tasks(app, group, count, true))
    }

    /// Works out when a pool will end with the containers that it has now.
    pub(super) fn plan_pool(&mut self, id: AppId, group: usize) {
        let Some(app) = self.apps.get_mut(&id) else { return };
        let Some(pool) = app.groups[group].as_mut().map(|progress| &mut progress.pool) else { return };
        let ends_ms = match app.job.groups[group].work {
            Work::Service { duration_ms, .. } => pool.ends_ms.or(Some(self.now_ms + duration_ms)),
            _ => (pool.held > 0).then(|| self.now_ms.saturating_add(pool.time_left_ms())),
        };
        pool.is_changed = false;
        if let Some(ends_ms) = ends_ms.filter(|_| ends_ms != pool.ends_ms) {
            self.agenda.add(ends_ms, Due::PoolEnds(id, group));
        }
        pool.ends_ms = ends_ms;
    }

    pub(super) fn pool_ends(&mut self, id: AppId, group: usize) -> Result<()> {
        let progress = self.apps.get_mut(&id).and_then(|app| app.groups[group].as_mut());
        let Some(progress) = progress.filter(|own| own.pool.ends_ms == Some(self.now_ms)) else { return Ok(()) };
        let (waves, outstanding) = (std::mem::take(&mut progress.pool.waves), progress.outstanding);
        progress.unplaced.fill(0);
        waves.into_iter().for_each(|wave| _ = self.end_wave(wave, true));
        self.ask(id, group)?;
        self.end_tasks(id, group, outstanding, true)
    }

    /// For a container that the engine has ended. One that the app gave back is not running any more.
    pub(super) fn lost(&mut self, container: ContainerId, cause: ReleaseCause) -> Result<()> {
        let Some(wave) = self.waves.of_running.remove(&container) else { return Ok(()) };
        self.stop(wave, 1);
        let (&Wave { app: id, leaf, task, size, since_ms, .. }, now_ms) = (&self.waves.all[wave], self.now_ms);
        let Some(app) = self.apps.get_mut(&id).filter(|app| !app.is_over) else { return Ok(()) };
        let mut lost_ms = now_ms - since_ms;
        app.containers_lost += 1;
        if let Some(((group, run), progress)) = task.and_then(|task| Some((task, app.groups[task.0].as_mut()?))) {
            progress.lose(run);
            self.agenda.add(now_ms, Due::GroupIsAskedFor(id, group));
            if let work @ (Work::Elastic { .. } | Work::Service { .. }) = &app.job.groups[group].work {
                lost_ms = if matches!(work, Work::Elastic { .. }) { lost_ms.min(WORK_IN_HAND_MS) } else { 0 };
                progress.pool.work_until(now_ms);
                (progress.pool.held, progress.pool.work_left_ms) =
                    (progress.pool.held - 1, progress.pool.work_left_ms + lost_ms);
                self.agenda.add(now_ms, Due::PoolHasChanged(id, group));
            }
        } else {
            (app.master, app.is_ready) = (None, false);
            let master = app.job.master.map(|size| rounded(self.setup.master_size(size), &self.setup.config));
            self.end_wave(wave, false);
            self.drop_asks(id)?;
            self.want(id, 1, master.unwrap_or_default())?;
        }
        // What goes with a master counts towards whatever took the master.
        if cause != ReleaseCause::MasterLost {
            self.was_preempted.insert(id, cause == ReleaseCause::Preempted);
        }
        let (leaf, was_preempted) = (&mut self.tally.leaves[leaf], self.was_preempted.get(&id) == Some(&true));
        let loss = if was_preempted { &mut leaf.to_preemption } else { &mut leaf.to_faults };
        loss.containers += u64::from(cause == ReleaseCause::Preempted || !was_preempted);
        loss.work_ms.iter_mut().enumerate().for_each(|(i, work_ms)| *work_ms += size[i] as f64 * lost_ms as f64);
        self.last_kill_ms = if was_preempted { now_ms } else { self.last_kill_ms };
        Ok(())
    }
}

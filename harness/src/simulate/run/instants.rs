//! From one instant to the next: what is due, and the batch of commands that it makes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use heddle_engine::{Command, Resource};

use super::{Due, Simulation};
use crate::simulate::setup::cluster::Change;

/// Finding stranded capacity walks the cluster. Each command and container earns this many steps of such walks, so that a long run
/// stays linear; between walks, the last figure stands.
const STEPS_PER_COMMAND: u64 = 2;
pub const FREE_STEPS: u64 = 5_000_000;
/// What a walk takes for each app and its asks, where a node is one step.
const STEPS_PER_APP: u64 = 20;
/// Preemption can kill the same work for ever. A run is given up once nothing has been submitted or completed for this
/// long, on top of the trace's longest task and delay.
const PATIENCE_MS: u64 = 3_600_000;
/// About 30,000 years. Sums of times cannot then overflow.
const END_OF_TIME_MS: u64 = 1 << 50;

impl Simulation<'_> {
    pub(super) fn is_thrashing(&self) -> bool {
        self.last_kill_ms > self.last_progress_ms + PATIENCE_MS + self.setup.trace.survey.longest_step_ms
    }

    /// Gangs that masters keep from starting would take turns at gathering for ever.
    fn is_futile(&self) -> bool {
        let are_gangs_stuck = self.vain_gatherings > 2 * self.apps.len() && self.agenda.next_ms().is_none();
        (self.is_thrashing() || are_gangs_stuck) && self.jobs.peek().is_none() && self.changes.is_empty()
    }

    /// The commands of the next instant. `None` when nothing more will happen.
    pub(super) fn next_batch(&mut self) -> Result<Option<Vec<Command>>> {
        if self.is_futile() || !self.gather_commands()? {
            return Ok(None);
        }
        let due = self.wake_at.take().filter(|until| until.as_millis() <= self.now_ms.into());
        let mut batch = Vec::with_capacity(self.commands.len() + 4);
        batch.push(Command::SetTime(due.unwrap_or_default().max(Duration::from_millis(self.now_ms))));
        self.questions.earned += self.released.len() as u64 / 2;
        self.steps_earned += STEPS_PER_COMMAND * self.released.len() as u64;
        batch.extend((!self.released.is_empty()).then(|| Command::Release(std::mem::take(&mut self.released))));
        // A failure comes last, so that no app asks through a master that it does not know it has lost.
        self.changing.clear();
        while self.next_change_ms() == Some(self.now_ms)
            && let Some(timed) = self.changes.split_off_first()
        {
            self.changing.push((batch.len() + self.commands.len(), timed));
            self.change(&timed.change);
        }
        batch.append(&mut self.commands);
        self.steps_earned += STEPS_PER_COMMAND * batch.len() as u64;
        batch.extend(Some(self.take_questions()).filter(|apps| !apps.is_empty()).map(Command::Explain));
        if let Some(bar) = self.watchers.progress.as_ref().filter(|_| self.agenda.added.is_multiple_of(64)) {
            bar.set_position(self.tasks_done);
        }
        Ok(Some(batch))
    }

    /// Collects all that happens at the next instant. Returns false when nothing more will.
    fn gather_commands(&mut self) -> Result<bool> {
        loop {
            self.carry_out_due()?;
            let wake_ms = self.wake_at.map(|until| until.as_millis() as u64);
            let is_due = |ms: Option<u64>| ms.is_some_and(|ms| ms <= self.now_ms);
            if !self.commands.is_empty()
                || !self.released.is_empty()
                || is_due(wake_ms)
                || is_due(self.next_change_ms())
            {
                return Ok(true);
            }
            if std::mem::take(&mut self.is_prelude) {
                continue;
            }
            let next_job_ms = self.jobs.peek().map(|turn| turn.submit_ms);
            let times = [self.agenda.next_ms(), next_job_ms, wake_ms, self.next_change_ms()];
            let next_ms = times.into_iter().flatten().min().filter(|_| next_job_ms.is_some() || !self.apps.is_empty());
            if self.look_around(next_ms) {
                return Ok(true);
            }
            let Some(next_ms) = next_ms else { return Ok(false) };
            ensure!(next_ms < END_OF_TIME_MS, "the run would last over 30,000 years; give it more nodes");
            self.now_ms = next_ms;
        }
    }

    fn carry_out_due(&mut self) -> Result<()> {
        loop {
            while let Some(due) = self.agenda.take(self.now_ms) {
                match due {
                    Due::MasterIsReady(app, number) => self.master_is_ready(app, number)?,
                    Due::GroupIsAskedFor(app, group) => self.ask(app, group)?,
                    Due::WaveEnds(wave) => self.tasks_end(wave)?,
                    Due::PoolHasChanged(app, group) => self.plan_pool(app, group),
                    Due::PoolEnds(app, group) => self.pool_ends(app, group)?,
                    Due::AppEnds(app) => self.finish(app)?,
                }
            }
            let next = self.jobs.peek().filter(|turn| turn.submit_ms == self.now_ms).map(|turn| turn.is_new);
            // With no app that was running, there is no prelude to wait for.
            self.is_prelude &= next != Some(true) || self.submitted > 0;
            if next.is_none_or(|is_new| is_new && self.is_prelude) {
                return Ok(());
            }
            self.last_progress_ms = self.now_ms;
            self.jobs.pop()?.map_or(Ok(()), |(_, job)| self.submit(job, None))?;
        }
    }

    /// Before the clock moves on: returns whether a batch must first find out how things stand.
    fn look_around(&mut self, next_ms: Option<u64>) -> bool {
        let has_looked = self.looked_ms.replace(self.now_ms) == Some(self.now_ms);
        let steps_left = self
            .steps_earned
            .checked_sub(self.setup.cluster.nodes.len() as u64 + STEPS_PER_APP * (self.apps.len() as u64 + 10));
        if self.questions.waiting_apps == 0 {
            self.tally.set_stranded(Resource::ZERO, self.now_ms);
        } else if let Some(steps_left) = steps_left.filter(|_| !has_looked && next_ms.is_some()) {
            self.steps_earned = steps_left;
            self.commands.push(Command::Inspect);
        }
        self.has_questions(next_ms) || !self.commands.is_empty()
    }

    fn next_change_ms(&self) -> Option<u64> {
        self.changes.first().map(|timed| self.tally.timeline.start_ms + timed.at_ms)
    }

    pub(super) fn change(&mut self, change: &Change) {
        let (nodes, joins) = match change {
            Change::Reload(tree) => return self.commands.push(Command::Reload(Arc::clone(tree))),
            Change::Fail(nodes) => (nodes, false),
            Change::Join(nodes) => (nodes, true),
        };
        self.is_resized = true;
        for node in nodes.iter().map(|&node| &self.setup.cluster.nodes[node]) {
            *self.size.0.entry(node.partition.clone()).or_default() +=
                if joins { node.capacity } else { Resource::ZERO - node.capacity };
            self.commands.push(if joins { Command::AddNode(node.clone()) } else { Command::RemoveNode(node.id) });
        }
    }
}

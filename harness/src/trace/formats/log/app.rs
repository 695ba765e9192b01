//! From the grants that a log records to the asks that they answered.
//!
//! When a container was granted says how long it waited, and that is what a simulation is to find out. So no gap before
//! a grant is kept. What is kept is how long each container ran, how long the master took to start and to stop, and how
//! many tasks had ended before the first of each size.

use std::collections::BTreeMap;

use anyhow::Result;
use heddle_engine::Name;

use super::Context;
use super::held::{Held, add_tasks};
use super::line::{Change, ContainerKey, Fact};
use super::starved::Suspicion;
use crate::trace::Amounts;
use crate::trace::amounts::MEMORY;
use crate::trace::formats::totals::Totals;
use crate::trace::intake::Intake;
use crate::trace::job::*;
use crate::trace::remarks::unusable;

#[derive(Default)]
struct Seen {
    granted_ms: Option<u64>,
    ended_ms: Option<u64>,
    size: Option<SizeId>,
    partition: Option<Name>,
    was_given_back: bool,
    was_preempted: bool,
}

#[derive(Default)]
pub struct History {
    submit_ms: Option<u64>,
    /// When each attempt's master registered.
    registered_ms: Vec<u64>,
    finish_ms: Option<u64>,
    user: Option<Name>,
    /// With how far it is to be trusted.
    queue: Option<((bool, bool), Name)>,
    priority: Option<i32>,
    is_unmanaged: bool,
    summary: Option<Box<Totals>>,
    containers: BTreeMap<ContainerKey, Seen>,
    /// By attempt.
    masters: BTreeMap<u32, ContainerKey>,
}

impl History {
    pub fn of(mut facts: Vec<(u64, Fact)>) -> Self {
        let mut history = Self::default();
        facts.sort_by_key(|&(ms, _)| ms);
        facts.into_iter().for_each(|(ms, fact)| history.add(ms, fact));
        history
    }

    fn add(&mut self, ms: u64, fact: Fact) {
        match fact {
            Fact::Submitted => _ = self.submit_ms.get_or_insert(ms),
            Fact::Owner { user, queue, is_leaf } => {
                self.user = self.user.take().or(user);
                let ranked = queue.map(|queue| ((is_leaf, queue.starts_with("root.")), queue));
                self.queue = ranked.into_iter().chain(self.queue.take()).max_by_key(|&(rank, _)| rank);
            }
            Fact::Priority(priority) => _ = self.priority.get_or_insert(priority),
            Fact::Unmanaged => self.is_unmanaged = true,
            Fact::Registered => self.registered_ms.push(ms),
            Fact::Finished => _ = self.finish_ms.get_or_insert(ms),
            Fact::Summary(totals) => self.summary = Some(totals),
            Fact::Container { id, change, size, partition } => {
                let seen = self.containers.entry(id).or_default();
                (seen.size, seen.partition) = (seen.size.or(size), seen.partition.take().or(partition));
                seen.was_given_back |= change == Change::GivenBack;
                seen.was_preempted |= change == Change::Preempted;
                match change {
                    Change::Granted => _ = seen.granted_ms.get_or_insert(ms),
                    Change::IsMaster => _ = self.masters.insert(id.attempt, id),
                    _ => _ = seen.ended_ms.get_or_insert(ms),
                }
            }
        }
    }

    pub fn grants_ms(&self) -> Vec<u64> {
        self.containers.values().filter_map(|seen| seen.granted_ms).collect()
    }

    pub fn job(mut self, name: Name, log: &Context, intake: &mut Intake) -> Result<(Job, Option<Suspicion>)> {
        let (first_ms, last_ms) = log.span_ms.unwrap_or_default();
        let mut totals = self.summary.take().map(|mut totals| {
            let local = |ms: u64| ms.saturating_add_signed(log.zone_ms.unwrap_or(0));
            (totals.submit_ms, totals.end_ms) = (local(totals.submit_ms), local(totals.end_ms));
            totals.launch_ms = totals.launch_ms.map(local);
            totals.is_unmanaged = self.is_unmanaged;
            totals
        });
        if self.containers.is_empty() {
            let totals = totals.take().ok_or_else(|| unusable("the log holds no container or summary of the app"))?;
            return Ok((totals.job(name, if log.has_containers { first_ms } else { 0 }, intake)?, None));
        }
        let totals = totals.unwrap_or_default();
        let finish_ms = self.finish_ms.or((totals.has_finished && log.zone_ms.is_some()).then_some(totals.end_ms));
        let first_grant_ms = self.grants_ms().into_iter().min();
        // A restart submits running apps again, so a container from before the log outweighs a submission.
        let has_older = self.containers.values().any(|seen| seen.granted_ms.is_none());
        self.find_masters();
        let granted_master = self.masters.values().next().and_then(|id| self.containers[id].granted_ms);
        let is_new = granted_master.is_some() || (self.submit_ms.is_some() && !(has_older && self.masters.is_empty()));
        let summarised_ms = (totals.has_finished && log.zone_ms.is_some()).then_some(totals.submit_ms.max(first_ms));
        let submit_ms = [self.submit_ms, summarised_ms, first_grant_ms].into_iter().flatten().next();
        let submit_ms = submit_ms.filter(|_| is_new).unwrap_or(first_ms).min(first_grant_ms.unwrap_or(u64::MAX));

        let (mut masters, mut tasks, mut memory_mb_ms) = (Vec::new(), Vec::new(), 0.0);
        for (id, seen) in &self.containers {
            let Some(start_ms) = seen.granted_ms.or((!is_new).then_some(first_ms)) else {
                intake.remarks.skip("the log has a container's end and not its grant", &name);
                continue;
            };
            let end_ms = seen.ended_ms.or(finish_ms).unwrap_or(last_ms);
            if !(start_ms..=start_ms + MAX_DURATION_MS as u64).contains(&end_ms) {
                intake.remarks.skip("a container ends before it starts, as when clocks go back", &name);
                continue;
            }
            let size = seen.size.unwrap_or_else(|| intake.size(Amounts::default()));
            memory_mb_ms += *intake.amounts(size).0.get(MEMORY).unwrap_or(&0) as f64 * (end_ms - start_ms) as f64;
            let (held, remarks) =
                (Held { start_ms, end_ms, size, partition: seen.partition.clone() }, &mut intake.remarks);
            remarks.assume_for(seen.size.is_none(), "containers whose size is not logged have the default");
            remarks.assume_for(
                seen.ended_ms.is_none(),
                "containers whose end is not logged end with their app or the log",
            );
            remarks.assume_for(seen.was_given_back, "containers given back unused are tasks as long as they were held");
            if self.masters.get(&id.attempt) == Some(id) {
                masters.push(held);
            } else if seen.was_preempted && totals.kind == Kind::Batch {
                remarks.assume_for(true, "preempted tasks are left out, since their second runs are in the log");
            } else {
                tasks.push(held);
            }
        }
        tasks.sort_by_key(|task| task.start_ms);
        let end_ms = masters.iter().chain(&tasks).map(|held| held.end_ms).max().unwrap_or(submit_ms);
        let startup_ms = masters.first().filter(|_| is_new).map_or(0, |master| {
            let first_task_ms = tasks.first().map_or(end_ms, |task| task.start_ms);
            let mut registered = self.registered_ms.iter().filter(|ms| (master.start_ms..=first_task_ms).contains(ms));
            registered.next().filter(|&&ms| ms <= master.end_ms).map_or(0, |ms| ms - master.start_ms)
        });
        let ready_ms = masters.first().map_or(submit_ms, |master| master.start_ms) + startup_ms;
        let busy_until_ms = tasks.iter().map(|task| task.end_ms).max().unwrap_or(ready_ms);
        let is_masterless = self.is_unmanaged || (is_new && masters.is_empty());
        let master = masters.first().map_or_else(|| intake.size(Amounts::default()), |master| master.size);
        let sized = self.containers.values().all(|seen| seen.size.is_some());
        let mut job = Job {
            user: self.user.unwrap_or(totals.user.clone()),
            queue: self.queue.map_or(totals.queue.clone(), |(_, queue)| queue),
            priority: self.priority,
            submit_ms,
            was_running: !is_new,
            master: (!is_masterless).then_some(master),
            startup_ms,
            linger_ms: end_ms.saturating_sub(busy_until_ms),
            recorded: Recorded {
                start_wait_ms: first_grant_ms.filter(|_| is_new).map(|ms| ms - submit_ms),
                elapsed_ms: finish_ms.filter(|_| is_new).map(|_| end_ms - submit_ms),
                memory_mb_ms: sized.then_some(memory_mb_ms),
                task_waits_ms: Vec::new(),
            },
            ..totals.outline(name)
        };
        add_tasks(&mut job, &tasks, totals.kind, ready_ms);
        intake.remarks.assume("a log has grants, not asks: an app asks for all containers of a size as soon as it can");
        intake.remarks.assume_for(!is_new, "apps that were running when the log begins start placed");
        let may_be_starved = totals.kind == Kind::Elastic && is_new && job.groups.len() == 1;
        Ok((job, may_be_starved.then(|| Suspicion::of(&tasks, ready_ms)).flatten()))
    }

    /// Where no line names an attempt's master, it is the first container.
    fn find_masters(&mut self) {
        for &id in self.containers.keys().filter(|_| !self.is_unmanaged) {
            let is_first =
                self.containers.range(..id).next_back().is_none_or(|(before, _)| before.attempt < id.attempt);
            if is_first && id.number == 1 {
                self.masters.entry(id.attempt).or_insert(id);
            }
        }
    }
}

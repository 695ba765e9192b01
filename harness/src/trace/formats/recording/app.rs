//! One app of a recording. Each rise in what it asks for is a group of tasks, which its containers then answer in order.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use heddle_engine::{Ask, Container, ContainerId, Gang, Name, ReleaseCause, Want};
use smol_str::format_smolstr;

use crate::trace::job::{Group, Job, SizeId, Stage, TaskRun, Work};
use crate::trace::remarks::Remarks;

/// Tasks of one group that wait.
struct Lot {
    group: usize,
    count: u32,
    /// `None` for tasks that have run before, and were lost.
    asked_ms: Option<u64>,
}

#[derive(Default)]
struct Line {
    lots: VecDeque<Lot>,
    count: u32,
}

pub struct App {
    job: Job,
    pub position: u64,
    pub last_call: Option<u32>,
    /// When it could first ask.
    ready_ms: Option<u64>,
    master: Option<ContainerId>,
    last_end_ms: u64,
    /// By priority and request id.
    waiting: BTreeMap<(i32, u64), Line>,
    /// Each with its group and its start.
    running: HashMap<ContainerId, (usize, u64)>,
    /// By priority and size: the group of each task that was lost, and how long it had run. A simulation asks again by itself.
    lost: BTreeMap<(i32, SizeId), Vec<(usize, u64)>>,
}

impl App {
    pub fn new(app: heddle_engine::App, master: Option<SizeId>, submit_ms: u64, position: u64) -> Self {
        let job = Job {
            name: if app.name.is_empty() { format_smolstr!("{}", app.id.0) } else { app.name },
            user: app.user.into(),
            user_group: app.groups.first().cloned(),
            tags: app.tags.into(),
            submit_ms,
            partition: app.partition,
            master,
            stages: vec![Stage::default()],
            ..Job::default()
        };
        let (ready_ms, (last_call, master, waiting, running, lost)) =
            (master.is_none().then_some(submit_ms), Default::default());
        Self { job, position, last_call, ready_ms, master, last_end_ms: submit_ms, waiting, running, lost }
    }

    pub fn accept(&mut self, queue: &Name, priority: i32) {
        if self.job.queue.is_empty() {
            (self.job.queue, self.job.priority) = (queue.clone(), Some(priority));
        }
    }

    fn new_group(&mut self, priority: i32, size: SizeId, at_ms: u64) -> usize {
        let delay_ms = at_ms - self.ready_ms.unwrap_or(at_ms);
        self.job.groups.push(Group { delay_ms, priority, ..Group::new(0, size, Work::Tasks(Vec::new())) });
        self.job.groups.len() - 1
    }

    pub fn ask(&mut self, ask: &Ask, size: SizeId, at_ms: u64, remarks: &mut Remarks) {
        let mut line = self.waiting.remove(&(ask.priority, ask.request_id)).unwrap_or_default();
        let (wanted, has_places) = match &ask.want {
            Want::Counted { count, rows, .. } => (count.unwrap_or(line.count), !rows.is_empty()),
            Want::Tasks { add, cancel, .. } => {
                let count = line.count.saturating_sub(cancel.len() as u32).saturating_add(add.len() as u32);
                (count, add.iter().any(|task| !task.nodes().is_empty()))
            }
        };
        if has_places {
            remarks.assume("preferred nodes and racks are left out, so tasks run anywhere");
        }
        while let Some(last) = line.lots.back_mut().filter(|_| line.count > wanted) {
            let cancelled = last.count.min(line.count - wanted);
            remarks.assume_for(cancelled, "tasks that were cancelled before they ran are left out");
            (last.count, line.count) = (last.count - cancelled, line.count - cancelled);
            if last.count == 0 {
                line.lots.pop_back();
            }
        }
        while line.count < wanted
            && let Some((group, _)) = self.lost.get_mut(&(ask.priority, size)).and_then(Vec::pop)
        {
            line.lots.push_back(Lot { group, count: 1, asked_ms: None });
            line.count += 1;
        }
        if line.count < wanted {
            let index = self.new_group(ask.priority, size, at_ms);
            let group = &mut self.job.groups[index];
            (group.partition, group.requirements) = (ask.partition.clone(), ask.requirements.clone());
            group.gang = ask.gang.filter(|_| line.count == 0);
            line.lots.push_back(Lot { group: index, count: wanted - line.count, asked_ms: Some(at_ms) });
            line.count = wanted;
        }
        self.waiting.extend((line.count > 0).then_some(((ask.priority, ask.request_id), line)));
    }

    pub fn start(&mut self, container: &Container, size: SizeId, at_ms: u64, is_recovered: bool) {
        self.job.was_running |= is_recovered;
        self.job.recorded.start_wait_ms.get_or_insert(at_ms - self.job.submit_ms);
        if container.is_master {
            // The count of its calls starts again.
            (self.master, self.last_call, self.last_end_ms) = (Some(container.id), None, at_ms);
            self.ready_ms.get_or_insert(at_ms);
            return;
        }
        let key = (container.priority, container.request_id);
        let asked = self.waiting.get_mut(&key).filter(|_| !is_recovered).and_then(Line::take);
        if self.waiting.get(&key).is_some_and(|line| line.count == 0) {
            self.waiting.remove(&key);
        }
        self.job.recorded.task_waits_ms.extend(asked.and_then(|(_, asked_ms)| Some(at_ms - asked_ms?)));
        // With no ask, it was lost before it was collected, or recovered, or placed by the caller.
        let lost = || self.lost.get_mut(&(container.priority, size))?.pop().map(|(group, _)| group);
        let delay_ms = at_ms - self.ready_ms.unwrap_or(at_ms);
        let is_alike = |own: &Group| (own.priority, own.size, own.delay_ms, own.gang) == (key.0, size, delay_ms, None);
        let alike = || self.job.groups.last().filter(|own| is_alike(own)).map(|_| self.job.groups.len() - 1);
        let group = asked.map(|(group, _)| group).or_else(lost).or_else(alike);
        let group = group.unwrap_or_else(|| self.new_group(container.priority, size, at_ms));
        self.running.insert(container.id, (group, at_ms));
    }

    /// Returns how long it ran, if it is a task of this app's that has done its work.
    pub fn end(&mut self, container: ContainerId, cause: ReleaseCause, at_ms: u64) -> Option<u64> {
        if self.master.take_if(|master| *master == container).is_some() && cause != ReleaseCause::AppFinished {
            // Its next master asks for them again, as new ones.
            self.waiting.clear();
        }
        let (group, since_ms) = self.running.remove(&container)?;
        self.last_end_ms = at_ms;
        if matches!(cause, ReleaseCause::Released | ReleaseCause::AppFinished) {
            self.add_tasks(group, 1, at_ms - since_ms);
            return Some(at_ms - since_ms);
        }
        self.lose(group, at_ms - since_ms);
        None
    }

    fn lose(&mut self, group: usize, ran_ms: u64) {
        let Group { priority, size, .. } = self.job.groups[group];
        self.lost.entry((priority, size)).or_default().push((group, ran_ms));
    }

    fn add_tasks(&mut self, group: usize, count: u32, duration_ms: u64) {
        let Work::Tasks(runs) = &mut self.job.groups[group].work else { return };
        match runs.last_mut().filter(|last| last.duration_ms == duration_ms) {
            Some(last) => last.count = last.count.saturating_add(count),
            None => runs.push(TaskRun::new(count, duration_ms)),
        }
    }

    /// At the end of the recording. `ran` is the time and the number of all tasks that have ended.
    pub fn stop_containers(&mut self, at_ms: u64, ran: &mut (u64, u64), remarks: &mut Remarks) {
        let mut running = Vec::from_iter(self.running.drain().map(|(_, (group, since_ms))| (group, at_ms - since_ms)));
        running.sort_unstable();
        remarks.assume_for(running.len() as u64, "tasks that still ran at the end of the recording last until then");
        for (group, ran_ms) in running {
            self.add_tasks(group, 1, ran_ms);
            *ran = (ran.0.saturating_add(ran_ms), ran.1 + 1);
        }
    }

    /// `usual_ms` is the mean time of the tasks that have run.
    pub fn into_job(mut self, end_ms: Option<u64>, usual_ms: u64, remarks: &mut Remarks) -> Job {
        for (group, ran_ms) in std::mem::take(&mut self.lost).into_values().flatten() {
            remarks.assume_for(true, "tasks that were lost and never asked for again last as long as they ran");
            self.add_tasks(group, 1, ran_ms);
        }
        for lot in std::mem::take(&mut self.waiting).into_values().flat_map(|line| line.lots) {
            if end_ms.is_some() {
                remarks.assume_for(lot.count, "tasks that were cancelled before they ran are left out");
            } else {
                remarks.assume_for(
                    lot.count,
                    "tasks that still waited at the end of the recording last as long as the mean task",
                );
                self.add_tasks(lot.group, lot.count, usual_ms);
            }
        }
        for group in &mut self.job.groups {
            let members = group.work.containers().min(Gang::MAX_MEMBERS.into()) as u32;
            group.gang.iter_mut().for_each(|gang| gang.minimum = gang.minimum.min(members));
        }
        self.job.linger_ms = end_ms.map_or(0, |end_ms| end_ms - self.last_end_ms);
        self.job.recorded.elapsed_ms = end_ms.map(|end_ms| end_ms - self.job.submit_ms);
        self.job
    }
}

impl Line {
    /// The group of the task that has waited longest, and when it was asked for.
    fn take(&mut self) -> Option<(usize, Option<u64>)> {
        let first = self.lots.front_mut()?;
        let taken = (first.group, first.asked_ms);
        (first.count, self.count) = (first.count - 1, self.count - 1);
        if first.count == 0 {
            self.lots.pop_front();
        }
        Some(taken)
    }
}

//! One job as it runs: which stages have started, and what each group still needs.

use heddle_engine::{Name, Resource};

use super::waits::Waiting;
use crate::trace::job::{Job, Scaling, Stage, Work};

/// Containers that share one piece of work, or one end.
#[derive(Default)]
pub struct Pool {
    pub waves: Vec<usize>,
    pub held: u32,
    /// An elastic group's, as of `since_ms`.
    pub work_left_ms: u64,
    pub since_ms: u64,
    pub scaling: Scaling,
    pub ends_ms: Option<u64>,
    /// Whether its end is about to be worked out again.
    pub is_changed: bool,
}

/// A group whose stage has started.
pub struct Progress {
    /// When it is first asked for.
    pub due_ms: u64,
    pub is_due: bool,
    /// By run: those that need a container. A pool has one run.
    pub unplaced: Vec<u32>,
    /// No earlier run has any.
    first_unplaced: usize,
    /// Those that the engine knows of, and has yet to place.
    pub asked: u32,
    /// Rounded, as they count towards demand.
    pub size: Resource,
    pub never_started: u32,
    /// Those that have not ended.
    pub outstanding: u32,
    /// The latest, which later containers of the same moment join.
    pub wave: Option<usize>,
    pub pool: Pool,
}

impl Progress {
    pub fn new(work: &Work, due_ms: u64, size: Resource) -> Self {
        let count = work.containers() as u32;
        let (unplaced, work_left_ms, serial_share) = match *work {
            Work::Tasks(ref runs) => (runs.iter().map(|run| run.count).collect(), 0, 0.0),
            Work::Elastic { work_ms, serial_share, .. } => (vec![count], work_ms, serial_share),
            Work::Service { .. } => (vec![count], 0, 0.0),
        };
        let scaling = Scaling { containers: count, serial_share };
        let (pool, (is_due, first_unplaced, asked, wave)) =
            (Pool { work_left_ms, scaling, ..Pool::default() }, Default::default());
        Self {
            due_ms,
            is_due,
            unplaced,
            first_unplaced,
            asked,
            size,
            never_started: count,
            outstanding: count,
            wave,
            pool,
        }
    }

    /// Starts a task of this run, or else the next. Returns its run, or `None` if there is no such task left.
    #[inline]
    pub fn start(&mut self, run: Option<usize>) -> Option<usize> {
        self.first_unplaced += self.unplaced[self.first_unplaced..].iter().position(|&count| count > 0)?;
        let run = run.unwrap_or(self.first_unplaced);
        self.unplaced[run] = self.unplaced.get(run)?.checked_sub(1)?;
        self.asked = self.asked.checked_sub(1)?;
        Some(run)
    }

    pub fn lose(&mut self, run: usize) {
        self.unplaced[run] += 1;
        self.first_unplaced = self.first_unplaced.min(run);
    }
}

/// Which stages may start.
pub struct Stages {
    followers: Vec<Vec<u32>>,
    /// What each still waits for: stages, and each number of tasks counted as one.
    unmet: Vec<usize>,
    /// Stages by the number of tasks that they wait for, the lowest last.
    gates: Vec<(u64, u32)>,
    /// The same, for tasks that need only be placed.
    trailers: Vec<(u64, u32)>,
    groups_left: Vec<usize>,
    tasks_ended: u64,
    pub ready: Vec<u32>,
}

impl Stages {
    fn new(job: &Job) -> Self {
        let mut unmet = Vec::from_iter(job.stages.iter().map(|own| own.after.len()));
        let mut gates_by = |tasks: fn(&Stage) -> u64| {
            let mut gates = Vec::from_iter(job.stages.iter().map(tasks).zip(0..).filter(|&(tasks, _)| tasks > 0));
            gates.iter().for_each(|&(_, stage)| unmet[stage as usize] += 1);
            gates.sort_unstable_by(|a, b| b.cmp(a));
            gates
        };
        let (gates, trailers) = (gates_by(|own| own.after_tasks), gates_by(|own| own.trails));
        let mut groups_left = vec![0; job.stages.len()];
        job.groups.iter().for_each(|group| groups_left[group.stage as usize] += 1);
        let ready = (0..unmet.len() as u32).rev().filter(|&stage| unmet[stage as usize] == 0).collect();
        Self { followers: job.followers(), unmet, gates, trailers, groups_left, tasks_ended: 0, ready }
    }

    fn meet(&mut self, stage: u32) {
        self.unmet[stage as usize] -= 1;
        self.ready.extend((self.unmet[stage as usize] == 0).then_some(stage));
    }

    /// `placed` counts all of the app's tasks so far.
    #[inline]
    pub fn place_tasks(&mut self, placed: u64) {
        while let Some((_, stage)) = self.trailers.pop_if(|&mut (tasks, _)| tasks <= placed) {
            self.meet(stage);
        }
    }

    pub fn end_tasks(&mut self, count: u32) {
        self.tasks_ended += u64::from(count);
        while let Some((_, stage)) = self.gates.pop_if(|&mut (tasks, _)| tasks <= self.tasks_ended) {
            self.meet(stage);
        }
    }

    pub fn end_group(&mut self, stage: u32) {
        self.groups_left[stage as usize] -= 1;
        self.end_if_done(stage);
    }

    pub fn end_if_done(&mut self, stage: u32) {
        if self.groups_left[stage as usize] == 0 {
            std::mem::take(&mut self.followers[stage as usize])
                .into_iter()
                .rev()
                .for_each(|follower| self.meet(follower));
        }
    }
}

pub struct RunningApp {
    pub job: Job,
    /// Its leaf in the tally, once it has been accepted.
    pub leaf: Option<usize>,
    /// The leaf that it has been submitted to for want of its own queue.
    pub stand_in: Option<Name>,
    /// Its master's wave.
    pub master: Option<usize>,
    pub masters_started: u32,
    /// Whether it has all that it needs to ask.
    pub is_ready: bool,
    pub has_begun: bool,
    pub stages: Stages,
    /// By group, while it is under way.
    pub groups: Vec<Option<Box<Progress>>>,
    pub groups_under_way: usize,
    pub start_ms: Option<u64>,
    pub waiting: Waiting,
    pub tasks_started: u64,
    pub tasks_done: u64,
    /// When the tasks that a stage may trail will have ended.
    pub trailed_end_ms: u64,
    pub containers_lost: u64,
    pub memory_mb_ms: f64,
    /// Times and how many tasks waited them, kept only to be set beside a record.
    pub task_waits: Vec<(u64, u64)>,
    /// Why it will not run all its tasks.
    pub failure: Option<String>,
    /// Whether it only awaits the events of its end.
    pub is_over: bool,
}

impl RunningApp {
    pub fn new(job: Job, stand_in: Option<Name>) -> Self {
        Self {
            leaf: None,
            stand_in,
            master: None,
            masters_started: 0,
            is_ready: false,
            has_begun: false,
            stages: Stages::new(&job),
            groups: job.groups.iter().map(|_| None).collect(),
            groups_under_way: 0,
            start_ms: None,
            waiting: Waiting::default(),
            tasks_started: 0,
            tasks_done: 0,
            trailed_end_ms: 0,
            containers_lost: 0,
            memory_mb_ms: 0.0,
            task_waits: Vec::new(),
            failure: None,
            is_over: false,
            job,
        }
    }
}

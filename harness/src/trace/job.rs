//! One app of a workload, whatever format it came from.

use heddle_engine::{Gang, Name, Requirement};
use serde::{Deserialize, Serialize};

/// About 3,000 years, which leaves room for dates counted from 1970.
pub const MAX_MS: i64 = 100_000_000_000_000;
/// About 12 years.
pub const MAX_DURATION_MS: i64 = 400_000_000_000;
/// In one app.
pub const MAX_TASKS: i64 = 200_000_000;
/// MapReduce's, for its mappers.
pub const TASK_PRIORITY: i32 = 20;
pub const REDUCER_PRIORITY: i32 = 10;

/// An index into a trace's sizes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SizeId(pub u32);

/// Tasks that are alike in every way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRun {
    pub duration_ms: u64,
    pub count: u32,
    /// The nodes that they prefer.
    pub hosts: Vec<Name>,
}

impl TaskRun {
    pub fn new(count: u32, duration_ms: u64) -> Self {
        Self { duration_ms, count, hosts: Vec::new() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    /// Each takes a container for its own time.
    Tasks(Vec<TaskRun>),
    /// A fixed amount of container time, shared by as many of the containers as it gets. See [`Scaling`].
    Elastic { containers: u32, work_ms: u64, serial_share: f64 },
    /// Containers that are held until this long after the first is placed.
    Service { containers: u32, duration_ms: u64 },
}

/// How elastic work goes on fewer containers than it wants, by Amdahl's law.
#[derive(Clone, Copy, Default)]
pub struct Scaling {
    pub containers: u32,
    /// The part of its time on all of them that would take no longer on fewer.
    pub serial_share: f64,
}

impl Scaling {
    /// The work that so many do in a unit of time.
    pub fn speed(self, held: u32) -> f64 {
        let held = f64::from(held);
        held / (1.0 - self.serial_share * (1.0 - held / f64::from(self.containers.max(1))))
    }
}

/// How an app uses its containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Batch,
    Elastic,
    Service,
}

impl Kind {
    /// By YARN's application type, or by the kind's own name.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
        match () {
            () if has_any(&["service", "stream", "flink", "samza", "slider"]) => Some(Self::Service),
            () if has_any(&["elastic", "spark", "tez"]) => Some(Self::Elastic),
            () => has_any(&["batch", "mapreduce", "dag"]).then_some(Self::Batch),
        }
    }

    pub fn work(self, runs: Vec<TaskRun>) -> Work {
        let longest_ms = runs.iter().map(|run| run.duration_ms).max().unwrap_or(0);
        let tasks = Work::Tasks(runs);
        let containers = tasks.containers().try_into().unwrap_or(u32::MAX);
        match self {
            Self::Batch => tasks,
            Self::Elastic => Work::Elastic { containers, work_ms: tasks.container_ms() as u64, serial_share: 0.0 },
            Self::Service => Work::Service { containers, duration_ms: longest_ms },
        }
    }
}

impl Work {
    pub fn runs(&self) -> &[TaskRun] {
        if let Self::Tasks(runs) = self { runs } else { &[] }
    }

    pub fn containers(&self) -> u64 {
        match *self {
            Self::Tasks(ref runs) => runs.iter().map(|run| u64::from(run.count)).sum(),
            Self::Elastic { containers, .. } | Self::Service { containers, .. } => containers.into(),
        }
    }

    pub fn container_ms(&self) -> f64 {
        match *self {
            Self::Tasks(ref runs) => runs.iter().map(|run| f64::from(run.count) * run.duration_ms as f64).sum(),
            Self::Elastic { work_ms, .. } => work_ms as f64,
            Self::Service { containers, duration_ms } => f64::from(containers) * duration_ms as f64,
        }
    }

    /// How long it takes if it never waits.
    pub fn span_ms(&self) -> u64 {
        match *self {
            Self::Tasks(ref runs) => runs.iter().map(|run| run.duration_ms).max().unwrap_or(0),
            Self::Elastic { containers, work_ms, .. } => work_ms.div_ceil(containers.max(1).into()),
            Self::Service { duration_ms, .. } => duration_ms,
        }
    }
}

/// Containers that an app asks for together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    pub stage: u32,
    /// From the start of its stage until it is asked for.
    pub delay_ms: u64,
    pub priority: i32,
    pub size: SizeId,
    pub partition: Option<Name>,
    pub work: Work,
    pub gang: Option<Gang>,
    pub requirements: Vec<Requirement>,
}

impl Group {
    pub fn new(stage: u32, size: SizeId, work: Work) -> Self {
        Self {
            stage,
            delay_ms: 0,
            priority: TASK_PRIORITY,
            size,
            partition: None,
            work,
            gang: None,
            requirements: Vec::new(),
        }
    }
}

/// What must have happened before a stage starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    /// These stages have ended.
    pub after: Vec<u32>,
    /// This many of the app's tasks have.
    pub after_tasks: u64,
    /// This many have been placed. Its own tasks then idle until those have ended, as reducers do.
    pub trails: u64,
}

impl Stage {
    /// Stages that each wait for the one before.
    pub fn chain(count: usize) -> Vec<Self> {
        (0..count as u32).map(|stage| Self { after: Vec::from_iter(stage.checked_sub(1)), ..Self::default() }).collect()
    }
}

/// What the trace says really happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    /// From its submission to its first container.
    pub start_wait_ms: Option<u64>,
    /// From its submission to its end.
    pub elapsed_ms: Option<u64>,
    pub memory_mb_ms: Option<f64>,
    /// For each task, from when the simulation has it asked for.
    pub task_waits_ms: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub name: Name,
    /// What placement rules know it by, if not by `name`.
    pub title: Option<Name>,
    /// Empty if the trace gives none.
    pub queue: Name,
    pub user: Name,
    pub user_group: Option<Name>,
    pub tags: Vec<Name>,
    pub submit_ms: u64,
    /// Whether it was already running when the trace began.
    pub was_running: bool,
    pub priority: Option<i32>,
    pub partition: Option<Name>,
    pub master: Option<SizeId>,
    /// From its master's container to its first ask.
    pub startup_ms: u64,
    /// From its last task's end to its own.
    pub linger_ms: u64,
    pub stages: Vec<Stage>,
    /// In order of stage.
    pub groups: Vec<Group>,
    pub recorded: Recorded,
}

impl Job {
    pub fn tasks(&self) -> u64 {
        self.groups.iter().map(|group| group.work.containers()).sum()
    }

    /// For each stage, those that wait for it.
    pub fn followers(&self) -> Vec<Vec<u32>> {
        let mut followers = vec![Vec::new(); self.stages.len()];
        for (index, stage) in (0..).zip(&self.stages) {
            stage.after.iter().for_each(|&earlier| followers[earlier as usize].push(index));
        }
        followers
    }

    /// Whether some stages wait for each other, and so never start.
    pub fn has_cycle(&self) -> bool {
        if (0..).zip(&self.stages).all(|(index, stage)| stage.after.iter().all(|&earlier| earlier < index)) {
            return false;
        }
        let (followers, mut unmet) = (self.followers(), Vec::from_iter(self.stages.iter().map(|own| own.after.len())));
        let mut ready: Vec<usize> = (0..unmet.len()).filter(|&stage| unmet[stage] == 0).collect();
        while let Some(stage) = ready.pop() {
            for &follower in &followers[stage] {
                unmet[follower as usize] -= 1;
                ready.extend((unmet[follower as usize] == 0).then_some(follower as usize));
            }
        }
        unmet.iter().any(|&unmet| unmet > 0)
    }
}

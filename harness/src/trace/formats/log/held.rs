//! From the containers that an app held to the work that it would ask for on any cluster.

use std::collections::BTreeMap;

use heddle_engine::Name;

use crate::trace::job::*;

/// With the two or three tasks for each core that are usual in a stage, a core then idles for about one more, until
/// the stage's last task has ended.
const SERIAL_SHARE: f64 = 0.25;

/// A container, with what the log lacks filled in.
#[derive(Clone)]
pub struct Held {
    pub start_ms: u64,
    pub end_ms: u64,
    pub size: SizeId,
    pub partition: Option<Name>,
}

/// A stage for each size. `tasks` are in order of their grants.
pub fn add_tasks(job: &mut Job, tasks: &[Held], kind: Kind, ready_ms: u64) {
    let mut by_size = BTreeMap::<_, Vec<&Held>>::new();
    tasks.iter().for_each(|task| by_size.entry((task.size, &task.partition)).or_default().push(task));
    let mut alike: Vec<_> = by_size.into_values().collect();
    alike.sort_by_key(|own| own[0].start_ms);
    let mut ends: Vec<u64> = tasks.iter().map(|task| task.end_ms).collect();
    ends.sort_unstable();
    let mut earlier_tasks = 0;
    for (stage, own) in (0..).zip(&alike) {
        let ended = if kind == Kind::Batch { ends.partition_point(|&ms| ms <= own[0].start_ms) } else { 0 };
        let after_tasks = ended.min(earlier_tasks);
        let mappers = if stage == 1 && alike.len() == 2 && after_tasks > 0 { trailed(&alike[0], own) } else { None };
        let (placed_ms, idle_until_ms) = mappers.unwrap_or_default();
        let last_end_ms = own.iter().map(|task| task.end_ms).max().unwrap_or_default();
        let run = |task: &&Held| TaskRun::new(1, task.end_ms - task.start_ms.max(idle_until_ms));
        let work = match kind {
            Kind::Batch => Work::Tasks(own.iter().map(run).collect()),
            Kind::Elastic => elastic_work(own, most_at_once(own)),
            Kind::Service => {
                Work::Service { containers: most_at_once(own), duration_ms: last_end_ms - own[0].start_ms }
            }
        };
        let asked_ms = after_tasks.checked_sub(1).map_or(ready_ms, |last| ends[last]).max(placed_ms);
        let first_grants = own.iter().take(if job.was_running { 0 } else { work.containers() as usize });
        job.recorded.task_waits_ms.extend(first_grants.map(|task| task.start_ms.saturating_sub(asked_ms)));
        let trails = mappers.map_or(0, |_| earlier_tasks as u64);
        job.stages.push(Stage { after: Vec::new(), after_tasks: after_tasks as u64, trails });
        // Later sizes went ahead of the rest of the earlier ones, as reducers do.
        let (priority, partition) =
            (if after_tasks > 0 { REDUCER_PRIORITY } else { TASK_PRIORITY }, own[0].partition.clone());
        job.groups.push(Group { priority, partition, ..Group::new(stage, own[0].size, work) });
        earlier_tasks += own.len();
    }
}

/// The mappers' last grant and last end, if no reducer started before the one or ended before the other.
fn trailed(mappers: &[&Held], reducers: &[&Held]) -> Option<(u64, u64)> {
    let (placed_ms, ended_ms) = (mappers.last()?.start_ms, mappers.iter().map(|task| task.end_ms).max()?);
    reducers.iter().all(|own| own.start_ms >= placed_ms && own.end_ms >= ended_ms).then_some((placed_ms, ended_ms))
}

/// The work that takes as long as it did on these containers, for an app that wants so many.
pub fn elastic_work(tasks: &[&Held], containers: u32) -> Work {
    let mut changes = Vec::from_iter(tasks.iter().flat_map(|task| [(task.start_ms, 1), (task.end_ms, -1)]));
    changes.sort_unstable_by_key(|&(ms, change)| (ms, -change));
    let (scaling, mut held, mut work_ms) = (Scaling { containers, serial_share: SERIAL_SHARE }, 0_u32, 0.0);
    for pair in changes.windows(2) {
        held = held.saturating_add_signed(pair[0].1);
        work_ms += scaling.speed(held) * (pair[1].0 - pair[0].0) as f64;
    }
    Work::Elastic { containers, work_ms: work_ms.round() as u64, serial_share: SERIAL_SHARE }
}

fn most_at_once(containers: &[&Held]) -> u32 {
    let mut ends: Vec<u64> = containers.iter().map(|held| held.end_ms).collect();
    ends.sort_unstable();
    let at_start =
        |(started, held): (usize, &&Held)| started.saturating_sub(ends.partition_point(|&ms| ms <= held.start_ms));
    (1..).zip(containers).map(at_start).max().unwrap_or(0).max(1) as u32
}

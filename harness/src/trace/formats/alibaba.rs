//! The batch tasks of Alibaba's 2018 trace. A task's name says which others it waits for: `J4_2_3` is 4, after 2 and 3.

use anyhow::{Context, Result};
use foldhash::HashMap;
use heddle_engine::{Name, Resource};
use serde::{Deserialize, Serialize};

use crate::trace::Amounts;
use crate::trace::input::Input;
use crate::trace::intake::Intake;
use crate::trace::job::*;
use crate::trace::remarks::unusable;
use crate::trace::sorted::Sorter;
use crate::trace::table::{Column, Header, Row};

const COLUMNS: [&str; 9] =
    ["task_name", "instance_num", "job_name", "task_type", "status", "start_time", "end_time", "plan_cpu", "plan_mem"];

/// The trace gives memory as a percentage of a machine's. This keeps the default node's memory for each of its 96 cores.
pub const MB_PER_PERCENT: f64 = 262_144.0 / 100.0;

/// Names were cut to this length, perhaps within a number.
const CUT_NAME_BYTES: usize = 50;

/// The original has no header.
pub fn header(input: &Input) -> Option<Header> {
    let is_task = |row: &Header| row.cells.len() == COLUMNS.len() && row.cells[2].starts_with("j_");
    let named = Header::find(input, |header| header.has("task_name") && header.has("instance_num"));
    named.or_else(|| Some(Header::find(input, is_task)?.named(&COLUMNS)))
}

#[derive(Serialize, Deserialize)]
struct Instances {
    count: u32,
    size: SizeId,
    start_ms: u64,
    end_ms: u64,
}

#[derive(Serialize, Deserialize)]
struct Task {
    position: u64,
    name: Name,
    /// A task that cannot be used still passes on its order.
    instances: Option<Instances>,
}

#[derive(Default)]
pub struct Reader {
    tasks: Sorter<Name, Task>,
    rows: u64,
}

impl Reader {
    pub fn read(&mut self, mut header: Header, input: Input, intake: &mut Intake) -> Result<()> {
        for name in COLUMNS.into_iter().filter(|name| !["task_type", "status"].contains(name)) {
            header.required(name, &[]).with_context(|| input.path.display().to_string())?;
        }
        let [task, count, job, _, _, start, end, cpu, memory] = COLUMNS.map(|name| header.column(name, &[]));
        intake.remarks.assume(
            "each instance runs as long as its whole task did; a job comes with its first task, and has no master",
        );
        intake.remarks.assume("a plan_mem of 100 is 262,144 MB, and plan_cpu is rounded up to whole vcores");
        header.for_each_row(input, |place, row| {
            let names = row.check_shape().and_then(|()| Ok((row.needs(job, Row::name)?, row.needs(task, Row::name)?)));
            let Some((job, name)) = intake.remarks.sift(names, place)? else { return Ok(()) };
            let instances = read_instances(row, [count, start, end, cpu, memory], intake);
            self.rows += 1;
            self.tasks.push(job, &Task { position: self.rows, name, instances: intake.remarks.sift(instances, place)? })
        })
    }

    pub fn finish(self, intake: &mut Intake) -> Result<()> {
        self.tasks.finish().for_each_key(|name, tasks| {
            let Some(job) = job_of(&tasks, intake) else { return Ok(()) };
            let added = intake.add_at(tasks[0].position, Job { name: name.clone(), ..job });
            intake.remarks.sift(added, name).map(drop)
        })
    }
}

fn read_instances(
    row: Row<'_>,
    [count, start, end, cpu, memory]: [Column; 5],
    intake: &mut Intake,
) -> Result<Instances> {
    let count = row.needs(count, |row, column| row.whole(column, 1..=MAX_TASKS))? as u32;
    let time = |row: Row<'_>, column| Ok(row.whole(column, 0..=MAX_DURATION_MS / 1000)?.map(|s| s as u64 * 1000));
    let (start_ms, end_ms) = (row.needs(start, time)?, row.needs(end, time)?);
    if end_ms < start_ms {
        return Err(unusable("the task ends before it starts"));
    }
    let vcores = row.whole(cpu, 0..=Resource::MAX_AMOUNT)?.map(|hundredths| (hundredths + 99) / 100);
    let memory_mb = row.number(memory, 0..=100)?.map(|percent| (percent * MB_PER_PERCENT).ceil() as i64);
    intake.remarks.assume_for(vcores.and(memory_mb).is_none(), "tasks with a blank request have the default size");
    Ok(Instances { count, size: intake.size(Amounts::new(memory_mb, vcores)), start_ms, end_ms })
}

/// A task's own number, and then those that it waits for. Names such as `task_Nzg3` and `MergeTask` have none.
fn numbers(name: &str) -> impl Iterator<Item = u32> {
    let whole = if name.len() == CUT_NAME_BYTES { name.trim_end_matches(|c: char| c.is_ascii_digit()) } else { name };
    whole.trim_start_matches(|c: char| c.is_ascii_alphabetic()).split('_').map_while(|part| part.parse().ok())
}

fn job_of(tasks: &[Task], intake: &mut Intake) -> Option<Job> {
    let usable = || (0..).zip(tasks).filter_map(|(stage, task)| Some((stage, task.instances.as_ref()?)));
    let (submit_ms, end_ms) =
        (usable().map(|(_, own)| own.start_ms).min()?, usable().map(|(_, own)| own.end_ms).max()?);
    let stage_of: HashMap<u32, u32> =
        (0..).zip(tasks).filter_map(|(stage, task)| Some((numbers(&task.name).next()?, stage))).collect();
    let stage = |(own, task): (u32, &Task)| {
        let is_cut = task.name.len() == CUT_NAME_BYTES;
        intake.remarks.assume_for(is_cut, "tasks whose names are cut short wait only for those that they still name");
        let earlier = numbers(&task.name).skip(1).map(|number| stage_of.get(&number).copied());
        let earlier = earlier.inspect(|found| {
            intake.remarks.assume_for(found.is_none(), "a task does not wait for one that the trace lacks")
        });
        Stage { after: earlier.flatten().filter(|&stage| stage != own).collect(), ..Stage::default() }
    };
    let group = |(stage, own): (u32, &Instances)| {
        Group::new(stage, own.size, Work::Tasks(vec![TaskRun::new(own.count, own.end_ms - own.start_ms)]))
    };
    Some(Job {
        submit_ms,
        was_running: submit_ms == 0,
        stages: (0..).zip(tasks).map(stage).collect(),
        groups: usable().map(group).collect(),
        recorded: Recorded { elapsed_ms: Some(end_ms - submit_ms), ..Recorded::default() },
        ..Job::default()
    })
}

//! The job format of Hadoop's Scheduler Load Simulator (SLS).

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::json::{Fields, read_objects, unread_note};
use super::{Job, JobPlan, TaskGroup, TaskRun, Trace};
use crate::text::{count, printable};

const MAX_JOBS: i64 = 5_000_000;
const MAX_TASKS: i64 = 200_000_000;
/// In one job. Each is a request of its own, where other tasks are only a count.
const MAX_TASKS_WITH_HOSTS: u64 = 10_000_000;
/// About 3,000 years, which leaves room for dates counted from 1970.
const MAX_MS: i64 = 100_000_000_000_000;
/// Over a year. Even all tasks one after another cannot then overflow the clock.
const MAX_DURATION_MS: i64 = 40_000_000_000;
const DEFAULT_PRIORITY: i64 = 20;

struct Reader<'a> {
    extra_resources: &'a [String],
    jobs: Vec<Job>,
    tasks: i64,
    unread: BTreeSet<String>,
    notes: BTreeSet<&'static str>,
}

/// `extra_resources` names the resource types beyond memory and vcores that are known so far.
pub fn read(path: &Path, extra_resources: &[String]) -> Result<Trace> {
    let mut reader =
        Reader { extra_resources, jobs: Vec::new(), tasks: 0, unread: BTreeSet::new(), notes: BTreeSet::new() };
    read_objects(path, |object| reader.read_object(object))?;
    let Reader { mut jobs, unread, mut notes, .. } = reader;
    ensure!(!jobs.is_empty(), "{}: it holds no jobs", path.display());
    jobs.sort_by_key(|job| job.plan.submit_ms);
    if jobs.iter().map(|job| &job.name).collect::<foldhash::HashSet<_>>().len() < jobs.len() {
        notes.insert("some jobs share a job.id; each runs as an app of its own, under that name");
    }
    Ok(Trace { jobs, notes: notes.into_iter().map(String::from).chain(unread_note(&unread)).collect() })
}

impl Reader<'_> {
    fn read_object(&mut self, mut object: Fields<'_>) -> Result<()> {
        if object.has("job.tasks") {
            let name = object.text("job.id")?.unwrap_or_else(|| format!("job_{}", self.jobs.len() + 1));
            self.read_job(&name, &mut object).with_context(|| format!("job {}", printable(&name)))?;
        } else if object.has("maptasks") {
            bail!("this is a Rumen job history, not an SLS trace; Hadoop's rumen2sls.sh converts it");
        } else if object.has("workloads") {
            bail!("this is an SLS synthetic load description, not a trace of jobs");
        } else if object.has("nodes") {
            bail!("this is an SLS node file, not a trace of jobs; give it to --nodes");
        } else {
            // A trace may open with the size of the cluster, which --nodes overrides.
            ensure!(
                object.has("num.nodes") || object.is_empty(),
                "the object has no job.tasks, so it is not an SLS job"
            );
        }
        object.leave(&mut self.unread);
        Ok(())
    }

    fn read_job(&mut self, name: &str, job: &mut Fields<'_>) -> Result<()> {
        let kind = [job.text("am.type")?, job.text("yarn.sls.am.type")?].into_iter().flatten().next();
        if kind.is_some_and(|kind| !["mapreduce", "dag"].contains(&kind.to_lowercase().as_str())) {
            self.notes.insert("an am.type other than mapreduce or dag is not honoured; each task runs once");
        }
        // A job ends when its tasks do.
        job.take("job.end.ms");
        let copies = job.number("job.count", 0..=MAX_JOBS)?.unwrap_or(1).max(1);
        ensure!(
            self.jobs.len() as i64 + copies <= MAX_JOBS,
            "the trace is over the limit of {} jobs",
            count(MAX_JOBS as u64)
        );
        let mut groups = BTreeMap::<_, Vec<TaskRun>>::new();
        for (index, task) in job.list("job.tasks")?.into_iter().flatten().enumerate() {
            let read = Fields::of(task).and_then(|task| self.read_task(task, copies));
            let TaskGroup { stage, delay_ms, priority, size, runs } =
                read.with_context(|| format!("task {}", index + 1))?;
            groups.entry((stage, delay_ms, priority, size)).or_default().extend(runs);
        }
        let with_hosts = groups.values().filter(|runs| runs.iter().any(|run| run.host.is_some()));
        ensure!(
            with_hosts.flatten().map(|run| u64::from(run.count)).sum::<u64>() <= MAX_TASKS_WITH_HOSTS,
            "it is over the limit of {} tasks for a job that prefers hosts",
            count(MAX_TASKS_WITH_HOSTS)
        );
        let group = |((stage, delay_ms, priority, size), runs)| TaskGroup { stage, delay_ms, priority, size, runs };
        let (queue, user) = (job.text("job.queue.name")?, job.text("job.user")?);
        let start_ms = job.number("job.start.ms", 0..=MAX_MS)?;
        self.notes.extend(queue.is_none().then_some("jobs with no job.queue.name go to the queue default"));
        self.notes.extend(user.is_none().then_some("jobs with no job.user belong to the user default"));
        self.notes.extend(start_ms.is_none().then_some("jobs with no job.start.ms are submitted at 0"));
        let plan = Rc::new(JobPlan {
            queue: queue.unwrap_or_else(|| "default".into()),
            user: user.unwrap_or_else(|| "default".into()),
            submit_ms: start_ms.unwrap_or(0) as u64,
            master: job.amounts("am.", self.extra_resources)?,
            groups: groups.into_iter().map(group).collect(),
        });
        let name_of = |copy| if copies == 1 { name.to_owned() } else { format!("{name}-{copy}") };
        self.jobs.extend((1..=copies).map(|copy| Job { name: name_of(copy), plan: Rc::clone(&plan) }));
        Ok(())
    }

    fn read_task(&mut self, mut task: Fields<'_>, copies: i64) -> Result<TaskGroup> {
        let repeats = task.number("count", 0..=MAX_TASKS)?.unwrap_or(1).max(1);
        self.tasks += repeats * copies;
        ensure!(self.tasks <= MAX_TASKS, "the trace is over the limit of {} tasks", count(MAX_TASKS as u64));
        let stated = task
            .number("container.duration.ms", 0..=MAX_DURATION_MS)?
            .or(task.number("duration.ms", 0..=MAX_DURATION_MS)?);
        let span =
            (task.number("container.start.ms", -MAX_MS..=MAX_MS)?, task.number("container.end.ms", -MAX_MS..=MAX_MS)?);
        let duration_ms = match (stated, span) {
            (Some(duration), _) => duration,
            (None, (Some(start), Some(end))) if (0..=MAX_DURATION_MS).contains(&(end - start)) => end - start,
            (None, (Some(start), Some(end))) => {
                bail!("container.end.ms is {end}, but must be 0 to {MAX_DURATION_MS} after container.start.ms, {start}")
            }
            _ => bail!("it needs container.duration.ms, or both container.start.ms and container.end.ms"),
        };
        if task.text("container.execution.type")?.is_some_and(|kind| !kind.eq_ignore_ascii_case("guaranteed")) {
            self.notes.insert("opportunistic containers are not honoured; they run as guaranteed ones");
        }
        // It is written as /rack/node, and the node file says which rack a node is in.
        let host = task.text("container.host")?;
        let host = host
            .as_deref()
            .and_then(|path| path.rsplit('/').next())
            .filter(|&name| !["", "*"].contains(&name))
            .map(Into::into);
        let group = TaskGroup {
            stage: task.text("container.type")?.is_some_and(|kind| kind.eq_ignore_ascii_case("reduce")).into(),
            delay_ms: task.number("container.request.delay", 0..=MAX_DURATION_MS)?.unwrap_or(0) as u64,
            priority: task.number("container.priority", i32::MIN.into()..=i32::MAX.into())?.unwrap_or(DEFAULT_PRIORITY)
                as i32,
            size: task.amounts("container.", self.extra_resources)?,
            runs: vec![TaskRun { duration_ms: duration_ms as u64, count: repeats as u32, host }],
        };
        task.leave(&mut self.unread);
        Ok(group)
    }
}

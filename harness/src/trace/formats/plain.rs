//! The plain table: one row for each group of tasks.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use foldhash::HashMap;
use heddle_engine::{Gang, Name};
use serde::{Deserialize, Serialize};

use crate::trace::input::Input;
use crate::trace::intake::Intake;
use crate::trace::job::*;
use crate::trace::remarks::{unusable, unusable_value};
use crate::trace::sorted::Sorter;
use crate::trace::table::{Column, Header, Row};

pub const COLUMNS: &str = "app,queue,user,submit_ms,tasks,memory_mb,vcores,duration_ms";

pub fn header(input: &Input) -> Option<Header> {
    Header::find(input, |header| COLUMNS.split(',').filter(|name| header.has(name)).count() >= 4)
}

/// A row. What belongs to the app may be on any of its rows.
#[derive(Serialize, Deserialize)]
struct Entry {
    position: u64,
    queue: Option<Name>,
    user: Option<Name>,
    submit_ms: u64,
    master: Option<SizeId>,
    priority: Option<i32>,
    was_running: bool,
    start_ms: Option<u64>,
    finish_ms: Option<u64>,
    stage: Name,
    /// `None` if the table has no such column.
    after: Option<Name>,
    kind: Option<Kind>,
    delay_ms: u64,
    task_priority: i32,
    size: SizeId,
    partition: Option<Name>,
    run: TaskRun,
    gang: Option<Gang>,
}

#[derive(Default)]
pub struct Reader {
    entries: Sorter<Name, Entry>,
    rows: u64,
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([' ', ',', ';', '|']).filter(|item| !item.is_empty())
}

fn time(row: Row<'_>, column: Column) -> Result<Option<u64>> {
    Ok(row.number(column, 0..=MAX_MS)?.map(|ms| ms.round() as u64))
}

fn duration(row: Row<'_>, column: Column) -> Result<Option<u64>> {
    Ok(row.number(column, 0..=MAX_DURATION_MS)?.map(|ms| ms.round() as u64))
}

fn priority(row: Row<'_>, column: Column) -> Result<Option<i32>> {
    Ok(row.whole(column, i32::MIN.into()..=i32::MAX.into())?.map(|priority| priority as i32))
}

/// Reads a cell that holds one of a few words.
fn word<T>(row: Row<'_>, column: Column, wrong: &str, read: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    row.text(column).map(|text| read(text).ok_or_else(|| unusable_value(wrong.into(), text))).transpose()
}

fn truth(text: &str) -> Option<bool> {
    let position = ["false", "true", "no", "yes", "0", "1"].iter().position(|word| word.eq_ignore_ascii_case(text));
    position.map(|position| position % 2 == 1)
}

/// The gang that a row of so many tasks is, if it is one.
fn gang(row: Row<'_>, [gang, one_rack]: [Column; 2], tasks: u32) -> Result<Option<Gang>> {
    let in_one_rack = word(row, one_rack, "gang_rack is neither true nor false", truth)?.unwrap_or(false);
    let (minimum, in_one_rack) = match row.text(gang) {
        Some(text) if text.eq_ignore_ascii_case("rack") => (tasks, true),
        Some(text) if text.starts_with(char::is_alphabetic) => (
            tasks * u32::from(word(row, gang, "gang is not true, false, rack or a number", truth)? == Some(true)),
            in_one_rack,
        ),
        // As a minimum, 1 would be no gang at all.
        _ => match row.whole(gang, 0..=i64::from(u32::MAX))? {
            Some(1) => (tasks, in_one_rack),
            number => (number.map_or(tasks * u32::from(in_one_rack), |number| number as u32), in_one_rack),
        },
    };
    if minimum > tasks.min(Gang::MAX_MEMBERS) {
        return Err(unusable("a gang has more members than its row has tasks, or over the limit of 1,000,000"));
    }
    Ok((minimum > 0).then(|| if in_one_rack { Gang::of(minimum).in_one_rack() } else { Gang::of(minimum) }))
}

impl Reader {
    pub fn read(&mut self, mut header: Header, input: Input, intake: &mut Intake) -> Result<()> {
        let mut required = |name, others: &[&str]| {
            header.required(name, others).with_context(|| format!("{}: a table needs {COLUMNS}", input.path.display()))
        };
        let (app, submit) = (required("app", &["app_id", "application", "job"])?, required("submit_ms", &[])?);
        let (tasks, lasts) = (required("tasks", &[])?, required("duration_ms", &[])?);
        let (memory, vcores) = (required("memory_mb", &[])?, required("vcores", &["cores"])?);
        let master_memory = header.column("master_memory_mb", &["master_mb", "am_memory_mb", "am_mb"]);
        let (master_vcores, kind) = (header.column("master_vcores", &["am_vcores"]), header.column("kind", &[]));
        let (after, partition) = (header.column("after", &["depends_on"]), header.column("partition", &["node_label"]));
        let gangs = [
            header.column("gang", &["gang_min", "gang_size", "min_members"]),
            header.column("gang_rack", &["one_rack", "same_rack"]),
        ];
        let [queue, user, stage, of_app, of_tasks, delay, hosts, running, start, finish] = [
            "queue",
            "user",
            "stage",
            "priority",
            "task_priority",
            "delay_ms",
            "hosts",
            "running",
            "start_ms",
            "finish_ms",
        ]
        .map(|name| header.column(name, &[]));
        let resources = header.resources(&intake.known);
        header.leave(&mut intake.remarks);

        let read_entry = |row: Row<'_>, position, intake: &mut Intake| {
            row.check_shape()?;
            let name = row.needs(app, Row::name)?;
            let count = row.needs(tasks, |row, column| row.whole(column, 0..=i64::from(u32::MAX)))? as u32;
            if row.number(tasks, 0..=i64::MAX).is_ok_and(|tasks| tasks.is_some_and(|tasks| tasks.fract() != 0.0)) {
                return Err(unusable("tasks is not a whole number"));
            }
            let (size, master) = (row.size(memory, vcores, &resources)?, row.size(master_memory, master_vcores, &[])?);
            let (gang, hosts) = (gang(row, gangs, count)?, row.text(hosts));
            intake.remarks.assume_for(gang.and(hosts).is_some(), "gangs run anywhere, whatever their hosts");
            let hosts = items(hosts.filter(|_| gang.is_none()).unwrap_or_default()).map(Name::from).collect();
            let is_unsized = row.text(memory).and(row.text(vcores)).is_none();
            let entry = Entry {
                position,
                queue: row.name(queue)?,
                user: row.name(user)?,
                submit_ms: row.needs(submit, time)?,
                priority: priority(row, of_app)?,
                was_running: word(row, running, "running is neither true nor false", truth)?.unwrap_or(false),
                start_ms: time(row, start)?,
                finish_ms: time(row, finish)?,
                stage: row.name(stage)?.unwrap_or_default(),
                after: after.is_present().then(|| row.text(after).unwrap_or_default().into()),
                kind: word(row, kind, "kind is not batch, elastic or service", Kind::named)?,
                delay_ms: duration(row, delay)?.unwrap_or(0),
                task_priority: priority(row, of_tasks)?.unwrap_or(TASK_PRIORITY),
                partition: row.name(partition)?,
                run: TaskRun { duration_ms: row.needs(lasts, duration)?, count, hosts },
                gang,
                master: master.0.values().any(|&amount| amount > 0).then(|| intake.size(master)),
                size: intake.size(size),
            };
            intake.remarks.assume_for(is_unsized, "rows with a blank memory_mb or vcores have the default");
            Ok((name, entry))
        };
        header.for_each_row(input, |place, row| {
            self.rows += 1;
            let read = read_entry(row, self.rows, intake);
            intake.remarks.sift(read, place)?.map_or(Ok(()), |(name, entry)| self.entries.push(name, &entry))
        })
    }

    pub fn finish(self, intake: &mut Intake) -> Result<()> {
        self.entries.finish().for_each_key(|name, mut entries| {
            let first = |of: fn(&Entry) -> &Option<Name>| entries.iter().find_map(|entry| of(entry).clone());
            let (queue, user) = (first(|entry| &entry.queue), first(|entry| &entry.user));
            for entry in &mut entries {
                (entry.queue, entry.user) = (entry.queue.take().or(queue.clone()), entry.user.take().or(user.clone()));
            }
            entries.sort_by(|a, b| (&a.queue, &a.user).cmp(&(&b.queue, &b.user)));
            for (index, own) in entries.chunk_by(|a, b| (&a.queue, &a.user) == (&b.queue, &b.user)).enumerate() {
                intake
                    .remarks
                    .assume_for(index > 0, "rows of one app in another queue, or of another user, are an app apart");
                let added =
                    job_of(own).and_then(|job| intake.add_at(own[0].position, Job { name: name.clone(), ..job }));
                intake.remarks.sift(added, format_args!("app {name}"))?;
            }
            Ok(())
        })
    }
}

/// The stages, and that of each entry. Without `after` they follow one another, by number or else as they come.
fn stages_of(entries: &[Entry]) -> Result<(Vec<Stage>, Vec<u32>)> {
    let number = |name: &str| name.parse::<f64>().ok();
    // A spreadsheet may write 1 as 1.0 in one column and not in another.
    let key = |name: &str| number(name).map_or_else(|| name.to_lowercase(), |number| number.to_string());
    let mut names: Vec<&str> = entries.iter().map(|entry| entry.stage.as_str()).collect();
    if names.iter().all(|name| name.is_empty() || number(name).is_some()) {
        names.sort_by(|a, b| number(a).unwrap_or(f64::MIN).total_cmp(&number(b).unwrap_or(f64::MIN)));
    } else {
        names.sort_by_key(|name| name.eq_ignore_ascii_case("reduce"));
    }
    let mut indices = HashMap::default();
    for name in names {
        let next = indices.len() as u32;
        indices.entry(key(name)).or_insert(next);
    }
    let own: Vec<u32> = entries.iter().map(|entry| indices[&key(&entry.stage)]).collect();
    let mut stages = Stage::chain(indices.len());
    if entries.iter().any(|entry| entry.after.as_ref().is_some_and(|after| !after.is_empty())) {
        stages.fill(Stage::default());
    }
    for (entry, &stage) in entries.iter().zip(&own) {
        for name in items(entry.after.as_deref().unwrap_or_default()) {
            let unknown = || unusable_value("after names a stage that the app does not have".into(), name);
            stages[stage as usize].after.push(*indices.get(&key(name)).ok_or_else(unknown)?);
        }
    }
    Ok((stages, own))
}

fn job_of(entries: &[Entry]) -> Result<Job> {
    let submit_ms = entries.iter().map(|entry| entry.submit_ms).min().unwrap_or_default();
    let ((stages, own), kind) = (stages_of(entries)?, entries.iter().find_map(|entry| entry.kind));
    let mut groups = BTreeMap::<_, (&Entry, Vec<TaskRun>)>::new();
    for (entry, stage) in entries.iter().zip(own) {
        // A later row of a first stage is asked for at its own time. Other stages have theirs from those before.
        let late_ms = if stages[stage as usize].after.is_empty() { entry.submit_ms - submit_ms } else { 0 };
        let kind = entry.kind.or(kind).unwrap_or_default();
        // Each gang is asked for by itself, in the order of the rows.
        let own = entry.gang.map(|_| entry.position);
        let likeness = (stage, entry.delay_ms + late_ms, entry.task_priority, own, entry.size, &entry.partition, kind);
        groups.entry(likeness).or_insert((entry, Vec::new())).1.push(entry.run.clone());
    }
    let groups =
        groups.into_iter().map(|((stage, delay_ms, priority, _, size, partition, kind), (entry, runs))| Group {
            delay_ms,
            priority,
            partition: partition.clone(),
            gang: entry.gang,
            ..Group::new(stage, size, kind.work(runs))
        });
    let since_submission = |ms: Option<u64>| ms?.checked_sub(submit_ms);
    Ok(Job {
        queue: entries[0].queue.clone().unwrap_or_default(),
        user: entries[0].user.clone().unwrap_or_default(),
        submit_ms,
        was_running: entries.iter().any(|entry| entry.was_running),
        priority: entries.iter().find_map(|entry| entry.priority),
        partition: entries[0]
            .partition
            .clone()
            .filter(|_| entries.iter().all(|own| own.partition == entries[0].partition)),
        master: entries.iter().find_map(|entry| entry.master),
        stages,
        groups: groups.collect(),
        recorded: Recorded {
            start_wait_ms: since_submission(entries.iter().filter_map(|entry| entry.start_ms).min()),
            elapsed_ms: since_submission(entries.iter().filter_map(|entry| entry.finish_ms).max()),
            ..Recorded::default()
        },
        ..Job::default()
    })
}

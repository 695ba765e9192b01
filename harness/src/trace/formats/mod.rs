//! The formats of workloads, and how each is told by its content.

pub(super) mod alibaba;
mod dynoyarn;
pub(super) mod log;
mod openb;
mod plain;
pub mod recording;
mod rest_apps;
mod rumen;
mod sls;
mod swf;
mod synthetic;
mod totals;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;

use super::input::{Input, Place, cannot_read};
use super::intake::Intake;
use super::json::{self, Fields};
use super::{KnownResources, Trace, nodes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// The ResourceManager's log, or its audit or summary log
    RmLog,
    /// Replies of the ResourceManager's /ws/v1/cluster/apps
    #[value(alias = "apps")]
    RmApps,
    /// Jobs of Hadoop's Scheduler Load Simulator
    Sls,
    /// Its synthetic load description
    #[value(alias = "synth")]
    SlsSynthetic,
    /// Rumen job history
    Rumen,
    /// A DynoYARN workload
    Dynoyarn,
    /// Alibaba's 2018 batch_task.csv
    #[value(alias = "alibaba2018")]
    Alibaba,
    /// Alibaba's GPU pod list
    Openb,
    /// The Standard Workload Format
    Swf,
    /// One row for each group of tasks
    Csv,
    /// A live Heddle engine's recording
    Recording,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl Format {
    fn of_text(input: &Input) -> Option<Self> {
        match () {
            () if recording::recognises(input) => Some(Self::Recording),
            () if json::start_of(input).is_some_and(|start| input.head()[..start].trim_ascii().is_empty()) => None,
            () if openb::header(input).is_some() => Some(Self::Openb),
            () if alibaba::header(input).is_some() => Some(Self::Alibaba),
            () if plain::header(input).is_some() => Some(Self::Csv),
            () if swf::recognises(input) => Some(Self::Swf),
            () => log::recognises(input).then_some(Self::RmLog),
        }
    }

    fn of_object(object: &Fields<'_>) -> Result<Option<Self>> {
        let has_any = |keys: &[&str]| keys.iter().any(|key| object.has(key));
        Ok(Some(match () {
            () if object.has("job.tasks") => Self::Sls,
            () if has_any(&["mapTasks", "reduceTasks"]) => Self::Rumen,
            () if object.has("workloads") => Self::SlsSynthetic,
            () if has_any(&["resourceRequestSpecs", "amResourceRequest"]) => Self::Dynoyarn,
            () if has_any(&["apps", "app", "startedTime"]) => Self::RmApps,
            () if object.has("nodes") => bail!("this is a list of nodes, not a trace of jobs; give it to --nodes"),
            () if has_any(&["scheduler", "property"]) => bail!("this describes queues, and is not a trace of jobs"),
            // An SLS trace may open with the size of the cluster, which --nodes overrides.
            () if object.has("num.nodes") || object.is_empty() => return Ok(None),
            () => bail!("the object is no job of SLS, Rumen or DynoYARN, and no reply of /apps"),
        }))
    }
}

/// Formats whose apps are spread over lines and files gather them until all files are read.
#[derive(Default)]
struct Readers {
    intake: Intake,
    forced: Option<Format>,
    format: Option<Format>,
    seed: u64,
    log: log::Reader,
    apps: rest_apps::Reader,
    alibaba: alibaba::Reader,
    plain: plain::Reader,
}

/// Reads one workload from files and folders. `seed` is for formats that only describe one.
pub fn read(paths: &[PathBuf], forced: Option<Format>, known: KnownResources, seed: u64) -> Result<Trace> {
    let mut readers = Readers { intake: Intake::new(known), forced, seed, ..Readers::default() };
    let mut seen = foldhash::HashSet::default();
    for path in paths {
        let (is_folder, files) = (path.is_dir(), files_of(path).with_context(|| cannot_read(path))?);
        for file in files.iter().filter(|file| seen.insert(file.canonicalize().unwrap_or(file.to_path_buf()))) {
            readers.read_file(Input::open(file)?, is_folder)?;
        }
    }
    let Readers { mut intake, format, log, apps, alibaba, plain, .. } = readers;
    let source = paths.first().map_or(Path::new("--trace"), PathBuf::as_path).display();
    let gathered = match format {
        Some(Format::RmLog) => log.finish(&mut intake),
        Some(Format::RmApps) => apps.finish(&mut intake),
        Some(Format::Alibaba) => alibaba.finish(&mut intake),
        Some(Format::Csv) => plain.finish(&mut intake),
        _ => Ok(()),
    };
    gathered.with_context(|| source.to_string())?;
    let Intake { mut remarks, survey, jobs, .. } = intake;
    let format = format.filter(|_| survey.jobs > 0);
    let format = format.with_context(|| format!("{source}: it holds no jobs{}", remarks.causes()))?;
    let older = paths.iter().filter_map(|path| path.with_added_extension("1").canonicalize().ok());
    if format == Format::RmLog && older.into_iter().any(|older| older.is_file() && !seen.contains(&older)) {
        remarks.assume("a rotated file lies beside the log and was not read; give --trace all files, or their folder");
    }
    let spellings = foldhash::HashSet::from_iter(survey.queues.keys().map(|name| name.to_lowercase()));
    if spellings.len() < survey.queues.len() {
        remarks.assume("queue names that differ only in letter case are different queues; --map-queue joins them");
    }
    Ok(Trace { format, survey, notes: remarks.notes(), skipped: remarks.skipped(), jobs: jobs.finish() })
}

fn files_of(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.is_file() && file.file_name().is_none_or(|name| name.as_encoded_bytes()[0] != b'.'));
    files.sort();
    Ok(files)
}

impl Readers {
    fn read_file(&mut self, input: Input, is_in_folder: bool) -> Result<()> {
        let path = input.path.clone();
        let format = match self.forced.or_else(|| Format::of_text(&input)) {
            Some(format) => format,
            None if json::start_of(&input).is_some() => return self.read_json(input),
            None if input.head().trim_ascii().is_empty() => return Ok(()),
            None if is_in_folder => {
                self.intake.remarks.skip("a file of the folder is in no known format", path.display());
                return Ok(());
            }
            None if nodes::is_table(&input) => bail!("{}: this is a list of nodes; give it to --nodes", path.display()),
            None => bail!(
                "{}: it is in no format that is known; a table needs the columns {}, and --help lists the other formats",
                path.display(),
                plain::COLUMNS
            ),
        };
        self.settle_on(format).with_context(|| path.display().to_string())?;
        let no_header = || format!("{}: it has no header of the format {format}", path.display());
        let intake = &mut self.intake;
        match format {
            Format::RmLog => self.log.read(input, intake),
            Format::Recording => recording::read(input, intake),
            Format::Swf => swf::read(input, intake),
            Format::Openb => openb::read(openb::header(&input).with_context(no_header)?, input, intake),
            Format::Alibaba => self.alibaba.read(alibaba::header(&input).with_context(no_header)?, input, intake),
            Format::Csv => self.plain.read(plain::header(&input).with_context(no_header)?, input, intake),
            _ => self.read_json(input),
        }
    }

    fn read_json(&mut self, input: Input) -> Result<()> {
        json::read_objects(input, |place, object| {
            let read = self.read_object(place, object);
            self.intake.remarks.sift(read, place).map(drop)
        })
    }

    fn read_object(&mut self, place: Place<'_>, object: Fields<'_>) -> Result<()> {
        let format = match (Format::of_object(&object), self.forced) {
            (Ok(None), _) => return Ok(()),
            (Ok(Some(found)), Some(forced)) if found != forced => bail!("the object is {found}, not {forced}"),
            (_, Some(forced)) => forced,
            (found, None) => found?.unwrap_or(Format::Sls),
        };
        self.settle_on(format)?;
        match format {
            Format::Rumen => rumen::read(place, object, &mut self.intake),
            Format::SlsSynthetic => synthetic::read(object, self.seed, &mut self.intake),
            Format::Dynoyarn => dynoyarn::read(object, &mut self.intake),
            Format::RmApps => self.apps.read(object),
            _ => sls::read(object, &mut self.intake),
        }
    }

    /// Formats count time from different starts, and would count an app twice.
    fn settle_on(&mut self, format: Format) -> Result<()> {
        let earlier = *self.format.get_or_insert(format);
        ensure!(earlier == format, "this is {format}, and what came before is {earlier}; a trace has one format");
        Ok(())
    }
}

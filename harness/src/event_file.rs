//! The CSV that `--events` writes.

use std::borrow::Cow;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use foldhash::HashMap;
use heddle_engine::{AppId, Config, ContainerId, Event, Name, NodeId, ReleaseCause, Resource};
use tempfile::TempPath;

pub struct AppNames<'a> {
    pub app: Cow<'a, str>,
    pub user: &'a str,
}

/// What the ids in events stand for.
pub trait Names {
    fn app(&self, id: AppId) -> AppNames<'_>;
    fn node(&self, id: NodeId) -> Cow<'_, str>;
}

/// It takes the place of any file at its path only once it is whole.
pub struct EventFile {
    writer: csv::Writer<File>,
    path: PathBuf,
    /// `None` when writing straight to a pipe or a device.
    draft: Option<TempPath>,
    resource_types: usize,
    live: HashMap<ContainerId, (NodeId, Box<[i64]>)>,
    queues: HashMap<AppId, Name>,
}

impl EventFile {
    pub fn create(path: &Path, config: &Config) -> anyhow::Result<Self> {
        Self::open(path, config).with_context(|| format!("{}: cannot write events", path.display()))
    }

    fn open(path: &Path, config: &Config) -> anyhow::Result<Self> {
        let (file, draft, path) = if path.exists() && !path.is_file() {
            (File::create(path)?, None, path.to_owned())
        } else {
            // A link is written through, not replaced.
            let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = path.parent().unwrap_or(&path);
            let (file, draft) = tempfile::Builder::new()
                .prefix(".heddle-")
                .make_in(folder, |draft| File::create_new(draft))?
                .into_parts();
            (file, Some(draft), path)
        };
        let mut writer = csv::Writer::from_writer(file);
        let fixed = ["time_ms", "event", "container", "app", "queue", "user", "node", "memory_mb", "vcores"];
        writer.write_record(
            fixed
                .map(Cow::from)
                .into_iter()
                .chain(config.extra_resources.iter().map(|name| inert(name)))
                .map(|name| name.into_owned()),
        )?;
        let (live, queues) = Default::default();
        Ok(Self { writer, path, draft, resource_types: config.resource_types(), live, queues })
    }

    /// Writes a row for a change to a container or a reservation, and nothing for other events.
    pub fn write(&mut self, time_ms: u64, event: &Event, names: &impl Names) -> anyhow::Result<()> {
        let amounts = |size: Resource| (0..self.resource_types).map(|i| size[i]).collect();
        let (kind, container, app, placed) = match *event {
            Event::Allocated(new) | Event::Reserved(new) => {
                let kind = if matches!(event, Event::Reserved(_)) { "reserve" } else { "allocate" };
                (kind, new.id, new.app, Some(self.live.entry(new.id).or_insert((new.node, amounts(new.size))).clone()))
            }
            Event::Resized(new) => {
                self.live.entry(new.container).and_modify(|(_, size)| *size = amounts(new.size));
                ("resize", new.container, new.app, self.live.get(&new.container).cloned())
            }
            Event::Unreserved { reservation, app, .. } => {
                ("unreserve", reservation, app, self.live.remove(&reservation))
            }
            Event::Released { container, app, cause } => {
                let kind = if cause == ReleaseCause::Preempted { "preempt" } else { "release" };
                (kind, container, app, self.live.remove(&container))
            }
            Event::Accepted { app, ref queue, .. } => {
                self.queues.insert(app, queue.clone());
                return Ok(());
            }
            _ => return Ok(()),
        };
        // The auditor reports a release of an unknown container.
        let Some((node, size)) = placed else { return Ok(()) };
        let (queue, AppNames { app, user }, node) = (self.queues.get(&app), names.app(app), names.node(node));
        let row = (time_ms, kind, container.0, inert(&app), queue, inert(user), inert(&node), size);
        self.writer.serialize(row).with_context(|| format!("{}: cannot write events", self.path.display()))
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        let written =
            self.writer.flush().and_then(|()| self.draft.map_or(Ok(()), |draft| Ok(draft.persist(&self.path)?)));
        written.with_context(|| format!("{}: cannot write events", self.path.display()))
    }
}

/// A name that a spreadsheet would run as a formula gets a leading apostrophe.
fn inert(name: &str) -> Cow<'_, str> {
    if name.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{name}").into()
    } else {
        name.into()
    }
}

//! The CSV that `--events` writes.

use std::borrow::Cow;

use foldhash::HashMap;
use heddle_engine::{AppId, Config, Container, ContainerId, Event, Name, NodeId, ReleaseCause, Resource};

use crate::output::{Csv, Draft, inert};

pub struct AppNames<'a> {
    pub app: Cow<'a, str>,
    pub user: &'a str,
}

/// What the ids in events stand for.
pub trait Names {
    fn app(&self, id: AppId) -> AppNames<'_>;
    fn node(&self, id: NodeId) -> Cow<'_, str>;
}

pub struct EventFile {
    csv: Csv,
    resource_types: usize,
    live: HashMap<ContainerId, (NodeId, Box<[i64]>)>,
    queues: HashMap<AppId, Name>,
}

impl EventFile {
    pub fn new(draft: Draft, config: &Config) -> anyhow::Result<Self> {
        let fixed = ["time_ms", "event", "container", "app", "queue", "user", "node", "memory_mb", "vcores"];
        let csv = Csv::new(draft, fixed.into_iter().chain(config.extra_resources.iter().map(String::as_str)))?;
        Ok(Self { csv, resource_types: config.resource_types(), live: HashMap::default(), queues: HashMap::default() })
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
        let row =
            (time_ms, kind, container.0, inert(&app), queue.map(|queue| inert(queue)), inert(user), inert(&node), size);
        self.csv.write(row)
    }

    /// For recovered containers, which no event starts.
    pub fn expect(&mut self, containers: &[Container]) {
        let placed = |own: &Container| (own.id, (own.node, (0..self.resource_types).map(|i| own.size[i]).collect()));
        self.live.extend(containers.iter().map(placed));
    }

    /// For an app of which no event will follow.
    pub fn forget(&mut self, app: AppId) {
        self.queues.remove(&app);
    }

    pub fn into_draft(self) -> anyhow::Result<Draft> {
        self.csv.into_draft()
    }
}

//! A live engine's recording: what its apps asked for and when, and how long their containers ran.

mod app;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use heddle_engine::{AppId, Command, Config, Entry, Event, Name, Node, NodeId, Recording, Resource};
use smol_str::format_smolstr;

use crate::trace::input::Input;
use crate::trace::intake::Intake;
use crate::trace::job::{MAX_DURATION_MS, SizeId};
use crate::trace::{Amounts, NamedNode};
use app::App;

pub fn recognises(input: &Input) -> bool {
    input.head().trim_ascii_start().starts_with(Recording::SIGNATURE.as_bytes())
}

pub fn open(input: Input) -> Result<Recording> {
    let start = input.head().len() - input.head().trim_ascii_start().len();
    let (path, stream, _) = input.stream_from(start);
    Ok(Recording::read(stream, path)?)
}

/// The recording in a file, if it holds one. A pipe can be read only once, so it is not looked at.
pub fn find(path: &Path) -> Result<Option<Recording>> {
    path.is_file().then(|| Input::open(path)).transpose()?.filter(recognises).map(open).transpose()
}

fn amounts(size: &Resource, config: &Config) -> Amounts {
    Amounts(config.resource_names().enumerate().map(|(index, name)| (name.into(), size[index])).collect())
}

/// What took effect, in order.
enum Step {
    Command(Command),
    Event(Event),
}

/// Goes through the commands that were not refused, and the events. Returns whether the file was cut short.
fn follow(recording: Recording, mut each: impl FnMut(u64, Step) -> Result<()>) -> Result<bool> {
    let (mut batch, mut is_cut) = (Vec::new(), true);
    for entry in recording {
        let entry = entry?;
        let at_ms = entry.at().as_millis().min(MAX_DURATION_MS as u128) as u64;
        match entry {
            Entry::Batch(_, _, commands) => batch = commands,
            Entry::Events(_, events) => {
                let own = events.iter().take_while(|event| !matches!(event, Event::Applied(_)));
                let index = |event: &Event| if let Event::Refused { index, .. } = *event { Some(index) } else { None };
                let refused: HashSet<usize> = own.filter_map(index).collect();
                let commands =
                    std::mem::take(&mut batch).into_iter().enumerate().filter(|(index, _)| !refused.contains(index));
                let mut steps =
                    commands.map(|(_, command)| Step::Command(command)).chain(events.into_iter().map(Step::Event));
                steps.try_for_each(|step| each(at_ms, step))?;
            }
            _ => is_cut = false,
        }
    }
    Ok(is_cut)
}

/// Every node that was ever added, as it was last described; and the partitions that lend.
pub fn nodes(recording: Recording) -> Result<(Vec<NamedNode>, Vec<Name>)> {
    let (config, mut nodes, mut lending) = (recording.config.clone(), BTreeMap::<NodeId, Node>::new(), Vec::new());
    follow(recording, |_, step| {
        match step {
            Step::Command(Command::AddNode(node)) => _ = nodes.insert(node.id, node),
            Step::Command(Command::UpdateNode(update)) => {
                if let Some(node) = nodes.get_mut(&update.id) {
                    node.capacity = update.capacity.unwrap_or(node.capacity);
                    node.partition = update.partition.unwrap_or(node.partition.clone());
                }
            }
            Step::Command(Command::SetAttributes(id, new)) => {
                _ = nodes.entry(id).and_modify(|node| node.attributes = new)
            }
            Step::Command(Command::AddPartition { name, exclusive: false }) => lending.push(name),
            _ => {}
        }
        Ok(())
    })?;
    // A node that comes back under another id is still one node.
    let mut names = HashSet::default();
    let named =
        nodes.into_values().rev().map(|Node { id, name, rack, capacity, partition, attributes, .. }| NamedNode {
            name: name.unwrap_or_else(|| format_smolstr!("node-{}", id.0)),
            rack,
            size: amounts(&capacity, &config),
            partition,
            attributes,
        });
    let mut named = Vec::from_iter(named.filter(|node| names.insert(node.name.clone())));
    named.reverse();
    Ok((named, lending))
}

struct Reader<'a> {
    intake: &'a mut Intake,
    config: Config,
    sizes: HashMap<Resource, SizeId>,
    apps: HashMap<AppId, App>,
    /// Those that the present batch has finished. The ends of their containers are among its events.
    finished: BTreeMap<AppId, App>,
    submitted: u64,
    /// The time and the number of all tasks that have ended.
    ran: (u64, u64),
}

pub fn read(input: Input, intake: &mut Intake) -> Result<()> {
    if intake.survey.jobs > 0 {
        bail!("{}: each recording has a clock of its own; give one at a time", input.path.display());
    }
    let (recording, mut last_ms) = (open(input)?, 0);
    let (config, (sizes, apps, finished, submitted, ran)) = (recording.config.clone(), Default::default());
    let mut reader = Reader { intake, config, sizes, apps, finished, submitted, ran };
    let is_cut = follow(recording, |at_ms, step| {
        last_ms = last_ms.max(at_ms);
        match step {
            Step::Command(command) => reader.follow_command(command, last_ms),
            Step::Event(event) => reader.follow_event(event, last_ms)?,
        }
        Ok(())
    })?;
    if is_cut {
        reader.intake.remarks.assume("the recording was cut short, and is read up to the cut");
    }
    let mut left = Vec::from_iter(reader.apps.drain().chain(std::mem::take(&mut reader.finished)).map(|(_, app)| app));
    left.sort_unstable_by_key(|app| app.position);
    left.iter_mut().for_each(|app| app.stop_containers(last_ms, &mut reader.ran, &mut reader.intake.remarks));
    left.into_iter().try_for_each(|app| reader.add(app, None))
}

impl Reader<'_> {
    fn size(&mut self, size: &Resource) -> SizeId {
        *self.sizes.entry(*size).or_insert_with(|| self.intake.size(amounts(size, &self.config)))
    }

    fn ask(&mut self, app: AppId, ask: &heddle_engine::Ask, at_ms: u64) {
        let size = self.size(&ask.size);
        self.apps.get_mut(&app).into_iter().for_each(|app| app.ask(ask, size, at_ms, &mut self.intake.remarks));
    }

    fn follow_command(&mut self, command: Command, at_ms: u64) {
        let left_out = match command {
            Command::Submit(app) => {
                let master = app.master.map(|size| self.size(&size));
                self.apps.insert(app.id, App::new(app, master, at_ms, self.submitted));
                return self.submitted += 1;
            }
            Command::Ask(app, ask) => return self.ask(app, &ask, at_ms),
            Command::Allocate(call) => {
                let is_new = |app: &mut App| app.last_call.replace(call.response_id) != Some(call.response_id);
                let asks = if self.apps.get_mut(&call.app).is_some_and(is_new) { &call.asks[..] } else { &[] };
                asks.iter().for_each(|ask| self.ask(call.app, ask, at_ms));
                if call.resize.is_empty() && call.blacklist_add.is_empty() {
                    return;
                }
                "blacklists and the resizing of containers are left out"
            }
            Command::Recover(containers) => {
                for container in containers {
                    let size = self.size(&container.size);
                    self.apps.entry(container.app).and_modify(|app| app.start(&container, size, at_ms, true));
                }
                return;
            }
            Command::Finish(app) => return self.finished.extend(self.apps.remove_entry(&app)),
            Command::Blacklist(..) => "blacklists and the resizing of containers are left out",
            Command::Reload(_) => "reloads are left out; --scenario can make them",
            Command::RemoveNode(_) | Command::SetSchedulable(..) | Command::UpdateNode(_) => {
                "changes to nodes are left out; --scenario can make them"
            }
            Command::Move(..) | Command::SetPriority(..) => {
                "an app that was moved or given another priority keeps its first"
            }
            _ => return,
        };
        self.intake.remarks.assume(left_out);
    }

    /// An id may have been finished and submitted again in one batch.
    fn owners(&mut self, id: AppId) -> impl Iterator<Item = &mut App> {
        self.apps.get_mut(&id).into_iter().chain(self.finished.get_mut(&id))
    }

    fn follow_event(&mut self, event: Event, at_ms: u64) -> Result<()> {
        match event {
            Event::Accepted { app, queue, priority } => {
                self.owners(app).take(1).for_each(|app| app.accept(&queue, priority));
            }
            Event::Allocated(container) => {
                let size = self.size(&container.size);
                self.owners(container.app).take(1).for_each(|app| app.start(&container, size, at_ms, false));
            }
            Event::Released { container, app, cause } => {
                let ran_ms = self.owners(app).find_map(|app| app.end(container, cause, at_ms));
                ran_ms.into_iter().for_each(|ran_ms| self.ran = (self.ran.0.saturating_add(ran_ms), self.ran.1 + 1));
            }
            Event::Expired(app) => self.finished.extend(self.apps.remove_entry(&app)),
            Event::Applied(_) => {
                std::mem::take(&mut self.finished).into_iter().try_for_each(|(_, app)| self.add(app, Some(at_ms)))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn add(&mut self, app: App, end_ms: Option<u64>) -> Result<()> {
        let (position, usual_ms) = (app.position, self.ran.0.checked_div(self.ran.1).unwrap_or(0));
        let job = app.into_job(end_ms, usual_ms, &mut self.intake.remarks);
        self.intake.add_at(position, job)
    }
}

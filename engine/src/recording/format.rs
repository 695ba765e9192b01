//! The lines of a recording, and the values that are not stored as their fields are laid out.
//!
//! Users keep these files, so the names of all that derives `Serialize` are fixed. A new field needs a default.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

use crate::{
    AppId, Command, Config, Container, ContainerId, Event, GangId, Locality, NodeId, Origin, QueueConfig, QueueTree,
    Resource, TaskId, Ticket,
};

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The format's version.
    pub heddle_recording: u64,
    pub started_unix_ms: u64,
    pub epoch: u16,
    pub manual_clock: bool,
    pub config: FlatConfig,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<E> {
    Batch { at_ns: u64, ticket: Ticket, commands: Vec<Command> },
    Events { at_ns: u64, events: E },
    End { at_ns: u64, failure: Option<String> },
}

/// Those that are left out answer a command, change nothing, and can be as large as the cluster.
pub fn is_recorded(event: &Event) -> bool {
    !matches!(event, Event::Inspected(_) | Event::Explained(_) | Event::Reloaded(_))
}

/// A configuration whose queues name their parents, since JSON readers limit nesting.
#[derive(Serialize, Deserialize)]
pub struct FlatConfig {
    settings: Config,
    /// Each with the index of its parent, which comes before it.
    queues: Vec<(Option<usize>, QueueConfig)>,
}

impl FlatConfig {
    pub fn of(tree: &QueueTree) -> Self {
        let (mut queues, mut unvisited) = (Vec::new(), vec![(0, None)]);
        while let Some((index, parent)) = unvisited.pop() {
            let children = tree.children_as_listed(index).filter(|&child| tree[child].origin == Origin::Configured);
            unvisited.extend(children.rev().map(|child| (child, Some(queues.len()))));
            queues.push((parent, QueueConfig::clone(&tree[index].settings)));
        }
        Self { settings: Config::clone(tree.config()), queues }
    }

    pub fn take_nested(&mut self) -> Result<Config, String> {
        let Self { settings, queues } = self;
        let mut depths = Vec::with_capacity(queues.len());
        for (index, &(parent, _)) in queues.iter().enumerate() {
            let depth = parent.map_or((index == 0).then_some(0), |parent| Some(depths.get(parent)? + 1));
            depths.push(depth.filter(|&depth| depth <= QueueTree::MAX_DEPTH).ok_or("the queues form no tree")?);
        }
        loop {
            let (parent, mut queue) = queues.pop().ok_or("it has no queues")?;
            queue.children.reverse();
            match parent {
                Some(parent) => queues[parent].1.children.push(queue),
                None => return Ok(Config { root: queue, ..settings.clone() }),
            }
        }
    }
}

/// The tree of a reload is stored as the configuration that it came from.
pub mod tree {
    use std::sync::Arc;

    use serde::de::Error;

    use super::*;

    pub fn serialize<S: Serializer>(tree: &Arc<QueueTree>, serializer: S) -> Result<S::Ok, S::Error> {
        FlatConfig::of(tree).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<QueueTree>, D::Error> {
        let config = FlatConfig::deserialize(deserializer)?.take_nested().map_err(D::Error::custom)?;
        config.resolve().map(Arc::new).map_err(D::Error::custom)
    }
}

/// JSON has no NaN, and a caller may send one.
pub fn progress<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f32, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// As a list, without the zeros at its end.
impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let length = (0..Self::MAX_TYPES).rposition(|i| self[i] != 0).map_or(0, |last| last + 1);
        serializer.collect_seq((0..length).map(|i| self[i]))
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amounts = SmallVec::<[i64; Self::MAX_TYPES]>::deserialize(deserializer)?;
        match amounts.len() {
            ..=Self::MAX_TYPES => Ok(Self::from_fn(|i| amounts.get(i).copied().unwrap_or(0))),
            length => Err(serde::de::Error::invalid_length(length, &"at most 8 amounts")),
        }
    }
}

/// Containers are most of a recording. So one is a list: id, app, node, size, priority, request id, and what is unusual.
#[derive(Serialize, Deserialize)]
struct ContainerRow<'a>(
    ContainerId,
    AppId,
    NodeId,
    Cow<'a, Resource>,
    i32,
    u64,
    #[serde(default, skip_serializing_if = "is_default")] Unusual,
);

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Unusual {
    #[serde(skip_serializing_if = "is_default")]
    is_master: bool,
    #[serde(skip_serializing_if = "is_default")]
    locality: Locality,
    #[serde(skip_serializing_if = "is_default")]
    task: Option<TaskId>,
    #[serde(skip_serializing_if = "is_default")]
    gang: Option<GangId>,
    #[serde(skip_serializing_if = "is_default")]
    version: u32,
    #[serde(skip_serializing_if = "is_default")]
    increases: Option<ContainerId>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Serialize for Container {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Self {
            id,
            app,
            node,
            ref size,
            priority,
            request_id,
            is_master,
            locality,
            task,
            gang,
            version,
            increases,
        } = self;
        let unusual = Unusual { is_master, locality, task, gang, version, increases };
        ContainerRow(id, app, node, Cow::Borrowed(size), priority, request_id, unusual).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Container {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ContainerRow(id, app, node, size, priority, request_id, unusual) = Deserialize::deserialize(deserializer)?;
        let Unusual { is_master, locality, task, gang, version, increases } = unusual;
        Ok(Self {
            id,
            app,
            node,
            size: *size,
            priority,
            request_id,
            is_master,
            locality,
            task,
            gang,
            version,
            increases,
        })
    }
}

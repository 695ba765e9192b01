//! What each queue really gets, and the same as JSON.

use std::sync::Arc;

use heddle_engine::{Calculator, Config, Outlook, PreemptionMode, Queue, QueueTree, Resource, Share};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Cluster;

pub struct Rows {
    pub tree: Arc<QueueTree>,
    pub nodes: usize,
    pub partition: String,
    /// The size that masters are counted in.
    pub master: Resource,
    shares: Vec<Share>,
    outlooks: Vec<Option<Outlook>>,
    application_limits: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub config: &'a Config,
    pub queue: &'a Queue,
    pub share: &'a Share,
    /// For a leaf.
    pub outlook: Option<&'a Outlook>,
    /// For a leaf that limits them: the masters that fit, and those of one user.
    pub masters: Option<[i64; 2]>,
    pub applications: u32,
}

/// The leading types that the calculator counts.
pub fn counted_types(config: &Config) -> usize {
    if config.calculator == Calculator::Dominant { config.resource_types() } else { 1 }
}

impl Rows {
    pub(super) fn new(tree: &Arc<QueueTree>, cluster: &Cluster) -> Self {
        let size = cluster.size();
        Self {
            tree: Arc::clone(tree),
            nodes: cluster.nodes,
            partition: cluster.partition.to_string(),
            master: cluster.master,
            shares: tree.shares(&cluster.partition, &size),
            outlooks: tree.outlooks(&cluster.partition, &size),
            application_limits: tree.application_limits(&size),
        }
    }

    pub fn get(&self, index: usize) -> Row<'_> {
        let (config, outlook) = (self.tree.config(), self.outlooks[index].as_ref());
        let fitting = |limit: Resource| {
            let counts = (0..counted_types(config)).filter_map(|i| limit[i].checked_div(self.master[i]));
            counts.min().unwrap_or(0).max(1)
        };
        Row {
            config,
            queue: &self.tree[index],
            share: &self.shares[index],
            outlook,
            masters: outlook.and_then(|outlook| outlook.of_masters).map(|limits| limits.map(fitting)),
            applications: self.application_limits[index],
        }
    }

    pub fn find(&self, path: &str) -> Option<Row<'_>> {
        self.tree.find(path).ok().map(|index| self.get(index))
    }

    /// Each parent before its children, and siblings as they are listed.
    pub fn indices(&self) -> impl Iterator<Item = usize> {
        let mut unvisited = vec![0];
        std::iter::from_fn(move || {
            unvisited.pop().inspect(|&queue| unvisited.extend(self.tree.children_as_listed(queue).rev()))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.indices().map(|index| self.get(index))
    }
}

impl Row<'_> {
    /// Whether its containers are ever killed for others.
    pub fn is_preemptable(&self) -> bool {
        self.queue.preemptable && matches!(self.config.preemption.mode, PreemptionMode::Kill | PreemptionMode::Lazy)
    }

    pub fn state(&self) -> &'static str {
        if self.queue.stopped { "STOPPED" } else { "RUNNING" }
    }
}

struct ByName<'a>(&'a Config, Resource);

impl Serialize for ByName<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.resource_names().enumerate().map(|(index, name)| (name, self.1[index])))
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|row| (&row.queue.path, row)))
    }
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (&Self { config, queue, share, .. }, mut map) = (self, serializer.serialize_map(None)?);
        map.serialize_entry("min", &ByName(config, share.guarantee))?;
        map.serialize_entry("max", &ByName(config, share.maximum))?;
        map.serialize_entry("max_allocation", &ByName(config, queue.maximum_allocation))?;
        map.serialize_entry(
            "preemption_disabled",
            &(!queue.preemptable || config.preemption.mode == PreemptionMode::Off),
        )?;
        map.serialize_entry("state", self.state())?;
        if let Some(outlook) = self.outlook {
            map.serialize_entry("max_applications", &self.applications)?;
            map.serialize_entry("user_limit_factor", &queue.settings.user_limit_factor.unwrap_or(-1.0))?;
            map.serialize_entry("minimum_user_limit_percent", &queue.settings.minimum_user_limit_percent)?;
            map.serialize_entry("max_am_resource_percent", &queue.settings.master_fraction.unwrap_or(-1.0))?;
            map.serialize_entry("one_user", &ByName(config, outlook.of_user))?;
            map.serialize_entry("masters", &self.masters.map(|[of_queue, _]| of_queue))?;
            map.serialize_entry("masters_of_one_user", &self.masters.map(|[_, of_user]| of_user))?;
        }
        map.end()
    }
}

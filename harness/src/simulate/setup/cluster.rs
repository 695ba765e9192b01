//! The nodes of a simulation, and what its scenario does to them.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use heddle_engine::{Config, Name, Node, NodeId, QueueTree, Resource};
use smol_str::format_smolstr;

use super::scenario::Victims;
use crate::text::clipped;
use crate::trace::{MAX_NODES, NamedNode};

/// What happens to the cluster at one time.
pub enum Change {
    Fail(Vec<usize>),
    Join(Vec<usize>),
    Reload(Arc<QueueTree>),
}

pub struct Timed {
    /// From the first submission.
    pub at_ms: u64,
    /// Its file and line.
    pub place: String,
    pub change: Change,
}

#[derive(Default)]
pub struct Cluster {
    /// A node's id is its index.
    pub nodes: Vec<Node>,
    /// How many are there from the start.
    pub initial: usize,
    pub by_name: HashMap<Name, usize>,
    pub has_attributes: bool,
    /// With whether each is exclusive.
    pub partitions: Vec<(Name, bool)>,
    /// In order of time.
    pub changes: Vec<Timed>,
    /// For those that a scenario has failed, until when.
    down_until_ms: HashMap<usize, u64>,
}

impl Cluster {
    pub fn add(&mut self, node: &NamedNode, default: Resource, partitions: &BTreeSet<Name>, config: &Config) -> usize {
        let (index, partition) = (self.nodes.len(), partitions.get(&node.partition).cloned().unwrap_or_default());
        let mut sized = Node::new(NodeId(index as u64), node.size.over(default, config));
        sized.attributes.clone_from(&node.attributes);
        self.has_attributes |= !node.attributes.is_empty();
        self.nodes.push(sized.at(node.name.clone(), node.rack.clone()).partition(partition));
        self.by_name.insert(node.name.clone(), index);
        index
    }

    /// Names for `count` more nodes, in a new rack unless one is given.
    pub fn newcomers(&self, count: u32, rack: Option<&Name>) -> Result<Vec<(Name, Name)>> {
        ensure!(self.nodes.len() + count as usize <= MAX_NODES as usize, "it is over the limit of {MAX_NODES} nodes");
        let rack = rack.map_or_else(|| format_smolstr!("/new{}", self.nodes.len()), rack_path);
        let names = (self.nodes.len() - self.initial..).map(|number| format_smolstr!("new{number}"));
        let free = names.filter(|name| !self.by_name.contains_key(name));
        Ok(free.take(count as usize).map(|name| (name, rack.clone())).collect())
    }

    /// The victims that are up at that time, which then are not. A name that the cluster lacks is an error if `strict`.
    pub fn fail(&mut self, victims: &Victims, at_ms: u64, until_ms: u64, strict: bool) -> Result<Vec<usize>> {
        let is_up = |node: &usize| self.down_until_ms.get(node).is_none_or(|&until_ms| until_ms <= at_ms);
        let mut chosen = BTreeSet::new();
        match victims {
            Victims::Nodes(names) => {
                for name in names {
                    ensure!(self.by_name.contains_key(name) || !strict, "there is no node {}", clipped(name, 80));
                    chosen.extend(self.by_name.get(name));
                }
            }
            Victims::Racks(racks) => {
                for rack in racks.iter().map(rack_path) {
                    let mut nodes = (0..self.nodes.len()).filter(|&node| self.nodes[node].rack == rack).peekable();
                    let (name, example) = (clipped(&rack, 80), &self.nodes[0].rack);
                    ensure!(nodes.peek().is_some() || !strict, "there is no rack {name}; the first is {example}");
                    chosen.extend(nodes);
                }
            }
            &Victims::Count(count) => {
                let up: Vec<usize> = (0..self.nodes.len()).filter(is_up).collect();
                ensure!(count as usize <= up.len() || !strict, "only {} nodes are up at that time", up.len());
                let count = up.len().min(count as usize);
                chosen.extend((0..count).map(|index| up[index * up.len() / count]));
            }
        }
        let chosen: Vec<usize> = chosen.into_iter().filter(is_up).collect();
        self.down_until_ms.extend(chosen.iter().map(|&node| (node, until_ms)));
        Ok(chosen)
    }

    pub fn initial_nodes(&self) -> &[Node] {
        &self.nodes[..self.initial]
    }
}

fn rack_path(rack: &Name) -> Name {
    format_smolstr!("/{}", rack.trim_start_matches('/'))
}

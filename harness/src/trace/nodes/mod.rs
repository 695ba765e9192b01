//! Clusters: a number of equal nodes, or a file in any of the formats that list them.

mod rest;
mod sls;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashSet;
use heddle_engine::{Attributes, Name, Node};
use smol_str::format_smolstr;

use super::formats::{log, recording};
use super::input::Input;
use super::remarks::Remarks;
use super::{Amounts, KnownResources, json};
use crate::bench::preferences::{node_name, rack_name};
use crate::text::clipped;

/// The most nodes in a cluster.
pub const MAX_NODES: u32 = 2_000_000;

#[derive(Clone, Debug, Default)]
pub struct NamedNode {
    pub name: Name,
    pub rack: Name,
    pub size: Amounts,
    /// Empty for the default one.
    pub partition: Name,
    pub attributes: Attributes,
}

#[derive(Clone, Debug, Default)]
pub struct NodeList {
    pub nodes: Vec<NamedNode>,
    /// The partitions that are not exclusive.
    pub lending: BTreeSet<Name>,
    pub notes: Vec<String>,
}

impl NodeList {
    /// `count` nodes in the same mix: an even choice of them, or copies in racks of their own.
    pub fn resized(&self, count: u32) -> Self {
        let (whole, part) = (count as usize / self.nodes.len(), count as usize % self.nodes.len());
        let chosen = (0..part).map(|index| (whole, &self.nodes[(2 * index + 1) * self.nodes.len() / (2 * part)]));
        let copy = |(number, node): (usize, &NamedNode)| {
            let renamed = |name: &Name| if number == 0 { name.clone() } else { format_smolstr!("{name}~{number}") };
            NamedNode { name: renamed(&node.name), rack: renamed(&node.rack), ..node.clone() }
        };
        let all = (0..whole).flat_map(|number| self.nodes.iter().map(move |node| (number, node)));
        Self { nodes: all.chain(chosen).map(copy).collect(), lending: self.lending.clone(), notes: self.notes.clone() }
    }
}

/// What the readers fill.
#[derive(Default)]
struct Listing {
    list: NodeList,
    names: HashSet<Name>,
    known: KnownResources,
    remarks: Remarks,
}

impl Listing {
    fn add(&mut self, mut node: NamedNode) -> Result<()> {
        ensure!(node.name != "*", "* stands for anywhere, and cannot name a node");
        ensure!(self.names.insert(node.name.clone()), "{} is listed twice", clipped(&node.name, 80));
        ensure!(self.names.len() <= MAX_NODES as usize, "the file is over the limit of {MAX_NODES} nodes");
        node.rack = match node.rack.trim_start_matches('/') {
            "" => Node::DEFAULT_RACK,
            rack => format_smolstr!("/{rack}"),
        };
        self.list.nodes.push(node);
        Ok(())
    }

    /// For a format that has no racks.
    fn next_rack(&mut self) -> Name {
        self.remarks.assume("nodes with no rack are put in racks of 40, /r0 and on, as they are listed");
        rack_name(self.names.len() as u32)
    }

    /// Each host as it last registered.
    fn read_log(&mut self, input: Input) -> Result<()> {
        let mut hosts = BTreeMap::new();
        input.for_each_line(|_, text| {
            let size = log::line::resource(text, "registered with capability: ");
            let host = size.as_ref().and_then(|_| log::line::after(text, "from node ")?.split_once('('));
            hosts.extend(host.map(|(host, _)| Name::from(host)).zip(size));
            Ok(())
        })?;
        self.remarks.assume("a log lists only the nodes that registered while it was written");
        hosts.into_iter().try_for_each(|(name, size)| {
            let rack = self.next_rack();
            self.add(NamedNode { name, rack, size, ..NamedNode::default() })
        })
    }

    fn read(&mut self, input: Input) -> Result<()> {
        if recording::recognises(&input) {
            let (nodes, lending) = recording::nodes(recording::open(input)?)?;
            self.list.lending.extend(lending);
            return nodes.into_iter().try_for_each(|node| self.add(node));
        }
        if let Some(header) = table::header(&input) {
            return table::read(header, input, self);
        }
        if json::start_of(&input).is_none_or(|start| start > 0) && log::recognises(&input) {
            return self.read_log(input);
        }
        if json::start_of(&input).is_none() && !input.head().trim_ascii().is_empty() {
            bail!("{}: it is no list of nodes; a table needs the columns node,memory_mb,vcores", input.path.display());
        }
        json::read_objects(input, |place, mut object| {
            let is_reply = object.peek("nodes").is_some_and(|nodes| nodes.get().starts_with('{'));
            let read = match () {
                () if is_reply => object.object("nodes").and_then(|nodes| rest::read(nodes, self)),
                () if object.has("nodeHostName") => rest::read_node(object, self),
                () => sls::read(object, self),
            };
            read.with_context(|| place.to_string())
        })
    }
}

pub fn is_table(input: &Input) -> bool {
    table::header(input).is_some()
}

/// Where a cluster comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Nodes {
    /// Nodes `n0`, `n1` and so on, of the default size, in racks as the benchmarks have them.
    Equal(u32),
    File(PathBuf),
}

impl Nodes {
    pub fn read(&self, known: &KnownResources) -> Result<NodeList> {
        let path = match self {
            &Self::Equal(count) => {
                let node = |n| NamedNode { name: node_name(n), rack: rack_name(n), ..NamedNode::default() };
                return Ok(NodeList { nodes: (0..count).map(node).collect(), ..NodeList::default() });
            }
            Self::File(path) => path,
        };
        let mut listing = Listing { known: known.clone(), ..Listing::default() };
        listing.read(Input::open(path)?)?;
        let Listing { list, remarks, .. } = listing;
        ensure!(!list.nodes.is_empty(), "{self}: it holds no nodes{}", remarks.causes());
        let notes = remarks.notes().into_iter().chain(remarks.skipped().into_iter().map(|rows| rows.to_string()));
        Ok(NodeList { notes: notes.map(|note| format!("--nodes: {note}")).collect(), ..list })
    }
}

impl FromStr for Nodes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Ok(Self::File(text.into()));
        }
        let count = text.parse().ok().filter(|count| (1..=MAX_NODES).contains(count));
        count.map(Self::Equal).ok_or(format!("expected 1 to {MAX_NODES} nodes, or a file"))
    }
}

impl fmt::Display for Nodes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Equal(count) => write!(f, "--nodes {count}"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

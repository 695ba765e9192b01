//! The node format of Hadoop's Scheduler Load Simulator (SLS): one object for each rack.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use heddle_engine::Name;

use super::json::{Fields, read_objects, unread_note};
use super::{MAX_NODES, NamedNode, NodeList};
use crate::text::printable;

/// `extra_resources` names the resource types beyond memory and vcores that are known so far.
pub fn read(path: &Path, extra_resources: &[String]) -> Result<NodeList> {
    let (mut nodes, mut names, mut unread, mut empty) = (Vec::new(), HashSet::default(), BTreeSet::new(), 0);
    read_objects(path, |mut rack| {
        let rack_name = rack.text("rack")?.unwrap_or_default();
        let rack_path = Name::from(format!("/{}", rack_name.trim_start_matches('/')));
        let entries = rack.list("nodes")?.context("the object has no list of nodes, so it is not an SLS rack")?;
        for (index, entry) in entries.into_iter().enumerate() {
            let read_node = |mut node: Fields<'_>| {
                if node.is_empty() {
                    empty += 1;
                    return Ok(());
                }
                let name = node.text("node")?.context("it has no name in the field \"node\"")?;
                ensure!(name != "*", "* stands for anywhere, and cannot name a node");
                ensure!(names.insert(name.clone()), "{} is listed twice", printable(&name));
                ensure!(nodes.len() < MAX_NODES as usize, "the file is over the limit of {MAX_NODES} nodes");
                nodes.push(NamedNode {
                    name: name.into(),
                    rack: rack_path.clone(),
                    size: node.amounts("", extra_resources)?,
                });
                node.leave(&mut unread);
                Ok(())
            };
            Fields::of(entry)
                .and_then(read_node)
                .with_context(|| format!("rack {}, node {}", printable(&rack_name), index + 1))?;
        }
        rack.leave(&mut unread);
        Ok(())
    })?;
    ensure!(!nodes.is_empty(), "{}: it holds no nodes", path.display());
    let skipped = (empty > 0).then(|| format!("empty node entries skipped: {empty}"));
    Ok(NodeList { nodes, notes: skipped.into_iter().chain(unread_note(&unread)).collect() })
}

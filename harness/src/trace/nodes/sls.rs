//! The node format of Hadoop's Scheduler Load Simulator (SLS): one object for each rack.

use anyhow::{Context, Result, ensure};
use heddle_engine::Name;

use super::{Listing, NamedNode};
use crate::text::clipped;
use crate::trace::json::Fields;

pub fn read(mut object: Fields<'_>, listing: &mut Listing) -> Result<()> {
    ensure!(object.has("nodes"), "the object has no list of nodes, so it is not an SLS rack");
    let rack = object.text("rack")?.unwrap_or_default();
    object.each("nodes", &format!("rack {}, node", clipped(&rack, 80)), |mut node| {
        listing.remarks.assume_for(node.is_empty(), "empty node entries are left out");
        if node.is_empty() {
            return Ok(());
        }
        let name = node.text("node")?.context("it has no name in the field \"node\"")?;
        let partition = partition_of(&node.text("labels")?.unwrap_or_default(), listing);
        let size = node.amounts("", &listing.known)?;
        node.leave(&mut listing.remarks);
        listing.add(NamedNode { name, rack: rack.clone(), size, partition, ..NamedNode::default() })
    })?;
    object.leave(&mut listing.remarks);
    Ok(())
}

/// Reads labels as `yarn rmadmin` takes them: `gpu, spot(exclusive=false)`.
pub fn partition_of(labels: &str, listing: &mut Listing) -> Name {
    let mut labels = labels.split(',').map(str::trim).filter(|label| !label.is_empty());
    let first = labels.next().unwrap_or_default();
    listing.remarks.assume_for(labels.next().is_some(), "a node with several labels is in the partition of its first");
    let (name, options) = first.split_once('(').unwrap_or((first, ""));
    listing.list.lending.extend(options.to_lowercase().contains("false").then(|| name.trim().into()));
    name.trim().into()
}

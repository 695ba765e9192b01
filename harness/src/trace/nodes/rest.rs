//! The reply of the ResourceManager's `/ws/v1/cluster/nodes`.

use anyhow::{Context, Result};
use heddle_engine::Resource;

use super::{Listing, NamedNode};
use crate::trace::Amounts;
use crate::trace::json::Fields;

pub fn read(mut nodes: Fields<'_>, listing: &mut Listing) -> Result<()> {
    nodes.each("node", "node", |node| read_node(node, listing)).map(drop)
}

pub fn read_node(mut node: Fields<'_>, listing: &mut Listing) -> Result<()> {
    let (id, host) = (node.text("id")?, node.text("nodeHostName")?);
    let name = host.filter(|host| !listing.names.contains(host)).or(id).context("it has no id")?;
    if node.text("state")?.is_some_and(|state| !["RUNNING", "NEW"].contains(&state.to_uppercase().as_str())) {
        listing.remarks.skip("the node is not running", name);
        return Ok(());
    }
    // What is available is negative on a node that has shrunk.
    let mut sum = |keys: [&str; 2]| {
        let [used, free] = keys.map(|key| node.number(key, -Resource::MAX_AMOUNT..=Resource::MAX_AMOUNT));
        anyhow::Ok(used?.zip(free?).map(|(used, free)| (used + free).clamp(0, Resource::MAX_AMOUNT)))
    };
    let (memory_mb, vcores) =
        (sum(["usedMemoryMB", "availMemoryMB"])?, sum(["usedVirtualCores", "availableVirtualCores"])?);
    let parts: &[&str] =
        if node.has("totalResource") { &["totalResource"] } else { &["usedResource", "availableResource"] };
    let mut listed = Amounts::default();
    for part in parts {
        node.object(part)?.object("resourceInformations")?.each("resourceInformation", part, |mut resource| {
            let (name, value) = (resource.text("name")?, resource.number("value", i64::MIN..=Resource::MAX_AMOUNT)?);
            let amount = listed.0.entry(name.context("it has no name")?.to_lowercase().into()).or_default();
            *amount = amount.saturating_add(value.unwrap_or(0)).clamp(0, Resource::MAX_AMOUNT);
            Ok(())
        })?;
    }
    listed.0.extend(Amounts::new(memory_mb, vcores).0);
    let partition = node.texts("nodeLabels")?.into_iter().next().unwrap_or_default();
    listing.remarks.assume_for(!partition.is_empty(), "the partitions of labelled nodes are taken to be exclusive");
    listing.add(NamedNode {
        name,
        rack: node.text("rack")?.unwrap_or_default(),
        size: listed,
        partition,
        ..NamedNode::default()
    })
}

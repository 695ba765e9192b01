//! Where the nodes are. A location is a small integer for a name; it is a host or a rack as the nodes make it so.

use std::sync::Arc;

use crate::Node;
use crate::rules::Vector;
use crate::snapshot::{NONE, entry};

/// The locations of a node and its rack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub host: u32,
    pub rack: u32,
}

/// What no container changes about a node.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site<const N: usize> {
    pub capacity: Vector<N>,
    pub address: Address,
    pub partition: u8,
    pub present: bool,
}

#[derive(Clone, Copy)]
struct Host {
    node: u32,
    rack: u32,
}

impl Default for Host {
    fn default() -> Self {
        Self { node: NONE, rack: NONE }
    }
}

#[derive(Clone, Default)]
pub struct Topology<const N: usize> {
    /// By node slot.
    pub sites: Vec<Site<N>>,
    /// By node slot. A planner has only those that a requirement or a policy could tell apart.
    descriptions: Vec<Option<Arc<Node>>>,
    /// By location.
    hosts: Vec<Host>,
}

impl<const N: usize> Topology<N> {
    /// Returns what the slot held before.
    pub fn set(&mut self, node: u32, site: Site<N>) -> Site<N> {
        let old = std::mem::replace(entry(&mut self.sites, node), site);
        // A snapshot may already have given the name to another slot.
        if old.present && self.node_at(old.address.host) == Some(node) {
            self.hosts[old.address.host as usize] = Host::default();
        }
        if site.present {
            *entry(&mut self.hosts, site.address.host) = Host { node, rack: site.address.rack };
        }
        old
    }

    pub fn describe(&mut self, node: u32, description: Option<Arc<Node>>) {
        if description.is_some() || (node as usize) < self.descriptions.len() {
            *entry(&mut self.descriptions, node) = description;
        }
    }

    #[inline]
    pub fn description(&self, node: u32) -> Option<&Arc<Node>> {
        self.descriptions.get(node as usize)?.as_ref()
    }

    #[inline]
    pub fn address(&self, node: u32) -> Address {
        self.sites[node as usize].address
    }

    #[inline]
    pub fn node_at(&self, host: u32) -> Option<u32> {
        self.find(host).map(|(node, _)| node)
    }

    /// The node of this name, and its address.
    #[inline]
    pub fn find(&self, host: u32) -> Option<(u32, Address)> {
        let &Host { node, rack } = self.hosts.get(host as usize)?;
        (node != NONE).then_some((node, Address { host, rack }))
    }

    #[inline]
    pub fn rack_of(&self, host: u32) -> Option<u32> {
        self.find(host).map(|(_, address)| address.rack)
    }
}

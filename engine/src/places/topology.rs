//! Where the nodes are. A location is a small integer for a name; it is a host or a rack as the nodes make it so.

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

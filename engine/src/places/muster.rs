//! Counts nodes towards a gang, one by one, until they hold it.

use foldhash::HashMap;

use super::{Brief, Topology};
use crate::Gang;
use crate::rules::Vector;

#[derive(Default)]
pub struct Muster {
    minimum: u32,
    in_one_rack: bool,
    /// Those that hold a member, in the order that they came.
    pub nodes: Vec<u32>,
    /// The members that they hold, in all or in each rack.
    members: u32,
    by_rack: HashMap<u32, u32>,
    /// The racks that hold the gang, in the order that they came to.
    pub racks: Vec<u32>,
}

impl Muster {
    pub fn restart(&mut self, gang: Gang) {
        (self.minimum, self.in_one_rack, self.members) = (gang.minimum, gang.in_one_rack, 0);
        self.nodes.clear();
        self.by_rack.clear();
        self.racks.clear();
    }

    #[inline]
    pub fn add<const N: usize>(&mut self, node: u32, size: Vector<N>, room: Vector<N>, topology: &Topology<N>) {
        if !size.fits(room) {
            return;
        }
        self.nodes.push(node);
        if self.in_one_rack {
            let rack = topology.address(node).rack;
            let members = self.by_rack.entry(rack).or_default();
            if *members < self.minimum {
                *members += size.count_in(room).min(self.minimum);
                self.racks.extend((*members >= self.minimum).then_some(rack));
            }
        } else if self.members < self.minimum {
            self.members += size.count_in(room).min(self.minimum);
        }
    }

    #[inline]
    pub fn is_enough(&self) -> bool {
        self.members >= self.minimum || !self.racks.is_empty()
    }

    pub fn keep_to<const N: usize>(&mut self, rack: u32, topology: &Topology<N>) {
        self.nodes.retain(|&node| topology.address(node).rack == rack);
    }

    /// Musters the first of `nodes` that would hold a gang if all else on them had ended. Returns whether any would.
    pub fn when_empty<const N: usize>(
        &mut self,
        brief: &Brief,
        (size, sizes): (Vector<N>, &[Vector<N>]),
        topology: &Topology<N>,
        nodes: impl Iterator<Item = u32>,
    ) -> bool {
        self.restart(brief.gang().expect("only gangs are mustered"));
        for node in nodes {
            let master = brief.master.filter(|&(own, _)| own == node).map(|(_, size)| sizes[size as usize]);
            self.add(node, size, topology.sites[node as usize].capacity - master.unwrap_or_default(), topology);
            if self.is_enough() {
                self.racks.first().copied().into_iter().for_each(|rack| self.keep_to(rack, topology));
                return true;
            }
        }
        false
    }
}

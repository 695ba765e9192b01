//! Nodes, and the cluster's size.

use std::collections::BTreeMap;
use std::collections::btree_map;
use std::collections::hash_map::Entry;

use super::Ledger;
use crate::rules::Vector;
use crate::snapshot::NONE;
use crate::{Node, NodeId, Refusal, ReleaseCause, Resource};

pub struct NodeRecord<const N: usize> {
    pub free: Vector<N>,
    pub id: NodeId,
    pub first_container: u32,
    pub schedulable: bool,
}

/// The capacities of the nodes, one by one and together.
#[derive(Default)]
pub struct Cluster {
    /// By node slot. Only removal reads them, so they stay out of the records that every commit touches.
    capacities: Vec<Resource>,
    /// For each resource, how many nodes hold each amount.
    amounts: [BTreeMap<i64, u32>; Resource::MAX_TYPES],
    total: Resource,
    /// Whether the limits have yet to follow `total`.
    resized: bool,
}

impl Cluster {
    /// The most of a resource on any one node.
    pub fn largest(&self, resource: usize) -> i64 {
        self.amounts[resource].last_key_value().map_or(Resource::MAX_AMOUNT, |(&amount, _)| amount)
    }

    fn add(&mut self, slot: u32, capacity: Resource) {
        *crate::snapshot::entry(&mut self.capacities, slot) = capacity;
        for (resource, amounts) in self.amounts.iter_mut().enumerate() {
            *amounts.entry(capacity[resource]).or_default() += 1;
        }
        self.total += capacity;
        self.resized = true;
    }

    fn remove(&mut self, slot: u32) {
        let capacity = self.capacities[slot as usize];
        for (resource, amounts) in self.amounts.iter_mut().enumerate() {
            if let btree_map::Entry::Occupied(mut nodes) = amounts.entry(capacity[resource]) {
                *nodes.get_mut() -= 1;
                if *nodes.get() == 0 {
                    nodes.remove();
                }
            }
        }
        self.total -= capacity;
        self.resized = true;
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn add_node(&mut self, node: &Node) -> Result<(), Refusal> {
        let most = |resource| if resource < self.resource_types { Resource::MAX_AMOUNT } else { 0 };
        if !(0..Resource::MAX_TYPES).all(|resource| (0..=most(resource)).contains(&node.capacity[resource])) {
            return Err(Refusal::InvalidCapacity);
        }
        let Entry::Vacant(vacancy) = self.node_slots.entry(node.id) else {
            return Err(Refusal::DuplicateNode);
        };
        let free = self.usage.measure.project(&node.capacity);
        let slot = self.nodes.insert(NodeRecord { free, id: node.id, first_container: NONE, schedulable: true }).slot;
        vacancy.insert(slot);
        self.cluster.add(slot, node.capacity);
        self.changed.nodes.insert(slot);
        Ok(())
    }

    pub(super) fn remove_node(&mut self, id: NodeId) -> Result<(), Refusal> {
        let slot = self.node_slots.remove(&id).ok_or(Refusal::UnknownNode)?;
        let mut orphans = Vec::new();
        while self.nodes[slot].first_container != NONE {
            orphans.extend(self.end_container(self.nodes[slot].first_container, ReleaseCause::NodeRemoved));
        }
        self.nodes[slot].schedulable = false;
        self.nodes.remove(slot);
        self.cluster.remove(slot);
        self.changed.nodes.insert(slot);
        orphans.sort_unstable_by_key(|&app| self.apps[app].row.arrival);
        for app in orphans {
            self.restart(app);
        }
        Ok(())
    }

    pub(super) fn set_schedulable(&mut self, id: NodeId, schedulable: bool) -> Result<(), Refusal> {
        let slot = *self.node_slots.get(&id).ok_or(Refusal::UnknownNode)?;
        self.nodes[slot].schedulable = schedulable;
        self.changed.nodes.insert(slot);
        Ok(())
    }

    /// Brings the limits up to the cluster's size. That walks the queue tree, so it is put off until a command needs
    /// the limits or the batch ends.
    pub(super) fn absorb_cluster_change(&mut self) {
        if std::mem::take(&mut self.cluster.resized) {
            self.usage.set_total(self.usage.measure.project(&self.cluster.total));
            self.changed.total = true;
            self.reserve_containers();
            for leaf in 0..self.leaves.len() {
                self.activate_waiting(leaf as u32);
            }
        }
    }
}

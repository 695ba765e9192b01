//! Nodes, and the cluster's size.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::sync::Arc;

use super::Ledger;
use crate::places::{Address, Site};
use crate::rules::Vector;
use crate::snapshot::NONE;
use crate::{Attributes, Node, NodeId, NodeUpdate, Refusal, ReleaseCause, Resource};

pub struct NodeRecord<const N: usize> {
    /// Negative in a node that has shrunk below its containers.
    pub free: Vector<N>,
    pub id: NodeId,
    pub first_container: u32,
    /// The ask that has reserved it, and the reservation's own slot among the containers.
    pub reserved_for: u32,
    pub reservation: u32,
    pub partition: u8,
    pub schedulable: bool,
    /// Whether its partition's gathering has it. A reservation that was there first is still served.
    pub is_kept: bool,
}

/// The capacities of the nodes, one by one and together.
#[derive(Default)]
pub struct Cluster {
    /// For each resource, how many nodes hold each amount.
    amounts: [BTreeMap<i64, u32>; Resource::MAX_TYPES],
    /// The nodes with the minimum allocation free: those that Hadoop would offer.
    pub open_nodes: u32,
    pub reserved_nodes: u32,
    /// The nodes whose last resizing or recovery left them overbooked.
    pub shrunk: BTreeSet<u32>,
    /// Whether the limits have yet to follow the nodes.
    pub resized: bool,
}

impl Cluster {
    /// The most of a resource on any one node.
    pub fn largest(&self, resource: usize) -> i64 {
        self.amounts[resource].last_key_value().map_or(Resource::MAX_AMOUNT, |(&amount, _)| amount)
    }

    fn add(&mut self, capacity: Resource) {
        for (resource, amounts) in self.amounts.iter_mut().enumerate() {
            *amounts.entry(capacity[resource]).or_default() += 1;
        }
    }

    fn remove(&mut self, slot: u32, capacity: Resource) {
        for (resource, amounts) in self.amounts.iter_mut().enumerate() {
            if let btree_map::Entry::Occupied(mut nodes) = amounts.entry(capacity[resource]) {
                *nodes.get_mut() -= 1;
                if *nodes.get() == 0 {
                    nodes.remove();
                }
            }
        }
        self.shrunk.remove(&slot);
    }
}

impl<const N: usize> Ledger<N> {
    pub(super) fn add_node(&mut self, node: Node) -> Result<(), Refusal> {
        self.check_capacity(&node.capacity)?;
        let partition = self.find_partition(&node.partition)?;
        if node.name.iter().chain([&node.rack]).any(|name| name == "*") {
            return Err(Refusal::AnywhereAsName);
        }
        let named = node.name.as_ref().and_then(|name| self.locations.get(name));
        if self.node_slots.contains_key(&node.id) || named.and_then(|host| self.topology.node_at(host)).is_some() {
            return Err(Refusal::DuplicateNode);
        }
        let host = match &node.name {
            Some(name) => self.locations.intern(name),
            None => self.locations.anonymous(),
        };
        let address = Address { host, rack: self.locations.intern(&node.rack) };
        let record = NodeRecord {
            free: Vector::ZERO,
            id: node.id,
            first_container: NONE,
            reserved_for: NONE,
            reservation: NONE,
            partition,
            schedulable: true,
            is_kept: false,
        };
        let slot = self.nodes.insert(record).slot;
        self.node_slots.insert(node.id, slot);
        self.cluster.add(node.capacity);
        self.set_site(slot, Site { capacity: self.measure.project(&node.capacity), address, partition, present: true });
        self.topology.describe(slot, Some(Arc::new(node)));
        Ok(())
    }

    pub(super) fn check_capacity(&self, capacity: &Resource) -> Result<(), Refusal> {
        let most = |resource| if resource < self.config.resource_types() { Resource::MAX_AMOUNT } else { 0 };
        let is_valid = (0..Resource::MAX_TYPES).all(|resource| (0..=most(resource)).contains(&capacity[resource]));
        if is_valid { Ok(()) } else { Err(Refusal::InvalidCapacity) }
    }

    pub(super) fn update_node(&mut self, update: &NodeUpdate) -> Result<(), Refusal> {
        let slot = self.node_slot(update.id)?;
        let (old, node) = (self.topology.sites[slot as usize], Arc::clone(self.description(slot)));
        let capacity = update.capacity.unwrap_or(node.capacity);
        self.check_capacity(&capacity)?;
        let partition = update.partition.as_ref().map_or(Ok(old.partition), |name| self.find_partition(name))?;
        let site = Site { capacity: self.measure.project(&capacity), partition, ..old };
        if (capacity, partition) != (node.capacity, old.partition) {
            self.redescribe(
                slot,
                Node { capacity, partition: self.partition_name(partition).into(), ..Node::clone(&node) },
            );
        }
        self.cluster.remove(slot, node.capacity);
        self.cluster.add(capacity);
        self.set_site(slot, site);
        if !Vector::ZERO.fits(self.nodes[slot].free) {
            self.cluster.shrunk.insert(slot);
        }
        if partition != old.partition {
            self.move_containers(slot, old.partition);
        }
        Ok(())
    }

    pub(super) fn set_attributes(&mut self, id: NodeId, attributes: Attributes) -> Result<(), Refusal> {
        let slot = self.node_slot(id)?;
        if attributes != self.description(slot).attributes {
            self.redescribe(slot, Node { attributes, ..Node::clone(self.description(slot)) });
            self.changed.sites.insert(slot);
            self.changed.nodes.insert(slot);
        }
        Ok(())
    }

    fn redescribe(&mut self, slot: u32, node: Node) {
        self.drop_claims_on(slot);
        self.topology.describe(slot, Some(Arc::new(node)));
        self.has_outdated_filter = self.policy.is_set();
    }

    fn description(&self, slot: u32) -> &Arc<Node> {
        self.topology.description(slot).expect("the ledger describes every node that is present")
    }

    pub(super) fn remove_node(&mut self, id: NodeId) -> Result<(), Refusal> {
        let slot = self.node_slot(id)?;
        self.set_schedulable(id, false)?;
        let mut orphans = Vec::new();
        while self.nodes[slot].first_container != NONE {
            orphans.extend(self.stop_container(self.nodes[slot].first_container, ReleaseCause::NodeRemoved));
        }
        self.node_slots.remove(&id);
        self.cluster.remove(slot, self.description(slot).capacity);
        self.topology.describe(slot, None);
        self.set_site(slot, Site::default());
        self.nodes.remove(slot);
        orphans.sort_unstable_by_key(|&app| self.apps[app].row.arrival);
        for app in orphans {
            self.restart(app);
        }
        Ok(())
    }

    pub(super) fn set_schedulable(&mut self, id: NodeId, schedulable: bool) -> Result<(), Refusal> {
        let slot = self.node_slot(id)?;
        if !schedulable {
            self.drop_claims_on(slot);
        }
        self.nodes[slot].schedulable = schedulable;
        self.changed.nodes.insert(slot);
        Ok(())
    }

    pub(super) fn node_slot(&self, id: NodeId) -> Result<u32, Refusal> {
        self.node_slots.get(&id).copied().ok_or(Refusal::UnknownNode)
    }

    fn set_site(&mut self, slot: u32, site: Site<N>) {
        let old = self.topology.set(slot, site);
        self.partitions[old.partition as usize].capacity -= old.capacity;
        self.partitions[site.partition as usize].capacity += site.capacity;
        self.nodes[slot].partition = site.partition;
        self.free_room(slot, site.capacity - old.capacity);
        self.changed.sites.insert(slot);
        self.cluster.resized = true;
        self.application_limits.clear();
    }

    /// Adds `amount`, which may be negative, to a node's free room, and notes the change.
    #[inline(always)]
    pub(super) fn free_room(&mut self, node: u32, amount: Vector<N>) {
        self.add_room(node, amount);
        if self.nodes[node].reserved_for != NONE {
            self.ripening.insert(node);
        }
        self.changed.nodes.insert(node);
    }

    #[inline(always)]
    pub(super) fn add_room(&mut self, node: u32, amount: Vector<N>) {
        let (free, minimum) = (&mut self.nodes[node].free, self.measure.minimum);
        let was_open = minimum.fits(*free);
        *free += amount;
        self.cluster.open_nodes = self.cluster.open_nodes + u32::from(minimum.fits(*free)) - u32::from(was_open);
    }

    /// Brings the limits up to the cluster's size. That walks the queue tree, so it is put off until a command needs
    /// the limits, or the batches that are waiting have all been carried out.
    pub(super) fn absorb_cluster_change(&mut self) {
        if std::mem::take(&mut self.cluster.resized) {
            let cluster = self.partitions.iter().map(|partition| partition.capacity).sum();
            self.measure.set_total(cluster);
            for partition in &mut self.partitions {
                let total = partition.capacity;
                partition.accounts().for_each(|usage| usage.set_total(total, cluster));
            }
            self.changed.totals = true;
            for leaf in 0..self.leaves.len() {
                self.activate_waiting(leaf as u32);
            }
        }
    }
}

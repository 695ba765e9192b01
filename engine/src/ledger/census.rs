//! Copies out what a worker needs to plan preemption.

use std::sync::Arc;

use super::Ledger;
use crate::places::Rest;
use crate::preemption::{AppEntry, AskEntry, Census, ContainerEntry, Detail, GatheringEntry, Inquiry, NodeEntry, Role};
use crate::rules::Usage;
use crate::snapshot::{DEFAULT_PARTITION, NONE};
use crate::{Locality, Name};

impl<const N: usize> Ledger<N> {
    /// It walks all queues, users, apps and asks; and for an inquiry that names leaves, their containers and all nodes.
    pub fn census(&self, inquiry: &Inquiry) -> Census<N> {
        let mut is_listed = vec![false; self.leaves.len()];
        let leaves = inquiry.leaves.iter().flatten().filter_map(|path| self.tree.find(path).ok());
        leaves.for_each(|leaf| is_listed[leaf] = true);
        let (mut apps, mut asks, mut containers) = (Vec::with_capacity(self.app_slots.len()), Vec::new(), Vec::new());
        let partitions = self.accounts_without_gatherings();
        let mut ask_indices = vec![NONE; self.asks.slots() as usize];
        for slot in (0..self.apps.slots()).filter(|&slot| self.apps.get(self.apps.key(slot)).is_some()) {
            let (record, leaf, (first_ask, first_container)) =
                (&self.apps[slot], self.leaf_of(slot), (asks.len(), containers.len()));
            for ask in self.asks_of(slot) {
                ask_indices[ask as usize] = asks.len() as u32;
                asks.push(self.ask_entry(ask, apps.len() as u32, inquiry, &partitions));
            }
            if is_listed[leaf as usize] {
                containers
                    .extend(self.holdings_of(slot).map(|held| self.container_entry(held, apps.len() as u32, leaf)));
            }
            apps.push(AppEntry {
                row: record.row,
                leaf,
                is_held: record.held.is_some(),
                awaits_master: record.awaits_master(),
                master: (record.master_partition, self.sizes[record.master_size as usize]),
                blacklist: record.blacklist().cloned(),
                asks: first_ask..asks.len(),
                containers: first_container..containers.len(),
            });
        }
        let node_entry = |slot: u32| {
            let node = &self.nodes[slot];
            let reservation = (node.reserved_for != NONE).then(|| {
                (
                    ask_indices[node.reserved_for as usize],
                    self.reserved_since[slot as usize],
                    self.containers.key(node.reservation),
                )
            });
            NodeEntry { free: node.free, partition: node.partition, schedulable: node.schedulable, reservation }
        };
        let detail = inquiry.leaves.is_some().then(|| Detail {
            containers,
            nodes: (0..self.nodes.slots()).map(node_entry).collect(),
            topology: self.topology.clone(),
        });
        Census {
            purpose: inquiry.purpose,
            now: self.monitors.now,
            tree: Arc::clone(&self.tree),
            policy: self.policy.clone(),
            partitions,
            gatherings: (self.partitions.iter().filter_map(|partition| partition.gathering.as_ref()))
                .map(|own| GatheringEntry {
                    key: self.asks.key(own.ask),
                    ask: ask_indices[own.ask as usize] as usize,
                    nodes: Arc::clone(&own.nodes),
                    total: own.total,
                })
                .collect(),
            killable: self
                .killable()
                .map(|slot| self.container_entry(slot, NONE, self.leaf_of(self.containers[slot].app)))
                .collect(),
            apps,
            asks,
            detail,
        }
    }

    /// To preemption a gang that gathers is demand, so that its charge costs no running container its life.
    fn accounts_without_gatherings(&self) -> Vec<(Usage<N>, bool)> {
        let accounts = |partition: &super::partitions::Partition<N>| {
            let mut usage = partition.usage.clone();
            partition.gathering.iter().for_each(|own| usage.charge(self.asks[own.ask].user, -own.total));
            (usage, partition.lent.is_some())
        };
        self.partitions.iter().map(accounts).collect()
    }

    pub(super) fn leaves_with_killable(&self) -> Vec<Name> {
        self.killable().map(|slot| self.queue_of(self.containers[slot].app).path.clone()).collect()
    }

    fn killable(&self) -> impl Iterator<Item = u32> {
        self.marks.iter().filter(|(_, mark)| mark.is_killable).filter_map(|(&id, _)| self.live_slot(id))
    }

    fn ask_entry(&self, slot: u32, app: u32, inquiry: &Inquiry, partitions: &[(Usage<N>, bool)]) -> AskEntry<N> {
        let (ask, brief) = (&self.asks[slot], self.brief(slot));
        // Room for a part of a gang is of no use, so it counts only if its leaf is entitled to all of it.
        let is_entitled = brief.as_ref().and_then(|brief| Some((brief, brief.gang()?))).is_none_or(|(brief, gang)| {
            let (usage, total) = (&partitions[ask.row.partition as usize].0, ask.size.times(gang.minimum));
            let takes_within =
                self.config.preemption.within_queue.is_some() && self.tree[ask.leaf as usize].preemptable_within;
            let wanted = if takes_within { total } else { total + usage.queues[ask.leaf as usize].used };
            brief.rest == Rest::None && wanted.fits(usage.guarantee(ask.leaf)) && self.could_ever_start(slot, brief)
        });
        let is_strict = |table: &crate::places::Table| table.widest != Locality::Any || table.has_strict_rows;
        let places = ask.places.as_ref().filter(|places| inquiry.leaves.is_some() && is_strict(&places.table)).cloned();
        AskEntry {
            app,
            size: ask.size,
            count: if is_entitled { ask.row.count } else { 0 },
            reserved: ask.row.reserved,
            partition: ask.row.partition,
            places,
            brief: brief.map(Box::new),
        }
    }

    fn container_entry(&self, slot: u32, app: u32, leaf: u32) -> ContainerEntry<N> {
        let (record, origin, key) = (&self.containers[slot], &self.origins[slot as usize], self.containers.key(slot));
        let partition = self.nodes[record.node].partition;
        ContainerEntry {
            key,
            app,
            leaf,
            node: record.node,
            partition,
            size: self.sizes[record.size as usize],
            role: match self.apps[record.app].master_container == slot {
                true => Role::Master,
                false if self.is_reservation(slot) => Role::Reservation,
                false => Role::Task,
            },
            ask: (origin.priority, origin.request_id),
            age: origin.age(self.serial),
            is_borrowed: partition != DEFAULT_PARTITION && origin.asked_for_default_partition(),
            gang: self.gangs.of(key),
            mark: self.marks.get(&self.container_id(slot)).copied(),
        }
    }
}

//! What a [`Handle`](crate::Handle) may read. Each walks all that it reports.

use std::sync::Arc;

use super::Ledger;
use crate::rules::Vector;
use crate::snapshot::NONE;
use crate::{AppUsage, NodeStatus, QueueUsage, Resource, Usage};

impl<const N: usize> Ledger<N> {
    pub fn node_statuses(&self) -> Vec<NodeStatus> {
        let status = |slot: u32| {
            let record = &self.nodes[slot];
            let gathering = self.partitions[record.partition as usize].gathering.as_ref().filter(|_| record.is_kept);
            let ask = Some(record.reserved_for).filter(|&ask| ask != NONE).or(gathering.map(|own| own.ask));
            Some(NodeStatus {
                node: Arc::clone(self.topology.description(slot)?),
                free: self.measure.amounts(record.free),
                containers: self.containers_on(slot).count(),
                schedulable: record.schedulable,
                reserved_for: ask.map(|ask| self.apps[self.asks[ask].row.app].id),
            })
        };
        let mut nodes: Vec<_> = (0..self.nodes.slots()).filter_map(status).collect();
        nodes.sort_unstable_by_key(|status| status.node.id);
        nodes
    }

    pub fn all_usage(&self) -> Usage {
        let count = self.leaves.len();
        // By partition and then by queue: what containers hold, and what is wanted.
        let mut sums = vec![[Vector::<N>::ZERO; 2]; self.partitions.len() * count];
        let add = |sum: &mut Vector<N>, more: Vector<N>| *sum = (*sum + more).each_min(Vector::VAST);
        let mut apps = Vec::new();
        for app in self.apps_by_arrival() {
            let (leaf, mut containers, [mut used, mut pending]) = (self.leaf_of(app) as usize, 0, [Vector::ZERO; 2]);
            for slot in self.holdings_of(app).filter(|&slot| !self.is_reservation(slot)) {
                let (node, size) = (self.containers[slot].node, self.sizes[self.containers[slot].size as usize]);
                (containers, used) = (containers + 1, used + size);
                sums[self.nodes[node].partition as usize * count + leaf][0] += size;
            }
            for ask in self.asks_of(app).map(|ask| &self.asks[ask]) {
                let wanted = ask.size.times(ask.row.count).each_min(Vector::VAST);
                add(&mut pending, wanted);
                add(&mut sums[ask.row.partition as usize * count + leaf][1], wanted);
            }
            let (record, [used, pending]) = (&self.apps[app], [used, pending].map(|own| self.measure.amounts(own)));
            let (queue, user) = (self.tree[leaf].path.clone(), self.users[record.row.user].name.as_ref().into());
            apps.push(AppUsage { id: record.id, queue, user, containers, used, pending });
        }
        let mut queues = Vec::with_capacity(sums.len());
        for (partition, sums) in self.partitions.iter().zip(sums.chunks_mut(count)) {
            for (index, queue) in self.tree.queues().iter().enumerate().rev() {
                let own = sums[index];
                queue.parent.into_iter().for_each(|parent| (0..2).for_each(|i| add(&mut sums[parent][i], own[i])));
            }
            let usage = &partition.usage;
            queues.extend((0..).zip(&usage.queues).zip(sums).map(|((index, account), &mut [used, pending])| {
                let [used, reserved, pending, guarantee, maximum]: [Resource; 5] =
                    [used, account.used - used, pending, usage.guarantee(index), account.maximum]
                        .map(|own| self.measure.amounts(own));
                let (queue, partition) = (self.tree[index as usize].path.clone(), usage.partition.clone());
                QueueUsage { queue, partition, used, reserved, pending, guarantee, maximum }
            }));
        }
        Usage { queues, apps }
    }
}

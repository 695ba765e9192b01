//! Changing the queue tree: reloads, and the queues that come and go on demand.

use std::sync::Arc;

use super::Ledger;
use super::admission::{LeafRecord, branch_of};
use crate::rules::{ROOT, Usage};
use crate::{Event, QueueChange, QueueTree, Refusal};

/// A record for each queue of a tree. Those of an earlier tree go where `moved` says.
pub fn arranged_leaves<const N: usize>(
    tree: &QueueTree,
    old: Vec<LeafRecord<N>>,
    moved: &[Option<usize>],
) -> Vec<LeafRecord<N>> {
    let mut leaves: Vec<_> = std::iter::repeat_with(LeafRecord::default).take(tree.queues().len()).collect();
    for (record, &place) in old.into_iter().zip(moved).filter(|(record, _)| record.apps > 0) {
        leaves[place.expect("no change removes a leaf that has apps")] = record;
    }
    leaves.iter_mut().enumerate().for_each(|(queue, record)| record.branch = branch_of(tree, queue));
    leaves
}

impl<const N: usize> Ledger<N> {
    pub(super) fn reload(&mut self, new: &QueueTree) -> Result<(), Refusal> {
        let reloaded = self.tree.reloaded_with(new, &self.cluster_size(), &self.oldest_apps());
        let reloaded = reloaded.map_err(|errors| Refusal::InvalidReload(Arc::new(errors)))?;
        if reloaded.tree.config().preemption.mode != self.config.preemption.mode {
            self.marks.clear();
        }
        self.monitors.reschedule();
        let tree = Arc::clone(&reloaded.tree);
        self.outbox.push_whole(Event::Reloaded(Arc::new(reloaded)));
        self.adopt(tree);
        Ok(())
    }

    /// `tree` is what the changes make of the present one.
    pub(super) fn change_queues(&mut self, tree: QueueTree, changes: Vec<QueueChange>) {
        self.outbox.push_whole(Event::QueuesChanged(changes.into()));
        self.adopt(Arc::new(tree));
    }

    /// By queue index: the arrival of the oldest app in or beneath it.
    pub(super) fn oldest_apps(&self) -> Vec<Option<u64>> {
        let mut oldest = vec![None; self.tree.queues().len()];
        let mut note = |queue: usize, arrival: Option<u64>| {
            oldest[queue] = arrival.into_iter().chain(oldest[queue]).min();
            oldest[queue]
        };
        self.app_slots.values().for_each(|&app| _ = note(self.leaf_of(app) as usize, Some(self.apps[app].row.arrival)));
        for (index, queue) in self.tree.queues().iter().enumerate().rev() {
            let own = note(index, None);
            queue.parent.map(|parent| note(parent, own));
        }
        oldest
    }

    /// Moves every record over to a new tree. It walks all queues, users and asks.
    fn adopt(&mut self, tree: Arc<QueueTree>) {
        let has_apps = |record: &LeafRecord<N>| record.apps > 0;
        let place_of = |(queue, record): (&crate::Queue, _)| has_apps(record).then(|| tree.find(&queue.path).ok())?;
        let moved: Vec<_> = self.tree.queues().iter().zip(&self.leaves).map(place_of).collect();
        self.leaves = arranged_leaves(&tree, std::mem::take(&mut self.leaves), &moved);
        // The slots of users who have left go to root, which every tree has.
        let leaf_now = |old: u32| moved[old as usize].map_or(ROOT, |leaf| leaf as u32);
        for usage in self.partitions.iter_mut().flat_map(|partition| partition.accounts()) {
            let old = std::mem::replace(usage, Usage::new(Arc::clone(&tree), usage.partition.clone(), usage.lent));
            for (user, account) in (0..).zip(&old.users) {
                let leaf = leaf_now(account.leaf);
                usage.open_user(user, leaf, tree[leaf as usize].user_weight(&self.users[user].name));
                usage.set_asking_apps(user, account.asking_apps);
                usage.charge(user, account.used);
            }
        }
        self.pending = vec![0; tree[ROOT as usize].children.len().max(1)];
        for slot in 0..self.asks.slots() {
            let ask = &mut self.asks[slot];
            ask.leaf = leaf_now(ask.leaf);
            ask.branch = self.leaves[ask.leaf as usize].branch;
            self.pending[ask.branch as usize] += u64::from(ask.row.count);
        }
        (self.config, self.outbox.tree) = (Arc::clone(tree.config()), Some(Arc::clone(&tree)));
        self.tree = tree;
        self.application_limits.clear();
        self.recount_parallel();
        self.republish_demand();
        self.cluster.resized = true;
        self.absorb_cluster_change();
        self.let_in_all();
    }
}

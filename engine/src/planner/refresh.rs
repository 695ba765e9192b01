//! Brings a planner's copy up to a snapshot, and wakes what the changes may have unblocked.

use std::sync::Arc;

use super::Planner;
use super::pool::Pool;
use crate::rules::Usage;
use crate::snapshot::{Row, Snapshot, entry};
use crate::{Name, QueueTree};

impl<const N: usize> Planner<N> {
    pub(super) fn refresh(&mut self, snapshot: &Snapshot<N>) {
        if let Some(tree) = snapshot.tree.as_ref().filter(|tree| !Arc::ptr_eq(tree, &self.tree)) {
            self.change_tree(tree);
        }
        for (index, name, lends) in &snapshot.partitions {
            if *index as usize == self.view.partitions.len() {
                self.open_partition(name.clone(), *lends);
            }
        }
        let (mut resized, gang_revision) = (false, self.view.gangs.revision);
        for row in &snapshot.rows {
            match *row {
                Row::Ask(slot, ask) => self.view.set_ask(slot, ask),
                Row::App(slot, app) => {
                    *entry(&mut self.view.apps, slot) = app;
                    self.changed_apps.insert(slot);
                }
                // It is of an earlier tree, and a later row replaces it.
                Row::User(_, user) if user.leaf as usize >= self.tree.queues().len() => {}
                Row::User(partition, user) => self.pools_of(partition).for_each(|pool| pool.set_user(&user)),
                Row::Site(key, site) => self.view.set_site(key, site),
                Row::Size(index, size) => {
                    *entry(&mut self.view.sizes, index) = size;
                    self.pools.iter_mut().for_each(|pool| pool.define_size(index, size));
                }
                Row::Total { partition, nodes, total } => {
                    (self.view.partitions[partition as usize].total, self.view.node_count) = (total, nodes);
                    resized = true;
                }
                Row::Partition(_) => {}
            }
        }
        self.view.set_gatherings(snapshot);
        snapshot.nodes.iter().for_each(|node| self.view.set_node(node));
        // Rows refer to each other, so the order is mended only once all are in.
        self.view.attach(snapshot);
        if resized {
            let cluster = self.view.partitions.iter().map(|partition| partition.total).sum();
            self.pools.iter_mut().for_each(|pool| pool.resize(&self.view, cluster));
        } else if self.view.gangs.have_been_asked_for && self.view.gangs.revision != gang_revision {
            self.pools.iter_mut().for_each(|pool| pool.wake_leaves(&self.view));
        }
        while let Some(app) = self.changed_apps.pop() {
            self.pools.iter_mut().for_each(|pool| pool.refile(&self.view, app));
        }
        self.wake_pools();
    }

    /// Starts every pool afresh. The nodes and the asks stay.
    #[cold]
    fn change_tree(&mut self, tree: &Arc<QueueTree>) {
        (self.tree, self.view.config) = (Arc::clone(tree), Arc::clone(tree.config()));
        self.pools.iter_mut().for_each(|pool| *pool = pool.emptied_for(Arc::clone(tree)));
    }

    /// Hands the pools the room that has been freed, and lets them mend their orders.
    pub(super) fn wake_pools(&mut self) {
        self.view.epoch += 1;
        self.pools.iter_mut().for_each(|pool| pool.wake(&self.view));
        self.view.partitions.iter_mut().for_each(|partition| partition.freed = None);
    }

    pub(super) fn open_partition(&mut self, name: Name, lends: bool) {
        let index = self.view.open_partition();
        for lent in [false, true].into_iter().take(1 + usize::from(lends)) {
            self.pools.push(Pool::new(Usage::new(Arc::clone(&self.tree), name.clone(), lent), index));
        }
    }

    pub(super) fn pools_of(&mut self, partition: u8) -> impl Iterator<Item = &mut Pool<N>> {
        self.pools.iter_mut().filter(move |pool| pool.partition == partition)
    }
}

//! Moving an app to another leaf.

use std::sync::Arc;

use super::Ledger;
use crate::snapshot::NONE;
use crate::{AppId, Refusal};

impl<const N: usize> Ledger<N> {
    /// As in Hadoop, neither capacities, user limits nor limits on parallel apps can refuse it.
    pub(super) fn move_app(&mut self, id: AppId, queue: &str) -> Result<(), Refusal> {
        let (app, leaf) = (self.app_slot(id)?, self.tree.find_leaf(queue)?);
        let (from, source, limit) = (self.apps[app].row.user, self.leaf_of(app), self.application_limit(leaf));
        let name = Arc::clone(&self.users[from].name);
        if !self.partitions_of(app).all(|partition| self.tree[leaf].access.includes(self.partition_name(partition))) {
            return Err(Refusal::PartitionNotAccessible);
        }
        self.check_admission(&self.tree, leaf, true, limit, &name, &self.apps[app].groups)?;

        self.absorb_cluster_change();
        self.asks_of(app).collect::<Vec<_>>().into_iter().for_each(|ask| self.drop_gathering_for(ask));
        let (to, turn) = (self.enrol(leaf as u32, &name), self.apps[app].held);
        self.step_out(app);
        self.set_asking(app, false);
        self.transfer(app, to, leaf as u32);
        self.announce_leaf(app);
        self.activate_waiting(source);
        match turn {
            Some(turn) => self.hold(app, turn),
            None => self.run(app),
        }
        if self.apps[app].row.first_ask != NONE && self.users[to].activated_apps > 0 {
            self.set_asking(app, true);
        }
        self.let_in_after(if turn.is_some() { to } else { from });
        self.withdraw(from);
        Ok(())
    }

    /// Gives the app's use and its demand to another user's account.
    fn transfer(&mut self, app: u32, to: u32, leaf: u32) {
        let from = std::mem::replace(&mut self.apps[app].row.user, to);
        for slot in self.holdings_of(app).collect::<Vec<_>>() {
            let (node, size) = (self.containers[slot].node, self.sizes[self.containers[slot].size as usize]);
            let partition = &mut self.partitions[self.nodes[node].partition as usize];
            partition.charge(from, -size);
            partition.charge(to, size);
        }
        for slot in self.asks_of(app).collect::<Vec<_>>() {
            let (ask, branch) = (&mut self.asks[slot], self.leaves[leaf as usize].branch);
            self.pending[ask.branch as usize] -= u64::from(ask.row.count);
            self.pending[branch as usize] += u64::from(ask.row.count);
            (ask.user, ask.leaf, ask.branch) = (to, leaf, branch);
        }
        self.changed.users.insert(from);
        self.changed.apps.insert(app);
    }
}

//! Accept, then apply.

use super::Ledger;
use crate::Rejection;
use crate::event::Record;
use crate::snapshot::{NONE, Proposal};

impl<const N: usize> Ledger<N> {
    /// Places the proposed container, or changes nothing.
    #[inline]
    pub fn commit(&mut self, proposal: &Proposal) -> Result<(), Rejection> {
        self.accept(proposal)?;
        self.apply(proposal);
        Ok(())
    }

    /// Judges a proposal by what fits now, however old the state that it was planned on.
    #[inline]
    fn accept(&self, proposal: &Proposal) -> Result<(), Rejection> {
        // An ask is removed when its count reaches 0, its size changes or its attempt ends.
        let ask =
            self.asks.get(proposal.ask).filter(|ask| self.apps[ask.app].row.activated).ok_or(Rejection::AskGone)?;
        let node = self.nodes.get(proposal.node).filter(|node| node.schedulable).ok_or(Rejection::NodeGone)?;
        if !ask.size.fits(node.free) {
            Err(Rejection::NodeFull)
        } else if self.usage.exceeded_user_limit(ask.user).is_some() {
            Err(Rejection::UserLimit)
        } else if !self.usage.fits_maximums(ask.leaf, ask.size) {
            Err(Rejection::QueueLimit)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn apply(&mut self, proposal: &Proposal) {
        let (ask_slot, node_slot) = (proposal.ask.slot, proposal.node.slot);
        let container = self.record_container(node_slot, self.asks[ask_slot].app, self.asks[ask_slot].size_index);
        let (ask, node) = (&mut self.asks[ask_slot], &mut self.nodes[node_slot]);
        let app = &mut self.apps[ask.app];
        node.free -= ask.size;
        ask.count -= 1;
        self.pending[ask.branch as usize] -= 1;
        app.row.grant(ask.size.memory_mb());
        self.usage.charge(ask.user, ask.size);
        let is_master = app.has_master && app.master_container == NONE;
        if is_master {
            app.master_container = container.slot;
        }
        self.outbox.records.push(Record::Allocated {
            id: container.into(),
            app: app.id,
            node: node.id,
            size: ask.size_index,
            priority: ask.name.priority,
            request_id: ask.name.request_id,
            is_master,
        });
        let served = ask.count == 0;
        self.touch(proposal);
        if served {
            self.remove_ask(ask_slot);
        }
    }

    /// Publishes the proposal's rows again. For one that is not committed, that undoes it in its planner's copy.
    #[inline(always)]
    pub fn touch(&mut self, proposal: &Proposal) {
        self.changed.nodes.insert(proposal.node.slot);
        self.changed.asks.insert(proposal.ask.slot);
    }
}

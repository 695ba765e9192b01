//! What the referee asks of the ledger.

use super::Ledger;
use crate::rules::Vector;
use crate::snapshot::{Action, NONE, Proposal};
use crate::{AskLoad, Load, NodeId, Rejection};

impl<const N: usize> Ledger<N> {
    /// The slots of the nodes and of the asks that the next publication will have.
    pub fn unpublished(&self) -> [&[u32]; 2] {
        [self.changed.nodes.slots(), self.changed.asks.slots()]
    }

    pub fn node_id(&self, slot: u32) -> NodeId {
        self.nodes[slot].id
    }

    /// An ask that has ended can be described until its slot is used again.
    pub fn describe_ask(&self, slot: u32) -> AskLoad {
        let (ask, queues) = (&self.asks[slot], self.tree.queues());
        let queue = queues.get(ask.leaf as usize).unwrap_or(&queues[0]).path.clone();
        let (app, load) = (self.apps[ask.row.app].id, Load::default());
        AskLoad { app, priority: ask.name.priority, request_id: ask.name.request_id, queue, load }
    }

    /// The first of a batch that would be rejected if those before it were committed. It changes nothing. Only room,
    /// limits and counts are carried from one to the next, so it may be wrong about rows or reservations.
    /// Gangs are left out.
    pub fn first_failure(&mut self, batch: &[Proposal]) -> Option<(usize, Rejection)> {
        let mut failure = None;
        for (index, proposal) in batch.iter().enumerate().filter(|(_, proposal)| !proposal.action.is_of_gang()) {
            let is_spent = self.asks.get(proposal.ask).is_some_and(|ask| ask.row.count == 0);
            if let Err(reason) = if is_spent { Err(Rejection::AskGone) } else { self.accept(proposal) } {
                failure = Some((index, reason));
                break;
            }
            self.pretend(proposal, 1);
        }
        batch[..failure.map_or(batch.len(), |(index, _)| index)].iter().for_each(|proposal| self.pretend(proposal, -1));
        failure
    }

    fn pretend(&mut self, proposal: &Proposal, sign: i32) {
        if proposal.action == Action::Allocate && proposal.gives_up == NONE {
            let (ask, node) = (&mut self.asks[proposal.ask.slot], &mut self.nodes[proposal.node.slot]);
            let size: Vector<N> = ask.size.map(|amount| amount * i64::from(sign));
            ask.row.count = ask.row.count.strict_add_signed(-sign);
            node.free += -size;
            self.partitions[node.partition as usize].charge(ask.user, size);
        }
    }
}

//! A gang's commit request: a run of proposals, one for each node that is named, which no batch splits.

use super::{Halt, Planner};
use crate::snapshot::{Action, Proposal};

impl<const N: usize> Planner<N> {
    /// Follows an offer that a gang has taken.
    ///
    /// What starts or ends a gathering is not booked. It is rare, so the round ends, and the next snapshot tells of it.
    #[inline(never)]
    pub(super) fn propose_gang(&mut self, proposals: &mut Vec<Proposal>) -> Result<(), Halt> {
        let (head, first, chosen) = (self.view.proposal, proposals.len(), std::mem::take(&mut self.view.gangs.chosen));
        let member = |&node: &u32| Proposal { node: self.view.node_key(node), action: Action::Member, ..head };
        proposals.extend(chosen.iter().map(member));
        (proposals[first].action, self.view.gangs.chosen) = (head.action, chosen);
        let partition = self.view.asks[head.ask.slot as usize].partition;
        if head.action == Action::Gather || self.view.gatherer(partition) == Some(head.ask.slot) {
            return Err(Halt::Contended);
        }
        self.book_gang(&proposals[first..], partition);
        Ok(())
    }

    /// Proposes the start of a gang that gathers, if one fits now that did not.
    #[inline]
    pub(super) fn propose_gathered(&mut self, proposals: &mut Vec<Proposal>) -> Result<(), Halt> {
        let (view, pools) = (&mut self.view, &mut self.pools);
        let is_due =
            !view.gangs.gatherings.is_empty() && std::mem::replace(&mut view.gangs.tried_in, view.epoch) != view.epoch;
        if is_due && pools.iter_mut().any(|pool| pool.propose_gathered(view)) {
            self.propose_gang(proposals)
        } else {
            Ok(())
        }
    }
}

//! Commit requests from the caller. They become proposals, and pass the same accept and apply as a worker's.

use std::collections::BTreeSet;

use super::Ledger;
use super::ask_list::{AskKind, AskName};
use super::asks::Demand;
use super::commit::require;
use crate::places::Claim;
use crate::rules::Vector;
use crate::snapshot::{Action, NONE, Proposal};
use crate::{
    CommitRequest, ContainerId, Event, Locality, Placement, Refusal, Rejection, ReleaseCause, Ticket, UnreserveCause,
};

type Verdict = Result<Option<ContainerId>, Rejection>;

impl<const N: usize> Ledger<N> {
    /// A size that no ask could have is refused. Everything else gets a verdict.
    pub(super) fn commit_outside(
        &mut self,
        ticket: Ticket,
        index: usize,
        request: &CommitRequest,
    ) -> Result<(), Refusal> {
        let app = request.placement.and_then(|placement| self.app_slot(placement.app).ok());
        let rounded = |(placement, app): (Placement, u32)| self.normalise(self.queue_of(app), &placement.size, None);
        let size = request.placement.zip(app).map(rounded).transpose()?;
        self.absorb_cluster_change();
        // The verdict goes ahead of the events that it explains.
        let place = self.outbox.whole.len();
        self.outbox.push_whole(Event::Verdict { ticket, index, verdict: Ok(None) });
        let verdict =
            self.released_slots(&request.release).and_then(|released| match (&request.placement, app.zip(size)) {
                (Some(placement), Some((app, size))) => self.place_outside(placement, app, size, &released),
                (Some(_), None) => Err(Rejection::AskGone),
                (None, _) => self.release_around(&released, None),
            });
        self.outbox.whole[place] = Event::Verdict { ticket, index, verdict };
        Ok(())
    }

    /// Reservations come first, since ending a container may end one too.
    fn released_slots(&self, ids: &[ContainerId]) -> Result<Vec<u32>, Rejection> {
        let live = |&id| self.live_slot(id);
        let slots = ids.iter().filter_map(live).map(|slot| (self.owner_of(slot).is_some(), slot));
        let slots: BTreeSet<_> = slots.collect();
        require(slots.len() == ids.len(), Rejection::AlreadyReleased)?;
        Ok(slots.into_iter().map(|(_, slot)| slot).collect())
    }

    fn place_outside(&mut self, placement: &Placement, app: u32, size: Vector<N>, released: &[u32]) -> Verdict {
        let node = self.node_slot(placement.node).map_err(|_| Rejection::NodeGone)?;
        require(!released.contains(&self.apps[app].master_container), Rejection::AskGone)?;
        let name = AskName::new(placement.priority, placement.request_id);
        if placement.update_pending || placement.reserve {
            let ask = self.find_ask(app, name).filter(|&ask| self.asks[ask].size == size).ok_or(Rejection::AskGone)?;
            let proposal = self.proposal_for(placement, ask, node, released)?;
            return self.release_around(released, Some(&proposal));
        }
        require(!self.apps[app].awaits_master(), Rejection::AskGone)?;
        let (name, partition) =
            (AskName { kind: AskKind::Outside, ..name }, self.partition_towards(self.leaf_of(app), node));
        let ask = self.insert_ask(app, name, Demand::one(size, partition));
        let anywhere = Placement { locality: None, task: None, ..*placement };
        let verdict = (self.proposal_for(&anywhere, ask, node, released))
            .and_then(|proposal| self.release_around(released, Some(&proposal)));
        self.find_ask(app, name).map(|unused| self.remove_ask(unused));
        verdict
    }

    pub(super) fn proposal_for(
        &self,
        placement: &Placement,
        ask: u32,
        node: u32,
        released: &[u32],
    ) -> Result<Proposal, Rejection> {
        let claim_at = |locality| match &self.asks[ask].places {
            Some(places) => places.first_claim(locality, placement.task, self.topology.address(node), &self.topology),
            None => (locality == Locality::Any).then(Claim::default),
        };
        let levels = [Locality::Node, Locality::Rack, Locality::Any].into_iter();
        let mut levels = levels.filter(|&level| placement.locality.is_none_or(|only| only == level));
        let claim = levels.find_map(claim_at).ok_or(Rejection::WrongLocality)?;
        let record = &self.nodes[node];
        let fulfils = !placement.reserve && record.reserved_for == ask && !released.contains(&record.reservation);
        Ok(Proposal {
            ask: self.asks.key(ask),
            node: self.nodes.key(node),
            order: 0,
            gives_up: if fulfils { node } else { NONE },
            claim,
            action: if placement.reserve { Action::Reserve } else { Action::Allocate },
        })
    }

    /// Judges the proposal as if the releases were made, and then makes both or neither.
    fn release_around(&mut self, released: &[u32], proposal: Option<&Proposal>) -> Verdict {
        if let Some(proposal) = proposal {
            let holders: Vec<u32> =
                released.iter().map(|&slot| self.nodes[self.containers[slot].node].reserved_for).collect();
            released.iter().zip(&holders).for_each(|(&slot, &ask)| self.pretend_released(slot, ask, true));
            let verdict = self.accept(proposal);
            released.iter().zip(&holders).for_each(|(&slot, &ask)| self.pretend_released(slot, ask, false));
            verdict?;
        }
        let mut orphans = Vec::new();
        for &slot in released {
            match self.owner_of(slot) {
                Some(_) => orphans.extend(self.stop_container(slot, ReleaseCause::Released)),
                None => self.unreserve(self.containers[slot].node, UnreserveCause::Dropped),
            }
        }
        let made =
            proposal.and_then(|&proposal| self.apply(&Proposal { claim: self.claim_now(&proposal), ..proposal }));
        let made = made.map(|key| self.own_id(key));
        proposal.into_iter().for_each(|proposal| self.touch(proposal));
        orphans.into_iter().for_each(|app| self.restart(app));
        Ok(made)
    }

    /// The same claim after releases, which put the rows of uncollected containers back and so may move others.
    fn claim_now(&self, proposal: &Proposal) -> Claim {
        let rows = self.asks[proposal.ask.slot].places.as_ref().filter(|places| !places.table.per_task);
        rows.map_or(proposal.claim, |rows| {
            rows.rows_claim(proposal.claim.locality, self.topology.address(proposal.node.slot))
        })
    }

    /// Takes a container or a reservation out of what accept looks at, or puts it back. `ask` has reserved its node.
    fn pretend_released(&mut self, slot: u32, ask: u32, released: bool) {
        let (node, size) = (self.containers[slot].node, self.sizes[self.containers[slot].size as usize]);
        let freed = if released { size } else { -size };
        let user = self.apps[self.containers[slot].app].row.user;
        self.partitions[self.nodes[node].partition as usize].charge(user, -freed);
        if self.owner_of(slot).is_some() {
            self.nodes[node].free += freed;
        } else {
            self.nodes[node].reserved_for = if released { NONE } else { ask };
            let reserved = &mut self.asks[ask].row.reserved;
            *reserved = if released { *reserved - 1 } else { *reserved + 1 };
        }
    }
}

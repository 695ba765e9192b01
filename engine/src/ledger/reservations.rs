//! Reservations. Each keeps one node for one ask, and is charged to the user and the queues at its full size.

use super::Ledger;
use super::ask_list::AskRecord;
use crate::api::delivery::Record;
use crate::places::{Claim, Places};
use crate::snapshot::{Action, Key, NONE, Proposal, entry};
use crate::{Container, Event, UnreserveCause};

impl<const N: usize> Ledger<N> {
    pub(super) fn reserve(&mut self, proposal: &Proposal) -> Key {
        let (ask, node) = (proposal.ask.slot, proposal.node.slot);
        self.charge_placement(proposal);
        let reservation = self.record_reservation(node, ask);
        (self.nodes[node].reserved_for, self.nodes[node].reservation) = (ask, reservation.slot);
        self.asks[ask].row.reserved += 1;
        self.ties_to_nodes += 1;
        self.cluster.reserved_nodes += 1;
        self.partitions[self.nodes[node].partition as usize].reserved += self.asks[ask].size;
        *entry(&mut self.reserved_since, node) = self.monitors.now;
        // It may have been planned before room was freed, or come from outside.
        if self.asks[ask].size.fits(self.nodes[node].free) {
            self.ripening.insert(node);
        }
        let (grant, AskRecord { grows, size, .. }) = (self.describe(proposal, reservation, None), &self.asks[ask]);
        if *grows == NONE {
            self.outbox.records.push(Record::Granted(grant));
        } else {
            let (container, increases) = (grant.container(self.measure.amounts(*size)), self.container_id(*grows));
            let increase = Container { request_id: 0, increases: Some(increases), ..container };
            self.outbox.push_whole(Event::Reserved(increase));
        }
        reservation
    }

    /// Serves each reserved node that has room now. No order, limit or delay has a say, so no planner need be asked.
    pub fn fulfil_reservations(&mut self) {
        while let Some(node) = self.ripening.pop() {
            let slot = self.nodes[node].reserved_for;
            if slot == NONE || !self.asks[slot].size.fits(self.nodes[node].free) {
                continue;
            }
            let best = |places: &Places| places.best_claim(self.topology.address(node), &self.topology);
            let Some(claim) = self.asks[slot].places.as_deref().map_or(Some(Claim::default()), best) else {
                // The ask's other containers have used up the rows that led it here.
                self.unreserve(node, UnreserveCause::Needless);
                continue;
            };
            let (ask, action) = (self.asks.key(slot), Action::Allocate);
            let proposal = Proposal { ask, node: self.nodes.key(node), order: 0, gives_up: node, claim, action };
            self.commit(&proposal).expect("a reservation that its ask may no longer have is dropped at once");
            self.outbox.stats.accepted += 1;
        }
    }

    /// Ends the reservation that a node has.
    pub(super) fn unreserve(&mut self, node: u32, cause: UnreserveCause) {
        let record = &mut self.nodes[node];
        let (ask, slot) = (std::mem::replace(&mut record.reserved_for, NONE), record.reservation);
        let AskRecord { row, user, size, .. } = &mut self.asks[ask];
        let owner = row.app;
        row.reserved -= 1;
        self.ties_to_nodes -= 1;
        self.cluster.reserved_nodes -= 1;
        self.partitions[record.partition as usize].reserved += -*size;
        self.partitions[record.partition as usize].charge(*user, -*size);
        let (reservation, app) = (self.container_id(slot), self.apps[owner].id);
        self.outbox.records.push(Record::Unreserved { reservation, app, cause });
        self.erase_reservation(slot, ask);
        self.changed.nodes.insert(node);
        self.changed.asks.insert(ask);
    }

    /// Follows a change to a node: whatever waits for its room must choose again.
    pub(super) fn drop_claims_on(&mut self, node: u32) {
        if self.nodes[node].reserved_for != NONE {
            self.unreserve(node, UnreserveCause::Dropped);
        }
        if self.nodes[node].is_kept {
            self.end_gathering(self.nodes[node].partition, UnreserveCause::Dropped);
        }
    }

    /// The node of the latest reservation of an ask that has any.
    pub(super) fn last_reserved_node(&self, ask: u32) -> u32 {
        self.reserved_nodes(ask).next().expect("the ask holds a reservation")
    }

    /// After a change to an ask or a blacklist: drops reservations that it no longer allows, and any beyond its count.
    pub(super) fn review_reservations(&mut self, ask: u32) {
        let record = &self.asks[ask];
        let is_barred = |&node: &u32| {
            let address = self.topology.address(node);
            self.apps[record.row.app].blacklist().is_some_and(|blacklist| blacklist.bars(address))
                || record.places.as_ref().is_some_and(|places| places.best_claim(address, &self.topology).is_none())
        };
        let must_disperse = self.gathering_for(ask).is_some_and(|gathering| gathering.nodes.iter().any(is_barred));
        for node in self.reserved_nodes(ask).filter(is_barred).collect::<Vec<_>>() {
            self.unreserve(node, UnreserveCause::Dropped);
        }
        if must_disperse {
            self.drop_gathering_for(ask);
        }
        while self.asks[ask].row.reserved > self.asks[ask].row.count {
            self.unreserve(self.last_reserved_node(ask), UnreserveCause::Dropped);
        }
    }
}

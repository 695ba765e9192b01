//! Accept, then apply.

use super::Ledger;
use super::ask_list::AskRecord;
use crate::api::delivery::{Grant, Record, Tag};
use crate::rules::Loan;
use crate::snapshot::{Action, Key, NONE, Proposal};
use crate::{Locality, Rejection, UnreserveCause};

impl<const N: usize> Ledger<N> {
    /// Carries out the proposal, or changes nothing.
    #[inline(always)]
    pub fn commit(&mut self, proposal: &Proposal) -> Result<(), Rejection> {
        self.accept(proposal)?;
        self.apply(proposal);
        Ok(())
    }

    /// Judges a proposal by what fits now, however old the state that it was planned on.
    #[inline(always)]
    pub(crate) fn accept(&self, proposal: &Proposal) -> Result<(), Rejection> {
        // An ask is removed when its count reaches 0, its size or partition changes, or its attempt ends.
        let ask = self.asks.get(proposal.ask).ok_or(Rejection::AskGone)?;
        // An app that has moved keeps its reservations while it waits to be activated again.
        let fulfils = || proposal.gives_up == proposal.node.slot && proposal.gives_up != NONE;
        require(self.apps[ask.row.app].row.activated || fulfils(), Rejection::AskGone)?;
        let is_held = proposal.gives_up == NONE || self.nodes[proposal.gives_up].reserved_for == proposal.ask.slot;
        require(is_held, Rejection::AlreadyReleased)?;
        match proposal.action {
            Action::Allocate | Action::Reserve => self.accept_placement(ask, proposal),
            Action::AwaitLocality | Action::AwaitLoan => {
                require(self.delay_of(ask, proposal.action).is_some(), Rejection::AskGone)
            }
            Action::Start | Action::Gather | Action::Member => Err(Rejection::PartOfGang),
        }
    }

    #[inline(always)]
    fn accept_placement(&self, ask: &AskRecord<N>, proposal: &Proposal) -> Result<(), Rejection> {
        let (slot, trades) = (proposal.node.slot, proposal.gives_up != NONE);
        let node = self.nodes.get(proposal.node).filter(|node| node.schedulable).ok_or(Rejection::NodeGone)?;
        require((node.reserved_for == NONE && !node.is_kept) || proposal.gives_up == slot, Rejection::NodeReserved)?;
        let partition = &self.partitions[node.partition as usize];
        let usage = if node.partition == ask.row.partition {
            &partition.usage
        } else {
            let may_borrow = ask.row.patience.loan != Loan::Never && proposal.action == Action::Allocate;
            partition.lent.as_deref().filter(|_| may_borrow).ok_or(Rejection::WrongPartition)?
        };
        if proposal.action == Action::Allocate {
            require(ask.size.fits(node.free), Rejection::NodeFull)?;
        } else {
            require(ask.size.fits(self.topology.sites[slot as usize].capacity), Rejection::NodeFull)?;
            require(ask.row.reserved - u32::from(trades) < ask.row.count, Rejection::EnoughReserved)?;
        }
        self.accept_site(ask, slot)?;
        require(ask.needs.as_ref().is_none_or(|needs| needs.gang.is_none()), Rejection::PartOfGang)?;
        let is_permitted = match &ask.places {
            Some(places) => places.permits(proposal.claim, self.topology.address(slot), &self.topology),
            None => proposal.claim.locality == Locality::Any,
        };
        require(is_permitted, Rejection::WrongLocality)?;
        // A reservation passed the limits when it was made, and is charged already.
        if trades && self.nodes[proposal.gives_up].partition == node.partition {
            return Ok(());
        }
        require(usage.exceeded_user_limit(ask.user).is_none(), Rejection::UserLimit)?;
        require(usage.fits_maximums(ask.leaf, ask.size), Rejection::QueueLimit)
    }

    /// What bars an ask from a node, whatever runs there.
    #[inline(always)]
    pub(super) fn accept_site(&self, ask: &AskRecord<N>, node: u32) -> Result<(), Rejection> {
        if let Some(blacklist) = self.apps[ask.row.app].blacklist() {
            require(!blacklist.bars(self.topology.address(node)), Rejection::Blacklisted)?;
        }
        require(ask.needs.as_ref().is_none_or(|own| own.are_met_by(node, &self.topology)), Rejection::WrongAttributes)
    }

    /// Returns the container or reservation that it makes or grows.
    #[inline(always)]
    pub(crate) fn apply(&mut self, proposal: &Proposal) -> Option<Key> {
        if proposal.gives_up != NONE {
            let is_fulfilled = proposal.gives_up == proposal.node.slot;
            self.unreserve(
                proposal.gives_up,
                if is_fulfilled { UnreserveCause::Fulfilled } else { UnreserveCause::Traded },
            );
        }
        match proposal.action {
            Action::Allocate => return Some(self.place(proposal, None)),
            Action::Reserve => return Some(self.reserve(proposal)),
            Action::AwaitLocality | Action::AwaitLoan => self.start_timer(proposal.ask, proposal.action),
            Action::Start | Action::Gather | Action::Member => unreachable!("accept rejects a part of a gang"),
        }
        None
    }

    /// `gang` is the number of the gang that it is a member of.
    #[inline(always)]
    pub(super) fn place(&mut self, proposal: &Proposal, gang: Option<u32>) -> Key {
        let (slot, node) = (proposal.ask.slot, proposal.node.slot);
        let AskRecord { size, row, grows, branch, .. } = self.asks[slot];
        if row.reserved == row.count {
            self.unreserve(self.last_reserved_node(slot), UnreserveCause::Needless);
        }
        self.charge_placement(proposal);
        self.add_room(node, -size);
        self.apps[row.app].row.grant(size.memory_mb());
        self.pending[branch as usize] -= 1;
        self.asks[slot].row.count -= 1;
        let container = if grows == NONE { self.grant(proposal, gang) } else { self.change_size(grows, size) };
        if row.count == 1 {
            let (name, places) = (self.asks[slot].name, self.remove_ask(slot));
            self.keep_dormant(row.app, name, places.filter(|_| grows == NONE));
        }
        container
    }

    /// What a container and a reservation both do to the accounts and to the ask's delays.
    #[inline(always)]
    pub(super) fn charge_placement(&mut self, proposal: &Proposal) {
        let (ask, partition) = (&mut self.asks[proposal.ask.slot], self.nodes[proposal.node.slot].partition);
        self.partitions[partition as usize].charge(ask.user, ask.size);
        ask.row.patience.note_placed(
            &self.config.locality_delay,
            proposal.claim.locality,
            partition != ask.row.partition,
        );
        self.changed.booked_nodes.insert(proposal.node.slot);
        self.changed.booked_asks.insert(proposal.ask.slot);
    }

    /// Makes the container, uses up its rows or its task, and tells the app.
    #[inline(always)]
    fn grant(&mut self, proposal: &Proposal, gang: Option<u32>) -> Key {
        let (slot, node) = (proposal.ask.slot, proposal.node.slot);
        let ask = &mut self.asks[slot];
        let app = ask.row.app;
        let (collects, mut receipt) = (self.apps[app].session().is_some(), None);
        let task = ask.places.as_mut().and_then(|places| {
            receipt = collects.then(|| Box::new(places.receipt(proposal.claim)));
            places.take(proposal.claim)
        });
        let container = self.record_container(node, slot);
        let tag = gang.map(|gang| (Tag::Gang, gang)).or(task.map(|task| (Tag::Task, task.0)));
        let grant = self.describe(proposal, container, tag);
        // `push` would build it on the stack first, and reading that back waits for every store before it.
        self.outbox.records.extend(std::iter::once_with(|| Record::Granted(grant)));
        if collects {
            self.await_collection(slot, grant, receipt);
        }
        if self.apps[app].awaits_master() {
            self.apps[app].master_container = container.slot;
        }
        container
    }

    #[inline(always)]
    pub(super) fn describe(&self, proposal: &Proposal, id: Key, tag: Option<(Tag, u32)>) -> Grant {
        let ask = &self.asks[proposal.ask.slot];
        let (app, (tag, number)) = (&self.apps[ask.row.app], tag.unwrap_or((Tag::None, 0)));
        Grant {
            id: self.own_id(id),
            app: app.id,
            node: self.nodes[proposal.node.slot].id,
            request_id: ask.name.request_id,
            size: ask.row.size,
            priority: ask.name.priority,
            number,
            tag,
            is_master: app.awaits_master(),
            locality: proposal.claim.locality,
            is_reservation: proposal.action == Action::Reserve,
        }
    }

    /// Publishes a proposal's rows to every planner. For one that is not committed, that undoes it in its own.
    pub fn touch(&mut self, proposal: &Proposal) {
        for node in [proposal.node.slot, proposal.gives_up].into_iter().filter(|&node| node != NONE) {
            self.changed.nodes.insert(node);
        }
        self.changed.asks.insert(proposal.ask.slot);
    }
}

#[inline(always)]
pub(super) fn require(holds: bool, otherwise: Rejection) -> Result<(), Rejection> {
    if holds { Ok(()) } else { Err(otherwise) }
}

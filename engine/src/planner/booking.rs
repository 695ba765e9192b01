//! Makes a planner's own proposal true in its copy, just as the committer will in the ledger.

use super::Planner;
use super::pool::Pool;
use crate::places::Claim;
use crate::rules::{Loan, Vector};
use crate::snapshot::{Action, NONE, Proposal};

/// Whom a proposal is for. An offer knows all this, and looking it up again would be the longest wait in a booking.
#[derive(Clone, Copy, Default)]
pub struct Subject<const N: usize> {
    pub size: Vector<N>,
    pub ask: u32,
    pub app: u32,
    pub user: u32,
    pub leaf: u32,
}

/// What a proposal has changed, for the pools to follow.
pub struct Booking<const N: usize> {
    pub subject: Subject<N>,
    /// The partition that the size is charged to, if any.
    pub partition: Option<u8>,
    /// Whether the app's first ask, or the way that it is served, may have changed.
    pub refiles: bool,
    pub stops_asking: bool,
}

impl<const N: usize> Planner<N> {
    /// Books the view's proposal.
    #[inline(always)]
    pub(super) fn book(&mut self) {
        let (subject, Proposal { action, claim: Claim { locality, .. }, gives_up, .. }) =
            (self.view.subject, self.view.proposal);
        if gives_up != NONE {
            self.book_unreserve(&subject, gives_up);
        }
        let (view, mut partition) = (&mut self.view, None);
        let (ask, node) = (&mut view.asks[subject.ask as usize], view.proposal.node.slot);
        match action {
            Action::Allocate | Action::Reserve => {
                let of_node = *partition.insert(view.nodes[node as usize].partition);
                ask.patience.note_placed(&view.config.locality_delay, locality, of_node != ask.partition);
                if action == Action::Allocate {
                    view.allocate(of_node);
                } else {
                    view.reserve(subject.ask, node);
                    self.pools.iter_mut().for_each(Pool::note_reservation);
                }
            }
            Action::AwaitLocality => ask.patience.is_waiting = true,
            Action::AwaitLoan => ask.patience.loan = Loan::Awaited,
            Action::Start | Action::Gather | Action::Member => unreachable!("a gang is booked whole"),
        }
        let is_spent = view.asks[subject.ask as usize].count == 0;
        let refiles = is_spent || gives_up != NONE || !view.config.continue_looking;
        let booking =
            Booking { subject, partition, refiles, stops_asking: is_spent && view.pass_spent_asks(subject.app) };
        self.pools.iter_mut().for_each(|pool| pool.follow(&self.view, &booking));
        if gives_up != NONE {
            self.wake_pools();
        }
    }

    /// Books the members of the view's subject.
    pub(super) fn book_gang(&mut self, members: &[Proposal], partition: u8) {
        let (subject, view) = (self.view.subject, &mut self.view);
        for member in members {
            view.proposal = *member;
            view.allocate(partition);
        }
        view.note_gang_started(subject.ask, members[0].node.slot);
        let stops_asking = view.asks[subject.ask as usize].count == 0 && view.pass_spent_asks(subject.app);
        let subject = Subject { size: subject.size.times(members.len() as u32), ..subject };
        let booking = Booking { subject, partition: Some(partition), refiles: true, stops_asking };
        self.pools.iter_mut().for_each(|pool| pool.follow(&self.view, &booking));
    }

    #[inline(never)]
    fn book_unreserve(&mut self, subject: &Subject<N>, node: u32) {
        self.view.unreserve(subject.ask, node);
        self.pools_of(self.view.nodes[node as usize].partition)
            .for_each(|pool| pool.credit(subject.user, subject.size));
    }
}

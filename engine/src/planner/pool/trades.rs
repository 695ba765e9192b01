//! Trading the reservations that no offer reaches, because a user or a queue is at its limit.

use super::Pool;
use super::decision::{AnyNode, Finder};
use crate::planner::closeness::FITS;
use crate::planner::view::{Query, View};
use crate::rules::{AppKey, QueueKey, app_key};
use crate::snapshot::{Action, AskRow};

#[derive(Default)]
pub struct Trades {
    /// Asks that may fit another node, the first in order last. A trade changes no account, so the order holds.
    agenda: Vec<([QueueKey; 2], AppKey, u32)>,
    /// The view's epoch, unless a reservation has been made since.
    drawn_up_in: Option<u64>,
}

impl Trades {
    pub fn forget(&mut self) {
        self.agenda.clear();
    }
}

impl<const N: usize> Pool<N> {
    pub fn note_reservation(&mut self) {
        self.trades.drawn_up_in = None;
    }

    #[inline(never)]
    pub fn propose_trade(&mut self, view: &mut View<N>) -> bool {
        if self.usage.lent || !view.config.continue_looking {
            return false;
        }
        loop {
            let Some(&(_, _, ask)) = self.trades.agenda.last() else {
                if self.trades.drawn_up_in.replace(view.epoch) == Some(view.epoch) {
                    return false;
                }
                self.draw_up_agenda(view);
                continue;
            };
            let row = view.asks[ask as usize];
            let spot = match row.has_places || row.has_brief || view.apps[row.app as usize].has_blacklist {
                _ if row.reserved == 0 => None,
                true => Query { ask, partition: self.partition, behind: &[] }.find(self, view, FITS),
                false => AnyNode { size: row.size }.find(self, view, FITS),
            };
            if spot.is_some() {
                view.propose(&self.subject(view, ask), Action::Allocate, spot, view.reservations.worst_of(ask).1);
                return true;
            }
            self.trades.agenda.pop();
        }
    }

    fn draw_up_agenda(&mut self, view: &mut View<N>) {
        if view.reservations.is_unused() || !view.has_open_node(self.partition) {
            return;
        }
        self.scratch.extend(view.reservations.holders(self.partition));
        while let Some(ask) = self.scratch.pop() {
            let AskRow { size, app, .. } = view.asks[ask as usize];
            // An app that has moved keeps its reservations while it waits to be activated again.
            if view.apps[app as usize].activated && (AnyNode { size }).find(self, view, FITS).is_some() {
                let app = &view.apps[app as usize];
                let leaf = self.usage.users[app.user as usize].leaf;
                let key =
                    app_key(self.leaves[leaf as usize].order, app.priority, app.arrival, app.used_mb, app.pending_mb);
                self.trades.agenda.push((self.queues.place_of(&self.usage, leaf), key, ask));
            }
        }
        self.trades.agenda.sort_unstable_by(|a, b| b.cmp(a));
    }
}

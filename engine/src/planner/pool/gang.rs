//! What a gang does with an offer: start, gather, hold up its leaf as one large container would, or pass.

use super::Pool;
use super::decision::{Decision, propose};
use crate::Gang;
use crate::places::Rest;
use crate::planner::booking::Subject;
use crate::planner::closeness::FITS;
use crate::planner::view::{Query, View};
use crate::rules::Vector;
use crate::snapshot::{Action, NONE};

impl<const N: usize> Pool<N> {
    /// For a gang whose user is within the limit. With [`Decision::Waits`] comes the headroom that the answer rests on.
    #[inline(never)]
    pub(super) fn decide_for_gang(
        &mut self,
        view: &mut View<N>,
        subject: &Subject<N>,
        gang: Gang,
        sure: Vector<N>,
    ) -> (Decision, Vector<N>) {
        let (&Subject { ask, leaf, size, .. }, passes) = (subject, (Decision::Waits(FITS), Vector::ZERO));
        let (query, total) = (Query { ask, partition: self.partition, behind: &[] }, size.times(gang.minimum));
        let (rest, gatherer) = (view.brief(ask).map_or(Rest::None, |own| own.rest), view.gatherer(self.partition));
        if rest == Rest::FromStarting || gatherer == Some(ask) {
            return passes;
        }
        let has_headroom = self.fits_headroom(leaf, sure, total);
        if has_headroom && view.find_members(query, gang) {
            return (propose(view, subject, Action::Start, None, NONE), total);
        }
        if view.divided || !self.usage.could_ever_take(leaf, total) || !view.could_hold(query) {
            return passes;
        }
        if rest == Rest::FromGathering {
            // The headroom may come back without any room being freed, when an ask that comes first is served.
            return (
                Decision::Waits(FITS),
                if !has_headroom && self.usage.fits_maximums(leaf, total) { Vector::VAST } else { Vector::ZERO },
            );
        }
        // Room that is withheld for an ask that comes first is not the gang's to gather.
        let is_withheld = !has_headroom && (self.usage.fits_maximums(leaf, total) || self.has_only_scraps(leaf));
        if gatherer.is_none() && !is_withheld && self.usage.binding_maximum(leaf, total).is_none() {
            view.find_nodes_to_keep(query);
            return (propose(view, subject, Action::Gather, None, NONE), total);
        }
        (if has_headroom { Decision::Waits(FITS) } else { Decision::Barrier }, total)
    }

    /// Proposes the start of the gang that gathers here, if it fits by now. No order has a say.
    pub fn propose_gathered(&mut self, view: &mut View<N>) -> bool {
        let Some(ask) = view.gatherer(self.partition).filter(|_| !self.usage.lent) else { return false };
        let (subject, query) = (self.subject(view, ask), Query { ask, partition: self.partition, behind: &[] });
        let starts = self.usage.fits_maximums(subject.leaf, Vector::ZERO)
            && view.gang_of(ask).is_some_and(|gang| view.find_members(query, gang));
        if starts {
            view.propose(&subject, Action::Start, None, NONE);
        }
        starts
    }
}

//! An offer to an app that is particular about its nodes, or that must wait before it borrows.
//!
//! Such an app may have several asks tried: a later one gets the nodes on which all earlier ones refuse to relax.

use smallvec::SmallVec;

use super::Pool;
use super::decision::{Decision, Finder, propose};
use crate::Locality;
use crate::planner::booking::Subject;
use crate::planner::closeness::{Closeness, FITS};
use crate::planner::view::{Query, Spot, View};
use crate::rules::{Loan, Vector};
use crate::snapshot::{Action, NONE, entry};

/// The app's leading strict asks that have found no node, so that each offer need not try them all again.
#[derive(Clone, Copy, Default)]
pub struct Resumption<const N: usize> {
    epoch: u64,
    next_ask: u32,
    largest: Vector<N>,
}

impl<const N: usize> Finder<N> for Query<'_> {
    fn find(&mut self, pool: &mut Pool<N>, view: &mut View<N>, closeness: Closeness) -> Option<Spot> {
        let size = view.asks[self.ask as usize].size;
        if pool.demand.sizes.ceiling(size) < closeness { None } else { view.find_for(*self, closeness) }
    }

    fn find_closest(&mut self, pool: &mut Pool<N>, view: &mut View<N>, floor: Closeness) -> Option<Spot> {
        // Each search walks the ask's places, and usually not even the widest finds anything.
        let widest = (floor < FITS).then(|| self.find(pool, view, floor))??;
        let as_near = |spot: &Spot| spot.claim.locality <= widest.claim.locality;
        (floor + 1..FITS).rev().find_map(|closeness| self.find(pool, view, closeness).filter(as_near)).or(Some(widest))
    }
}

impl<const N: usize> Pool<N> {
    /// With [`Decision::Waits`], it has parked the app, unless the round is divided.
    #[inline(never)]
    pub(super) fn offer_to_choosy(&mut self, view: &mut View<N>, sure: Vector<N>, first: &Subject<N>) -> Decision {
        let Subject { app, leaf, .. } = *first;
        let resumption = self.resumptions.get(app as usize).copied();
        let (mut next, mut largest) = resumption
            .filter(|known| known.epoch == view.epoch && self.fits_headroom(leaf, sure, known.largest))
            .map_or((first.ask, Vector::ZERO), |known| (known.next_ask, known.largest));
        let mut behind: SmallVec<[u32; 4]> = SmallVec::new();
        while let Some(ask) = { view.asks_from(next, self.serves).next() } {
            if behind.is_empty() && ask != first.ask {
                *entry(&mut self.resumptions, app) = Resumption { epoch: view.epoch, next_ask: ask, largest };
            }
            let (row, subject) =
                (view.asks[ask as usize], if ask == first.ask { *first } else { self.subject(view, ask) });
            let size = subject.size;
            next = row.next;
            if self.usage.lent && row.patience.loan == Loan::Never {
                continue;
            }
            if let Some(gang) = view.gang_of(ask) {
                let waits = (Decision::Waits(FITS), Vector::ZERO);
                match if behind.is_empty() { self.decide_for_gang(view, &subject, gang, sure) } else { waits } {
                    (Decision::Waits(_), headroom) => largest = largest.each_max(headroom),
                    (decision, _) => return decision,
                }
                break;
            }
            let has_headroom = self.fits_headroom(leaf, sure, size);
            let query = Query { ask, partition: self.partition, behind: &behind };
            let awaits_loan = self.usage.lent && row.patience.loan != Loan::Granted;
            let decision = match row.patience.loan {
                Loan::NotAsked if awaits_loan && has_headroom => propose(view, &subject, Action::AwaitLoan, None, NONE),
                _ if awaits_loan && has_headroom => Decision::Waits(FITS),
                _ => self.decide(view, &subject, has_headroom, query),
            };
            match decision {
                Decision::Waits(_) => {}
                // Only offers of a few nodes get this far, and those cannot hold up a whole leaf.
                Decision::Barrier if !behind.is_empty() => {
                    largest = Vector::VAST;
                    break;
                }
                _ => return decision,
            }
            // One that is short of headroom must be asked again whenever the leaf is.
            largest = largest.each_max(if has_headroom { size } else { Vector::VAST });
            if awaits_loan {
                break;
            }
            let keeps_to_reservations = row.reserved == row.count && !view.config.continue_looking;
            let has_a_level_to_open = view.thresholds(ask).and_then(|all| all.next(row.patience.missed)).is_some();
            if has_a_level_to_open && !row.patience.is_waiting && !keeps_to_reservations {
                return propose(view, &subject, Action::AwaitLocality, None, NONE);
            }
            match view.places(ask).map(|places| &places.table) {
                table if keeps_to_reservations || table.is_some_and(|table| table.widest != Locality::Any) => {}
                Some(table) if table.has_strict_rows => behind.push(ask),
                _ => break,
            }
        }
        if !view.divided {
            self.park(leaf, app, largest, view.minimum);
        }
        Decision::Waits(0)
    }
}

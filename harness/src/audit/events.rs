//! The events that no command has caused: placements, and the ends of reservations and gatherings.

use heddle_engine::{AppId, ContainerId, Event, GangId, Locality, ReleaseCause, UnreserveCause};

use super::asks::AskKey;
use super::limits::Scope;
use super::placements::{Charge, Placement};
use super::{Auditor, Violation};

impl Auditor {
    /// A gang that has begun to start, or to be killed, must go on with this event.
    pub(super) fn check_gangs_go_on(&self, event: &Event) -> Result<(), Violation> {
        let is_member = matches!(event, Event::Allocated(member) if member.gang.is_some());
        if let Some(start) = self.starting.as_ref().filter(|_| !is_member) {
            return Err(start.violation());
        }
        if let Some((app, _)) = self.gathered.filter(|_| !is_member) {
            return Err(Violation::WrongGathering(app));
        }
        // The end of a member may end its increase, or renew its ask, and so end what those had kept.
        let may_follow = match *event {
            Event::Released { container, cause: ReleaseCause::Preempted, .. } => self.doomed.contains(&container),
            Event::Unreserved { cause, .. } | Event::GatheringEnded { cause, .. } => cause == UnreserveCause::Dropped,
            _ => false,
        };
        self.doomed.first().filter(|_| !may_follow).map_or(Ok(()), |&spared| Err(Violation::GangKilledInPart(spared)))
    }

    pub(super) fn killed(&mut self, container: ContainerId, app: AppId) -> Result<(), Violation> {
        self.note_own_change()?;
        let goes_with_its_gang = self.doomed.remove(&container);
        if !goes_with_its_gang {
            self.doomed.extend(self.books.rest_of_gang(container));
        }
        self.books.kill(container, app, goes_with_its_gang, &mut self.expected)
    }

    pub(super) fn gathering(&mut self, gathering: &heddle_engine::Gathering) -> Result<(), Violation> {
        self.check_between_batches()?;
        let (app, ask) = (gathering.app, AskKey::Containers(gathering.priority, gathering.request_id));
        let partition = self.books.check_gathering(app, ask, &gathering.nodes).filter(|_| !self.books.held);
        let (partition, wrong) = (partition.ok_or(Violation::WrongGathering(app))?, Violation::WrongGathering(app));
        // What was planned before the last command may have been overtaken.
        let is_current = !self.overlapped;
        if self.checks_order_now() {
            self.books.check_turn((app, ask), Scope { partition, lent: false }).map_err(|_| wrong.clone())?;
        }
        self.books.gather(partition, app, ask, gathering.nodes.clone());
        if !is_current || self.books.are_enough(app, ask) { Ok(()) } else { Err(wrong) }
    }

    pub(super) fn gathering_ended(&mut self, app: AppId, ask: AskKey, cause: UnreserveCause) -> Result<(), Violation> {
        match cause {
            UnreserveCause::Dropped => {
                self.reported.dispersed.push((app, ask));
                return Ok(());
            }
            UnreserveCause::Fulfilled => {
                self.check_between_batches()?;
                self.gathered = Some((app, ask));
            }
            _ => self.note_own_change()?,
        }
        let partition = self.books.gathering_of(app, ask).ok_or(Violation::WrongGathering(app))?;
        self.books.end_gathering(partition, cause);
        Ok(())
    }

    pub(super) fn unreserved(&mut self, id: ContainerId, app: AppId, cause: UnreserveCause) -> Result<(), Violation> {
        if cause == UnreserveCause::Dropped || self.announced.is_some() {
            self.reported.unreserved.push((id, app));
            return Ok(());
        }
        if cause == UnreserveCause::Preempted {
            self.note_own_change()?;
            return self.books.take_reservation(id, app);
        }
        self.check_between_batches()?;
        let reservation =
            self.books.unreserve(id).filter(|held| held.app == app).ok_or(Violation::WrongReservation(id))?;
        let ask = &self.books.apps[&app].asks[&reservation.ask];
        let is_needless = || {
            ask.reservations.len() as u32 + 1 == ask.count
                || !self.books.allows(app, ask, Locality::Any, reservation.node)
        };
        let is_right = match cause {
            UnreserveCause::Needless => is_needless(),
            UnreserveCause::Traded if !self.books.config.continue_looking || !self.books.apps[&app].activated => false,
            _ => self.given_up.replace((id, reservation, cause == UnreserveCause::Fulfilled)).is_none(),
        };
        if is_right { Ok(()) } else { Err(Violation::WrongReservation(id)) }
    }

    pub(super) fn placed(&mut self, placement: &Placement) -> Result<(), Violation> {
        self.check_between_batches()?;
        if self.books.held {
            return Err(Violation::PlacedWhileHeld(placement.id));
        }
        if let Some(gang) = placement.gang {
            return self.member_placed(placement, gang);
        }
        let given_up = self.given_up.take();
        if let Some((id, held, is_fulfilled)) = given_up
            && (held.app, held.ask, held.node == placement.node) != (placement.app, placement.ask, is_fulfilled)
        {
            return Err(Violation::WrongReservation(id));
        }
        let partition = |node| self.books.nodes.get(&node).map(|node| node.partition);
        let charge = match given_up {
            Some((.., true)) => Charge::Fulfils,
            Some((_, held, _)) if partition(held.node) == partition(placement.node) => Charge::Paid,
            _ => Charge::New,
        };
        let scope = self.books.check_placement(placement, charge)?;
        if self.checks_order_now() && given_up.is_none() {
            self.books.check_order(placement, scope).map_err(|next| Violation::OutOfOrder(placement.id, next))?;
        }
        self.books.book(placement);
        Ok(())
    }

    fn member_placed(&mut self, member: &Placement, gang: GangId) -> Result<(), Violation> {
        let start = match self.starting.take() {
            Some(start) => start,
            None => {
                let gathered = self.gathered.take();
                if let Some((app, _)) = gathered.filter(|&own| own != (member.app, member.ask)) {
                    return Err(Violation::WrongGathering(app));
                }
                let start = self.books.check_start(member, gang, gathered.is_some())?;
                let scope = Scope { partition: self.books.apps[&member.app].asks[&member.ask].partition, lent: false };
                if self.checks_order_now() && gathered.is_none() {
                    self.books
                        .check_turn((member.app, member.ask), scope)
                        .map_err(|next| Violation::OutOfOrder(member.id, next))?;
                }
                start
            }
        };
        self.starting = self.books.book_member(start, member)?;
        Ok(())
    }

    /// Counts a placement against the grace.
    fn checks_order_now(&mut self) -> bool {
        let is_graced = self.grace_left > 0;
        self.grace_left -= u64::from(is_graced);
        self.order_grace.is_some() && !is_graced
    }
}

//! What an allocate call and an outside commit request should do to the books.

use foldhash::{HashMap, HashSet};
use heddle_engine::{
    self as engine, Allocate, AppId, CommitRequest, Container, ContainerId, Reply, Resize, Resource, Ticket,
};

use super::asks::{Ask, AskKey, Places};
use super::books::{Books, Placed};
use super::placements::{Charge, Placement};
use super::{Effects, Violation};

#[derive(Default)]
pub struct Session {
    last_reply: Option<Reply>,
    /// The place of a call whose reply waits, and what that must have.
    open_call: Option<((Ticket, usize), Due)>,
    granted: usize,
    /// Each with its turn, and the ask that would want it again.
    uncollected: HashMap<ContainerId, (usize, AskKey, Ask)>,
}

/// A reply's response id, and its number of errors.
type Due = (u32, usize);

impl Session {
    pub fn await_collection(&mut self, id: ContainerId, key: AskKey, ask: Ask) {
        self.granted += 1;
        self.uncollected.insert(id, (self.granted, key, ask));
    }
}

impl Books {
    /// Returns `None` for a call that is invalid, and otherwise whether `reply` is right.
    pub(super) fn allocate(&mut self, call: &Allocate, reply: &Reply, effects: &mut Effects) -> Option<bool> {
        let app = self.apps.get_mut(&call.app).filter(|app| !app.awaits_master())?;
        let last = app.session.get_or_insert_default().last_reply.as_ref();
        if call.response_id != last.map_or(0, |last| last.response_id) {
            return last.filter(|last| last.response_id - 1 == call.response_id).map(|last| last == reply);
        }
        let due = self.carry_out(call, effects)?;
        self.collect(call.app, due, reply)
    }

    pub(super) fn open_call(&mut self, call: &Allocate, place: (Ticket, usize), effects: &mut Effects) -> Option<bool> {
        let session = self.apps.get_mut(&call.app).filter(|app| !app.awaits_master())?.session.get_or_insert_default();
        (session.last_reply.as_ref().map_or(0, |last| last.response_id) == call.response_id).then_some(())?;
        let due = self.carry_out(call, effects)?;
        self.app_mut(call.app).session.as_mut()?.open_call = Some((place, due));
        Some(self.open_calls.insert(place, call.app).is_none())
    }

    /// With no reply, it was refused, as it must be once its attempt has ended.
    pub fn close_call(&mut self, place: (Ticket, usize), reply: Option<&Reply>) -> Result<(), Violation> {
        let wrong = Violation::WrongAnswer(place.0, place.1);
        let app = self.open_calls.remove(&place).ok_or(wrong.clone())?;
        let session = self.apps.get_mut(&app).and_then(|app| app.session.as_mut());
        let is_right = match (session.and_then(|own| own.open_call.take_if(|(own, _)| *own == place)), reply) {
            (Some((_, due)), Some(reply)) => self.collect(app, due, reply) == Some(true),
            (open, reply) => open.is_none() && reply.is_none(),
        };
        if is_right { Ok(()) } else { Err(wrong) }
    }

    fn carry_out(&mut self, call: &Allocate, effects: &mut Effects) -> Option<Due> {
        self.apps[&call.app].session.as_ref()?.open_call.is_none().then_some(())?;
        let mut resized = HashSet::default();
        for request in &call.resize {
            if !resized.contains(&request.container) && self.resize(call.app, request, effects).is_some() {
                resized.insert(request.container);
            }
        }
        for &id in &call.release {
            let is_foreign = self.containers.get(&id).is_some_and(|placed| placed.app != call.app);
            if is_foreign || self.reservations.contains_key(&id) || self.end_container(id, false, effects).is_some() {
                return None;
            }
        }
        for ask in &call.asks {
            self.change_ask(call.app, self.corrected(call.app, ask).as_ref().unwrap_or(ask), effects)?;
        }
        let app = self.app_mut(call.app);
        let may_change =
            !app.blacklist.is_empty() || call.blacklist_add.iter().any(|name| !call.blacklist_remove.contains(name));
        if may_change && !(call.blacklist_add.is_empty() && call.blacklist_remove.is_empty()) {
            app.blacklist.extend(call.blacklist_add.iter().cloned());
            call.blacklist_remove.iter().for_each(|name| _ = app.blacklist.remove(name));
            self.review_asks(call.app, effects);
        }
        self.follow_cluster_size(effects);
        Some((call.response_id + 1, call.resize.len() - resized.len()))
    }

    fn collect(&mut self, app: AppId, due: Due, reply: &Reply) -> Option<bool> {
        let session = self.app_mut(app).session.as_mut()?;
        let mut new: Vec<_> = session.uncollected.drain().map(|(id, (turn, ..))| (turn, id)).collect();
        new.sort_unstable();
        session.last_reply = Some(reply.clone());
        let collects_all = reply.allocated.iter().map(|container| container.id).eq(new.iter().map(|&(_, id)| id));
        Some(collects_all && (reply.response_id, reply.errors.len()) == due)
    }

    /// The ask less the containers that are on their way to its app, if the settings call for that.
    fn corrected(&self, id: AppId, ask: &engine::Ask) -> Option<engine::Ask> {
        let (app, mut ask) = (&self.apps[&id], self.config.correct_asks.then(|| ask.clone())?);
        let own = (AskKey::Containers(ask.priority, ask.request_id), self.size_of(app.leaf, &ask)?);
        let coming = app.session.as_ref()?.uncollected.values().filter(|(_, key, again)| (*key, again.size) == own);
        let (coming, engine::Want::Counted { count, rows, .. }) = (coming.count() as u32, &mut ask.want) else {
            return None;
        };
        let counts = count.iter_mut().chain(rows.iter_mut().map(|row| &mut row.count));
        counts.for_each(|count| *count = count.saturating_sub(coming));
        // Its members are the first to come.
        ask.gang.take_if(|gang| coming >= gang.minimum);
        ask.gang.iter_mut().for_each(|gang| gang.minimum -= coming);
        Some(ask)
    }

    /// Returns `None` for a request that is invalid.
    fn resize(&mut self, app: AppId, request: &Resize, effects: &mut Effects) -> Option<()> {
        let (id, notes) = (request.container, self.notes.get(&request.container).copied().unwrap_or_default());
        let placed = self.containers.get(&id).filter(|placed| placed.app == app && notes.version == request.version)?;
        let size = self.rounded(self.apps[&app].leaf, &request.size, false)?;
        let change = size - self.sizes[placed.size];
        let (decrease, increase) = (self.math.each(|i| change[i].min(0)), self.math.each(|i| change[i].max(0)));
        self.cancel_increase(id, effects);
        if decrease != Resource::ZERO || increase == Resource::ZERO {
            self.resize_container(id, decrease);
            let shrunk = size - increase;
            effects.resized.push((id, shrunk.memory_mb(), shrunk.vcores()));
        }
        if increase != Resource::ZERO {
            self.ask_for_increase(id, increase, effects);
        }
        Some(())
    }

    /// Returns the size that was wanted.
    pub(super) fn cancel_increase(&mut self, id: ContainerId, effects: &mut Effects) -> Option<Resource> {
        let (key, app) = (self.notes.get_mut(&id)?.increase.take()?, self.containers[&id].app);
        let size = self.apps[&app].asks[&key].size;
        self.remove_ask(app, key, effects);
        Some(size)
    }

    pub(super) fn ask_for_increase(&mut self, id: ContainerId, size: Resource, effects: &mut Effects) {
        self.follow_cluster_size(effects);
        self.arrivals += 1;
        let (key, Placed { app, node, .. }) = (AskKey::Increase(self.arrivals, id), self.containers[&id]);
        let mut ask = Ask::new(size, self.partition_towards(app, node), 1);
        (ask.places, ask.may_borrow) = (Places::Pinned(node), ask.partition != self.nodes[&node].partition);
        self.notes.entry(id).or_default().increase = Some(key);
        self.put_ask(app, key, ask, effects);
    }

    pub(super) fn restore_uncollected(&mut self, app: AppId, id: ContainerId, effects: &mut Effects) {
        let record = self.app_mut(app);
        let Some((_, key, mut again)) = record.session.as_mut().and_then(|session| session.uncollected.remove(&id))
        else {
            return;
        };
        if let Some(mut ask) = record.asks.get(&key).cloned() {
            if ask.restore(again.places) {
                ask.restore_member(again.gang);
                self.put_ask(app, key, ask, effects);
            }
            return;
        }
        let gang = again.gang.take();
        // A container brings back only the rows that it used up.
        again.has_empty_rows = false;
        if let (Some(mut dormant), Places::Rows { .. }) = (record.dormant.remove(&key), &again.places) {
            dormant.restore(again.places);
            (again.places, again.has_empty_rows) = (dormant.places, dormant.has_empty_rows);
        }
        again.restore_member(gang);
        self.put_ask(app, key, Box::new(again), effects);
    }

    /// Carries out a request that the engine accepted, and that made `made`.
    pub(super) fn commit(
        &mut self,
        request: &CommitRequest,
        made: Option<&Container>,
        effects: &mut Effects,
    ) -> Result<(), Violation> {
        let is_live = |id: &&ContainerId| self.containers.contains_key(id) || self.reservations.contains_key(id);
        if let Some(&ended) = request.release.iter().find(|id| !is_live(id)) {
            return Err(Violation::WrongReservation(ended));
        }
        request.release.iter().for_each(|&id| self.drop_reservation(id, effects));
        let placement =
            request.placement.zip(made).map(|(wanted, made)| (wanted, self.placement_of(made, wanted.reserve)));
        if let Some((wanted, placement)) = &placement {
            let released: Vec<Placed> =
                request.release.iter().filter_map(|id| self.containers.get(id).copied()).collect();
            released
                .iter()
                .for_each(|placed| self.occupy(placed.app, placed.node, Resource::ZERO - self.sizes[placed.size]));
            self.check_outside(wanted, placement, effects)?;
            released.iter().for_each(|placed| self.occupy(placed.app, placed.node, self.sizes[placed.size]));
        }
        // The engine goes by the slots in the ids.
        let mut release = request.release.clone();
        release.sort_unstable_by_key(|&id| crate::container_map::slot(id));
        let orphans: Vec<_> = release.into_iter().filter_map(|id| self.end_container(id, true, effects)).collect();
        match placement {
            Some((wanted, placement)) if wanted.update_pending || wanted.reserve => {
                let ask = &self.apps[&placement.app].asks[&placement.ask];
                if let Some(&needless) = ask.reservations.get(ask.count as usize - 1).filter(|_| !wanted.reserve) {
                    self.drop_reservation(needless, effects);
                }
                self.book(&placement);
            }
            Some((_, placement)) => self.add_container(&placement, Some(*self.stand_in_for(&placement))),
            None => {}
        }
        orphans.into_iter().for_each(|app| self.restart(app, effects));
        Ok(())
    }

    /// Also ends the reservation that the placement fulfils.
    fn check_outside(
        &mut self,
        wanted: &engine::Placement,
        made: &Placement,
        effects: &mut Effects,
    ) -> Result<(), Violation> {
        if (made.app, made.node, made.ask)
            != (wanted.app, wanted.node, AskKey::Containers(wanted.priority, wanted.request_id))
        {
            return Err(Violation::NotAskedFor(made.id));
        }
        let node = self.nodes.get(&made.node).filter(|_| self.apps.contains_key(&made.app));
        let reservation = node.ok_or(Violation::NodeUnavailable(made.id))?.reservation;
        if !wanted.update_pending && !wanted.reserve {
            return self.check_against(made, &self.stand_in_for(made), Charge::New).map(drop);
        }
        let is_own = |id: &ContainerId| (self.reservations[id].app, self.reservations[id].ask) == (made.app, made.ask);
        let fulfilled = reservation.filter(is_own);
        fulfilled.into_iter().for_each(|id| self.drop_reservation(id, effects));
        self.check_placement(made, fulfilled.map_or(Charge::New, |_| Charge::Fulfils)).map(drop)
    }

    /// The ask that a placement which leaves demand alone would have answered.
    fn stand_in_for(&self, placement: &Placement) -> Box<Ask> {
        Ask::new(placement.size, self.partition_towards(placement.app, placement.node), 1)
    }
}

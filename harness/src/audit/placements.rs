//! Checking and booking new containers, reservations and increases.

use heddle_engine::{AppId, Container, ContainerId, GangId, Locality, NodeId, Resized, Resource, TaskId};

use super::asks::{Ask, AskKey};
use super::books::{Books, Placed, Reservation};
use super::limits::Scope;
use super::{Effects, Violation};

/// Any of the three, in the same terms.
#[derive(Clone, Copy)]
pub struct Placement {
    pub id: ContainerId,
    pub app: AppId,
    pub ask: AskKey,
    pub node: NodeId,
    pub size: Resource,
    pub locality: Locality,
    pub task: Option<TaskId>,
    pub gang: Option<GangId>,
    pub is_master: bool,
    pub reserves: bool,
}

/// Whether a placement has passed the limits already.
#[derive(Clone, Copy, PartialEq)]
pub enum Charge {
    New,
    /// With its gang, or as a reservation on another node of the partition.
    Paid,
    /// As a reservation on its own node, which a gang may have kept since.
    Fulfils,
}

impl Books {
    pub fn placement_of(&self, container: &Container, reserves: bool) -> Placement {
        let Container { id, app, node, size, locality, task, gang, is_master, .. } = *container;
        let increase = container.increases.and_then(|grown| self.notes.get(&grown)?.increase);
        let ask = increase.unwrap_or(AskKey::Containers(container.priority, container.request_id));
        Placement { id, app, ask, node, size, locality, task, gang, is_master, reserves }
    }

    /// `None` unless the container has grown.
    pub fn increase_of(&self, resized: &Resized) -> Option<Placement> {
        let Placed { app, node, size } = *self.containers.get(&resized.container)?;
        let (id, size) = (resized.container, resized.size - self.sizes[size]);
        let ask = self.notes.get(&id).and_then(|notes| notes.increase).unwrap_or(AskKey::Increase(0, id));
        let (locality, task, gang, is_master, reserves) = (Locality::Node, None, None, false, false);
        let placement = Placement { id, app, ask, node, size, locality, task, gang, is_master, reserves };
        (!self.math.fits(&size, &Resource::ZERO)).then_some(placement)
    }

    /// Checks a placement against its ask.
    pub fn check_placement(&self, placement: &Placement, charge: Charge) -> Result<Scope, Violation> {
        let ask = self.apps.get(&placement.app).and_then(|app| app.asks.get(&placement.ask));
        self.check_against(placement, ask.ok_or(Violation::NotAskedFor(placement.id))?, charge)
    }

    pub fn check_against(&self, placement: &Placement, ask: &Ask, charge: Charge) -> Result<Scope, Violation> {
        let (&Placement { id, size, reserves, .. }, math) = (placement, &self.math);
        let require =
            |holds: bool, violation: fn(ContainerId) -> Violation| if holds { Ok(()) } else { Err(violation(id)) };
        let is_increase = !reserves && matches!(placement.ask, AskKey::Increase(..));
        let is_known = self.containers.contains_key(&id) || self.reservations.contains_key(&id);
        require(is_increase || !is_known, Violation::PlacedTwice)?;
        let (app, is_charged) = (&self.apps[&placement.app], charge != Charge::New);
        // An app that has been moved may wait to be activated again, and keeps its reservations.
        require((app.activated || is_charged) && placement.is_master == app.awaits_master(), Violation::NotAskedFor)?;
        require(!reserves || ask.reservations.len() < ask.count as usize, Violation::NotAskedFor)?;
        require(ask.size == size, Violation::WrongSize)?;
        let node = self.nodes.get(&placement.node).filter(|node| node.schedulable && node.reservation.is_none());
        let node = node.filter(|node| !node.is_kept || charge == Charge::Fulfils);
        let node = node.ok_or(Violation::NodeUnavailable(id))?;
        require(ask.is_met_by(node), Violation::WrongAttributes)?;
        if ask.gang.is_some() != placement.gang.is_some() {
            return Err(Violation::PartialGang(placement.app));
        }
        require(math.fits(&size, if reserves { &node.capacity } else { &node.free }), Violation::NodeOverfull)?;
        let scope = Scope { partition: node.partition, lent: node.partition != ask.partition };
        let may_borrow = ask.may_borrow && self.partitions[node.partition].lends && !reserves;
        require(!scope.lent || may_borrow, Violation::WrongPartition)?;
        require(!app.bars(node), Violation::Blacklisted)?;
        let needs_task = !reserves && matches!(ask.places, super::asks::Places::Tasks { .. });
        let is_permitted = self.permits(ask, placement.locality, placement.task, placement.node);
        require(is_permitted && placement.task.is_some() == needs_task, Violation::WrongLocality)?;
        if is_charged {
            return Ok(scope);
        }
        match self.lineage(app.leaf).find(|&queue| !math.fits(&size, &self.under_maximum(queue, scope))) {
            Some(queue) => Err(Violation::QueueOverMaximum(id, self.tree[queue].path.to_string())),
            None => require(!self.is_over_user_limit(app, scope), Violation::UserOverLimit).map(|()| scope),
        }
    }

    /// Books a placement that has passed [`Books::check_placement`].
    pub fn book(&mut self, placement: &Placement) {
        let &Placement { id, app: owner, ask: key, node, size, .. } = placement;
        let app = self.apps.get_mut(&owner).expect("the placement was checked");
        let ask = app.asks.get_mut(&key).expect("the placement was checked");
        if placement.reserves {
            ask.reservations.push(id);
            self.reservations.insert(id, Reservation { app: owner, ask: key, node });
            self.node_mut(node).reservation = Some(id);
            return self.charge(owner, self.nodes[&node].partition, size);
        }
        let used = ask.take(placement.locality, placement.task, &self.nodes[&node]);
        let wanted_again =
            app.session.is_some().then(|| Ask { count: 1, reservations: Vec::new(), places: used, ..Ask::clone(ask) });
        if ask.count == 0 {
            let spent = ask.clone();
            self.put_ask(owner, key, spent, &mut Effects::default());
        }
        if let AskKey::Increase(..) = key {
            self.notes.entry(id).or_default().increase = None;
            self.resize_container(id, size);
        } else {
            self.add_container(placement, wanted_again);
        }
    }

    /// `wanted_again` is what comes back if the container ends before its app has collected it.
    pub fn add_container(&mut self, placement: &Placement, wanted_again: Option<Ask>) {
        let (&Placement { id, app, node, .. }, size) = (placement, self.size_index(placement.size));
        self.containers.insert(id, Placed { app, node, size });
        placement.gang.into_iter().for_each(|gang| self.gangs.insert(id, gang));
        self.occupy(app, node, placement.size);
        self.nodes.entry(node).and_modify(|node| node.containers.add(id, &self.containers));
        let app = self.apps.get_mut(&app).expect("the placement was checked");
        app.containers.add(id, &self.containers);
        app.master = app.master.or(placement.is_master.then_some(id));
        if let Some((session, ask)) = app.session.as_mut().zip(wanted_again) {
            session.await_collection(id, placement.ask, ask);
        }
    }

    pub fn resize_container(&mut self, id: ContainerId, change: Resource) {
        let placed = self.containers[&id];
        let size = self.size_index(self.sizes[placed.size] + change);
        self.containers.insert(id, Placed { size, ..placed });
        self.occupy(placed.app, placed.node, change);
        self.notes.entry(id).or_default().version += 1;
    }

    pub fn unreserve(&mut self, id: ContainerId) -> Option<Reservation> {
        let reservation = self.reservations.remove(&id)?;
        let ask = self.app_mut(reservation.app).asks.get_mut(&reservation.ask)?;
        ask.reservations.retain(|&held| held != id);
        let size = ask.size;
        self.node_mut(reservation.node).reservation = None;
        self.charge(reservation.app, self.nodes[&reservation.node].partition, Resource::ZERO - size);
        Some(reservation)
    }

    /// Ends a reservation as a command should.
    pub(super) fn drop_reservation(&mut self, id: ContainerId, effects: &mut Effects) {
        effects.unreserved.extend(self.unreserve(id).map(|reservation| (id, reservation.app)));
    }

    /// Ends a container, if it is live. Returns its app if it was that app's master.
    pub(super) fn end_container(&mut self, id: ContainerId, has_stopped: bool, effects: &mut Effects) -> Option<AppId> {
        let placed = self.containers.remove(&id)?;
        self.gangs.remove(&id);
        let (notes, size) = (self.notes.remove(&id).unwrap_or_default(), self.sizes[placed.size]);
        notes.increase.into_iter().for_each(|key| self.remove_ask(placed.app, key, effects));
        self.occupy(placed.app, placed.node, Resource::ZERO - size);
        if notes.launched && !has_stopped {
            self.node_mut(placed.node).free -= size;
            self.stopping.insert(id, placed);
        }
        effects.released.push((id, placed.app));
        self.restore_uncollected(placed.app, id, effects);
        self.app_mut(placed.app).master.take_if(|master| *master == id).map(|_| placed.app)
    }
}

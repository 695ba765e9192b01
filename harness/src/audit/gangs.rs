//! Gangs: that they start whole, what they may keep while they gather, and that they are killed whole.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use heddle_engine::{AppId, ContainerId, Gang, GangId, Locality, Name, NodeId, Resource, UnreserveCause};

use super::asks::{Ask, AskKey};
use super::books::{Books, Node};
use super::limits::Scope;
use super::placements::{Charge, Placement};
use super::{Effects, Violation};

pub struct Gathering {
    pub app: AppId,
    pub ask: AskKey,
    pub nodes: Vec<NodeId>,
    pub total: Resource,
}

/// A time in which an app's gangs do not gather.
#[derive(Clone, Copy)]
pub struct Rest {
    until: Duration,
    bars_starting: bool,
}

/// A gang whose first member has been placed.
pub struct Start {
    id: GangId,
    app: AppId,
    ask: AskKey,
    missing: u32,
    /// That of its first member, if it keeps to one.
    rack: Option<Name>,
}

impl Ask {
    /// What it needs at once.
    pub fn total(&self) -> Resource {
        Resource::from_fn(|i| self.size[i] * i64::from(self.gang.map_or(1, |gang| gang.minimum)))
    }

    /// Follows the return of an uncollected container, which was of this gang if of any.
    pub fn restore_member(&mut self, gang: Option<Gang>) {
        if let Some(mut gang) = gang {
            gang.minimum = self.gang.map_or(0, |waiting| waiting.minimum) + 1;
            (self.gang, self.keeps_to_partition, self.may_borrow) = (Some(gang), true, false);
        }
        if self.gang.is_some() {
            self.forget_rows();
        }
    }
}

impl Books {
    /// Whether the nodes that a gang may have, with the room that `room` gives them, hold all its members.
    fn holds(&self, app: AppId, ask: &Ask, room: impl Fn(NodeId, &Node) -> Option<Resource>) -> bool {
        let (Some(Gang { minimum, in_one_rack, .. }), mut by_rack) = (ask.gang, BTreeMap::<Option<&Name>, i64>::new())
        else {
            return false;
        };
        self.nodes.iter().any(|(&id, node)| {
            let may_have =
                node.schedulable && node.partition == ask.partition && self.allows(app, ask, Locality::Any, id);
            let Some(room) = room(id, node).filter(|room| may_have && self.math.fits(&ask.size, room)) else {
                return false;
            };
            let size = self.math.each(|i| ask.size[i]);
            let members = by_rack.entry(in_one_rack.then_some(&node.rack)).or_default();
            *members += (0..Resource::MAX_TYPES).filter_map(|i| room[i].checked_div(size[i])).min().unwrap_or(0);
            *members >= minimum.into()
        })
    }

    /// With `owns_kept`, on the nodes that are kept too.
    pub fn has_room_for_gang(&self, app: AppId, ask: &Ask, owns_kept: bool) -> bool {
        let is_open = |node: &Node| node.reservation.is_none() && self.math.fits(&self.math.minimum, &node.free);
        self.holds(app, ask, |_, node| (is_open(node) && (owns_kept || !node.is_kept)).then_some(node.free))
    }

    /// What a node has once all but the app's own master has ended.
    fn lasting_room(&self, app: AppId, id: NodeId) -> Resource {
        let master = self.apps[&app].master.map(|master| self.containers[&master]).filter(|master| master.node == id);
        self.nodes[&id].capacity - master.map_or(Resource::ZERO, |master| self.sizes[master.size])
    }

    pub fn could_ever_start(&self, app: AppId, ask: &Ask) -> bool {
        let maximum = |queue: usize| &self.queues[queue].accounts[ask.partition].maximum;
        self.lineage(self.apps[&app].leaf).all(|queue| self.math.fits(&ask.total(), maximum(queue)))
            && self.holds(app, ask, |id, _| Some(self.lasting_room(app, id)))
    }

    fn passes_maximum(&self, app: AppId, ask: &Ask, only_own: bool) -> bool {
        let (scope, total) = (Scope { partition: ask.partition, lent: false }, self.math.each(|i| ask.total()[i]));
        self.lineage(self.apps[&app].leaf).any(|queue| {
            let (maximum, room) =
                (self.queues[queue].accounts[ask.partition].maximum, self.under_maximum(queue, scope));
            let counts = |i: usize| !only_own || maximum[i] < self.total(scope)[i];
            !self.math.fits(&self.math.each(|i| if counts(i) { total[i] } else { room[i] }), &room)
        })
    }

    pub fn gathering_of(&self, app: AppId, ask: AskKey) -> Option<usize> {
        self.partitions
            .iter()
            .position(|own| own.gathering.as_ref().is_some_and(|own| (own.app, own.ask) == (app, ask)))
    }

    /// Breaks if an offer to the gang leads to a commit. Otherwise, goes on with whether it holds up its leaf.
    pub fn offer_to_gang(&self, app: AppId, key: AskKey, headroom: &Resource) -> ControlFlow<(), bool> {
        let ask = &self.apps[&app].asks[&key];
        let rest = self.apps[&app].rest.filter(|rest| self.now.is_none_or(|now| now < rest.until));
        let has_headroom = self.math.fits(&ask.total(), headroom);
        // With no clock to go by, a rest may be over or not, so it counts on nothing.
        if rest.is_some() && self.now.is_none() {
            return ControlFlow::Continue(!has_headroom);
        }
        if rest.is_some_and(|rest| rest.bars_starting) || self.gathering_of(app, key).is_some() {
            return ControlFlow::Continue(false);
        }
        if has_headroom && self.has_room_for_gang(app, ask, false) {
            return ControlFlow::Break(());
        }
        if rest.is_some() || !self.could_ever_start(app, ask) {
            return ControlFlow::Continue(false);
        }
        let has_only_scraps = self.math.fits(&self.math.down(*headroom), &Resource::ZERO);
        let is_withheld = !has_headroom && (has_only_scraps || !self.passes_maximum(app, ask, false));
        let is_its_turn = self.partitions[ask.partition].gathering.is_none();
        match is_its_turn && !is_withheld && !self.passes_maximum(app, ask, true) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(!has_headroom),
        }
    }

    /// The app of a partition's gathering, if its gang could start now.
    pub fn ripe_gathering(&self, partition: usize) -> Option<AppId> {
        let &Gathering { app, ask, .. } = self.partitions[partition].gathering.as_ref()?;
        let scope = Scope { partition, lent: false };
        let is_within = |queue: usize| self.math.fits(&Resource::ZERO, &self.under_maximum(queue, scope));
        (self.lineage(self.apps[&app].leaf).all(is_within)
            && self.has_room_for_gang(app, &self.apps[&app].asks[&ask], true))
        .then_some(app)
    }

    /// Checks a new gathering, and returns its partition.
    pub fn check_gathering(&self, app: AppId, key: AskKey, nodes: &[NodeId]) -> Option<usize> {
        let ask = self.apps.get(&app).filter(|own| own.activated)?.asks.get(&key).filter(|ask| ask.gang.is_some())?;
        let is_allowed = self.partitions[ask.partition].gathering.is_none()
            && !self.is_over_user_limit(&self.apps[&app], Scope { partition: ask.partition, lent: false })
            && !self.passes_maximum(app, ask, true);
        let may_have = |id: &NodeId| self.nodes.get(id).is_some_and(|node| node.partition == ask.partition);
        (is_allowed && nodes.iter().all(may_have)).then_some(ask.partition)
    }

    /// Whether a gang's nodes would hold it once they are empty.
    pub fn are_enough(&self, app: AppId, key: AskKey) -> bool {
        self.holds(app, &self.apps[&app].asks[&key], |id, node| node.is_kept.then(|| self.lasting_room(app, id)))
    }

    pub fn gather(&mut self, partition: usize, app: AppId, ask: AskKey, nodes: Vec<NodeId>) {
        let total = self.apps[&app].asks[&ask].total();
        nodes.iter().for_each(|&node| self.node_mut(node).is_kept = true);
        self.charge(app, partition, total);
        self.partitions[partition].gathering = Some(Gathering { app, ask, nodes, total });
    }

    pub fn end_gathering(&mut self, partition: usize, cause: UnreserveCause) -> Option<(AppId, AskKey)> {
        let Gathering { app, ask, nodes, total } = self.partitions[partition].gathering.take()?;
        nodes.into_iter().for_each(|node| self.node_mut(node).is_kept = false);
        self.charge(app, partition, Resource::ZERO - total);
        if matches!(cause, UnreserveCause::TimedOut | UnreserveCause::Preempted) {
            self.rest(app, self.config.gang_patience * (1 << self.apps[&app].timeouts.min(16)), false);
        }
        self.app_mut(app).timeouts += u32::from(cause == UnreserveCause::TimedOut);
        Some((app, ask))
    }

    /// Ends a partition's gathering as a command should.
    pub(super) fn drop_gathering(&mut self, partition: usize, effects: &mut Effects) {
        effects.dispersed.extend(self.end_gathering(partition, UnreserveCause::Dropped));
    }

    fn rest(&mut self, app: AppId, time: Duration, bars_starting: bool) {
        self.app_mut(app).rest = Some(Rest { until: self.now.unwrap_or_default().saturating_add(time), bars_starting });
    }

    /// Checks the limits for a whole gang, at its first member. `has_gathered`: whether it has passed its user's.
    pub fn check_start(&self, first: &Placement, id: GangId, has_gathered: bool) -> Result<Start, Violation> {
        let app = self.apps.get(&first.app).filter(|app| app.activated).ok_or(Violation::NotAskedFor(first.id))?;
        let ask = app.asks.get(&first.ask).ok_or(Violation::NotAskedFor(first.id))?;
        let gang = ask.gang.ok_or(Violation::PartialGang(first.app))?;
        let rack = self.nodes.get(&first.node).filter(|_| gang.in_one_rack).map(|node| node.rack.clone());
        if self.passes_maximum(first.app, ask, false) {
            return Err(Violation::QueueOverMaximum(first.id, self.tree[app.leaf].path.to_string()));
        }
        match !has_gathered && self.is_over_user_limit(app, Scope { partition: ask.partition, lent: false }) {
            true => Err(Violation::UserOverLimit(first.id)),
            false => Ok(Start { id, app: first.app, ask: first.ask, missing: gang.minimum, rack }),
        }
    }

    /// Checks and books a member. Returns the start, if it needs more.
    pub fn book_member(&mut self, mut start: Start, member: &Placement) -> Result<Option<Start>, Violation> {
        if (member.gang, member.app, member.ask) != (Some(start.id), start.app, start.ask) {
            return Err(start.violation());
        }
        if self.check_placement(member, Charge::Paid)?.lent {
            return Err(Violation::WrongPartition(member.id));
        }
        if start.rack.as_ref().is_some_and(|rack| *rack != self.nodes[&member.node].rack) {
            return Err(Violation::WrongAttributes(member.id));
        }
        self.book(member);
        start.missing -= 1;
        let app = self.app_mut(member.app);
        (app.timeouts, app.rest) = (0, app.rest.filter(|rest| !rest.bars_starting));
        if let Some(ask) = app.asks.get_mut(&member.ask).filter(|_| start.missing == 0) {
            (ask.gang, ask.rack) = (None, start.rack.take().or(ask.rack.take()));
        }
        Ok((start.missing > 0).then_some(start))
    }

    /// The others of a container's gang.
    pub fn rest_of_gang(&self, id: ContainerId) -> Vec<ContainerId> {
        let Some((gang, placed)) = self.gangs.get(&id).zip(self.containers.get(&id)) else { return Vec::new() };
        let others = self.apps[&placed.app].containers.0.iter().filter(|&&other| other != id);
        others.filter(|other| self.gangs.get(other) == Some(gang)).copied().collect()
    }

    pub fn rest_after_kill(&mut self, app: AppId) {
        self.rest(app, self.config.preemption.wait.max(self.config.preemption.interval), true);
    }
}

impl Start {
    pub fn violation(&self) -> Violation {
        Violation::PartialGang(self.app)
    }
}

//! Accept, then apply, for a gang: all its members in one commit request. And who belongs to which.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;

use super::Ledger;
use super::commit::require;
use crate::snapshot::{Action, Key, NONE, Proposal, entry};
use crate::{Gang, GangId, Rejection, UnreserveCause};

#[derive(Default)]
pub struct Gangs {
    /// By container slot, with the generation that it holds for. So the end of a container need not touch it.
    of_container: Vec<Option<(u32, GangId)>>,
    /// It wraps.
    started: u32,
    /// When the rests of apps end, by slot.
    pub rests: BTreeSet<(Duration, u32)>,
}

impl Gangs {
    #[inline]
    pub fn enrol(&mut self, container: Key, gang: GangId) {
        *entry(&mut self.of_container, container.slot) = Some((container.generation, gang));
    }

    #[inline]
    pub fn of(&self, container: Key) -> Option<GangId> {
        let &(generation, gang) = self.of_container.get(container.slot as usize)?.as_ref()?;
        (generation == container.generation).then_some(gang)
    }
}

/// By app, the containers of each of its gangs. It is filled as it is needed.
pub type Rosters = HashMap<u32, HashMap<GangId, Vec<Key>>>;

impl<const N: usize> Ledger<N> {
    /// The gang that an ask has yet to start.
    pub(super) fn gang_of(&self, ask: u32) -> Option<Gang> {
        self.asks[ask].needs.as_ref()?.gang
    }

    /// Carries out the proposals of one gang, or changes nothing.
    pub fn commit_gang(&mut self, group: &[Proposal]) -> Result<(), Rejection> {
        let (head, ask) = (&group[0], self.asks.get(group[0].ask).ok_or(Rejection::AskGone)?);
        let gang = self.gang_of(head.ask.slot).filter(|_| self.apps[ask.row.app].row.activated);
        let (gang, usage) = (gang.ok_or(Rejection::AskGone)?, &self.partitions[ask.row.partition as usize].usage);
        let (gathering, total) = (self.gathering_for(head.ask.slot), ask.size.times(gang.minimum));
        for proposal in group {
            let node = self.nodes.get(proposal.node).filter(|node| node.schedulable).ok_or(Rejection::NodeGone)?;
            require(node.partition == ask.row.partition, Rejection::WrongPartition)?;
            let is_taken = node.reserved_for != NONE || (node.is_kept && gathering.is_none());
            require(head.action == Action::Gather || !is_taken, Rejection::NodeReserved)?;
            self.accept_site(ask, proposal.node.slot)?;
            let rack = |proposal: &Proposal| self.topology.address(proposal.node.slot).rack;
            require(!gang.in_one_rack || rack(proposal) == rack(head), Rejection::WrongLocality)?;
        }
        // A gang that gathers has passed its user's limit, and is charged already.
        require(gathering.is_some() || usage.exceeded_user_limit(ask.user).is_none(), Rejection::UserLimit)?;
        if head.action == Action::Gather {
            require(self.partitions[ask.row.partition as usize].gathering.is_none(), Rejection::NodeReserved)?;
            require(usage.binding_maximum(ask.leaf, total).is_none(), Rejection::QueueLimit)?;
            self.start_gathering(head.ask.slot, group.iter().map(|proposal| proposal.node.slot).collect());
            return Ok(());
        }
        require(group.len() == gang.minimum as usize, Rejection::PartOfGang)?;
        let uncharged = total - gathering.map(|own| own.total).unwrap_or_default();
        require(usage.fits_maximums(ask.leaf, uncharged), Rejection::QueueLimit)?;
        require(self.has_room_for(group), Rejection::NodeFull)?;
        self.start_gang(group);
        Ok(())
    }

    /// It takes the room, as members may share a node, and gives it back.
    fn has_room_for(&mut self, group: &[Proposal]) -> bool {
        let (size, mut fits) = (self.asks[group[0].ask.slot].size, true);
        for proposal in group {
            let free = &mut self.nodes[proposal.node.slot].free;
            fits &= size.fits(*free);
            *free -= size;
        }
        group.iter().for_each(|proposal| self.nodes[proposal.node.slot].free += size);
        fits
    }

    fn start_gang(&mut self, group: &[Proposal]) {
        let (key, rack) = (group[0].ask, self.topology.address(group[0].node.slot).rack);
        if self.gathering_for(key.slot).is_some() {
            self.end_gathering(self.asks[key.slot].row.partition, UnreserveCause::Fulfilled);
            // Its planner has not booked it.
            group.iter().for_each(|proposal| self.touch(proposal));
        }
        if let Some(extras) = &mut self.apps[self.asks[key.slot].row.app].extras {
            (extras.gangs.timeouts, extras.gangs.shunned) = (0, None);
        }
        self.gangs.started = self.gangs.started.wrapping_add(1);
        let number = self.gangs.started;
        for proposal in group {
            let container = self.place(&Proposal { action: Action::Allocate, ..*proposal }, Some(number));
            self.gangs.enrol(container, GangId::of(self.epoch, number));
        }
        if self.asks.get(key).is_some() {
            let needs = &mut self.asks[key.slot].needs;
            *needs = needs.as_ref().map(|needs| needs.after_start(rack));
        }
    }

    /// A live container, with the others of its gang if it is in one.
    pub(super) fn with_its_gang(&self, container: Key, rosters: &mut Rosters) -> Vec<u32> {
        let (Some(gang), app) = (self.gangs.of(container), self.containers[container.slot].app) else {
            return vec![container.slot];
        };
        let roster = rosters.entry(app).or_insert_with(|| {
            let mut roster = HashMap::<_, Vec<_>>::default();
            for key in self.holdings_of(app).map(|slot| self.containers.key(slot)) {
                self.gangs.of(key).into_iter().for_each(|gang| roster.entry(gang).or_default().push(key));
            }
            roster
        });
        let is_live = |key: &&Key| self.containers.get(**key).is_some() && !self.is_stopping(key.slot);
        roster[&gang].iter().rev().filter(is_live).map(|key| key.slot).collect()
    }
}

impl GangId {
    pub(crate) fn of(epoch: u16, number: u32) -> Self {
        Self(u64::from(epoch) << 32 | u64::from(number))
    }
}

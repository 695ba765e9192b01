//! Gangs under preemption: room for one that gathers is made all at once, and one that runs goes whole.

use foldhash::{HashMap, HashSet};

use super::ideal::Accounts;
use super::{Census, ContainerEntry, Eviction, GatheringEntry, NodeEntry, Role, Round, Step, Terms};
use crate::rules::Vector;
use crate::{GangId, PreemptionMode};

/// The containers of each gang, by its app too.
pub type Rosters = HashMap<(u32, GangId), Vec<usize>>;

pub fn rosters<const N: usize>(containers: &[ContainerEntry<N>]) -> Rosters {
    let mut rosters = Rosters::default();
    for (index, container) in containers.iter().enumerate() {
        container.gang.into_iter().for_each(|gang| rosters.entry((container.app, gang)).or_default().push(index));
    }
    rosters
}

impl<const N: usize> Census<N> {
    /// Those that room may be made for.
    pub(super) fn claiming_gatherings(&self) -> impl Iterator<Item = &GatheringEntry<N>> {
        self.gatherings.iter().filter(|gathering| self.asks[gathering.ask].count > 0)
    }

    /// Ends each gathering that would take its leaf past its guarantee while another leaf is short of its own.
    pub(super) fn dispersals(&self, accounts: &[Accounts<'_, N>]) -> Vec<Eviction> {
        let must_yield = |gathering: &&GatheringEntry<N>| {
            let ask = &self.asks[gathering.ask];
            let (accounts, leaf) = (&accounts[ask.partition as usize], self.apps[ask.app as usize].leaf as usize);
            let is_starved = |other: usize| other != leaf && self.tree[other].is_leaf() && accounts.is_starved(other);
            self.tree[leaf].preemptable
                && self.tree.config().preemption.mode != PreemptionMode::Observe
                && !(accounts.queues[leaf].used + gathering.total).fits(accounts.queues[leaf].guarantee)
                && (0..accounts.queues.len()).any(is_starved)
        };
        let disperse =
            |own: &GatheringEntry<N>| Eviction { container: own.key, step: Step::Disperse, is_of_excess: true };
        self.gatherings.iter().filter(must_yield).map(disperse).collect()
    }
}

impl<const N: usize> Round<'_, N> {
    /// A container, or else all of its gang.
    pub(super) fn with_its_gang<'r>(&'r self, index: &'r usize) -> &'r [usize] {
        let container = self.container(*index);
        container.gang.map_or(std::slice::from_ref(index), |gang| &self.rosters[&(container.app, gang)])
    }

    pub(super) fn select_for_gatherings(&mut self) {
        for gathering in self.census.claiming_gatherings() {
            let Some(victims) = self.victims_for(gathering) else { continue };
            self.budget -= victims.iter().map(|&index| self.container(index).size).sum();
            self.choose(&victims, Terms { wait: self.settings.wait, is_of_excess: true });
            // The other selectors would make the same room again, on other nodes.
            let ask = &self.census.asks[gathering.ask];
            let leaf = self.census.apps[ask.app as usize].leaf as usize;
            self.accounts[ask.partition as usize].forget_demand(leaf, gathering.total);
        }
    }

    /// The containers on a gathering's nodes whose end lets it start, if leaves above their guarantees have enough.
    fn victims_for(&self, gathering: &GatheringEntry<N>) -> Option<Vec<usize>> {
        let ask = &self.census.asks[gathering.ask];
        let (gang, accounts) = (ask.brief.as_ref()?.gang()?, &self.accounts[ask.partition as usize]);
        let mut by_node = self.containers_by_node(|container| container.role == Role::Task);
        let is_of_use = |node: usize| {
            gathering.nodes.binary_search(&(node as u32)).is_ok()
                || (!gang.in_one_rack && self.nodes[node].reservation.is_none() && self.permits(ask, node))
        };
        let mut free =
            Vec::from_iter((0..self.nodes.len()).map(|node| is_of_use(node).then_some(self.nodes[node].free)));
        let holds = |free: Option<Vector<N>>| free.map_or(0, |free| u64::from(ask.size.count_in(free)));
        let mut members: u64 = free.iter().copied().map(holds).sum();
        // A leaf may dip below its guarantee by the room that the gang cannot use, since it then takes that up.
        let is_spare = |&node: &usize| {
            let NodeEntry { partition, schedulable, reservation, .. } = self.nodes[node];
            (partition == ask.partition && schedulable && reservation.is_none() && holds(free[node]) == 0)
                && gathering.nodes.binary_search(&(node as u32)).is_err()
        };
        let spare: Vector<N> = (0..self.nodes.len()).filter(is_spare).map(|node| self.nodes[node].free).sum();
        let (mut victims, mut going, mut taken) =
            (Vec::new(), HashSet::default(), HashMap::<u32, Vector<N>>::default());
        for &node in &*gathering.nodes {
            // Those that are warned stay the choice, and then the youngest lose least.
            let containers = &mut by_node[node as usize];
            containers.sort_by_key(|&index| (self.container(index).mark.is_none(), self.container(index).age));
            let mut useful = victims.len();
            for index in &*containers {
                let ContainerEntry { leaf, .. } = *self.container(*index);
                let (account, taken) = (&accounts.queues[leaf as usize], taken.entry(leaf).or_default());
                let is_above = |used: Vector<N>| !used.fits(account.guarantee);
                let has_excess = is_above(account.used) && is_above(account.used + spare - *taken);
                if members >= gang.minimum.into() {
                    break;
                } else if going.contains(index) || !has_excess || !self.census.tree[leaf as usize].preemptable {
                    continue;
                }
                let before = members;
                for &victim in self.with_its_gang(index) {
                    let (container, room) = (self.container(victim), &mut free[self.container(victim).node as usize]);
                    members -= holds(*room);
                    *room = room.map(|room| room + container.size);
                    (members, *taken) = (members + holds(*room), *taken + container.size);
                    going.insert(victim);
                    victims.push(victim);
                }
                useful = if members > before { victims.len() } else { useful };
            }
            // The last ones on this node make room for no further member.
            for victim in victims.drain(useful..) {
                let (container, room) = (self.container(victim), &mut free[self.container(victim).node as usize]);
                *room = room.map(|room| room - container.size);
                *taken.entry(container.leaf).or_default() -= container.size;
                going.remove(&victim);
            }
        }
        (members >= gang.minimum.into()).then_some(victims)
    }
}

//! The containers that room may be made out of, by node, and how much more their owners may lose.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Census, Purpose, Role, Round};
use crate::rules::{Measure, Vector};

/// Containers that may be taken.
pub struct Purse<const N: usize> {
    /// Room is made out of it for as long as any of this is left, so the last group may overshoot it.
    pub pace: Vector<N>,
    pub holds: Vector<N>,
    pub floor: Vector<N>,
    pub containers: Vec<usize>,
}

/// All that the search needs of a container, since it passes over each many times.
#[derive(Clone, Copy)]
pub struct Victim<const N: usize> {
    pub size: Vector<N>,
    pub index: u32,
    purse: u32,
    leaf: u32,
    age: u32,
    pub is_reservation: bool,
    needs_warning: bool,
}

pub type Victims<const N: usize> = SmallVec<[Victim<N>; 8]>;
/// Whether any victim needs a warning, and the bits of the work that they would lose: size times age.
pub type Cost = (bool, u64);

pub fn total<'v, const N: usize>(victims: impl IntoIterator<Item = &'v Victim<N>>) -> Vector<N> {
    victims.into_iter().map(|victim| victim.size).sum()
}

pub struct Stock<'a, const N: usize> {
    pub census: &'a Census<N>,
    cluster: &'a Measure<N>,
    /// `None` once its pace is used up.
    purses: Vec<Option<Purse<N>>>,
    open_purses: usize,
    /// Reservations first, then those that are warned, and then the youngest.
    all: Vec<Victim<N>>,
    by_node: Vec<Vec<Victim<N>>>,
    /// By container.
    is_taken: Vec<bool>,
    /// By queue: how many of `all` are of no more use beneath it.
    passed: HashMap<usize, usize>,
}

impl<'a, const N: usize> Stock<'a, N> {
    pub fn new(round: &Round<'a, N>, partition: u8, purses: Vec<Purse<N>>) -> Self {
        let purses: Vec<_> = purses.into_iter().filter(|purse| round.is_positive(purse.pace)).collect();
        let victim = |purse: u32, index: usize| {
            let (container, reaps) = (round.container(index), round.census.purpose == Purpose::Reap);
            let is_to_be_had = reaps || (container.role != Role::Master && !container.is_killable());
            (container.partition == partition && is_to_be_had && !round.is_chosen[index]).then(|| Victim {
                size: container.size,
                index: index as u32,
                purse,
                leaf: container.leaf,
                age: container.age,
                is_reservation: container.role == Role::Reservation,
                needs_warning: container.mark.is_none(),
            })
        };
        let all = (0..).zip(&purses).flat_map(|(purse, own)| own.containers.iter().map(move |&index| (purse, index)));
        let mut all: Vec<_> = all.filter_map(|(purse, index)| victim(purse, index)).collect();
        all.sort_unstable_by_key(|victim| (!victim.is_reservation, victim.needs_warning, victim.age));
        let mut by_node = vec![Vec::new(); round.nodes.len()];
        all.iter().for_each(|&victim| by_node[round.container(victim.index as usize).node as usize].push(victim));
        Self {
            census: round.census,
            cluster: round.cluster,
            open_purses: purses.len(),
            purses: purses.into_iter().map(Some).collect(),
            all,
            by_node,
            is_taken: vec![false; round.is_chosen.len()],
            passed: HashMap::default(),
        }
    }

    pub fn is_spent(&self) -> bool {
        self.all.is_empty() || self.open_purses == 0
    }

    pub fn has_any_on(&self, node: usize) -> bool {
        !self.by_node[node].is_empty()
    }

    pub fn take(&mut self, victim: &Victim<N>) {
        if std::mem::replace(&mut self.is_taken[victim.index as usize], true) {
            return;
        }
        let is_used_up = |purse: &mut Purse<N>| {
            (purse.pace, purse.holds) = (purse.pace - victim.size, purse.holds - victim.size);
            self.cluster.compare(purse.pace, Vector::ZERO).is_le()
        };
        self.open_purses -= usize::from(self.purses[victim.purse as usize].take_if(is_used_up).is_some());
    }

    /// Takes another container of a victim's owner.
    pub fn take_along(&mut self, victim: &Victim<N>, index: usize, size: Vector<N>) {
        self.take(&Victim { index: index as u32, size, ..*victim });
    }

    fn may_take(&self, victim: &Victim<N>, along_with: &[Victim<N>]) -> bool {
        let keeps_its_floor = |purse: &Purse<N>| {
            let left = purse.holds - victim.size - total(along_with.iter().filter(|other| other.purse == victim.purse));
            purse.floor.fits(left) || self.cluster.compare(left, purse.floor).is_ge()
        };
        self.purses[victim.purse as usize].as_ref().is_some_and(keeps_its_floor)
            && !self.is_taken[victim.index as usize]
    }

    /// The fewest on a node that make up what it lacks, with its reservation if that must go.
    pub fn enough_on(&self, node: usize, mut lacks: Vector<N>, mut is_reserved: bool) -> Option<Victims<N>> {
        let (mut victims, mut candidates) = (Victims::new(), self.by_node[node].iter());
        while is_reserved || !lacks.fits(Vector::ZERO) {
            let is_of_use =
                |victim: &&Victim<N>| victim.is_reservation == is_reserved && self.may_take(victim, &victims);
            let victim = *candidates.find(is_of_use)?;
            victims.push(victim);
            if is_reserved { is_reserved = false } else { lacks -= victim.size }
        }
        // A large one that came late may have made earlier ones needless.
        victims.retain(|victim| {
            let is_needless = !victim.is_reservation && (lacks + victim.size).fits(Vector::ZERO);
            lacks += if is_needless { victim.size } else { Vector::ZERO };
            !is_needless
        });
        Some(victims)
    }

    pub fn cost(&self, victims: &[Victim<N>]) -> Cost {
        let running = victims.iter().filter(|victim| !victim.is_reservation);
        let work = |victim: &Victim<N>| self.cluster.dominant_share(victim.size) * (f64::from(victim.age) + 1.0);
        (
            running.clone().any(|victim| victim.needs_warning),
            running.map(work).fold(0.0, |sum, work| sum + work).to_bits(),
        )
    }

    pub fn is_beneath(&self, victim: &Victim<N>, queue: usize) -> bool {
        self.census.tree.lineage(victim.leaf as usize).any(|above| above == queue)
    }

    /// One more from beneath a queue, on any node.
    pub fn next_beneath(&mut self, queue: usize, victims: &[Victim<N>]) -> Option<Victim<N>> {
        let is_of_use = |victim: &Victim<N>, others| self.is_beneath(victim, queue) && self.may_take(victim, others);
        let from = self.passed.get(&queue).copied().unwrap_or(0);
        let from = from + self.all[from..].iter().take_while(|victim| !is_of_use(victim, &[])).count();
        let is_new = |victim: &Victim<N>| victims.iter().all(|other| other.index != victim.index);
        let next = self.all[from..].iter().copied().find(|victim| is_new(victim) && is_of_use(victim, victims));
        self.passed.insert(queue, from);
        next
    }
}

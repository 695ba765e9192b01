//! Hadoop's choice of victims across queues: borrowed containers, then the last app's, and masters last.

use std::cmp::Reverse;

use super::{ContainerEntry, Role, Round, Terms};
use crate::rules::Vector;

/// What is still to be taken in each partition.
pub struct Targets<const N: usize> {
    pub by_partition: Vec<Option<Vector<N>>>,
    /// Whether a target is met as soon as any one of its resources is.
    pub is_conservative: bool,
}

impl<const N: usize> Targets<N> {
    pub fn are_met(&self) -> bool {
        self.by_partition.iter().all(Option::is_none)
    }
}

impl<const N: usize> Round<'_, N> {
    pub(super) fn select_in_order(&mut self, terms: Terms) {
        for leaf in 0..self.apps_of.len() {
            let by_partition = self.accounts.iter().map(|accounts| accounts.target(leaf)).collect();
            let mut targets = Targets { by_partition, is_conservative: self.settings.conservative };
            if !targets.are_met() {
                self.take_borrowed(leaf, &mut targets, terms);
                let masters = self.take_from_apps(leaf, &mut targets, terms);
                self.take_masters(leaf, &masters, &mut targets, terms);
            }
        }
    }

    fn take_borrowed(&mut self, leaf: usize, targets: &mut Targets<N>, terms: Terms) {
        let mut apps = self.apps_of[leaf].clone();
        apps.sort_by_key(|app| Reverse(app.row.arrival));
        for index in apps.into_iter().flat_map(|app| app.containers.clone()) {
            let container = self.container(index);
            if container.is_borrowed && !container.is_killable() {
                self.try_to_take(index, targets, terms);
            }
        }
    }

    /// Returns the masters that it has passed over.
    fn take_from_apps(&mut self, leaf: usize, targets: &mut Targets<N>, terms: Terms) -> Vec<usize> {
        let mut masters = Vec::new();
        for app in self.apps_of[leaf].clone().into_iter().rev().filter(|app| app.row.activated) {
            if targets.are_met() {
                break;
            }
            let reservations =
                app.containers.clone().filter(|&index| self.detail.containers[index].role == Role::Reservation);
            for index in reservations.collect::<Vec<_>>().into_iter().chain(self.tasks_and_master(app)) {
                let container = self.container(index);
                match container.role {
                    _ if targets.are_met() => break,
                    _ if self.is_chosen[index] || container.is_killable() => {}
                    Role::Master => masters.push(index),
                    // A reservation goes even if it does not count towards the target.
                    Role::Reservation if !self.try_to_take(index, targets, terms) => {
                        self.unreserve(container.key, true)
                    }
                    Role::Reservation => {}
                    Role::Task => _ = self.try_to_take(index, targets, terms),
                }
            }
        }
        masters
    }

    /// Only while those passed over hold more than masters may of the guarantee.
    fn take_masters(&mut self, leaf: usize, masters: &[usize], targets: &mut Targets<N>, terms: Terms) {
        let fraction = self.census.tree[leaf].settings.master_fraction.unwrap_or(1.0);
        let allowed = self.accounts[0].queues[leaf].guarantee.scaled(fraction);
        let mut held: Vector<N> = masters.iter().map(|&index| self.container(index).size).sum();
        for &index in masters {
            if self.cluster.compare(held, allowed).is_gt() && self.try_to_take(index, targets, terms) {
                held -= self.container(index).size;
            }
        }
    }

    /// Chooses a container if it fits the budget and brings its partition's target nearer.
    pub(super) fn try_to_take(&mut self, index: usize, targets: &mut Targets<N>, terms: Terms) -> bool {
        let container @ &ContainerEntry { size, partition, role, gang, .. } = self.container(index);
        let slot = &mut targets.by_partition[partition as usize];
        let Some(target) = slot.filter(|_| !self.is_chosen[index] && size.fits(self.budget)) else { return false };
        let is_open = |amount: Vector<N>| amount.each_max(Vector::ZERO);
        let helps = match targets.is_conservative {
            true => self.cluster.counted(target).all(|amount| amount > 0),
            false => self.cluster.compare(is_open(target - size), is_open(target)).is_lt(),
        };
        let may_be_futile = helps && terms.is_of_excess && role != Role::Reservation && gang.is_none();
        // Hadoop takes such a container, and so kills for ever when guarantees are not whole containers.
        if may_be_futile && self.accounts[partition as usize].would_win_back(container) {
            *slot = None;
            return false;
        }
        if helps {
            let size: Vector<N> = self.with_its_gang(&index).iter().map(|&member| self.container(member).size).sum();
            *slot = Some(target - size).filter(|&left| self.is_positive(left));
            self.budget -= size;
            self.choose(&[index], terms);
        }
        helps
    }
}

//! Which asks room is made for, and out of what, when victims are chosen to fit.

use std::time::Duration;

use foldhash::HashMap;

use super::fit::Claim;
use super::ideal::Account;
use super::stock::Purse;
use super::{AppEntry, Round, Terms};
use crate::rules::Vector;

impl<const N: usize> Round<'_, N> {
    /// Makes room for leaves below their ideal, out of those with a target.
    pub(super) fn select_to_fit(&mut self, terms: Terms) {
        for partition in 0..self.accounts.len() {
            let accounts = &self.accounts[partition];
            let purse = |leaf: usize| {
                let (pace, account) = (accounts.target(leaf)?, &accounts.queues[leaf]);
                let containers: Vec<_> = self.apps_of[leaf].iter().flat_map(|app| app.containers.clone()).collect();
                let is_going = |&&index: &&usize| self.is_chosen[index] || self.container(index).is_killable();
                let going = containers.iter().filter(is_going).map(|&index| self.container(index));
                let going =
                    going.filter(|container| container.partition == partition as u8).map(|container| container.size);
                Some(Purse { pace, holds: account.used - going.sum(), floor: account.guarantee, containers })
            };
            let purses = (0..self.apps_of.len()).filter_map(purse).collect();
            let claims =
                self.claims_up_to(partition as u8, |account| (account.target == Vector::ZERO).then_some(account.ideal));
            self.make_room(partition as u8, &claims, purses, terms);
        }
    }

    /// Makes room for leaves below their guarantee, out of the killable containers.
    pub(super) fn reap(&mut self) {
        self.budget = Vector::VAST;
        for partition in 0..self.accounts.len() as u8 {
            let containers = (0..self.is_chosen.len()).filter(|&index| self.container(index).is_killable()).collect();
            let purse = Purse { pace: Vector::VAST, holds: Vector::VAST, floor: Vector::ZERO, containers };
            let claims = self.claims_up_to(partition, |account| Some(account.guarantee));
            self.make_room(partition, &claims, vec![purse], Terms { wait: Duration::ZERO, is_of_excess: false });
        }
    }

    /// What would bring leaves up to their goals: the least served leaf's first, and each leaf's in its own order.
    fn claims_up_to(&self, partition: u8, goal: impl Fn(&Account<N>) -> Option<Vector<N>>) -> Vec<Claim> {
        let (accounts, mut claims) = (&self.accounts[partition as usize], Vec::new());
        let mut leaves: Vec<usize> = (0..self.apps_of.len()).filter(|&leaf| !self.apps_of[leaf].is_empty()).collect();
        leaves.sort_by_cached_key(|&leaf| accounts.usage.utilisation(leaf as u32).to_bits());
        for leaf in leaves {
            let running = accounts.queues[leaf].used - accounts.queues[leaf].reserved;
            let Some(goal) = goal(&accounts.queues[leaf]).filter(|&goal| self.cluster.compare(running, goal).is_lt())
            else {
                continue;
            };
            let (mut of_leaf, mut of_users) = (goal - running, HashMap::default());
            for app in self.apps_of[leaf].iter().filter(|app| app.row.activated) {
                let of_user =
                    of_users.entry(app.row.user).or_insert_with(|| accounts.usage.under_user_limit(app.row.user));
                let mut rooms = [of_leaf, *of_user + self.census.demand_of(app, partition).1];
                self.add_claims(app, partition, &mut rooms, &mut claims);
                [of_leaf, *of_user] = rooms;
            }
        }
        claims
    }

    /// Claims an app's containers in order for as long as both rooms have any left, so the last may overshoot them.
    pub(super) fn add_claims(
        &self,
        app: &AppEntry<N>,
        partition: u8,
        rooms: &mut [Vector<N>; 2],
        claims: &mut Vec<Claim>,
    ) {
        for (index, ask) in self.census.asks_of(app, partition) {
            let lasts_for = |room: &Vector<N>| {
                let amounts = room.0.into_iter().zip(ask.size.0).filter(|&(_, size)| size > 0);
                amounts.map(|(room, size)| (room.max(0) + size - 1) / size).min().unwrap_or(0)
            };
            let count = rooms.iter().map(lasts_for).fold(i64::from(ask.count), i64::min);
            rooms.iter_mut().for_each(|room| *room -= ask.size.map(|amount| amount * count));
            claims.extend((count > 0).then_some(Claim { ask: index, count: count as u32 }));
            if count < i64::from(ask.count) {
                break;
            }
        }
    }
}

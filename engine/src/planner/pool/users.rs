//! Users over their limit: setting them aside, and waking them when the limit has risen enough.

use super::Pool;
use super::offer::Front;
use crate::rules::Vector;

impl<const N: usize> Pool<N> {
    #[inline(never)]
    pub(super) fn block_user(&mut self, leaf: u32, front: &Front<N>, limit: Vector<N>) {
        let user = front.subject.user;
        self.demand.block_user(front.position);
        // The bits of a float that is not negative order as the float does.
        self.users_over_limit.set(leaf, user, self.usage.user_threshold(user).to_bits());
        self.note_next_threshold(leaf);
        // Users are woken as soon as the limit allows, so all that are set aside are over this one.
        self.leaves[leaf as usize].checked_limit = Some(limit);
    }

    pub(super) fn wake_user(&mut self, user: u32) {
        if let Some(leaf) = self.users_over_limit.remove(user) {
            self.demand.wake_user(user);
            self.note_next_threshold(leaf);
        }
    }

    /// Follows any change in the leaf, since each can move the limit.
    #[inline(always)]
    pub(super) fn wake_users(&mut self, leaf: u32) {
        let threshold = self.leaves[leaf as usize].next_threshold;
        if threshold < f64::INFINITY && threshold <= self.usage.user_limit_ceiling(leaf) {
            self.wake_users_within_limit(leaf);
        }
    }

    #[inline(never)]
    fn wake_users_within_limit(&mut self, leaf: u32) {
        let limit = self.usage.user_limit(leaf);
        if self.leaves[leaf as usize].checked_limit.replace(limit) == Some(limit) {
            return;
        }
        let share = self.usage.measure.dominant_share(limit).to_bits();
        while let Some((_, user)) = self.users_over_limit.first(leaf).filter(|&(threshold, _)| threshold <= share) {
            if self.usage.is_over(user, limit) {
                self.users_over_limit.remove(user);
                self.scratch.push(user);
            } else {
                self.wake_user(user);
            }
        }
        while let Some(user) = self.scratch.pop() {
            self.users_over_limit.set(leaf, user, self.usage.user_threshold(user).to_bits());
            self.note_next_threshold(leaf);
        }
    }

    fn note_next_threshold(&mut self, leaf: u32) {
        let state = &mut self.leaves[leaf as usize];
        state.next_threshold =
            self.users_over_limit.first(leaf).map_or(f64::INFINITY, |(bits, _)| f64::from_bits(bits));
        state.front = None;
    }
}

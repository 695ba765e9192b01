//! The master (AM) limits, which decide when an app is activated.

use super::{Usage, Vector};

/// The limits of one leaf in one partition, for one pass over its waiting apps.
pub struct MasterLimits<const N: usize> {
    fraction: f32,
    /// What all masters in the leaf may hold.
    pub of_queue: Vector<N>,
}

impl<const N: usize> MasterLimits<N> {
    /// `None` if the leaf does not limit masters.
    pub fn new(usage: &Usage<N>, leaf: u32) -> Option<Self> {
        let fraction = usage.tree[leaf as usize].master_fraction_in(&usage.partition)?;
        let measure = &usage.measure;
        let guarantee = usage.leaves[leaf as usize].guarantee;
        let limit = usage.leaf_limit(leaf);
        let usable = if usage.partition.is_empty() && guarantee.fits(limit) { limit } else { guarantee };
        Some(Self { fraction, of_queue: measure.multiply_up(usable, fraction) })
    }

    /// What one user's masters may hold, when `waiting_users` in the leaf have no activated app yet.
    pub fn of_user(&self, usage: &Usage<N>, user: u32, waiting_users: u32) -> Vector<N> {
        let account = &usage.users[user as usize];
        let (leaf, settings) = (&usage.leaves[account.leaf as usize], &usage.tree[account.leaf as usize].settings);
        let users = (leaf.active_users + waiting_users).max(1) as f32;
        let part = ((settings.minimum_user_limit_percent / 100.0).max(1.0 / users) * account.weight).min(1.0);
        let fraction = settings.user_limit_factor.map_or(self.fraction, |factor| self.fraction * part * factor);
        usage.cluster.min(usage.measure.multiply_up(leaf.guarantee, fraction), self.of_queue)
    }
}

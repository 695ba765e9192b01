//! The limits of queues, users and masters, written straight from their definitions.

use heddle_engine::Resource;

use super::books::{App, Books};

/// A partition's nodes, as its own asks have them or as borrowers do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scope {
    pub partition: usize,
    pub lent: bool,
}

impl Books {
    pub fn total(&self, scope: Scope) -> Resource {
        self.partitions[scope.partition].math.total
    }

    pub fn used_by(&self, queue: usize, scope: Scope) -> Resource {
        self.queues[queue].accounts[scope.partition].used
    }

    fn maximum(&self, queue: usize, scope: Scope) -> Resource {
        if scope.lent { self.total(scope) } else { self.queues[queue].accounts[scope.partition].maximum }
    }

    pub fn under_maximum(&self, queue: usize, scope: Scope) -> Resource {
        self.maximum(queue, scope) - self.used_by(queue, scope)
    }

    /// A child's limit, given its parent's and what earlier siblings withhold.
    pub fn child_limit(&self, child: usize, scope: Scope, parent_limit: Resource, withheld: Resource) -> Resource {
        let parent_used = self.used_by(self.tree[child].parent.unwrap_or(child), scope);
        let spared = self.math.down(parent_limit - withheld - parent_used + self.used_by(child, scope));
        self.math.min(self.maximum(child, scope), spared)
    }

    pub fn is_over_user_limit(&self, app: &App, scope: Scope) -> bool {
        let (math, leaf) = (&self.partitions[scope.partition].math, &self.queues[app.leaf]);
        let (user, account) = (&leaf.users[&app.user], &leaf.accounts[scope.partition]);
        let (base, totals) = (math.max(account.guarantee, math.minimum), &account.totals);
        let consumed = math.times_up(math.total, totals.ratio as f32);
        let capacity = if math.compare(&consumed, &base).is_lt() { base } else { consumed + math.minimum };
        let weights = totals.active_weight as f32;
        let even = |i| ((totals.active_used[i] + math.minimum[i]) as f32 / weights).ceil() as i64;
        let even = if totals.active > 0 && weights > 0.0 { math.each(even) } else { Resource::ZERO };
        let hundredfold = math.times(capacity, self.tree[app.leaf].settings.minimum_user_limit_percent);
        let share = math.max(even, math.each(|i| (hundredfold[i] + 99) / 100));
        let cap = match self.tree[app.leaf].settings.user_limit_factor {
            _ if scope.lent => math.total,
            Some(factor) if account.guarantee != Resource::ZERO => math.times(base, factor),
            _ => math.down(account.maximum),
        };
        let limit = math.down(math.times(math.up(math.min(share, cap)), user.weight));
        self.math.compare(&user.holdings(scope.partition).used, &limit).is_gt()
    }

    /// What a leaf's masters may hold together in a partition.
    pub fn master_limit(&self, leaf: usize, partition: usize, fraction: f32) -> Resource {
        let (math, account) = (&self.math, &self.queues[leaf].accounts[partition]);
        let (scope, below_root) = (Scope { partition, lent: false }, self.lineage(leaf).filter(|&queue| queue != 0));
        let step_down = |limit, &child: &usize| self.child_limit(child, scope, limit, Resource::ZERO);
        let limit = below_root.collect::<Vec<_>>().iter().rfold(self.total(scope), step_down);
        let limit = math.min(math.down(account.maximum), limit);
        let follows_limit = partition == 0 && math.fits(&account.guarantee, &limit);
        math.times_up(if follows_limit { limit } else { account.guarantee }, fraction)
    }

    /// What the masters of an app's user may hold together.
    pub fn user_master_limit(&self, app: &App, fraction: f32) -> Resource {
        let (leaf, partition) = (&self.queues[app.leaf], app.master_partition);
        let account = &leaf.accounts[partition];
        let users = (account.totals.active + account.totals.only_waiting).max(1) as f32;
        let part = f32::max(self.tree[app.leaf].settings.minimum_user_limit_percent / 100.0, 1.0 / users)
            * leaf.users[&app.user].weight;
        let own =
            self.tree[app.leaf].settings.user_limit_factor.map_or(fraction, |factor| fraction * part.min(1.0) * factor);
        self.math.min(self.math.times_up(account.guarantee, own), self.master_limit(app.leaf, partition, fraction))
    }
}

//! The limits of queues, users and masters, written straight from their definitions.

use heddle_engine::Resource;

use super::books::{App, Books};

impl Books {
    /// A child's limit, given its parent's and what earlier siblings withhold.
    pub fn child_limit(&self, child: usize, parent_limit: Resource, withheld: Resource) -> Resource {
        let queue = &self.queues[child];
        let parent_used = queue.parent.map_or(queue.used, |parent| self.queues[parent].used);
        self.math.min(queue.maximum, self.math.down(parent_limit - withheld - parent_used + queue.used))
    }

    pub fn is_over_user_limit(&self, app: &App) -> bool {
        let (math, leaf) = (&self.math, &self.queues[app.leaf]);
        let (user, totals) = (&leaf.users[&app.user], &leaf.totals);
        let base = math.max(leaf.guarantee, math.minimum);
        let consumed = math.times_up(math.total, totals.ratio as f32);
        let capacity = if math.compare(&consumed, &base).is_lt() { base } else { consumed + math.minimum };
        let weights = totals.active_weight as f32;
        let even = |i| ((totals.active_used[i] + math.minimum[i]) as f32 / weights).ceil() as i64;
        let even = if totals.active > 0 && weights > 0.0 { math.each(even) } else { Resource::ZERO };
        let hundredfold = math.times(capacity, leaf.settings.minimum_user_limit_percent);
        let share = math.max(even, math.each(|i| (hundredfold[i] + 99) / 100));
        let cap = match leaf.settings.user_limit_factor {
            Some(factor) if leaf.guarantee != Resource::ZERO => math.times(base, factor),
            _ => math.down(leaf.maximum),
        };
        let limit = math.down(math.times(math.up(math.min(share, cap)), user.weight));
        math.compare(&user.used, &limit).is_gt()
    }

    /// What a leaf's masters may hold together.
    pub fn master_limit(&self, leaf: usize, fraction: f32) -> Resource {
        let (math, queue) = (&self.math, &self.queues[leaf]);
        let below_root: Vec<usize> = self.lineage(leaf).filter(|&queue| queue != 0).collect();
        let limit = below_root.iter().rfold(math.total, |limit, &child| self.child_limit(child, limit, Resource::ZERO));
        let limit = math.min(math.down(queue.maximum), limit);
        math.times_up(if math.fits(&queue.guarantee, &limit) { limit } else { queue.guarantee }, fraction)
    }

    /// What the masters of an app's user may hold together.
    pub fn user_master_limit(&self, app: &App, fraction: f32) -> Resource {
        let leaf = &self.queues[app.leaf];
        let users = (leaf.totals.active + leaf.totals.only_waiting).max(1) as f32;
        let part =
            f32::max(leaf.settings.minimum_user_limit_percent / 100.0, 1.0 / users) * leaf.users[&app.user].weight;
        let own = leaf.settings.user_limit_factor.map_or(fraction, |factor| fraction * part.min(1.0) * factor);
        self.math.min(self.math.times_up(leaf.guarantee, own), self.master_limit(app.leaf, fraction))
    }
}

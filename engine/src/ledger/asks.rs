//! Asks: their validation, their rounding, and their order within an app.

use super::Ledger;
use crate::rules::Vector;
use crate::snapshot::NONE;
use crate::{AppId, Ask, Refusal, Resource};

/// What tells an app's asks apart, ordered as they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AskName {
    pub priority: i32,
    pub request_id: u64,
}

impl AskName {
    /// An app has no other ask while it waits for its master, so this cannot clash.
    pub const MASTER: Self = Self { priority: 0, request_id: 0 };
}

/// An ask keeps one size for life. A new size makes a new ask, so that proposals for the old size are rejected.
pub struct AskRecord<const N: usize> {
    pub size: Vector<N>,
    pub name: AskName,
    pub size_index: u32,
    pub count: u32,
    pub next: u32,
    pub app: u32,
    pub user: u32,
    pub leaf: u32,
    pub branch: u32,
}

impl<const N: usize> Ledger<N> {
    pub(super) fn ask(&mut self, id: AppId, ask: &Ask) -> Result<(), Refusal> {
        let app = *self.app_slots.get(&id).ok_or(Refusal::UnknownApp)?;
        if self.apps[app].has_master && self.apps[app].master_container == NONE {
            return Err(Refusal::AwaitingMaster);
        }
        let size = match ask.count {
            // An ask that no node could hold any more must still be cancellable.
            0 => Vector::ZERO,
            _ => self.normalise(self.leaf_of(app), &ask.size, None)?,
        };
        // Whether the ask makes its user active depends on what a new node has let start.
        self.absorb_cluster_change();
        self.set_ask(app, AskName { priority: ask.priority, request_id: ask.request_id }, size, ask.count);
        Ok(())
    }

    /// Checks a size against the leaf's maximum allocation and rounds it. Rounding stops at `cap`, or else at the
    /// cluster's maximum allocation; it stops at the largest node either way.
    pub(super) fn normalise(&self, leaf: u32, asked: &Resource, cap: Option<Resource>) -> Result<Vector<N>, Refusal> {
        let on_a_node = |maximum: &Resource| {
            Resource::from_fn(|i| if i < self.resource_types { maximum[i].min(self.cluster.largest(i)) } else { 0 })
        };
        let allowed = on_a_node(&self.usage.tree[leaf as usize].maximum_allocation);
        if let Some(i) = (0..Resource::MAX_TYPES).find(|&i| !(0..=allowed[i]).contains(&asked[i])) {
            return Err(Refusal::InvalidSize { resource: i as u8, asked: asked[i], maximum: allowed[i] });
        }
        let measure = &self.usage.measure;
        let cap = on_a_node(&cap.unwrap_or(self.maximum_allocation));
        Ok(measure.normalise(measure.project(asked), measure.project(&cap)))
    }

    pub(super) fn size_index(&mut self, size: Vector<N>) -> u32 {
        *self.size_indices.entry(size).or_insert_with(|| {
            self.outbox.new_sizes.push(self.usage.measure.granted(size));
            self.sizes.push(size);
            self.sizes.len() as u32 - 1
        })
    }

    pub(super) fn set_ask(&mut self, app: u32, name: AskName, size: Vector<N>, count: u32) {
        match self.apps[app].asks.get(&name).copied() {
            None if count == 0 => {}
            None => {
                self.insert_ask(app, name, size, count);
                // As in Hadoop, only a new ask makes a user active, and only a user with an activated app.
                if self.users[self.apps[app].row.user].activated_apps > 0 {
                    self.set_asking(app, true);
                }
            }
            Some(ask) if count == 0 => self.remove_ask(ask),
            Some(ask) if self.asks[ask].size == size => self.set_count(ask, count),
            Some(ask) => {
                self.unlink_ask(ask);
                self.insert_ask(app, name, size, count);
            }
        }
    }

    pub(super) fn remove_ask(&mut self, ask: u32) {
        self.unlink_ask(ask);
        let app = self.asks[ask].app;
        if self.apps[app].row.first_ask == NONE {
            self.set_asking(app, false);
        }
    }

    fn set_asking(&mut self, app: u32, asking: bool) {
        self.apps[app].row.set_asking(asking, &mut self.usage);
    }

    fn set_count(&mut self, ask: u32, count: u32) {
        let record = &mut self.asks[ask];
        let change = i64::from(count) - i64::from(std::mem::replace(&mut record.count, count));
        if change != 0 {
            let row = &mut self.apps[record.app].row;
            row.pending_mb = row.pending_mb.wrapping_add_signed(change * record.size.memory_mb());
            let pending = &mut self.pending[record.branch as usize];
            *pending = pending.strict_add_signed(change);
            self.changed.asks.insert(ask);
        }
    }

    fn insert_ask(&mut self, app: u32, name: AskName, size: Vector<N>, count: u32) {
        let (user, leaf, size_index) = (self.apps[app].row.user, self.leaf_of(app), self.size_index(size));
        let branch = self.leaves[leaf as usize].branch;
        let ask =
            self.asks.insert(AskRecord { size, name, size_index, count: 0, next: NONE, app, user, leaf, branch }).slot;
        self.asks[ask].next = std::mem::replace(self.link_to(app, name), ask);
        self.apps[app].asks.insert(name, ask);
        self.set_count(ask, count);
    }

    fn unlink_ask(&mut self, ask: u32) {
        self.set_count(ask, 0);
        let AskRecord { app, name, next, .. } = self.asks[ask];
        self.apps[app].asks.remove(&name);
        *self.link_to(app, name) = next;
        self.asks.remove(ask);
        // The ask's slot may name another app by the time that it is published.
        self.changed.apps.insert(app);
    }

    /// The link that leads, or would lead, to the app's ask of this name.
    fn link_to(&mut self, app: u32, name: AskName) -> &mut u32 {
        match self.apps[app].asks.range(..name).next_back() {
            Some((_, &previous)) => {
                self.changed.asks.insert(previous);
                &mut self.asks[previous].next
            }
            None => &mut self.apps[app].row.first_ask,
        }
    }
}

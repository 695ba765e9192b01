//! What crosses between the committer and the workers: rows of state one way, proposals the other.
//!
//! A row holds the whole current value of one slot, so rows can be repeated, and the last one for a slot wins. A
//! snapshot is a run of rows: those changed since the reader's last one, or all of them for a reader far behind.

use crate::rules::{QueueKey, Usage, Vector};

/// No slot.
pub const NONE: u32 = u32::MAX;

/// A slot, and which of its successive owners is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub slot: u32,
    pub generation: u32,
}

/// A commit request for one container.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proposal {
    pub ask: Key,
    pub node: Key,
    /// The place of the ask's top-level queue when it was planned. Lanes are merged by it.
    pub order: QueueKey,
}

#[derive(Clone, Copy, Debug)]
pub enum Row<const N: usize> {
    Total(Vector<N>),
    Size(u32, Vector<N>),
    /// `free` is `None` for a node that is gone or takes no containers.
    Node {
        key: Key,
        free: Option<Vector<N>>,
    },
    User {
        slot: u32,
        leaf: u32,
        weight: f32,
        asking_apps: u32,
        used: Vector<N>,
    },
    App(u32, AppRow),
    Ask(u32, AskRow),
}

/// What planning needs of an app.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AppRow {
    pub used_mb: u64,
    /// It only weighs apps against each other, so it may wrap for an absurd demand.
    pub pending_mb: u64,
    pub arrival: u64,
    pub priority: i32,
    pub user: u32,
    /// The head of its asks, in the order that they are served.
    pub first_ask: u32,
    pub activated: bool,
    /// Whether it is among its user's asking apps.
    pub asking: bool,
}

impl Default for AppRow {
    fn default() -> Self {
        let (activated, asking) = (false, false);
        Self { used_mb: 0, pending_mb: 0, arrival: 0, priority: 0, user: 0, first_ask: NONE, activated, asking }
    }
}

impl AppRow {
    /// Moves one container from pending to used.
    #[inline]
    pub fn grant(&mut self, memory_mb: i64) {
        self.used_mb += memory_mb as u64;
        self.pending_mb = self.pending_mb.wrapping_sub(memory_mb as u64);
    }

    /// Counts the app among its user's asking apps, or no longer.
    pub fn set_asking<const N: usize>(&mut self, asking: bool, usage: &mut Usage<N>) {
        let others = usage.users[self.user as usize].asking_apps - u32::from(self.asking);
        usage.set_asking_apps(self.user, others + u32::from(asking));
        self.asking = asking;
    }
}

/// What planning needs of an ask.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskRow {
    pub generation: u32,
    pub size: u32,
    pub count: u32,
    /// The app's next ask.
    pub next: u32,
}

/// The entry at `index`, after growing the table to hold it.
#[inline]
pub fn entry<T: Default>(table: &mut Vec<T>, index: u32) -> &mut T {
    if table.len() <= index as usize {
        grow(table, index);
    }
    &mut table[index as usize]
}

#[cold]
fn grow<T: Default>(table: &mut Vec<T>, index: u32) {
    table.resize_with(index as usize + 1, T::default);
}

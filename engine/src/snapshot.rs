//! What crosses between the committer and the workers: rows of state one way, proposals the other.
//!
//! A row holds the whole current value of one slot, so rows can be repeated, and the last one for a slot wins. A
//! snapshot is a run of rows: those changed since the reader's last one, or all of them for a reader far behind.
//! What has no fixed size is attached to it, as it stands when the snapshot is cut.

use std::ops::Range;
use std::sync::Arc;

use crate::places::{Address, Brief, Claim, Site, Table};
use crate::rules::{Patience, QueueKey, Vector};
use crate::{Locality, Name, Node, QueueTree};

/// No slot.
pub const NONE: u32 = u32::MAX;
/// In place of an ask: the node is gone, or takes no containers.
pub const CLOSED: u32 = NONE - 1;
/// The index of the default partition.
pub const DEFAULT_PARTITION: u8 = 0;
/// Stands for the partition of an app that has asked in more than one.
pub const SEVERAL_PARTITIONS: u8 = u8::MAX;

/// A slot, and which of its successive owners is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub slot: u32,
    pub generation: u32,
}

/// What a proposal asks the committer to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Action {
    #[default]
    Allocate,
    Reserve,
    /// Start the timer that opens the ask's next level of locality. It names no node.
    AwaitLocality,
    /// Start the timer that lets the ask borrow. It names no node.
    AwaitLoan,
    /// Start a gang, with a member on this node and on that of each [`Action::Member`] that follows.
    Start,
    /// Keep this node for a gang, and that of each [`Action::Member`] that follows.
    Gather,
    Member,
}

impl Action {
    #[inline(always)]
    pub fn is_of_gang(self) -> bool {
        matches!(self, Self::Start | Self::Gather | Self::Member)
    }
}

/// A commit request for one container or reservation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proposal {
    pub ask: Key,
    pub node: Key,
    /// The place of the ask's top-level queue when it was planned. Lanes are merged by it.
    pub order: QueueKey,
    /// The node whose reservation for this ask ends in the same commit, if any. To fulfil one, it is `node`.
    pub gives_up: u32,
    pub claim: Claim,
    pub action: Action,
}

impl Proposal {
    /// Whether the search for the next node starts after this one.
    #[inline]
    pub fn moves_cursor(&self) -> bool {
        matches!(self.action, Action::Allocate | Action::Start | Action::Member) && self.claim.locality == Locality::Any
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Row<const N: usize> {
    /// Its name is attached.
    Partition(u8),
    /// A partition's size. All are sent together, and stand for any change of a site.
    Total {
        partition: u8,
        nodes: u32,
        total: Vector<N>,
    },
    Size(u32, Vector<N>),
    /// The node's own row comes with it.
    Site(Key, Site<N>),
    /// One for each partition.
    User(u8, UserRow<N>),
    App(u32, AppRow),
    Ask(u32, AskRow),
}

/// Most rows are of nodes, and moving their bytes between cores is much of a round. So these travel apart, and short.
#[derive(Clone, Copy, Debug)]
pub struct NodeRow<const N: usize> {
    pub slot: u32,
    /// The ask that has reserved it; or else [`NONE`], or [`CLOSED`].
    pub reserved_for: u32,
    /// [`Resource::MAX_AMOUNT`](crate::Resource::MAX_AMOUNT) lets these be 32 bits.
    pub free: [i32; N],
}

#[derive(Clone, Copy, Debug)]
pub struct UserRow<const N: usize> {
    pub slot: u32,
    pub leaf: u32,
    pub weight: f32,
    pub asking_apps: u32,
    pub used: Vector<N>,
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
    /// The one that all its asks have been for, or [`SEVERAL_PARTITIONS`].
    pub partition: u8,
    pub activated: bool,
    /// Whether it is among its user's asking apps.
    pub asking: bool,
    /// If so, the list is attached.
    pub has_blacklist: bool,
}

impl Default for AppRow {
    fn default() -> Self {
        Self {
            used_mb: 0,
            pending_mb: 0,
            arrival: 0,
            priority: 0,
            user: 0,
            first_ask: NONE,
            partition: DEFAULT_PARTITION,
            activated: false,
            asking: false,
            has_blacklist: false,
        }
    }
}

impl AppRow {
    /// Moves one container from pending to used.
    #[inline]
    pub fn grant(&mut self, memory_mb: i64) {
        self.used_mb += memory_mb as u64;
        self.pending_mb = self.pending_mb.wrapping_sub(memory_mb as u64);
    }
}

/// What planning needs of an ask.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskRow {
    pub generation: u32,
    pub size: u32,
    pub count: u32,
    /// The nodes that it has reserved: at most `count`.
    pub reserved: u32,
    pub app: u32,
    /// The app's next ask.
    pub next: u32,
    pub patience: Patience,
    pub partition: u8,
    /// If so, they are attached.
    pub has_places: bool,
    /// If so, it is attached.
    pub has_brief: bool,
}

/// The locations that an app must not get, in order.
#[derive(Clone, Debug, Default)]
pub struct Blacklist(pub Arc<[u32]>);

impl Blacklist {
    pub fn bars(&self, Address { host, rack }: Address) -> bool {
        self.0.binary_search(&host).is_ok() || self.0.binary_search(&rack).is_ok()
    }
}

#[derive(Default)]
pub struct Snapshot<const N: usize> {
    /// When it changes, the rows of all sizes, totals, apps and users come again.
    pub tree: Option<Arc<QueueTree>>,
    pub rows: Vec<Row<N>>,
    pub nodes: Vec<NodeRow<N>>,
    /// Each with its name, and whether it lends.
    pub partitions: Vec<(u8, Name, bool)>,
    /// By ask, each with its part of `left`.
    pub places: Vec<(u32, Table, Range<u32>)>,
    pub left: Vec<u32>,
    /// By app.
    pub blacklists: Vec<(u32, Blacklist)>,
    /// By ask.
    pub briefs: Vec<(u32, Brief)>,
    /// By node.
    pub descriptions: Vec<(u32, Arc<Node>)>,
    /// All that there are: each with its partition, its ask and its nodes.
    pub gatherings: Vec<(u8, u32, Arc<[u32]>)>,
}

impl<const N: usize> Snapshot<N> {
    /// Lets go of the tables that it shares, and of the memory of an unusually large snapshot.
    pub fn trim(&mut self) {
        const ROWS_KEPT: usize = 4096;
        self.places.clear();
        self.briefs.clear();
        self.descriptions = Vec::new();
        if self.rows.len() > ROWS_KEPT {
            self.rows = Vec::new();
        }
    }
}

/// The slots of a list, from `head` until a link is [`NONE`].
#[inline]
pub fn linked(head: u32, next: impl Fn(u32) -> u32) -> impl Iterator<Item = u32> {
    let present = |slot: u32| (slot != NONE).then_some(slot);
    std::iter::successors(present(head), move |&slot| present(next(slot)))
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

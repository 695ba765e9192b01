//! What crosses between the committer and a worker that plans preemption: a census one way, findings the other.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::places::{Brief, Places, Topology};
use crate::rules::{Usage, Vector};
use crate::snapshot::{AppRow, Blacklist, Key};
use crate::{Config, GangId, Name, Policy, QueueTree};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To choose victims.
    Round,
    /// Under lazy preemption, to find the killable containers whose room is needed now.
    Reap,
}

/// What a census is to hold.
pub struct Inquiry {
    pub purpose: Purpose,
    /// The leaves whose containers it lists. With `None` it has no detail at all.
    pub leaves: Option<Vec<Name>>,
}

/// That a container has been warned.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub since: Duration,
    /// Under lazy preemption: whether its wait is over.
    pub is_killable: bool,
}

pub struct AppEntry<const N: usize> {
    pub row: AppRow,
    pub leaf: u32,
    pub is_held: bool,
    pub awaits_master: bool,
    /// Where, and for what size, it counts against the master limits.
    pub master: (u8, Vector<N>),
    pub blacklist: Option<Blacklist>,
    /// In the order that they are served.
    pub asks: Range<usize>,
    /// The latest first, and then its reservations.
    pub containers: Range<usize>,
}

pub struct AskEntry<const N: usize> {
    pub app: u32,
    pub size: Vector<N>,
    /// 0 for a gang that no room is to be made for.
    pub count: u32,
    pub reserved: u32,
    pub partition: u8,
    /// Only with the detail, and only if they rule out some nodes.
    pub places: Option<Box<Places>>,
    pub brief: Option<Box<Brief>>,
}

pub struct GatheringEntry<const N: usize> {
    /// Its ask's, and the index of that.
    pub key: Key,
    pub ask: usize,
    /// In order.
    pub nodes: Arc<[u32]>,
    pub total: Vector<N>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Task,
    Master,
    Reservation,
}

pub struct ContainerEntry<const N: usize> {
    pub key: Key,
    pub app: u32,
    pub leaf: u32,
    pub node: u32,
    pub partition: u8,
    pub size: Vector<N>,
    pub role: Role,
    /// Its ask's priority and request id.
    pub ask: (i32, u64),
    /// How many containers were made after it.
    pub age: u32,
    pub is_borrowed: bool,
    pub gang: Option<GangId>,
    pub mark: Option<Mark>,
}

impl<const N: usize> ContainerEntry<N> {
    pub fn is_killable(&self) -> bool {
        self.mark.is_some_and(|mark| mark.is_killable)
    }
}

#[derive(Clone, Copy)]
pub struct NodeEntry<const N: usize> {
    pub free: Vector<N>,
    pub partition: u8,
    pub schedulable: bool,
    /// The ask that has reserved it, since when, and the reservation's own key.
    pub reservation: Option<(u32, Duration, Key)>,
}

pub struct Detail<const N: usize> {
    pub containers: Vec<ContainerEntry<N>>,
    pub nodes: Vec<NodeEntry<N>>,
    pub topology: Topology<N>,
}

/// A copy of the ledger, as far as preemption needs it. Entries refer to each other by index.
pub struct Census<const N: usize> {
    pub purpose: Purpose,
    pub now: Duration,
    pub tree: Arc<QueueTree>,
    pub policy: Policy,
    pub gatherings: Vec<GatheringEntry<N>>,
    /// Each with whether it lends.
    pub partitions: Vec<(Usage<N>, bool)>,
    pub apps: Vec<AppEntry<N>>,
    pub asks: Vec<AskEntry<N>>,
    /// These name no app.
    pub killable: Vec<ContainerEntry<N>>,
    pub detail: Option<Detail<N>>,
}

impl<const N: usize> Census<N> {
    /// A measure of the work that it takes to plan on it.
    pub fn entries(&self) -> usize {
        let detail = self.detail.as_ref().map_or(0, |detail| detail.containers.len() + detail.nodes.len());
        self.partitions.len() * (self.tree.queues().len() + self.apps.len()) + self.asks.len() + detail
    }

    pub fn asks_of(&self, app: &AppEntry<N>, partition: u8) -> impl Iterator<Item = (usize, &AskEntry<N>)> {
        app.asks.clone().map(|index| (index, &self.asks[index])).filter(move |(_, ask)| ask.partition == partition)
    }

    /// What an app waits for in a partition, and the part of that which it has reserved.
    pub fn demand_of(&self, app: &AppEntry<N>, partition: u8) -> (Vector<N>, Vector<N>) {
        // Far above any cluster, and low enough to be added up.
        let most = Vector([1 << 52; N]);
        self.asks_of(app, partition).fold(Default::default(), |(pending, reserved), (_, ask)| {
            let times = |count: u32| ask.size.times(count).each_min(most);
            ((pending + times(ask.count)).each_min(most), reserved + times(ask.reserved))
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Warn,
    /// The container has been warned at least this long ago.
    Kill {
        wait: Duration,
    },
    /// The container is killable, and its room is needed.
    Reap,
    Unreserve,
    /// It ends a gathering, and names its ask in place of a container.
    Disperse,
}

/// A commit request for one step against one container or reservation, or a whole gang.
#[derive(Clone, Copy, Debug)]
pub struct Eviction {
    pub container: Key,
    pub step: Step,
    /// Whether it was chosen because its queue is above its guarantee.
    pub is_of_excess: bool,
}

#[derive(Debug)]
pub enum Findings {
    /// Something may be taken from these leaves.
    NeedsContainers(Vec<Name>),
    Planned {
        purpose: Purpose,
        as_of: Duration,
        config: Arc<Config>,
        evictions: Vec<Eviction>,
        /// Whether a later round could find more, even if nothing changes.
        is_unfinished: bool,
    },
}

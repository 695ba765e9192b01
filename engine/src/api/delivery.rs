//! Events on their way from the committer to the caller.

use std::sync::Arc;

use crate::{
    AppId, Container, ContainerId, Event, GangId, Locality, NodeId, QueueTree, ReleaseCause, Resource, Stats, TaskId,
    Ticket, UnreserveCause,
};

/// A new container or reservation. It names its size by index, which halves its bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grant {
    pub id: ContainerId,
    pub app: AppId,
    pub node: NodeId,
    pub request_id: u64,
    pub size: u32,
    pub priority: i32,
    /// The id of its task or the number of its gang, as `tag` says.
    pub number: u32,
    pub tag: Tag,
    pub is_master: bool,
    pub locality: Locality,
    pub is_reservation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    None,
    Task,
    Gang,
}

impl Grant {
    #[inline]
    pub fn container(self, size: Resource) -> Container {
        let Self { id, app, node, request_id, priority, is_master, locality, .. } = self;
        let task = (self.tag == Tag::Task).then_some(TaskId(self.number));
        let gang = (self.tag == Tag::Gang).then_some(GangId::of(id.epoch(), self.number));
        Container {
            id,
            app,
            node,
            size,
            priority,
            request_id,
            is_master,
            locality,
            task,
            gang,
            version: 0,
            increases: None,
        }
    }
}

/// An event as it crosses between threads.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Record {
    Granted(Grant),
    Released {
        container: ContainerId,
        app: AppId,
        cause: ReleaseCause,
    },
    Unreserved {
        reservation: ContainerId,
        app: AppId,
        cause: UnreserveCause,
    },
    Activated(AppId),
    Applied(Ticket),
    Settled,
    /// The next of the events that travel whole, being large or rare.
    Whole,
}

/// What the committer hands to the caller at one time.
#[derive(Debug, Default)]
pub struct Delivery {
    pub(crate) records: Vec<Record>,
    pub(crate) whole: Vec<Event>,
    /// Sizes first used since the last delivery, in the order of their indices.
    pub(crate) new_sizes: Vec<Resource>,
    /// The latest, if it has changed since the last delivery.
    pub(crate) tree: Option<Arc<QueueTree>>,
    pub(crate) batches_applied: u64,
    pub(crate) stats: Stats,
    /// With timings: when its first event came about, and when it was handed over.
    pub(crate) times_ns: [u64; 2],
}

impl Delivery {
    pub(crate) fn push_whole(&mut self, event: Event) {
        self.records.push(Record::Whole);
        self.whole.push(event);
    }

    /// `sizes` are all that have been used so far.
    pub(crate) fn events<'a>(&'a self, sizes: &'a [Resource]) -> Events<'a> {
        Events { records: self.records.iter(), whole: self.whole.iter(), sizes }
    }

    pub(crate) fn copy_from(&mut self, other: &Self) {
        self.records.clone_from(&other.records);
        self.whole.clone_from(&other.whole);
        self.new_sizes.clone_from(&other.new_sizes);
        self.tree.clone_from(&other.tree);
        (self.batches_applied, self.stats) = (other.batches_applied, other.stats);
    }

    /// Empties the buffers and keeps their memory.
    pub fn clear(&mut self) {
        self.records.clear();
        self.whole.clear();
        self.new_sizes.clear();
        (self.tree, self.batches_applied) = (None, 0);
    }
}

/// A batch of events, in commit order.
#[derive(Clone, Debug)]
pub struct Events<'a> {
    pub(crate) records: std::slice::Iter<'a, Record>,
    pub(crate) whole: std::slice::Iter<'a, Event>,
    pub(crate) sizes: &'a [Resource],
}

impl Events<'_> {
    #[inline(never)]
    fn next_whole(&mut self) -> Option<Event> {
        self.whole.next().cloned()
    }
}

impl Iterator for Events<'_> {
    type Item = Event;

    #[inline(always)]
    fn next(&mut self) -> Option<Event> {
        Some(match *self.records.next()? {
            Record::Granted(grant) => {
                let container = grant.container(self.sizes[grant.size as usize]);
                if grant.is_reservation { Event::Reserved(container) } else { Event::Allocated(container) }
            }
            Record::Unreserved { reservation, app, cause } => Event::Unreserved { reservation, app, cause },
            Record::Whole => return self.next_whole(),
            Record::Released { container, app, cause } => Event::Released { container, app, cause },
            Record::Activated(app) => Event::Activated(app),
            Record::Applied(ticket) => Event::Applied(ticket),
            Record::Settled => Event::Settled,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.records.size_hint()
    }
}

impl ExactSizeIterator for Events<'_> {}

/// Events kept for later, in less than half the memory of a `Vec<Event>`. They must all come from one engine.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct EventBuffer {
    records: Vec<Record>,
    whole: Vec<Event>,
    sizes: Vec<Resource>,
}

impl EventBuffer {
    /// Makes room for this many more, and touches it, so that adding them waits for no memory.
    pub fn reserve(&mut self, more: usize) {
        let length = self.records.len();
        self.records.resize(length + more, Record::Settled);
        self.records.truncate(length);
    }

    /// Adds events at the end.
    pub fn append(&mut self, events: Events<'_>) {
        self.records.extend_from_slice(events.records.as_slice());
        self.whole.extend_from_slice(events.whole.as_slice());
        self.sizes.extend_from_slice(events.sizes.get(self.sizes.len()..).unwrap_or_default());
    }

    /// The events, in the order that they were added.
    pub fn iter(&self) -> Events<'_> {
        Events { records: self.records.iter(), whole: self.whole.iter(), sizes: &self.sizes }
    }

    /// Empties it and keeps its memory. It may then serve another engine.
    pub fn clear(&mut self) {
        self.records.clear();
        self.whole.clear();
        self.sizes.clear();
    }
}

//! All that the committer and its callers share.
//!
//! Protocol: any number of senders put batches on the command channel, and one reader takes deliveries from a ring.
//! The committer takes commands even while the ring is full, and stops only placing, so a caller that sends and reads
//! on one thread cannot deadlock. To stop, the reader closes the gate, which waits out the sends under way; from then
//! `sent` is final, and the reader has everything once it has seen that many batches applied and the engine settled.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use atomic_waker::AtomicWaker;

use super::Layout;
use super::desk::{Asker, Question};
use crate::api::delivery::{Delivery, Events, Record};
use crate::metrics::Meters;
use crate::sync::{AtomicU64, Consumer, Doorbell, Ordering, Producer, RwLock, channel, ring};
use crate::{Command, Profiling, QueueTree, Resource, Stats, Ticket};

/// The deliveries that the committer may be ahead of the reader.
const RING_DELIVERIES: usize = if cfg!(loom) { 2 } else { 8 };

pub enum Message {
    Batch(Batch),
    Question(Question, Asker),
}

pub struct Batch {
    pub ticket: Ticket,
    pub commands: Vec<Command>,
    /// For the recorder. The sender makes it, to spare the committer.
    pub copy: Option<Vec<Command>>,
    pub asker: Option<Asker>,
    /// With timings.
    pub sent_ns: u64,
}

pub struct CommandPort {
    /// The gate. Senders hold it for reading; `None` is closed.
    channel: RwLock<Option<channel::Sender<Message>>>,
    /// Only counts. A sender's own reads follow its writes, and the gate orders the rest, so it is `Relaxed`.
    sent: AtomicU64,
    committer_bell: Arc<Doorbell>,
    pub meters: Arc<Meters>,
    is_recorded: bool,
    /// The message of the panic that has stopped the engine. It is set before anything closes.
    pub failure: Arc<OnceLock<String>>,
    /// A task that awaits events.
    pub reader: AtomicWaker,
    /// Whether events are dropped. It publishes nothing, and a ring follows it, so it is `Relaxed`.
    has_no_reader: AtomicBool,
}

impl CommandPort {
    /// `None` if the gate is closed or the engine has died.
    pub fn send(&self, commands: Vec<Command>) -> Option<Ticket> {
        self.send_for(commands, None)
    }

    pub(crate) fn send_for(&self, commands: Vec<Command>, asker: Option<Asker>) -> Option<Ticket> {
        let (copy, mut given) = (self.is_recorded.then(|| commands.clone()), None);
        self.post(|| {
            let ticket = *given.insert(Ticket(self.sent.fetch_add(1, Ordering::Relaxed)));
            let sent_ns = if self.meters.level >= Profiling::Timings { self.meters.now_ns() } else { 0 };
            Message::Batch(Batch { ticket, commands, copy, asker, sent_ns })
        })?;
        given
    }

    pub(crate) fn ask(&self, question: Question, asker: Asker) {
        self.post(|| Message::Question(question, asker));
    }

    fn post(&self, message: impl FnOnce() -> Message) -> Option<()> {
        let gate = self.channel.read();
        let channel = gate.as_ref().filter(|_| self.failure.get().is_none())?;
        if channel.is_full() {
            self.meters.sender_waits.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        }
        channel.send(message()).ok()?;
        self.committer_bell.ring();
        Some(())
    }

    /// Once the committer has gone, this also drops what it never took, and so answers those who wait for it.
    pub fn close(&self) {
        *self.channel.write() = None;
        self.reader.wake();
    }

    pub(crate) fn stop_reading(&self) {
        self.has_no_reader.store(true, std::sync::atomic::Ordering::Relaxed);
        self.committer_bell.ring();
    }
}

/// The reader's end.
pub struct CallerPort {
    pub commands: Arc<CommandPort>,
    pub bell: Arc<Doorbell>,
    deliveries: Consumer<Delivery>,
    delivery: Delivery,
    sizes: Vec<Resource>,
    pub tree: Arc<QueueTree>,
    applied: u64,
    settled: bool,
}

impl CallerPort {
    pub fn has_events(&mut self) -> bool {
        !self.deliveries.is_empty()
    }

    /// Whether every batch sent has been seen applied, and the engine seen to settle since.
    pub fn is_settled(&self) -> bool {
        self.settled && self.applied == self.commands.sent.load(Ordering::Relaxed)
    }

    #[cfg(feature = "internals")]
    pub fn receive(&mut self) -> Option<Events<'_>> {
        self.take_delivery().map(|_| self.events())
    }

    /// Returns its times, if there is one.
    pub fn take_delivery(&mut self) -> Option<[u64; 2]> {
        if !self.deliveries.pop(&mut self.delivery) {
            return None;
        }
        // Only a full ring can have put the committer to sleep.
        if self.deliveries.len() + 1 >= RING_DELIVERIES / 2 {
            self.commands.committer_bell.ring();
        }
        self.sizes.extend_from_slice(&self.delivery.new_sizes);
        self.delivery.tree.take().into_iter().for_each(|tree| self.tree = tree);
        self.applied += self.delivery.batches_applied;
        self.settled = matches!(self.delivery.records.last(), Some(Record::Settled));
        Some(self.delivery.times_ns)
    }

    /// Those of the last delivery.
    pub fn events(&self) -> Events<'_> {
        self.delivery.events(&self.sizes)
    }

    pub fn stats(&self) -> Stats {
        self.delivery.stats
    }
}

/// The committer's end.
pub struct CommitterPort {
    commands: channel::Receiver<Message>,
    deliveries: Producer<Delivery>,
    parcel: Delivery,
    pub bell: Arc<Doorbell>,
    caller_bell: Arc<Doorbell>,
    shared: Arc<CommandPort>,
}

impl CommitterPort {
    pub fn next_message(&self) -> Option<Message> {
        self.commands.try_recv().ok()
    }

    /// Whether the reader is near enough for another delivery.
    pub fn has_room(&mut self) -> bool {
        self.deliveries.has_room() || self.has_no_reader()
    }

    fn has_no_reader(&self) -> bool {
        self.shared.has_no_reader.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Hands over the outbox, for which there is room, and leaves it empty. `times_ns` is asked once it is packed.
    pub fn deliver(&mut self, outbox: &mut Delivery, times_ns: impl FnOnce() -> [u64; 2]) {
        if self.has_no_reader() {
            return outbox.clear();
        }
        // A copy, not a swap: the outbox stays in this core's cache.
        self.parcel.copy_from(outbox);
        outbox.clear();
        self.parcel.times_ns = times_ns();
        self.deliveries.push(&mut self.parcel);
        self.caller_bell.ring();
        self.shared.reader.wake();
    }
}

pub fn ports(
    committer_bell: Arc<Doorbell>,
    layout: &Layout,
    tree: Arc<QueueTree>,
    meters: &Arc<Meters>,
    is_recorded: bool,
) -> (CommitterPort, CallerPort) {
    let (sender, receiver) = layout.command_capacity.map_or_else(channel::unbounded, channel::bounded);
    let (producer, consumer) = ring(RING_DELIVERIES);
    let bell = Arc::new(Doorbell::default());
    let commands = Arc::new(CommandPort {
        channel: RwLock::new(Some(sender)),
        sent: AtomicU64::new(0),
        committer_bell: Arc::clone(&committer_bell),
        meters: Arc::clone(meters),
        is_recorded,
        failure: Arc::default(),
        reader: AtomicWaker::new(),
        has_no_reader: AtomicBool::new(false),
    });
    let (delivery, sizes) = (Delivery::default(), Vec::new());
    (
        CommitterPort {
            commands: receiver,
            deliveries: producer,
            parcel: Delivery::default(),
            bell: committer_bell,
            caller_bell: Arc::clone(&bell),
            shared: Arc::clone(&commands),
        },
        CallerPort { commands, bell, deliveries: consumer, delivery, sizes, tree, applied: 0, settled: true },
    )
}

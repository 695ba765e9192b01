//! An independent judge of the engine.
//!
//! It sees only what a caller sees: the commands sent and the events received. It keeps its own books and has its own,
//! deliberately plain, version of every rule, so that a mistake in the engine is not repeated here. It takes only the
//! resolved queue tree and each queue's share from the engine's crate; the comparisons with Hadoop check those.

mod activation;
mod apps;
mod arithmetic;
mod asks;
mod batch;
mod books;
mod commands;
mod events;
mod gangs;
mod limits;
mod offer;
mod order;
mod parallel;
mod placements;
mod preemption;
mod protocol;
mod queues;
mod recovery;
mod violation;
mod waiting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use heddle_engine::{AppId, Command, Config, ContainerId, Event, QueueChange, ReleaseCause, Resource, Ticket};

use apps::Acceptance;
use asks::AskKey;
use batch::{Answer, Answers, Effects, Notice};
use books::{Books, Reservation};
pub use violation::Violation;
pub use waiting::{Cause, Waiting};

/// Checking that nothing is left waiting walks the whole cluster. Each event earns this many steps of such walks,
/// so that a long run stays linear; the last state is always checked.
const STEPS_PER_EVENT: u64 = 8;
const FREE_STEPS: u64 = 20_000_000;

pub struct Auditor {
    books: Books,
    sent: HashMap<Ticket, Vec<Command>>,
    answers: Answers,
    /// The container that a verdict has announced, and the index of its command.
    announced: Option<(ContainerId, usize)>,
    /// The reservation that the next placement must take the place of, and whether on the same node.
    given_up: Option<(ContainerId, Reservation, bool)>,
    /// The gang whose gathering has just been fulfilled, the one that is starting, and the members that must be killed next.
    gathered: Option<(AppId, AskKey)>,
    starting: Option<gangs::Start>,
    doomed: BTreeSet<ContainerId>,
    /// Whether the engine has said that delays were running when it last settled.
    delayed: bool,
    reported: Effects,
    expected: Effects,
    settled: bool,
    /// Since the engine last settled: the manual clock's time after the first batch, and whether another has come.
    woken_at: Duration,
    overlapped: bool,
    steps_earned: u64,
    /// If order is checked: the containers that may be out of order after a command that overlaps placement.
    order_grace: Option<u64>,
    grace_left: u64,
}

impl Auditor {
    /// `config` must be valid.
    pub fn new(config: &Config) -> Self {
        Self {
            books: Books::new(Arc::new(config.resolve().expect("the configuration is valid"))),
            sent: HashMap::default(),
            answers: Answers::default(),
            announced: None,
            given_up: None,
            gathered: None,
            starting: None,
            doomed: BTreeSet::new(),
            delayed: false,
            reported: Effects::default(),
            expected: Effects::default(),
            settled: true,
            woken_at: Duration::ZERO,
            overlapped: false,
            steps_earned: FREE_STEPS,
            order_grace: None,
            grace_left: 0,
        }
    }

    /// Also checks that each container is the very one that strict order gives next, but for up to `grace` after a
    /// batch that arrives while placement is under way. This walks the queue tree for every container.
    #[must_use]
    pub fn checking_order(self, grace: u64) -> Self {
        Self { order_grace: Some(grace), ..self }
    }

    /// Notes a batch, before any of its events.
    pub fn sent(&mut self, ticket: Ticket, commands: Vec<Command>) {
        self.sent.insert(ticket, commands);
    }

    /// Judges the next event. After a violation the books are no longer to be trusted.
    pub fn observe(&mut self, event: &Event) -> Result<(), Violation> {
        self.steps_earned += STEPS_PER_EVENT;
        self.check_gangs_go_on(event)?;
        match *event {
            Event::Allocated(container) | Event::Reserved(container) => {
                match self.announced.take_if(|(id, _)| *id == container.id) {
                    Some((_, index)) => _ = self.answers.by_index.insert(index, Answer::Committed(Some(container))),
                    None => self.placed(&self.books.placement_of(&container, matches!(event, Event::Reserved(_))))?,
                }
            }
            Event::Resized(ref resized) => match self.books.increase_of(resized) {
                Some(increase) => self.placed(&increase)?,
                None => {
                    self.reported.resized.push((resized.container, resized.size.memory_mb(), resized.size.vcores()))
                }
            },
            Event::Released { container, app, cause } => {
                self.reported.released.push((container, app));
                if cause == ReleaseCause::Preempted {
                    self.killed(container, app)?;
                }
            }
            Event::Warned { container, app } => self.books.warn(container, app, self.woken_at)?,
            Event::WouldPreempt { container, app } => self.books.note_observed(container, app)?,
            Event::Expired(app) => {
                self.note_own_change()?;
                self.books.expire(app, &mut self.expected).ok_or(Violation::ExpiredEarly(app))?;
            }
            Event::Accepted { app, ref queue, priority } => {
                self.answers.notices.push_back(Notice::Accepted(Acceptance { app, queue: queue.clone(), priority }));
            }
            Event::Reloaded(ref new) => self.answers.notices.push_back(Notice::Reloaded(Arc::clone(&new.tree))),
            Event::QueuesChanged(ref changes) => self.queues_changed(changes)?,
            Event::Unreserved { reservation, app, cause } => self.unreserved(reservation, app, cause)?,
            Event::Gathering(ref gathering) => self.gathering(gathering)?,
            Event::GatheringEnded { app, priority, request_id, cause } => {
                self.gathering_ended(app, AskKey::Containers(priority, request_id), cause)?
            }
            Event::Orphaned { container, .. } => self.reported.orphaned.push(container),
            Event::Replied { ticket, index, ref reply } if !self.sent.contains_key(&ticket) => {
                self.books.close_call((ticket, index), Some(reply))?
            }
            Event::Refused { ticket, index, .. } if !self.sent.contains_key(&ticket) => {
                self.books.close_call((ticket, index), None)?
            }
            Event::Activated(app) => self.reported.activated.push(app),
            Event::Refused { index, .. } => _ = self.answers.by_index.insert(index, Answer::Refused),
            Event::Replied { index, ref reply, .. } => {
                _ = self.answers.by_index.insert(index, Answer::Replied(Arc::clone(reply)))
            }
            Event::Verdict { index, verdict, .. } => {
                self.announced = verdict.ok().flatten().map(|id| (id, index));
                self.answers.by_index.insert(index, verdict.map_or(Answer::Rejected, |_| Answer::Committed(None)));
            }
            Event::Delayed(_) => self.delayed = true,
            Event::Applied(ticket) => self.applied(ticket)?,
            Event::Settled => {
                self.check_between_batches()?;
                (self.settled, self.overlapped, self.grace_left) = (true, false, 0);
                let is_idle = self.books.wanting == 0 && self.books.reservations.is_empty() && self.given_up.is_none();
                if let Some(left) = self.steps_earned.checked_sub(self.books.cost_of_offer()).filter(|_| !is_idle) {
                    self.steps_earned = left;
                    self.check_nothing_placeable()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Checks the final state, and says what still waits and why.
    pub fn finish(&self) -> Result<Vec<Waiting>, Violation> {
        if !self.sent.is_empty()
            || !self.books.open_calls.is_empty()
            || !self.answers.is_empty()
            || self.reported != self.expected
        {
            return Err(Violation::BrokenBatch);
        }
        if !self.settled {
            return Err(Violation::NeverSettled);
        }
        self.check_nothing_placeable()?;
        Ok(self.books.waiting())
    }

    /// What all containers hold together. Reservations are left out.
    pub fn used(&self) -> Resource {
        self.books.nodes.values().fold(Resource::ZERO, |sum, node| sum + node.capacity - node.free)
    }

    fn check_between_batches(&mut self) -> Result<(), Violation> {
        match self.answers.is_empty() {
            true if self.reported == Effects::default() && self.expected == Effects::default() => Ok(()),
            true => self.reported.match_with(&mut self.expected, None),
            false => Err(Violation::BrokenBatch),
        }
    }

    fn check_nothing_placeable(&self) -> Result<(), Violation> {
        let next = if self.books.held { None } else { self.books.left_waiting(!self.delayed) };
        let next = self.given_up.map(|(_, reservation, _)| reservation.app).or(next);
        next.map_or(Ok(()), |app| Err(Violation::LeftWaiting(app)))
    }

    fn applied(&mut self, ticket: Ticket) -> Result<(), Violation> {
        let commands = self.sent.remove(&ticket).ok_or(Violation::UnknownBatch(ticket))?;
        self.books.apply(ticket, commands, std::mem::take(&mut self.answers), &mut self.expected)?;
        self.delayed = false;
        if std::mem::replace(&mut self.settled, false) {
            self.woken_at = self.books.now.unwrap_or_default();
        } else {
            (self.overlapped, self.grace_left) = (true, self.order_grace.unwrap_or(0));
        }
        self.reported.match_with(&mut self.expected, Some(ticket))
    }

    /// For a change that no command has caused. Under a manual clock, it comes while nothing is being placed.
    fn note_own_change(&mut self) -> Result<(), Violation> {
        if self.overlapped || self.books.now.is_none() {
            self.grace_left = self.order_grace.unwrap_or(0);
        }
        (self.settled, self.delayed) = (false, false);
        if self.answers.is_empty() { Ok(()) } else { Err(Violation::BrokenBatch) }
    }

    /// Only a submission creates queues, and only the engine's monitors change them otherwise.
    fn queues_changed(&mut self, changes: &Arc<[QueueChange]>) -> Result<(), Violation> {
        let creates = |change: &QueueChange| matches!(change, QueueChange::Set { path, .. } if self.books.tree.find(path).is_err());
        if !self.answers.is_empty() || changes.iter().any(creates) {
            self.answers.notices.push_back(Notice::Created(Arc::clone(changes)));
            return Ok(());
        }
        self.note_own_change()?;
        self.books.adopt(Arc::new(self.books.tree.changed(changes)), &mut self.expected).ok_or(Violation::LostQueue)
    }
}

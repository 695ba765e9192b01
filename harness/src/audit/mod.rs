//! An independent judge of the engine.
//!
//! It sees only what a caller sees: the commands sent and the events received. It keeps its own books and has its own,
//! deliberately plain, version of every rule, so that a mistake in the engine is not repeated here.

mod activation;
mod arithmetic;
mod asks;
mod books;
mod commands;
mod limits;
mod offer;
mod order;
mod placements;
mod protocol;
mod queues;
mod violation;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use heddle_engine::{
    AppId, Command, Config, Container, ContainerId, Event, Locality, Reply, Resource, Ticket, UnreserveCause,
};

use books::{Books, Reservation};
use placements::Placement;
pub use violation::Violation;
pub use waiting::{Cause, Waiting};

/// Checking that nothing is left waiting walks the whole cluster. Each event earns this many steps of such walks,
/// so that a long run stays linear; the last state is always checked.
const STEPS_PER_EVENT: u64 = 32;
const FREE_STEPS: u64 = 20_000_000;

/// What the engine has reported of the batch that it is in the middle of.
#[derive(Default, PartialEq)]
struct Effects {
    released: Vec<(ContainerId, AppId)>,
    unreserved: Vec<(ContainerId, AppId)>,
    /// With the new memory and vcores.
    resized: Vec<(ContainerId, i64, i64)>,
    activated: Vec<AppId>,
}

/// What the engine has said to one command of that batch.
enum Answer {
    Refused,
    Replied(Arc<Reply>),
    Rejected,
    Committed(Option<Container>),
}

pub struct Auditor {
    books: Books,
    sent: HashMap<Ticket, Vec<Command>>,
    answers: BTreeMap<usize, Answer>,
    /// The container that a verdict has announced, and the index of its command.
    announced: Option<(ContainerId, usize)>,
    /// The reservation that the next placement must take the place of, and whether on the same node.
    given_up: Option<(ContainerId, Reservation, bool)>,
    /// Whether the engine has said that delays were running when it last settled.
    delayed: bool,
    reported: Effects,
    settled: bool,
    steps_earned: u64,
    /// If order is checked: the containers that may be out of order after a command that overlaps placement.
    order_grace: Option<u64>,
    grace_left: u64,
}

impl Auditor {
    /// `config` must be valid.
    pub fn new(config: &Config) -> Self {
        Self {
            books: Books::new(config),
            sent: HashMap::default(),
            answers: BTreeMap::new(),
            announced: None,
            given_up: None,
            delayed: false,
            reported: Effects::default(),
            settled: true,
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
        match *event {
            Event::Allocated(container) | Event::Reserved(container) => {
                match self.announced.take_if(|(id, _)| *id == container.id) {
                    Some((_, index)) => _ = self.answers.insert(index, Answer::Committed(Some(container))),
                    None => self.placed(&self.books.placement_of(&container, matches!(event, Event::Reserved(_))))?,
                }
            }
            Event::Resized(ref resized) => match self.books.increase_of(resized) {
                Some(increase) => self.placed(&increase)?,
                None => {
                    self.reported.resized.push((resized.container, resized.size.memory_mb(), resized.size.vcores()))
                }
            },
            Event::Released { container, app, .. } => self.reported.released.push((container, app)),
            Event::Unreserved { reservation, app, cause } => self.unreserved(reservation, app, cause)?,
            Event::Activated(app) => self.reported.activated.push(app),
            Event::Refused { index, .. } => _ = self.answers.insert(index, Answer::Refused),
            Event::Replied { index, ref reply, .. } => {
                _ = self.answers.insert(index, Answer::Replied(Arc::clone(reply)))
            }
            Event::Verdict { index, verdict, .. } => {
                self.announced = verdict.ok().flatten().map(|id| (id, index));
                self.answers.insert(index, verdict.map_or(Answer::Rejected, |_| Answer::Committed(None)));
            }
            Event::Delayed(_) => self.delayed = true,
            Event::Applied(ticket) => self.applied(ticket)?,
            Event::Settled => {
                self.check_between_batches()?;
                (self.settled, self.grace_left) = (true, 0);
                if let Some(left) = self.steps_earned.checked_sub(self.books.cost_of_offer()) {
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
        if !self.sent.is_empty() {
            return Err(Violation::BrokenBatch);
        }
        self.check_between_batches()?;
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

    fn check_between_batches(&self) -> Result<(), Violation> {
        if self.reported == Effects::default() && self.answers.is_empty() {
            Ok(())
        } else {
            Err(Violation::BrokenBatch)
        }
    }

    fn check_nothing_placeable(&self) -> Result<(), Violation> {
        let next = if self.books.held { None } else { self.books.left_waiting(!self.delayed) };
        let next = self.given_up.map(|(_, reservation, _)| reservation.app).or(next);
        next.map_or(Ok(()), |app| Err(Violation::LeftWaiting(app)))
    }

    fn applied(&mut self, ticket: Ticket) -> Result<(), Violation> {
        let commands = self.sent.remove(&ticket).ok_or(Violation::UnknownBatch(ticket))?;
        let (mut answers, mut expected) = (std::mem::take(&mut self.answers), Effects::default());
        self.delayed = false;
        for (index, command) in commands.into_iter().enumerate() {
            let is_right = match (command, answers.remove(&index)) {
                (_, Some(Answer::Refused)) => Some(true),
                (Command::Allocate(call), Some(Answer::Replied(reply))) => {
                    self.books.allocate(&call, &reply, &mut expected)
                }
                (Command::Commit(request), Some(answer)) => {
                    self.books.follow_cluster_size(&mut expected);
                    let Answer::Committed(made) = answer else { continue };
                    self.books.commit(&request, made.as_ref(), &mut expected)?;
                    Some(made.is_some() == request.placement.is_some())
                }
                (Command::Allocate(_) | Command::Commit(_), _) | (_, Some(_)) => Some(false),
                (command, None) => self.books.execute(command, &mut expected).map(|()| true),
            };
            if !is_right.ok_or(Violation::NotRefused(ticket, index))? {
                return Err(Violation::WrongAnswer(ticket, index));
            }
        }
        self.books.follow_cluster_size(&mut expected);
        let mut reported = std::mem::take(&mut self.reported);
        for effects in [&mut expected, &mut reported] {
            effects.released.sort_unstable();
            effects.unreserved.sort_unstable();
            effects.activated.sort_unstable();
        }
        if !std::mem::replace(&mut self.settled, false) {
            self.grace_left = self.order_grace.unwrap_or(0);
        }
        if (reported.released, reported.unreserved, reported.resized)
            != (expected.released, expected.unreserved, expected.resized)
        {
            Err(Violation::WrongReleases(ticket))
        } else if reported.activated != expected.activated {
            Err(Violation::WrongActivations(ticket))
        } else {
            Ok(())
        }
    }

    fn unreserved(&mut self, id: ContainerId, app: AppId, cause: UnreserveCause) -> Result<(), Violation> {
        if cause == UnreserveCause::Dropped || self.announced.is_some() {
            self.reported.unreserved.push((id, app));
            return Ok(());
        }
        self.check_between_batches()?;
        let reservation =
            self.books.unreserve(id).filter(|held| held.app == app).ok_or(Violation::WrongReservation(id))?;
        let ask = &self.books.apps[&app].asks[&reservation.ask];
        let is_needless = || {
            ask.reservations.len() as u32 + 1 == ask.count
                || !self.books.allows(app, ask, Locality::Any, reservation.node)
        };
        let is_right = match cause {
            UnreserveCause::Needless => is_needless(),
            UnreserveCause::Traded if !self.books.config.continue_looking => false,
            _ => self.given_up.replace((id, reservation, cause == UnreserveCause::Fulfilled)).is_none(),
        };
        if is_right { Ok(()) } else { Err(Violation::WrongReservation(id)) }
    }

    fn placed(&mut self, placement: &Placement) -> Result<(), Violation> {
        self.check_between_batches()?;
        if self.books.held {
            return Err(Violation::PlacedWhileHeld(placement.id));
        }
        let given_up = self.given_up.take();
        if let Some((id, held, is_fulfilled)) = given_up
            && (held.app, held.ask, held.node == placement.node) != (placement.app, placement.ask, is_fulfilled)
        {
            return Err(Violation::WrongReservation(id));
        }
        let partition = |node| self.books.nodes.get(&node).map(|node| node.partition);
        let is_charged = given_up.is_some_and(|(_, held, _)| partition(held.node) == partition(placement.node));
        let scope = self.books.check_placement(placement, is_charged)?;
        if self.grace_left > 0 {
            self.grace_left -= 1;
        } else if self.order_grace.is_some() && given_up.is_none() {
            self.books.check_order(placement, scope).map_err(|next| Violation::OutOfOrder(placement.id, next))?;
        }
        self.books.book(placement);
        Ok(())
    }
}

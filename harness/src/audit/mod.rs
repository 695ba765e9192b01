//! An independent judge of the engine.
//!
//! It sees only what a caller sees: the commands sent and the events received. It keeps its own books and has its own,
//! deliberately plain, version of every rule, so that a mistake in the engine is not repeated here.

mod activation;
mod arithmetic;
mod books;
mod commands;
mod limits;
mod offer;

use std::collections::BTreeSet;

use foldhash::HashMap;
use heddle_engine::{AppId, Command, Config, Container, ContainerId, Event, Resource, Ticket};

use books::Books;
pub use offer::Cause;

/// Checking that nothing is left waiting walks the whole cluster. Each event earns this many steps of such walks,
/// so that a long run stays linear; the last state is always checked.
const STEPS_PER_EVENT: u64 = 32;
const FREE_STEPS: u64 = 20_000_000;

/// A broken rule.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Violation {
    #[error("container {0:?} was given out twice")]
    PlacedTwice(ContainerId),
    #[error("container {0:?} answers no waiting ask of an activated app")]
    NotAskedFor(ContainerId),
    #[error("container {0:?} does not have the rounded size of its ask")]
    WrongSize(ContainerId),
    #[error("container {0:?} is on a node that is absent or takes no containers")]
    NodeUnavailable(ContainerId),
    #[error("container {0:?} does not fit its node")]
    NodeOverfull(ContainerId),
    #[error("container {0:?} takes queue {1} past its maximum")]
    QueueOverMaximum(ContainerId, String),
    #[error("container {0:?} went to a user who was over the limit")]
    UserOverLimit(ContainerId),
    #[error("container {0:?} was placed while placement was held")]
    PlacedWhileHeld(ContainerId),
    #[error("container {0:?} is out of order; next was {1:?}")]
    OutOfOrder(ContainerId, Option<AppId>),
    #[error("the engine settled, though the rules would place a container for {0:?}")]
    LeftWaiting(AppId),
    #[error("the containers reported as released are not those that batch {0:?} ends")]
    WrongReleases(Ticket),
    #[error("the apps reported as activated are not those that batch {0:?} lets past the master limits")]
    WrongActivations(Ticket),
    #[error("command {1} of batch {0:?} should have been refused")]
    NotRefused(Ticket, usize),
    #[error("batch {0:?} was applied twice, or never sent")]
    UnknownBatch(Ticket),
    #[error("a batch was never applied, or did not take effect as a whole")]
    BrokenBatch,
    #[error("the run ended before the engine settled")]
    NeverSettled,
}

/// Containers that an app still wants, and why it does not get them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Waiting {
    pub app: AppId,
    pub containers: u64,
    pub cause: Cause,
}

/// What the engine has reported of the batch that it is in the middle of.
#[derive(Default, PartialEq)]
struct Effects {
    released: Vec<(ContainerId, AppId)>,
    activated: Vec<AppId>,
}

pub struct Auditor {
    books: Books,
    sent: HashMap<Ticket, Vec<Command>>,
    refused: BTreeSet<usize>,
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
            refused: BTreeSet::new(),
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
            Event::Allocated(ref container) => self.allocated(container)?,
            Event::Released { container, app, .. } => self.reported.released.push((container, app)),
            Event::Activated(app) => self.reported.activated.push(app),
            Event::Refused { index, .. } => _ = self.refused.insert(index),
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

    /// What all containers hold together.
    pub fn used(&self) -> Resource {
        self.books.queues[0].used
    }

    fn check_between_batches(&self) -> Result<(), Violation> {
        if self.reported == Effects::default() && self.refused.is_empty() {
            Ok(())
        } else {
            Err(Violation::BrokenBatch)
        }
    }

    fn check_nothing_placeable(&self) -> Result<(), Violation> {
        let next = if self.books.held { None } else { self.books.next_in_order() };
        next.map_or(Ok(()), |app| Err(Violation::LeftWaiting(app)))
    }

    fn applied(&mut self, ticket: Ticket) -> Result<(), Violation> {
        let commands = self.sent.remove(&ticket).ok_or(Violation::UnknownBatch(ticket))?;
        let refused = std::mem::take(&mut self.refused);
        let mut expected = Effects::default();
        for (index, command) in commands.into_iter().enumerate().filter(|(index, _)| !refused.contains(index)) {
            self.books.execute(command, &mut expected).ok_or(Violation::NotRefused(ticket, index))?;
        }
        self.books.follow_cluster_size(&mut expected);
        let mut reported = std::mem::take(&mut self.reported);
        for effects in [&mut expected, &mut reported] {
            effects.released.sort_unstable();
            effects.activated.sort_unstable();
        }
        if !std::mem::replace(&mut self.settled, false) {
            self.grace_left = self.order_grace.unwrap_or(0);
        }
        if reported.released != expected.released {
            Err(Violation::WrongReleases(ticket))
        } else if reported.activated != expected.activated {
            Err(Violation::WrongActivations(ticket))
        } else {
            Ok(())
        }
    }

    fn allocated(&mut self, container: &Container) -> Result<(), Violation> {
        self.check_between_batches()?;
        self.books.check_allocation(container)?;
        if self.grace_left > 0 {
            self.grace_left -= 1;
        } else if self.order_grace.is_some() {
            let next = self.books.next_in_order();
            let first_ask = self.books.apps[&container.app].asks.keys().next();
            if next != Some(container.app) || first_ask != Some(&(container.priority, container.request_id)) {
                return Err(Violation::OutOfOrder(container.id, next));
            }
        }
        self.books.allocate(container);
        Ok(())
    }
}

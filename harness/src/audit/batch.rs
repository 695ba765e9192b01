//! Holds what the engine has reported of a batch against what its commands should have done.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use heddle_engine::{AppId, Command, Container, ContainerId, QueueChange, QueueTree, Reply, Ticket};

use super::Violation;
use super::apps::Acceptance;
use super::asks::AskKey;
use super::books::Books;

/// What follows from commands, lifetimes and kills.
#[derive(Default, PartialEq)]
pub struct Effects {
    pub released: Vec<(ContainerId, AppId)>,
    pub unreserved: Vec<(ContainerId, AppId)>,
    /// With the new memory and vcores.
    pub resized: Vec<(ContainerId, i64, i64)>,
    pub activated: Vec<AppId>,
    /// The gatherings that have ended.
    pub dispersed: Vec<(AppId, AskKey)>,
    pub orphaned: Vec<ContainerId>,
}

impl Effects {
    /// Empties both. `ticket` is the batch that has just ended, if one has.
    pub fn match_with(&mut self, expected: &mut Self, ticket: Option<Ticket>) -> Result<(), Violation> {
        let [reported, expected] = [self, expected].map(std::mem::take).map(|mut effects| {
            effects.released.sort_unstable();
            effects.unreserved.sort_unstable();
            effects.activated.sort_unstable();
            effects.dispersed.sort_unstable();
            effects
        });
        match ticket {
            _ if reported == expected => Ok(()),
            None => Err(Violation::BrokenBatch),
            Some(ticket) if reported.activated != expected.activated => Err(Violation::WrongActivations(ticket)),
            Some(ticket) => Err(Violation::WrongReleases(ticket)),
        }
    }
}

/// What the engine has said to one command, by its index.
pub enum Answer {
    Refused,
    Replied(Arc<Reply>),
    Rejected,
    Committed(Option<Container>),
}

/// An answer that names no command, and so belongs to the next of its kind.
pub enum Notice {
    Created(Arc<[QueueChange]>),
    Accepted(Acceptance),
    Reloaded(Arc<QueueTree>),
}

/// What the engine has said to the batch that it is in the middle of.
#[derive(Default)]
pub struct Answers {
    pub by_index: BTreeMap<usize, Answer>,
    pub notices: VecDeque<Notice>,
}

impl Answers {
    pub fn is_empty(&self) -> bool {
        self.by_index.is_empty() && self.notices.is_empty()
    }
}

impl Books {
    pub(super) fn apply(
        &mut self,
        ticket: Ticket,
        commands: Vec<Command>,
        Answers { mut by_index, mut notices }: Answers,
        effects: &mut Effects,
    ) -> Result<(), Violation> {
        for (index, command) in commands.into_iter().enumerate() {
            let is_right = match (command, by_index.remove(&index)) {
                (_, Some(Answer::Refused)) => Some(true),
                (Command::Allocate(call), Some(Answer::Replied(reply))) => self.allocate(&call, &reply, effects),
                (Command::Allocate(call), None) if call.waits => self.open_call(&call, (ticket, index), effects),
                (Command::Commit(request), Some(answer)) => {
                    self.follow_cluster_size(effects);
                    let Answer::Committed(made) = answer else { continue };
                    self.commit(&request, made.as_ref(), effects)?;
                    Some(made.is_some() == request.placement.is_some())
                }
                (Command::Allocate(_) | Command::Commit(_), _) | (_, Some(_)) => Some(false),
                (command @ (Command::Submit(_) | Command::Move(..) | Command::Reload(_)), None) => {
                    self.follow_notices(command, &mut notices, effects)
                }
                (command, None) => self.execute(command, effects).map(|()| true),
            };
            if !is_right.ok_or(Violation::NotRefused(ticket, index))? {
                return Err(Violation::WrongAnswer(ticket, index));
            }
        }
        self.follow_cluster_size(effects);
        if notices.is_empty() { Ok(()) } else { Err(Violation::BrokenBatch) }
    }

    /// Returns `None` for a command that is invalid, and otherwise whether its notices are right.
    fn follow_notices(
        &mut self,
        command: Command,
        notices: &mut VecDeque<Notice>,
        effects: &mut Effects,
    ) -> Option<bool> {
        match (command, notices.pop_front()) {
            (Command::Submit(app), Some(Notice::Created(changes))) => {
                self.adopt(Arc::new(self.tree.changed(&changes)), effects)?;
                let Some(Notice::Accepted(accepted)) = notices.pop_front() else { return Some(false) };
                self.submit(app, &accepted, effects).map(|()| true)
            }
            (Command::Submit(app), Some(Notice::Accepted(accepted))) if app.id == accepted.app => {
                let is_right = self.is_as_requested(&app, &accepted);
                self.submit(app, &accepted, effects).map(|()| is_right)
            }
            (Command::Move(app, queue), Some(Notice::Accepted(accepted))) if app == accepted.app => {
                self.move_app(&queue, &accepted, effects).map(|()| true)
            }
            (Command::Reload(sent), Some(Notice::Reloaded(tree))) => {
                let has_taken_effect = |queue: &heddle_engine::Queue| {
                    tree.find(&queue.path).is_ok_and(|index| tree[index].settings == queue.settings)
                };
                let is_whole = sent.queues().iter().all(has_taken_effect);
                self.forget_waits();
                self.adopt(tree, effects).map(|()| is_whole)
            }
            _ => Some(false),
        }
    }
}

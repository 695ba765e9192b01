//! The callers that wait for an answer of their own, beside the stream of events.
//!
//! An answer's channel stays here until the answer is ready. So if the committer dies, it closes only once the cause
//! is known.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::ledger::Ledger;
use crate::{AppId, Event, Name, NodeStatus, Refusal, Reply, Ticket, Usage, Wait};

/// How long an answer may wait for placement to come to rest.
const PATIENCE: Duration = Duration::from_millis(10);

pub enum Question {
    Nodes,
    Usage,
    Why(AppId),
}

pub enum Answer {
    Done,
    Refused(Refusal),
    Accepted(Name),
    Replied(Arc<Reply>),
    Nodes(Vec<NodeStatus>),
    Usage(Usage),
    Why(Option<Box<Wait>>),
}

pub type Asker = oneshot::Sender<Answer>;

#[derive(Default)]
pub struct Desk {
    /// Of batches that have one command.
    callers: HashMap<Ticket, Asker>,
    questions: Vec<(Question, Asker)>,
    due: Option<Duration>,
}

impl Desk {
    pub fn expect(&mut self, ticket: Ticket, asker: Asker) {
        self.callers.insert(ticket, asker);
    }

    pub fn ask(&mut self, question: Question, asker: Asker) {
        self.questions.push((question, asker));
    }

    /// When all that waits must be answered.
    pub fn due(&self) -> Option<Duration> {
        self.due
    }

    /// Answers a batch that has caused these events, unless it has left a call open.
    pub fn follow_batch(&mut self, ticket: Ticket, events: &[Event], is_open: bool) {
        if let Some(asker) = (!is_open).then(|| self.callers.remove(&ticket)).flatten() {
            // Its caller may not have cared to wait.
            _ = asker.send(events.iter().find_map(answer_in).unwrap_or(Answer::Done));
        }
    }

    /// Gives the answers that are ready. `is_at_rest`: whether waiting would change nothing. Returns whether it gave any.
    #[inline]
    pub fn tend<const N: usize>(&mut self, ledger: &mut Ledger<N>, is_at_rest: bool, now: Duration) -> bool {
        (ledger.open_calls() > 0 || !self.questions.is_empty()) && self.answer(ledger, is_at_rest, now)
    }

    #[inline(never)]
    fn answer<const N: usize>(&mut self, ledger: &mut Ledger<N>, is_at_rest: bool, now: Duration) -> bool {
        let is_final = is_at_rest || now >= *self.due.get_or_insert(now + PATIENCE);
        let (events, questions) = (ledger.outbox.whole.len(), self.questions.len());
        ledger.close_calls(|_, is_served| is_served || is_final);
        for event in &ledger.outbox.whole[events..] {
            if let Event::Replied { ticket, .. } | Event::Refused { ticket, .. } = *event {
                self.follow_batch(ticket, std::slice::from_ref(event), false);
            }
        }
        for index in (0..questions).rev() {
            let answer = match self.questions[index].0 {
                Question::Nodes => Answer::Nodes(ledger.node_statuses()),
                Question::Usage => Answer::Usage(ledger.all_usage()),
                Question::Why(_) if !is_final => continue,
                Question::Why(app) => {
                    ledger.why(app).map_or_else(Answer::Refused, |wait| Answer::Why(wait.map(Box::new)))
                }
            };
            _ = self.questions.swap_remove(index).1.send(answer);
        }
        self.due.take_if(|_| ledger.open_calls() == 0 && self.questions.is_empty());
        ledger.outbox.whole.len() > events || self.questions.len() < questions
    }
}

fn answer_in(event: &Event) -> Option<Answer> {
    match event {
        Event::Refused { reason, .. } => Some(Answer::Refused(reason.clone())),
        Event::Verdict { verdict: Err(reason), .. } => Some(Answer::Refused(Refusal::Rejected(*reason))),
        Event::Accepted { queue, .. } => Some(Answer::Accepted(queue.clone())),
        Event::Replied { reply, .. } => Some(Answer::Replied(Arc::clone(reply))),
        _ => None,
    }
}

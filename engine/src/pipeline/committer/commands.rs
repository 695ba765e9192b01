//! How the committer takes what callers send, and answers those who wait.

use std::time::Duration;

use super::Committer;
use crate::pipeline::crew::Crew;
use crate::pipeline::port::{Batch, Message};
use crate::{Series, Work};

/// Messages in one step, so that they cannot starve placement.
const MESSAGES_PER_STEP: usize = 256;

impl<const N: usize> Committer<N> {
    /// Returns whether there were batches, and whether there were questions.
    pub(super) fn take_messages(&mut self) -> (bool, bool) {
        let (mut has_batches, mut has_questions) = (false, false);
        for _ in 0..MESSAGES_PER_STEP {
            match self.port.next_message() {
                Some(Message::Batch(batch)) => {
                    self.execute(batch);
                    has_batches = true;
                }
                Some(Message::Question(question, asker)) => {
                    self.desk.ask(question, asker);
                    has_questions = true;
                }
                None => break,
            }
        }
        if has_batches {
            self.ledger.end_batches();
        }
        (has_batches, has_questions)
    }

    fn execute(&mut self, Batch { ticket, commands, copy, asker, sent_ns }: Batch) {
        let (ledger, Crew { probe, referee, .. }) = (&mut self.ledger, &mut self.crew);
        asker.into_iter().for_each(|asker| self.desk.expect(ticket, asker));
        if let Some((recorder, copy)) = self.recorder.as_mut().zip(copy) {
            recorder.note_batch(&mut ledger.outbox, ledger.monitors.now, ticket, copy);
        }
        let (count, unpublished) = (commands.len(), ledger.unpublished().map(<[u32]>::len));
        let (events, whole, open_calls) = (ledger.outbox.records.len(), ledger.outbox.whole.len(), ledger.open_calls());
        probe.received(sent_ns, None);
        ledger.execute_next(ticket, commands);
        self.desk.follow_batch(ticket, &ledger.outbox.whole[whole..], ledger.open_calls() > open_calls);
        if let Some(referee) = referee {
            referee.note_commands(ledger, unpublished);
            referee.shard_nodes = self.division.shard_nodes(ledger.node_slots());
        }
        probe.did(Work::Commands, count + ledger.outbox.records.len() - events);
        probe.record(Series::Commands, probe.since(sent_ns), 1);
    }

    /// No answer waits for a reader of events that has fallen behind, since that may be the same thread.
    pub(super) fn tend_desk(&mut self, now: Duration) -> bool {
        let is_at_rest = self.settled || (!self.has_room_for_events() && !self.port.has_room());
        self.desk.tend(&mut self.ledger, is_at_rest, now)
    }
}

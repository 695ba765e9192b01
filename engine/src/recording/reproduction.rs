//! Doing again what a recording says, on a fresh ledger, and holding each event against the record.

use std::sync::Arc;
use std::time::Duration;

use super::format::is_recorded;
use super::{Entry, Recording, RecordingError, RecordingFault};
use crate::api::delivery::Delivery;
use crate::ledger::Ledger;
use crate::{AppId, Command, Event, NodeStatus, QueueTree, Refusal, Resource, Ticket, Usage, Wait};

/// A [`Recording`] taking place again, placement for placement.
///
/// Commands are carried out as they were. Each recorded placement, warning and kill is proposed again, and each placement
/// must pass the committer's checks. Every event must then be the recorded one, down to its ids. So neither the timing of
/// threads nor a [`Policy`](crate::Policy) is needed, and the state can be read at any moment.
pub struct Reproduction {
    recording: Recording,
    stage: Box<dyn Stage>,
    sizes: Vec<Resource>,
    /// The events that have come about, and that the record has yet to confirm.
    unconfirmed: std::collections::VecDeque<Event>,
    next: Option<Entry>,
}

/// A ledger, whatever the width of its vectors.
trait Stage {
    fn execute(&mut self, at: Duration, ticket: Ticket, commands: Vec<Command>);
    fn reenact(&mut self, at: Duration, events: &[Event]) -> Result<(), String>;
    fn outbox(&mut self) -> &mut Delivery;
    fn nodes(&self) -> Vec<NodeStatus>;
    fn usage(&self) -> Usage;
    fn why(&mut self, app: AppId) -> Result<Option<Wait>, Refusal>;
}

impl<const N: usize> Stage for Ledger<N> {
    fn execute(&mut self, at: Duration, ticket: Ticket, commands: Vec<Command>) {
        self.pass_time(at);
        self.execute(ticket, commands);
    }

    fn reenact(&mut self, at: Duration, events: &[Event]) -> Result<(), String> {
        self.pass_time(at);
        self.reenact(events)
    }

    fn outbox(&mut self) -> &mut Delivery {
        &mut self.outbox
    }

    fn nodes(&self) -> Vec<NodeStatus> {
        self.node_statuses()
    }

    fn usage(&self) -> Usage {
        self.all_usage()
    }

    fn why(&mut self, app: AppId) -> Result<Option<Wait>, Refusal> {
        self.why(app)
    }
}

impl Recording {
    /// Sets up an engine's state as it was at the start. No entry must have been read.
    pub fn reproduce(self) -> Result<Reproduction, RecordingError> {
        fn stage<const N: usize>(tree: QueueTree, recording: &Recording) -> Box<dyn Stage> {
            let mut ledger = Ledger::<N>::new(Arc::new(tree));
            (ledger.epoch, ledger.timers.is_manual) = (recording.epoch, recording.has_manual_clock);
            Box::new(ledger)
        }
        let tree = self.config.resolve().map_err(|errors| self.error(RecordingFault::Damaged(errors.to_string())))?;
        let stage = for_width!(self.config, stage(tree, &self));
        Ok(Reproduction { recording: self, stage, sizes: Vec::new(), unconfirmed: Default::default(), next: None })
    }
}

impl Reproduction {
    /// Does the next entry again, and returns it. `None` is the end of the file, or an entry later than `until`.
    pub fn step(&mut self, until: Option<Duration>) -> Result<Option<Entry>, RecordingError> {
        if self.next.is_none() {
            self.next = self.recording.next().transpose()?;
        }
        let Some(entry) = self.next.take_if(|next| until.is_none_or(|until| next.at() <= until)) else {
            return Ok(None);
        };
        let outcome = match (&entry, self.unconfirmed.front()) {
            (Entry::Batch(..), Some(event)) => Err(format!("it gives {}, which the record lacks", brief(event))),
            (Entry::Batch(at, ticket, commands), None) => {
                self.stage.execute(*at, *ticket, commands.clone());
                self.collect();
                Ok(())
            }
            (Entry::Events(at, events), _) => {
                (0..events.len()).try_for_each(|first| self.confirm(*at, &events[first..]))
            }
            (Entry::End(..), _) => Ok(()),
        };
        outcome.map(|()| Some(entry)).map_err(|cause| self.recording.error(RecordingFault::Diverges(cause)))
    }

    /// After a step that gave `None`: whether that was for its time, and not for the end of the file.
    pub fn has_more(&self) -> bool {
        self.next.is_some()
    }

    /// Confirms the first of some events. One that no command has caused is brought about first.
    fn confirm(&mut self, at: Duration, events: &[Event]) -> Result<(), String> {
        let recorded = &events[0];
        if self.unconfirmed.is_empty() {
            if matches!(recorded, Event::Settled | Event::Delayed(_) | Event::Due(_)) {
                return Ok(());
            }
            self.stage.reenact(at, events).map_err(|cause| format!("{}: {cause}", brief(recorded)))?;
            self.collect();
        }
        match self.unconfirmed.pop_front() {
            Some(event) if event == *recorded => Ok(()),
            Some(event) => Err(format!("it gives {} in place of {}", brief(&event), brief(recorded))),
            None => Err(format!("nothing leads to {}", brief(recorded))),
        }
    }

    fn collect(&mut self) {
        let outbox = self.stage.outbox();
        self.sizes.extend_from_slice(&outbox.new_sizes);
        self.unconfirmed.extend(outbox.events(&self.sizes).filter(is_recorded));
        outbox.clear();
    }

    /// As [`Handle::nodes`](crate::Handle::nodes).
    pub fn nodes(&self) -> Vec<NodeStatus> {
        self.stage.nodes()
    }

    /// As [`Handle::usage`](crate::Handle::usage).
    pub fn usage(&self) -> Usage {
        self.stage.usage()
    }

    /// As [`Handle::why`](crate::Handle::why), but blind to a policy's filter and to locality delays, which are not recorded.
    pub fn why(&mut self, app: AppId) -> Result<Option<Wait>, Refusal> {
        self.stage.why(app)
    }
}

/// As the file has it.
fn brief(event: &Event) -> String {
    serde_json::to_string(event).unwrap_or_default().chars().take(300).collect()
}

impl std::fmt::Debug for Reproduction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reproduction").field("recording", &self.recording).finish_non_exhaustive()
    }
}

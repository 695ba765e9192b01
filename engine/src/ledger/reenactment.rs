//! Turns a recorded event that no command has caused back into the proposal or the step that caused it.

use std::time::Duration;

use super::Ledger;
use super::ask_list::AskName;
use crate::preemption::Step;
use crate::snapshot::{Action, NONE, Proposal};
use crate::{
    AppId, Container, ContainerId, Event, Locality, NodeId, Origin, Placement, QueueChange, Rejection, ReleaseCause,
    UnreserveCause,
};

type Outcome<T = ()> = Result<T, String>;

fn need<T>(found: Option<T>, what: &str) -> Outcome<T> {
    found.ok_or_else(|| format!("there is no such {what}"))
}

impl<const N: usize> Ledger<N> {
    /// Moves the clock, and runs no monitor: what those did is on record.
    pub fn pass_time(&mut self, now: Duration) {
        self.advance_time(now);
        self.end_rests();
    }

    /// Brings about the first of some events, and those after it that belong to the same commit.
    pub fn reenact(&mut self, events: &[Event]) -> Outcome {
        use UnreserveCause::{Fulfilled, Traded};
        match events[0] {
            Event::Allocated(Container { gang: Some(_), .. }) => return self.reenact_gang(events),
            Event::GatheringEnded { cause: Fulfilled, .. } => return self.reenact_gang(&events[1..]),
            Event::Allocated(_) | Event::Reserved(_) | Event::Resized(_) => {
                return self.reenact_placement(&events[0], NONE);
            }
            Event::Unreserved { reservation, cause, .. } => {
                let slot = need(self.live_slot(reservation).filter(|&slot| self.is_reservation(slot)), "reservation")?;
                match events.get(1).filter(|_| matches!(cause, Fulfilled | Traded)) {
                    Some(next) => return self.reenact_placement(next, self.containers[slot].node),
                    None => self.unreserve(self.containers[slot].node, cause),
                }
            }
            Event::Gathering(ref own) => {
                let ask = self.recorded_ask(own.app, own.priority, own.request_id)?;
                return self.reenact_group(Action::Gather, ask, &own.nodes);
            }
            Event::GatheringEnded { app, priority, request_id, cause } => {
                self.end_gathering(self.asks[self.recorded_ask(app, priority, request_id)?].row.partition, cause);
            }
            Event::Warned { container, .. } | Event::WouldPreempt { container, .. } => {
                self.apply_eviction(self.running_slot(container)?, Step::Warn, self.monitors.now);
            }
            Event::Released { container, cause: ReleaseCause::Preempted, .. } => {
                self.apply_eviction(self.running_slot(container)?, Step::Reap, self.monitors.now);
            }
            Event::Expired(app) => self.expire(need(self.app_slot(app).ok(), "app")?),
            Event::QueuesChanged(ref changes) => self.make_changes(self.monitors_changes(changes)),
            Event::Replied { ticket, index, .. } | Event::Refused { ticket, index, .. } => {
                self.close_calls(|call, _| call == (ticket, index));
            }
            _ => {}
        }
        Ok(())
    }

    fn recorded_ask(&self, app: AppId, priority: i32, request_id: u64) -> Outcome<u32> {
        need(self.app_slot(app).ok().and_then(|app| self.find_ask(app, AskName::new(priority, request_id))), "ask")
    }

    fn running_slot(&self, id: ContainerId) -> Outcome<u32> {
        need(self.container_slot(id).filter(|&slot| self.owner_of(slot).is_some()), "container")
    }

    /// The ask for a container's increase, and its node.
    fn recorded_increase(&self, id: ContainerId) -> Outcome<(u32, u32)> {
        let slot = self.running_slot(id)?;
        Ok((
            need(self.container_notes.get(&slot).and_then(|notes| notes.increase), "increase")?,
            self.containers[slot].node,
        ))
    }

    fn reenact_placement(&mut self, event: &Event, gives_up: u32) -> Outcome {
        let ((ask, node), locality, task) = match *event {
            Event::Resized(resized) => (self.recorded_increase(resized.container)?, Locality::Node, None),
            Event::Reserved(Container { increases: Some(id), .. }) => {
                (self.recorded_increase(id)?, Locality::Node, None)
            }
            Event::Allocated(own) | Event::Reserved(own) => {
                let ask = self.recorded_ask(own.app, own.priority, own.request_id)?;
                ((ask, need(self.node_slot(own.node).ok(), "node")?), own.locality, own.task)
            }
            _ => return Err("no placement follows it".into()),
        };
        let (reserve, blank) =
            (matches!(event, Event::Reserved(_)), Placement::new(AppId(0), NodeId(0), Default::default()));
        let proposal =
            self.proposal_for(&Placement { locality: Some(locality), task, reserve, ..blank }, ask, node, &[]);
        proposal.and_then(|proposal| self.commit(&Proposal { gives_up, ..proposal })).map_err(rejected)
    }

    fn reenact_gang(&mut self, events: &[Event]) -> Outcome {
        let Some(&Event::Allocated(first)) = events.first() else { return Err("no gang follows it".into()) };
        let node = |event: &Event| match event {
            Event::Allocated(own) if own.gang == first.gang => Some(own.node),
            _ => None,
        };
        let ask = self.recorded_ask(first.app, first.priority, first.request_id)?;
        self.reenact_group(Action::Start, ask, &Vec::from_iter(events.iter().map_while(node)))
    }

    fn reenact_group(&mut self, action: Action, ask: u32, nodes: &[NodeId]) -> Outcome {
        let proposal = |&node: &NodeId| {
            let node = self.nodes.key(need(self.node_slot(node).ok(), "node")?);
            Ok(Proposal { ask: self.asks.key(ask), node, gives_up: NONE, action, ..Proposal::default() })
        };
        let group: Vec<_> = nodes.iter().map(proposal).collect::<Outcome<_>>()?;
        need(group.first(), "node")?;
        self.commit_gang(&group).map_err(rejected)
    }

    /// What a monitor would do in place of recorded changes. Those are not trusted to leave a valid tree.
    fn monitors_changes(&self, recorded: &[QueueChange]) -> Vec<QueueChange> {
        let oldest = self.oldest_apps();
        let is_removable = |queue: usize| self.tree[queue].origin != Origin::Configured && oldest[queue].is_none();
        let is_removal = |change: &QueueChange| matches!(change, QueueChange::Removed(path) if self.tree.find(path).is_ok_and(is_removable));
        match recorded.iter().all(is_removal) {
            true => recorded.to_vec(),
            false => self.tree.redistribution(&self.cluster_size(), &|leaf| oldest[leaf], false),
        }
    }
}

fn rejected(reason: Rejection) -> String {
    format!("it is rejected, since {reason}")
}

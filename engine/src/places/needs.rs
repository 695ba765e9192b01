//! What an ask needs of its nodes beyond room, and what a planner is told of it.

use std::sync::Arc;

use super::Topology;
use crate::{Gang, Policy, Request, Requirement};

/// Few asks have any.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub attributes: Vec<Requirement>,
    /// Until its members have started.
    pub gang: Option<Gang>,
    /// The rack that its gang has started in, if it keeps to one.
    pub rack: Option<u32>,
    /// As a gang's does, for all its containers.
    pub keeps_to_partition: bool,
}

impl Needs {
    /// `None` if it needs nothing.
    pub fn shared(self) -> Option<Arc<Self>> {
        (self != Self::default()).then(|| Arc::new(self))
    }

    #[inline]
    pub fn are_met_by<const N: usize>(&self, node: u32, topology: &Topology<N>) -> bool {
        self.rack.is_none_or(|rack| rack == topology.address(node).rack)
            && (self.attributes.iter())
                .all(|own| topology.description(node).is_some_and(|node| own.is_met_by(&node.attributes)))
    }

    /// What the ask's further containers need once its gang has started, with a member in `rack`.
    pub fn after_start(&self, rack: u32) -> Arc<Self> {
        let rack = self.gang.filter(|gang| gang.in_one_rack).map(|_| rack).or(self.rack);
        Arc::new(Self { gang: None, rack, ..self.clone() })
    }
}

/// What an app's gangs may not do for now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Rest {
    #[default]
    None,
    FromGathering,
    /// One has been preempted, and would otherwise win its room straight back.
    FromStarting,
}

/// What is known of an ask that has needs, or of any ask under a policy.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    pub request: Request,
    pub needs: Option<Arc<Needs>>,
    pub rest: Rest,
    /// The node of its app's master and the index of that one's size. The master stays while the app waits.
    pub master: Option<(u32, u32)>,
    /// The nodes that its app's gangs have kept in vain, in order of slot.
    pub shunned: Option<Arc<[u32]>>,
}

impl Brief {
    #[inline]
    pub fn gang(&self) -> Option<Gang> {
        self.needs.as_ref()?.gang
    }

    #[inline]
    pub fn allows<const N: usize>(&self, node: u32, topology: &Topology<N>, policy: &Policy) -> bool {
        self.needs.as_ref().is_none_or(|needs| needs.are_met_by(node, topology))
            && topology.description(node).is_none_or(|node| policy.allows(&self.request, node))
    }
}

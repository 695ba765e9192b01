//! What the engine has decided in one turn, as `heddle.yarn.Decisions` reads it.

use std::collections::HashSet;

use heddle_engine::{AppId, Container, ContainerId, Event, Locality, NodeId, UnreserveCause};

/// In this order a turn's decisions fit on the nodes, whatever their order within each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Unreserve,
    Allocate,
    Reserve,
}

#[derive(Clone, Copy)]
struct Decision {
    kind: Kind,
    id: ContainerId,
    app: AppId,
    node: NodeId,
    priority: i32,
    request_id: u64,
    locality: Locality,
    /// Whether it is the container that a reservation was for.
    fulfils: bool,
}

#[derive(Default)]
pub struct Decisions {
    list: Vec<Decision>,
    next_fulfils: bool,
}

impl Decisions {
    pub fn note(&mut self, event: &Event) {
        let (kind, container) = match *event {
            Event::Allocated(container) => (Kind::Allocate, container),
            Event::Reserved(reservation) => (Kind::Reserve, reservation),
            Event::Unreserved { reservation, app, .. } => {
                (Kind::Unreserve, Container::new(reservation, app, NodeId::default(), Default::default()))
            }
            _ => return,
        };
        let Container { id, app, node, priority, request_id, locality, .. } = container;
        self.list.push(Decision { kind, id, app, node, priority, request_id, locality, fulfils: self.next_fulfils });
        self.next_fulfils = matches!(event, Event::Unreserved { cause: UnreserveCause::Fulfilled, .. });
    }

    /// Brings each ask's containers together, and leaves out the reservations that have come and gone.
    pub fn group(&mut self) {
        let of_kind = |kind| self.list.iter().filter(move |own| own.kind == kind).map(|own| own.id);
        let fleeting = &HashSet::<_>::from_iter(of_kind(Kind::Reserve)) & &of_kind(Kind::Unreserve).collect();
        self.list.retain(|own| own.kind == Kind::Allocate || !fleeting.contains(&own.id));
        self.list.sort_by_key(|own| (own.kind, own.app, own.priority, own.request_id));
    }

    pub fn words(&self) -> impl Iterator<Item = i64> {
        self.list.iter().flat_map(|own| {
            let head = i64::from(own.priority) << 32 | i64::from(own.fulfils) << 16 | (own.locality as i64) << 8;
            let [id, app, node, request_id] = [own.id.0, own.app.0, own.node.0, own.request_id].map(u64::cast_signed);
            [head | own.kind as i64, id, app, node, request_id]
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouping_unreserves_first_reserves_last_and_drops_fleeting_reservations() {
        let of = |id, app| Container::new(ContainerId(id), AppId(app), NodeId(1), Default::default());
        let ended = |id, cause| Event::Unreserved { reservation: ContainerId(id), app: AppId(1), cause };
        let mut decisions = Decisions::default();
        for event in [
            Event::Allocated(of(10, 2)),
            Event::Reserved(of(11, 1)),
            ended(5, UnreserveCause::Fulfilled),
            Event::Allocated(of(12, 1)),
            ended(11, UnreserveCause::Traded),
            Event::Reserved(of(13, 1)),
            Event::Allocated(of(14, 2)),
        ] {
            decisions.note(&event);
        }
        decisions.group();
        let order: Vec<_> = decisions.list.iter().map(|own| (own.id.0, own.fulfils)).collect();
        assert_eq!(order, [(5, false), (12, true), (10, false), (14, false), (13, false)]);
    }
}

//! Resizing a running container. An increase is an ask for the difference, tied to the container's node.

use foldhash::HashSet;

use super::Ledger;
use super::ask_list::{AskKind, AskName};
use super::asks::Demand;
use crate::places::{CountedRow, Places};
use crate::rules::{Loan, Vector};
use crate::snapshot::Key;
use crate::{ContainerId, Event, Locality, Resize, ResizeError, Resized};

impl<const N: usize> Ledger<N> {
    /// Carries out the valid requests of one call, and returns the others.
    pub(super) fn resize_all(&mut self, app: u32, requests: &[Resize]) -> Vec<(ContainerId, ResizeError)> {
        let (mut done, mut errors) = (HashSet::default(), Vec::new());
        for request in requests {
            let outcome =
                if done.contains(&request.container) { Err(ResizeError::Repeated) } else { self.resize(app, request) };
            match outcome {
                Ok(()) => _ = done.insert(request.container),
                Err(error) => errors.push((request.container, error)),
            }
        }
        errors
    }

    fn resize(&mut self, app: u32, request: &Resize) -> Result<(), ResizeError> {
        let is_own = |&slot: &u32| self.owner_of(slot) == Some(app);
        let slot = self.container_slot(request.container).filter(is_own).ok_or(ResizeError::UnknownContainer)?;
        let notes = self.container_notes.get(&slot).copied().unwrap_or_default();
        if request.version != notes.version {
            return Err(ResizeError::WrongVersion(notes.version));
        }
        let size = self.normalise(self.queue_of(app), &request.size, None).map_err(|_| ResizeError::InvalidSize)?;
        let change = size - self.sizes[self.containers[slot].size as usize];
        let (decrease, increase) = (change.each_min(Vector::ZERO), change.each_max(Vector::ZERO));
        notes.increase.map(|ask| self.remove_ask(ask));
        if decrease != Vector::ZERO || increase == Vector::ZERO {
            self.credit(slot, -decrease);
            self.free_room(self.containers[slot].node, -decrease);
            self.change_size(slot, decrease);
        }
        if increase != Vector::ZERO {
            self.ask_for_increase(slot, increase);
        }
        Ok(())
    }

    pub(super) fn ask_for_increase(&mut self, container: u32, size: Vector<N>) {
        self.absorb_cluster_change();
        let (app, node) = (self.containers[container].app, self.containers[container].node);
        let (address, mut places) = (self.topology.address(node), Box::new(Places::new(false)));
        self.row_scratch.rows.extend([address.host, address.rack].map(|location| CountedRow::new(location, 1, false)));
        places.set_rows(&mut self.row_scratch, &self.topology);
        places.table.widest = Locality::Node;
        self.arrivals += 1;
        let name = AskName { kind: AskKind::Increase, priority: 0, request_id: self.arrivals };
        let partition = self.partition_towards(self.leaf_of(app), node);
        let ask = self.put_ask(app, name, Demand { places: Some(places), ..Demand::one(size, partition) });
        self.container_notes.entry(container).or_default().increase = ask;
        let ask = &mut self.asks[ask.expect("it wants one container")];
        ask.grows = container;
        if partition == self.nodes[node].partition {
            ask.row.patience.loan = Loan::Never;
        }
    }

    /// Records a container's new size, and tells its app. The caller does the accounting.
    #[inline(never)]
    pub(super) fn change_size(&mut self, slot: u32, change: Vector<N>) -> Key {
        let size = self.sizes[self.containers[slot].size as usize] + change;
        self.containers[slot].size = self.size_index(size);
        let notes = self.container_notes.entry(slot).or_default();
        notes.version = notes.version.wrapping_add(1);
        let (size, version) = (self.measure.granted(size), notes.version);
        let (container, app) = (self.container_id(slot), &mut self.apps[self.containers[slot].app]);
        let resized = Resized { container, app: app.id, size, version };
        if let Some(session) = app.session() {
            session.resized.push(resized);
        }
        self.outbox.push_whole(Event::Resized(resized));
        self.containers.key(slot)
    }
}

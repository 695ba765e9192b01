//! Taking over the containers that an earlier engine has placed. No limit has a say: they run already.

use super::Ledger;
use super::ask_list::AskName;
use super::containers::Origin;
use crate::rules::Vector;
use crate::snapshot::{DEFAULT_PARTITION, NONE};
use crate::{Container, Event, Refusal};

impl<const N: usize> Ledger<N> {
    pub(super) fn recover(&mut self, containers: &[Container]) -> Result<(), Refusal> {
        let check = |container: &Container| match () {
            () if container.id.epoch() >= self.epoch => Err(Refusal::EpochNotEarlier(container.id.epoch())),
            () => self.check_capacity(&container.size).and_then(|()| self.node_slot(container.node)),
        };
        let nodes: Vec<u32> = containers.iter().map(check).collect::<Result<_, _>>()?;
        self.inherited.reserve(containers.len());
        for (container, node) in containers.iter().zip(nodes) {
            // A node that registers twice reports the same again.
            if self.container_slot(container.id).is_none() {
                self.inherit(container, node);
            }
        }
        Ok(())
    }

    fn inherit(&mut self, container: &Container, node: u32) {
        let (app, size) = (self.app_slot(container.app).unwrap_or(NONE), self.measure.project(&container.size));
        let (index, partition) = (self.size_index(size), self.nodes[node].partition);
        let slot = self.link_container(node, app, index).slot;
        self.inherited.insert(slot, container.id);
        self.free_room(node, -size);
        if !Vector::ZERO.fits(self.nodes[node].free) {
            self.cluster.shrunk.insert(node);
        }
        let is_borrowed = app != NONE && self.partition_towards(self.leaf_of(app), node) != partition;
        let name = AskName::new(container.priority, container.request_id);
        self.note_origin(slot, |serial| Origin::new(name, is_borrowed || partition == DEFAULT_PARTITION, serial));
        if app == NONE {
            return self.outbox.push_whole(Event::Orphaned { container: container.id, node: container.node });
        }
        self.credit(slot, -size);
        container.gang.into_iter().for_each(|gang| self.gangs.enrol(self.containers.key(slot), gang));
        if container.version > 0 {
            self.container_notes.entry(slot).or_default().version = container.version;
        }
        if container.is_master && self.apps[app].awaits_master() {
            self.find_ask(app, AskName::MASTER).map(|ask| self.remove_ask(ask));
            self.apps[app].master_container = slot;
        }
        if !self.apps[app].row.activated {
            self.activate_past_limits(app);
        }
    }
}

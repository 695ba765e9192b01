//! What taking over running containers should do to the books.

use heddle_engine::Container;

use super::Effects;
use super::asks::AskKey;
use super::books::{Books, Placed};

impl Books {
    /// Returns `None` for a report that is invalid.
    pub(super) fn recover(&mut self, containers: &[Container], effects: &mut Effects) -> Option<()> {
        containers.iter().all(|container| self.nodes.contains_key(&container.node)).then_some(())?;
        for container in containers {
            let &Container { id, app, node, size, version, .. } = container;
            if self.containers.contains_key(&id) || self.stopping.contains_key(&id) {
                continue;
            } else if !self.apps.contains_key(&app) {
                let placed = Placed { app, node, size: self.size_index(size) };
                self.node_mut(node).free -= size;
                self.stopping.insert(id, placed);
                effects.orphaned.push(id);
                continue;
            }
            let mut placement = self.placement_of(container, false);
            placement.is_master &= self.apps[&app].awaits_master();
            self.add_container(&placement, None);
            let notes = self.notes.entry(id).or_default();
            (notes.launched, notes.version) = (true, version);
            if placement.is_master {
                self.remove_ask(app, AskKey::Containers(0, 0), effects);
            }
            self.activate_past_limits(app, effects);
        }
        Some(())
    }
}

//! What each command that needs no answer should do to the books.

use heddle_engine::{AppId, Command, ContainerId, Node, NodeId, NodeUpdate, Resource};

use super::Effects;
use super::books::{self, Books};

impl Books {
    /// Returns `None` for a command that cannot be carried out.
    pub(super) fn execute(&mut self, command: Command, effects: &mut Effects) -> Option<()> {
        match command {
            Command::AddPartition { name, exclusive } => match self.partition(&name) {
                Some(known) => (self.partitions[known].lends != exclusive).then_some(())?,
                None => self.config.partitions.enabled.then(|| self.open_partition(name, !exclusive))?,
            },
            Command::AddNode(node) => self.add_node(node)?,
            Command::UpdateNode(update) => self.update_node(&update, effects)?,
            Command::SetAttributes(node, attributes) => {
                self.drop_claims_if(self.nodes.get(&node)?.attributes != attributes, node, effects);
                self.node_mut(node).attributes = attributes;
            }
            Command::Blacklist(app, names) => {
                self.apps.get_mut(&app)?.blacklist = names.into_iter().collect();
                self.review_asks(app, effects);
            }
            Command::Recover(containers) => self.recover(&containers, effects)?,
            Command::RemoveNode(node) => self.remove_node(node, effects)?,
            Command::SetSchedulable(node, schedulable) => {
                self.nodes.get_mut(&node)?.schedulable = schedulable;
                self.drop_claims_if(!schedulable, node, effects);
            }
            Command::SetPriority(app, priority) => self.set_priority(app, priority)?,
            Command::Finish(app) => self.finish(app, effects)?,
            Command::Ask(app, ask) => {
                self.apps.get(&app).filter(|app| !app.awaits_master())?;
                self.change_ask(app, &ask, effects)?;
            }
            Command::Launch(containers) => {
                for id in containers.into_iter().filter(|id| self.containers.contains_key(id)) {
                    self.notes.entry(id).or_default().launched = true;
                }
            }
            Command::Release(containers) => containers.into_iter().for_each(|id| self.release(id, effects)),
            Command::Inspect => self.follow_cluster_size(effects),
            Command::SetTime(now) => self.now = self.now.max(Some(now)),
            Command::SkipDelay | Command::Explain(_) => {}
            Command::Hold => self.held = true,
            Command::Resume => self.held = false,
            _ => return None,
        }
        Some(())
    }

    fn release(&mut self, id: ContainerId, effects: &mut Effects) {
        self.drop_reservation(id, effects);
        if let Some(placed) = self.stopping.remove(&id) {
            self.nodes.entry(placed.node).and_modify(|node| node.free += self.sizes[placed.size]);
        }
        if let Some(orphan) = self.end_container(id, true, effects) {
            self.restart(orphan, effects);
        }
    }

    fn add_node(&mut self, node: Node) -> Option<()> {
        let (Node { id, capacity, name, rack, attributes, .. }, partition) =
            (node.clone(), self.partition(&node.partition)?);
        let is_taken = name.clone().is_some_and(|name| self.nodes_by_name.insert(name, id).is_some());
        let (free, schedulable, is_kept, reservation, containers) = (capacity, true, false, None, Default::default());
        let record = books::Node {
            capacity,
            free,
            name,
            rack,
            partition,
            attributes,
            schedulable,
            is_kept,
            reservation,
            containers,
        };
        (self.nodes.insert(id, record.into()).is_none() && !is_taken).then(|| self.count_node(id, 1))
    }

    fn count_node(&mut self, node: NodeId, sign: i64) {
        let books::Node { capacity, partition, .. } = *self.nodes[&node];
        for (i, amounts) in self.node_amounts.iter_mut().enumerate() {
            let nodes = amounts.remove(&capacity[i]).unwrap_or(0) + sign;
            amounts.extend((nodes > 0).then_some((capacity[i], nodes)));
            self.partitions[partition].capacity[i] += sign * capacity[i];
        }
        self.resized = true;
    }

    fn drop_claims_if(&mut self, must_go: bool, node: NodeId, effects: &mut Effects) {
        if let Some(id) = self.nodes[&node].reservation.filter(|_| must_go) {
            self.drop_reservation(id, effects);
        }
        if must_go && self.nodes[&node].is_kept {
            self.drop_gathering(self.nodes[&node].partition, effects);
        }
    }

    fn update_node(&mut self, update: &NodeUpdate, effects: &mut Effects) -> Option<()> {
        let books::Node { capacity: old_capacity, partition: from, .. } = **self.nodes.get(&update.id)?;
        let to = update.partition.as_ref().map_or(Some(from), |name| self.partition(name))?;
        self.count_node(update.id, -1);
        let (node, capacity) = (self.node_mut(update.id), update.capacity.unwrap_or(old_capacity));
        (node.capacity, node.free) = (capacity, node.free + capacity - old_capacity);
        self.drop_claims_if((to, capacity) != (from, old_capacity), update.id, effects);
        self.node_mut(update.id).partition = to;
        self.count_node(update.id, 1);
        let mut increases = Vec::new();
        for id in if to == from { Vec::new() } else { self.nodes[&update.id].containers.0.clone() } {
            let Some(&books::Placed { app, size, .. }) = self.containers.get(&id) else { continue };
            self.charge(app, from, Resource::ZERO - self.sizes[size]);
            self.charge(app, to, self.sizes[size]);
            increases.extend(self.notes.get(&id).and_then(|notes| notes.increase).map(|key| (key, id)));
        }
        increases.sort_unstable();
        for (_, id) in increases {
            let size = self.cancel_increase(id, effects)?;
            self.ask_for_increase(id, size, effects);
        }
        Some(())
    }

    fn remove_node(&mut self, node: NodeId, effects: &mut Effects) -> Option<()> {
        let containers = std::mem::take(&mut self.nodes.get_mut(&node)?.containers.0);
        self.drop_claims_if(true, node, effects);
        let mut orphans: Vec<AppId> =
            containers.into_iter().rev().filter_map(|id| self.end_container(id, true, effects)).collect();
        self.stopping.retain(|_, placed| placed.node != node);
        self.count_node(node, -1);
        self.nodes.remove(&node)?.name.map(|name| self.nodes_by_name.remove(&name));
        orphans.sort_by_key(|app| self.apps[app].arrival);
        orphans.into_iter().for_each(|app| self.restart(app, effects));
        Some(())
    }
}

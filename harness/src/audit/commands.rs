//! What each command should do to the books.

use heddle_engine::{App, AppId, Ask, Command, ContainerId, NodeId, Resource};

use super::Effects;
use super::books::{self, Books, User};

impl Books {
    /// Returns `None` for a command that cannot be carried out.
    pub(super) fn execute(&mut self, command: Command, effects: &mut Effects) -> Option<()> {
        match command {
            Command::AddNode(node) => {
                let (capacity, containers) = (node.capacity, Default::default());
                let record = books::Node { capacity, free: capacity, schedulable: true, containers };
                self.nodes.insert(node.id, record).is_none().then(|| self.count_node(capacity, 1))?;
            }
            Command::RemoveNode(node) => self.remove_node(node, effects)?,
            Command::SetSchedulable(node, schedulable) => self.nodes.get_mut(&node)?.schedulable = schedulable,
            Command::Submit(app) => self.submit(app, effects)?,
            Command::Finish(app) => self.finish(app, effects)?,
            Command::Ask(app, ask) => self.ask(app, &ask, effects)?,
            Command::Release(containers) => {
                for container in containers {
                    if let Some(orphan) = self.end_container(container, effects) {
                        self.restart(orphan, effects);
                    }
                }
            }
            Command::Hold => self.held = true,
            Command::Resume => self.held = false,
            _ => return None,
        }
        Some(())
    }

    fn count_node(&mut self, capacity: Resource, sign: i64) {
        for (i, amounts) in self.node_amounts.iter_mut().enumerate() {
            let nodes = amounts.remove(&capacity[i]).unwrap_or(0) + sign;
            amounts.extend((nodes > 0).then_some((capacity[i], nodes)));
            self.capacity[i] += sign * capacity[i];
        }
        self.resized = true;
    }

    fn remove_node(&mut self, node: NodeId, effects: &mut Effects) -> Option<()> {
        let containers = std::mem::take(&mut self.nodes.get_mut(&node)?.containers.0);
        let mut orphans: Vec<AppId> = containers.into_iter().filter_map(|id| self.end_container(id, effects)).collect();
        let capacity = self.nodes.remove(&node)?.capacity;
        self.count_node(capacity, -1);
        orphans.sort_by_key(|app| self.apps[app].arrival);
        orphans.into_iter().for_each(|app| self.restart(app, effects));
        Some(())
    }

    /// Returns the app that this leaves without its master.
    fn end_container(&mut self, container: ContainerId, effects: &mut Effects) -> Option<AppId> {
        let (app, was_master) = self.release(container)?;
        effects.released.push((container, app));
        was_master.then_some(app)
    }

    /// The size that is granted, or `None` if the ask is invalid.
    fn rounded(&self, leaf: usize, asked: &Resource, is_master: bool) -> Option<Resource> {
        let of_cluster = self.config.maximum_allocation;
        let of_queue =
            self.lineage(leaf).find_map(|queue| self.queues[queue].settings.maximum_allocation).unwrap_or(of_cluster);
        let largest = |i: usize| self.node_amounts[i].keys().next_back().copied().unwrap_or(Resource::MAX_AMOUNT);
        if (0..Resource::MAX_TYPES).any(|i| asked[i] < 0 || asked[i] > of_queue[i].min(largest(i))) {
            return None;
        }
        let (math, cap) = (&self.math, if is_master { of_queue } else { of_cluster });
        let size = math.each(|i| math.up(*asked)[i].min(cap[i]).min(largest(i)).max(math.minimum[i]));
        Some(if math.dominant { size } else { size.with(Resource::VCORES, 1) })
    }

    fn submit(&mut self, app: App, effects: &mut Effects) -> Option<()> {
        let leaf = *self.leaves_by_name.get(&app.queue).filter(|_| !self.apps.contains_key(&app.id))?;
        let master_size = match app.master {
            Some(size) => Some(self.rounded(leaf, &size, true)?),
            None => None,
        };
        self.follow_cluster_size(effects);
        let weight =
            self.lineage(leaf).find_map(|queue| self.queues[queue].settings.user_weights.get(&app.user).copied());
        let queue = &mut self.queues[leaf];
        queue.users.entry(app.user.clone()).or_insert(User { weight: weight.unwrap_or(1.0), ..User::default() });
        self.arrivals += 1;
        let record = books::App {
            leaf,
            user: app.user,
            priority: app.priority.unwrap_or(queue.settings.default_app_priority).min(self.config.maximum_app_priority),
            arrival: self.arrivals,
            master_size,
            master: None,
            activated: false,
            asking: false,
            used_mb: 0,
            asks: Default::default(),
            containers: Default::default(),
        };
        self.apps.insert(app.id, record);
        self.change_user(app.id, |user| user.apps += 1);
        self.start_attempt(app.id, effects);
        Some(())
    }

    fn finish(&mut self, id: AppId, effects: &mut Effects) -> Option<()> {
        self.apps.get(&id)?;
        self.end_attempt(id, effects);
        let app = self.apps.remove(&id)?;
        let users = &mut self.queues[app.leaf].users;
        if users[&app.user].apps == 0 {
            users.remove(&app.user);
        }
        Some(())
    }

    fn restart(&mut self, app: AppId, effects: &mut Effects) {
        self.end_attempt(app, effects);
        self.change_user(app, |user| user.apps += 1);
        self.start_attempt(app, effects);
    }

    fn start_attempt(&mut self, app: AppId, effects: &mut Effects) {
        self.join_waiting(app);
        self.activate(self.apps[&app].leaf, effects);
        if let Some(size) = self.apps[&app].master_size {
            self.set_ask(app, (0, 0), size, 1);
        }
    }

    fn end_attempt(&mut self, app: AppId, effects: &mut Effects) {
        self.follow_cluster_size(effects);
        for container in std::mem::take(&mut self.app_mut(app).containers.0) {
            self.end_container(container, effects);
        }
        while let Some(&name) = self.apps[&app].asks.keys().next() {
            self.set_ask(app, name, Resource::ZERO, 0);
        }
        self.deactivate(app);
        self.change_user(app, |user| user.apps -= 1);
        self.activate(self.apps[&app].leaf, effects);
    }

    fn ask(&mut self, id: AppId, ask: &Ask, effects: &mut Effects) -> Option<()> {
        let app = self.apps.get(&id).filter(|app| app.master_size.is_none() || app.master.is_some())?;
        let size = if ask.count == 0 { Resource::ZERO } else { self.rounded(app.leaf, &ask.size, false)? };
        self.follow_cluster_size(effects);
        self.set_ask(id, (ask.priority, ask.request_id), size, ask.count);
        Some(())
    }

    /// After nodes have come or gone: new limits for every queue, and a pass over the waiting apps.
    pub(super) fn follow_cluster_size(&mut self, effects: &mut Effects) {
        if !std::mem::take(&mut self.resized) {
            return;
        }
        self.math.total = self.capacity;
        for queue in &mut self.queues {
            queue.guarantee = self.math.times(self.capacity, queue.capacity_fraction);
            queue.maximum = self.math.times(self.capacity, queue.parent.map_or(1.0, |_| queue.maximum_fraction));
            queue.totals = Default::default();
            queue.users.values().for_each(|user| queue.totals.count(user, 1, &self.math));
        }
        (0..self.queues.len()).for_each(|leaf| self.activate(leaf, effects));
    }
}

//! What the life of an app should do to the books: its submission, its attempts, its moves and its end.

use heddle_engine::{App, AppId, Name, Resource};

use super::Effects;
use super::asks::{Ask, AskKey};
use super::books::{self, Books};

/// What the engine has said of an app that it took or moved.
pub struct Acceptance {
    pub app: AppId,
    pub queue: Name,
    pub priority: i32,
}

impl Books {
    /// The leaf of an acceptance, if that may take apps.
    fn open_leaf(&self, accepted: &Acceptance, even_if_stopped: bool) -> Option<usize> {
        let leaf = self.tree.find(&accepted.queue).ok().filter(|&leaf| self.tree[leaf].is_leaf())?;
        self.lineage(leaf).all(|queue| even_if_stopped || !self.tree[queue].stopped).then_some(leaf)
    }

    /// Whether an app got the leaf and the priority that it asked for, unless something may have given it others.
    pub fn is_as_requested(&self, app: &App, accepted: &Acceptance) -> bool {
        let is_mapped = !app.is_recovered && (!self.config.mapping.rules.is_empty() || !app.tags.is_empty());
        let Some(leaf) = self.tree.find_leaf(&app.queue).ok().filter(|_| !is_mapped) else { return true };
        let leaf = &self.tree[leaf];
        let priority = app.priority.unwrap_or(leaf.settings.default_app_priority);
        let has_priority = accepted.priority == priority.min(self.config.admission.maximum_priority);
        leaf.path == accepted.queue && (has_priority || !leaf.settings.priority_acls.is_empty())
    }

    pub(super) fn submit(&mut self, app: App, accepted: &Acceptance, effects: &mut Effects) -> Option<()> {
        let has_room = app.is_recovered || self.apps.len() < self.config.admission.maximum_applications as usize;
        let leaf =
            self.open_leaf(accepted, app.is_recovered).filter(|_| has_room && !self.apps.contains_key(&app.id))?;
        let (master_size, master_partition) = match app.master {
            Some(size) => (
                Some(if app.is_recovered {
                    self.rounded_to(&size, |_| i64::MAX)
                } else {
                    self.rounded(leaf, &size, true)?
                }),
                self.partition_for(leaf, app.partition.as_ref(), self.config.partitions.of_masters.as_ref())?,
            ),
            None => (None, 0),
        };
        self.follow_cluster_size(effects);
        self.enrol(leaf, &app.user);
        self.arrivals += 1;
        let lifetime = self.tree[leaf].lifetimes.granted(app.lifetime);
        let record = books::App {
            leaf,
            user: app.user,
            priority: accepted.priority,
            arrival: self.arrivals,
            deadline: lifetime.map(|lifetime| self.now.unwrap_or_default().saturating_add(lifetime)),
            partition: app.partition,
            master_size,
            master_partition,
            ..books::App::default()
        };
        self.apps.insert(app.id, record.into());
        self.start_attempt(app.id, effects);
        Some(())
    }

    fn enrol(&mut self, leaf: usize, user: &str) {
        let record = self.queues[leaf].users.entry(user.to_owned()).or_default();
        record.weight = self.tree[leaf].user_weight(user);
        record.enrolled += 1;
    }

    fn withdraw(&mut self, leaf: usize, user: &str) {
        let users = &mut self.queues[leaf].users;
        users.get_mut(user).into_iter().for_each(|record| record.enrolled -= 1);
        if users[user].enrolled == 0 {
            users.remove(user);
        }
    }

    pub(super) fn move_app(&mut self, queue: &str, accepted: &Acceptance, effects: &mut Effects) -> Option<()> {
        let (id, to) =
            (accepted.app, self.open_leaf(accepted, false).filter(|&to| self.tree.find_leaf(queue) == Ok(to))?);
        let books::App { leaf: from, held, ref user, .. } = **self.apps.get(&id)?;
        let user = user.clone();
        self.follow_cluster_size(effects);
        let gathers_in = Vec::from_iter(self.apps[&id].asks.keys().filter_map(|&ask| self.gathering_of(id, ask)));
        gathers_in.into_iter().for_each(|partition| self.drop_gathering(partition, effects));
        self.enrol(to, &user);
        // A held app keeps its turn.
        let freed = held.is_none().then(|| self.step_out(id));
        self.set_asking(id, false);
        let holdings = self.holdings_of(id);
        holdings.iter().for_each(|&(partition, size)| self.charge(id, partition, Resource::ZERO - size));
        self.app_mut(id).leaf = to;
        holdings.iter().for_each(|&(partition, size)| self.charge(id, partition, size));
        self.activate(from, effects);
        if held.is_none() {
            self.run(id, effects);
        }
        self.follow_demand(id, true);
        self.let_in(freed.as_deref(), effects);
        self.withdraw(from, &user);
        Some(())
    }

    /// The partition and the size of each of an app's containers and reservations.
    fn holdings_of(&self, id: AppId) -> Vec<(usize, Resource)> {
        let app = &self.apps[&id];
        let containers = app.containers.0.iter().filter_map(|id| self.containers.get(id));
        let reserved = app.asks.values().flat_map(|ask| ask.reservations.iter().map(|id| (id, ask.size)));
        containers
            .map(|placed| (placed.node, self.sizes[placed.size]))
            .chain(reserved.map(|(id, size)| (self.reservations[id].node, size)))
            .map(|(node, size)| (self.nodes[&node].partition, size))
            .collect()
    }

    pub fn set_priority(&mut self, id: AppId, priority: i32) -> Option<()> {
        let is_waiting = self.apps.get(&id).map(|app| !app.activated && app.held.is_none())?;
        self.leave_waiting(id);
        self.app_mut(id).priority = priority.min(self.config.admission.maximum_priority);
        is_waiting.then(|| self.join_waiting(id));
        Some(())
    }

    pub(super) fn finish(&mut self, id: AppId, effects: &mut Effects) -> Option<()> {
        self.apps.get(&id)?;
        self.end_attempt(id, effects);
        let app = self.apps.remove(&id)?;
        self.withdraw(app.leaf, &app.user);
        Some(())
    }

    /// Returns `None` for an app that has no lifetime, or is known to have some of it left.
    pub(super) fn expire(&mut self, id: AppId, effects: &mut Effects) -> Option<()> {
        self.apps.get(&id)?.deadline.filter(|&deadline| self.now.is_none_or(|now| deadline <= now))?;
        self.finish(id, effects)
    }

    pub(super) fn restart(&mut self, app: AppId, effects: &mut Effects) {
        self.end_attempt(app, effects);
        self.start_attempt(app, effects);
    }

    fn start_attempt(&mut self, app: AppId, effects: &mut Effects) {
        self.run_or_hold(app, effects);
        if let Some(size) = self.apps[&app].master_size {
            let mut ask = Ask::new(size, self.apps[&app].master_partition, 1);
            ask.may_borrow &= self.config.partitions.masters_borrow;
            self.put_ask(app, AskKey::Containers(0, 0), ask, effects);
        }
    }

    fn end_attempt(&mut self, id: AppId, effects: &mut Effects) {
        self.follow_cluster_size(effects);
        let app = self.app_mut(id);
        (app.session, app.blacklist, app.dormant, app.rest, app.timeouts) = Default::default();
        for container in std::mem::take(&mut app.containers.0) {
            self.end_container(container, false, effects);
        }
        while let Some(&key) = self.apps[&id].asks.keys().next() {
            self.remove_ask(id, key, effects);
        }
        let freed = self.step_out(id);
        self.activate(self.apps[&id].leaf, effects);
        self.let_in(Some(&freed), effects);
    }
}

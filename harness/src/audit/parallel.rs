//! Which apps the limits on parallel apps hold back.

use heddle_engine::AppId;

use super::Effects;
use super::books::Books;

pub enum Limit {
    OfQueue(usize),
    OfUser(String),
}

impl Books {
    fn is_reached(&self, limit: &Limit) -> bool {
        match limit {
            &Limit::OfQueue(queue) => self.queues[queue].running >= self.tree[queue].settings.parallel_apps,
            Limit::OfUser(user) => {
                self.running.get(user).copied().unwrap_or(0) >= self.config.admission.parallel_apps_of(user)
            }
        }
    }

    fn limits_reached(&self, app: AppId) -> impl Iterator<Item = Limit> {
        let app = &self.apps[&app];
        let limits = self.lineage(app.leaf).map(Limit::OfQueue).chain([Limit::OfUser(app.user.clone())]);
        limits.filter(|limit| self.is_reached(limit))
    }

    pub fn count_running(&mut self, id: AppId, change: i32) {
        self.change_user(id, |user| user.apps = user.apps.strict_add_signed(change));
        let app = &self.apps[&id];
        for queue in self.tree.lineage(app.leaf) {
            self.queues[queue].running = self.queues[queue].running.strict_add_signed(change);
        }
        let of_user = self.running.entry(app.user.clone()).or_default();
        *of_user = of_user.strict_add_signed(change);
    }

    pub(super) fn run_or_hold(&mut self, app: AppId, effects: &mut Effects) {
        if self.limits_reached(app).next().is_none() {
            return self.run(app, effects);
        }
        self.arrivals += 1;
        self.app_mut(app).held = Some(self.arrivals);
        self.held_apps.insert(self.arrivals, app);
    }

    pub(super) fn run(&mut self, app: AppId, effects: &mut Effects) {
        self.count_running(app, 1);
        self.join_waiting(app);
        self.activate(self.apps[&app].leaf, effects);
    }

    /// Takes an app out of the held, the waiting or the activated. Returns the limits that this may have freed.
    pub fn step_out(&mut self, app: AppId) -> Vec<Limit> {
        if let Some(turn) = self.app_mut(app).held.take() {
            self.held_apps.remove(&turn);
            return Vec::new();
        }
        let freed = self.limits_reached(app).collect();
        self.deactivate(app);
        self.count_running(app, -1);
        freed
    }

    /// Lets in, by turn, the held apps that nothing blocks. It stops once all of `freed` are reached again.
    pub(super) fn let_in(&mut self, freed: Option<&[Limit]>, effects: &mut Effects) {
        let mut from = 0;
        while !freed.is_some_and(|freed| freed.iter().all(|limit| self.is_reached(limit)))
            && let Some((&turn, &app)) =
                self.held_apps.range(from..).find(|&(_, &app)| self.limits_reached(app).next().is_none())
        {
            from = turn;
            self.step_out(app);
            self.run(app, effects);
        }
    }
}

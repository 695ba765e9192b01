//! Strict order by brute force: sort everything afresh, and walk until something can be placed.

use std::cmp::{Ordering, Reverse};
use std::ops::ControlFlow;

use foldhash::HashMap;
use heddle_engine::{AppId, AppOrder, QueueOrder, Resource};

use super::Waiting;
use super::books::Books;

/// Why an app gets nothing more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Cause {
    #[error("the master limit (maximum-am-resource-percent) keeps the app from starting")]
    MasterLimit,
    #[error("the user is over the user limit (user-limit-factor, minimum-user-limit-percent)")]
    UserLimit,
    #[error("a queue's maximum-capacity leaves no room for the container")]
    QueueMaximum,
    #[error("the cluster is full")]
    ClusterFull,
    #[error("no single node has room for the container")]
    NoNodeFits,
    #[error("an ask ahead of it waits for headroom")]
    BehindAnotherAsk,
    #[error("placement is held")]
    Held,
}

/// Breaks with the app that is served, or goes on with the headroom that is withheld.
type Offered = ControlFlow<AppId, Resource>;

struct Offer<'a> {
    books: &'a Books,
    has_node: HashMap<Resource, bool>,
}

impl Books {
    /// The app that gets the next container, if any does.
    pub fn next_in_order(&self) -> Option<AppId> {
        Offer::new(self).try_queue(0, self.math.total).break_value()
    }

    /// About the steps that [`Books::next_in_order`] takes.
    pub fn cost_of_offer(&self) -> u64 {
        let wanting: usize = self.queues.iter().map(|queue| queue.wanting.len()).sum();
        (8 * (self.queues.len() + wanting) + wanting.min(4) * self.nodes.len()) as u64
    }

    /// Every app that wants containers, in order of arrival, for a state in which none can be placed.
    pub fn waiting(&self) -> Vec<Waiting> {
        let mut offer = Offer::new(self);
        let mut apps: Vec<_> = self.apps.iter().filter(|(_, app)| !app.asks.is_empty()).collect();
        apps.sort_by_key(|(_, app)| app.arrival);
        let mut waiting = Vec::new();
        for (&id, app) in apps {
            let size = self.first_size(id);
            let passes_maximum =
                |queue: usize| !self.math.fits(&(self.queues[queue].used + size), &self.queues[queue].maximum);
            let causes = [
                (self.held, Cause::Held),
                (!self.nodes.is_empty() && !app.activated, Cause::MasterLimit),
                (passes_maximum(0), Cause::ClusterFull),
                (self.lineage(app.leaf).any(passes_maximum), Cause::QueueMaximum),
                (self.is_over_user_limit(app), Cause::UserLimit),
                (!offer.has_node_for(size), Cause::NoNodeFits),
            ];
            let cause =
                causes.into_iter().find(|&(holds, _)| holds).map_or(Cause::BehindAnotherAsk, |(_, cause)| cause);
            waiting.push(Waiting {
                app: id,
                containers: app.asks.values().map(|&(_, count)| u64::from(count)).sum(),
                cause,
            });
        }
        waiting
    }

    fn first_size(&self, app: AppId) -> Resource {
        self.apps[&app].asks.values().next().map_or(Resource::ZERO, |&(size, _)| size)
    }

    fn utilisation(&self, queue: usize) -> f32 {
        let (math, queue) = (&self.math, &self.queues[queue]);
        let whole = if queue.capacity_fraction > 0.0 { math.max(queue.guarantee, math.minimum) } else { math.total };
        math.divide(&queue.used, &whole)
    }

    fn children_in_order(&self, parent: usize) -> Vec<usize> {
        let by_priority = self.queues[parent].settings.queue_order == QueueOrder::PriorityUtilization;
        let mut children: Vec<_> =
            self.queues[parent].children.iter().map(|&child| (child, self.utilisation(child))).collect();
        children.sort_by(|&(a, used_a), &(b, used_b)| {
            let (a, b) = (&self.queues[a], &self.queues[b]);
            let priority = match by_priority && (used_a < 1.0) == (used_b < 1.0) {
                true => b.settings.priority.cmp(&a.settings.priority),
                false => Ordering::Equal,
            };
            let guaranteed_first = (a.capacity_fraction == 0.0).cmp(&(b.capacity_fraction == 0.0));
            let larger_first = b.capacity_fraction.total_cmp(&a.capacity_fraction);
            guaranteed_first.then(priority).then(used_a.total_cmp(&used_b)).then(larger_first)
        });
        children.into_iter().map(|(child, _)| child).collect()
    }

    fn apps_in_order(&self, leaf: usize) -> Vec<AppId> {
        let mut apps: Vec<AppId> = self.queues[leaf].wanting.iter().copied().collect();
        apps.sort_by_cached_key(|id| {
            let app = &self.apps[id];
            let (priority, used) = match self.queues[leaf].settings.app_order {
                AppOrder::Fair => (0, app.used_mb as f64),
                AppOrder::FairBySize => {
                    let pending: f64 =
                        app.asks.values().map(|(size, count)| size.memory_mb() as f64 * f64::from(*count)).sum();
                    (0, app.used_mb as f64 / ((app.used_mb as f64 + pending).ln_1p() / std::f64::consts::LN_2))
                }
                _ => (app.priority, 0.0),
            };
            (Reverse(priority), used.to_bits(), app.arrival)
        });
        apps
    }
}

impl<'a> Offer<'a> {
    fn new(books: &'a Books) -> Self {
        Self { books, has_node: HashMap::default() }
    }

    fn has_node_for(&mut self, size: Resource) -> bool {
        let Books { nodes, math, .. } = self.books;
        *self
            .has_node
            .entry(size)
            .or_insert_with(|| nodes.values().any(|node| node.schedulable && math.fits(&size, &node.free)))
    }

    fn try_queue(&mut self, index: usize, limit: Resource) -> Offered {
        let (books, queue) = (self.books, &self.books.queues[index]);
        let mut withheld = Resource::ZERO;
        if books.math.compare(&queue.used, &limit).is_ge() {
            return ControlFlow::Continue(withheld);
        }
        for child in books.children_in_order(index) {
            withheld += self.try_queue(child, books.child_limit(child, limit, withheld))?;
        }
        if queue.wanting.is_empty() { ControlFlow::Continue(withheld) } else { self.try_apps(index, limit) }
    }

    fn try_apps(&mut self, leaf: usize, limit: Resource) -> Offered {
        let (books, math) = (self.books, &self.books.math);
        let below_root = books.lineage(leaf).filter(|&queue| queue != 0).map(|queue| &books.queues[queue]);
        let headroom = below_root.fold(limit - books.queues[leaf].used, |headroom, queue| {
            math.each(|i| headroom[i].min(queue.maximum[i] - queue.used[i]))
        });
        for app in books.apps_in_order(leaf).into_iter().filter(|app| !books.is_over_user_limit(&books.apps[app])) {
            let size = books.first_size(app);
            if !math.fits(&size, &headroom) {
                return ControlFlow::Continue(math.each(|i| headroom[i].max(0)));
            }
            if self.has_node_for(size) {
                return ControlFlow::Break(app);
            }
        }
        ControlFlow::Continue(Resource::ZERO)
    }
}

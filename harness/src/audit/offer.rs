//! Strict order by brute force: sort everything afresh, and walk until something can be placed.
//!
//! The auditor has no clock. So while delays may be running, it counts only on what no delay holds back: an ask's own
//! nodes, and any node for an ask without preferences.

use std::ops::ControlFlow;

use foldhash::HashMap;
use heddle_engine::{AppId, Locality, NodeId, Resource};

use super::asks::{Ask, AskKey};
use super::books::{Books, Node};
use super::limits::Scope;
use super::placements::Placement;

/// Breaks with the ask that is served, or goes on with the headroom that is withheld.
type Offered = ControlFlow<(AppId, AskKey), Resource>;

pub struct Offer<'a> {
    books: &'a Books,
    scope: Scope,
    /// Whether every delay is known to have run out.
    pub delays_over: bool,
    /// An ask that ends the walk if it is reached at all.
    target: Option<(AppId, AskKey)>,
    /// The nodes that Hadoop would offer.
    open: Vec<(NodeId, &'a Node)>,
    /// For asks that any node will do for: by size, and whether a reservation will do.
    has_node: HashMap<(Resource, bool), bool>,
}

impl Books {
    /// An app that could be served now, if there is one.
    pub fn left_waiting(&self, delays_over: bool) -> Option<AppId> {
        let own = (0..self.partitions.len()).map(|partition| Scope { partition, lent: false });
        let lent = own.clone().filter(|own| delays_over && self.partitions[own.partition].lends);
        own.chain(lent.map(|own| Scope { lent: true, ..own })).find_map(|scope| {
            let mut offer = Offer { delays_over, ..Offer::new(self, scope) };
            let first = offer.first().map(|(app, _)| app);
            first.or_else(|| offer.unused_reservation()).or_else(|| self.ripe_gathering(scope.partition))
        })
    }

    /// Returns the app that should have come before this placement, if any should.
    pub fn check_order(&self, placement: &Placement, scope: Scope) -> Result<(), Option<AppId>> {
        let (target, mut offer) = ((placement.app, placement.ask), Offer::new(self, Scope { lent: false, ..scope }));
        offer.target = (!scope.lent).then_some(target);
        // Of a borrower, it checks only that no ask of the lender's could have had the room.
        let first = offer.first();
        let ask = &self.apps[&placement.app].asks[&placement.ask];
        let is_first_ask = self.apps[&placement.app].asks.keys().next() == Some(&placement.ask);
        let settles_for_less = placement.reserves || (placement.locality != Locality::Node && !ask.is_plain());
        let had_better = is_first_ask && settles_for_less && offer.has_node_for(placement.app, ask, &[], false);
        if first == offer.target && !had_better { Ok(()) } else { Err(first.map(|(app, _)| app)) }
    }

    /// The same for a gang.
    pub fn check_turn(&self, target: (AppId, AskKey), scope: Scope) -> Result<(), Option<AppId>> {
        let first = Offer::new(self, scope).first();
        if first == Some(target) { Ok(()) } else { Err(first.map(|(app, _)| app)) }
    }

    /// About the steps that [`Books::left_waiting`] takes.
    pub fn cost_of_offer(&self) -> u64 {
        let wanting = self.wanting;
        let of_one = 8 * (self.queues.len() + wanting + self.reservations.len()) + wanting.min(4) * self.nodes.len();
        (of_one * self.partitions.len()) as u64
    }
}

impl<'a> Offer<'a> {
    pub fn new(books: &'a Books, scope: Scope) -> Self {
        let is_open = |node: &Node| {
            let is_offered =
                node.schedulable && node.reservation.is_none() && !node.is_kept && node.partition == scope.partition;
            is_offered && books.math.fits(&books.math.minimum, &node.free)
        };
        let mut open = Vec::new();
        if books.wanting > 0 {
            open.extend(books.nodes.iter().filter(|(_, node)| is_open(node)).map(|(&id, node)| (id, &**node)));
        }
        Self { books, scope, delays_over: false, target: None, open, has_node: HashMap::default() }
    }

    fn first(&mut self) -> Option<(AppId, AskKey)> {
        self.try_queue(0, self.books.total(self.scope)).break_value()
    }

    /// The app of a reservation whose node has room, or that could be traded for room elsewhere.
    fn unused_reservation(&mut self) -> Option<AppId> {
        let books = self.books;
        self.delays_over = false;
        let partition = self.scope.partition;
        let here = books.reservations.values().filter(|held| books.nodes[&held.node].partition == partition);
        here.map(|held| (held, &books.apps[&held.app].asks[&held.ask])).find_map(|(held, ask)| {
            let is_ripe = books.math.fits(&ask.size, &books.nodes[&held.node].free);
            let may_trade = books.config.continue_looking && books.apps[&held.app].activated;
            (is_ripe || (may_trade && self.has_node_for(held.app, ask, &[], false))).then_some(held.app)
        })
    }

    /// Whether the ask, coming after the app's asks in `behind`, has a node to run on; or with `reserves`, to reserve.
    pub fn has_node_for(&mut self, app: AppId, ask: &Ask, behind: &[&Ask], reserves: bool) -> bool {
        let books = self.books;
        let fits = |node: &Node| books.math.fits(&ask.size, if reserves { &node.capacity } else { &node.free });
        if ask.is_plain() && ask.needs_nothing() && behind.is_empty() && books.apps[&app].blacklist.is_empty() {
            let any_fits = || self.open.iter().any(|(_, node)| fits(node));
            return *self.has_node.entry((ask.size, reserves)).or_insert_with(any_fits);
        }
        let widest = if self.delays_over || ask.is_plain() { Locality::Any } else { Locality::Node };
        self.open.iter().any(|&(id, node)| {
            fits(node)
                && behind.iter().all(|earlier| earlier.refuses_to_relax(Some(node)))
                && books.allows(app, ask, widest, id)
        })
    }

    fn try_queue(&mut self, index: usize, limit: Resource) -> Offered {
        let (books, mut withheld) = (self.books, Resource::ZERO);
        if books.math.compare(&books.used_by(index, self.scope), &limit).is_ge() {
            return ControlFlow::Continue(withheld);
        }
        for child in books.children_in_order(index, self.scope.partition) {
            withheld += self.try_queue(child, books.child_limit(child, self.scope, limit, withheld))?;
        }
        if books.queues[index].wanting.is_empty() {
            ControlFlow::Continue(withheld)
        } else {
            self.try_apps(index, limit)
        }
    }

    fn try_apps(&mut self, leaf: usize, limit: Resource) -> Offered {
        let (books, math, scope) = (self.books, &self.books.math, self.scope);
        let under_maximums = books.lineage(leaf).map(|queue| books.under_maximum(queue, scope));
        let headroom = under_maximums.fold(limit - books.used_by(leaf, scope), |a, b| math.each(|i| a[i].min(b[i])));
        for app in
            books.apps_in_order(leaf).into_iter().filter(|app| !books.is_over_user_limit(&books.apps[app], scope))
        {
            if self.is_barrier(app, &headroom)? {
                return ControlFlow::Continue(math.each(|i| headroom[i].max(0)));
            }
        }
        ControlFlow::Continue(Resource::ZERO)
    }

    /// Offers to an app's asks. Goes on with whether one of them holds up the leaf.
    fn is_barrier(&mut self, app: AppId, headroom: &Resource) -> ControlFlow<(AppId, AskKey), bool> {
        let (books, Scope { partition, lent }) = (self.books, self.scope);
        let is_served = |ask: &Ask| if lent { ask.may_borrow } else { ask.partition == partition };
        let mut behind: Vec<&Ask> = Vec::new();
        for (&key, ask) in books.apps[&app].asks.iter().filter(|(_, ask)| is_served(ask)) {
            if ask.gang.is_some() {
                let is_offered = behind.is_empty() && !self.open.is_empty();
                let answer =
                    if is_offered { books.offer_to_gang(app, key, headroom) } else { ControlFlow::Continue(false) };
                return answer.map_break(|()| (app, key));
            }
            let (has_headroom, reserved) = (books.math.fits(&ask.size, headroom), ask.reservations.len() as u32);
            let may_trade = reserved > 0 && books.config.continue_looking;
            if !has_headroom && (!may_trade || lent) {
                return ControlFlow::Continue(behind.is_empty());
            }
            let may_add = has_headroom && reserved < ask.count;
            if (may_add && self.target == Some((app, key)))
                || ((may_add || may_trade) && self.has_node_for(app, ask, &behind, false))
                || (may_add && !lent && self.has_node_for(app, ask, &behind, true))
            {
                return ControlFlow::Break((app, key));
            }
            if ask.is_plain() && (may_add || may_trade) {
                break;
            }
            if !ask.refuses_to_relax(None) && (may_add || may_trade) {
                behind.push(ask);
            }
        }
        ControlFlow::Continue(false)
    }
}

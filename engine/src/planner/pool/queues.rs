//! The order of sibling queues, and the children that an offer can pass without asking them again.
//!
//! Each parent keeps its children's keys in a tournament, whose replay has no branch to mispredict. A child that can
//! take nothing leaves the tournament until something beneath it changes. Some children are blocked only on terms:
//! they withhold headroom from later siblings, or would start to if the parent's headroom shrank. The parent sums up
//! those terms, and lets all such children back in as soon as an offer breaks them.

use crate::heaps::Heaps;
use crate::rules::{QueueKey, QueueRank, ROOT, Usage, Vector};

const OUT: QueueKey = QueueKey::MAX;

/// The terms on which a queue takes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Block<const N: usize> {
    /// The headroom that it keeps from later siblings.
    pub withheld: Vector<N>,
    /// The headroom that must remain beyond that for it to stay as it is.
    pub needs: Vector<N>,
}

impl<const N: usize> Block<N> {
    /// It takes nothing, whatever other queues do.
    pub const OUTRIGHT: Self = Self { withheld: Vector::ZERO, needs: Vector::ZERO };

    /// It must be asked again at the next offer.
    pub fn for_now(withheld: Vector<N>) -> Self {
        Self { withheld, needs: Vector::VAST }
    }
}

#[derive(Clone, Default)]
struct Parent<const N: usize> {
    /// The key of its first child, which won the final.
    winner: QueueKey,
    /// The keys in its tournament: the children sit in the second half, and the winner of seats `2i` and `2i + 1` at
    /// `i`. A leaf has none.
    seats: Box<[QueueKey]>,
    first_child: u32,
    has_terms: bool,
    /// The children's withheld amounts added up, and the most that any of them needs.
    terms: Block<N>,
    /// The latest key among the children that withhold.
    last_barrier: QueueKey,
}

pub struct QueueOrder<const N: usize> {
    parents: Vec<Parent<N>>,
    ranks: Vec<QueueRank>,
    /// Each parent's children, at their own indices but in the order that breaks ties. In the default partition they
    /// are as a rule in that order already, and an offer is spared the lookup.
    in_tie_order: Option<Vec<u32>>,
    /// For each parent, the children blocked on terms.
    on_terms: Heaps<()>,
    withheld: Vec<Vector<N>>,
}

impl<const N: usize> QueueOrder<N> {
    /// Starts with every queue out, as none has demand.
    pub fn new(usage: &Usage<N>) -> Self {
        let tree = &usage.tree;
        let parent = |queue: &crate::Queue| {
            let width = if queue.is_leaf() { 0 } else { queue.children.len().next_power_of_two() };
            let seats = vec![OUT; 2 * width].into();
            Parent { winner: OUT, seats, first_child: queue.children.start as u32, ..Parent::default() }
        };
        let parents: Vec<_> = tree.queues().iter().map(parent).collect();
        let (ranks, mut in_tie_order) =
            (QueueRank::of_all(tree, &usage.partition, &usage.fractions), vec![ROOT; parents.len()]);
        for children in tree.queues().iter().map(|queue| &queue.children) {
            for child in children.clone() {
                in_tie_order[children.start + QueueRank::position(ranks[child].key(0.0)) as usize] = child as u32;
            }
        }
        Self {
            withheld: vec![Vector::ZERO; parents.len()],
            parents,
            ranks,
            in_tie_order: Some(in_tie_order).filter(|order| !order.is_sorted()),
            on_terms: Heaps::default(),
        }
    }

    #[inline]
    pub fn is_leaf(&self, queue: u32) -> bool {
        self.parents[queue as usize].seats.is_empty()
    }

    /// The first child that has not been passed, and its key.
    #[inline]
    pub fn first(&self, parent: u32) -> Option<(u32, QueueKey)> {
        let parent = &self.parents[parent as usize];
        let key = parent.winner;
        (key != OUT).then(|| {
            let seat = parent.first_child + QueueRank::position(key);
            (self.in_tie_order.as_ref().map_or(seat, |children| children[seat as usize]), key)
        })
    }

    /// The terms of the children passed so far.
    #[inline]
    pub fn terms(&self, parent: u32) -> Block<N> {
        self.parents[parent as usize].terms
    }

    #[inline]
    pub fn has_terms(&self, parent: u32) -> bool {
        self.parents[parent as usize].has_terms
    }

    /// Whether every child that withholds comes before the first child that has not been passed.
    pub fn barriers_come_first(&self, parent: u32) -> bool {
        self.first(parent).is_none_or(|(_, key)| key >= self.parents[parent as usize].last_barrier)
    }

    /// Takes the first child out of its parent's tournament.
    pub fn pass_first(&mut self, parent: u32, block: Block<N>) {
        let (child, key) = self.first(parent).expect("the offer came from the parent's first child");
        self.play(parent, child, OUT);
        if block != Block::OUTRIGHT {
            self.on_terms.set(parent, child, ());
            self.withheld[child as usize] = block.withheld;
            let parent = &mut self.parents[parent as usize];
            parent.has_terms = true;
            parent.terms.withheld += block.withheld;
            parent.terms.needs = parent.terms.needs.each_max(block.needs);
            if block.withheld != Vector::ZERO {
                parent.last_barrier = parent.last_barrier.max(key);
            }
        }
    }

    /// Lets in again every child that was passed on terms.
    pub fn reopen(&mut self, usage: &Usage<N>, parent: u32) {
        while let Some((_, child)) = self.on_terms.first(parent) {
            self.drop_terms(child);
            self.rekey(usage, parent, child);
        }
    }

    /// Lets a queue and those above it back in, with their present keys.
    #[inline(always)]
    pub fn wake(&mut self, usage: &Usage<N>, mut queue: u32) {
        while queue != ROOT {
            let parent = usage.queues[queue as usize].parent;
            if self.has_terms(parent) {
                self.drop_terms(queue);
            }
            self.rekey(usage, parent, queue);
            queue = parent;
        }
    }

    /// Gives a child its present key.
    #[inline(always)]
    pub fn rekey(&mut self, usage: &Usage<N>, parent: u32, child: u32) {
        self.play(parent, child, self.ranks[child as usize].key(usage.utilisation(child)));
    }

    /// Takes a child out for as long as another lane has it.
    pub fn exclude(&mut self, parent: u32, child: u32) {
        self.drop_terms(child);
        self.play(parent, child, OUT);
    }

    /// The keys of a queue's top-level ancestor and of itself, which order leaves exactly in a tree of two levels.
    pub fn place_of(&self, usage: &Usage<N>, queue: u32) -> [QueueKey; 2] {
        let top = usage.tree.lineage(queue as usize).find(|&top| usage.queues[top].parent == ROOT).unwrap_or(0);
        [top as u32, queue].map(|queue| self.ranks[queue as usize].key(usage.utilisation(queue)))
    }

    #[inline]
    fn drop_terms(&mut self, child: u32) {
        if let Some(parent) = self.on_terms.remove(child) {
            let is_last = self.on_terms.is_empty(parent);
            let parent = &mut self.parents[parent as usize];
            parent.terms.withheld -= self.withheld[child as usize];
            if is_last {
                (parent.has_terms, parent.terms, parent.last_barrier) = (false, Block::OUTRIGHT, 0);
            }
        }
    }

    #[inline(always)]
    fn play(&mut self, parent: u32, child: u32, mut key: QueueKey) {
        let Parent { winner, seats, first_child, .. } = &mut self.parents[parent as usize];
        // A slice is not loaded again after each store, and the mask spares the bounds checks.
        let seats = &mut seats[..];
        let mask = seats.len().checked_sub(1).expect("a parent has seats");
        let mut seat = seats.len() / 2 + (child - *first_child) as usize;
        while seat > 1 {
            seats[seat & mask] = key;
            key = key.min(seats[(seat ^ 1) & mask]);
            seat /= 2;
        }
        *winner = key;
    }
}

//! The apps that want containers, in order, with those that are blocked set aside by what blocks them.
//!
//! Only an app's first ask can be served. In a leaf, apps whose first asks have one size form a *group*, and those of
//! one user in a group form a *cohort*. A leaf is a sorted list of groups, a group a heap of cohorts, and a cohort a
//! heap of apps. When a user is over the limit its cohorts are set aside whole, and when no node fits a size its groups
//! are skipped whole. So blocking and waking cost the same for one app as for a hundred thousand.

use foldhash::HashMap;

use super::sizes::Sizes;
use crate::heaps::Heaps;
use crate::rules::{AppKey, Vector};
use crate::slab::Slab;

/// What decides an app's cohort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Want {
    pub leaf: u32,
    pub size: u32,
    pub user: u32,
}

/// An app, and the cohort that it is first in.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub app: u32,
    cohort: u32,
}

struct Group {
    leaf: u32,
    size: u32,
    /// Its cohorts, those set aside included.
    cohorts: u32,
    /// Its key in its leaf's list. With all its cohorts set aside, it is not listed.
    listed: Option<AppKey>,
}

struct Cohort {
    want: Want,
    group: u32,
}

#[derive(Clone, Copy)]
struct Listing {
    key: AppKey,
    group: u32,
    size: u32,
}

/// A leaf's groups.
#[derive(Clone, Default)]
struct Line {
    listings: Vec<Listing>,
    /// The leading groups, which fit no node.
    skipped: usize,
}

pub struct Demand<const N: usize> {
    pub sizes: Sizes<N>,
    groups: Slab<Group>,
    group_slots: HashMap<(u32, u32), u32>,
    cohorts: Slab<Cohort>,
    cohort_slots: HashMap<(u32, u32), u32>,
    apps_of_cohort: Heaps<AppKey>,
    cohorts_of_group: Heaps<AppKey>,
    /// By queue index; those of parents are unused.
    lines: Vec<Line>,
    /// The cohorts set aside, by user.
    over_limit: Heaps<()>,
}

impl<const N: usize> Demand<N> {
    pub fn new(queues: usize) -> Self {
        Self {
            sizes: Sizes::default(),
            groups: Slab::default(),
            group_slots: HashMap::default(),
            cohorts: Slab::default(),
            cohort_slots: HashMap::default(),
            apps_of_cohort: Heaps::default(),
            cohorts_of_group: Heaps::default(),
            lines: vec![Line::default(); queues],
            over_limit: Heaps::default(),
        }
    }

    /// The leaf's first app, and its size, among those not skipped.
    #[inline]
    pub fn first(&self, leaf: u32) -> Option<(Position, u32)> {
        let line = &self.lines[leaf as usize];
        let listing = line.listings.get(line.skipped)?;
        let (_, cohort) = self.cohorts_of_group.first(listing.group)?;
        let (_, app) = self.apps_of_cohort.first(cohort)?;
        Some((Position { app, cohort }, listing.size))
    }

    /// Skips the leaf's next groups for as long as they fit `headroom` and no node. Returns the largest that it skips.
    #[inline]
    pub fn skip_roomless(&mut self, leaf: u32, headroom: Vector<N>) -> Vector<N> {
        let (line, mut largest) = (&mut self.lines[leaf as usize], Vector::ZERO);
        for &Listing { size, .. } in &line.listings[line.skipped..] {
            if !self.sizes.is_roomless(size) || !self.sizes.amounts(size).fits(headroom) {
                break;
            }
            self.sizes.note_skipped(size, leaf);
            largest = largest.each_max(self.sizes.amounts(size));
            line.skipped += 1;
        }
        largest
    }

    pub fn unskip(&mut self, leaf: u32) {
        self.lines[leaf as usize].skipped = 0;
    }

    pub fn want_of(&self, app: u32) -> Option<Want> {
        self.apps_of_cohort.heap_of(app).map(|cohort| self.cohorts[cohort].want)
    }

    /// Puts an app in its place, or out if it wants nothing. Returns whether that changed anything.
    pub fn file(&mut self, app: u32, place: Option<(Want, AppKey)>) -> bool {
        let mut changed = false;
        if self.want_of(app) != place.map(|(want, _)| want)
            && let Some(cohort) = self.apps_of_cohort.remove(app)
        {
            self.refresh_cohort(cohort);
            changed = true;
        }
        if let Some((want, key)) = place {
            let cohort = self.apps_of_cohort.heap_of(app).unwrap_or_else(|| self.cohort_for(want));
            if self.apps_of_cohort.set(cohort, app, key) {
                self.refresh_cohort(cohort);
                changed = true;
            }
        }
        changed
    }

    /// Sets this app's cohort aside until [`Demand::wake_user`].
    pub fn block_user(&mut self, first: Position) {
        self.over_limit.set(self.cohorts[first.cohort].want.user, first.cohort, ());
        self.refresh_cohort(first.cohort);
    }

    pub fn wake_user(&mut self, user: u32) {
        while let Some(cohort) = self.over_limit.pop(user) {
            self.refresh_cohort(cohort);
        }
    }

    fn cohort_for(&mut self, want: Want) -> u32 {
        let Want { leaf, size, user } = want;
        let new_group = || self.groups.insert(Group { leaf, size, cohorts: 0, listed: None }).slot;
        let group = *self.group_slots.entry((leaf, size)).or_insert_with(new_group);
        *self.cohort_slots.entry((group, user)).or_insert_with(|| {
            self.groups[group].cohorts += 1;
            self.cohorts.insert(Cohort { want, group }).slot
        })
    }

    /// Carries a change of the cohort's first app, or of whether it is set aside, up to its leaf.
    fn refresh_cohort(&mut self, cohort: u32) {
        let Cohort { want, group } = self.cohorts[cohort];
        match self.apps_of_cohort.first(cohort) {
            Some((key, _)) if self.over_limit.heap_of(cohort).is_none() => {
                _ = self.cohorts_of_group.set(group, cohort, key)
            }
            Some(_) => _ = self.cohorts_of_group.remove(cohort),
            None => {
                self.cohorts_of_group.remove(cohort);
                self.over_limit.remove(cohort);
                self.cohort_slots.remove(&(group, want.user));
                self.cohorts.remove(cohort);
                self.groups[group].cohorts -= 1;
            }
        }
        self.refresh_group(group);
    }

    fn refresh_group(&mut self, group: u32) {
        let Group { leaf, size, cohorts, listed } = self.groups[group];
        let key = self.cohorts_of_group.first(group).map(|(key, _)| key);
        if key != listed {
            self.groups[group].listed = key;
            self.sizes.count_groups(size, i32::from(key.is_some()) - i32::from(listed.is_some()));
            let Line { listings, skipped } = &mut self.lines[leaf as usize];
            // No two apps have one key.
            let index_of = |listings: &[Listing], key| listings.partition_point(|listing| listing.key < key);
            if let Some(old) = listed {
                let index = index_of(listings, old);
                listings.remove(index);
                *skipped -= usize::from(index < *skipped);
            }
            if let Some(key) = key {
                let index = index_of(listings, key);
                listings.insert(index, Listing { key, group, size });
                *skipped = index.min(*skipped);
            }
        }
        if cohorts == 0 {
            self.group_slots.remove(&(leaf, size));
            self.groups.remove(group);
        }
    }
}

//! The apps that want containers, in order, with those that are blocked set aside by what blocks them.
//!
//! Only an app's first ask can be served. In a leaf, apps whose first asks have one size form a *group*, and those of
//! one user in a group form a *cohort*. A leaf is a heap of groups, a group a heap of cohorts, a cohort a heap of apps.
//! When no node fits a size its groups are set aside whole, and when a user is over the limit its cohorts are. So
//! blocking and waking cost the same for one app as for a hundred thousand.

use foldhash::HashMap;

use super::heaps::Heaps;
use crate::rules::AppKey;
use crate::slab::Slab;
use crate::snapshot::entry;

/// What decides an app's cohort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Want {
    pub leaf: u32,
    pub size: u32,
    pub user: u32,
}

/// An app, and the cohort and group that it is first in.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub app: u32,
    cohort: u32,
    group: u32,
}

struct Group {
    leaf: u32,
    size: u32,
    /// Its cohorts, those set aside included.
    cohorts: u32,
    /// Whether any of its cohorts is not set aside.
    live: bool,
}

struct Cohort {
    want: Want,
    group: u32,
}

#[derive(Default)]
struct SizeState {
    live_groups: u32,
    roomless: bool,
}

impl SizeState {
    fn is_open(&self) -> bool {
        self.live_groups > 0 && !self.roomless
    }
}

#[derive(Default)]
pub struct Demand {
    groups: Slab<Group>,
    group_slots: HashMap<(u32, u32), u32>,
    cohorts: Slab<Cohort>,
    cohort_slots: HashMap<(u32, u32), u32>,
    apps_of_cohort: Heaps<AppKey>,
    cohorts_of_group: Heaps<AppKey>,
    groups_of_leaf: Heaps<AppKey>,
    /// The cohorts set aside, by user.
    over_limit: Heaps<()>,
    /// The groups set aside, by size and again by leaf.
    roomless_by_size: Heaps<()>,
    roomless_by_leaf: Heaps<()>,
    sizes: Vec<SizeState>,
    roomless_sizes: Vec<u32>,
    /// Sizes that are wanted and not known to fit nowhere.
    open_sizes: u32,
}

impl Demand {
    /// Whether it is known that nothing that is wanted fits any node.
    #[inline]
    pub fn nothing_fits(&self) -> bool {
        self.open_sizes == 0
    }

    #[inline]
    pub fn is_roomless(&self, size: u32) -> bool {
        self.sizes[size as usize].roomless
    }

    #[inline]
    pub fn first(&self, leaf: u32) -> Option<Position> {
        let (_, group) = self.groups_of_leaf.first(leaf)?;
        let (_, cohort) = self.cohorts_of_group.first(group)?;
        let (_, app) = self.apps_of_cohort.first(cohort)?;
        Some(Position { app, cohort, group })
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

    /// Sets this app's group aside, as no node fits its size.
    pub fn block_size(&mut self, first: Position) {
        let Group { leaf, size, .. } = self.groups[first.group];
        self.roomless_by_size.set(size, first.group, ());
        self.roomless_by_leaf.set(leaf, first.group, ());
        self.groups_of_leaf.remove(first.group);
        if !self.is_roomless(size) {
            self.roomless_sizes.push(size);
            self.change_size(size, |state| state.roomless = true);
        }
    }

    pub fn has_roomless(&self, leaf: u32) -> bool {
        !self.roomless_by_leaf.is_empty(leaf)
    }

    /// Puts the leaf's groups that fit no node back in its order.
    pub fn restore_roomless(&mut self, leaf: u32) {
        while let Some(group) = self.roomless_by_leaf.pop(leaf) {
            self.roomless_by_size.remove(group);
            self.refresh_group(group);
        }
    }

    /// Wakes the sizes that `may_fit` new room, and names the leaf of each group woken.
    pub fn wake_sizes(&mut self, may_fit: impl Fn(u32) -> bool, mut woken: impl FnMut(u32)) {
        let mut index = 0;
        while let Some(&size) = self.roomless_sizes.get(index) {
            if self.sizes[size as usize].live_groups > 0 && !may_fit(size) {
                index += 1;
                continue;
            }
            self.roomless_sizes.swap_remove(index);
            self.change_size(size, |state| state.roomless = false);
            while let Some(group) = self.roomless_by_size.pop(size) {
                self.roomless_by_leaf.remove(group);
                self.refresh_group(group);
                woken(self.groups[group].leaf);
            }
        }
    }

    fn cohort_for(&mut self, want: Want) -> u32 {
        let Want { leaf, size, user } = want;
        let new_group = || self.groups.insert(Group { leaf, size, cohorts: 0, live: false }).slot;
        let group = *self.group_slots.entry((leaf, size)).or_insert_with(new_group);
        *self.cohort_slots.entry((group, user)).or_insert_with(|| {
            self.groups[group].cohorts += 1;
            self.cohorts.insert(Cohort { want, group }).slot
        })
    }

    /// Carries a change of the cohort's first app, or of whether it is set aside, up to its leaf.
    fn refresh_cohort(&mut self, cohort: u32) {
        let Cohort { want, group } = self.cohorts[cohort];
        let changed = match self.apps_of_cohort.first(cohort) {
            Some((key, _)) if self.over_limit.heap_of(cohort).is_none() => {
                self.cohorts_of_group.set(group, cohort, key)
            }
            Some(_) => self.cohorts_of_group.remove(cohort).is_some(),
            None => {
                self.cohorts_of_group.remove(cohort);
                self.over_limit.remove(cohort);
                self.cohort_slots.remove(&(group, want.user));
                self.cohorts.remove(cohort);
                self.groups[group].cohorts -= 1;
                true
            }
        };
        if changed {
            self.refresh_group(group);
        }
    }

    fn refresh_group(&mut self, group: u32) {
        let Group { leaf, size, cohorts, live } = self.groups[group];
        let first = self.cohorts_of_group.first(group);
        if live != first.is_some() {
            self.groups[group].live = !live;
            self.change_size(size, |state| state.live_groups = state.live_groups + u32::from(!live) - u32::from(live));
        }
        match first {
            Some(_) if self.roomless_by_size.heap_of(group).is_some() => {}
            Some((key, _)) => _ = self.groups_of_leaf.set(leaf, group, key),
            None => {
                self.groups_of_leaf.remove(group);
                self.roomless_by_size.remove(group);
                self.roomless_by_leaf.remove(group);
                if cohorts == 0 {
                    self.group_slots.remove(&(leaf, size));
                    self.groups.remove(group);
                }
            }
        }
    }

    fn change_size(&mut self, size: u32, change: impl FnOnce(&mut SizeState)) {
        let state = entry(&mut self.sizes, size);
        self.open_sizes -= u32::from(state.is_open());
        change(state);
        self.open_sizes += u32::from(state.is_open());
    }
}

//! Amounts of memory, cores and further resource types, as callers see them.

use std::ops::{Add, AddAssign, Index, IndexMut, Sub, SubAssign};

/// An amount of each resource type, indexed in the order of [`Config::resource_names`](crate::Config::resource_names).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resource([i64; Resource::MAX_TYPES]);

impl Resource {
    /// The most resource types that a cluster may have, memory and vcores included.
    pub const MAX_TYPES: usize = 8;
    /// The most of any one resource that a node may hold.
    pub const MAX_AMOUNT: i64 = i32::MAX as i64;
    /// The index of memory, in MB.
    pub const MEMORY: usize = 0;
    /// The index of virtual cores.
    pub const VCORES: usize = 1;
    /// Nothing of any type.
    pub const ZERO: Self = Self([0; Self::MAX_TYPES]);
    /// No bound on any type.
    pub const UNBOUNDED: Self = Self([i64::MAX; Self::MAX_TYPES]);

    /// Memory and cores, with nothing of any further type.
    pub const fn new(memory_mb: i64, vcores: i64) -> Self {
        Self::ZERO.with(Self::MEMORY, memory_mb).with(Self::VCORES, vcores)
    }

    /// The same, but with `amount` of the type at `index`.
    ///
    /// # Panics
    /// If `index` is not below [`Resource::MAX_TYPES`].
    #[must_use]
    pub const fn with(mut self, index: usize, amount: i64) -> Self {
        self.0[index] = amount;
        self
    }

    /// Takes each amount from a function of its index.
    pub fn from_fn(amount: impl FnMut(usize) -> i64) -> Self {
        Self(std::array::from_fn(amount))
    }

    /// Memory in MB.
    pub const fn memory_mb(&self) -> i64 {
        self.0[Self::MEMORY]
    }

    /// Virtual cores.
    pub const fn vcores(&self) -> i64 {
        self.0[Self::VCORES]
    }
}

impl Index<usize> for Resource {
    type Output = i64;

    fn index(&self, index: usize) -> &i64 {
        &self.0[index]
    }
}

impl IndexMut<usize> for Resource {
    fn index_mut(&mut self, index: usize) -> &mut i64 {
        &mut self.0[index]
    }
}

impl Add for Resource {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::from_fn(|i| self[i] + other[i])
    }
}

impl Sub for Resource {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::from_fn(|i| self[i] - other[i])
    }
}

impl AddAssign for Resource {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Resource {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

//! Resources inside the engine: no wider than the cluster's types need.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

use crate::Resource;

/// An amount of each of `N` resources. Types that the calculator ignores are 0 throughout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector<const N: usize>(pub [i64; N]);

impl<const N: usize> Vector<N> {
    pub const ZERO: Self = Self([0; N]);
    /// More than any limit, with room to add to it.
    pub const VAST: Self = Self([1 << 61; N]);

    #[inline]
    pub fn from_fn(amount: impl FnMut(usize) -> i64) -> Self {
        Self(std::array::from_fn(amount))
    }

    #[inline]
    pub fn map(self, change: impl Fn(i64) -> i64) -> Self {
        Self::from_fn(|i| change(self.0[i]))
    }

    #[inline]
    pub fn zip(self, other: Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        Self::from_fn(|i| combine(self.0[i], other.0[i]))
    }

    /// Whether no amount is above `room`'s.
    #[inline]
    pub fn fits(self, room: Self) -> bool {
        (0..N).fold(true, |fits, i| fits & (self.0[i] <= room.0[i]))
    }

    #[inline]
    pub fn each_min(self, other: Self) -> Self {
        self.zip(other, i64::min)
    }

    #[inline]
    pub fn each_max(self, other: Self) -> Self {
        self.zip(other, i64::max)
    }

    #[inline]
    pub fn times(self, count: u32) -> Self {
        self.map(|amount| amount * i64::from(count))
    }

    /// How many of this size `room` holds.
    #[inline]
    pub fn count_in(self, room: Self) -> u32 {
        let counts = (0..N).filter_map(|i| room.0[i].checked_div(self.0[i]));
        if self.fits(room) { counts.fold(u32::MAX.into(), i64::min) as u32 } else { 0 }
    }

    /// Each amount times `factor`, truncated.
    #[inline]
    pub fn scaled(self, factor: impl Into<f64>) -> Self {
        let (factor, most) = (factor.into(), Self::VAST.0[0]);
        self.map(|amount| ((amount as f64 * factor) as i64).clamp(-most, most))
    }

    #[inline]
    pub fn memory_mb(self) -> i64 {
        self.0[0]
    }
}

impl<const N: usize> From<Vector<N>> for Resource {
    #[inline]
    fn from(amounts: Vector<N>) -> Self {
        Self::from_fn(|i| amounts.0.get(i).copied().unwrap_or(0))
    }
}

impl<const N: usize> Default for Vector<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const N: usize> Add for Vector<N> {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, |a, b| a + b)
    }
}

impl<const N: usize> Sub for Vector<N> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a - b)
    }
}

impl<const N: usize> Neg for Vector<N> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.map(|amount| -amount)
    }
}

impl<const N: usize> AddAssign for Vector<N> {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const N: usize> Sum for Vector<N> {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl<const N: usize> SubAssign for Vector<N> {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

//! How nearly a node's free room holds a size, in eighths of that size. Coarse steps make "the node that lacks least"
//! a few ordinary searches for smaller sizes.

use crate::rules::Vector;

pub type Closeness = i8;

/// The node has less than the minimum allocation, so Hadoop would not offer it.
pub const FULL: Closeness = -1;
pub const FITS: Closeness = 8;

/// The free room that a node has at this closeness.
#[inline]
pub fn room_for<const N: usize>(size: Vector<N>, closeness: Closeness, minimum: Vector<N>) -> Vector<N> {
    size.map(|amount| (amount * i64::from(closeness) + 7) >> 3).each_max(minimum)
}

#[inline]
pub fn closeness<const N: usize>(size: Vector<N>, free: Vector<N>, minimum: Vector<N>) -> Closeness {
    // Counted, not searched for: nine comparisons cost less than one mispredicted branch.
    (0..=FITS).fold(FULL, |closest, closeness| closest + Closeness::from(room_for(size, closeness, minimum).fits(free)))
}

//! The two resource calculators.
//!
//! The memory calculator is the dominant one with vcores left out of every vector, apart from how it rounds a
//! product. The mix of `f32` and `f64` is Hadoop's, and shows in the results.

use std::cmp::Ordering;

use super::Vector;
use crate::{Calculator, Config, Resource};

/// Compares and rounds resources for a cluster of one size.
#[derive(Clone, Debug)]
pub struct Measure<const N: usize> {
    calculator: Calculator,
    /// The number of leading types that the calculator looks at.
    counted: usize,
    pub minimum: Vector<N>,
    pub total: Vector<N>,
    /// One over each total, or 0 where the cluster has none.
    per_total: [f64; N],
    /// The same for each total as an `f32` holds it.
    per_rounded_total: [f64; N],
    /// The most that rounding to the minimum allocation moves a dominant share.
    pub step_share: f64,
}

impl<const N: usize> Measure<N> {
    pub fn new(config: &Config) -> Self {
        let counted = match config.calculator {
            Calculator::Memory => 1,
            Calculator::Dominant => config.resource_types(),
        };
        let (minimum, total) = (Vector::ZERO, Vector::ZERO);
        let blank = Self {
            calculator: config.calculator,
            counted,
            minimum,
            total,
            per_total: [0.0; N],
            per_rounded_total: [0.0; N],
            step_share: 0.0,
        };
        Self { minimum: blank.project(&config.minimum_allocation), ..blank }
    }

    pub fn set_total(&mut self, total: Vector<N>) {
        self.total = total;
        let reciprocal = |amount: f64| if amount > 0.0 { 1.0 / amount } else { 0.0 };
        self.per_total = total.0.map(|amount| reciprocal(amount as f64));
        self.per_rounded_total = total.0.map(|amount| reciprocal((amount as f32).into()));
        self.step_share = self.dominant_share(self.step());
    }

    /// The part of a resource that the calculator looks at.
    pub fn project(&self, resource: &Resource) -> Vector<N> {
        Vector::from_fn(|i| if i < self.counted { resource[i] } else { 0 })
    }

    /// The same amounts, as callers see them.
    pub fn amounts(&self, amounts: Vector<N>) -> Resource {
        amounts.into()
    }

    /// A container's size as its owner is told it.
    pub fn granted(&self, size: Vector<N>) -> Resource {
        let resource = self.amounts(size);
        match self.calculator {
            Calculator::Memory => resource.with(Resource::VCORES, 1),
            Calculator::Dominant => resource,
        }
    }

    /// The smallest difference between two rounded amounts.
    pub fn step(&self) -> Vector<N> {
        self.minimum.map(|amount| amount.max(1))
    }

    /// The largest fraction of the cluster that `amount` holds of any resource, to within a rounding error.
    #[inline]
    pub fn dominant_share(&self, amount: Vector<N>) -> f64 {
        largest((0..N).map(|i| amount.0[i] as f64 * self.per_total[i]))
    }

    /// The dominant share as Hadoop's `f32` division gives it.
    #[inline]
    pub fn ratio(&self, amount: Vector<N>) -> f32 {
        // A quotient of two `f32`s is never so near a rounding boundary that this `f64` product rounds otherwise.
        largest((0..N).map(|i| f64::from(amount.0[i] as f32) * self.per_rounded_total[i])) as f32
    }

    /// `a` over `b`, by dominant shares. 0 where that is no number.
    pub fn divide(&self, a: Vector<N>, b: Vector<N>) -> f32 {
        let quotient = match self.calculator {
            Calculator::Memory => a.memory_mb() as f32 / b.memory_mb() as f32,
            Calculator::Dominant => (self.dominant_share(a) / self.dominant_share(b)) as f32,
        };
        if quotient.is_finite() { quotient } else { 0.0 }
    }

    /// The amounts of the types that the calculator looks at.
    pub fn counted(&self, amount: Vector<N>) -> impl Iterator<Item = i64> {
        amount.0.into_iter().take(self.counted)
    }

    /// What to multiply each used amount by, so that the largest product is the use of `guarantee`.
    pub fn utilisation_scale(&self, guarantee: Vector<N>) -> [f64; N] {
        let share = match self.calculator {
            Calculator::Memory => f64::from(guarantee.memory_mb() as f32) * self.per_total[0],
            Calculator::Dominant => self.dominant_share(guarantee),
        };
        self.per_total.map(|per_total| if share > 0.0 { per_total / share } else { 0.0 })
    }

    /// Orders by shares of the cluster, largest share first.
    #[inline]
    pub fn compare(&self, a: Vector<N>, b: Vector<N>) -> Ordering {
        let (share_a, share_b) = (self.dominant_share(a), self.dominant_share(b));
        // Unless the dominant shares are as close as their rounding errors, they decide.
        if (share_a - share_b).abs() > 1e-14 * (share_a.abs() + share_b.abs()) && share_a > 0.0 && share_b > 0.0 {
            return if share_a < share_b { Ordering::Less } else { Ordering::Greater };
        }
        self.compare_exactly(a, b)
    }

    #[inline(never)]
    fn compare_exactly(&self, a: Vector<N>, b: Vector<N>) -> Ordering {
        if self.total == Vector::ZERO {
            // One side wins only by being greater somewhere and smaller nowhere.
            return b.fits(a).cmp(&a.fits(b));
        }
        let shares = |amount: Vector<N>| {
            let mut shares: [f64; N] = std::array::from_fn(|i| match self.total.0[i] {
                0 => f64::NEG_INFINITY,
                total => amount.0[i] as f64 / total as f64,
            });
            // A sorting network: the arrays are too short for a library sort to pay.
            for end in (1..N).rev() {
                for i in 0..end {
                    let (x, y) = (shares[i], shares[i + 1]);
                    (shares[i], shares[i + 1]) = (if x > y { x } else { y }, if x > y { y } else { x });
                }
            }
            shares
        };
        shares(a).partial_cmp(&shares(b)).expect("shares are never NaN")
    }

    /// The lesser operand, whole. A tie gives `a`.
    #[inline]
    pub fn min(&self, a: Vector<N>, b: Vector<N>) -> Vector<N> {
        if self.compare(a, b).is_le() { a } else { b }
    }

    /// The greater operand, whole. A tie gives `a`.
    #[inline]
    pub fn max(&self, a: Vector<N>, b: Vector<N>) -> Vector<N> {
        if self.compare(a, b).is_ge() { a } else { b }
    }

    #[inline]
    pub fn round_down(&self, amount: Vector<N>) -> Vector<N> {
        amount.zip(self.minimum, floor_to)
    }

    #[inline]
    pub fn round_up(&self, amount: Vector<N>) -> Vector<N> {
        amount.zip(self.minimum, |amount, step| floor_to(amount + (step - 1).max(0), step))
    }

    /// `amount` times `factor`, rounded up to the minimum allocation.
    #[inline]
    pub fn multiply_up(&self, amount: Vector<N>, factor: f32) -> Vector<N> {
        self.round_up(amount.map(|amount| self.whole_product(amount, factor.into())).each_min(Vector::VAST))
    }

    /// `amount` times `factor`, made a whole number as the calculator does it.
    #[inline]
    pub fn whole_product(&self, amount: i64, factor: f64) -> i64 {
        let exact = amount as f64 * factor;
        match self.calculator {
            Calculator::Memory => (exact + 0.5) as i64,
            Calculator::Dominant => ceiling(exact as f32),
        }
    }

    /// The size that an ask for `asked` gets, where nothing above `maximum` is handed out.
    pub fn normalise(&self, asked: Vector<N>, maximum: Vector<N>) -> Vector<N> {
        self.round_up(asked.each_max(self.minimum)).each_min(maximum).each_max(self.minimum)
    }
}

#[inline]
pub fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.reduce(greater).unwrap_or(0.0)
}

/// `max` without its care for NaN, which costs three times the instructions.
#[inline]
pub fn greater<T: PartialOrd>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

/// `f32::ceil`, which is a library call on baseline x86-64.
#[inline]
pub fn ceiling(value: f32) -> i64 {
    let truncated = value as i64;
    truncated.saturating_add(i64::from((truncated as f32) < value))
}

#[inline]
fn floor_to(amount: i64, step: i64) -> i64 {
    // Steps are nearly always powers of two, and a division would be the dearest part of a placement.
    if step & (step - 1) == 0 { amount & !(step - 1).max(0) } else { amount - amount.rem_euclid(step) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn dominant(total: [i64; 2], minimum: Resource) -> Measure<2> {
        let mut config = Config::new([]);
        (config.calculator, config.minimum_allocation) = (Calculator::Dominant, minimum);
        let mut measure = Measure::new(&config);
        measure.set_total(Vector(total));
        measure
    }

    #[test]
    fn the_second_share_decides_when_the_dominant_ones_tie() {
        let measure = dominant([1000, 100], Resource::new(1, 1));
        assert_eq!(measure.compare(Vector([500, 10]), Vector([200, 50])), Ordering::Less);
        assert_eq!(measure.compare(Vector([500, 20]), Vector([200, 50])), Ordering::Equal);
        assert_eq!(measure.compare(Vector([510, 0]), Vector([500, 50])), Ordering::Greater);
    }

    #[test]
    fn a_resource_that_the_cluster_lacks_is_not_compared() {
        let measure = dominant([1000, 0], Resource::new(1, 1));
        assert_eq!(measure.compare(Vector([5, 9]), Vector([5, 1])), Ordering::Equal);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn rounding_gives_the_nearest_multiple_on_each_side(amount in 0..1i64 << 40, step in 1..3000i64) {
            let measure = dominant([1, 1], Resource::new(step, 1 << (step % 12)));
            let (down, up) = (measure.round_down(Vector([amount; 2])), measure.round_up(Vector([amount; 2])));
            for (i, step) in measure.minimum.0.into_iter().enumerate() {
                prop_assert_eq!(down.0[i], amount / step * step);
                prop_assert_eq!(up.0[i], (amount + step - 1) / step * step);
            }
        }

        #[test]
        fn ceiling_is_the_library_ceil(value in -1e12f32..1e12, small in -9.0f32..9.0) {
            prop_assert_eq!((ceiling(value), ceiling(small)), (value.ceil() as i64, small.ceil() as i64));
        }

        #[test]
        fn ratio_is_the_f32_division(amount in 0..1i64 << 40, total in 1..1i64 << 40, shift in 0..40u32) {
            let (amount, total) = (amount >> shift, (total >> shift).max(1));
            prop_assert_eq!(dominant([total, 0], Resource::new(1, 1)).ratio(Vector([amount, 0])), amount as f32 / total as f32);
        }

        #[test]
        fn compare_agrees_with_sorted_shares(a in [0..20i64, 0..20], b in [0..20i64, 0..20]) {
            let measure = dominant([20, 10], Resource::new(1, 1));
            let shares = |[x, y]: [i64; 2]| (x.max(2 * y), x.min(2 * y));
            prop_assert_eq!(measure.compare(Vector(a), Vector(b)), shares(a).cmp(&shares(b)));
        }
    }
}

//! A caller's policy for the benchmarks: best fit, as a resource manager might write it.

use std::num::NonZeroUsize;

use heddle_engine::{Candidate, Policy, Request, Resource};

/// Prefers the node that is left fullest, and then the one whose resources are left most evenly used.
pub fn policy(candidates: NonZeroUsize) -> Policy {
    let score = |request: &Request, Candidate { node, free, .. }: &Candidate<'_>| {
        let left = |i: usize| (free[i] - request.size[i]) as f64 / node.capacity[i].max(1) as f64;
        let (memory, vcores) = (left(Resource::MEMORY), left(Resource::VCORES));
        -(memory + vcores + (memory - vcores).abs() / 2.0)
    };
    Policy::default().scorer(score).candidates(candidates)
}

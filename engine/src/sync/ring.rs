//! A bounded, wait-free queue from one producer to one consumer.
//!
//! Protocol: only the producer writes `pushed`, and only the consumer writes `popped`. The slots from `popped` up to
//! `pushed` belong to the consumer and the rest to the producer. Neither side ever waits for the other, so a thread
//! stopped in the middle of a push only delays that one value.
//!
//! Values are swapped in and out rather than moved, so buffers circulate and nothing is allocated or dropped.
#![allow(unsafe_code, reason = "the slots are handed between two threads without a lock")]

use std::sync::Arc;

use crossbeam::utils::CachePadded;

use super::{AtomicUsize, Ordering, UnsafeCell};

struct Shared<T> {
    slots: Box<[CachePadded<UnsafeCell<T>>]>,
    pushed: CachePadded<AtomicUsize>,
    popped: CachePadded<AtomicUsize>,
}

// SAFETY: the counters give each slot to one handle at a time, and there is one handle of each kind, so values are
// only ever sent between threads and never shared.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// # Safety
    /// The slot at `position` must belong to the caller's side.
    #[inline]
    unsafe fn swap(&self, position: usize, value: &mut T) {
        // SAFETY: the caller owns the slot, so nothing else refers to it.
        self.slots[position & (self.slots.len() - 1)].with_mut(|slot| std::mem::swap(unsafe { &mut *slot }, value));
    }
}

/// The pushing end. It cannot be cloned.
pub struct Producer<T> {
    shared: Arc<Shared<T>>,
    pushed: usize,
    /// The consumer's count when last read. Reading it only when the ring looks full spares a cache miss.
    popped: usize,
}

/// The popping end. It cannot be cloned.
pub struct Consumer<T> {
    shared: Arc<Shared<T>>,
    popped: usize,
    pushed: usize,
}

/// A ring of `capacity` slots, which must be a power of two so that positions survive the counters' wrap.
pub fn ring<T: Default>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    assert!(capacity.is_power_of_two());
    // Starting just below the wrap means that every run and every model crosses it.
    let start = usize::MAX;
    let shared = Arc::new(Shared {
        slots: (0..capacity).map(|_| CachePadded::default()).collect(),
        pushed: CachePadded::new(AtomicUsize::new(start)),
        popped: CachePadded::new(AtomicUsize::new(start)),
    });
    let producer = Producer { shared: Arc::clone(&shared), pushed: start, popped: start };
    (producer, Consumer { shared, popped: start, pushed: start })
}

impl<T> Producer<T> {
    #[inline]
    pub fn has_room(&mut self) -> bool {
        let capacity = self.shared.slots.len();
        if self.pushed.wrapping_sub(self.popped) == capacity {
            // Pairs with the store in `pop`: the consumer has finished with the slots below this count.
            self.popped = self.shared.popped.load(Ordering::Acquire);
        }
        self.pushed.wrapping_sub(self.popped) < capacity
    }

    /// Swaps `value` for one that the consumer has finished with. If the ring is full, leaves it and returns false.
    #[inline]
    pub fn push(&mut self, value: &mut T) -> bool {
        if !self.has_room() {
            return false;
        }
        // SAFETY: there is room, so the slot at `pushed` is the producer's.
        unsafe { self.shared.swap(self.pushed, value) };
        self.pushed = self.pushed.wrapping_add(1);
        // Pairs with the load in `len`: publishes the slot.
        self.shared.pushed.store(self.pushed, Ordering::Release);
        true
    }
}

impl<T> Consumer<T> {
    /// The number of values waiting.
    #[inline]
    pub fn len(&mut self) -> usize {
        // Pairs with the store in `push`: the slots below this count are written.
        self.pushed = self.shared.pushed.load(Ordering::Acquire);
        self.pushed.wrapping_sub(self.popped)
    }

    #[inline]
    pub fn is_empty(&mut self) -> bool {
        self.pushed == self.popped && self.len() == 0
    }

    /// Swaps `value` for the oldest one waiting. If there is none, leaves it and returns false.
    #[inline]
    pub fn pop(&mut self, value: &mut T) -> bool {
        if self.is_empty() {
            return false;
        }
        // SAFETY: the ring is not empty, so the slot at `popped` is the consumer's.
        unsafe { self.shared.swap(self.popped, value) };
        self.popped = self.popped.wrapping_add(1);
        // Pairs with the load in `has_room`: hands the slot back.
        self.shared.popped.store(self.popped, Ordering::Release);
        true
    }

    /// A count that moves with every push.
    pub fn pushes(&mut self) -> usize {
        self.len();
        self.pushed
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    /// Boxes, so that Miri sees a value that is read too early, freed twice or leaked.
    #[test]
    fn values_cross_between_threads_in_order_and_those_left_are_dropped() {
        for capacity in [1, 2, 8] {
            let (mut producer, mut consumer) = ring::<Box<usize>>(capacity);
            std::thread::scope(|scope| {
                scope.spawn(move || {
                    for mut value in (0..100 + capacity).map(Box::new) {
                        while !producer.push(&mut value) {
                            std::thread::yield_now();
                        }
                    }
                });
                let mut value = Box::default();
                for expected in 0..100 {
                    while !consumer.pop(&mut value) {
                        std::thread::yield_now();
                    }
                    assert_eq!(*value, expected);
                }
            });
            assert_eq!(consumer.len(), capacity);
        }
    }
}

//! Lets one thread sleep until another has left it something, with no lost wake-up.
//!
//! Protocol: the sleeper raises `asleep` and then looks for work; a ringer leaves work and then looks at `asleep`. A
//! fence on each side means that at least one of them sees what the other wrote.

use std::time::Duration;

use crossbeam::utils::CachePadded;

use super::{AtomicBool, Ordering, RwLock, fence, park, thread};

#[derive(Default)]
pub struct Doorbell {
    asleep: CachePadded<AtomicBool>,
    /// Written only when a new thread sleeps here, and before it raises `asleep`. The engine's own threads do so
    /// once, so between them this lock is only ever read.
    sleeper: RwLock<Option<thread::Thread>>,
}

impl Doorbell {
    /// Parks unless `ready`, until a ring or the timeout. It may also return early. One thread sleeps at a time.
    pub fn sleep(&self, timeout: Option<Duration>, ready: impl FnOnce() -> bool) {
        let current = thread::current();
        if self.sleeper.read().as_ref().map(thread::Thread::id) != Some(current.id()) {
            *self.sleeper.write() = Some(current);
        }
        // The fence orders this store; the lock orders `sleeper`.
        self.asleep.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst); // Pairs with the fence in `ring`.
        if !ready() {
            park(timeout);
        }
        // A ringer that still sees `true` only causes an early return.
        self.asleep.store(false, Ordering::Relaxed);
    }

    /// Wakes the sleeper, if there is one. Call it after leaving the work.
    #[inline]
    pub fn ring(&self) {
        fence(Ordering::SeqCst); // Pairs with the fence in `sleep`.
        if self.asleep.load(Ordering::Relaxed)
            && let Some(sleeper) = &*self.sleeper.read()
        {
            sleeper.unpark();
        }
    }
}

//! The primitives that ship.

pub use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
pub use std::thread;
use std::time::{Duration, Instant};

pub use crossbeam::channel;
pub use parking_lot::RwLock;

/// `std`'s cell, behind the interface through which loom watches each access.
#[derive(Default)]
pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline]
    pub fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}

/// Time since the clock was started.
#[derive(Clone, Copy)]
pub struct Clock(Instant);

impl Clock {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn now(&self) -> Duration {
        self.0.elapsed()
    }
}

pub fn park(timeout: Option<Duration>) {
    timeout.map_or_else(thread::park, thread::park_timeout);
}

/// Polls `ready` for about `patience`, and gives the core to any thread that wants it meanwhile.
pub fn spin(patience: Duration, mut ready: impl FnMut() -> bool) -> bool {
    const POLLS_PER_YIELD: u32 = 32;
    let start = Instant::now();
    while start.elapsed() < patience {
        for _ in 0..POLLS_PER_YIELD {
            if ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        thread::yield_now();
    }
    false
}

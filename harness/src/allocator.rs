//! The heap that the command and the benchmarks choose.
#![allow(unsafe_code, reason = "mimalloc's options are a C interface")]

use libmimalloc_sys::{mi_option_set_default, mi_option_t};
pub use mimalloc::MiMalloc as Allocator;

/// `mi_option_purge_delay` in mimalloc.h, which the bindings leave out.
const PURGE_DELAY: mi_option_t = 15;

/// Keeps freed memory for a second instead of 10 ms. Otherwise a burst spends a quarter of its time faulting back in
/// the pages that the one before it gave up. `MIMALLOC_PURGE_DELAY` overrides it. Call it before starting a thread.
pub fn keep_freed_memory() {
    // SAFETY: it stores an integer in mimalloc's table of options, and no other thread is running to read it.
    unsafe { mi_option_set_default(PURGE_DELAY, 1000) }
}

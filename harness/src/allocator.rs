//! The heap that the command and the benchmarks choose: mimalloc, with a count of each thread's bytes.
#![allow(unsafe_code, reason = "an allocator is an unsafe trait, and mimalloc's options are a C interface")]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use libmimalloc_sys::{mi_option_set_default, mi_option_t};
use mimalloc::MiMalloc;

/// `mi_option_purge_delay` in mimalloc.h, which the bindings leave out.
const PURGE_DELAY: mi_option_t = 15;

thread_local! {
    /// It has no destructor, so it can be reached at any point of a thread's life.
    static NET_BYTES: Cell<isize> = const { Cell::new(0) };
}

/// The bytes that this thread has taken from [`Allocator`], less those that it has given back.
pub fn net_bytes() -> isize {
    NET_BYTES.get()
}

fn count(bytes: isize) {
    NET_BYTES.set(NET_BYTES.get().wrapping_add(bytes));
}

pub struct Allocator;

// SAFETY: every call goes on to mimalloc unchanged, so its guarantees hold, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller upholds the same contract.
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller upholds the same contract.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        count(new_size as isize - layout.size() as isize);
        // SAFETY: the caller upholds the same contract.
        unsafe { MiMalloc.realloc(block, layout, new_size) }
    }
}

/// Keeps freed memory for a second instead of 10 ms. Otherwise a burst spends a quarter of its time faulting back in
/// the pages that the one before it gave up. `MIMALLOC_PURGE_DELAY` overrides it. Call it before starting a thread.
pub fn keep_freed_memory() {
    // SAFETY: it stores an integer in mimalloc's table of options, and no other thread is running to read it.
    unsafe { mi_option_set_default(PURGE_DELAY, 1000) }
}

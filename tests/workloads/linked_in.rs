// A Rust program whose global allocator is a jemalloc linked into it, under the names that jemallocator gives it.
use std::alloc::{GlobalAlloc, Layout};


extern "C" {
    fn _rjem_mallocx(size: usize, flags: i32) -> *mut u8;
    fn _rjem_sdallocx(block: *mut u8, size: usize, flags: i32);
}

struct Jemalloc;

unsafe impl GlobalAlloc for Jemalloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        _rjem_mallocx(layout.size(), layout.align().trailing_zeros() as i32)
    }
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        _rjem_sdallocx(block, layout.size(), layout.align().trailing_zeros() as i32)
    }
}

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

#[inline(never)]
fn build_table() -> Vec<u64> {
    Vec::with_capacity(unsafe { std::ptr::read_volatile(&1000) })
}

fn main() {
    std::mem::forget(build_table());
    for _ in 0..9 {
        build_table();
    }
}

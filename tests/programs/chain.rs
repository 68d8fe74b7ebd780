//! 75% of the time is in alpha;leaf and 25% in beta;leaf.
use std::ptr::{read_volatile, write_volatile};

const CLOCK_THREAD_CPUTIME_ID: i32 = 3;

extern "C" {
    fn clock_gettime(clock: i32, time: *mut [i64; 2]) -> i32;
}

#[inline(never)]
fn thread_time_ns() -> i64 {
    let mut time = [0; 2];
    unsafe { clock_gettime(CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time[0] * 1_000_000_000 + time[1]
}

#[inline(never)]
fn leaf(duration_ms: i64) -> i64 {
    let end_ns = thread_time_ns() + duration_ms * 1_000_000;
    let mut turns = 0;
    while thread_time_ns() < end_ns {
        for _ in 0..10_000 {
            unsafe { write_volatile(&mut turns, read_volatile(&turns) + 1) };
        }
    }
    turns
}

#[inline(never)]
fn alpha() -> i64 {
    leaf(18) + 1
}

#[inline(never)]
fn beta() -> i64 {
    leaf(6) + 2
}

#[inline(never)]
fn main() {
    let mut turns = 0;
    for _ in 0..10 {
        unsafe { write_volatile(&mut turns, alpha() + beta()) };
    }
}

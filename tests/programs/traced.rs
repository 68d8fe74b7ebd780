// Panics through a traced function: 2 of 6 calls unwind.
#[inline(never)]
fn check(value: u32) {
    assert!(std::hint::black_box(value) % 3 != 0);
}

fn main() {
    for value in 0..6 {
        let _ = std::panic::catch_unwind(|| check(value));
    }
}

// Allocates ten vectors of 5,000 bytes, and keeps three.
#[inline(never)]
#[no_mangle]
fn by_vector() {
    for i in 0..10 {
        let vector: Vec<u8> = Vec::with_capacity(5000);
        unsafe { std::ptr::read_volatile(&vector.as_ptr()) };
        if i < 3 {
            std::mem::forget(vector);
        }
    }
}

fn main() {
    by_vector();
}

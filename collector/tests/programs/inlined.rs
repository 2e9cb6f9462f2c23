//! Divides under inlined calls, for some tenths of a second.

mod orders {
    pub struct Cart(pub u64);

    impl Cart {
        #[inline(always)]
        pub fn price(&self) -> u64 {
            (1..100_000).fold(self.0, |sum, item| !sum / std::hint::black_box(item))
        }
    }
}

#[inline(never)]
fn checkout(cart: &orders::Cart) -> u64 {
    cart.price() // checkout calls price
}

fn main() {
    for seed in 0..1000 {
        std::hint::black_box(checkout(&orders::Cart(seed)));
    }
}

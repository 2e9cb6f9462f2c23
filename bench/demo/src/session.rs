//! Who sent a request. The hashes cost time as real ones do, and protect nothing.

use crate::shopper::Request;

#[inline(never)]
pub fn authenticate(request: &Request) -> Option<u64> {
    let key = derive_key(request.customer);
    (sign(key, request.body.as_bytes()) == request.signature).then_some(request.customer)
}

/// The customer's copy of the key.
#[inline(never)]
pub fn issue_key(customer: u64) -> u64 {
    customer.rotate_left(17) ^ 0x5851_f42d_4c95_7f2d
}

/// The server's copy, unwrapped from under a stretched secret.
#[inline(never)]
fn derive_key(customer: u64) -> u64 {
    let stretched = (0..40_000).fold(customer, mix);
    std::hint::black_box(issue_key(customer) ^ stretched) ^ stretched
}

#[inline(never)]
pub fn sign(key: u64, message: &[u8]) -> u64 {
    (0..32).fold(key, |state, _| message.iter().fold(state, |state, &byte| mix(state, byte.into())))
}

#[inline(always)]
fn mix(state: u64, input: u64) -> u64 {
    (state ^ input).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

//! Decompression, recognition by content, and every export of what was read.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    flamekeep_fuzz::read(bytes, None).iter().take(2).for_each(flamekeep_fuzz::export);
});

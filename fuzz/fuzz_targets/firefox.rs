#![no_main]

use flamekeep_profile::formats::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    flamekeep_fuzz::read(bytes, Some(Format::Firefox));
});

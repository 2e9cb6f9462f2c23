//! Any file may hold a mangled name, so the demanglers must finish quickly on any.

#![no_main]

libfuzzer_sys::fuzz_target!(|symbol: &[u8]| {
    let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(512)]);
    for prefix in ["_Z", "_R"] {
        assert!(!flamekeep_profile::formats::demangle(&format!("{prefix}{symbol}")).is_empty());
    }
});

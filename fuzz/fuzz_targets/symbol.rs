//! Any file may hold a mangled name, so the demanglers must finish quickly on any.

#![no_main]

use flamekeep_profile::formats::Format;
use flamekeep_profile::symbols::function_name;

libfuzzer_sys::fuzz_target!(|symbol: &[u8]| {
    let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(512)]);
    for prefix in ["_Z", "_R"] {
        assert!(function_name(format!("{prefix}{symbol}").as_bytes()).len() <= 4096);
        flamekeep_fuzz::read(format!("{prefix}{symbol} 1").as_bytes(), Some(Format::Folded));
    }
});

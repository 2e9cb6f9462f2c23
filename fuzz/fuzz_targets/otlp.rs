#![no_main]

use flamekeep_fuzz::{LIMITS, delivered};
use flamekeep_profile::formats::otlp::{self, proto::ExportRequest};
use flamekeep_profile::formats::wire::Encoding::{Json, Protobuf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (encoding, other) in [(Protobuf, Json), (Json, Protobuf)] {
        let Some(weight) = delivered(otlp::read(bytes, encoding, &LIMITS)) else { continue };
        // The other encoding of a request weighs the same, unless it passes a limit.
        let request: ExportRequest = encoding.decode(bytes, &LIMITS).unwrap();
        match otlp::read(&other.encode(&request), other, &LIMITS) {
            Err(error) => assert!(error.is_too_large(), "{error}"),
            outcome => assert_eq!(delivered(outcome), Some(weight)),
        }
    }
});

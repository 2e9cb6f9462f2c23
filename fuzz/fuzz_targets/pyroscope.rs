#![no_main]

use flamekeep_fuzz::{LIMITS, delivered};
use flamekeep_profile::UnixMillis;
use flamekeep_profile::formats::pyroscope::IngestFormat::{Jfr, Lines, Pprof, Tree, Trie};
use flamekeep_profile::formats::pyroscope::querier::{DiffRequest, SelectSeriesRequest};
use flamekeep_profile::formats::pyroscope::{Ingest, Name, Parts, Sides, TypeId, parse_time, push};
use flamekeep_profile::formats::wire::Encoding;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    drop(text.parse::<TypeId>());
    let (name, from) = (text.parse::<Name>().unwrap_or_default(), parse_time(&text, UnixMillis(1 << 40)));

    let part = || bytes.to_vec().into();
    let bare = Parts { profile: part(), ..Parts::default() };
    let form = Parts { profile: part(), sample_type_config: part(), labels: part() };
    for (format, parts) in [(Lines, &bare), (Trie, &bare), (Tree, &bare), (Pprof, &form), (Jfr, &form)] {
        let outcome =
            Ingest { name: name.clone(), format, rate_hz: 100, from, until: None }.read(parts, &LIMITS);
        for (_, profile) in outcome.iter().flat_map(|delivery| &delivery.profiles) {
            if let Ok(Some(graph)) = Sides::one(profile.stacks.clone()).flame_graph(5) {
                let own = graph.levels.iter().flat_map(|level| level.values.chunks(4)).map(|bar| bar[2]);
                assert_eq!(own.sum::<i64>(), graph.total);
            }
        }
        delivered(outcome);
    }

    for encoding in [Encoding::Protobuf, Encoding::Json] {
        delivered(encoding.decode(bytes, &LIMITS).and_then(|request| push::read(&request, &LIMITS)));
        drop(encoding.decode::<DiffRequest>(bytes, &LIMITS));
        drop(encoding.decode::<SelectSeriesRequest>(bytes, &LIMITS));
    }
});

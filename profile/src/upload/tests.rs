use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::counters::{Counter, Counters, Reading};
use crate::{Amount, CallTree, CodeAddress, Frame, FrameKind, Limits, SourceLine, UnixMillis};

const AWKWARD: &str = "[a-c;`\\\\#= \n\r\0x3é語]{0,8}";
const START: &str = "# flamekeep 1\n# profile shop\n# type nanoseconds cpu\n# window 0 10000\n";

const COUNTERS_AND_ADDRESSES: &str = "# counter task-clock=30500000\n# counter r1a8=18446744073709551615 estimated\n\
    # code 9f3a exact shop`worker\n# at 4a17 3 30\n# at ffffffffffffffff 1 10\n\
    # code ab12 skid lib\\x60z`pool\\x20\n# at 0 2 20\n";

type Content = (UploadHead, Vec<(SectionHead, crate::HotAddresses, Vec<(Vec<u8>, Amount)>)>);

fn content(text: &[u8]) -> Result<Content, UploadError> {
    let Upload { head, sections } = read_upload(text, &Limits::default())?;
    let sections = sections.into_iter().map(|Section { head, addresses, lines, .. }| {
        (head, addresses, lines.iter().map(|line| (line.text.to_vec(), line.amount)).collect())
    });
    Ok((head, sections.collect()))
}

fn frames() -> impl Strategy<Value = Frame> {
    let kinds = prop::sample::select(vec![FrameKind::Function, FrameKind::Kernel, FrameKind::Thread]);
    let source = prop::option::of((AWKWARD, any::<u32>(), any::<u32>()));
    let address = prop::option::of((AWKWARD, any::<u64>()));
    (kinds, AWKWARD, AWKWARD, source, address).prop_map(|(kind, name, module, source, address)| Frame {
        source: source.map(|(file, line, start_line)| SourceLine {
            file: file.into(),
            line,
            start_line,
            is_inlined: line % 2 == 0,
        }),
        address: address.map(|(build_id, offset)| CodeAddress {
            build_id: build_id.into(),
            offset,
            is_file_offset: offset % 2 == 1,
        }),
        ..Frame::new(kind, name, module)
    })
}

fn listed(tree: &CallTree) -> Vec<(Vec<&Frame>, u128, u128)> {
    let mut stacks: Vec<_> =
        tree.stacks().map(|(leaf, sum)| (tree.stack(leaf), sum.samples, sum.weight)).collect();
    stacks.sort();
    stacks
}

fn refusal(text: &str) -> String {
    read_upload(text.as_bytes(), &Limits { depth: 3, ..Limits::default() }).unwrap_err().to_string()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(100) })]

    #[test]
    fn a_round_trip_keeps_everything(
        stacks in prop::collection::vec((prop::collection::vec(frames(), 0..4), any::<u64>(), any::<u64>()), 0..6),
        labels in prop::collection::btree_map(AWKWARD, AWKWARD, 0..3),
        service in AWKWARD,
    ) {
        let mut tree = CallTree::default();
        for (frames, samples, weight) in stacks {
            tree.add_frames(frames, Amount::new(samples.into(), weight.into()));
        }
        let position = Some(StreamPosition { stream: u128::MAX - 7, sequence: 9 });
        let head = UploadHead { position, collector: labels.clone(), troubles: vec![service.clone()] };
        let section = SectionHead {
            service,
            profile_type: ProfileType::of_event("page-faults"),
            window: Window { start: UnixMillis(5), end: UnixMillis(10_005) },
            labels,
            quality: Quality { lost_samples: 3, charged_ns: 1 << 70, ..Quality::default() },
            counters: Counters::of([
                (Counter::TASK_CLOCK, Reading::exact(u64::MAX)),
                (Counter::PAGE_FAULTS, Reading::exact(0)),
                ("r1a8".parse().unwrap(), Reading { value: 7, is_estimated: true }),
            ]),
        };
        let mut writer = UploadWriter::new(Vec::new(), &head).unwrap();
        writer.section(&section).unwrap();
        for (leaf, amount) in tree.stacks() {
            let leaf_first: Vec<String> = tree.ancestry(leaf).map(|node| encode_frame(tree.frame_at(node))).collect();
            writer.stack(leaf_first.iter().rev().map(String::as_str), amount).unwrap();
        }
        let text = writer.finish().unwrap();

        let upload = read_upload(&text, &Limits::default()).unwrap();
        assert_eq!(upload.head, head);
        assert_eq!(upload.sections[0].head, section);
        assert_eq!(listed(&upload.sections[0].to_profile().stacks), listed(&tree));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn damaged_counters_and_addresses_are_refused_or_survive_a_round_trip(
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..3_usize, "[0-9a-f]{0,3}|[ `=#r+\\\\x\n\t-]|9{20,40}"),
            1..4,
        ),
        raw in prop::option::weighted(0.2, any::<(prop::sample::Index, u8)>()),
    ) {
        let mut lines = COUNTERS_AND_ADDRESSES.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(lines.len() - removed);
            lines.splice(at..at + removed, inserted.into_bytes());
        }
        if let Some((at, byte)) = raw {
            *at.get_mut(&mut lines) = byte;
        }
        let text = [START.as_bytes(), b"a 1000000 1000000\n", &lines, b"\n# end\n"].concat();
        match content(&text) {
            Err(error) => assert!((2..=text.split(|&byte| byte == b'\n').count()).contains(&error.line)),
            Ok((head, sections)) => {
                let (section, addresses, stacks) = &sections[0];
                let mut writer = UploadWriter::new(Vec::new(), &head).unwrap();
                writer.section(section).unwrap();
                writer.stack(["a"], stacks.iter().map(|&(_, amount)| amount).sum()).unwrap();
                writer.addresses(addresses).unwrap();
                let (_, again) = content(&writer.finish().unwrap()).unwrap();
                assert_eq!((&again[0].0, &again[0].1), (section, addresses));
            }
        }
    }
}

#[test]
fn blanks_at_the_end_of_lines_change_nothing() {
    let clean = format!("{START}# label zone=a b\\x20\n\na;b 9 90\n{COUNTERS_AND_ADDRESSES}# end\n");
    let wanted = content(clean.as_bytes()).unwrap();
    assert_eq!((wanted.1[0].0.labels["zone"].as_str(), wanted.1[0].1.count()), ("a b ", 3));
    for ending in [" \n", "\t\n", " \t \r\n"] {
        assert_eq!(content(clean.replace('\n', ending).as_bytes()).unwrap(), wanted, "{ending:?}");
    }
}

#[test]
fn a_sender_cannot_set_the_servers_figures() {
    let lines: String = Quality::NAMES.iter().map(|name| format!("# quality {name}=7\n")).collect();
    let (_, sections) = content(format!("{START}{lines}# end").as_bytes()).unwrap();
    let wanted = Quality {
        charged_ns: 7,
        lost_samples: 7,
        truncated_weight: 7,
        unnamed_weight: 7,
        throttles: 7,
        snapshots: 7,
        ..Quality::default()
    };
    assert_eq!(sections[0].0.quality, wanted);
}

#[test]
fn a_profile_has_one_type_and_one_window() {
    for (header, value) in [("type", "count cycles"), ("window", "0 10000")] {
        assert_eq!(
            refusal(&format!("{START}a 1 10\n# {header} {value}\n# end\n")),
            format!("line 6: a profile has one `# {header}`: start another with `# profile`")
        );
    }
}

#[test]
fn what_a_later_release_adds_is_skipped() {
    let text = format!("{START}# weather fine\n# quality mood=3\nlibc`read`z9`k 2 20\n# end\n");
    let profile = read_upload(text.as_bytes(), &Limits::default()).unwrap().sections[0].to_profile();
    assert_eq!(listed(&profile.stacks), [(vec![&Frame::new(FrameKind::Kernel, "read", "libc")], 2, 20)]);
}

#[test]
fn a_refusal_names_the_line_and_the_cause() {
    assert_eq!(refusal(&format!("{START}a 1 10\n")), "line 5: the upload is cut off: `# end` is missing");
    assert_eq!(
        refusal(&format!("{START}a 1 x\n")),
        "line 5: the weight \"x\" is not a whole number in range"
    );
    assert_eq!(refusal(&format!("{START}a;b;c;d 1 1\n")), "line 5: a stack has at most 3 frames");
    assert_eq!(refusal("# flamekeep 1\n# profile shop\n# end\n"), "line 2: the profile has no `# type`");
    assert_eq!(refusal("# flamekeep 2\n"), "line 1: this release reads upload format 1, not 2: upgrade it");
}

#[test]
fn hot_addresses_are_read_back_and_checked() {
    let mut addresses = crate::HotAddresses::default();
    for (name, is_exact) in [("shop", true), ("#a` b\n", false), ("", false)] {
        let code =
            crate::Code { build_id: "ab12".into(), module: name.into(), process: name.into(), is_exact };
        addresses.of(code).extend([(u64::MAX, Amount::new(1, 10)), (0x4a10, Amount::new(2, 20))]);
    }
    let mut writer = UploadWriter::new(Vec::new(), &UploadHead::default()).unwrap();
    writer.addresses(&addresses).unwrap();
    let written = String::from_utf8(writer.finish().unwrap()).unwrap();
    let (_, lines) = written.split_once('\n').unwrap();
    let text = format!("{START}a 9 90\n{lines}");
    assert_eq!(read_upload(text.as_bytes(), &Limits::default()).unwrap().sections[0].addresses, addresses);

    let too_much = "line 2: the profile's hot addresses add up to more than its stacks";
    assert_eq!(refusal(&format!("{START}a 9 89\n{lines}")), too_much);
    assert_eq!(refusal(&format!("{START}# at 10 1 1\n")), "line 5: this belongs after a `# code` line");
    assert_eq!(
        refusal(&format!("{START}# code ../x skid a`b\n")),
        "line 5: a build id is 1 to 64 bytes in lower-case hex"
    );
}

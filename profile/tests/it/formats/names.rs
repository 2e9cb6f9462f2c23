//! The same data has the same name in every format.

use flamekeep_profile::{Amount, CallTree, Frame, Unit, export};

use super::export::info;
use super::{fixture, folded_text, read};

#[test]
fn a_lambda_of_two_runs_is_one_function_in_every_format() {
    let runs = ["Cart$$Lambda$14/0x0000000800c03000.run", "Cart$$Lambda$9.1092558103.run"];
    let mut tree = CallTree::default();
    for name in runs {
        tree.add_frames([Frame::named("java"), Frame::named(name)], Amount::new(1, 5));
    }
    let sample = |name| format!("java 7 1.000000: 5 cpu-clock:\n\t7f10 {name} (/tmp/perf-7.map)\n\n");
    let info = info("cpu", Unit::Nanoseconds);
    for file in [
        folded_text(&tree).into_bytes(),
        runs.map(sample).concat().into_bytes(),
        export::pprof(&tree, &info),
        export::speedscope(&tree, &info),
    ] {
        assert_eq!(folded_text(&read(file).profiles[0].stacks), "java;Cart$$Lambda.run 10\n");
    }
}

#[test]
fn a_hidden_class_is_spelt_as_any_other() {
    let parsed = read(fixture("jdk-17-hidden.jfr.zst"));
    let mut names = parsed.profiles[0].stacks.frames().map(|it| &*it.name);
    assert_eq!(
        names.find(|name| name.contains("$DMH")),
        Some("java/lang/invoke/LambdaForm$DMH.invokeStatic")
    );
}

#[test]
fn a_recording_s_generated_classes_have_no_ids() {
    let parsed = read(fixture("async-profiler-4.jfr.zst"));
    let names = parsed.profiles.iter().flat_map(|it| it.stacks.frames()).map(|it| &*it.name);
    let mut lambdas: Vec<&str> = names.filter(|name| name.starts_with("Shop$$Lambda")).collect();
    lambdas.dedup();
    assert_eq!(lambdas, ["Shop$$Lambda.run"]);
}

use super::{check_refusal, dump, read, read_with, summaries};

fn file(profiles: &[&str]) -> String {
    let frames = r#"[{"name": "main"}, {"name": "parse", "file": "app.py", "line": 8, "col": null}]"#;
    format!(r#"{{"profiles": [{}], "shared": {{"frames": {frames}}}}}"#, profiles.join(","))
}

fn sampled(unit: &str, weights: &str) -> String {
    format!(
        r#"{{"type": "sampled", "unit": "{unit}", "samples": [[0, 1], [0], [0, 1]], "weights": {weights}}}"#
    )
}

/// From events such as `O0@1.5`.
fn evented(events: &str) -> String {
    let event = |text: &str| {
        format!(r#"{{"type": "{}", "frame": {}, "at": {}}}"#, &text[..1], &text[1..2], &text[3..])
    };
    let events: Vec<String> = events.split(' ').map(event).collect();
    format!(
        r#"{{"type": "evented", "unit": "milliseconds", "endValue": 10, "events": [{}]}}"#,
        events.join(",")
    )
}

#[test]
fn weights_are_scaled_exactly_and_threads_are_summed() {
    let thread = sampled("seconds", "[0.01, 0.01, 0.01]");
    assert_eq!(
        dump(&read(file(&[&thread, &thread]))),
        "cpu nanoseconds 6 60000000\nmain 20000000\nmain;parse 40000000\n"
    );
}

#[test]
fn an_index_may_be_written_with_a_point() {
    let whole = file(&[&sampled("none", "[1, 2, 3]")]);
    assert_eq!(
        dump(&read(whole.replace("[0, 1]", "[0.0, 1.0]"))),
        "samples count 0 6\nmain 2\nmain;parse 4\n"
    );
    check_refusal(whole.replace("[0, 1]", "[0, 0.5]"), "", "0.5 is no frame's index");
}

#[test]
fn each_unit_is_a_type() {
    let (bytes, none) = (sampled("bytes", "[9007199254740993, 1, 1]"), sampled("none", "[1, 2, 3]"));
    assert_eq!(
        summaries(&read(file(&[&bytes, &none]))),
        ["bytes bytes 0 9007199254740995", "samples count 0 6"]
    );
    assert_eq!(summaries(&read_with(file(&[&bytes, &none]), "type=samples")), ["samples count 0 6"]);
    assert_eq!(summaries(&read_with(file(&[&none]), "type=wall&rate=100")), ["wall nanoseconds 6 60000000"]);
    assert_eq!(
        summaries(&read(file(&[&none, &sampled("none", "[0.5, 0, 0]")]))),
        ["samples:millionths millionths 0 6500000"]
    );
}

#[test]
fn events_give_the_time_between_them_to_the_open_stack() {
    let parsed = read(file(&[&evented("O0@-1 O1@0.5 C1@2 C0@3 O1@8")]));
    assert_eq!(dump(&parsed), "cpu nanoseconds 0 6000000\nmain 2500000\nmain;parse 1500000\nparse 2000000\n");
}

#[test]
fn faults_are_named() {
    check_refusal(file(&[&sampled("seconds", "[1, 1]")]), "", "3 samples but 2 weights");
    check_refusal(file(&[&sampled("seconds", "[1, -1, 1]")]), "", "the weight -1 is negative");
    check_refusal(file(&[&sampled("parsecs", "[1, 1, 1]")]), "", "\"parsecs\" is not a unit");
    check_refusal(file(&[&evented("O7@0")]), "", "refers to frame 7");
    check_refusal(
        file(&[&evented("O0@0 O1@1 C0@2")]),
        "",
        "event 3 closes a frame that is not the innermost",
    );
    check_refusal(file(&[&evented("O0@5 C0@4")]), "", "event 2 is earlier");
    check_refusal("{\"shared\": {\"frames\": [\n{\"name\": ", "", "at line 2");
    check_refusal(file(&[]), "", "no samples");
}

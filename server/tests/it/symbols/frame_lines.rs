//! Annotation of functions whose frames state their lines: those of a runtime, and inlined native ones.

use serde_json::{Value, json};

use super::{Workshop, annotate, hot, lacks, profile};
use crate::support::server::{Server, now};

/// Each line with code, as `file:line self/total`.
fn lines(annotation: &Value) -> Vec<String> {
    let rows = annotation["lines"].as_array().unwrap().iter().filter(|it| it["has_code"] == true);
    let file = |row: &Value| row["file"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    rows.map(|it| format!("{}:{} {}/{}", file(it), it["line"], it["weight"], it["total_weight"])).collect()
}

fn weights<const N: usize>(annotation: &Value, fields: [&str; N]) -> [u64; N] {
    fields.map(|field| annotation[field]["weight"].as_u64().unwrap())
}

#[test]
fn each_line_has_its_self_and_total_and_a_recursive_stack_counts_once() {
    let server = Server::start();
    let at = |line: u32| format!("shop`shop.walk`fshop/tree.py`l{line}`s5");
    let (test, left, right, main) = (at(6), at(8), at(9), "`web`t;shop`shop.main`fshop/app.py`l3`s1");
    let stacks = [
        format!("{main};{test} 1 10"),
        format!("{main};{left};{left};{left}`i;{test} 2 20"),
        format!("{main};{left};{right};{left} 4 40"),
        format!("{main};{right}`i;`[gc]`m;python3.11`collect 8 80"),
        format!("`cron`t;{} 16 160", at(0)),
    ];
    profile(&server, "a", "1", &stacks.join("\n"));

    let walk = annotate(&server, "shop.walk", &[]);
    assert_eq!(lines(&walk), ["tree.py:0 160/160", "tree.py:6 30/30", "tree.py:8 40/60", "tree.py:9 0/120"]);
    assert_eq!(weights(&walk, ["self", "annotated", "with_callees", "inlined"]), [230, 230, 310, 80]);
    assert_eq!(
        (&walk["lines"][3]["file"], &walk["lines"][3]["total_samples"]),
        (&json!("shop/tree.py"), &json!(12))
    );
    assert_eq!((lacks(&walk), &walk["warnings"]), (vec![], &json!([])));
    let of_web = annotate(&server, "shop.walk", &[("process", "web")]);
    assert_eq!((lines(&of_web).len(), weights(&of_web, ["self", "with_callees"])), (3, [70, 150]));

    // No stack ends in it.
    let main = annotate(&server, "shop.main", &[]);
    assert_eq!((lines(&main), lacks(&main)), (vec!["app.py:3 0/150".to_owned()], vec![]));

    let (succeeded, text) = Workshop::with_shop("").flamekeep(&server, "annotate -s shop shop.walk");
    let has_row = |row: &str| text.lines().any(|line| line.split_whitespace().eq(row.split(' ')));
    assert!(succeeded && has_row("Self Total Line shop/tree.py") && has_row("12.9% 19.4% 8"), "{text}");
    assert!(text.contains("inlined in 25.8%") && !text.contains("upload"), "{text}");

    profile(&server, "a", "2", &format!("`web`t;{} 1 10", at(7)));
    let warnings = |more| annotate(&server, "shop.walk", more)["warnings"].to_string();
    assert!(warnings(&[]).contains("between the versions 1, 2"));
    assert_eq!(warnings(&[("match", r#"{version="2"}"#)]), "[]");
}

#[test]
fn a_package_is_not_taken_for_the_binary_of_its_name() {
    let server = Server::start();
    let stacks = "`node`t;node`readFile`fnode:fs`l7 1 10\n`node`t;node`uv_run`fcore.c`l9 2 20";
    profile(&server, "a", "1", &format!("{stacks}\n# code abcd skid node`node\n# at 10 2 20"));
    assert_eq!(lacks(&annotate(&server, "readFile", &[])), [""; 0]);
    let native = annotate(&server, "uv_run", &[]);
    assert_eq!((lines(&native), lacks(&native)), (vec!["core.c:9 20/20".to_owned()], vec!["names"]));
}

#[test]
fn the_lines_of_snapshots_are_means() {
    let server = Server::start();
    for seconds_ago in [60, 50] {
        let start = (now() - seconds_ago) * 1000;
        let head =
            format!("# flamekeep 1\n# profile shop\n# type bytes inuse_space\n# window {start} {start}");
        let stacks = "`load`fa.rb`l2 1 100\n`load`fa.rb`l2;`parse 1 300";
        server.upload(&[], format!("{head}\n# quality snapshots=1\n{stacks}\n# end\n")).json();
    }
    let load = annotate(&server, "load", &[("type", "inuse_space")]);
    assert_eq!(lines(&load), ["a.rb:2 100/400"]);
    assert_eq!(weights(&load, ["self", "with_callees"]), [100, 400]);
}

#[test]
fn an_inlined_function_and_its_caller_both_have_its_instructions() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let instructions = workshop.instructions("shop", "price_cart");
    let (entry, multiply) =
        (instructions[0].0, instructions.iter().find(|it| it.1.contains("435")).unwrap().0);
    let [shop, tax] = ["shop.c", "tax.h"].map(|file| workshop.path(file).display().to_string());
    let sample = |leaf: &str, address: u64, count: u64| {
        let stack = format!("`worker`t;shop`main`f{shop}`l18;shop`price_cart`f{shop}{leaf}");
        let code = format!("# code {} skid shop`worker", workshop.build_id("shop"));
        profile(
            &server,
            "a",
            "1",
            &format!("{stack} {count} {count}0\n{code}\n# at {address:x} {count} {count}0"),
        );
    };
    // So far no stack ends in `price_cart`. A native leaf has no line: its address stands for that.
    sample(&format!("`l11;shop`sales_tax`f{tax}`i"), multiply, 7);
    let caller = annotate(&server, "price_cart", &[]);
    assert_eq!((lines(&caller), lacks(&caller)), (vec!["shop.c:11 0/70".to_owned()], vec!["names"]));
    assert_eq!(lacks(&annotate(&server, "sales_tax", &[])), ["names"]);

    workshop.shell("strip --strip-debug -o shop.names shop");
    workshop.upload(&server, "shop.names");
    let caller = annotate(&server, "price_cart", &[]);
    assert_eq!((weights(&caller, ["self", "annotated"]), lacks(&caller)), ([70, 70], vec!["lines"]));
    assert_eq!(lacks(&annotate(&server, "sales_tax", &[])), ["names"]);

    workshop.upload(&server, "--sources . shop");
    sample("", entry, 2);
    let caller = annotate(&server, "price_cart", &[]);
    assert_eq!((weights(&caller, ["self", "annotated"]), lacks(&caller)), ([90, 90], vec![]));
    let callee = annotate(&server, "sales_tax", &[]);
    assert_eq!((weights(&callee, ["self", "annotated"]), lacks(&callee)), ([70, 70], vec![]));
    assert_eq!(lines(&callee), ["tax.h:2 70/null"]);
    assert_eq!(hot(&callee["instructions"], "address"), [(&json!(format!("{multiply:#x}")), 70)]);

    // No instruction of `main` was sampled, so its frames give its lines, and the build their text.
    let main = annotate(&server, "main", &[]);
    assert_eq!((lines(&main), lacks(&main)), (vec!["shop.c:18 0/90".to_owned()], vec![]));
    assert!(main["lines"][3]["text"].as_str().unwrap().contains("return price_cart("), "{main}");
}

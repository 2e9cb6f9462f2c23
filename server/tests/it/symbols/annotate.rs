use serde_json::{Value, json};

use super::{Workshop, annotate, hex, hot, lacks, profile, sampled, unnamed};
use crate::support::server::Server;

/// The first instruction of `price_cart`, and the one that was inlined from `tax.h`.
fn entry_and_multiply(workshop: &Workshop) -> (u64, u64) {
    let instructions = workshop.instructions("shop", "price_cart");
    (instructions[0].0, instructions.iter().find(|(_, text)| text.contains("435")).unwrap().0)
}

fn rows(listing: &Value) -> impl Iterator<Item = &Value> {
    listing.as_array().unwrap().iter()
}

#[test]
fn each_upload_shows_more_and_the_answer_says_what_is_still_missing() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let (id, (entry, multiply)) = (workshop.build_id("shop"), entry_and_multiply(&workshop));
    let frame = unnamed(&id, entry);
    profile(&server, "a", "1", &sampled("worker", &frame, &id, &[(entry, 1), (multiply, 4)]));
    profile(&server, "b", "1", &sampled("janitor", &frame, &id, &[(multiply, 3)]));
    let addresses = [entry, multiply].map(|address| json!(format!("{address:#x}")));
    let weights = [(&addresses[0], 10), (&addresses[1], 70)];

    let nameless = format!("shop+{entry:#x}");
    let nothing = annotate(&server, &nameless, &[]);
    assert_eq!((lacks(&nothing), &nothing["missing"][0]["build_id"]), (vec!["names"], &json!(id)));
    assert_eq!((&nothing["self"]["weight"], &nothing["instructions"]), (&json!(80), &json!([])));

    workshop.upload(&server, "shop.stripped");
    let stripped = annotate(&server, &nameless, &[]);
    assert_eq!((lacks(&stripped), &stripped["lines"]), (vec!["lines"], &json!([])));
    assert_eq!(hot(&stripped["instructions"], "address"), weights);
    let listed: Vec<u64> =
        rows(&stripped["instructions"]).map(|it| hex(it["address"].as_str().unwrap())).collect();
    let by_objdump: Vec<u64> = workshop.instructions("shop", "price_cart").iter().map(|it| it.0).collect();
    assert_eq!(listed, by_objdump);

    workshop.upload(&server, "shop.debug");
    let with_lines = annotate(&server, "price_cart", &[]);
    assert_eq!(lacks(&with_lines), ["sources"]);
    assert_eq!(hot(&with_lines["lines"], "line"), [(&json!(8), 10), (&json!(2), 70)]);
    // The files that the binary names are on the server's own disk.
    assert!(rows(&with_lines["lines"]).all(|line| line["text"].is_null()));

    assert!(workshop.upload(&server, "--sources . shop").contains("source files sent: 2 of 2"));
    let whole = annotate(&server, "price_cart", &[]);
    assert_eq!((lacks(&whole), &whole["may_skid"]), (vec![], &json!(true)));
    assert_eq!(hot(&whole["instructions"], "address"), weights);
    assert_eq!(
        hot(&whole["lines"], "text")[1],
        (&json!("    return price * 1077; // the line that multiplies"), 70)
    );
    let call = rows(&whole["lines"]).find(|line| line["inlined_weight"] == 70).unwrap();
    assert!(call["text"].as_str().unwrap().ends_with("// the call that is inlined"), "{call}");
    let inlined = rows(&whole["instructions"]).find(|it| it["address"] == addresses[1]).unwrap();
    let place =
        |function, file, line| json!({"function": function, "file": workshop.path(file), "line": line});
    assert_eq!(inlined["places"], json!([place("price_cart", "shop.c", 11), place("sales_tax", "tax.h", 2)]));
    assert!(rows(&whole["instructions"]).any(|it| it["target_function"] == "discount"));
    let jumps: Vec<_> = rows(&whole["instructions"])
        .filter(|it| it["target_function"].is_null())
        .map(|it| &it["target"])
        .collect();
    assert!(jumps.iter().any(|target| !target.is_null()));
    assert!(rows(&whole["instructions"]).all(|it| it["is_jump_target"] == jumps.contains(&&it["address"])));

    for narrower in [("process", "janitor"), ("match", r#"{host="b"}"#)] {
        assert_eq!(
            hot(&annotate(&server, "price_cart", &[narrower])["instructions"], "address"),
            [(&addresses[1], 30)]
        );
    }
    assert_eq!(lacks(&annotate(&server, "price_cart", &[("module", "libc.so.6")])), ["samples"]);
    let (succeeded, text) = workshop.flamekeep(&server, "annotate -s shop price_cart");
    assert!(succeeded && text.contains("may have skidded") && text.contains("<discount>"), "{text}");
    let hottest: Vec<&str> = text.lines().filter(|line| line.starts_with("87.5%")).collect();
    assert!(
        matches!(hottest[..], [line, code] if line.contains("price * 1077") && code.contains("tax.h:2 [sales_tax]")),
        "{text}"
    );
}

#[test]
fn builds_stay_apart_and_weight_without_an_address_is_told() {
    let (old, new, server) = (Workshop::with_shop(""), Workshop::with_shop("-O0"), Server::start());
    let ids = [&old, &new].map(|workshop| workshop.build_id("shop"));
    for (workshop, id, version, count) in [(&old, &ids[0], "1", 3), (&new, &ids[1], "2", 5)] {
        let lines = sampled("worker", "shop`price_cart", id, &[(entry_and_multiply(workshop).1, count)]);
        profile(&server, "a", version, &lines.replace(" skid ", " exact "));
    }
    old.upload(&server, "--sources . shop");
    let one = annotate(&server, "price_cart", &[]);
    assert_eq!(
        (&one["build_id"], lacks(&one), &one["missing"][0]["build_id"]),
        (&json!(ids[0]), vec!["names"], &json!(ids[1]))
    );

    new.upload(&server, "shop.debug");
    let both = annotate(&server, "price_cart", &[]);
    let build = |id: &str, version, weight| json!({"build_id": id, "module": "shop", "versions": [version], "weight": weight});
    assert_eq!(both["builds"], json!([build(&ids[1], "2", 50), build(&ids[0], "1", 30)]));
    assert_eq!((&both["annotated"]["weight"], &both["may_skid"]), (&json!(50), &json!(false)));
    assert_eq!((lacks(&both), hot(&both["lines"], "line")), (vec!["code", "sources"], vec![(&json!(2), 50)]));

    profile(&server, "a", "1", "`worker`t;shop`price_cart 2 20\n`worker`t;[kernel]`schedule`k 1 10");
    let chosen = annotate(&server, "price_cart", &[("build_id", &ids[0])]);
    assert_eq!((&chosen["self"]["weight"], &chosen["annotated"]["weight"]), (&json!(100), &json!(30)));
    assert!(
        chosen["missing"][0]["message"].as_str().unwrap().starts_with("20.0% of its samples"),
        "{chosen}"
    );
    assert_eq!(lacks(&annotate(&server, "schedule", &[])), ["addresses"]);
    assert_eq!(lacks(&annotate(&server, "price_cart", &[("build_id", "abcd")]))[0], "samples");
}

#[test]
fn cpu_time_that_is_estimated_from_cycles_is_shared_out_over_instructions() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let (id, (entry, multiply)) = (workshop.build_id("shop"), entry_and_multiply(&workshop));
    let lines = sampled("worker", "shop`price_cart", &id, &[(entry, 1), (multiply, 3)]);
    profile(&server, "a", "1", &format!("# type count cycles\n# quality charged_ns=1000\n{lines}"));
    workshop.upload(&server, "--sources . shop");
    for (type_name, weights) in [("cycles", [10, 30]), ("cpu", [250, 750])] {
        let annotation = annotate(&server, "price_cart", &[("type", type_name)]);
        assert_eq!(
            hot(&annotation["instructions"], "address").iter().map(|it| it.1).collect::<Vec<_>>(),
            weights
        );
        assert!(lacks(&annotation).is_empty());
    }
}

#[test]
fn aarch64_is_disassembled_on_any_server() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let tools = if cfg!(target_arch = "aarch64") { "" } else { "aarch64-linux-gnu-" };
    workshop.shell(&format!("{tools}as -g -o spin.o spin.s; {tools}ld --build-id -o spin spin.o"));
    let (id, start) = (workshop.build_id("spin"), workshop.address("spin", "wait_for_flag"));
    profile(
        &server,
        "a",
        "1",
        &sampled("worker", &unnamed(&id, start), &id, &[(start + 8, 1), (start + 12, 9)]),
    );
    workshop.upload(&server, "--sources . spin");

    let annotation = annotate(&server, "wait_for_flag", &[]);
    let texts: Vec<_> = rows(&annotation["instructions"]).map(|it| it["text"].as_str().unwrap()).collect();
    let (jump, call) = (format!("cbz    w2, {:#x}", start + 4), format!("bl     {:#x}", start - 8));
    assert_eq!(texts, ["mov    x1, x0", "ldr    w2, [x1]", "dmb    ish", &jump, &call, "ret"]);
    assert_eq!(
        hot(&annotation["lines"], "text"),
        [(&json!("    dmb ish"), 10), (&json!("    cbz w2, 1b"), 90)]
    );
    assert_eq!(annotation["instructions"][1]["is_jump_target"], true);
    assert_eq!(annotation["instructions"][4]["target_function"], "_start");
}

fn callees(workshop: &Workshop, server: &Server, file: &str, function: &str) -> Vec<String> {
    let (id, start) = (workshop.build_id(file), workshop.address(file, function));
    profile(server, "a", "1", &sampled("worker", &unnamed(&id, start), &id, &[(start, 1)]));
    workshop.upload(server, file);
    let annotation = annotate(server, function, &[("build_id", &id)]);
    rows(&annotation["instructions"])
        .filter_map(|it| Some(it["target_function"].as_str()?.to_owned()))
        .collect()
}

#[test]
fn calls_through_the_linkage_tables_are_named() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let (tools, is_x86) =
        if cfg!(target_arch = "aarch64") { ("", false) } else { ("aarch64-linux-gnu-", true) };
    workshop.shell(&format!("{tools}as -o spin.o spin.s; {tools}ld --build-id -shared -o spin spin.o"));
    assert_eq!(callees(&workshop, &server, "spin", "wait_for_flag"), ["_start@plt"]);

    for (flags, wanted) in [
        ("", ["puts@plt", "twice"]),
        ("-no-pie -Wl,-z,now", ["puts@plt", "twice"]),
        ("-fcf-protection -Wl,-z,ibtplt", ["puts@plt", "twice"]),
        // As rustc does it, for the program's own functions too.
        ("-fPIC -fno-plt -Wa,-mrelax-relocations=no -Wl,--no-relax", ["puts", "twice"]),
    ]
    .into_iter()
    .take(if is_x86 { 4 } else { 2 })
    {
        workshop.shell(&format!("cc -Wl,--build-id {flags} -o greet greet.c"));
        assert_eq!(callees(&workshop, &server, "greet", "main"), wanted, "{flags}");
    }
}

#[test]
fn a_build_that_is_kept_to_a_service_shows_in_no_other() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let (id, (entry, _)) = (workshop.build_id("shop"), entry_and_multiply(&workshop));
    let nameless = sampled("worker", &unnamed(&id, entry), &id, &[(entry, 1)]);
    profile(&server, "a", "1", &format!("`janitor`t;shop`price_cart 1 10\n{nameless}"));
    let shown = || {
        let instructions = rows(&annotate(&server, "price_cart", &[])["instructions"]).count();
        (instructions > 0, server.folded(&[("service", "shop")]).contains("worker;price_cart"))
    };
    workshop.upload(&server, "--only-for bank --sources . shop");
    assert_eq!(shown(), (false, false));
    assert!(workshop.upload(&server, "shop").contains("; only for bank"));
    assert_eq!(shown(), (false, false), "an upload that names no service lifts nothing");
    workshop.upload(&server, "--only-for shop shop");
    assert_eq!(shown(), (true, true));
    let listed = workshop.flamekeep(&server, "symbols list").1;
    assert!(listed.contains("only for bank") && listed.contains("only for shop"), "{listed}");
}

#[test]
fn a_source_that_changed_after_the_build_is_told_and_can_be_replaced() {
    let (workshop, server) = (Workshop::with_shop(""), Server::start());
    let (id, (_, multiply)) = (workshop.build_id("shop"), entry_and_multiply(&workshop));
    profile(&server, "a", "1", &sampled("worker", "shop`price_cart", &id, &[(multiply, 4)]));
    let upload = || {
        let is_warned = workshop.upload(&server, "--sources . shop").contains("changed after it was built");
        let annotation = annotate(&server, "price_cart", &[]);
        let is_right = hot(&annotation["lines"], "text")[0].0.as_str().unwrap().contains("price * 1077");
        (is_warned, lacks(&annotation).join(","), is_right)
    };
    workshop.shell("cp -p tax.h compiled.h; sed -i '1i // A licence' tax.h; touch -d '1 hour' tax.h");
    assert_eq!(upload(), (true, "compiled_sources".to_owned(), false));
    workshop.shell("cp -p compiled.h tax.h");
    assert_eq!(upload(), (false, String::new(), true));
    workshop.shell("touch -d '1 hour' tax.h");
    assert_eq!(upload(), (true, String::new(), true));
}

#[test]
fn functions_of_one_name_in_two_modules_are_not_added_up() {
    let server = Server::start();
    profile(&server, "a", "1", "shop`helper 1 10\nshop`main;libtax.so`helper 3 30");
    let heaviest = annotate(&server, "helper", &[]);
    assert_eq!(heaviest["self"]["weight"], 30);
    assert_eq!(
        heaviest["warnings"],
        json!(["this is the one in libtax.so; give `module` for the one in shop"])
    );
    assert_eq!(annotate(&server, "helper", &[("module", "shop")])["self"]["weight"], 10);
}

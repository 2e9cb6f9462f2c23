use std::path::Path;
use std::process::Command;

use flamekeep_profile::FrameKind;

use super::{line_of, program};
use crate::support::{Recording, Running, Scratch, assert_near, has_namespaces, run, source};

const SHAPES: &str = "php/shapes.php";
const SPLIT: &str = r";Shop\split;Shop\repeat;Shop\Cart::price;Shop\spin;";
const SPIN: &str = r";Shop\spin;";

const PLAIN: &str = "-dopcache.enable=0";
const OPCACHE: &str = "-dopcache.enable_cli=1 -dopcache.file_update_protection=0 -dopcache.jit=off";
const JIT: &str = "-dopcache.enable_cli=1 -dopcache.file_update_protection=0 -dopcache.jit_buffer_size=16M";

fn evaluate(expression: &str) -> String {
    let output = run(Command::new(program("php")).args(["-r", &format!("echo {expression};")]));
    String::from_utf8(output.stdout).unwrap()
}

/// Loads opcache, unless the build or its configuration does.
fn with_opcache(program: &str, options: &str) -> String {
    let load = evaluate("extension_loaded('Zend OPcache') ? '' : '-dzend_extension=opcache'");
    format!("{program} {load} {options}")
}

/// Attaches once PHP is running, since opcache's memory is used only if it is there by then.
fn record(options: &str, case: &str, seconds: &str) -> Recording {
    let (scratch, php) = (Scratch::new(), with_opcache(&program("php"), options));
    let script = format!("exec {php} '{}' {case} {seconds} wait", source(SHAPES));
    let mut php = Running::ready(&mut scratch.script(&script));
    let mut collector =
        scratch.watch(&mut scratch.collector(&format!("--frequency 199 --pid {}", php.0.id())));
    assert!(php.finish().success());
    collector.finish();
    scratch.recording()
}

/// The walker copies names in the first, and in the second they are read from shared memory.
fn both(case: &str) -> [Recording; 2] {
    [PLAIN, OPCACHE].map(|options| record(options, case, "0.4"))
}

fn share_on_line(recording: &Recording, name: &str, text: &str) -> f64 {
    let (frames, line) = (recording.frames_named(name), line_of(SHAPES, text));
    frames.iter().filter(|frame| frame.source.as_ref().unwrap().line == line).count() as f64
        / frames.len() as f64
}

#[test]
fn functions_have_their_names_files_and_lines_and_no_native_frame_between() {
    require!(bpf);
    for options in [PLAIN, OPCACHE] {
        let recording = record(options, "split", "1.5");
        recording.assert_within(SPIN, &format!(";shapes.php{SPLIT}"), 0.99);
        let mut busy = recording.stacks.iter().filter(|stack| stack.path.contains(SPLIT));
        assert!(busy.all(|stack| &*stack.frames[1].name == "shapes.php"), "{recording:?}");

        let price = recording.frames_named(r"Shop\Cart::price")[0];
        let source = price.source.as_ref().unwrap();
        let declared = ("Shop", "shapes.php", line_of(SHAPES, "function price"));
        assert_eq!((&*price.module, &*source.file, source.start_line), declared);
        for (text, share) in [("// three quarters", 0.75), ("// one quarter", 0.25)] {
            assert_near(text, share_on_line(&recording, r"Shop\Cart::price", text), share, 0.15);
        }
        // This loop calls nothing, so only a register knows its line.
        let in_loop =
            ["for ($index", "// the loop's body"].map(|it| share_on_line(&recording, r"Shop\spin", it));
        assert!(in_loop[0] > 0.05 && in_loop[1] > 0.2 && in_loop[0] + in_loop[1] > 0.9, "{in_loop:?}");
    }
}

#[test]
fn closures_anonymous_classes_and_internal_functions_have_stable_names() {
    require!(bpf);
    let expected = concat!(
        r";Shop\repeat;{closure:shapes.php};Shop\Cart::total;array_map;Shop\Cart::{closure};",
        r"Shop\Cart@anonymous::__call;Shop\Cart::price;Shop\spin;"
    );
    for recording in both("closures") {
        recording.assert_within(SPIN, expected, 0.99);
        assert_eq!(&*recording.frames_named("array_map")[0].module, "php");
    }
}

#[test]
fn generators_are_under_those_that_delegate_to_them() {
    require!(bpf);
    let expected = r";Shop\consume;Shop\outer;Shop\middle;Shop\inner;Shop\numbers;Shop\spin;";
    both("generators").iter().for_each(|recording| recording.assert_within(SPIN, expected, 0.99));
}

#[test]
fn a_fiber_is_under_what_resumed_it() {
    require!(bpf);
    for recording in both("fibers") {
        recording.assert_within(
            SPIN,
            r";shapes.php;Shop\fibers;Shop\repeat;Fiber::resume;Shop\task;Shop\spin;",
            0.99,
        );
        assert_eq!(recording.share_without_flaw(SPIN, "[php]"), 1.0, "{recording:?}");
    }
}

#[test]
fn a_library_stays_under_the_function_that_calls_it() {
    require!(bpf);
    let recording = record(PLAIN, "library", "0.5");
    let in_library = recording.stacks.iter().filter(|stack| {
        let mut callees = stack.frames.iter().skip_while(|frame| &*frame.name != "openssl_digest");
        callees.any(|frame| frame.module.starts_with("libcrypto"))
    });
    let samples = in_library.map(|stack| stack.amount.samples).sum::<u128>();
    assert!(samples * 2 > recording.amount(r";Shop\library;").samples, "{recording:?}");
}

#[test]
fn collection_and_compilation_are_marked() {
    require!(bpf);
    record(PLAIN, "collect", "1").assert_within(r";Shop\cycles;", r";Shop\cycles;[gc];", 0.1);
    record(PLAIN, "compile", "0.5").assert_within(r";Shop\compile;", ";{closure:shapes.php};[compile];", 0.5);
}

#[test]
fn compiled_code_has_the_same_frames() {
    require!(bpf);
    for mode in ["tracing", "function"] {
        let options = format!("{JIT} -dopcache.jit={mode}");
        let is_on = format!(
            "{} -r 'echo opcache_get_status()[\"jit\"][\"on\"];'",
            with_opcache(&program("php"), &options)
        );
        assert_eq!(Scratch::new().shell(&is_on), "1");
        let recording = record(&options, "split", "0.5");
        recording.assert_within(SPIN, &format!(";shapes.php{SPLIT}"), 0.99);
        recording.assert_within(r";Shop\split;", SPIN, 0.8);
        assert_eq!(recording.share_without_flaw(SPIN, "[jit]"), 1.0, "{recording:?}");
    }
}

#[test]
fn a_deep_stack_is_whole_or_says_that_it_is_not() {
    require!(bpf);
    let expected = format!(r";shapes.php;Shop\deep{}{SPLIT}", r";Shop\descend".repeat(601));
    record(PLAIN, "deep", "0.4").assert_within(SPIN, &expected, 0.99);
    record(PLAIN, "too_deep", "0.4").assert_within(SPIN, r";[truncated];Shop\descend;", 0.99);
}

#[test]
fn names_need_not_be_ascii() {
    require!(bpf);
    record(PLAIN, "größe_价格", "0.4").assert_within(SPIN, r";Shop\größe_价格;Shop\split;", 0.99);
}

#[test]
fn a_function_never_gets_the_name_of_another_that_had_its_address() {
    require!(bpf);
    let scratch = Scratch::new();
    scratch.shell(r"printf %s '<?php return fn () => Shop\spin(20000);' | tee red.php > tan.php");
    let recording = scratch.record(&[&program("php"), &source(SHAPES), "reuse", "1"]);
    for colour in ["red", "tan"] {
        let caller = format!(r";Shop\as_{colour};Shop\run_new;{{closure:");
        recording.assert_within(&caller, &format!("{caller}{colour}.php}};"), 1.0);
    }
}

/// Each page has a digest of its own, which tells whose names a sample must have.
fn serve(options: &str, rounds: u32, resets: bool) -> Recording {
    let scratch = Scratch::new();
    let debian = format!("/usr/sbin/php-fpm{}", evaluate("PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION"));
    let fpm = if std::env::var("RUNTIME_BIN").is_ok() { program("php-fpm") } else { debian };
    // conda-forge has no FPM. The CGI program also forks workers for FastCGI.
    let server = match Path::new(&fpm).exists() {
        true => format!("{fpm} --nodaemonize --allow-to-run-as-root --prefix \"$PWD\" --fpm-config fpm.conf"),
        false => {
            format!("PHP_FCGI_CHILDREN=2 setsid {} -b ./socket -dcgi.force_redirect=0", program("php-cgi"))
        }
    };
    let pool = "[global]\nerror_log = log\n[test]\nlisten = socket\npm = static\npm.max_children = 2\n";
    std::fs::write(scratch.path("fpm.conf"), pool).unwrap();
    std::fs::write(scratch.path("reset.php"), "<?php echo opcache_reset() ? 'done' : 'off';").unwrap();
    scratch.shell(&format!(
        "for it in red tan; do sed s/COLOUR/$it/g '{}' > $it.php; done",
        source("php/page.php")
    ));
    let client = format!("{} '{}' {rounds} {}", program("php"), source("php/client.php"), u8::from(resets));
    let script = format!("{} & trap \"kill $!; wait\" EXIT; {client}", with_opcache(&server, options));
    let recording = scratch.record(&["sh", "-ec", &script]);
    for (digest, other) in [(";md5;", "tan"), (";sha1;", "red")] {
        let mut stacks = recording.stacks.iter().filter(|stack| stack.path.contains(digest));
        let is_wrong =
            |path: &str| [".php;", "_page::"].iter().any(|it| path.contains(&format!(";{other}{it}")));
        assert!(stacks.all(|stack| !is_wrong(&stack.path)), "{recording:?}");
    }
    recording
}

#[test]
fn each_request_of_a_server_has_its_own_names() {
    require!(bpf);
    for options in [PLAIN, OPCACHE] {
        let recording = serve(options, 15, false);
        // Workers that have ended take opcache with them, but these few functions are known by then.
        recording.assert_within(";md5;", ";red.php;red_page::show_red;red_page::{closure};md5;", 0.99);
        recording.assert_within(";sha1;", ";tan.php;tan_page::show_tan;tan_page::{closure};sha1;", 0.99);
    }
}

#[test]
fn a_restart_of_opcache_causes_no_wrong_name() {
    require!(bpf);
    let recording = serve(OPCACHE, 25, true);
    assert!(recording.amount("_page::show_").samples > 0, "{recording:?}");
}

#[test]
fn packages_and_the_project_are_found_in_a_container() {
    require!(bpf);
    require!(has_namespaces(), "namespaces");
    let scratch = Scratch::new();
    let script = format!(
        r"mkdir v1; mount -t tmpfs none v1; cd v1; mkdir -p bin vendor/acme/tax/src; touch composer.json
        cp '{}' bin; printf %s '<?php Shop\split();' > vendor/acme/tax/src/rates.php
        exec {} bin/shapes.php included 0.5",
        source(SHAPES),
        program("php")
    );
    let recording = scratch.record(&["unshare", "--mount", "--pid", "--fork", "sh", "-ec", &script]);
    let file = "vendor/acme/tax/src/rates.php";
    recording.assert_within(SPIN, &format!(r";bin/shapes.php;Shop\included;{file}{SPLIT}"), 0.99);
    assert_eq!(&*recording.frames_named(file)[0].module, "acme/tax");
}

#[test]
fn twig_is_whole_and_named() {
    require!(bpf);
    require!(Path::new("/usr/share/php/Twig").exists(), "php-twig");
    let recording =
        Scratch::new().record(&[&program("php"), "-derror_reporting=1", &source("php/render.php"), "1000"]);
    assert!(recording.share_without_flaw(r";Twig\", "[php]") >= 0.99, "{recording:?}");
    recording.assert_within(r";Twig\", ";render.php;", 0.99);
    let render = recording.frames_named(r"Twig\Environment::render")[0];
    let file = &render.source.as_ref().unwrap().file;
    assert_eq!(
        (render.kind, &*render.module, &**file),
        (FrameKind::Function, "Twig", "Twig/Environment.php")
    );
}

#[test]
fn another_version_or_a_thread_safe_build_is_reported() {
    require!(bpf);
    for (id, said) in
        [("API20200930,NTS", "only versions 8.1 to"), ("API20220829,TS", "php is a thread-safe")]
    {
        let scratch = Scratch::new();
        let fake = format!("const char id[] = \"{id}\"; void zend_get_executed_lineno(void) {{}}");
        let build = format!("cc -O2 -pthread -rdynamic -o php fake.c '{}'", source("waiting.c"));
        scratch.shell(&format!("echo '{fake}' > fake.c; {build}"));
        let php = Running::ready(scratch.command(scratch.path("php")).arg("300"));
        let doctor =
            scratch.collector(&format!("doctor --output none --pid {}", php.0.id())).output().unwrap();
        let report = String::from_utf8(doctor.stdout).unwrap();
        assert!(report.contains(&format!("PHP functions have no names: {said}")), "{report}");
    }
}

use std::process::Command;

use super::{line_of, program};
use crate::support::{Recording, Running, Scratch, assert_near, has_namespaces, run, source};

const SHAPES: &str = "ruby/shapes.rb";
const SPLIT: &str = ";Object#split;Object#repeat;block in Object#split;Shop::Cart#price;Object#spin;";

fn record(case: &str, seconds: &str) -> Recording {
    Scratch::new().record(&[&program("ruby"), &source(SHAPES), case, seconds])
}

impl Recording {
    /// Of the stacks that hold `part`, the share in which a frame's name or module holds each text, in order.
    fn share_in_order(&self, part: &str, texts: &[&str]) -> f64 {
        let ordered = self.stacks.iter().filter(|stack| {
            let mut frames = stack.frames.iter();
            stack.path.contains(part)
                && texts
                    .iter()
                    .all(|text| frames.any(|it| it.name.contains(text) || it.module.contains(text)))
        });
        assert!(self.amount(part).samples >= 10, "{self:?}");
        ordered.map(|it| it.amount.weight).sum::<u128>() as f64 / self.amount(part).weight as f64
    }
}

fn assert_split(recording: &Recording) {
    recording.assert_within(";Object#spin;", &format!(";<main>{SPLIT}"), 0.98);
    assert!(recording.share_without_flaw(";<main>;", "[ruby]") > 0.95, "{recording:?}");
    let mut busy = recording.stacks.iter().filter(|stack| stack.path.contains(SPLIT));
    assert!(busy.all(|stack| &*stack.frames[1].name == "<main>"), "{recording:?}");

    let frames = recording.frames_named("Shop::Cart#price");
    let source = frames[0].source.as_ref().unwrap();
    let declared = ("app", "shapes.rb", line_of(SHAPES, "def price"));
    assert_eq!((&*frames[0].module, &*source.file, source.start_line), declared);
    for (text, share) in [("# three quarters", 0.75), ("# one quarter", 0.25)] {
        let line = line_of(SHAPES, text);
        let on_line = frames.iter().filter(|frame| frame.source.as_ref().unwrap().line == line).count();
        assert_near(text, on_line as f64 / frames.len() as f64, share, 0.1);
    }
    // It is far enough into its code to be in the second part of the index of lines.
    let main = recording.frames_named("<main>");
    let line = line_of(SHAPES, "send(ARGV[0])");
    assert!(main.iter().filter(|it| it.source.as_ref().unwrap().line == line).count() >= frames.len());
}

#[test]
fn methods_have_their_classes_files_and_lines_and_no_native_frame_between() {
    require!(bpf);
    assert_split(&record("split", "2"));
}

/// A build without YJIT warns, and interprets.
#[test]
fn compiled_methods_are_named_alike() {
    require!(bpf);
    let record = |case, seconds| {
        let command = [&program("ruby"), "--yjit", "--yjit-call-threshold=1", &source(SHAPES), case, seconds];
        Scratch::new().record(&command)
    };
    assert_split(&record("split", "2"));
    assert_called_back(&record("callback", "0.7"));
}

#[test]
fn each_kind_of_method_and_block_has_its_name() {
    require!(bpf);
    let recording = record("kinds", "0.7");
    let expected = ";Shop::Cart.build;Shop::Taxed#tax;Shop::Cart#größe_价格;Array#each;\
        block in Shop::Cart#größe_价格;Array#each;block (2 levels) in Shop::Cart#größe_价格;\
        <anonymous>#ship;Shop::Cart#recover;Kernel#eval;eval in recover;Object#spin;";
    // The anonymous class is soon garbage.
    let (before, after) = expected.split_once("<anonymous>#ship").unwrap();
    recording.assert_within(";Object#spin;", expected, 0.3);
    recording.assert_within(";Object#spin;", before, 0.98);
    recording.assert_within(";Object#spin;", after, 0.98);
    assert_eq!(&*recording.frames_named("Kernel#eval")[0].module, "ruby");
    let (frames, line) = (recording.frames_named("Shop::Cart#recover"), line_of(SHAPES, "# rescues"));
    let on_line = frames.iter().filter(|frame| frame.source.as_ref().unwrap().line == line).count();
    assert!(on_line * 10 > frames.len() * 9, "{frames:?}");
}

#[test]
fn each_thread_has_its_own_frames_whichever_holds_the_lock() {
    require!(bpf);
    let recording = record("threads", "0.7");
    recording.assert_within(";Object#spin;", &format!(";block in Object#threads{SPLIT}"), 0.98);
    let compressing = ";Object#compress;Object#repeat;block in Object#compress;Zlib::Deflate.deflate;";
    recording.assert_within(";deflate;", compressing, 0.98);
    let mut in_zlib = recording.stacks.iter().filter(|stack| stack.path.contains(";deflate;"));
    assert!(in_zlib.all(|stack| !stack.path.contains("[gc]")), "{recording:?}");
    assert_eq!(&*recording.frames_named("Zlib::Deflate.deflate")[0].module, "ruby");
}

#[test]
fn a_fiber_has_its_own_stack() {
    require!(bpf);
    let recording = record("fibers", "0.7");
    recording.assert_within(";Object#consume;", ";<main>;Object#fibers;Object#repeat;", 0.98);
    recording.assert_within(";Object#produce;", ";block in Object#fibers;Object#produce;", 0.98);
    let mut in_fiber = recording.stacks.iter().filter(|stack| stack.path.contains(";Object#produce;"));
    assert!(in_fiber.all(|stack| &*stack.frames[1].name == "block in Object#fibers"), "{recording:?}");
}

#[test]
fn ractors_are_read() {
    require!(bpf);
    record("ractors", "0.5").assert_within(";Object#spin;", SPLIT, 0.98);
}

fn assert_called_back(recording: &Recording) {
    let order = ["Fiddle::Function#call", "ffi_call", "qsort", "BlockCaller#call", "Object#compare"];
    assert!(recording.share_in_order(";Object#compare;", &order) > 0.95, "{recording:?}");
}

#[test]
fn a_library_that_calls_back_stands_between_the_two_methods() {
    require!(bpf);
    assert_called_back(&record("callback", "0.7"));
    let recording = record("extension", "0.7");
    assert!(recording.share_in_order(";Time#to_s;", &["generator.so", "Time#to_s"]) > 0.95, "{recording:?}");
    assert!(recording.share_in_order(";Time#to_s;", &["Time#to_s", "generator.so"]) < 0.05, "{recording:?}");
}

#[test]
fn forked_workers_are_read() {
    require!(bpf);
    record("workers", "1").assert_share(SPLIT, 0.6);
}

#[test]
fn collection_and_compilation_are_marked() {
    require!(bpf);
    let recording = record("collect", "0.5");
    recording.assert_within(";GC.start;", ";GC.start;[gc];", 0.9);
    recording.assert_within(";RubyVM::InstructionSequence.compile;", ".compile;[compile];", 0.3);
}

#[test]
fn a_deep_stack_is_whole_or_says_that_it_is_not() {
    require!(bpf);
    let expected = format!(";<main>;Object#deep{}{SPLIT}", ";Object#descend".repeat(601));
    record("deep", "0.4").assert_within(";Object#spin;", &expected, 0.98);
    record("too_deep", "0.4").assert_within(";Object#spin;", ";[truncated];Object#descend;", 0.98);
}

#[test]
fn a_method_never_gets_the_name_of_another_that_had_its_address() {
    require!(bpf);
    let recording = record("reuse", "2");
    for own in ["Red", "Tan"] {
        let (method, file) = (format!("{own}#{}", own.to_lowercase()), format!("{own}.rb"));
        let names = [format!("block in {method}"), method, format!("<class:{own}>"), "<main>".into()];
        let caller = format!(";Object#as_{};", own.to_lowercase());
        recording.assert_within(&caller, &format!(";<class:{own}>;"), 0.01);
        for stack in recording.stacks.iter().filter(|stack| stack.path.contains(&caller)) {
            let in_file = stack.frames.iter().filter_map(|it| Some((&*it.name, &*it.source.as_ref()?.file)));
            let mut generated = in_file.filter(|(_, file)| *file != "shapes.rb" && file.ends_with(".rb"));
            assert!(generated.all(|it| it.1 == file && names.iter().any(|name| name == it.0)), "{stack:?}");
        }
    }
}

#[test]
fn methods_keep_their_names_when_objects_move() {
    require!(bpf);
    let recording = record("compact", "1.5");
    let mut named = 0;
    for stack in recording.stacks.iter().filter(|stack| stack.path.contains("#call;Kept")) {
        let kept = Vec::from_iter(stack.frames.iter().filter(|frame| frame.name.contains("Kept")));
        let class = kept[0].name.strip_suffix("#call").unwrap();
        let is_right =
            |name: &str, file: &str| name.contains(&format!("{class}#")) && file == format!("{class}.rb");
        assert!(kept.iter().all(|it| is_right(&it.name, &it.source.as_ref().unwrap().file)), "{kept:?}");
        named += stack.amount.samples;
    }
    assert!(named >= 20 && named * 2 > recording.amount(";Object#spin;").samples, "{recording:?}");
}

#[test]
fn a_process_that_was_already_running_is_read_from_its_first_sample() {
    require!(bpf);
    let scratch = Scratch::new();
    let mut ruby = Running::ready(scratch.command(program("ruby")).args([&source(SHAPES), "waiting", "0"]));
    let recording = super::record_running(&scratch, &mut ruby);
    assert_eq!(recording.share(";<main>;Object#waiting;"), 1.0, "{recording:?}");
}

#[test]
fn an_application_and_a_gem_are_found_in_a_container() {
    require!(bpf);
    require!(has_namespaces(), "namespaces");
    let (ruby, shapes) = (program("ruby"), source(SHAPES));
    for (folder, package, file) in
        [("jobs", "app", "jobs/shapes.rb"), ("vendor/gems/shop-1.2.0/lib", "shop", "shapes.rb")]
    {
        let install = format!("mkdir v1; mount -t tmpfs none v1; cd v1; touch Gemfile; mkdir -p {folder}");
        let script = format!("{install}; cp '{shapes}' {folder}; exec {ruby} {folder}/shapes.rb split 0.5");
        let command = ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", &script];
        let recording = Scratch::new().record(&command);
        let spin = recording.frames_named("Object#spin")[0];
        assert_eq!((&*spin.module, &*spin.source.as_ref().unwrap().file), (package, file));
    }
}

#[test]
fn rdoc_is_whole_and_named() {
    require!(bpf);
    let ruby = program("ruby");
    let library = run(Command::new(&ruby).args(["-e", "print RbConfig::CONFIG['rubylibdir']"])).stdout;
    let file = format!("{}/optparse.rb", String::from_utf8(library).unwrap());
    let rdoc = "RDoc::RDoc.new.document(ARGV)";
    let recording =
        Scratch::new().record(&[&ruby, "-rrdoc/rdoc", "-e", rdoc, "--", "-q", "-o", "doc", &file]);
    recording.assert_share(";<main>;RDoc::RDoc#document;", 0.3);
    assert!(recording.share_without_flaw(";RDoc::RDoc#document;", "[ruby]") > 0.8, "{recording:?}");
}

#[test]
fn an_unknown_version_keeps_its_native_stacks_and_is_reported() {
    require!(bpf);
    let scratch = Scratch::new();
    let future =
        "const int ruby_api_version[3] = {9}, ruby_patchlevel = 0; long rb_cArray; void ruby_init() {}";
    let build = format!("cc -O2 -pthread -rdynamic -o ruby9.0 future.c '{}'", source("waiting.c"));
    scratch.shell(&format!("echo '{future}' > future.c; {build}"));
    let log = run(&mut scratch.collector("--output out -- ./ruby9.0 300")).stderr;
    let log = String::from_utf8(log).unwrap();
    assert_eq!(log.matches("Ruby functions have no names: only versions 3.1").count(), 1, "{log}");
    scratch.recording().assert_share(";main;", 0.3);
}

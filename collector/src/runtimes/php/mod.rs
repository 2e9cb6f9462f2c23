//! PHP. Its frames are on the heap, so a walker copies them at each sample.

mod files;
mod frames;
mod layout;
mod names;
mod opcache;
mod record;

use std::cell::RefCell;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use foldhash::HashMap;

use super::functions::Marker;
use super::interpreter::Interpreter;
use super::reader::{Build, Cursor, Process, Reader, Recognised, Refusal, Runtime, Step, Thread};
use crate::binary::{Binary, FileAddress};
use crate::location::{Location, UserStack};
use crate::process::Code;
use crate::sources::bpf::Walker;
use frames::Frames;
use layout::Layout;
use opcache::Segment;

pub(super) const RUNTIME: Runtime =
    Runtime { name: "PHP", file_names: &["php", "libphp", "lsphp", "mod_php"], recognise };

const MARKERS: [(&str, Marker); 4] = [
    ("zend_gc_collect_cycles", Marker::Collection),
    ("compile_file", Marker::Compilation),
    ("compile_string", Marker::Compilation),
    ("zend_optimize_script", Marker::Compilation),
];

/// The extensions that come with PHP. One build links them in and another loads them, so they count as its own.
const OWN_EXTENSIONS: &str = "bcmath bz2 calendar ctype curl dba dom enchant exif ffi fileinfo filter ftp gd \
    gettext gmp iconv imap intl ldap mbstring mysqli mysqlnd odbc opcache openssl pcntl pdo pdo_dblib \
    pdo_firebird pdo_mysql pdo_odbc pdo_pgsql pdo_sqlite pgsql phar posix pspell readline session shmop \
    simplexml snmp soap sockets sodium sqlite3 sysvmsg sysvsem sysvshm tidy tokenizer xml xmlreader xmlwriter \
    xsl zip zlib";

struct PhpBuild {
    binary: Arc<Binary>,
    interpreter: Interpreter,
    layout: Layout,
    globals: FileAddress,
    main_loop: FileAddress,
    shared: RefCell<HashMap<Segment, Weak<RefCell<Frames>>>>,
}

struct PhpReader {
    build: Rc<PhpBuild>,
    settings: Vec<u64>,
    frames: Rc<RefCell<Frames>>,
}

fn recognise(binary: &Arc<Binary>) -> Option<Recognised> {
    binary.exported(&["zend_get_executed_lineno"])?;
    Some(PhpBuild::of(binary).map(|build| Rc::new(build) as Rc<dyn Build>))
}

impl PhpBuild {
    fn of(binary: &Arc<Binary>) -> Result<Self, String> {
        let layout = Layout::of(binary)?;
        let export =
            |name| binary.exported_range(name).ok_or(format!("{} does not export {name}", binary.name));
        let (globals, main_loop) = (FileAddress(export("executor_globals")?.start), export("execute_ex")?);
        let mut interpreter = Interpreter::new(binary, RUNTIME.file_names);
        interpreter.loops.push(main_loop.clone());
        let markers =
            MARKERS.iter().filter_map(|&(name, marker)| Some((binary.exported_range(name)?, marker)));
        interpreter.markers.extend(markers);
        let (binary, main_loop) = (binary.clone(), FileAddress(main_loop.start));
        Ok(Self { binary, interpreter, layout, globals, main_loop, shared: RefCell::default() })
    }

    fn frames_of(&self, segment: &Segment) -> Rc<RefCell<Frames>> {
        let mut shared = self.shared.borrow_mut();
        shared.get(segment).and_then(Weak::upgrade).unwrap_or_else(|| {
            let frames = Rc::new(Frames::new(self.layout, segment.clone()).into());
            shared.retain(|_, frames| frames.strong_count() > 0);
            shared.extend((!segment.range.is_empty()).then(|| (segment.clone(), Rc::downgrade(&frames))));
            frames
        })
    }
}

impl Build for PhpBuild {
    fn attach(self: Rc<Self>, process: &Process) -> Result<Box<dyn Reader>, Refusal> {
        // If opcache starts only later, the walker copies its names like any others.
        let segment = Segment::find(process).unwrap_or_default();
        let (at, Segment { range, restart_counts, .. }) = (self.layout, &segment);
        let top_frame = process.address_of(self.globals).wrapping_add(at.top_frame);
        let of_build = [top_frame, at.instruction_count, at.instructions, at.file];
        let settings = [&of_build[..], &[range.start, range.end - range.start, *restart_counts]].concat();
        Ok(Box::new(PhpReader { frames: self.frames_of(&segment), build: self, settings }))
    }
}

impl Reader for PhpReader {
    fn walker(&self) -> Option<Walker> {
        Some(Walker { name: "php", settings: self.settings.clone() })
    }

    fn owns(&self, _address: u64, code: Code<'_>) -> bool {
        matches!(code, Code::Jit)
    }

    /// What opcache and PCRE compile has no frame pointer, and does the work of the loop.
    fn step(&mut self, thread: &mut Thread<'_>, _cursor: &mut Cursor, frames: &mut Vec<Location>) -> Step {
        if thread.walked.is_none() {
            return Step::Native;
        }
        frames.push(Location::Binary(self.build.binary.clone(), self.build.main_loop));
        Step::Cut
    }

    fn finish(&mut self, thread: &mut Thread<'_>, stack: &mut UserStack) {
        if let Some(interpreted) = self.frames.borrow_mut().read(thread) {
            // Any address of PHP's binary will do that is neither the loop nor a marker.
            for frame in stack.frames.iter_mut().filter(|frame| is_own_extension(frame)) {
                *frame = Location::Binary(self.build.binary.clone(), self.build.globals);
            }
            self.build.interpreter.join(interpreted, stack, thread.functions);
        }
    }

    fn cache_bytes(&self) -> usize {
        self.frames.borrow().bytes() / Rc::strong_count(&self.frames)
    }

    fn clear_cache(&mut self) {
        self.frames.borrow_mut().clear();
    }
}

fn is_own_extension(frame: &Location) -> bool {
    let Location::Binary(binary, _) = frame else { return false };
    binary.name.strip_suffix(".so").is_some_and(|name| OWN_EXTENSIONS.split(' ').any(|own| own == name))
}

#[cfg(test)]
mod tests {
    use crate::runtimes::tests::read_with_damage;

    const SHAPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/php/shapes.php");

    #[test]
    fn damaged_memory_causes_no_panic() {
        read_with_damage(&["/usr/bin/php", SHAPES, "generators", "600"], r"Shop\numbers");
    }

    #[test]
    fn a_damaged_opcache_causes_no_panic() {
        let opcache = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"];
        read_with_damage(&["/usr/bin/php", opcache[0], opcache[1], SHAPES, "forked", "600"], r"Shop\spin");
    }
}

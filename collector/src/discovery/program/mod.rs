//! What an interpreter runs: its script, module, jar or main class. That name is all that is kept of a
//! process's arguments.

mod arguments;
mod digests;
mod files;

use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

pub use digests::Digests;

use crate::host::FoundFile;
use arguments::Main;
use files::Files;

/// They only start the service, so their own code is not its version.
const LAUNCHERS: [&str; 7] = ["npm", "npm-cli.js", "npx", "pnpm", "pnpm.cjs", "yarn", "yarn.js"];
const MOST_CLASS_PATH_ENTRIES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interpreter {
    Java,
    Node,
    Perl,
    Php,
    Python,
    Ruby,
    Shell,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub interpreter: Interpreter,
    pub name: String,
    /// Of its files; empty where they cannot be read.
    pub digest: Arc<str>,
    /// Its files were looked for in the wrong folder, and should be looked for again.
    pub is_provisional: bool,
}

/// A program that has been found, and whose files have not been read yet.
pub struct FoundProgram {
    interpreter: Interpreter,
    pub name: String,
    files: Vec<FoundFile>,
    is_provisional: bool,
}

impl Interpreter {
    /// From `/usr/bin/python3.11` and the like.
    pub fn of(executable: &Path) -> Option<Self> {
        let name = executable.file_name()?.to_str()?;
        let (name, version) = name.split_at(name.find(|it: char| it.is_ascii_digit()).unwrap_or(name.len()));
        Some(match name {
            // Python's version may end in a letter for the kind of build, as in `3.13t`.
            _ if !version.chars().all(|letter| "0123456789.dmt".contains(letter)) => return None,
            "java" => Self::Java,
            "node" | "nodejs" => Self::Node,
            "perl" => Self::Perl,
            "php" => Self::Php,
            "python" | "pypy" => Self::Python,
            "ruby" => Self::Ruby,
            "sh" | "ash" | "bash" | "dash" | "ksh" | "zsh" => Self::Shell,
            _ => return None,
        })
    }

    fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Java => &["jar", "war", "java"],
            Self::Node => &["js", "cjs", "mjs", "ts", "cts", "mts"],
            Self::Perl => &["pl"],
            Self::Php => &["php", "phar"],
            Self::Python => &["py", "pyc", "pyz"],
            Self::Ruby => &["rb"],
            Self::Shell => &["sh", "bash"],
        }
    }

    /// Whether nothing but the name of a script would look like this.
    fn is_script_name(self, path: &str) -> bool {
        path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter))
            && path.rsplit_once('.').is_some_and(|(_, extension)| self.extensions().contains(&extension))
    }
}

impl FoundProgram {
    /// `words` begin with the interpreter's name, unless a title has overwritten them. Paths are looked
    /// up as `pid` sees them.
    pub fn in_arguments<'a>(pid: u32, mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let interpreter = Interpreter::of(Path::new(words.next()?))?;
        let main = arguments::main(interpreter, words)?;
        let files = Files::of(pid);
        let is_provisional = interpreter == Interpreter::Java && files.is_in_hsperfdata();
        let (name, files) = match main {
            Main::File { path, is_certain } => {
                let (path, file) = script(interpreter, &files, path, is_certain)?;
                (file_name(&path)?, Vec::from_iter(file))
            }
            Main::PythonModule(name) => {
                let path = name.replace('.', "/");
                let file =
                    files.find(format!("{path}.py")).or_else(|| files.find(format!("{path}/__main__.py")));
                (name.to_owned(), Vec::from_iter(file))
            }
            Main::JavaClass { name, class_path } => (name.to_owned(), classes(&files, name, class_path)),
        };
        Some(Self { interpreter, name, files, is_provisional })
    }

    /// For a script that was run by its own path, and names its interpreter in its first line.
    pub fn in_executed_file(pid: u32, interpreter: Interpreter, path: &str) -> Option<Self> {
        let file = Files::of(pid).find(path).filter(has_interpreter_line)?;
        Some(Self { interpreter, name: file_name(path)?, files: vec![file], is_provisional: false })
    }

    /// `started` is when the process began, if that may be long ago.
    pub fn read(self, digests: &mut Digests, started: Option<SystemTime>) -> Program {
        let Self { interpreter, name, files, is_provisional } = self;
        let digest = if LAUNCHERS.contains(&&*name) { None } else { digests.of(&files, started) };
        Program { interpreter, name, digest: digest.unwrap_or_default(), is_provisional }
    }
}

/// Its path, and the file unless that is gone, or the process has left the folder in which it was.
fn script(
    interpreter: Interpreter,
    files: &Files,
    path: &str,
    is_certain: bool,
) -> Option<(String, Option<FoundFile>)> {
    let mut paths = vec![path.to_owned()];
    if interpreter == Interpreter::Node {
        paths.push(format!("{path}.js"));
        if is_certain && files.find(path).is_none() {
            paths.extend(package_main(files, path).into_iter().chain([format!("{path}/index.js")]));
        }
    }
    match paths.into_iter().find_map(|path| Some((files.find(&path)?, path))) {
        Some((file, path)) => {
            (is_certain || interpreter.is_script_name(&path) || has_interpreter_line(&file))
                .then_some((path, Some(file)))
        }
        None => (is_certain && interpreter.is_script_name(path)).then(|| (path.to_owned(), None)),
    }
}

fn package_main(files: &Files, folder: &str) -> Option<String> {
    let manifest = files.find(format!("{folder}/package.json"))?.open()?.take(1 << 20);
    let manifest: serde_json::Value = serde_json::from_reader(std::io::BufReader::new(manifest)).ok()?;
    Some(format!("{folder}/{}", manifest["main"].as_str()?))
}

/// The class path's jars, and the main class's own file in its folders.
fn classes(files: &Files, name: &str, class_path: &str) -> Vec<FoundFile> {
    let own_file = format!("{}.class", name.replace('.', "/"));
    let entries =
        class_path.split(':').take(MOST_CLASS_PATH_ENTRIES).flat_map(|entry| match entry.strip_suffix('*') {
            Some(folder) => files.jars_in(folder),
            None => vec![PathBuf::from(entry)],
        });
    let found = |entry: PathBuf| {
        let is_archive = entry.extension().is_some_and(|it| it == "jar" || it == "zip");
        is_archive.then(|| files.find(&entry)).flatten().or_else(|| files.find(entry.join(&own_file)))
    };
    entries.take(MOST_CLASS_PATH_ENTRIES).filter_map(found).collect()
}

fn has_interpreter_line(file: &FoundFile) -> bool {
    let mut start = [0; 2];
    file.open().is_some_and(|file| file.read_exact_at(&mut start, 0).is_ok()) && start == *b"#!"
}

/// `shop-1.4.2-SNAPSHOT.jar` is `shop.jar`, or each release would be a new service.
fn file_name(path: &str) -> Option<String> {
    let name = Path::new(path).file_name()?.to_str()?;
    let Some((stem, extension @ ("jar" | "war"))) = name.rsplit_once('.') else {
        return Some(name.to_owned());
    };
    let is_version = |text: &str| {
        let first = text.trim_start_matches('v').split(['.', '-']).next();
        first.is_some_and(|number| number.parse::<u64>().is_ok())
    };
    let version_at = stem.match_indices(['-', '_']).find(|&(at, _)| at > 0 && is_version(&stem[at + 1..]));
    Some(format!("{}.{extension}", version_at.map_or(stem, |(at, _)| &stem[..at])))
}

#[cfg(test)]
mod tests;

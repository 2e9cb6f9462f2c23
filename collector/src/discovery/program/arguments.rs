//! Finds the one argument that says what an interpreter runs.
//!
//! Any other may be a password or code, so this reads options as the interpreter does, stops at the
//! first argument that is none, and gives up where it is in doubt.

use super::Interpreter;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Main<'a> {
    /// `is_certain` is false after an unknown option, whose value it might be.
    File {
        path: &'a str,
        is_certain: bool,
    },
    PythonModule(&'a str),
    JavaClass {
        name: &'a str,
        class_path: &'a str,
    },
}

/// An option that is in none of the lists takes no value if it is short, and may if it is long.
struct Options {
    /// Letters whose value is the rest of the word, or else the next word.
    with_value: &'static str,
    /// Letters whose value, if they have one, is the rest of the word.
    with_attached_value: &'static str,
    /// Letters with which no script is run, as when the code is an argument.
    without_script: &'static str,
    long_with_value: &'static [&'static str],
    long_without_script: &'static [&'static str],
}

const PYTHON: Options = Options {
    with_value: "QWX",
    with_attached_value: "",
    without_script: "c",
    long_with_value: &["check-hash-based-pycs"],
    long_without_script: &[],
};
const NODE: Options = Options {
    with_value: "Cr",
    with_attached_value: "",
    without_script: "ep",
    long_with_value: &[
        "conditions",
        "env-file",
        "env-file-if-exists",
        "experimental-loader",
        "import",
        "inspect-port",
        "loader",
        "require",
        "title",
        "watch-path",
    ],
    long_without_script: &["eval", "print", "run", "test"],
};
const RUBY: Options = Options {
    with_value: "CEIXr",
    with_attached_value: "FWix",
    without_script: "e",
    long_with_value: &["disable", "enable", "encoding", "external-encoding", "internal-encoding"],
    long_without_script: &[],
};
const PERL: Options = Options {
    with_value: "I",
    with_attached_value: "DFMVimx",
    without_script: "Ee",
    long_with_value: &[],
    long_without_script: &[],
};
const PHP: Options = Options {
    with_value: "cdtz",
    with_attached_value: "",
    without_script: "BEFRSar",
    long_with_value: &["define", "docroot", "php-ini", "zend-extension"],
    long_without_script: &["", "process-begin", "process-code", "process-end", "run", "server"],
};
const SHELL: Options = Options {
    with_value: "Oo",
    with_attached_value: "",
    without_script: "cs",
    long_with_value: &["init-file", "rcfile"],
    long_without_script: &[],
};

const JAVA_WITH_VALUE: [&str; 11] = [
    "-p",
    "--add-exports",
    "--add-modules",
    "--add-opens",
    "--add-reads",
    "--enable-native-access",
    "--limit-modules",
    "--module-path",
    "--patch-module",
    "--source",
    "--upgrade-module-path",
];

/// `words` are those after the interpreter's own name.
pub(super) fn main<'a>(
    interpreter: Interpreter,
    mut words: impl Iterator<Item = &'a str>,
) -> Option<Main<'a>> {
    let options = match interpreter {
        Interpreter::Java => return java_main(words),
        Interpreter::Node => NODE,
        Interpreter::Perl => PERL,
        Interpreter::Php => PHP,
        Interpreter::Python => PYTHON,
        Interpreter::Ruby => RUBY,
        Interpreter::Shell => SHELL,
    };
    let mut is_certain = true;
    loop {
        let word = words.next().filter(|&word| word != "-")?;
        if let Some(long) = word.strip_prefix("--") {
            let (name, has_value) = long.split_once('=').map_or((long, false), |(name, _)| (name, true));
            if options.long_without_script.contains(&name) {
                return None;
            } else if long.is_empty() {
                return Some(Main::File { path: words.next()?, is_certain });
            }
            is_certain = has_value || (options.long_with_value.contains(&name) && words.next().is_some());
            continue;
        }
        let is_shell = interpreter == Interpreter::Shell;
        let Some(letters) = word.strip_prefix('-').or(word.strip_prefix('+').filter(|_| is_shell)) else {
            return Some(Main::File { path: word, is_certain });
        };
        is_certain = true;
        for (at, letter) in letters.char_indices() {
            let attached = Some(&letters[at + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
            if letter == 'm' && interpreter == Interpreter::Python {
                return attached.or_else(|| words.next()).filter(|it| is_name(it)).map(Main::PythonModule);
            } else if options.without_script.contains(letter) {
                return None;
            } else if is_shell && options.with_value.contains(letter) {
                // A shell goes on with the letters, as in `-oc pipefail CODE`.
                words.next();
            } else if options.with_value.contains(letter) {
                attached.or_else(|| words.next())?;
                break;
            } else if options.with_attached_value.contains(letter) {
                break;
            }
        }
    }
}

fn java_main<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Main<'a>> {
    let (mut class_path, mut is_jar, mut is_certain) = (".", false, true);
    loop {
        let word = words.next()?;
        let (option, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let follows_known_option = std::mem::replace(&mut is_certain, true);
        match option {
            "-cp" | "-classpath" | "--class-path" => class_path = value.or_else(|| words.next())?,
            "-m" | "--module" => {
                let name = value.or_else(|| words.next())?.rsplit('/').next()?;
                return is_name(name).then_some(Main::JavaClass { name, class_path: "" });
            }
            "-jar" => is_jar = true,
            "--enable-preview" | "--show-version" => {}
            // The main class may be in that file, and then what follows is the program's own.
            _ if word.starts_with('@') => return None,
            _ if value.is_none() && JAVA_WITH_VALUE.contains(&option) => _ = words.next()?,
            _ if word.starts_with('-') => is_certain = value.is_some() || !word.starts_with("--"),
            _ if is_jar || word.ends_with(".java") => {
                return Some(Main::File { path: word, is_certain: follows_known_option });
            }
            _ => {
                return (follows_known_option && is_name(word))
                    .then_some(Main::JavaClass { name: word, class_path });
            }
        }
    }
}

/// Of a class or a module.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || "._$".contains(letter))
}

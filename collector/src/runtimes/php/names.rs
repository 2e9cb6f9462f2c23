//! From the strings of a function to its name and package.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use regex::Regex;

use super::files::{PROJECT_FILES, SourceFile};
use crate::host::RootDir;
use crate::location::Function;
use crate::runtimes::functions::{Declaration, Functions};

const ENTRY_BYTES: usize = 96;

/// By their text, since without opcache each request has them at other addresses.
#[derive(Default)]
pub struct Names {
    functions: HashMap<Box<[u8]>, Arc<Function>>,
    files: HashMap<Box<str>, SourceFile>,
    key: Vec<u8>,
    pub bytes: usize,
}

impl Names {
    /// Takes its name, class and file. An internal function has no file, and a file's own code has no name.
    pub fn function(
        &mut self,
        texts: [&[u8]; 3],
        start_line: u32,
        root: Option<&RootDir>,
        functions: &mut Functions,
    ) -> Option<Arc<Function>> {
        self.key.clear();
        for part in [texts[0], b"\0", texts[1], b"\0", texts[2], &start_line.to_ne_bytes()] {
            self.key.extend_from_slice(part);
        }
        if let Some(function) = self.functions.get(&*self.key) {
            return Some(function.clone());
        }
        texts.iter().all(|text| !text.iter().any(u8::is_ascii_control)).then_some(())?;
        let [name, class, path] = texts.map(String::from_utf8_lossy);
        let (class, path) = (without_hashes(&class), without_hashes(&path));
        let file = (!path.is_empty()).then(|| {
            &*self.files.entry(path.into()).or_insert_with_key(|path| {
                self.bytes += ENTRY_BYTES + 2 * path.len();
                SourceFile::of(path, |folder| root.is_some_and(|root| is_project(root, folder)))
            })
        });
        let (name, package) = qualified(&name, &class, file);
        let file = file.map_or("", |file| &file.path);
        let function = functions.declared(Declaration { name: &name, package, file, start_line });
        self.bytes += ENTRY_BYTES + self.key.len();
        self.functions.insert(self.key.as_slice().into(), function.clone());
        Some(function)
    }
}

/// Symfony's container has a hash of the build in its name, and a view of Laravel one of its absolute path.
fn without_hashes(text: &str) -> Cow<'_, str> {
    static HASH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"((?:^|/cache/\w+/)Container)\w{7}([/\\])|(/framework/views/)[0-9a-f]{32,}")
            .expect("the pattern is valid")
    });
    HASH.replace(text, "$1$2$3")
}

fn is_project(root: &RootDir, folder: &Path) -> bool {
    PROJECT_FILES.iter().any(|name| root.find(&folder.join(name)).is_some())
}

/// The name and the package.
fn qualified<'a>(name: &'a str, class: &'a str, file: Option<&'a SourceFile>) -> (String, &'a str) {
    let path = file.map_or("", |file| &file.path);
    // PHP's own names for closures differ by version, and from 8.4 on they hold a path and a line.
    let (name, declared) = match (name.contains("{closure"), class) {
        _ if name.is_empty() => (path.to_owned(), ""),
        (true, "") => (format!("{{closure:{path}}}"), ""),
        (true, _) => (format!("{class}::{{closure}}"), class),
        (false, "") => (name.to_owned(), name),
        (false, _) => (format!("{class}::{name}"), class),
    };
    let namespace = declared.split_once('\\').map(|(first, _)| first);
    (name, file.map_or("php", |file| file.package.as_deref().or(namespace).unwrap_or(file.top_folder())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generated_names_lose_what_differs_between_builds() {
        let view = format!("/srv/storage/framework/views/{}.php", "9f".repeat(20));
        let texts = [
            r"ContainerAb3_x9Z\Kernel",
            "/srv/var/cache/prod/ContainerAb3_x9Z/a.php",
            &view,
            "ContainerBuilder",
        ];
        let stable = [
            r"Container\Kernel",
            "/srv/var/cache/prod/Container/a.php",
            "/srv/storage/framework/views/.php",
            texts[3],
        ];
        assert_eq!(texts.map(without_hashes), stable);
    }

    #[test]
    fn a_function_is_named_the_same_in_every_version() {
        let file = SourceFile { path: "src/a.php".into(), package: None };
        for (name, class, expected, package) in [
            ("price", r"Shop\Cart", r"Shop\Cart::price", "Shop"),
            (r"Shop\Tax\rate", "", r"Shop\Tax\rate", "Shop"),
            ("rate", "", "rate", "src"),
            (r"Shop\{closure}", r"Shop\Cart", r"Shop\Cart::{closure}", "Shop"),
            (r"{closure:Shop\Cart::price():12}", r"Shop\Cart", r"Shop\Cart::{closure}", "Shop"),
            (r"Shop\{closure}", "", "{closure:src/a.php}", "src"),
            ("{closure:/srv/v7/src/a.php:3}", "", "{closure:src/a.php}", "src"),
            // A file that a method includes has that method's class.
            ("", r"Shop\Cart", "src/a.php", "src"),
        ] {
            assert_eq!(qualified(name, class, Some(&file)), (expected.to_owned(), package));
        }
        assert_eq!(qualified("query", "PDO", None), ("PDO::query".to_owned(), "php"));
    }
}

//! Holds the collector's modules to the order that `docs/architecture.md` gives.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each module, such as `sources/perf`, with its row of the table. The top row is 0.
struct Order(Vec<(String, usize)>);

impl Order {
    fn documented() -> Self {
        let page = include_str!("../../../docs/architecture.md");
        let section = page.split_once("\n## The collector\n").unwrap().1.split("\n## ").next().unwrap();
        let rows = section.lines().filter(|line| line.starts_with("| `")).enumerate();
        let modules = rows.flat_map(|(row, line)| {
            let names = line.split('|').nth(1).unwrap().split('`').skip(1).step_by(2);
            names.map(move |name| (name.trim_end_matches('/').to_owned(), row))
        });
        Self(modules.collect())
    }

    fn module_of(&self, path: &str) -> Option<&(String, usize)> {
        self.0.iter().find(|(module, _)| Path::new(path).starts_with(module))
    }

    /// `file` is a path below `src/`, without `.rs`. Its unit tests may use anything.
    fn violations(&self, file: &str, source: &str) -> Vec<String> {
        let Some((own, own_row)) = self.module_of(file) else { return vec![format!("{file} has no row")] };
        let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let is_allowed =
            |path: &String| self.module_of(path).is_some_and(|(module, row)| module == own || row > own_row);
        let forbidden = paths_in(file, code).into_iter().filter(|path| !is_allowed(path));
        forbidden.map(|path| format!("{file} uses {path}")).collect()
    }
}

/// All that `code` names by way of `crate::` or `super::`, as paths from the crate's root.
fn paths_in(file: &str, code: &str) -> Vec<String> {
    let start = Regex::new(r"\b(?:crate::|(?:super::)+)").unwrap();
    let token = Regex::new(r"\w+|::|\S").unwrap();
    let mut paths = Vec::new();
    for found in start.find_iter(code) {
        let mut path: Vec<&str> = file.trim_end_matches("/mod").split('/').collect();
        let steps_up = if found.as_str() == "crate::" { path.len() } else { found.len() / "super::".len() };
        path.truncate(path.len().saturating_sub(steps_up));
        // For each open brace, the length of the path before it.
        let mut groups = Vec::new();
        let mut previous = "::";
        for word in token.find_iter(&code[found.end()..]).map(|it| it.as_str()) {
            match (previous, word) {
                (_, "::") => {}
                ("::", "{") => groups.push(path.len()),
                (_, "," | "}") if !groups.is_empty() => {
                    if !matches!(previous, "," | "}") {
                        paths.push(path.join("/"));
                    }
                    path.truncate(groups[groups.len() - 1]);
                    groups.pop_if(|_| word == "}");
                    if groups.is_empty() {
                        break;
                    }
                }
                ("::" | "{" | ",", _) => path.push(word),
                _ if groups.is_empty() => {
                    paths.push(path.join("/"));
                    break;
                }
                _ => {}
            }
            previous = word;
        }
    }
    paths
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

#[test]
fn each_module_imports_only_from_the_rows_below_it() {
    let (order, root) = (Order::documented(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let mut violations = Vec::new();
    for path in files_below(&root) {
        let file = path.strip_prefix(&root).unwrap().with_extension("");
        // `sources/mod.rs` only declares modules that have rows of their own.
        if !file.ends_with("tests") && file != Path::new("sources/mod") {
            violations.extend(order.violations(file.to_str().unwrap(), &fs::read_to_string(&path).unwrap()));
        }
    }
    let exists = |module: &str| root.join(module).is_dir() || root.join(module).with_extension("rs").exists();
    violations.extend(order.0.iter().filter(|it| !exists(&it.0)).map(|it| format!("{} is gone", it.0)));
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_written() {
    let order = Order::documented();
    for (file, code, expected) in [
        ("unwind/walk", "use crate::fold::Tally;", "unwind/walk uses fold/Tally"),
        ("unwind/walk", "use crate::{arch::{self as a, SP},\n fold,\n};", "unwind/walk uses fold"),
        ("binary/mod", "let rule = super::unwind::find(a, b);", "binary/mod uses unwind/find"),
        ("binary/go", "use super::super::name::*;", "binary/go uses name/*"),
        ("sources/perf/mod", "use super::target::Target;", "sources/perf/mod uses sources/target/Target"),
        ("sys", "use crate::arch;", "sys uses arch"),
        ("newcomer", "", "newcomer has no row"),
    ] {
        assert_eq!(order.violations(file, code), [expected]);
    }
    assert!(
        order.violations("fold/window", "use super::Tally; use crate::{advice, name::Namer};").is_empty()
    );
}

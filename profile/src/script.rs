//! From a JavaScript file's name to its package and file, without the folder in which it happens to be installed.

use std::path::Path;

use percent_encoding::percent_decode_str;

/// Of code that is in no package.
pub(crate) const APPLICATION: &str = "app";
/// How far above a file its package may start.
const MOST_FOLDERS: usize = 12;

pub struct Origin {
    /// Such as `express`.
    pub package: String,
    /// Such as `express/lib/router/index.js`.
    pub file: String,
    /// Such as `lib/router/index`.
    pub module: String,
}

impl Origin {
    /// `package_in` gives the name in a folder's `package.json`.
    pub fn of(script: &str, package_in: impl Fn(&Path) -> Option<String>) -> Self {
        if let Some(module) = script.strip_prefix("node:") {
            return Self { package: "node".into(), file: script.into(), module: module.into() };
        }
        let path = match script.strip_prefix("file://") {
            Some(url) => percent_decode_str(url.split(['?', '#']).next().unwrap_or(url)).decode_utf8_lossy(),
            None => script.into(),
        };
        // A `data:` URL holds the source itself, and Node numbers what it evaluates.
        let last = path.rsplit('/').next().unwrap_or_default();
        if last.is_empty()
            || last.starts_with("[eval")
            || last.contains(['<', ':'])
            || (!path.starts_with('/') && path.contains(':'))
        {
            return Self { package: APPLICATION.into(), file: "<eval>".into(), module: "<eval>".into() };
        }
        let in_application = || {
            let folders = Path::new(&*path).ancestors().skip(1).take(MOST_FOLDERS);
            folders.filter(|folder| folder.is_absolute()).find_map(|folder| {
                Some((package_in(folder)?, Path::new(&*path).strip_prefix(folder).ok()?.to_str()?))
            })
        };
        let (package, file, inner) = match installed(&path) {
            Some((package, file)) => (package.into(), file, &file[package.len() + 1..]),
            None => {
                in_application().map_or((APPLICATION.into(), last, last), |(name, file)| (name, file, file))
            }
        };
        let module =
            [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"].iter().find_map(|it| inner.strip_suffix(it));
        Self { package, file: file.into(), module: module.unwrap_or(inner).into() }
    }
}

/// The package, and the path from its own folder's name on.
fn installed(path: &str) -> Option<(&str, &str)> {
    let (_, file) = path.rsplit_once("/node_modules/")?;
    let (end, _) = file.match_indices('/').nth(file.starts_with('@').into())?;
    Some((&file[..end], file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_named_the_same_wherever_it_is_installed() {
        for (script, expected) in [
            ("node:internal/timers", ["node", "node:internal/timers", "internal/timers"]),
            (
                "/a/node_modules/.pnpm/qs@6.1.0/node_modules/qs/lib/parse.js",
                ["qs", "qs/lib/parse.js", "lib/parse"],
            ),
            ("file:///a/node_modules/@b/c/d%20e.mjs?v=2", ["@b/c", "@b/c/d e.mjs", "d e"]),
            ("/srv/release-7/src/cart.ts", ["shop", "src/cart.ts", "src/cart"]),
            ("/srv/20270101/main.js", ["app", "main.js", "main"]),
            ("rules.js", ["app", "rules.js", "rules"]),
            ("data:text/javascript,secret()", ["app", "<eval>", "<eval>"]),
            ("file:///srv/[eval1]", ["app", "<eval>", "<eval>"]),
            ("", ["app", "<eval>", "<eval>"]),
        ] {
            let origin = Origin::of(script, |folder| folder.ends_with("release-7").then(|| "shop".into()));
            assert_eq!([origin.package, origin.file, origin.module], expected, "{script}");
        }
    }
}

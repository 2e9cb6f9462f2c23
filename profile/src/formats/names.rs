//! The names in a file: kept as they are, apart from demangling.

use std::borrow::Cow;
use std::fmt::{self, Write};

/// Back references let a short symbol stand for an enormous name.
const MOST_DEMANGLED_BYTES: usize = 32 << 10;

/// Spells out a Rust or C++ symbol. Any other name is returned as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    if name.contains("::") && (name.contains("$LT$") || name.contains("$u7b$")) {
        return finish_rust_name(name).map_or(name.into(), Cow::Owned);
    }
    // macOS puts one more underscore in front.
    if !["_Z", "_R", "__Z", "__R"].iter().any(|prefix| name.starts_with(prefix)) {
        return name.into();
    }
    // `@plt` and `@GLIBCXX_3.4` are no part of the mangling.
    let (symbol, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
    let mut plain = Bounded(String::new());
    let is_demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(plain, "{rust:#}").is_ok(),
        Err(_) => cpp_demangle::Symbol::new(symbol)
            .is_ok_and(|cpp| cpp.structured_demangle(&mut plain, &Default::default()).is_ok()),
    };
    if is_demangled && !plain.0.is_empty() { (plain.0 + suffix).into() } else { name.into() }
}

/// A binary's file name, without its directory or the mark of a file that was replaced while it ran.
pub fn module_name(path: &str) -> &str {
    if path.starts_with("[kernel.kallsyms]") {
        // As the collector names it, so that their profiles merge.
        return "[kernel]";
    }
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// An older perf takes a Rust symbol for C++, and leaves `_$LT$impl$u20$Ord$GT$::cmp` of it.
fn finish_rust_name(name: &str) -> Option<String> {
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    Some(rustc_demangle::try_demangle(&format!("_ZN{parts}E")).ok()?.to_string())
}

struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MOST_DEMANGLED_BYTES {
            Err(fmt::Error)
        } else {
            self.0.write_str(text)
        }
    }
}

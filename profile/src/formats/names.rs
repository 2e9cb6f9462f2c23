//! The names in a file: kept as they are, apart from demangling and the ids that differ in each run.

use std::borrow::Cow;
use std::fmt::Write;

use super::{FormatError, Work};
use crate::Frame;
use crate::symbols::{Bounded, stable_java_name, stable_module_name};

/// Back references let a short symbol stand for an enormous name.
const MOST_DEMANGLED_BYTES: usize = 32 << 10;

/// Every reader names a function by this, so that it is the same function in every format.
pub(super) fn frame_name<'a>(name: &'a str, work: &mut Work) -> Result<Cow<'a, str>, FormatError> {
    Ok(match demangle(name, work)? {
        Cow::Borrowed(name) => stable_java_name(name),
        demangled => demangled,
    })
}

/// Spells out a Rust or C++ symbol. Any other name is returned as it is.
fn demangle<'a>(name: &'a str, work: &mut Work) -> Result<Cow<'a, str>, FormatError> {
    if name.contains('$') && name.contains("::") && (name.contains("$LT$") || name.contains("$u7b$")) {
        return Ok(finish_rust_name(name).map_or(name.into(), Cow::Owned));
    }
    // macOS puts one more underscore in front.
    if !["_Z", "_R", "__Z", "__R"].iter().any(|prefix| name.starts_with(prefix)) {
        return Ok(name.into());
    }
    // `@plt` and `@GLIBCXX_3.4` are no part of the mangling.
    let (symbol, suffix) = name.split_at(name.find('@').unwrap_or(name.len()));
    let mut plain = Bounded::new(MOST_DEMANGLED_BYTES);
    let is_demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(plain, "{rust:#}").is_ok(),
        Err(_) => cpp_demangle::Symbol::new(symbol)
            .is_ok_and(|cpp| cpp.structured_demangle(&mut plain, &Default::default()).is_ok()),
    };
    // A name that proved too long has cost as much as one that is kept.
    work.spend(plain.text.len())?;
    Ok(if is_demangled && !plain.text.is_empty() { (plain.text + suffix).into() } else { name.into() })
}

/// A binary's file name, without its directory or the mark of a file that was replaced while it ran.
pub(super) fn module_name(path: &str) -> Cow<'_, str> {
    if path.starts_with("[kernel.kallsyms]") {
        return Frame::KERNEL_MODULE.into();
    }
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    stable_module_name(path.rsplit(['/', '\\']).next().unwrap_or(path))
}

/// An older perf takes a Rust symbol for C++, and leaves `_$LT$impl$u20$Ord$GT$::cmp` of it.
fn finish_rust_name(name: &str) -> Option<String> {
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    Some(rustc_demangle::try_demangle(&format!("_ZN{parts}E")).ok()?.to_string())
}

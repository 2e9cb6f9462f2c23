//! The names in a file: kept as they are, apart from demangling and the ids that differ in each run.

use std::borrow::Cow;
use std::fmt::Write;

use super::{FormatError, Work};
use crate::Frame;
use crate::symbols::{Bounded, function_name, stable_java_name, stable_module_name};

/// Back references let a short symbol stand for an enormous name.
const MOST_DEMANGLED_BYTES: usize = 32 << 10;

/// The upper half of the address space.
pub(super) const KERNEL_ADDRESSES: u64 = 0xffff << 48;

/// Every reader names a function by this, so that it is the same function in every format.
pub(super) fn frame_name<'a>(name: &'a str, work: &mut Work) -> Result<Cow<'a, str>, FormatError> {
    Ok(match demangle(name, work)? {
        Cow::Borrowed(name) => stable_java_name(name),
        demangled => demangled,
    })
}

/// A native function as the collector names it: without parameters, or what a compiler appends.
pub(super) fn native_name(symbol: &str, work: &mut Work) -> Result<String, FormatError> {
    let symbol =
        &symbol[..symbol.find(" [clone .").or_else(|| symbol.find(" (.llvm.")).unwrap_or(symbol.len())];
    // macOS puts one more underscore in front.
    let symbol = symbol.strip_prefix('_').filter(|it| it.starts_with("_Z")).unwrap_or(symbol);
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name = function_name(symbol.as_bytes());
    work.spend(name.len())?;
    let name = name.rsplit_once("::h").filter(|(_, hash)| is_hash(hash)).map_or(&*name, |(name, _)| name);
    Ok(frame_name(without_parameters(name), work)?.into_owned())
}

fn without_parameters(name: &str) -> &str {
    let Some(inside) = name.trim_end_matches('&').trim_end().trim_end_matches(" const").strip_suffix(')')
    else {
        return name;
    };
    let mut depth = 1_usize;
    let opening = inside.bytes().rposition(|byte| {
        depth = depth + usize::from(byte == b')') - usize::from(byte == b'(');
        depth == 0
    });
    // In `operator()` and `total (cart.js:8)`, the parentheses are no such list.
    let is_function = |it: &&str| !it.is_empty() && !it.ends_with(' ') && !it.ends_with("operator");
    opening.map(|at| &name[..at]).filter(is_function).unwrap_or(name)
}

/// Reads `0x4011b9`.
pub(super) fn address_in(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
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

/// `perf-1234.map`, or one of the files that `perf inject --jit` writes.
pub(super) fn is_jit_file(name: &str) -> bool {
    (name.starts_with("perf-") && name.ends_with(".map"))
        || (name.starts_with("jitted-") && name.ends_with(".so"))
        || name.starts_with("[JIT] tid")
}

/// An older perf takes a Rust symbol for C++, and leaves `_$LT$impl$u20$Ord$GT$::cmp` of it.
fn finish_rust_name(name: &str) -> Option<String> {
    let parts: String = name.split("::").map(|part| format!("{}{part}", part.len())).collect();
    Some(rustc_demangle::try_demangle(&format!("_ZN{parts}E")).ok()?.to_string())
}

//! How a symbol becomes a function's name. The collector and the server's symbol store both follow
//! it, so a frame that is named late merges with one that was named at once.

use cpp_demangle::{DemangleOptions, Symbol};
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 4096;
/// What compilers append to their specialised copies and cold parts of a function.
const CLONE_SUFFIXES: [&str; 8] =
    [".llvm.", ".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".localalias", ".__uniq."];

/// The sections of the stubs through which calls reach another library, and the name of all of those.
pub const LINKAGE_SECTIONS: [&str; 3] = [".plt", ".plt.sec", ".plt.got"];
pub const LINKAGE_NAME: &str = "[plt]";

/// How much a file tells about its functions. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum SymbolLevel {
    #[default]
    None = 0,
    /// Where functions start and end, and the names of those that are exported.
    Stripped = 1,
    Names = 2,
    Lines = 3,
}

impl SymbolLevel {
    /// `has` says whether an ELF file has a section of that name, with content.
    pub fn of_file(has: impl Fn(&str) -> bool) -> Self {
        match (has(".symtab"), has(".debug_info") && has(".debug_line")) {
            (true, true) => Self::Lines,
            (true, false) => Self::Names,
            (false, _) => Self::Stripped,
        }
    }

    /// As JSON spells it.
    pub const fn name(self) -> &'static str {
        ["none", "stripped", "names", "lines"][self as usize]
    }
}

/// Takes a name from a symbol table. C++ loses its parameters, as in `perf report`.
pub fn function_name(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let starts_suffix = |&at: &usize| {
        symbol[at..].starts_with('@') || CLONE_SUFFIXES.iter().any(|suffix| symbol[at..].starts_with(suffix))
    };
    let end = memchr::memchr2_iter(b'.', b'@', symbol.as_bytes()).find(starts_suffix);
    let symbol = &symbol[..end.filter(|&end| end > 0).unwrap_or(symbol.len())];
    let options = DemangleOptions::new().no_params().no_return_type();
    shortened(match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => Some(symbol)
            .filter(|symbol| symbol.starts_with("_Z") && symbol.len() <= LONGEST_NAME)
            .and_then(|symbol| Symbol::new(symbol).ok()?.demangle_with_options(&options).ok())
            .unwrap_or_else(|| symbol.to_owned()),
    })
}

pub fn shortened(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    name
}

/// Of the symbols at one address, the least obscure names the function: `malloc`, not `__libc_malloc`.
pub fn obscurity(symbol: &[u8], has_size: bool) -> impl Ord {
    (!has_size, symbol.iter().take_while(|&&byte| byte == b'_').count(), symbol.len(), symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_are_demangled_and_clones_merged() {
        for (symbol, name) in [
            ("_ZN4shop4Cart5priceEiRKSs", "shop::Cart::price"),
            ("_ZN4shop4cart5price17h0123456789abcdefE.llvm.123", "shop::cart::price"),
            ("_RNvNtCs1234_4shop4cart5price", "shop::cart::price"),
            ("_Z5parsePKc.cold", "parse"),
            ("tcp_ack.constprop.0.isra.0", "tcp_ack"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_Zebra", "_Zebra"),
            ("f", "f"),
        ] {
            assert_eq!(function_name(symbol.as_bytes()), name);
        }
    }
}

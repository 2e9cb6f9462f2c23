//! How a symbol becomes a function's name. The collector and the server's symbol store both follow
//! it, so a frame that is named late merges with one that was named at once.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;
use serde::{Deserialize, Serialize};

/// No more of a symbol than this is looked at.
pub const LONGEST_SYMBOL: usize = 64 << 10;
const LONGEST_NAME: usize = 4096;
/// Of a function and the calls that are inlined at one of its instructions.
const MOST_PLACES: usize = 32;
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
    let symbol = String::from_utf8_lossy(&symbol[..symbol.len().min(LONGEST_SYMBOL)]);
    let starts_suffix = |&at: &usize| {
        symbol[at..].starts_with('@') || CLONE_SUFFIXES.iter().any(|suffix| symbol[at..].starts_with(suffix))
    };
    let end = memchr::memchr2_iter(b'.', b'@', symbol.as_bytes()).find(starts_suffix);
    let symbol = &symbol[..end.filter(|&end| end > 0).unwrap_or(symbol.len())];
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut name = Bounded::new(LONGEST_NAME);
    let is_demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) => write!(name, "{rust:#}").is_ok(),
        Err(_) if !symbol.starts_with("_Z") || symbol.len() > LONGEST_NAME => false,
        Err(_) => Symbol::new(symbol).is_ok_and(|cpp| cpp.structured_demangle(&mut name, &options).is_ok()),
    };
    if is_demangled || name.is_cut { name.text } else { shortened(symbol.to_owned()) }
}

/// Strips what a JVM makes up for a generated class. It differs in each run, so it would mint new
/// frames for ever and defeat comparisons. The collector and every reader of files pass names through
/// this, so it must leave other languages' alone, and an address such as `libz.so+0x10004a10` too.
pub fn stable_java_name(name: &str) -> Cow<'_, str> {
    static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
        let kept_then_dropped = [
            // Alloy has put `_` in the place of some of these numbers.
            r"(\$\$Lambda|Generated[A-Za-z]*Accessor)\$?_(?-u:\b)",
            r"(\$\$Lambda|LambdaForm\$[A-Za-z]+|\$\$InjectedInvoker)(?:\$?[0-9]+)?(?:[/.+_](?:0x[0-9a-f]+|[0-9]+))*",
            // Any other hidden class, before the name of a method.
            r"[/.+]0x[0-9a-f]{8,}(?:[/.][0-9]+)?((?:\.|;?::)[A-Za-z_$<])",
            r"(Generated[A-Za-z]*Accessor|\$Proxy|jdk[./]proxy)[0-9]+",
            r"(By(?:Spring)?CGLIB|ByGuice|\$SpringCGLIB|\$MockitoMock|\$HibernateProxy|\$ByteBuddy)(?:\$+[0-9A-Za-z_]+)+",
        ];
        Regex::new(&kept_then_dropped.join("|")).expect("the patterns are valid")
    });
    // Each pattern needs one of these, and looking for them costs less than the expression does.
    if !(name.contains('$') || name.contains("0x") || name.contains("Generated") || name.contains("proxy")) {
        return name.into();
    }
    UNSTABLE.replace_all(name, "$1$2$3$4$5")
}

/// A Java library unpacks its native code into a temporary file, whose name ends in a random 64-bit number.
pub fn stable_module_name(file_name: &str) -> Cow<'_, str> {
    static RANDOM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"-?[0-9]{15,}(\.(?:so|tmp))$").expect("the pattern is valid"));
    RANDOM.replace(file_name, "$1")
}

pub fn shortened(mut name: String) -> String {
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    name
}

/// Without `.`, and without `..` where the path says what that is, as debuginfod spells paths.
pub fn source_path(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|&part| !matches!(part, "" | ".")) {
        if part != ".." || (parts.pop_if(|last| *last != "..").is_none() && !is_absolute) {
            parts.push(part);
        }
    }
    shortened(format!("{}{}", if is_absolute { "/" } else { "" }, parts.join("/")))
}

/// Takes a function and the calls inlined in it, root first. Of too many, the outer ones and the innermost stay.
pub fn shorten_inlined_calls<T>(places: &mut Vec<T>) {
    if places.len() > MOST_PLACES {
        places.drain(MOST_PLACES - 1..places.len() - 1);
    }
}

/// Of the symbols at one address, the least obscure names the function: `malloc`, not `__libc_malloc`.
pub fn obscurity(symbol: &[u8], has_size: bool) -> impl Ord {
    (!has_size, symbol.iter().take_while(|&&byte| byte == b'_').count(), symbol.len(), symbol)
}

/// Stops a demangler at a length: back references let a short symbol stand for gigabytes.
pub(crate) struct Bounded {
    pub text: String,
    pub is_cut: bool,
    most_bytes: usize,
}

impl Bounded {
    pub fn new(most_bytes: usize) -> Self {
        Self { text: String::new(), is_cut: false, most_bytes }
    }
}

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fitting = text.floor_char_boundary(self.most_bytes - self.text.len());
        self.text.push_str(&text[..fitting]);
        self.is_cut |= fitting < text.len();
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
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

    #[test]
    fn a_name_that_doubles_with_each_reference_is_cut() {
        let doublings: String =
            "123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().map(|id| format!("S0_IS{id}_S{id}_E")).collect();
        let cpp = function_name(format!("_Z1fI1aIiiE{doublings}Evv").as_bytes());
        assert!(cpp.starts_with("f<a<int, int>, a<a<int, int>, a<int, int> >, "), "{cpp}");
        let rust = function_name(format!("_RNvC1a5000{}", "x".repeat(5000)).as_bytes());
        assert!(rust.starts_with("a::xxx"), "{rust}");
        assert_eq!([cpp.len(), rust.len()], [LONGEST_NAME; 2]);
    }

    #[test]
    fn paths_lose_their_dots() {
        for (path, tidy) in [
            ("/src/build/../lib/./a.c", "/src/lib/a.c"),
            ("/../../etc//passwd", "/etc/passwd"),
            ("./string/../sysdeps/memcpy.S", "sysdeps/memcpy.S"),
            ("../../a.c", "../../a.c"),
            ("", ""),
        ] {
            assert_eq!(source_path(path), tidy);
        }
    }

    #[test]
    fn a_long_chain_of_inlined_calls_keeps_its_innermost() {
        let mut places = Vec::from_iter(0..40);
        shorten_inlined_calls(&mut places);
        assert_eq!(places, Vec::from_iter((0..31).chain([39])));
    }

    #[test]
    fn generated_classes_lose_their_numbers() {
        for (generated, stable) in [
            ("shop/Cart$$Lambda$75.0x00007ff44c0c4208", "shop/Cart$$Lambda"),
            ("shop.Cart$$Lambda$75+0x00007ff44c0c4208.1877025711", "shop.Cart$$Lambda"),
            ("void Cart$$Lambda$14/0x0000000800c03000.run()", "void Cart$$Lambda.run()"),
            ("void Cart$$Lambda/0x00007f0e3c000a00.run()", "void Cart$$Lambda.run()"),
            ("invoke.LambdaForm$MH+0x0000000800f51800/1877025711", "invoke.LambdaForm$MH"),
            ("int LambdaForm$MH/0x0000000800c0a400.invoke(int)", "int LambdaForm$MH.invoke(int)"),
            ("reflect/GeneratedMethodAccessor71", "reflect/GeneratedMethodAccessor"),
            ("jdk.proxy2.$Proxy35.find()", "jdk.proxy.$Proxy.find()"),
            ("jdk.proxy2.Shop", "jdk.proxy.Shop"),
            ("jdk/proxy2/$Proxy35", "jdk/proxy/$Proxy"),
            ("Cart$$EnhancerBySpringCGLIB$$1f3a9c.price()", "Cart$$EnhancerBySpringCGLIB.price()"),
            ("Cart$$Lambda$9984.1092558103.apply$mcV$sp", "Cart$$Lambda.apply$mcV$sp"),
            ("Cart$$Lambda$1/1831932724.run_[j]", "Cart$$Lambda.run_[j]"),
            ("LCart$$Lambda$1/1831932724;::run", "LCart$$Lambda;::run"),
            ("Cart$$Lambda_.run", "Cart$$Lambda.run"),
            ("Cart$$Lambda$_.run", "Cart$$Lambda.run"),
            ("reflect/GeneratedMethodAccessor_.invoke", "reflect/GeneratedMethodAccessor.invoke"),
            ("invoke/LambdaForm$DMH.1418481495.invokeStatic", "invoke/LambdaForm$DMH.invokeStatic"),
            ("shop/Rule.0x00007f0e3c000a00.apply", "shop/Rule.apply"),
            ("Cart$$EnhancerByCGLIB$$1f3a9c.CGLIB$price$0", "Cart$$EnhancerByCGLIB.CGLIB$price$0"),
            ("Cart$$EnhancerByGuice$$4820517.price", "Cart$$EnhancerByGuice.price"),
            ("Cart$MockitoMock$81$auxiliary$Zx3.call", "Cart$MockitoMock.call"),
        ] {
            assert_eq!(stable_java_name(generated), stable);
            assert_eq!(stable_java_name(stable), stable);
        }
    }

    #[test]
    fn unpacked_libraries_lose_their_numbers() {
        for (file, module) in [
            ("libzstd-jni-1.5.6-4-8126470359917254031.so", "libzstd-jni-1.5.6-4.so"),
            ("librocksdbjni503918274650192837.so", "librocksdbjni.so"),
            ("libstd-8f4c2a9d17e3b605.so", "libstd-8f4c2a9d17e3b605.so"),
            ("libssl3.so", "libssl3.so"),
        ] {
            assert_eq!(stable_module_name(file), module);
        }
    }

    #[test]
    fn other_numbers_stay() {
        for name in [
            "shop/Sha256$1.run",
            "Cart.lambda$price$0",
            "libjvm.so+0x10004a10",
            "[kernel]+0xffffffff81000000_[k]",
            "0x00007f0e3c000a00",
            "main.main.func1.2",
        ] {
            assert_eq!(stable_java_name(name), name);
        }
    }
}

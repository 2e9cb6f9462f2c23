//! Makes names readable, and strips from them what differs from run to run or build to build, which
//! would mint new frames for ever and defeat comparisons.

use std::borrow::Cow;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, Symbol};
use regex::Regex;

const LONGEST_NAME: usize = 4096;
/// What compilers append to their specialised copies and cold parts of a function.
const CLONE_SUFFIXES: [&str; 8] =
    [".llvm.", ".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".localalias", ".__uniq."];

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

/// Takes a name from a perf map. All of V8's tiers of one function become one frame.
pub fn jit_name(name: &str) -> String {
    static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
        let kept_then_dropped = [
            r"^()(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):[~*^+]?'?",
            r"(\$\$Lambda)(?:\$[0-9]+)?(?:[/.](?:0x[0-9a-f]+|[0-9]+))?",
            r"()[/.]0x[0-9a-f]{8,}",
            r"(Generated[A-Za-z]*Accessor|\$Proxy|jdk\.proxy)[0-9]+",
            r"(CGLIB|\$MockitoMock|\$HibernateProxy|\$ByteBuddy)\$+[0-9A-Za-z_]+",
        ];
        Regex::new(&kept_then_dropped.join("|")).expect("the patterns are valid")
    });
    let stable = UNSTABLE.replace_all(name, "$1$2$3$4$5");
    shortened(if stable.starts_with(' ') { format!("(anonymous){stable}") } else { stable.into_owned() })
}

/// Drops a thread's number: `pool-3-thread-12` becomes `pool-thread`, and `kworker/u8:2` `kworker`.
/// A process's first thread is named after a program, so it keeps digits that end a word (`python3`).
pub fn stable_thread_name(name: &str, is_first_thread: bool) -> Cow<'_, str> {
    const SEPARATORS: [char; 7] = ['-', '_', '#', ' ', ':', '/', '~'];
    if name.starts_with("kworker/") {
        return "kworker".into();
    }
    let is_number = |word: &str| word.trim_end_matches(SEPARATORS).bytes().all(|byte| byte.is_ascii_digit());
    let kept: String = name.split_inclusive(SEPARATORS).filter(|word| !is_number(word)).collect();
    let kept = if is_first_thread { &kept } else { kept.trim_end_matches(|c: char| c.is_ascii_digit()) };
    match kept.trim_end_matches(SEPARATORS) {
        _ if name.is_empty() => "[unknown]".into(),
        "" => "[numbered]".into(),
        kept => kept.to_owned().into(),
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
    fn generated_names_lose_what_changes() {
        for (generated, name) in [
            ("JS:*price /app/cart.js:3:15", "price /app/cart.js:3:15"),
            ("LazyCompile:~price /app/cart.js:3", "price /app/cart.js:3"),
            ("JS:^ /app/cart.js:1:1", "(anonymous) /app/cart.js:1:1"),
            ("void Cart$$Lambda$14/0x0000000800c03000.run()", "void Cart$$Lambda.run()"),
            ("void Cart$$Lambda/0x00007f0e3c000a00.run()", "void Cart$$Lambda.run()"),
            ("int LambdaForm$MH/0x0000000800c0a400.invoke(int)", "int LambdaForm$MH.invoke(int)"),
            ("GeneratedMethodAccessor71.invoke()", "GeneratedMethodAccessor.invoke()"),
            ("jdk.proxy2.$Proxy35.find()", "jdk.proxy.$Proxy.find()"),
            ("Cart$$EnhancerBySpringCGLIB$$1f3a9c.price()", "Cart$$EnhancerBySpringCGLIB.price()"),
        ] {
            assert_eq!(jit_name(generated), name);
        }
    }

    #[test]
    fn threads_lose_their_numbers() {
        for (thread, is_first, name) in [
            ("pool-3-thread-12", false, "pool-thread"),
            ("GC Thread#0", false, "GC Thread"),
            ("C2 CompilerThre", false, "C2 CompilerThre"),
            ("worker7", false, "worker"),
            ("kworker/u8:2", true, "kworker"),
            ("ksoftirqd/13", true, "ksoftirqd"),
            ("python3.11", true, "python3.11"),
            ("sha256sum", true, "sha256sum"),
            ("17", false, "[numbered]"),
        ] {
            assert_eq!(stable_thread_name(thread, is_first), name);
        }
    }
}

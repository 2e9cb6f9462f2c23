//! Strips from names what differs from run to run, which would mint new frames for ever and defeat
//! comparisons.

use std::borrow::Cow;
use std::sync::LazyLock;

use flamekeep_profile::symbols::shortened;
use regex::Regex;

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

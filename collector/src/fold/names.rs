//! Strips from names what differs from run to run, which would mint new frames for ever and defeat
//! comparisons.

use std::borrow::Cow;
use std::sync::LazyLock;

use flamekeep_profile::symbols::{shortened, stable_java_name};
use regex::Regex;

/// Takes a name from a perf map. All of V8's tiers of one function become one frame.
pub fn jit_name(name: &str) -> String {
    static V8_TIER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:JS|LazyCompile|Function|InterpretedFunction|Script|Eval):[~*^+]?'?")
            .expect("the pattern is valid")
    });
    let stable = stable_java_name(&name[V8_TIER.find(name).map_or(0, |tier| tier.end())..]);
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

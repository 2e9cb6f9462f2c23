//! Thread names without what differs from run to run.

use std::borrow::Cow;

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

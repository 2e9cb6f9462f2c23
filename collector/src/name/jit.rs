//! Strips from names what differs from run to run, which would mint new frames for ever and defeat
//! comparisons.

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
}

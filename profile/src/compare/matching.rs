//! Which frames of the two sides are the same function.
//!
//! A release often renames its binary (`shop-1.4`, `libssl.so.3`), so a name is enough, unless one side has
//! that name in several modules.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::{BASE, TARGET};
use crate::{CallTree, Frame, FrameKind};

/// For each frame of each side, a frame that is equal for the same function. It has a module only where its
/// name is shared.
pub(super) fn match_functions(sides: [&CallTree; 2]) -> [Vec<Frame>; 2] {
    let mut stems: HashMap<&str, Arc<str>> = HashMap::new();
    let mut modules: HashMap<(FrameKind, &str), [HashSet<Arc<str>>; 2]> = HashMap::new();
    let mut keys = [Vec::new(), Vec::new()];
    for side in [BASE, TARGET] {
        for frame in sides[side].frames() {
            let (kind, module) = match frame.kind {
                FrameKind::Jit => (FrameKind::Function, ""),
                kind => (kind, &*frame.module),
            };
            let stem = stems.entry(module).or_insert_with(|| module_stem(module).into());
            modules.entry((kind, &*frame.name)).or_default()[side].insert(stem.clone());
            keys[side].push(Frame::new(kind, frame.name.clone(), stem.clone()));
        }
    }
    let shared = modules.iter().filter(|(_, sides)| sides.iter().any(|modules| modules.len() > 1));
    // For each name that is shared, the module that was renamed, if any.
    let renames: HashMap<_, _> = shared
        .map(|(&name, [base, target])| (name, only_in(base, target).zip(only_in(target, base))))
        .collect();
    let no_module = Arc::<str>::default();
    for (side, keys) in keys.iter_mut().enumerate() {
        for (key, frame) in keys.iter_mut().zip(sides[side].frames()) {
            match renames.get(&(key.kind, &*frame.name)) {
                None => key.module = no_module.clone(),
                Some(&Some((old, new))) if side == BASE && key.module == *old => key.module = new.clone(),
                Some(_) => {}
            }
        }
    }
    keys
}

/// A module's name without its version: `libssl.so.3` and `libssl.so.1.1` are one module.
pub(super) fn module_stem(module: &str) -> String {
    let words = module.split(['.', '-', '_']);
    let is_version = |word: &str| word.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit());
    Vec::from_iter(words.filter(|word| !is_version(word))).join(".")
}

/// The module that `these` have and `others` lack, if there is just one.
fn only_in<'a>(these: &'a HashSet<Arc<str>>, others: &HashSet<Arc<str>>) -> Option<&'a Arc<str>> {
    let mut unmatched = these.iter().filter(|module| !others.contains(*module));
    unmatched.next().filter(|_| unmatched.next().is_none())
}

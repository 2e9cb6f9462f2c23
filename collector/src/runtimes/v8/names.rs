//! A function's name, qualified by the class or function that it is in, or else by its file.

use super::heap::{Heap, Object, Text, small_integer};
use super::scopes::Scope;
use super::scripts::Script;

// Flags of a `ScopeInfo`.
const SCOPE_TYPE: u64 = 15;
const HAS_CLASS_VARIABLE: u64 = 1 << 10;
const HAS_FUNCTION_NAME: u64 = 3 << 12;
const HAS_INFERRED_NAME: u64 = 1 << 14;
/// With more, their names are in a table of their own.
const MOST_INLINE_LOCALS: u64 = 74;
/// How far from a function's parameters its name may be, in characters.
const NEARBY: u32 = 400;

/// What a function's `ScopeInfo` says.
pub struct Declared {
    name: String,
    /// What it was assigned to, such as `Cart.price`. Only for one that has no name.
    inferred: String,
    /// Its place in the source, from its parameters on.
    pub start: u32,
    pub end: u32,
}

impl Declared {
    pub fn of(heap: Heap<'_>, shared: &Object) -> Option<Self> {
        let node = heap.at.node;
        let scope = heap.typed(shared.word(heap.at.name)?, heap.at.types.scope_info)?;
        let flags = scope.word(8)? >> if node < 24 { 32 } else { 0 };
        let has = |flag| u64::from(flags & flag != 0);
        let module_type = if node < 24 { 3 } else { 5 };
        let module_words = u64::from(node > 20 && flags & SCOPE_TYPE == module_type);
        let locals = u64::from(scope.count(24)?);
        let local_words = locals + if locals <= MOST_INLINE_LOCALS { locals } else { 1 };
        // In words.
        let name = if node < 24 { 4 } else { 6 } + module_words + local_words + has(HAS_CLASS_VARIABLE);
        let inferred = name + 2 * has(HAS_FUNCTION_NAME);
        let places = if node < 24 { inferred + has(HAS_INFERRED_NAME) } else { 4 };

        let word = |index: u64| heap.field(&scope, 8 * index);
        let text = |flag, index| match word(index).filter(|&word| flags & flag != 0 && word & 1 != 0) {
            Some(pointer) => heap
                .object(pointer)
                .and_then(|it| if it.is_string() { heap.string(it) } else { Some("".into()) }),
            None => Some(String::new()),
        };
        let place = |index| small_integer(word(index)?).map(|place| place.max(0) as u32);
        let name = text(HAS_FUNCTION_NAME, name)?;
        let inferred = if name.is_empty() { text(HAS_INFERRED_NAME, inferred)? } else { String::new() };
        Some(Self { name, inferred, start: place(places)?, end: place(places + 1)? })
    }

    /// `None` if the source does not bear the name out: one of the two has been freed, and its memory reused.
    pub fn qualified(&self, heap: Heap<'_>, script: &Script, source: Text, literal: u32) -> Option<String> {
        let module = &script.origin.module;
        // Node wraps a CommonJS file in a function.
        if literal == 0
            || (literal == 1 && self.start == 0 && self.end == source.length && self.name.is_empty())
        {
            return Some(format!("{module}.<module>"));
        }
        let read = |range| heap.units(source, range).map(|units| String::from_utf16_lossy(&units));
        let name_of = |scope: &Scope| read(scope.name.start..scope.name.end.min(scope.name.start + NEARBY));
        let mut scopes = script.outline.scopes_at(self.start);
        let (inner, class) = (scopes.next(), scopes.next().filter(|it| it.is_class));
        let outer = match (inner, class) {
            (Some(method), Some(class)) if !method.is_class => {
                format!("{}.{}", name_of(class)?, name_of(method)?)
            }
            (Some(scope), _) => name_of(scope)?,
            (None, _) => module.clone(),
        };

        let before = read(self.start.saturating_sub(NEARBY)..self.start)?;
        let is_near = |name: &str| !name.is_empty() && before.contains(name);
        let (name, assigned) = (self.name.trim_start_matches('.'), self.inferred.rsplit('.').next()?);
        if before.trim_end().ends_with("constructor") && inner.is_some_and(|it| it.is_class) {
            return Some(format!("{outer}.constructor"));
        }
        // V8 makes up those in angle brackets, such as for the fields of a class.
        if !name.is_empty() && !name.starts_with('<') {
            let word = name.rsplit(' ').next()?;
            // A class with no constructor of its own starts before its name.
            let is_ahead = || {
                read(self.start..source.length.min(self.start + NEARBY)).is_some_and(|it| it.contains(word))
            };
            return (is_near(word) || before.contains('\\') || is_ahead()).then(|| format!("{outer}.{name}"));
        }
        if is_near(assigned) {
            let mut parts = self.inferred.split('.').filter(|part| !part.is_empty());
            let has_class = self.inferred.starts_with(char::is_uppercase) && self.inferred.contains('.');
            return Some(if has_class && parts.all(is_near) {
                self.inferred.clone()
            } else {
                format!("{outer}.{assigned}")
            });
        }
        // Counted from the start of what it is in, its line survives most edits of the file.
        let (kind, line) =
            (if name.is_empty() { "anonymous" } else { "initializer" }, script.line_at(self.start));
        Some(match inner {
            Some(scope) => {
                format!("{outer}.<{kind}:+{}>", line.saturating_sub(script.line_at(scope.name.start)))
            }
            None => format!("{outer}.<{kind}:{line}>"),
        })
    }
}

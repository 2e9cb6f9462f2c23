//! The lines of a script, and its named classes and functions. Places are in characters.

use super::scopes::{self, Scope};

/// What stands for the two line ends beyond ASCII, and for any other such character.
const WIDE_LINE_END: u8 = 0x0c;
const WIDE_LETTER: u8 = 0xaa;
/// Bounds the memory that one script takes.
const MOST_LINES: usize = 1 << 20;

#[derive(PartialEq, Hash)]
pub struct Outline {
    line_starts: Box<[u32]>,
    /// In the order of their starts. Empty if the brackets did not match.
    scopes: Box<[Scope]>,
}

/// The byte that stands for a character of a wide source.
pub fn narrow(unit: u16) -> u8 {
    match unit {
        0x2028 | 0x2029 => WIDE_LINE_END,
        0x0c | 0xfeff => b' ',
        _ => unit.try_into().unwrap_or(WIDE_LETTER),
    }
}

impl Outline {
    pub fn of(source: &[u8], is_wide: bool) -> Self {
        let ends = memchr::memchr3_iter(b'\n', b'\r', if is_wide { WIDE_LINE_END } else { b'\n' }, source);
        let ends = ends.filter(|&at| !source[at..].starts_with(b"\r\n"));
        let line_starts = ends.take(MOST_LINES).map(|at| at as u32 + 1).collect();
        Self { line_starts, scopes: scopes::find(source).unwrap_or_default().into() }
    }

    pub fn line_at(&self, place: u32) -> Option<u32> {
        let before = self.line_starts.partition_point(|&start| start <= place);
        (before < MOST_LINES).then_some(before as u32 + 1)
    }

    /// Innermost first.
    pub fn scopes_at(&self, place: u32) -> impl Iterator<Item = &Scope> {
        let last = self.scopes[..self.scopes.partition_point(|it| it.body.start < place)].last();
        std::iter::successors(last, |scope| self.scopes.get(scope.parent? as usize))
            .skip_while(move |scope| scope.body.end <= place)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.line_starts) + size_of_val(&*self.scopes)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_place_has_the_named_scopes_around_it() {
        for (source, expected) in [
            ("class Cart { price@(a) {} }", "Cart"),
            ("class A extends mix(B, { c() {} }) { get d() { if (e) { @ } } }", "d A"),
            ("const Cart = class { #sum = (a) => { @ } }", "#sum Cart"),
            ("function a() { function b() {} } function c() { for await (d of e) { @ } }", "c"),
            ("exports.a = async function () { b({ c: d => { @ } }) }", "c a"),
            ("class A{static#b(){@}}", "#b A"),
            ("a = b ? c : function () { @ }", ""),
            ("a = b.map((c) => { @ })", ""),
            ("a = { class: 1, b: { @ } }", ""),
            ("function a() { b = '}' + \"\\\"}\" /* } */; // }\n @ }", "a"),
            ("function a() { `} ${ { b: `${c}}` } } \\${`; @ }", "a"),
            ("function a() { b = /[/}]\\/}/; if (c) /}/.test(d); return /'/; @ }", "a"),
            ("function a() { b = (c) / 2; { d++ / 2 } { e[0] / f.in / 2 } @ }", "a"),
            ("function a() { @ } }", ""),
        ] {
            let outline = Outline::of(source.as_bytes(), false);
            let scopes = outline.scopes_at(source.find('@').unwrap() as u32);
            let names =
                Vec::from_iter(scopes.map(|it| &source[it.name.start as usize..it.name.end as usize]));
            assert_eq!(names.join(" "), expected, "{source}");
        }
    }

    #[test]
    fn lines_end_as_the_language_says() {
        let source = Vec::from_iter("a\nb\r\nc\rd\u{2028}e\u{c}f".encode_utf16().map(narrow));
        let outline = Outline::of(&source, true);
        assert_eq!([0, 2, 5, 7, 9, 11].map(|place| outline.line_at(place).unwrap()), [1, 2, 3, 4, 5, 5]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_gives_scopes_that_hold_the_place(source in r#"(class |a|=>|[(){}/*`$'\\=:.\n]|a\(\)\{|\}){0,12}"#) {
            let outline = Outline::of(source.as_bytes(), false);
            for place in 0..source.len() as u32 {
                prop_assert!(outline.scopes_at(place).all(|scope| scope.body.contains(&place)));
            }
        }
    }
}

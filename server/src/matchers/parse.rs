//! Reads matchers at a bounded cost. PromQL's parser would take any expression, and give each regular expression
//! megabytes, so it sees only a plain list, and the regular expressions are compiled here.

use std::sync::LazyLock;

use promql_parser::label::{MatchOp, Matcher};
use promql_parser::parser::{self, Expr};
use regex::{Captures, Regex, RegexBuilder};

const MAX_BYTES: usize = 16 << 10;
const MAX_MATCHERS: usize = 100;

/// Shared evenly by the regular expressions of one list.
const COMPILED_BYTES: usize = 8 << 20;

/// To ignore case, a class is walked a code point at a time before anything is compiled.
const MAX_CASELESS_CLASSES: usize = 8;

static IGNORES_CASE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\(\?[a-zA-Z]*i").expect("it is valid"));
static BRACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\[pPx]\{|\\.|\{[0-9]+(,[0-9]*)?\}|\{").expect("it is valid"));

const NOT_A_LIST: &str = "only a list of matchers is allowed";

/// The braces may be left out.
pub fn parse(text: &str) -> Result<Vec<Matcher>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("they are longer than {MAX_BYTES} bytes"));
    }
    let text = text.trim();
    let list = match text.strip_prefix('{') {
        Some(rest) => rest.strip_suffix('}').ok_or("they begin with { and do not end with }")?,
        None => text,
    };
    let (plain, are_regexes) = without_regexes(list)?;
    // PromQL refuses a selector that matches everything unless it names a metric.
    let Expr::VectorSelector(selector) = parser::parse(&format!("m{{{plain}}}"))? else {
        return Err(NOT_A_LIST.to_owned());
    };
    let mut matchers = selector.matchers.matchers;
    if !selector.matchers.or_matchers.is_empty() || matchers.len() != are_regexes.len() {
        return Err(NOT_A_LIST.to_owned());
    }
    let regexes: Vec<&mut Matcher> = matchers
        .iter_mut()
        .zip(are_regexes)
        .filter_map(|(matcher, is_regex)| is_regex.then_some(matcher))
        .collect();
    if regexes.iter().map(|matcher| caseless_classes(&matcher.value)).sum::<usize>() > MAX_CASELESS_CLASSES {
        return Err(format!(
            "regular expressions that ignore case have at most {MAX_CASELESS_CLASSES} classes in all"
        ));
    }
    let share = COMPILED_BYTES / regexes.len().max(1);
    for matcher in regexes {
        let regex = compile(&matcher.value, share)
            .map_err(|why| format!("the regex for {:?} {why}", matcher.name))?;
        matcher.op = if matcher.op == MatchOp::Equal { MatchOp::Re(regex) } else { MatchOp::NotRe(regex) };
    }
    Ok(matchers)
}

/// The list with `=` for `=~` and `!=` for `!~`, and which of its matchers had those.
fn without_regexes(list: &str) -> Result<(String, Vec<bool>), String> {
    let (mut plain, mut are_regexes) = (String::new(), Vec::new());
    let (mut characters, mut quote) = (list.chars().peekable(), None);
    while let Some(character) = characters.next() {
        plain.push(character);
        match (quote, character) {
            (Some('"' | '\''), '\\') => plain.extend(characters.next()),
            (Some(open), _) => quote = Some(open).filter(|&open| open != character),
            (None, '"' | '\'' | '`') => quote = Some(character),
            (None, '=' | '!') => {
                let second = characters.next_if(|&next| next == '~' || (character, next) == ('!', '='));
                plain.push(if character == '!' && second.is_some() { '=' } else { ' ' });
                are_regexes.push(second == Some('~'));
            }
            (None, '{' | '}' | '#') => return Err(NOT_A_LIST.to_owned()),
            (None, _) => {}
        }
    }
    if are_regexes.len() > MAX_MATCHERS {
        return Err(format!("there are more than {MAX_MATCHERS} of them"));
    }
    Ok((plain, are_regexes))
}

fn caseless_classes(pattern: &str) -> usize {
    let classes = ["[", r"\p", r"\P"].iter().map(|start| pattern.matches(start).count());
    if IGNORES_CASE.is_match(pattern) { classes.sum() } else { 0 }
}

fn compile(pattern: &str, max_bytes: usize) -> Result<Regex, &'static str> {
    // To Go, and so to Prometheus, a brace that begins no repetition is a brace.
    let pattern = BRACE.replace_all(pattern, |found: &Captures<'_>| match &found[0] {
        "{" => r"\{".to_owned(),
        other => other.to_owned(),
    });
    let build = |pattern: &str| {
        // As in Prometheus 3, `.` takes a newline too.
        RegexBuilder::new(pattern)
            .dot_matches_new_line(true)
            .size_limit(max_bytes)
            .dfa_size_limit(max_bytes / 4)
            .build()
    };
    // Alone first, or `a)|(b` would pass and escape the anchors.
    let compiled = build(&pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
    compiled.map_err(|error| match error {
        regex::Error::CompiledTooBig(_) => r"is too complex: repeat less, or write [a-z0-9_] for \w",
        _ => "is not valid",
    })
}

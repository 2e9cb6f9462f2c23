//! Finds the named classes and functions in a source, since V8 does not keep which class a method is of.
//!
//! It follows only brackets and the few tokens before them, and gives up on a source where those do not match.

use std::ops::Range;

const MOST_DEPTH: usize = 4096;
const MOST_SCOPES: usize = 1 << 17;

#[derive(PartialEq, Hash)]
pub struct Scope {
    pub body: Range<u32>,
    pub name: Range<u32>,
    pub is_class: bool,
    pub parent: Option<u32>,
}

/// In the order of their starts. `source` has a byte for each character.
pub fn find(source: &[u8]) -> Option<Vec<Scope>> {
    Scanner { source, ..Scanner::default() }.run()
}

type Name = Option<(u32, u32)>;

#[derive(Clone, Copy, Default)]
enum Token {
    /// After `{` or `,`, a word may be a property's key.
    #[default]
    Separator,
    Operator,
    Dot,
    Value,
    Word {
        name: Name,
        may_be_key: bool,
        is_property: bool,
    },
    /// Such as `if`, whose parentheses a statement follows.
    Control,
    /// Parameters, or their arrow: a `{` would start the function of this name.
    Head {
        name: Name,
        ends_value: bool,
    },
}

enum Open {
    Parenthesis(Token),
    Brace(Option<u32>),
    Substitution,
}

#[derive(Default)]
struct Scanner<'a> {
    source: &'a [u8],
    at: usize,
    last: Token,
    /// The variable or property to which a function that starts here is given.
    assigned: Name,
    /// A class whose body is still to come, and at which depth.
    class: Option<(usize, Name)>,
    follows_class: bool,
    open: Vec<Open>,
    scopes: Vec<Scope>,
    innermost: Option<u32>,
}

impl Scanner<'_> {
    fn run(mut self) -> Option<Vec<Scope>> {
        while let Some(&byte) = self.source.get(self.at) {
            let rest = &self.source[self.at..];
            self.at += 1;
            match rest {
                [..=b' ' | 0xa0, ..] => {}
                [b'/', b'/', ..] | [b'#', b'!', ..] => {
                    self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
                }
                [b'/', b'*', comment @ ..] => self.at += 3 + memchr::memmem::find(comment, b"*/")?,
                _ if is_letter(byte) || byte == b'#' => self.last = self.word(),
                _ => self.last = self.punctuation(rest)?,
            }
            (self.open.len() <= MOST_DEPTH && self.scopes.len() <= MOST_SCOPES).then_some(())?;
        }
        self.open.is_empty().then_some(self.scopes)
    }

    fn word(&mut self) -> Token {
        let start = self.at - 1;
        while self.source.get(self.at).is_some_and(|&byte| is_letter(byte)) {
            self.at += 1;
        }
        let (word, name) = (&self.source[start..self.at], Some((start as u32, self.at as u32)));
        if std::mem::take(&mut self.follows_class) && word != b"extends" {
            self.class = Some((self.open.len(), name));
        }
        let (may_be_key, is_property) =
            (matches!(self.last, Token::Separator), matches!(self.last, Token::Dot));
        match word {
            _ if is_property => Token::Word { name, may_be_key, is_property },
            b"await" if matches!(self.last, Token::Control) => Token::Control,
            b"if" | b"for" | b"while" | b"switch" | b"catch" | b"with" => Token::Control,
            b"function" | b"async" => Token::Operator,
            b"class" => {
                (self.class, self.follows_class) = (Some((self.open.len(), self.assigned.take())), true);
                Token::Operator
            }
            // These can also name a method, which then gives no name to what it holds.
            b"return" | b"typeof" | b"case" | b"in" | b"of" | b"void" | b"throw" | b"else" | b"do"
            | b"yield" | b"await" | b"instanceof" | b"new" | b"default" => {
                self.assigned = None;
                Token::Operator
            }
            _ => Token::Word { name, may_be_key, is_property },
        }
    }

    fn punctuation(&mut self, rest: &[u8]) -> Option<Token> {
        let assigned = self.assigned.take();
        if std::mem::take(&mut self.follows_class) && rest[0] != b'{' {
            self.class = None;
        }
        Some(match (rest, self.last) {
            ([b'(', ..], last) => {
                self.open.push(Open::Parenthesis(match last {
                    Token::Control => Token::Operator,
                    Token::Word { name, is_property: false, .. } => Token::Head { name, ends_value: true },
                    Token::Operator => Token::Head { name: assigned, ends_value: true },
                    _ => Token::Value,
                }));
                Token::Operator
            }
            ([b')', ..], _) => match self.open.pop()? {
                Open::Parenthesis(token) => token,
                _ => return None,
            },
            ([b'{', ..], _) => self.open_brace(),
            ([b'}', ..], _) => match self.open.pop()? {
                Open::Parenthesis(_) => return None,
                Open::Substitution => self.template()?,
                Open::Brace(scope) => {
                    if let Some(scope) = scope.map(|index| &mut self.scopes[index as usize]) {
                        (scope.body.end, self.innermost) = (self.at as u32, scope.parent);
                    }
                    Token::Operator
                }
            },
            ([b'=', b'>', ..], last) => {
                self.at += 1;
                let name = if let Token::Head { name, .. } = last { name } else { assigned };
                Token::Head { name, ends_value: false }
            }
            ([b'=', ..], Token::Word { name, .. })
            | ([b':', ..], Token::Word { name, may_be_key: true, .. }) => {
                self.assigned = name;
                Token::Operator
            }
            ([quote @ (b'"' | b'\''), ..], _) => {
                self.skip_past(|rest| rest[0] == *quote)?;
                Token::Value
            }
            ([b'`', ..], _) => self.template()?,
            ([b'/', ..], Token::Value | Token::Word { .. } | Token::Head { ends_value: true, .. }) => {
                Token::Operator
            }
            ([b'/', ..], _) => self.regular_expression(),
            ([b'+', b'+', ..] | [b'-', b'-', ..], _) => {
                self.at += 1;
                Token::Value
            }
            ([b']', ..], _) => Token::Value,
            ([b'.', b'.', b'.', ..], _) => {
                self.at += 2;
                Token::Operator
            }
            ([b'.', ..], _) => Token::Dot,
            ([b',', ..], _) => Token::Separator,
            _ => Token::Operator,
        })
    }

    fn open_brace(&mut self) -> Token {
        let class = self.class.take_if(|&mut (depth, _)| depth == self.open.len());
        let name = match (class, self.last) {
            (Some((_, name)), _) | (None, Token::Head { name, .. }) => name,
            _ => None,
        };
        let scope = name.map(|(start, end)| {
            let parent = self.innermost.replace(self.scopes.len() as u32);
            let body = self.at as u32 - 1..u32::MAX;
            self.scopes.push(Scope { body, name: start..end, is_class: class.is_some(), parent });
            self.scopes.len() as u32 - 1
        });
        self.open.push(Open::Brace(scope));
        Token::Separator
    }

    /// Goes to its end, or into its next substitution.
    fn template(&mut self) -> Option<Token> {
        if self.skip_past(|rest| rest[0] == b'`' || rest.starts_with(b"${"))? == b'`' {
            return Some(Token::Value);
        }
        self.at += 1;
        self.open.push(Open::Substitution);
        Some(Token::Operator)
    }

    /// A guess that was wrong takes the rest of the line, and most likely leaves a bracket unmatched.
    fn regular_expression(&mut self) -> Token {
        let mut is_in_class = false;
        self.skip_past(|rest| {
            is_in_class = rest[0] == b'[' || (is_in_class && rest[0] != b']');
            rest[0] == b'\n' || (rest[0] == b'/' && !is_in_class)
        });
        Token::Value
    }

    /// Passes over escaped characters. Returns the last one that it took.
    fn skip_past(&mut self, mut is_end: impl FnMut(&[u8]) -> bool) -> Option<u8> {
        loop {
            let rest = self.source.get(self.at..).filter(|rest| !rest.is_empty())?;
            self.at += if rest[0] == b'\\' { 2 } else { 1 };
            if rest[0] != b'\\' && is_end(rest) {
                return Some(rest[0]);
            }
        }
    }
}

fn is_letter(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0xa1..)
}

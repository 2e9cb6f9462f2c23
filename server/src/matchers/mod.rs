//! Prometheus label matchers: `{version="1.4",host=~"web-.*"}`.

mod parse;

use std::fmt;
use std::str::FromStr;

use promql_parser::label::{MatchOp, Matcher};

#[derive(Clone, Debug, Default)]
pub struct Matchers {
    matchers: Vec<Matcher>,
    /// Whether a matcher lets through the series that lack its label.
    is_lenient: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("bad label matchers: {0}; write them as {{version=\"1.4\",host=~\"web-.*\"}}")]
pub struct MatchersError(String);

impl Matchers {
    /// A label that a series lacks has the empty value, as in Prometheus.
    pub fn select<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.matchers.iter().all(|matcher| match label(&matcher.name) {
            None if self.is_lenient => true,
            value => matcher.is_match(value.unwrap_or_default()),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.matchers.is_empty()
    }

    /// Whether some matcher is about this label.
    pub fn names(&self, label: &str) -> bool {
        self.matchers.iter().any(|matcher| matcher.name == label)
    }

    /// The value that a matcher asks `name` to be equal to.
    pub fn equal_value(&self, name: &str) -> Option<&str> {
        let equal = self.matchers.iter().find(|matcher| matcher.name == name && matcher.op == MatchOp::Equal);
        equal.map(|matcher| matcher.value.as_str())
    }

    pub fn and(mut self, other: Self) -> Self {
        self.matchers.extend(other.matchers);
        self
    }

    pub fn and_equal(mut self, name: &str, value: &str) -> Self {
        self.matchers.push(Matcher::new(MatchOp::Equal, name, value));
        self
    }

    pub fn and_not_equal(mut self, name: &str, value: &str) -> Self {
        self.matchers.push(Matcher::new(MatchOp::NotEqual, name, value));
        self
    }

    /// Only the series that have this label.
    pub fn and_present(self, name: &str) -> Self {
        self.and_not_equal(name, "")
    }

    /// The matchers whose label's name passes `test`, and the others.
    pub fn partition(&self, test: impl Fn(&str) -> bool) -> (Self, Self) {
        let (passed, others) = self.matchers.iter().cloned().partition(|matcher| test(&matcher.name));
        (Self { matchers: passed, ..*self }, Self { matchers: others, ..*self })
    }

    pub fn lenient(&self) -> Self {
        Self { is_lenient: true, ..self.clone() }
    }
}

/// Text that parses to the same matchers.
impl fmt::Display for Matchers {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let spelled = self.matchers.iter().map(|Matcher { name, op, value }| {
            let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            format!("{}{op}{}", if is_plain { name.clone() } else { quoted(name) }, quoted(value))
        });
        write!(formatter, "{{{}}}", spelled.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Matchers {
    type Err = MatchersError;

    fn from_str(text: &str) -> Result<Self, MatchersError> {
        Ok(Self { matchers: parse::parse(text).map_err(MatchersError)?, is_lenient: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(matchers: &str) -> bool {
        let labels = [("host", "web-12"), ("otel.scope", "a\"b\\c"), ("市", "東京\n")];
        matchers.parse::<Matchers>().unwrap().select(|name| labels.iter().find(|l| l.0 == name).map(|l| l.1))
    }

    #[test]
    fn matchers_mean_what_they_do_in_prometheus() {
        for matchers in ["", "{}", r#"host="web-12""#, r#"{host=~"web-\\d+",zone=""}"#, r#"{zone!="a"}"#] {
            assert!(selects(matchers), "{matchers}");
        }
        assert!(selects(r#"{"otel.scope"="a\"b\\c", "市"="東京\n"}"#));
        assert!(selects(r#"{"市"=~".*"}"#));
        for matchers in [r#"{host=~"web"}"#, r#"{host!~"web-.*"}"#, r#"{zone=~".+"}"#] {
            assert!(!selects(matchers), "{matchers}");
        }
    }

    #[test]
    fn matchers_are_written_as_they_are_read() {
        let text = r#"{host=~"web-\\d+",zone!="","otel.scope"="a\"b\\c","市"!~"東京\n\u0001"}"#;
        assert_eq!(text.parse::<Matchers>().unwrap().to_string(), text);
    }

    #[test]
    fn an_operator_or_a_brace_in_a_value_is_text() {
        assert!(selects(
            r#"{zone!="=~'}#", host!~'\'=~{a}', host =~ "\\p{L}{3}-\\d{1,}", a!=`"`, host!~"web\\{12}",}"#
        ));
        assert!(!selects(r#"{host="web-.*", zone=~""}"#));
    }

    #[test]
    fn costly_matchers_are_refused_and_long_real_ones_are_not() {
        let hosts = Vec::from_iter((0..1500).map(|host| format!("web-{host}"))).join("|");
        assert!(selects(&format!(
            r#"host=~"(?i){hosts}", pod!~"\\w+-\\w{{10}}-\\w{{5}}", zone!~"(?i)eu-[a-z]+""#
        )));
        for (text, words) in [
            (r#"a=~"\\w{1000}""#.to_owned(), "too complex"),
            (r#"a=~"\\w{40}","#.repeat(100), "too complex"),
            (format!(r#"a=~"(?i){}""#, r"[\\s\\S]".repeat(1000)), "ignore case"),
            (r#"a="","#.repeat(101), "more than 100"),
            (format!("}}+{}1{}+m{{", "(".repeat(8000), ")".repeat(8000)), "only a list"),
            ("a".repeat(20_000), "longer than"),
        ] {
            let refusal = text.parse::<Matchers>().unwrap_err().to_string();
            assert!(refusal.contains(words), "{refusal}");
        }
    }

    #[test]
    fn other_promql_is_refused() {
        for text in [
            "{host}",
            "{host=web}",
            r#"{a="1"}[5m]"#,
            r#"{a="1"} + 1"#,
            r#"{a=~"("}"#,
            r#"{a=~"a)|(b"}"#,
            r#"{a="1" or b="2"}"#,
        ] {
            assert!(text.parse::<Matchers>().is_err(), "{text}");
        }
    }
}

//! The file that `--rules` names.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use xxhash_rust::xxh3::xxh3_64;

use crate::clock::MINUTE;
use crate::matchers::Matchers;
use crate::store::FINEST_STEP;
use crate::time_text::parse_seconds;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    #[serde(rename = "interval", default = "default_interval", deserialize_with = "seconds")]
    pub(super) interval_seconds: i64,
    #[serde(rename = "function", default)]
    pub(super) functions: Vec<FunctionRule>,
    #[serde(rename = "deployment", default)]
    pub(super) deployments: Vec<DeploymentRule>,
    /// Of the file. Servers whose files are the same share one evaluation.
    #[serde(skip)]
    pub(super) hash: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FunctionRule {
    pub name: String,
    /// `None` for every service.
    pub service: Option<String>,
    #[serde(rename = "match", default, deserialize_with = "matchers")]
    pub matchers: Matchers,
    #[serde(deserialize_with = "whole_name")]
    pub function: Regex,
    #[serde(rename = "window", default = "default_window", deserialize_with = "seconds")]
    pub window_seconds: i64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct DeploymentRule {
    pub name: String,
    /// `None` for every service.
    pub service: Option<String>,
    #[serde(rename = "match", default, deserialize_with = "matchers")]
    pub matchers: Matchers,
}

impl Rules {
    pub fn load(path: &Path) -> Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read the rules in {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("the rules in {} are not valid", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        let rules: Self = toml::from_str(text.trim_start_matches('\u{feff}'))?;
        let mut names = BTreeSet::new();
        for name in rules
            .functions
            .iter()
            .map(|rule| &rule.name)
            .chain(rules.deployments.iter().map(|rule| &rule.name))
        {
            if !names.insert(name) {
                bail!("two rules are named {name:?}");
            }
        }
        if let Some(rule) = rules.functions.iter().find(|rule| rule.window_seconds < FINEST_STEP) {
            bail!("the window of {:?} is shorter than {FINEST_STEP}s", rule.name);
        }
        Ok(Self { hash: format!("{:016x}", xxh3_64(text.as_bytes())), ..rules })
    }
}

const fn default_interval() -> i64 {
    MINUTE
}

const fn default_window() -> i64 {
    5 * MINUTE
}

fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<i64, D::Error> {
    let seconds = parse_seconds(&String::deserialize(input)?).map_err(D::Error::custom)?;
    if seconds > 0 { Ok(seconds) } else { Err(D::Error::custom("a duration is at least 1s")) }
}

fn matchers<'de, D: Deserializer<'de>>(input: D) -> Result<Matchers, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}

/// Anchored, as in Prometheus.
fn whole_name<'de, D: Deserializer<'de>>(input: D) -> Result<Regex, D::Error> {
    let pattern = String::deserialize(input)?;
    Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_loads_however_it_is_saved() {
        let example = include_str!("../../../deploy/prometheus/flamekeep-rules.toml");
        let rules = Rules::parse(&format!("\u{feff}{}", example.replace('\n', "\r\n"))).unwrap();
        assert!(rules.functions[0].function.is_match("runtime.mallocgc"));
        assert!(!rules.functions[0].function.is_match("freeze"));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("[[function]]\nname = 'a'\nfunktion = 'x'", "line 3"),
            ("[[function]]\nname = 'a'\nfunction = '('", "unclosed group"),
            ("[[function]]\nname = 'a'\nfunction = 'x'\nwindow = '1s'", "shorter than 10s"),
            ("[[deployment]]\nname = 'a'\nmatch = 'host'", "bad label matchers"),
            ("[[deployment]]\nname = 'a'\n[[deployment]]\nname = 'a'", "two rules"),
            ("interval = '0s'", "line 1"),
        ] {
            let message = Rules::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}

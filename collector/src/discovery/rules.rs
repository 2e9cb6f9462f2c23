//! The operator's rules to rename, label and ignore. The first that matches a process decides.
//!
//! ```toml
//! [[rule]]
//! match = { service = "shop-(.*)" }
//! service = "$1"
//! labels = { team = "shop" }
//! ```

use std::path::Path;

use anyhow::{Context, Result, ensure};
use flamekeep_profile::Labels;
use regex::Regex;
use serde::Deserialize;

use super::{Facts, check_label, check_service};

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    #[serde(default, rename = "rule")]
    rules: Vec<Rule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(rename = "match")]
    conditions: Conditions,
    service: Option<String>,
    pub labels: Labels,
    ignore: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Conditions {
    service: Option<Pattern>,
    cgroup: Option<Pattern>,
    executable: Option<Pattern>,
}

/// Matches a whole text, as Prometheus's do.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).and_then(|_| Regex::new(&format!("^(?s:{text})$"))).map(Self)
    }
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("{} is not valid", path.display()))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let parsed: Self = toml::from_str(text)?;
        for (rule, number) in parsed.rules.iter().zip(1..) {
            let names = rule.service.is_some() || !rule.labels.is_empty();
            ensure!(
                !(rule.ignore && names),
                "rule {number} ignores processes, so it cannot also name or label them"
            );
            rule.check_names().with_context(|| format!("rule {number}"))?;
        }
        Ok(parsed)
    }

    /// Whether the process is ignored whatever its service is called.
    pub fn surely_ignore(&self, facts: &Facts) -> bool {
        let candidates = self.rules.iter().filter(|rule| rule.conditions.hold_for(facts));
        candidates.take_while(|rule| rule.ignore).any(|rule| rule.conditions.service.is_none())
    }

    pub(super) fn first_match(&self, facts: &Facts, service: &str) -> Option<&Rule> {
        self.rules
            .iter()
            .find(|rule| rule.conditions.hold_for(facts) && allows(&rule.conditions.service, service))
    }
}

impl Rule {
    fn check_names(&self) -> Result<()> {
        self.labels.iter().try_for_each(|(name, value)| check_label(name, value))?;
        let Some(service) = self.service.as_ref().filter(|name| !name.is_empty()) else { return Ok(()) };
        // As `Regex::replace` reads them. It puts nothing in place of a group that does not exist.
        let references = Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)")?;
        for reference in references.captures_iter(service) {
            let Some(group) = reference.get(1).or(reference.get(2)).map(|it| it.as_str()) else { continue };
            let has_group = |Pattern(pattern): &Pattern| {
                let mut groups = pattern.capture_names().enumerate();
                groups.any(|(number, name)| name == Some(group) || group.parse() == Ok(number))
            };
            ensure!(
                self.conditions.service.as_ref().is_some_and(has_group),
                "{} needs a `match.service` that has the group {group}",
                &reference[0]
            );
        }
        check_service(service)
    }

    /// `None` where the rule ignores the process.
    pub fn rename(&self, service: String) -> Option<String> {
        let renamed = match (&self.service, &self.conditions.service) {
            _ if self.ignore => return None,
            (Some(name), Some(Pattern(pattern))) => pattern.replace(&service, name).into_owned(),
            (name, _) => name.clone().unwrap_or_default(),
        };
        Some(if renamed.is_empty() { service } else { renamed })
    }
}

impl Conditions {
    fn hold_for(&self, facts: &Facts) -> bool {
        allows(&self.executable, &facts.executable.to_string_lossy())
            && (self.cgroup.is_none() || facts.cgroups.0.iter().any(|path| allows(&self.cgroup, path)))
    }
}

fn allows(pattern: &Option<Pattern>, text: &str) -> bool {
    pattern.as_ref().is_none_or(|Pattern(pattern)| pattern.is_match(text))
}

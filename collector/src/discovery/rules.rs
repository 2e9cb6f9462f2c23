//! The operator's rules to rename, label, scrape and ignore. The first that matches a process decides.
//!
//! ```toml
//! [[rule]]
//! match = { service = "shop-(.*)" }
//! service = "$1"
//! labels = { team = "shop" }
//! ```

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use flamekeep_profile::Labels;
use regex::{Captures, Regex};
use serde::Deserialize;

use super::{Container, Facts, PortSettings, ProfileKind, UrlSettings, check_label, check_service};

/// In a new name: `$$`, or a group as `${name}` or `$name`.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)").expect("it is valid"));

/// A process, apart from its service.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub facts: &'a Facts,
    pub container: Option<&'a Container>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    #[serde(default, rename = "rule")]
    rules: Vec<Rule>,
    #[serde(default, rename = "scrape")]
    urls: Vec<UrlSettings>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Rule {
    #[serde(rename = "match")]
    conditions: Conditions,
    service: Option<String>,
    pub labels: Labels,
    ignore: bool,
    scrape_port: Option<NonZeroU16>,
    scrape_path: Option<String>,
    scrape_profiles: Option<BTreeSet<ProfileKind>>,
    scrape_tls_name: Option<String>,
    scrape_token_file: Option<PathBuf>,
    scrape_ca_file: Option<PathBuf>,
    /// From 1.
    #[serde(skip)]
    number: usize,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Conditions {
    service: Option<Pattern>,
    cgroup: Option<Pattern>,
    executable: Option<Pattern>,
    namespace: Option<Pattern>,
    pod: Option<Pattern>,
    container: Option<Pattern>,
    image: Option<Pattern>,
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
        let mut parsed: Self = toml::from_str(text)?;
        for (rule, number) in parsed.rules.iter_mut().zip(1..) {
            rule.number = number;
            let names = rule.service.is_some() || !rule.labels.is_empty();
            ensure!(
                !(rule.ignore && names),
                "rule {number} ignores processes, so it cannot also name or label them"
            );
            rule.check_names().and(rule.check_scraping()).with_context(|| format!("rule {number}"))?;
        }
        Ok(parsed)
    }

    pub fn urls(&self) -> &[UrlSettings] {
        &self.urls
    }

    /// Each with the number of its rule.
    pub fn ports(&self) -> impl Iterator<Item = (usize, PortSettings)> {
        self.rules.iter().filter_map(|rule| {
            let settings = PortSettings {
                port: rule.scrape_port?,
                path: rule.scrape_path.clone(),
                profiles: rule.scrape_profiles.clone(),
                tls_name: rule.scrape_tls_name.clone(),
                token_file: rule.scrape_token_file.clone(),
                ca_file: rule.scrape_ca_file.clone(),
            };
            Some((rule.number, settings))
        })
    }

    /// Whether the process is ignored whatever its service is called.
    pub(super) fn surely_ignore(&self, subject: Subject<'_>) -> bool {
        let candidates = self.rules.iter().filter(|rule| rule.conditions.hold_for(subject));
        candidates.take_while(|rule| rule.ignore).any(|rule| rule.conditions.service.is_none())
    }

    pub(super) fn first_match(&self, subject: Subject<'_>, service: &str) -> Option<&Rule> {
        self.rules.iter().find(|Rule { conditions, .. }| {
            conditions.hold_for(subject)
                && conditions.service.as_ref().is_none_or(|it| it.0.is_match(service))
        })
    }
}

impl Rule {
    pub fn scrape_number(&self) -> Option<usize> {
        self.scrape_port.map(|_| self.number)
    }

    fn check_scraping(&self) -> Result<()> {
        let [has_token, has_tls] = [self.scrape_token_file.is_some(), self.scrape_tls_name.is_some()];
        let has_more =
            self.scrape_path.is_some() || self.scrape_profiles.is_some() || self.scrape_ca_file.is_some();
        ensure!(self.scrape_port.is_some() || !(has_token || has_tls || has_more), "it needs a scrape_port");
        ensure!(self.scrape_port.is_none() || !self.ignore, "it cannot scrape the processes that it ignores");
        ensure!(
            !has_token || has_tls || self.conditions.cgroup.is_some() || self.conditions.namespace.is_some(),
            "any process can take a name, and would get the token: match `cgroup` or `namespace`, or set scrape_tls_name"
        );
        Ok(())
    }

    fn check_names(&self) -> Result<()> {
        self.labels.iter().try_for_each(|(name, value)| check_label(name, value))?;
        let Some(service) = self.service.as_ref().filter(|name| !name.is_empty()) else { return Ok(()) };
        let of_service = self.conditions.service.as_ref().map(|Pattern(pattern)| pattern);
        for reference in REFERENCE.captures_iter(service) {
            let Some(group) = group_in(&reference) else { continue };
            if let Ok(number) = group.parse::<usize>() {
                ensure!(
                    of_service.is_some_and(|pattern| number < pattern.captures_len()),
                    "{} needs a `match.service` that has the group {group}",
                    &reference[0]
                );
                continue;
            }
            let patterns = self.conditions.others().map(|(pattern, _)| pattern).chain(of_service);
            let count = patterns.flat_map(Regex::capture_names).filter(|&name| name == Some(group)).count();
            ensure!(count == 1, "{} needs one pattern in `match` that has the group {group}", &reference[0]);
        }
        check_service(service)
    }

    /// `None` where the rule ignores the process.
    pub fn rename(&self, subject: Subject<'_>, service: String) -> Option<String> {
        if self.ignore {
            return None;
        }
        let renamed =
            REFERENCE.replace_all(self.service.as_deref().unwrap_or_default(), |it: &Captures<'_>| {
                let Some(group) = group_in(it) else { return "$".to_owned() };
                self.conditions.captured(group, subject, &service).unwrap_or_default()
            });
        Some(if renamed.is_empty() { service } else { renamed.into_owned() })
    }
}

/// What a pattern is tried on. A process has several cgroups, and no pod outside Kubernetes.
type Texts = for<'a> fn(Subject<'a>) -> Vec<Cow<'a, str>>;

impl Conditions {
    /// All but `service`.
    fn others(&self) -> impl Iterator<Item = (&Regex, Texts)> {
        fn text(value: Option<&String>) -> Vec<Cow<'_, str>> {
            value.into_iter().map(Cow::from).collect()
        }
        let all: [(_, Texts); 6] = [
            (&self.executable, |it| vec![it.facts.executable.to_string_lossy()]),
            (&self.cgroup, |it| it.facts.cgroups.0.iter().map(Cow::from).collect()),
            (&self.namespace, |it| text(it.container.and_then(|it| it.namespace.as_ref()))),
            (&self.pod, |it| text(it.container.and_then(|it| it.pod.as_ref()))),
            (&self.container, |it| text(it.container.and_then(|it| it.name.as_ref()))),
            (&self.image, |it| text(it.container.and_then(|it| it.image.as_ref()))),
        ];
        all.into_iter().filter_map(|(pattern, texts)| Some((&pattern.as_ref()?.0, texts)))
    }

    fn hold_for(&self, subject: Subject<'_>) -> bool {
        self.others().all(|(pattern, texts)| texts(subject).iter().any(|text| pattern.is_match(text)))
    }

    /// A number is a group of `service`. A name may be in any pattern.
    fn captured(&self, group: &str, subject: Subject<'_>, service: &str) -> Option<String> {
        let in_service = self.service.as_ref().and_then(|Pattern(pattern)| pattern.captures(service));
        if let Ok(number) = group.parse() {
            return Some(in_service?.get(number)?.as_str().to_owned());
        }
        let named = |captures: Option<Captures<'_>>| Some(captures?.name(group)?.as_str().to_owned());
        named(in_service).or_else(|| {
            self.others()
                .find_map(|(pattern, texts)| texts(subject).iter().find_map(|it| named(pattern.captures(it))))
        })
    }
}

fn group_in<'a>(reference: &Captures<'a>) -> Option<&'a str> {
    reference.get(1).or(reference.get(2)).map(|group| group.as_str())
}

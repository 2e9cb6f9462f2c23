//! All that is to be scraped, checked before the collector starts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use flamekeep_http_client::{origin, without_password};
use flamekeep_profile::INSTANCE_LABELS;

use super::endpoint::{Endpoint, Token};
use crate::discovery::{Identity, Naming, ProfileKind, Rules, UrlSettings, check_label, check_service};

/// The flags that begin with `--scrape`.
#[derive(Default)]
pub struct ScrapeOptions {
    pub urls: Vec<String>,
    pub profiles: Vec<ProfileKind>,
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Plan {
    pub(super) urls: Vec<UrlPlan>,
    /// By the number of the rule.
    pub(super) ports: BTreeMap<usize, Arc<Endpoint>>,
}

pub(super) struct UrlPlan {
    pub endpoint: Arc<Endpoint>,
    /// For as long as no process is known to serve it.
    pub identity: Arc<Identity>,
    /// `None` for a flag's.
    pub table: Option<UrlSettings>,
}

impl Plan {
    pub fn new(options: &ScrapeOptions, rules: &Rules, naming: &Naming) -> Result<Self> {
        let token = options.token.clone().filter(|token| !token.trim().is_empty());
        let origins: BTreeSet<String> = options.urls.iter().filter_map(|url| origin(url.trim())).collect();
        ensure!(
            token.is_none() || origins.len() <= 1,
            "--scrape-token would go to {} servers. Give each a [[scrape]] table in --config, with its own token_file",
            origins.len()
        );
        ensure!(
            !options.urls.is_empty()
                || (token.is_none() && options.ca_file.is_none() && options.profiles.is_empty()),
            "--scrape-token, --scrape-ca-file and --scrape-profiles are only for --scrape. What --config names has its own"
        );
        let mut plan = Self::default();
        for url in &options.urls {
            let service = naming.service.clone().or(naming.command.clone());
            let settings = UrlSettings {
                url: url.clone(),
                service: service.context("--scrape needs --service, or a command")?,
                profiles: (!options.profiles.is_empty()).then(|| options.profiles.iter().copied().collect()),
                // It may be meant for another of the URLs.
                ca_file: options.ca_file.clone().filter(|_| url.starts_with("https:") || origins.len() == 1),
                labels: naming.labels.clone(),
                token_file: None,
            };
            plan.add(&settings, token.clone().map(Token::Given), naming, None)?;
        }
        for table in rules.urls() {
            plan.add(table, None, naming, Some(table.clone()))?;
        }
        for (number, settings) in rules.ports() {
            let endpoint =
                Endpoint::of_port(&settings).with_context(|| format!("rule {number} cannot scrape"))?;
            plan.ports.insert(number, endpoint.into());
        }
        Ok(plan)
    }

    /// Its URLs, for the list of collectors.
    pub fn describe(&self) -> String {
        let first = self.urls.first().map(|url| url.endpoint.describe()).unwrap_or_default();
        match self.urls.len() {
            0 | 1 => format!("{first:.200}"),
            count => format!("{first:.200} and {} more", count - 1),
        }
    }

    pub fn has_urls(&self) -> bool {
        !self.urls.is_empty()
    }

    pub fn has_ports(&self) -> bool {
        !self.ports.is_empty()
    }

    fn add(
        &mut self,
        settings: &UrlSettings,
        token: Option<Token>,
        naming: &Naming,
        table: Option<UrlSettings>,
    ) -> Result<()> {
        let checked = || {
            check_service(&settings.service)?;
            settings.labels.iter().try_for_each(|(name, value)| check_label(name, value))?;
            let endpoint = Endpoint::of_url(settings, token)?;
            ensure!(!self.urls.iter().any(|it| it.endpoint.overlaps(&endpoint)), "it is given twice");
            Ok(endpoint)
        };
        let endpoint =
            checked().with_context(|| format!("cannot scrape {:?}", without_password(&settings.url)))?;
        let mut labels = naming.defaults.clone();
        labels.extend(naming.labels.clone());
        // With our host's name, its CPU time would be added to that from the collector of its real host.
        if !endpoint.is_loopback() {
            labels.retain(|name, _| !INSTANCE_LABELS.contains(&name.as_str()));
        }
        labels.extend(settings.labels.clone());
        let identity = Identity { service: settings.service.clone(), labels, ..Identity::default() };
        self.urls.push(UrlPlan { endpoint: endpoint.into(), identity: identity.into(), table });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use flamekeep_profile::Labels;

    use super::*;

    #[test]
    fn only_a_target_on_this_host_is_labelled_as_running_here() {
        let label = |name: &str, value: &str| (name.to_owned(), value.to_owned());
        let labels = Labels::from([label("pod", "ours"), label("region", "eu")]);
        let naming = Naming { defaults: [label("host", "here")].into(), labels, ..Naming::default() };
        let mut plan = Plan::default();
        for url in ["http://localhost:1", "http://shop.invalid:1"] {
            let settings = UrlSettings { url: url.into(), service: "shop".into(), ..UrlSettings::default() };
            plan.add(&settings, None, &naming, None).unwrap();
        }
        let names = |at: usize| Vec::from_iter(plan.urls[at].identity.labels.keys());
        assert_eq!(names(0), ["host", "pod", "region"]);
        assert_eq!(names(1), ["region"]);
    }
}

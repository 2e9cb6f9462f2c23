//! Refuses a service or a type that the server does not have, and suggests near names.
//!
//! The API answers such a selection as it does any empty one, which a script would take for success.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use flamekeep_profile::ProfileType;
use flamekeep_profile::display::printable;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::{Client, Query};
use super::empty;
use super::selection::Selection;
use crate::store::Service;

const MOST_SUGGESTED: usize = 3;
/// By Jaro-Winkler, from 0 to 1. One wrong letter in three is still above it.
const LEAST_SIMILARITY: f64 = 0.75;

/// The services that the token may see.
#[derive(Deserialize)]
pub struct Services {
    pub services: Vec<Service>,
}

pub fn check_service(client: &Client, service: &str) -> Result<()> {
    find(client, service).map(drop)
}

pub fn check_selection(client: &Client, service: &str, selection: &Selection) -> Result<()> {
    let type_name = selection.type_name().unwrap_or(ProfileType::CPU_NAME);
    let Some(listed) = find(client, service)? else {
        let query = Query::default().with("service", service).with("type", type_name);
        if has_labels(client, &query)? {
            return Ok(());
        }
        // No list has its types, but an empty answer names them.
        return empty::check_totals(&client.get("top", &query)?.into_json()?);
    };
    check_type(&format!("the service {service:?} has no type"), type_name, &[listed])
}

/// For a command that is about every service unless it is given one.
pub fn check_selection_or_fleet(client: &Client, service: Option<&str>, selection: &Selection) -> Result<()> {
    match (service.filter(|name| !name.is_empty()), selection.type_name()) {
        (Some(service), _) => check_selection(client, service, selection),
        (None, Some(type_name)) => check_type("no service has the type", type_name, &list(client)?),
        (None, None) => Ok(()),
    }
}

/// `None` for a service that exists and is in no list, as whole hosts and captures are.
fn find(client: &Client, name: &str) -> Result<Option<Service>> {
    let mut services = list(client)?;
    if let Some(index) = services.iter().position(|service| service.name == name) {
        return Ok(Some(services.swap_remove(index)));
    }
    let cause = match has_labels(client, &Query::default().with("service", name)) {
        Ok(true) => return Ok(None),
        Ok(false) => format!("there is no service {name:?}"),
        // A limited token is refused every other name, mistyped or not.
        Err(refusal) => refusal.to_string(),
    };
    let hint = suggestion(name, services.iter().map(|service| service.name.as_str()));
    bail!("{cause}; {}", hint.as_deref().unwrap_or("`flamekeep services` lists those that have profiles"))
}

fn list(client: &Client) -> Result<Vec<Service>> {
    Ok(client.get("services", &Query::default())?.into_json()?.parse::<Services>()?.services)
}

/// Whatever a collector sends has labels.
fn has_labels(client: &Client, query: &Query) -> Result<bool> {
    #[derive(Deserialize)]
    struct Labels {
        labels: Vec<IgnoredAny>,
    }
    Ok(!client.get("labels", query)?.into_json()?.parse::<Labels>()?.labels.is_empty())
}

fn check_type(cause: &str, name: &str, services: &[Service]) -> Result<()> {
    let types: BTreeSet<&str> =
        services.iter().flat_map(|service| &service.types).map(|known| known.name.as_str()).collect();
    if types.contains(name) {
        return Ok(());
    }
    let hint = match suggestion(name, types.iter().copied()) {
        Some(near) => near,
        None if types.is_empty() => "the server has no profiles yet".to_owned(),
        None => format!("give --type one of {}", printable(&Vec::from_iter(types).join(", "))),
    };
    bail!("{cause} {name:?}; {hint}")
}

/// The nearest of the names that look like `typed` or hold it, whatever their case.
fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let typed = typed.to_lowercase();
    let score = |name: &'a str| {
        let lowered = name.to_lowercase();
        let similarity = strsim::jaro_winkler(&typed, &lowered);
        (similarity >= LEAST_SIMILARITY || lowered.contains(&typed)).then_some((similarity, name))
    };
    let mut near: Vec<(f64, &str)> = names.filter_map(score).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let quoted: Vec<String> = near.iter().take(MOST_SUGGESTED).map(|(_, name)| format!("{name:?}")).collect();
    (!quoted.is_empty()).then(|| format!("did you mean {}?", quoted.join(" or ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_names_come_nearest_first_and_far_ones_not_at_all() {
        let names = ["api", "checkout", "eu-west-search", "shop", "shop-1", "shop-22", "shop-333"];
        let near = |typed| suggestion(typed, names.into_iter()).unwrap_or_default();
        assert_eq!(near("chekcout"), r#"did you mean "checkout"?"#);
        assert_eq!(near("API"), r#"did you mean "api"?"#);
        assert_eq!(near("search"), r#"did you mean "eu-west-search"?"#);
        assert_eq!(near("shpo"), r#"did you mean "shop" or "shop-1" or "shop-22"?"#);
        assert_eq!(near("billing"), "");
    }
}

//! Which service a process belongs to, and with which labels.

mod cgroup;
mod container;
mod names;
mod rules;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flamekeep_profile::{Labels, VERSION_LABEL};

pub use cgroup::Cgroups;
pub use names::{check_label, check_service};
pub use rules::Rules;
pub use settings::OwnSettings;

use container::Containers;

const KERNEL_SERVICE: &str = "kernel";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub service: String,
    /// Without a version where nothing states one; a build id then stands in.
    pub labels: Labels,
    pub executable: String,
    pub build_id: Arc<str>,
}

/// What can be known of a process without looking inside it.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub cgroups: Cgroups,
    /// The process's name, where its file is unknown.
    pub executable: PathBuf,
    pub is_kernel_thread: bool,
}

/// What the command line says about names.
#[derive(Clone, Default)]
pub struct Naming {
    pub service: Option<String>,
    /// The command being profiled. It outranks the container and unit, which are only our own.
    pub command: Option<String>,
    /// Labels that anything else overrides.
    pub defaults: Labels,
    /// Labels that override everything.
    pub labels: Labels,
}

pub struct Discovery {
    naming: Naming,
    rules: Arc<Rules>,
    host_root: PathBuf,
    containers: Containers,
}

/// A copy looks containers up anew.
impl Clone for Discovery {
    fn clone(&self) -> Self {
        let (naming, rules, host_root) = (self.naming.clone(), self.rules.clone(), self.host_root.clone());
        Self { naming, rules, containers: Containers::new(&host_root), host_root }
    }
}

impl Discovery {
    pub fn new(naming: Naming, rules: Rules, host_root: &Path) -> Self {
        Self {
            naming,
            rules: rules.into(),
            host_root: host_root.to_owned(),
            containers: Containers::new(host_root),
        }
    }

    /// Whether the command line gives processes this service.
    pub fn is_named(&self, service: &str) -> bool {
        self.naming
            .service
            .as_ref()
            .or(self.naming.command.as_ref())
            .is_some_and(|name| names::sendable_service(name) == service)
    }

    pub fn surely_ignores(&self, facts: &Facts) -> bool {
        self.rules.surely_ignore(facts)
    }

    /// `None` where a rule ignores the process.
    pub fn identify(
        &mut self,
        facts: &Facts,
        settings: &OwnSettings,
        build_id: Arc<str>,
    ) -> Option<Identity> {
        let executable = facts
            .executable
            .file_name()
            .map_or("[unknown]".into(), |name| name.to_string_lossy().into_owned());
        let container = facts.cgroups.container_id().map(|id| self.containers.describe(id));
        let mut labels = self.naming.defaults.clone();
        let (by_place, version) = match container {
            _ if facts.is_kernel_thread => (Some(KERNEL_SERVICE.to_owned()), kernel_release()),
            Some(container) => {
                labels.extend(container.labels.into_iter().map(|(name, value)| (name, names::found(&value))));
                (container.service, container.version.filter(|_| self.naming.command.is_none()))
            }
            None => (facts.cgroups.unit(), None),
        };
        let version = settings.version.as_deref().or(version.as_deref());
        labels.extend(version.map(|version| (VERSION_LABEL.to_owned(), names::found(version))));
        let mut service = (self.naming.service.clone())
            .or_else(|| settings.service.as_deref().map(names::found))
            .or_else(|| self.naming.command.clone())
            .unwrap_or_else(|| names::found(by_place.as_deref().unwrap_or(&executable)));
        if let Some(rule) = self.rules.first_match(facts, &service) {
            service = rule.rename(service)?;
            labels.extend(rule.labels.clone());
        }
        labels.extend(self.naming.labels.clone());
        labels.values_mut().for_each(|value| *value = names::sendable(value));
        Some(Identity { service: names::sendable_service(&service), labels, executable, build_id })
    }
}

fn kernel_release() -> Option<String> {
    nix::sys::utsname::uname().ok().map(|names| names.release().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests;

//! Which service a process belongs to, and with which labels.

mod cgroup;
mod container;
mod rules;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flamekeep_profile::{Labels, VERSION_LABEL};

pub use cgroup::Cgroups;
pub use rules::Rules;
pub use settings::OwnSettings;

use container::Containers;

const KERNEL_SERVICE: &str = "kernel";
/// Any user can choose a name, and the server would refuse a whole upload over a huge one or a NUL.
const LONGEST_NAME: usize = 200;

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
        self.naming.service.as_ref().or(self.naming.command.as_ref()).is_some_and(|name| name == service)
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
                labels.extend(container.labels);
                (container.service, container.version.filter(|_| self.naming.command.is_none()))
            }
            None => (facts.cgroups.unit(), None),
        };
        labels
            .extend(settings.version.clone().or(version).map(|version| (VERSION_LABEL.to_owned(), version)));
        let named = [&self.naming.service, &settings.service, &self.naming.command, &by_place];
        let mut service = named.into_iter().flatten().next().unwrap_or(&executable).clone();
        if let Some(rule) = self.rules.first_match(facts, &service) {
            service = rule.rename(service)?;
            labels.extend(rule.labels.clone());
        }
        labels.extend(self.naming.labels.clone());
        for text in labels.values_mut().chain([&mut service]) {
            *text = text.replace('\0', "\u{fffd}");
            text.truncate(text.floor_char_boundary(LONGEST_NAME));
        }
        Some(Identity { service, labels, executable, build_id })
    }
}

fn kernel_release() -> Option<String> {
    nix::sys::utsname::uname().ok().map(|names| names.release().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests;

//! Which service a process belongs to, and with which labels.

mod cgroup;
mod cgroup_namespace;
mod containers;
mod names;
mod program;
mod rules;
mod scrape_settings;
mod settings;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flamekeep_profile::{Labels, VERSION_LABEL};

pub use cgroup::Cgroups;
pub use names::{check_label, check_service};
pub use program::{Digests, FoundProgram, Interpreter, Program};
pub use rules::Rules;
pub use scrape_settings::{PortSettings, ProfileKind, UrlSettings};
pub use settings::OwnSettings;

use cgroup_namespace::CgroupNamespace;
use containers::{Container, Containers};
use rules::Subject;

const KERNEL_SERVICE: &str = "kernel";
/// Of a build id, a digest or a container's id.
pub const SHOWN_DIGITS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub service: String,
    /// Without a version where nothing states one; a build id then stands in.
    pub labels: Labels,
    pub executable: String,
    pub interpreter: Option<Interpreter>,
    /// What an interpreter runs, or else the executable.
    pub program: String,
    /// The program's. For a script or a jar, that is a digest of its file.
    pub build_id: Arc<str>,
    /// Whether it is part of one run of a command.
    pub is_in_command: bool,
    /// The number of the rule that has it scraped.
    pub scrape_rule: Option<usize>,
}

/// What can be known of a process without looking inside it.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub cgroups: Cgroups,
    /// The process's name, where its file is unknown.
    pub executable: PathBuf,
    pub is_kernel_thread: bool,
}

/// All that is kept of a process's environment and arguments.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub settings: OwnSettings,
    pub program: Option<Program>,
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
    cgroup_namespace: CgroupNamespace,
    containers: Containers,
}

/// The name of a command that we are about to run, or of what it runs if it is an interpreter.
pub fn command_service(words: &[OsString]) -> Option<String> {
    let program = FoundProgram::in_arguments(std::process::id(), words.iter().map_while(|it| it.to_str()));
    program.map(|it| it.name).or(Some(Path::new(words.first()?).file_name()?.to_string_lossy().into_owned()))
}

/// A copy looks containers up anew.
impl Clone for Discovery {
    fn clone(&self) -> Self {
        let (naming, rules, host_root) = (self.naming.clone(), self.rules.clone(), self.host_root.clone());
        let containers = Containers::new(&host_root, naming.host());
        Self { naming, rules, containers, host_root, cgroup_namespace: self.cgroup_namespace.clone() }
    }
}

impl Naming {
    pub fn host(&self) -> &str {
        self.defaults.get("host").map_or("", String::as_str)
    }
}

impl Discovery {
    pub fn new(naming: Naming, rules: Rules, host_root: &Path) -> Self {
        Self {
            rules: rules.into(),
            host_root: host_root.to_owned(),
            cgroup_namespace: CgroupNamespace::own(host_root),
            containers: Containers::new(host_root, naming.host()),
            naming,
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

    /// Takes `/proc/PID/cgroup`.
    pub fn cgroups(&self, text: &str) -> Cgroups {
        Cgroups::parse(text, &self.cgroup_namespace)
    }

    pub fn surely_ignores(&mut self, facts: &Facts) -> bool {
        let container = self.containers.of(&facts.cgroups);
        self.rules.surely_ignore(Subject { facts, container: container.as_deref() })
    }

    /// `None` where a rule ignores the process. `build_id` is that of its executable.
    pub fn identify(&mut self, facts: &Facts, launch: &Launch, build_id: Arc<str>) -> Option<Identity> {
        let executable = facts
            .executable
            .file_name()
            .map_or("[unknown]".into(), |name| name.to_string_lossy().into_owned());
        let interpreter = Interpreter::of(&facts.executable);
        // What a process has inherited may be of another interpreter.
        let (program, build_id) =
            match launch.program.as_ref().filter(|it| Some(it.interpreter) == interpreter) {
                Some(program) => (program.name.clone(), program.digest.clone()),
                None if interpreter.is_some() => (executable.clone(), Arc::default()),
                None => (executable.clone(), build_id),
            };
        let is_in_command = self.naming.command.is_some();
        let container = self.containers.of(&facts.cgroups);
        let mut labels = self.naming.defaults.clone();
        let (by_place, version) = match container.as_deref() {
            _ if facts.is_kernel_thread => (Some(KERNEL_SERVICE.to_owned()), kernel_release()),
            Some(container) => {
                labels.extend(container.labels().map(|(name, value)| (name.to_owned(), names::found(value))));
                (container.service.clone(), container.version().filter(|_| !is_in_command).map(str::to_owned))
            }
            None => (facts.cgroups.unit(), None),
        };
        let version = launch.settings.version.as_deref().or(version.as_deref());
        labels.extend(version.map(|version| (VERSION_LABEL.to_owned(), names::found(version))));
        let mut service = (self.naming.service.clone())
            .or_else(|| launch.settings.service.as_deref().map(names::found))
            .or_else(|| self.naming.command.clone())
            .unwrap_or_else(|| names::found(by_place.as_deref().unwrap_or(&program)));
        let subject = Subject { facts, container: container.as_deref() };
        let rule = self.rules.first_match(subject, &service);
        let scrape_rule = rule.and_then(|rule| rule.scrape_number());
        if let Some(rule) = rule {
            service = rule.rename(subject, service)?;
            labels.extend(rule.labels.clone());
        }
        labels.extend(self.naming.labels.clone());
        labels.values_mut().for_each(|value| *value = names::sendable(value));
        let service = names::sendable_service(&service);
        Some(Identity {
            service,
            labels,
            executable,
            interpreter,
            program,
            build_id,
            is_in_command,
            scrape_rule,
        })
    }
}

fn kernel_release() -> Option<String> {
    nix::sys::utsname::uname().ok().map(|names| names.release().to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests;

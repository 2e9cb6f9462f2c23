//! A container's names, from the files that its runtime keeps. No socket is used: access to one
//! would be control of the host.

mod bolt;
mod cri;
mod docker;
mod kubernetes;
mod podman;

use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::{Cgroups, SHOWN_DIGITS};
use crate::host::RootDir;

const MOST_REMEMBERED: usize = 2048;
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);
const LARGEST_FILE: u64 = 16 << 20;

#[derive(Clone, Debug, Default)]
pub(super) struct Container {
    /// `None` for a pod's sandbox, and where the runtime's files cannot be read.
    pub service: Option<String>,
    pub name: Option<String>,
    pub pod: Option<String>,
    pub namespace: Option<String>,
    pub image: Option<String>,
    /// Tells apart the images that have had one name.
    pub image_id: Option<String>,
}

pub(super) struct Containers {
    host: Option<RootDir>,
    /// The host's name, which the kubelet appends to those of static pods.
    node: String,
    /// With the time at which to look again, for one that was not found.
    known: HashMap<String, (Arc<Container>, Option<Instant>)>,
}

impl Containers {
    pub fn new(host_root: &Path, node: &str) -> Self {
        Self { host: RootDir::at(host_root), node: node.to_owned(), known: HashMap::default() }
    }

    /// `None` outside a container.
    pub fn of(&mut self, cgroups: &Cgroups) -> Option<Arc<Container>> {
        let id = cgroups.container_id()?;
        match self.known.get(id) {
            Some((known, due)) if due.is_none_or(|due| Instant::now() < due) => return Some(known.clone()),
            _ if self.known.len() >= MOST_REMEMBERED => self.known.clear(),
            _ => {}
        }
        let found = self.host.as_ref().and_then(|host| {
            docker::find(host, id, &self.node)
                .or_else(|| cri::find(host, id, &self.node))
                .or_else(|| podman::find(host, id, cgroups))
        });
        let due = found.is_none().then(|| Instant::now() + LOOK_AGAIN_AFTER);
        let mut container = found
            .unwrap_or_else(|| Container { service: cgroups.unit_of_container(), ..Container::default() });
        container.name.get_or_insert_with(|| id[..SHOWN_DIGITS].to_owned());
        let container = Arc::new(container);
        self.known.insert(id.to_owned(), (container.clone(), due));
        Some(container)
    }
}

impl Container {
    /// The image's tag, or else the start of a digest. `latest` says nothing about what was deployed.
    pub fn version(&self) -> Option<&str> {
        let image = self.image.as_deref().unwrap_or_default();
        let name = image.split_once("sha256:").map_or(image, |(name, _)| name.trim_end_matches('@'));
        let tag = name.rsplit('/').next()?.split_once(':').map(|(_, tag)| tag);
        tag.filter(|&tag| tag != "latest")
            .or_else(|| image.split_once("sha256:")?.1.get(..SHOWN_DIGITS))
            .or_else(|| self.image_id.as_ref()?.rsplit(':').next()?.get(..SHOWN_DIGITS))
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        [("container", &self.name), ("pod", &self.pod), ("namespace", &self.namespace)]
            .into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }
}

/// Nothing on the host says which of a pod's or a task's containers is the main one. So each has its
/// own service, and only one that is called like the whole goes without its name.
fn part_of(whole: &str, container: &str) -> String {
    if whole == container { whole.to_owned() } else { format!("{whole}/{container}") }
}

fn read_json<T: DeserializeOwned>(host: &RootDir, path: &str) -> Option<T> {
    serde_json::from_reader(BufReader::new(host.open(Path::new(path))?.take(LARGEST_FILE))).ok()
}

/// The first of these labels or annotations that has a value.
fn first_of(labels: &flamekeep_profile::Labels, names: &[&str]) -> Option<String> {
    names.iter().find_map(|&name| labels.get(name).filter(|value| !value.is_empty())).cloned()
}

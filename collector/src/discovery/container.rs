//! A container's names, from the files that its runtime keeps. No socket is used: access to one
//! would be control of the host.

use std::io::{BufReader, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use flamekeep_profile::Labels;
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host::RootDir;

const DOCKER_STATE: &str = "/var/lib/docker/containers/ID/config.v2.json";
const BUNDLES: [&str; 4] = [
    "/run/containerd/io.containerd.runtime.v2.task/k8s.io/ID/config.json",
    "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/ID/config.json",
    "/run/containers/storage/overlay-containers/ID/userdata/config.json",
    "/var/lib/containers/storage/overlay-containers/ID/userdata/config.json",
];
const MOST_REMEMBERED: usize = 2048;
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(super) struct Container {
    /// `None` where the runtime's files cannot be read.
    pub service: Option<String>,
    pub version: Option<String>,
    pub labels: Labels,
}

pub(super) struct Containers {
    host: Option<RootDir>,
    known: HashMap<String, (Container, Instant)>,
}

/// Both files hold the container's environment too, which these leave out.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerState {
    name: String,
    /// The image's id.
    image: String,
    config: DockerConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerConfig {
    image: String,
    labels: Option<Labels>,
}

#[derive(Deserialize)]
struct Bundle {
    annotations: Labels,
}

impl Containers {
    pub fn new(host_root: &Path) -> Self {
        Self { host: RootDir::at(host_root), known: HashMap::default() }
    }

    pub fn describe(&mut self, id: &str) -> Container {
        match self.known.get(id) {
            Some((known, at)) if known.service.is_some() || at.elapsed() < LOOK_AGAIN_AFTER => {
                return known.clone();
            }
            _ if self.known.len() >= MOST_REMEMBERED => self.known.clear(),
            _ => {}
        }
        let container = match self.read::<DockerState>(DOCKER_STATE, id) {
            Some(DockerState { name, image: image_id, config }) => {
                let version = image_version(&config.image).or_else(|| image_version(&image_id));
                describe(&config.labels.unwrap_or_default(), id, Some(name.trim_start_matches('/')), version)
            }
            None => {
                let bundle = BUNDLES.iter().find_map(|path| self.read::<Bundle>(path, id));
                describe(&bundle.map(|bundle| bundle.annotations).unwrap_or_default(), id, None, None)
            }
        };
        self.known.insert(id.to_owned(), (container.clone(), Instant::now()));
        container
    }

    fn read<T: DeserializeOwned>(&self, path: &str, id: &str) -> Option<T> {
        let file = self.host.as_ref()?.open(Path::new(&path.replace("ID", id)))?;
        serde_json::from_reader(BufReader::new(file.take(4 << 20))).ok()
    }
}

/// containerd spells its annotations one way; CRI-O and Kubernetes on Docker, another.
fn describe(notes: &Labels, id: &str, docker_name: Option<&str>, version: Option<String>) -> Container {
    let note = |names: &[&str]| {
        names.iter().find_map(|&name| notes.get(name).map(String::as_str).filter(|text| !text.is_empty()))
    };
    let in_pod = note(&["io.kubernetes.cri.container-name", "io.kubernetes.container.name"]);
    let image = note(&["io.kubernetes.cri.image-name", "io.kubernetes.cri-o.ImageName"]);
    let labels = [
        ("container", in_pod.or(docker_name).or(id.get(..12))),
        ("pod", note(&["io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"])),
        ("namespace", note(&["io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"])),
    ];
    let by_orchestrator = note(&["com.docker.compose.service", "com.docker.swarm.service.name"]);
    Container {
        service: in_pod.or(by_orchestrator).or(docker_name).map(str::to_owned),
        version: image.and_then(image_version).or(version),
        labels: labels
            .into_iter()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())))
            .collect(),
    }
}

/// The tag, or else the start of the digest. `latest` says nothing about what was deployed.
fn image_version(image: &str) -> Option<String> {
    let (name, digest) = image.split_once("sha256:").unwrap_or((image, ""));
    let tag = name.trim_end_matches('@').rsplit('/').next()?.split_once(':').map(|(_, tag)| tag);
    tag.filter(|&tag| tag != "latest").or(digest.get(..12)).map(str::to_owned)
}

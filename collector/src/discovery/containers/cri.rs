//! Kubernetes containers under containerd and CRI-O. Both keep an OCI bundle for each.

use std::path::Path;

use flamekeep_profile::Labels;
use serde::Deserialize;

use super::{Container, bolt, first_of, kubernetes, read_json};
use crate::host::RootDir;

/// containerd's own, then those of k3s and RKE2, k0s, and MicroK8s.
const CONTAINERD_STATES: [&str; 4] = [
    "/run/containerd",
    "/run/k3s/containerd",
    "/run/k0s/containerd",
    "/var/snap/microk8s/common/run/containerd",
];
const CRI_O_STORES: [&str; 2] = ["/run/containers/storage", "/var/lib/containers/storage"];

#[derive(Deserialize)]
struct Spec {
    annotations: Labels,
    #[serde(default)]
    process: Process,
}

#[derive(Default, Deserialize)]
struct Process {
    #[serde(default)]
    env: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct VersionedMetadata {
    metadata: Metadata,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "ImageRef")]
    image_id: String,
}

pub(super) fn find(host: &RootDir, id: &str, node: &str) -> Option<Container> {
    let read = |bundle: &str| {
        let Spec { annotations, process } = read_json(host, &format!("{bundle}/config.json"))?;
        Some(Container {
            image: first_of(&annotations, &["io.kubernetes.cri.image-name", "io.kubernetes.cri-o.ImageName"]),
            image_id: first_of(&annotations, &["io.kubernetes.cri-o.ImageRef"]),
            ..kubernetes::container(&annotations, &process.env, node)?
        })
    };
    let of_containerd = CONTAINERD_STATES.iter().find_map(|state| {
        let bundle = format!("{state}/io.containerd.runtime.v2.task/k8s.io/{id}");
        let mut container = read(&bundle)?;
        if container.version().is_none() {
            container.image_id = containerd_image_id(host, &bundle, id);
        }
        Some(container)
    });
    of_containerd.or_else(|| {
        CRI_O_STORES.iter().find_map(|store| read(&format!("{store}/overlay-containers/{id}/userdata")))
    })
}

/// containerd keeps it only in its database. The bundle's `work` is a link into the same root folder.
fn containerd_image_id(host: &RootDir, bundle: &str, id: &str) -> Option<String> {
    let path = format!("{bundle}/work/../../../io.containerd.metadata.v1.bolt/meta.db");
    let keys = ["v1", "k8s.io", "containers", id, "extensions", "io.cri-containerd.container.metadata"];
    // A protobuf `Any`, whose last field is the JSON.
    let any = bolt::get(&host.open(Path::new(&path))?, &keys)?;
    let json = &any[memchr::memmem::find(&any, b"{\"Version\"")?..];
    let VersionedMetadata { metadata } = serde_json::from_slice(json).ok()?;
    (metadata.id == id).then_some(metadata.image_id)
}

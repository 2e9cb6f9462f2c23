//! Podman's containers, rootless and Quadlet's too. Their bundles hold no name, but the store's lists do.

use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use super::{Cgroups, Container, read_json};
use crate::host::RootDir;

/// A container that is removed when it ends, as Quadlet's are, is in the second.
const LISTS: [&str; 2] = ["containers.json", "volatile-containers.json"];

#[derive(Deserialize)]
struct Entry {
    id: String,
    /// The image's id.
    image: String,
    /// JSON in a string.
    #[serde(default)]
    metadata: String,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    #[serde(rename = "image-name")]
    image: String,
}

pub(super) fn find(host: &RootDir, id: &str, cgroups: &Cgroups) -> Option<Container> {
    // CRI-O shares the store, and lists its containers under names that differ for each pod.
    cgroups.0.iter().find(|path| path.contains("libpod-"))?;
    let mut stores = vec!["/var/lib/containers/storage".to_owned(), "/run/containers/storage".to_owned()];
    if let Some(user) = cgroups.user_id() {
        stores.extend(home(host, user).map(|home| format!("{home}/.local/share/containers/storage")));
        stores.push(format!("/run/user/{user}/containers"));
    }
    let lists =
        stores.iter().flat_map(|store| LISTS.map(|list| format!("{store}/overlay-containers/{list}")));
    let entry =
        lists.filter_map(|list| read_json::<Vec<Entry>>(host, &list)).flatten().find(|it| it.id == id)?;
    let Metadata { name, image } = serde_json::from_str(&entry.metadata).ok()?;
    // Unless it is given a name, Quadlet calls a container `systemd-UNIT`, or `systemd-UNIT_INSTANCE`.
    let unit =
        name.strip_prefix("systemd-").map(|unit| cgroups.unit_of_container().unwrap_or(unit.to_owned()));
    Some(Container {
        service: unit.or(Some(name.clone())),
        name: Some(name),
        image: Some(image),
        image_id: Some(entry.image),
        ..Container::default()
    })
}

/// By the host's own file, since we may be in a container.
fn home(host: &RootDir, user: u32) -> Option<String> {
    BufReader::new(host.open(Path::new("/etc/passwd"))?).lines().map_while(Result::ok).find_map(|line| {
        let fields: Vec<&str> = line.split(':').collect();
        fields.get(5).filter(|_| fields[2].parse() == Ok(user)).map(|&home| home.to_owned())
    })
}

//! Docker's containers, with those that Compose, Swarm, ECS and Kubernetes run on it.

use flamekeep_profile::Labels;
use serde::Deserialize;

use super::{Container, first_of, kubernetes, part_of, read_json};
use crate::host::RootDir;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct State {
    name: String,
    /// The image's id.
    image: String,
    config: Config,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    image: String,
    labels: Option<Labels>,
    env: Option<Vec<String>>,
}

pub(super) fn find(host: &RootDir, id: &str, node: &str) -> Option<Container> {
    let State { name, image: image_id, config } =
        read_json(host, &format!("/var/lib/docker/containers/{id}/config.v2.json"))?;
    let labels = config.labels.unwrap_or_default();
    let names = kubernetes::container(&labels, &config.env.unwrap_or_default(), node).unwrap_or_else(|| {
        let name = name.trim_start_matches('/').to_owned();
        let service = ecs_service(&labels)
            .or_else(|| first_of(&labels, &["com.docker.compose.service", "com.docker.swarm.service.name"]));
        Container { service: service.or(Some(name.clone())), name: Some(name), ..Container::default() }
    });
    Some(Container { image: Some(config.image), image_id: Some(image_id), ..names })
}

/// Docker's name for the container ends in a random number, which differs for each task.
fn ecs_service(labels: &Labels) -> Option<String> {
    let family = first_of(labels, &["com.amazonaws.ecs.task-definition-family"])?;
    Some(part_of(&family, &first_of(labels, &["com.amazonaws.ecs.container-name"])?))
}

//! A pod's workload, from the pod's name. Only the API server knows its owner, but each controller
//! makes its pods' names in a fixed way:
//!
//! | Deployment | `cart-7d9f8b6c5d-x2k4p` |
//! | StatefulSet | `cart-0` |
//! | DaemonSet, Job | `cart-x2k4p` |
//! | Indexed Job | `cart-3-x2k4p` |
//! | CronJob | `cart-29979360-x2k4p` |
//! | Static pod | `cart-NODE` |

use flamekeep_profile::Labels;

use super::{Container, first_of, part_of};

const RANDOM_CHARACTERS: &str = "bcdfghjklmnpqrstvwxz2456789";
const RANDOM_LENGTH: usize = 5;
/// The hash of a pod template is a 32-bit number, with one of these for each decimal digit.
const HASH_CHARACTERS: &str = "456789bcdf";
const DIGITS: &str = "0123456789";
/// What comes before the random end of a name is cut to this.
const LONGEST_BASE: usize = 58;

/// `None` outside a pod. containerd spells its annotations one way; CRI-O and Docker, another.
pub(super) fn container(notes: &Labels, environment: &[String], node: &str) -> Option<Container> {
    let pod = first_of(notes, &["io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name"])?;
    let namespace = first_of(notes, &["io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"])?;
    let name = first_of(notes, &["io.kubernetes.cri.container-name", "io.kubernetes.container.name"]);
    let is_indexed = environment.iter().any(|variable| variable.starts_with("JOB_COMPLETION_INDEX="));
    let workload = first_of(notes, &["openshift.io/deployment-config.name"])
        .unwrap_or_else(|| workload(&pod, is_indexed, node).to_owned());
    // A pod's sandbox is called `POD`, or nothing.
    let own_name = name.as_ref().filter(|&name| name != "POD");
    let service = own_name.map(|name| format!("{namespace}/{}", part_of(&workload, name)));
    Some(Container { service, name, pod: Some(pod), namespace: Some(namespace), ..Container::default() })
}

fn workload<'a>(pod: &'a str, is_indexed: bool, node: &str) -> &'a str {
    let is_node = |rest: &str| rest == node || rest.split('.').next() == node.split('.').next();
    if let Some((at, _)) = pod.match_indices('-').find(|&(at, _)| is_node(&pod[at + 1..])) {
        return &pod[..at];
    }
    let (base, end) = pod.split_at_checked(pod.len().saturating_sub(RANDOM_LENGTH)).unwrap_or_default();
    let is_generated = consists_of(end, RANDOM_CHARACTERS);
    match base.strip_suffix('-') {
        Some(owner) if is_generated => {
            let owner = if is_indexed { without_end(owner, |end| consists_of(end, DIGITS)) } else { owner };
            without_end(owner, |end| is_template_hash(end) || is_schedule_time(end))
        }
        None if is_generated && base.len() == LONGEST_BASE => {
            without_end(base, |cut| consists_of(cut, HASH_CHARACTERS) || consists_of(cut, DIGITS))
        }
        _ => without_end(pod, |ordinal| consists_of(ordinal, DIGITS)),
    }
}

/// Only one in 40,000 is shorter. Other controllers' hashes use all of the random characters.
fn is_template_hash(text: &str) -> bool {
    match text.len() {
        6..=7 => consists_of(text, HASH_CHARACTERS),
        8..=10 => consists_of(text, RANDOM_CHARACTERS),
        _ => false,
    }
}

/// Minutes since 1970.
fn is_schedule_time(text: &str) -> bool {
    text.len() == 8 && consists_of(text, DIGITS)
}

fn without_end(name: &str, is_generated: impl Fn(&str) -> bool) -> &str {
    name.rsplit_once('-').filter(|(_, end)| is_generated(end)).map_or(name, |(start, _)| start)
}

fn consists_of(text: &str, characters: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| characters.contains(character))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_loses_what_its_controller_added_and_no_more() {
        for (pod, expected) in [
            ("cart-7d9f8b6c5d-x2k4p", "cart"),
            ("cart-api-v2-5c689d8-24567", "cart-api-v2"),
            ("postgres-15-0", "postgres-15"),
            ("kafka-112", "kafka"),
            ("node-exporter-x2k4p", "node-exporter"),
            ("redis-7-x2k4p", "redis-7"),
            ("proxy-https-x2k4p", "proxy-https"),
            ("report-29979360-x2k4p", "report"),
            ("kube-apiserver-node-1", "kube-apiserver"),
            ("etcd-node-1.example.com", "etcd"),
            ("debug", "debug"),
            ("debug-shell", "debug-shell"),
            ("é-é-é", "é-é-é"),
        ] {
            assert_eq!(workload(pod, false, "node-1"), expected);
        }
        assert_eq!(workload("train-12-x2k4p", true, "node-1"), "train");
        assert_eq!(workload("report-29979360-0-x2k4p", true, "node-1"), "report");
    }

    #[test]
    fn a_long_name_that_was_cut_is_the_same_in_each_rollout() {
        for length in 40..70 {
            let name = "a".repeat(length);
            for owner in ["7d9f8b6c5d", "5c689d88bb", "29979360"].map(|end| format!("{name}-{end}-")) {
                let pod = format!("{}x2k4p", &owner[..owner.len().min(LONGEST_BASE)]);
                assert_eq!(workload(&pod, false, "node-1"), &name[..length.min(LONGEST_BASE)], "{pod}");
            }
        }
    }
}

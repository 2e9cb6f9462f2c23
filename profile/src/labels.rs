use std::collections::BTreeMap;

/// Label names and their values, both any UTF-8 text. An empty value is the same as no label.
pub type Labels = BTreeMap<String, String>;

/// Names a deployment.
pub const VERSION_LABEL: &str = "version";

/// Says who measured a profile: `collector`, or the name of an SDK.
pub const SOURCE_LABEL: &str = "source";

/// The name of a sample's span, as Pyroscope's SDKs label it.
pub const SPAN_NAME_LABEL: &str = "span_name";

/// The service under which a collector files the counters of its host as a whole. It has no stacks.
pub const HOST_SERVICE: &str = "[host]";

/// The labels that by default tell the replicas of a service apart.
pub const INSTANCE_LABELS: &[&str] = &[
    "host",
    "pod",
    "container",
    "instance",
    "hostname",
    "host.name",
    "host.id",
    "k8s.node.name",
    "k8s.pod.name",
    "k8s.pod.uid",
    "container.id",
    "service.instance.id",
];

//! Each runtime's files, cut down to a few of their fields.

use serde_json::{Value, json};

use super::*;

const DOCKER: &str = "var/lib/docker/containers/ID/config.v2.json";
const BUNDLE: &str = "io.containerd.runtime.v2.task/k8s.io/ID";
/// The rule of the manual that names a Kubernetes service after its container alone.
const BY_CONTAINER: &str = "[[rule]]\nmatch = { namespace = '.+', service = '.*/(.*)' }\nservice = '$1'";

fn outcome(host: &Host, rules: &str) -> String {
    Case { cgroup: "0::/ID", host: Some(host), rules, ..Case::default() }.outcome()
}

fn service(host: &Host, rules: &str) -> String {
    outcome(host, rules).split(' ').next().unwrap().to_owned()
}

fn docker(name: &str, image: &str, labels: Value) -> Host {
    let config = json!({"Image": image, "Labels": labels, "Env": ["PASSWORD=1"]});
    Host::new().with(DOCKER, json!({"Name": name, "Image": "sha256:feedfacefeedface", "Config": config}))
}

fn containerd(state: &str, [namespace, pod, container]: [&str; 3], image: &str) -> Host {
    let spec = json!({"process": {"env": ["PASSWORD=1"]}, "annotations": {
        "io.kubernetes.cri.container-name": container,
        "io.kubernetes.cri.image-name": image,
        "io.kubernetes.cri.sandbox-name": pod,
        "io.kubernetes.cri.sandbox-namespace": namespace,
    }});
    Host::new().with(&format!("{state}/{BUNDLE}/config.json"), spec)
}

fn in_pod(names: [&str; 3]) -> Host {
    containerd("run/containerd", names, "example.com/cart:2.1@sha256:abcdefabcdefabcdef")
}

#[test]
fn docker_gives_its_own_name_or_that_of_what_runs_it() {
    let plain = docker("/shop-web-1", "registry:5000/web:1.4", json!(null));
    assert_eq!(outcome(&plain, ""), "shop-web-1 container=shop-web-1 version=1.4");
    let compose = docker("/shop-web-1", "registry:5000/web", json!({"com.docker.compose.service": "web"}));
    assert_eq!(outcome(&compose, ""), "web container=shop-web-1 version=feedfacefeed");
    for (container, expected) in [("shop", "shop"), ("log_router", "shop/log_router")] {
        let labels = json!({
            "com.amazonaws.ecs.task-definition-family": "shop",
            "com.amazonaws.ecs.container-name": container,
        });
        assert_eq!(service(&docker("/ecs-shop-7-app-f2d0c8a4e1b3", "shop:3", labels), ""), expected);
    }
    let labels = json!({
        "io.kubernetes.container.name": "app",
        "io.kubernetes.pod.name": "cart-0",
        "io.kubernetes.pod.namespace": "shop",
    });
    assert_eq!(
        outcome(&docker("/k8s_app_cart-0_shop_0", "sha256:feedfacefeedface", labels), ""),
        "shop/cart/app container=app namespace=shop pod=cart-0 version=feedfacefeed"
    );
}

#[test]
fn workloads_namespaces_and_sidecars_are_apart_unless_a_rule_joins_them() {
    for (names, expected) in [
        (["shop", "cart-7d9f8b6c5d-x2k4p", "cart"], "shop/cart"),
        (["shop", "cart-7d9f8b6c5d-x2k4p", "istio-proxy"], "shop/cart/istio-proxy"),
        (["staging", "cart-5c689d88bb-9zqhw", "cart"], "staging/cart"),
        (["shop", "search-2", "server"], "shop/search/server"),
        (["shop", "report-29979360-x2k4p", "server"], "shop/report/server"),
    ] {
        let host = in_pod(names);
        assert_eq!([service(&host, ""), service(&host, BY_CONTAINER)], [expected, names[2]]);
    }
    let host = in_pod(["shop", "cart-0", "app"]);
    let named =
        Case { cgroup: "0::/ID", host: Some(&host), environment: "OTEL_SERVICE_NAME=own", ..Case::default() };
    assert!(Case { rules: BY_CONTAINER, ..named }.outcome().starts_with("own "));
    assert!(include_str!("../../../../docs/collector.md").contains(&BY_CONTAINER.replace('\'', "\"")));
}

#[test]
fn an_indexed_job_is_one_service_and_a_sandbox_is_no_part_of_it() {
    let outcome = |container: &str| {
        let spec = json!({"process": {"env": ["JOB_COMPLETION_INDEX=3"]}, "annotations": {
            "io.kubernetes.container.name": container,
            "io.kubernetes.pod.name": "train-3-x2k4p",
            "io.kubernetes.pod.namespace": "ml",
        }});
        service(
            &Host::new().with("run/containers/storage/overlay-containers/ID/userdata/config.json", spec),
            "",
        )
    };
    assert_eq!([outcome("train"), outcome("POD")], ["ml/train", "shop-api"]);
}

#[test]
fn containerd_is_found_in_each_distribution() {
    for state in ["run/k3s/containerd", "run/k0s/containerd", "var/snap/microk8s/common/run/containerd"] {
        assert_eq!(
            outcome(&containerd(state, ["shop", "cart-0", "cart"], "cart:2.1"), ""),
            "shop/cart container=cart namespace=shop pod=cart-0 version=2.1"
        );
    }
}

/// bbolt 1.3.11 wrote the database: 300 containers in containerd's layout, over several transactions.
#[test]
fn latest_on_containerd_is_the_image_id_in_its_database() {
    let host = containerd("run/containerd", ["shop", "cart-0", "cart"], "docker.io/library/cart:latest");
    assert_eq!(outcome(&host, ""), "shop/cart container=cart namespace=shop pod=cart-0");

    fs::create_dir(host.path(&format!("data/containerd/{BUNDLE}"))).unwrap();
    let work = format!("/data/containerd/{}", BUNDLE.replace("ID", ID));
    std::os::unix::fs::symlink(work, host.path(&format!("run/containerd/{BUNDLE}/work"))).unwrap();
    let path = host.path("data/containerd/io.containerd.metadata.v1.bolt/meta.db");
    let whole = zstd::decode_all(&include_bytes!("../../../tests/data/containerd-meta.db.zst")[..]).unwrap();
    fs::write(&path, &whole).unwrap();
    assert_eq!(outcome(&host, ""), "shop/cart container=cart namespace=shop pod=cart-0 version=feedfacefeed");

    // As when its pages are reused while they are read.
    for step in [7, 61, 509, 4096] {
        let mut damaged = whole.clone();
        damaged.iter_mut().skip(2 * 4096 + 10).step_by(step).for_each(|byte| *byte = 0xff);
        fs::write(&path, damaged).unwrap();
        assert_eq!(service(&host, ""), "shop/cart");
    }
}

#[test]
fn latest_on_cri_o_is_its_image_ref() {
    for reference in ["feedfacefeedface", "example.com/cart@sha256:feedfacefeedface"] {
        let spec = json!({"annotations": {
            "io.kubernetes.container.name": "cart",
            "io.kubernetes.cri-o.ImageName": "example.com/cart:latest",
            "io.kubernetes.cri-o.ImageRef": reference,
            "io.kubernetes.pod.name": "cart-0",
            "io.kubernetes.pod.namespace": "shop",
        }});
        let host =
            Host::new().with("run/containers/storage/overlay-containers/ID/userdata/config.json", spec);
        assert_eq!(
            outcome(&host, ""),
            "shop/cart container=cart namespace=shop pod=cart-0 version=feedfacefeed"
        );
    }
}

#[test]
fn podman_and_quadlet_containers_have_names() {
    let outcome = |cgroup, store: &str, list: &str, name: &str| {
        let entry = |id: &str, name: &str| {
            let metadata = json!({"image-name": "localhost/web:latest", "name": name, "created-at": 1});
            json!({"id": id, "names": [name], "image": "feedfacefeedface", "metadata": metadata.to_string()})
        };
        let bundle = json!({"annotations": {"io.container.manager": "libpod"}});
        let host = Host::new()
            .with("etc/passwd", "root:x:0:0::/root:/bin/sh\nweb:x:1000:1000::/srv/web:/bin/sh\n")
            .with(&format!("{store}/storage/overlay-containers/ID/userdata/config.json"), bundle)
            .with(
                &format!("{store}/storage/overlay-containers/{list}"),
                json!([entry("1", "b"), entry(ID, name)]),
            );
        Case { cgroup, host: Some(&host), ..Case::default() }.outcome()
    };
    let (system, own) = ("var/lib/containers", "srv/web/.local/share/containers");
    let rootless = "0::/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID.scope/container";
    for (cgroup, store) in [("0::/machine.slice/libpod-ID.scope", system), (rootless, own)] {
        assert_eq!(
            outcome(cgroup, store, "containers.json", "web"),
            "web container=web version=feedfacefeed"
        );
    }
    let quadlet = "0::/system.slice/system-web.slice/web@blue.service/libpod-payload-ID";
    assert_eq!(
        outcome(quadlet, system, "volatile-containers.json", "systemd-web_blue"),
        "web container=systemd-web_blue version=feedfacefeed"
    );
    assert_eq!(outcome(quadlet, "elsewhere", "containers.json", "web"), "web container=0123456789ab");
}

#[test]
fn rules_match_a_containers_names_and_use_their_groups() {
    let host = in_pod(["team-a", "cart-0", "app"]);
    let rename = "[[rule]]\nservice = '${team}$$$image-$1'\n[rule.match]\nservice = '.*/(.*)'\n\
                  namespace = 'team-(?<team>.*)'\npod = 'cart-.*'\nimage = '.*/(?<image>[^:]*):.*'";
    assert_eq!(service(&host, rename), "a$cart-app");
    for name in ["namespace", "pod", "container", "image"] {
        let ignore = |pattern: &str| format!("[[rule]]\nmatch.{name} = '{pattern}'\nignore = true");
        assert_eq!(
            [service(&host, &ignore(".*")), service(&host, &ignore("x"))],
            ["ignored", "team-a/cart/app"]
        );
        assert_eq!(
            Case { rules: &ignore(".*"), ..Case::default() }.outcome(),
            "shop-api",
            "outside containers"
        );
    }
}

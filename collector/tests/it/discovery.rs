//! Whole-host mode, on real cgroups. A last rule ignores every process that the test did not start.

use std::collections::BTreeMap;
use std::fs;

use flamekeep_profile::Labels;

use crate::support::{COLLECTOR, Running, Scratch, TestCgroup, has_namespaces};

const CONTAINER: &str = "c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00c0ffee00";

fn check_discovery(cgroup: &TestCgroup) {
    let scratch = Scratch::with("split");
    let ours = cgroup.pattern();
    let rules = format!(
        "[[rule]]\nmatch = {{ cgroup = '{ours}', executable = '.*/secret' }}\nignore = true\n\
         [[rule]]\nmatch = {{ cgroup = '{ours}', service = 'legacy-(.*)' }}\nservice = '$1'\nlabels.team = 'money'\n\
         [[rule]]\nmatch = {{ cgroup = '{ours}', executable = '.*/(split|inside)' }}\n\
         [[rule]]\nignore = true\n"
    );
    fs::write(scratch.path("rules.toml"), rules).unwrap();
    let state = r#"{"Name": "/cart", "Image": "sha256:0", "Config": {"Image": "shop/cart:2.1", "Env": ["KEY=hunter2"]}}"#;
    let folder = format!("host/var/lib/docker/containers/{CONTAINER}");
    scratch.shell(&format!(
        "cp split secret; mkdir -p private {folder}; echo '{state}' > {folder}/config.v2.json"
    ));

    let mut collector =
        scratch.watch(&mut scratch.collector("--config rules.toml --host-root host --label host=h1"));
    let in_namespaces = "unshare --mount --pid --fork sh -ec 'mount -t tmpfs none private; cp split private/inside; private/inside 400'";
    for (child, command) in [
        ("system.slice/mail.service", "./split 400"),
        (
            "system.slice/mail.service",
            "PASSWORD=hunter2 OTEL_SERVICE_NAME=search FLAMEKEEP_VERSION=7 ./split 400",
        ),
        ("system.slice/legacy-billing.service", "./split 400"),
        (&format!("system.slice/docker-{CONTAINER}.scope"), in_namespaces),
        ("session-1.scope", "./split 400; ./secret 200"),
    ] {
        scratch.shell(&format!("{}; {command}", cgroup.enter(child)));
    }
    assert!(collector.terminate().success());

    let recording = scratch.recording();
    let build_id = &scratch.shell("readelf -n split | sed -n 's/.*Build ID: //p'")[..12];
    let labels = |own: &[(&str, &str)]| -> Labels {
        let common = [("host", "h1"), ("source", "collector"), ("version", build_id)];
        common.iter().chain(own).map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let expected = BTreeMap::from([
        ("billing", labels(&[("team", "money")])),
        ("cart", labels(&[("container", "cart"), ("version", "2.1")])),
        ("mail", labels(&[])),
        ("search", labels(&[("version", "7")])),
        ("split", labels(&[])),
    ]);
    let found = recording.sections.iter().map(|section| (section.service.as_str(), section.labels.clone()));
    assert_eq!(BTreeMap::from_iter(found), expected);
    for service in expected.keys() {
        assert!(
            recording
                .stacks
                .iter()
                .any(|stack| stack.service == *service && stack.path.contains(";main;sixty;")),
            "{service}"
        );
    }
    assert_eq!(recording.share(";secret;"), 0.0);
    let text = zstd::decode_all(&fs::read(scratch.path("out")).unwrap()[..]).unwrap();
    assert!(!String::from_utf8(text).unwrap().contains("hunter2"));
}

#[test]
fn services_are_told_apart_under_cgroup_v2() {
    let cgroup = TestCgroup::v2();
    require!(cgroup.is_some() && has_namespaces(), "root, namespaces and cgroup v2");
    check_discovery(&cgroup.unwrap());
}

#[test]
fn services_are_told_apart_under_cgroup_v1() {
    let cgroup = TestCgroup::v1();
    require!(cgroup.is_some() && has_namespaces(), "root, namespaces and cgroup v1");
    check_discovery(&cgroup.unwrap());
}

#[test]
fn a_rule_sees_the_hosts_cgroup_paths_from_inside_a_cgroup_namespace() {
    let cgroups = [TestCgroup::v2(), TestCgroup::v1()];
    require!(cgroups.iter().any(Option::is_some) && has_namespaces(), "root, namespaces and cgroups");
    for cgroup in cgroups.iter().flatten() {
        let scratch = Scratch::with("split");
        let name = cgroup.folder.file_name().unwrap().display();
        let rules = format!("[[rule]]\nmatch.cgroup = '/{name}/pods/(?<pod>[a-z]+)'\nservice = '$pod'");
        fs::write(scratch.path("rules.toml"), rules).unwrap();
        let script = format!("{}; echo ready; cat; exec ./split 200", cgroup.enter("pods/shop"));
        let mut program = Running::ready(&mut scratch.script(&script));
        let script = format!(r#"{}; exec unshare --cgroup "$0" "$@""#, cgroup.enter("pods/collector"));
        let options = [COLLECTOR, "--config", "rules.toml", "--pid", &program.0.id().to_string()];
        let mut collector = scratch.watch(scratch.script(&script).args(options));
        assert!(program.finish().success() && collector.finish().success());
        let sections = scratch.recording().sections;
        assert!(!sections.is_empty() && sections.iter().all(|it| it.service == "shop"), "{sections:?}");
    }
}

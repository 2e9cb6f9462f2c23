mod containers;

use std::fs;

use super::*;

const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// A process and the host around it.
#[derive(Default)]
struct Case<'a> {
    cgroup: &'a str,
    environment: &'a str,
    host: Option<&'a Host>,
    rules: &'a str,
    naming: Naming,
    is_kernel_thread: bool,
}

struct Host(tempfile::TempDir);

impl Host {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Makes its folder.
    fn path(&self, path: &str) -> PathBuf {
        let path = self.0.path().join(path.replace("ID", ID));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn with(self, path: &str, content: impl ToString) -> Self {
        fs::write(self.path(path), content.to_string()).unwrap();
        self
    }
}

impl Case<'_> {
    /// `service name=value …`, or `ignored`.
    fn outcome(self) -> String {
        let empty = Host::new();
        let host = self.host.unwrap_or(&empty).0.path();
        let mut discovery = Discovery::new(self.naming, Rules::parse(self.rules).unwrap(), host);
        let cgroups = discovery.cgroups(&self.cgroup.replace("ID", ID));
        let facts =
            Facts { cgroups, executable: "/opt/shop-api".into(), is_kernel_thread: self.is_kernel_thread };
        let settings = OwnSettings::parse(self.environment.replace(' ', "\0").as_bytes());
        let Some(identity) = discovery.identify(&facts, &Launch { settings, program: None }, Arc::default())
        else {
            return "ignored".into();
        };
        identity.labels.iter().fold(identity.service, |text, (name, value)| format!("{text} {name}={value}"))
    }
}

#[test]
fn a_unit_names_the_service_and_otherwise_the_executable_does() {
    for (cgroup, service) in [
        ("0::/system.slice/cron.service", "cron"),
        ("0::/system.slice/system-postgresql.slice/postgresql@15-main.service", "postgresql"),
        ("0::/system.slice/my\\x2dapp.service/workers", "my-app"),
        ("4:memory:/\n1:name=systemd:/system.slice/nginx.service\n0::/", "nginx"),
        ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/sync.service", "sync"),
        ("0::/user.slice/user-1000.slice/user@1000.service/app.slice/terminal.scope", "shop-api"),
        ("0::/user.slice/user-1000.slice/session-3.scope", "shop-api"),
        ("0::/machine.slice/libpod-conmon-ID.scope", "shop-api"),
        ("0::/system.slice/quadlet.service/runtime", "shop-api"),
    ] {
        assert_eq!(Case { cgroup, ..Case::default() }.outcome(), service, "{cgroup}");
    }
}

#[test]
fn a_container_without_readable_files_is_not_mistaken_for_its_runtime() {
    for cgroup in [
        "0::/system.slice/docker-ID.scope",
        "5:cpu,cpuacct:/docker/ID\n0::/system.slice/containerd.service",
        "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-ID.scope",
        "0::/system.slice/containerd.service/kubepods-pod1_2.slice:cri-containerd:ID",
        "3:pids:/kubepods/burstable/pod1-2/ID",
    ] {
        assert_eq!(
            Case { cgroup, ..Case::default() }.outcome(),
            "shop-api container=0123456789ab",
            "{cgroup}"
        );
    }
}

#[test]
fn the_process_outranks_its_unit_and_the_command_line_outranks_both() {
    let huge_name = format!("FLAMEKEEP_SERVICE=x{}", "é".repeat(5000));
    let case = |environment| Case { cgroup: "0::/cron.service", environment, ..Case::default() };
    assert_eq!(case("OTEL_SERVICE_NAME=b FLAMEKEEP_SERVICE=a FLAMEKEEP_VERSION=1").outcome(), "a version=1");
    assert_eq!(case("FLAMEKEEP_SERVICE= OTEL_SERVICE_NAME=b FLAMEKEEP_SERVICES=c").outcome(), "b");
    assert_eq!(
        case("OTEL_RESOURCE_ATTRIBUTES=key=x,service.name=a%20b,service.version=2").outcome(),
        "a b version=2"
    );
    assert_eq!(case(&huge_name).outcome().len(), 199);

    let naming = Naming {
        service: Some("flag".into()),
        labels: [("version".into(), "9".into())].into(),
        ..Naming::default()
    };
    assert_eq!(
        Case { naming, ..case("FLAMEKEEP_SERVICE=a FLAMEKEEP_VERSION=1") }.outcome(),
        "flag version=9"
    );
    assert_eq!(
        Case { naming: Naming { command: Some("make".into()), ..Naming::default() }, ..case("") }.outcome(),
        "make"
    );
}

#[test]
fn kernel_threads_are_one_service() {
    let outcome = Case { is_kernel_thread: true, ..Case::default() }.outcome();
    assert_eq!(outcome, format!("kernel version={}", kernel_release().unwrap()));
}

#[test]
fn the_first_matching_rule_decides() {
    let rules = "\u{feff}[[rule]]\r\nmatch = { service = 'shop-(.*)' }\nservice = '$1'\nlabels = { team = 'shop' }\n\
                 [[rule]]\nmatch = { cgroup = '/keep.*', executable = '/opt/.*' }\n\
                 [[rule]]\nignore = true";
    let outcome = |cgroup| Case { cgroup, rules, ..Case::default() }.outcome();
    assert_eq!(outcome("0::/"), "api team=shop");
    assert_eq!(outcome("0::/keep.service"), "keep");
    assert_eq!(outcome("0::/no/keep.service"), "ignored");

    let surely_ignores = |rules| {
        Rules::parse(rules).unwrap().surely_ignore(Subject { facts: &Facts::default(), container: None })
    };
    assert!(!surely_ignores(rules), "the first rule depends on the service");
    assert!(surely_ignores("[[rule]]\nmatch.cgroup = '/keep'\n[[rule]]\nignore = true"));
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    for (rules, cause) in [
        ("[[rule]]\nignor = true", "unknown field `ignor`"),
        ("[[rule]]\nmatch.service = 'a)|(b'", "unopened group"),
        ("[[rule]]\n[[rule]]\nignore = true\nservice = 'a'", "rule 2 ignores"),
        ("[[rule]]\nmatch.executable = '/opt/(.*)'\nservice = '$1'", "rule 1: $1 needs a `match.service`"),
        ("[[rule]]\nmatch.service = '(.*)'\nservice = '$1_web'", "has the group 1_web"),
        ("[[rule]]\nmatch = { pod = '(?<a>.)', image = '(?<a>.)' }\nservice = '$a'", "needs one pattern"),
        ("[[rule]]\nservice = '[host]'", "is kept for"),
    ] {
        let error = format!("{:#}", Rules::parse(rules).unwrap_err());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_process_cannot_take_a_reserved_name() {
    let outcome = |name: &str, rules| {
        Case { environment: &format!("FLAMEKEEP_SERVICE={name}"), rules, ..Case::default() }.outcome()
    };
    assert_eq!(outcome("[host]", ""), "(host)");
    assert_eq!(outcome("shop@capture-0123456789ab", ""), "shop_capture-0123456789ab");
    assert_eq!(
        outcome("x-[host]", "[[rule]]\nmatch.service = 'x-(?<rest>.*)'\nservice = '${rest}'"),
        "(host)"
    );
    let padding = "x".repeat(179);
    let reserved_once_cut = format!("{padding}@capture-0123456789abzzz");
    assert_eq!(outcome(&reserved_once_cut, ""), format!("{padding}_capture-0123456789ab"));
}

#[test]
fn what_the_operator_gives_is_not_cut() {
    let long = "x".repeat(2048);
    let naming = Naming {
        service: Some(long.clone()),
        labels: [("a".into(), long.clone())].into(),
        ..Naming::default()
    };
    let (rules, environment) =
        (&format!("[[rule]]\nlabels.b = '{long}'"), &format!("FLAMEKEEP_VERSION={long}"));
    assert_eq!(
        Case { naming, rules, environment, ..Case::default() }.outcome(),
        format!("{long} a={long} b={long} version={}", &long[..200])
    );
}

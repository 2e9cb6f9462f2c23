//! What a process's cgroups say about its container and its systemd unit.

use super::CgroupNamespace;

/// The distinct paths as the host sees them, v2's and systemd's first.
#[derive(Clone, Debug, Default)]
pub struct Cgroups(pub Vec<String>);

impl Cgroups {
    /// Takes `/proc/PID/cgroup`: `0::/system.slice/cron.service`, or for v1 `4:cpu,cpuacct:/docker/…`.
    pub(super) fn parse(text: &str, namespace: &CgroupNamespace) -> Self {
        let mut lines: Vec<_> = lines(text).collect();
        lines.sort_by_key(|&(controllers, _)| !matches!(controllers, "" | "name=systemd"));
        let mut paths: Vec<String> = Vec::new();
        for (controllers, path) in lines {
            let path = namespace.on_host(controllers, path.trim_end_matches(" (deleted)"));
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
        Self(paths)
    }

    /// From `docker/ID`, `docker-ID.scope`, `cri-containerd-ID.scope`, `….slice:cri-containerd:ID` and the like.
    pub(super) fn container_id(&self) -> Option<&str> {
        self.innermost_first().filter(|name| !name.contains("conmon")).find_map(|name| {
            let id = name.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
            (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
        })
    }

    /// Podman's own processes wait in `runtime`, beside a unit's container. They are not that service.
    pub(super) fn unit(&self) -> Option<String> {
        self.0.iter().filter(|path| !path.ends_with(".service/runtime")).find_map(|path| innermost_unit(path))
    }

    /// The unit that is there to run this container, as Quadlet's are.
    pub(super) fn unit_of_container(&self) -> Option<String> {
        self.0.iter().find_map(|path| innermost_unit(path.split_once("/libpod-payload-")?.0))
    }

    /// Of the user whose session or manager this is under.
    pub(super) fn user_id(&self) -> Option<u32> {
        self.innermost_first()
            .find_map(|name| name.strip_prefix("user-")?.strip_suffix(".slice")?.parse().ok())
    }

    fn innermost_first(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|path| path.rsplit('/'))
    }
}

/// Each hierarchy's controllers, and the path in it.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'))
}

/// Without its suffix, and without the instance of a template. A user's manager holds unrelated programs.
fn innermost_unit(path: &str) -> Option<String> {
    let unit = path.rsplit('/').find_map(|name| name.strip_suffix(".service"))?;
    let name = unit.split('@').next().filter(|name| !matches!(*name, "user" | ""))?;
    Some(name.replace("\\x2d", "-"))
}

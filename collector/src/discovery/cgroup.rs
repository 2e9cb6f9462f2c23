//! What a process's cgroups say about its container and its systemd unit.

/// The distinct paths, v2's and systemd's first.
#[derive(Clone, Debug, Default)]
pub struct Cgroups(pub Vec<String>);

impl Cgroups {
    /// Takes `/proc/PID/cgroup`: `0::/system.slice/cron.service`, or for v1 `4:cpu,cpuacct:/docker/…`.
    pub fn parse(text: &str) -> Self {
        let mut lines: Vec<_> =
            text.lines().filter_map(|line| line.split_once(':')?.1.split_once(':')).collect();
        lines.sort_by_key(|&(controllers, _)| !matches!(controllers, "" | "name=systemd"));
        let mut paths: Vec<String> = Vec::new();
        for path in lines.into_iter().map(|(_, path)| path.trim_end_matches(" (deleted)")) {
            if !paths.iter().any(|known| known == path) {
                paths.push(path.to_owned());
            }
        }
        Self(paths)
    }

    /// From `docker/ID`, `docker-ID.scope`, `cri-containerd-ID.scope`, `….slice:cri-containerd:ID` and the like.
    pub fn container_id(&self) -> Option<&str> {
        self.innermost_first().filter(|name| !name.contains("conmon")).find_map(|name| {
            let id = name.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
            (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
        })
    }

    /// Without its suffix, and without the instance of a template. A user's manager holds unrelated programs.
    pub fn unit(&self) -> Option<String> {
        let unit = self.innermost_first().find_map(|name| name.strip_suffix(".service"))?;
        let name = unit.split('@').next().filter(|name| !matches!(*name, "user" | ""))?;
        Some(name.replace("\\x2d", "-"))
    }

    fn innermost_first(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|path| path.rsplit('/'))
    }
}

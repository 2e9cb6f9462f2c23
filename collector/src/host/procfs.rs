//! Readers of `/proc`. A process can end at any moment, so every answer is optional.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use flamekeep_profile::symbols::stable_module_name;
use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

/// `USER_HZ` is 100 on every processor that we run on.
pub const TICK: Duration = Duration::from_millis(10);
const PF_EXITING: u64 = 0x4;
const PF_FORKNOEXEC: u64 = 0x40;
const PF_KTHREAD: u64 = 0x20_0000;

pub fn processes() -> Vec<u32> {
    numbered_entries("/proc")
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// Once the first thread has ended, `/proc/PID` shows no memory, executable or root. The folders of the
/// other threads still do, so `read` is then given their ids.
pub fn through_any_thread<T>(pid: u32, mut read: impl FnMut(u32) -> Option<T>) -> Option<T> {
    read(pid).or_else(|| {
        let entries = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let threads = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        threads.filter(|&tid| tid != pid).take(2).find_map(read)
    })
}

fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Files in `/proc` claim to be empty, which makes `fs::read` start with tiny reads.
fn read(id: u32, name: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    File::open(format!("/proc/{id}/{name}")).ok()?.take(32 << 20).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_text(id: u32, name: &str) -> Option<String> {
    read(id, name).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Takes the id of a process or of a thread.
pub fn exists(id: u32) -> bool {
    id as i32 > 0 && getpgid(Some(Pid::from_raw(id as i32))) != Err(Errno::ESRCH)
}

/// False for a kernel thread, and for a thread that has ended. It takes no permission.
pub fn has_memory(id: u32) -> bool {
    read(id, "statm").is_some_and(|sizes| !sizes.starts_with(b"0 "))
}

pub fn owner(pid: u32) -> Option<u32> {
    fs::metadata(format!("/proc/{pid}")).ok().map(|meta| meta.uid())
}

pub fn thread_name(tid: u32) -> Option<String> {
    read_text(tid, "comm").map(|name| name.trim_end_matches('\n').to_owned())
}

pub fn executable(pid: u32) -> Option<PathBuf> {
    let path = through_any_thread(pid, |id| fs::read_link(format!("/proc/{id}/exe")).ok())?;
    Some(file_path(path.as_os_str().as_bytes()))
}

/// A path as the kernel prints it, without its remark on a file that has been deleted.
pub fn file_path(printed: &[u8]) -> PathBuf {
    OsStr::from_bytes(printed.strip_suffix(b" (deleted)").unwrap_or(printed)).into()
}

/// `None` too for a process that is ending under cgroup v1, which the kernel shows in each root.
pub fn cgroups(pid: u32) -> Option<String> {
    let text = read_text(pid, "cgroup")?;
    let mut of_v1 = text.lines().filter(|line| !line.starts_with("0:")).peekable();
    let is_in_roots = of_v1.peek().is_some() && of_v1.all(|line| line.ends_with(":/"));
    (!is_in_roots || !stat(pid)?.is_exiting).then_some(text)
}

/// `None` too while an exec or an exit is under way, when the kernel shows an empty one.
pub fn environment(pid: u32) -> Option<Vec<u8>> {
    through_any_thread(pid, |id| {
        read(id, "environ").filter(|bytes| !bytes.is_empty()).or_else(|| {
            // The exec may have ended since, so the empty one that was read before says nothing.
            read(id, "cmdline").filter(|line| !line.is_empty()).and_then(|_| read(id, "environ"))
        })
    })
}

/// With a NUL after each.
pub fn arguments(pid: u32) -> Option<String> {
    through_any_thread(pid, |id| read_text(id, "cmdline").filter(|text| !text.is_empty()))
}

pub fn working_folder(pid: u32) -> Option<PathBuf> {
    through_any_thread(pid, |id| fs::read_link(format!("/proc/{id}/cwd")).ok())
}

/// The words of one line of `/proc/PID/status`.
pub fn status(pid: u32, field: &str) -> Option<Vec<String>> {
    let text = read_text(pid, "status")?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.split_whitespace().map(str::to_owned).collect())
}

/// Whether we are in the host's pid namespace, which the kernel gives a fixed inode.
pub fn sees_all_processes() -> bool {
    fs::metadata("/proc/self/ns/pid").map_or(true, |meta| meta.ino() == 0xefff_fffc)
}

/// Of our own process, by its number in `linux/capability.h`.
pub fn has_capability(capability: u32) -> bool {
    let held =
        status(std::process::id(), "CapEff").and_then(|words| u64::from_str_radix(words.first()?, 16).ok());
    held.is_some_and(|held| held & 1 << capability != 0)
}

pub fn sysctl(name: &str) -> Option<i64> {
    fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// The time that all CPUs have spent on tasks and interrupts since boot.
pub fn busy_time() -> Option<Duration> {
    let text = fs::read_to_string("/proc/stat").ok()?;
    // `cpu user nice system idle iowait irq softirq …`
    let fields: Vec<&str> = text.lines().next()?.split_whitespace().collect();
    let ticks: Option<u64> = [1, 2, 3, 6, 7].iter().map(|&at| fields.get(at)?.parse::<u64>().ok()).sum();
    Some(Duration::from_millis(ticks? * TICK.as_millis() as u64))
}

pub struct Stat {
    pub parent: u32,
    pub is_zombie: bool,
    /// Its first thread is ending, or has ended.
    pub is_exiting: bool,
    pub is_kernel_thread: bool,
    /// Whether it still runs the program that it was forked from.
    pub is_fork: bool,
    /// The CPU time of the descendants that have been waited for.
    pub children_cpu: Duration,
    pub started_since_boot: Duration,
}

pub fn stat(pid: u32) -> Option<Stat> {
    let text = read_text(pid, "stat")?;
    // The name, in parentheses, may hold anything. proc(5) numbers the field after it 3.
    let fields: Vec<&str> = text.rsplit_once(')')?.1.split_whitespace().collect();
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    let ticks = |field| Some(Duration::from_millis(number(field)? * TICK.as_millis() as u64));
    Some(Stat {
        parent: number(4)? as u32,
        is_zombie: fields.first() == Some(&"Z") && number(20)? <= 1,
        is_kernel_thread: number(9)? & PF_KTHREAD != 0,
        is_exiting: number(9)? & PF_EXITING != 0,
        is_fork: number(9)? & PF_FORKNOEXEC != 0,
        children_cpu: ticks(16)? + ticks(17)?,
        started_since_boot: ticks(22)?,
    })
}

/// A file as the kernel describes it in a mapping.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MappedName {
    pub path: PathBuf,
    pub device: u64,
    pub inode: u64,
    /// Zero where unknown.
    pub generation: u64,
}

impl MappedName {
    /// Whether it is plain memory. The kernel shows what is shared or in huge pages as a file.
    pub fn is_memory(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_bytes();
        self.inode == 0
            || matches!(name, b"zero" | b"anon_hugepage")
            || name.starts_with(b"memfd:")
            || name.starts_with(b"SYSV")
            || name.starts_with(b"libhugetlbfs.")
            || self.path.starts_with("/dev/hugepages")
    }

    pub fn file_name(&self) -> String {
        stable_module_name(&self.path.file_name().unwrap_or_default().to_string_lossy()).into_owned()
    }
}

#[derive(Clone)]
pub struct MapsLine {
    pub range: Range<u64>,
    pub offset: u64,
    pub name: MappedName,
}

#[derive(Clone, Copy)]
pub struct Permissions {
    pub is_writable: bool,
    pub is_code: bool,
    pub is_private: bool,
}

/// The mappings that may be accessed, by address. It takes the id of a process or of a thread.
pub fn maps(id: u32) -> Option<Vec<(MapsLine, Permissions)>> {
    let text = through_any_thread(id, |id| read(id, "maps").filter(|text| !text.is_empty()))?;
    Some(text.split(|&byte| byte == b'\n').filter_map(parse_maps_line).collect())
}

pub fn own_vdso() -> Option<Range<u64>> {
    let mut lines = maps(std::process::id())?.into_iter().map(|(line, _)| line);
    lines.find(|line| line.name.path == *"[vdso]").map(|line| line.range)
}

/// `7f2c4e626000-7f2c4e77b000 r-xp 00026000 fe:00 1837     /usr/lib/libc.so.6`
fn parse_maps_line(line: &[u8]) -> Option<(MapsLine, Permissions)> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let (start, end) = text()?.split_once('-')?;
    let letters = text().filter(|letters| !letters.starts_with("---"))?;
    let [is_writable, is_code, is_private] = ['w', 'x', 'p'].map(|letter| letters.contains(letter));
    let (offset, (major, minor), inode) = (hex(text()?)?, text()?.split_once(':')?, text()?.parse().ok()?);
    let path = file_path(fields.next().unwrap_or_default().trim_ascii_start());
    let name = MappedName { path, device: hex(major)? | hex(minor)? << 32, inode, generation: 0 };
    Some((
        MapsLine { range: hex(start)?..hex(end)?, offset, name },
        Permissions { is_writable, is_code, is_private },
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_has_ended_is_not_moved_to_the_root_cgroup() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        while !stat(child.id()).unwrap().is_zombie {
            std::thread::sleep(Duration::from_millis(1));
        }
        assert!(cgroups(child.id()).is_none_or(|text| Some(text) == cgroups(std::process::id())));
        child.wait().unwrap();
    }

    #[test]
    fn a_mapping_keeps_spaces_and_loses_the_deleted_mark() {
        let (line, _) =
            parse_maps_line(b"1000-3000 r-xp 00002000 fe:01 77     /opt/my app/a b (deleted)").unwrap();
        assert_eq!((line.range, line.offset, line.name.inode), (0x1000..0x3000, 0x2000, 77));
        assert_eq!(line.name.path, PathBuf::from("/opt/my app/a b"));
        assert!(!parse_maps_line(b"1000-3000 rw-p 00000000 00:00 0 ").unwrap().1.is_code);
        assert!(parse_maps_line(b"1000-3000 rwxp 00000000 00:00 0").unwrap().1.is_code);
    }
}

//! Which process listens on a port, and the way into its network namespace.

use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use foldhash::HashMap;
use nix::sched::{CloneFlags, setns};

use crate::advice;

const LISTENING: &str = "0A";

/// A listening socket that a process has open.
#[derive(Clone, PartialEq, Eq)]
pub struct Socket {
    pub pid: u32,
    pub namespace: u64,
    pub address: SocketAddr,
    /// `/proc/PID/fd/N`, and what that leads to.
    descriptor: PathBuf,
    link: PathBuf,
}

/// The listeners of each network namespace, with their inodes. The kernel walks all of the host's
/// connections to list them, so they are read once for all processes.
#[derive(Default)]
pub struct Listeners(HashMap<u64, Vec<(SocketAddr, u64)>>);

impl Listeners {
    /// The process's own socket on that port, if it has one.
    pub fn socket(&mut self, pid: u32, port: u16) -> io::Result<Option<Socket>> {
        let namespace = fs::metadata(namespace_file(pid))?.ino();
        let listeners = match self.0.entry(namespace) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(read_listeners(pid)?),
        };
        let wanted: Vec<(SocketAddr, PathBuf)> = (listeners.iter())
            .filter(|(address, _)| address.port() == port)
            .map(|&(address, inode)| (address, format!("socket:[{inode}]").into()))
            .collect();
        if wanted.is_empty() {
            return Ok(None);
        }
        Ok(fs::read_dir(format!("/proc/{pid}/fd"))?.flatten().find_map(|entry| {
            let (descriptor, link) = (entry.path(), fs::read_link(entry.path()).ok()?);
            let &(address, _) = wanted.iter().find(|(_, wanted)| *wanted == link)?;
            Some(Socket { pid, namespace, address, descriptor, link })
        }))
    }
}

impl Socket {
    /// Once it is not, another process may have taken the port.
    pub fn is_open(&self) -> bool {
        fs::read_link(&self.descriptor).is_ok_and(|link| link == self.link)
    }

    pub fn is_in_our_namespace(&self) -> bool {
        fs::metadata(namespace_file("self")).is_ok_and(|own| own.ino() == self.namespace)
    }

    /// Those that lead to it from inside its namespace.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        let addresses: Vec<IpAddr> = match self.address.ip().to_canonical() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => vec![Ipv4Addr::LOCALHOST.into()],
            // Go listens so also in a container that has no IPv6 address.
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => vec![Ipv6Addr::LOCALHOST.into(), Ipv4Addr::LOCALHOST.into()],
            address => vec![address],
        };
        addresses.into_iter().map(|address| (address, self.address.port()).into()).collect()
    }

    /// Moves the calling thread, and no other, for good.
    pub fn enter_namespace(&self) -> Result<()> {
        if self.is_in_our_namespace() { Ok(()) } else { enter(&File::open(namespace_file(self.pid))?) }
    }
}

/// Entering the namespace that we are in takes the same rights as any other.
pub fn check_namespaces() -> Result<()> {
    enter(&File::open(namespace_file("self"))?)
}

fn enter(namespace: &File) -> Result<()> {
    setns(namespace, CloneFlags::CLONE_NEWNET).map_err(|error| {
        anyhow!("a network namespace cannot be entered ({error}). {}", advice::NETWORK_NAMESPACES)
    })
}

fn namespace_file(process: impl std::fmt::Display) -> String {
    format!("/proc/{process}/ns/net")
}

fn read_listeners(pid: u32) -> io::Result<Vec<(SocketAddr, u64)>> {
    let open = |name| File::open(format!("/proc/{pid}/net/{name}"));
    // A kernel may lack IPv6.
    let tables = [open("tcp")?].into_iter().chain(open("tcp6"));
    // Listeners come first, and there may be a million connections after them.
    let listeners = |table| BufReader::new(table).lines().skip(1).map_while(|line| listener(&line.ok()?));
    Ok(tables.flat_map(listeners).collect())
}

/// `0: 0100007F:17AC 00000000:0000 0A 00000000:00000000 00:00000000 00000000 1000 0 31337 …`
fn listener(line: &str) -> Option<(SocketAddr, u64)> {
    let fields: Vec<&str> = line.split_whitespace().collect();
    let (digits, port) = fields.get(1).filter(|_| fields.get(3) == Some(&LISTENING))?.split_once(':')?;
    // The address is printed as numbers of 32 bits, in the processor's byte order.
    let word = |at: usize| Some(u32::from_str_radix(digits.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..digits.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let address = match <[u8; 4]>::try_from(&bytes[..]) {
        Ok(bytes) => IpAddr::from(bytes),
        Err(_) => IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?),
    };
    Some(((address, u16::from_str_radix(port, 16).ok()?).into(), fields.get(9)?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::process::parent_id;

    use super::*;

    #[test]
    fn a_port_belongs_to_the_process_that_has_it_open_for_as_long_as_it_does() {
        let listener = TcpListener::bind("127.0.0.7:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut listeners = Listeners::default();
        let socket = listeners.socket(std::process::id(), address.port()).unwrap().unwrap();
        assert_eq!(socket.addresses(), [address]);
        assert!(socket.is_open() && socket.is_in_our_namespace());
        assert!(!matches!(listeners.socket(parent_id(), address.port()), Ok(Some(_))));
        drop(listener);
        assert!(!socket.is_open());
    }

    #[test]
    fn an_ipv6_listener_is_read_and_a_connection_is_not() {
        let line =
            |state| format!("0: 00000000000000000000000001000000:17AC 0:0 {state} 0:0 0:0 0 1000 0 31337 1");
        assert_eq!(listener(&line("0A")), Some(("[::1]:6060".parse().unwrap(), 31337)));
        assert_eq!(listener(&line("01")), None);
    }
}

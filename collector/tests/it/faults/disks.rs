//! Disks that fill up.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Command;

use super::database::Database;
use super::fleet::{Fleet, HOSTS};
use super::wait_for_readiness;
use crate::support::{Running, Scratch, Server, has_namespaces, run, wait_until};

/// A small tmpfs, in a mount namespace that ends with the test however that ends.
struct Disk {
    holder: Running,
    scratch: Scratch,
}

impl Disk {
    fn mount(options: &str) -> Self {
        let scratch = Scratch::new();
        let script = format!("mkdir disk; mount -t tmpfs -o {options} none disk; echo mounted; exec cat");
        let holder = Running::ready(scratch.command("unshare").args(["--mount", "sh", "-ec", &script]));
        Self { holder, scratch }
    }

    /// By which any process reaches it.
    fn path(&self, name: &str) -> PathBuf {
        format!("/proc/{}/root{}/{name}", self.holder.0.id(), self.scratch.path("disk").display()).into()
    }

    /// `command`, to be run where the disk is mounted.
    fn enter(&self, command: &Command) -> Command {
        let mut entering = self.scratch.command("nsenter");
        entering.args(["--mount", "--target", &self.holder.0.id().to_string()]);
        entering.arg(command.get_program()).args(command.get_args());
        entering
    }

    fn append_to(&self, name: &str) -> File {
        File::options().create(true).append(true).open(self.path(name)).unwrap()
    }

    fn fill(&self, name: &str) {
        let filled = io::copy(&mut io::repeat(b'\n').take(1 << 30), &mut self.append_to(name));
        assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    }
}

#[test]
fn the_servers_disk_fills_until_postgres_panics() {
    require!(has_namespaces(), "the right to mount a small disk");
    let disk = Disk::mount("size=160m");
    let mut command =
        disk.enter(Server::command(&disk.scratch).arg("--data-dir").arg(disk.scratch.path("disk/data")));
    let server = Server::launch(command.stderr(disk.append_to("server.log")));
    let fleet = Fleet::start(&[&server], Database::in_dir(&disk.path("data")));
    let fill = || ["filler", "server.log"].into_iter().for_each(|name| disk.fill(name));
    let recover = || {
        fs::remove_file(disk.path("filler")).unwrap();
        File::create(disk.path("server.log")).unwrap();
        wait_for_readiness(&server, 200, "ready");
        fleet.progress();
    };

    wait_for_readiness(&server, 200, "ready");
    wait_until("uploads are put off", || {
        fill();
        fleet.proxy.state().unavailable > 0
    });
    fill();
    wait_for_readiness(&server, 503, "the database's disk is full");
    recover();

    // Each switch leaves one segment of the write-ahead log less, and there is no room for another.
    let switch = "SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal();";
    // It connects first, since Postgres may refuse new sessions on a full disk.
    let mut session = Running::start(fleet.database.psql().args(["--output", "/dev/null"]));
    writeln!(session.0.stdin.as_mut().unwrap(), "\\echo connected").unwrap();
    assert_eq!(session.line(), "connected");
    wait_until("Postgres has given up", || {
        fill();
        // The panic ends the session.
        let _ = writeln!(session.0.stdin.as_mut().unwrap(), "{switch}");
        !disk.path("data/postgres/postmaster.pid").exists()
    });
    wait_for_readiness(&server, 503, "the database does not answer");
    recover();
    assert_eq!(fleet.verify(&[&server]), 0);
}

#[test]
fn the_collectors_disk_is_full_from_the_start() {
    require!(has_namespaces(), "the right to mount a small disk");
    // With room for one file, not even a folder can be made.
    let (server, disk) = (Server::start(), Disk::mount("size=4m,nr_inodes=2"));
    disk.fill("filler");
    let fleet = Fleet::spooling_in(&disk.path(""), &[&server], Database::in_dir(&server.data_dir()));
    let mut remount = Command::new("mount");
    run(&mut disk.enter(remount.args(["-o", "remount,nr_inodes=5000"]).arg(disk.scratch.path("disk"))));
    fleet.progress();

    // Only an outage on top of it loses windows.
    fleet.proxy.route_to(&[]);
    let before = fleet.proxy.state().turned_away;
    wait_until("windows have nowhere to go", || fleet.proxy.state().turned_away > before + 2 * HOSTS);
    fs::remove_file(disk.path("filler")).unwrap();
    wait_until("the spools are in use", || (0..HOSTS).all(|host| fleet.spooled(host).len() > 2));
    fleet.proxy.route_to(&[&server]);
    fleet.progress();

    let troubles: String =
        fleet.proxy.state().acknowledged.values().map(|it| it.head.troubles.concat()).collect();
    assert!(
        troubles.contains("The spool cannot be written") && troubles.contains("because the spool was full")
    );
    assert!(fleet.verify(&[&server]) > 0);
}

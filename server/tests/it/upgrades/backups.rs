//! The commands of docs/recovery.md, on a database that has something of everything.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use super::{AS_OF, Fixture};
use crate::support::database::Database;
use crate::support::server::{Server, eventually, flamekeep};

fn serve(data_dir: &Path) -> Server {
    Server::launch(
        flamekeep().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data_dir).args(AS_OF),
    )
}

fn refusal(output: Output) -> String {
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

fn dump_to(database: &Database, file: &Path) {
    let dumped =
        Command::new("pg_dump").args(["--format=custom", "--file"]).arg(file).arg(&database.url).status();
    assert!(dumped.unwrap().success());
}

#[test]
fn a_database_moves_between_an_external_and_a_private_postgres_and_is_copied_cold() {
    let (fixture, folder) = (Fixture::released().remove(0), TempDir::new().unwrap());
    let (source, target) = (fixture.load_into(Database::plain()), Database::plain());
    // Whoever is given a database is seldom its superuser.
    let owner = target.sql("SELECT current_database()").remove(0);
    target.sql(&format!("CREATE ROLE {owner} LOGIN; ALTER DATABASE {owner} OWNER TO {owner}"));
    let target_url = target.url.replace("user=flamekeep", &format!("user={owner}"));
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(&folder).env("SOURCE", &source.url).env("URL", &target_url);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    };
    let restore = |dump: &str| -> Output {
        flamekeep().args(["restore", "--data-dir", "data", dump]).current_dir(&folder).output().unwrap()
    };

    shell(
        r#"pg_dump --format=custom --file=flamekeep.dump "$SOURCE"; head -c -500 flamekeep.dump > cut.dump"#,
    );
    let cut = refusal(restore("cut.dump"));
    assert!(cut.contains("nothing was restored: pg_restore"), "{cut}");
    assert!(restore("flamekeep.dump").status.success());
    assert!(refusal(restore("flamekeep.dump")).contains("holds a database already"));
    let mut private = serve(&folder.path().join("data"));
    fixture.check(&private);

    shell(
        r#"pg_dump --format=custom --file=moved.dump "$(cat data/database-url)"
           pg_restore --no-owner --no-privileges --single-transaction --dbname="$URL" moved.dump"#,
    );
    let flags = ["serve", "--listen", "127.0.0.1:0", "--database-url", &target_url];
    fixture.check(&Server::launch(flamekeep().args(flags).args(AS_OF)));

    private.stop(Signal::SIGTERM);
    shell("cp -a data copy");
    let _original = serve(&folder.path().join("data"));
    for command in [["check", "--discard"], ["token", "list"]] {
        let output = flamekeep().args(command).args(["--data-dir", "copy"]).current_dir(&folder).output();
        assert!(refusal(output.unwrap()).contains("no running server in copy"));
    }
    fixture.check(&serve(&folder.path().join("copy")));
}

#[test]
fn a_restore_that_is_stopped_or_killed_leaves_nothing_to_serve() {
    let (source, folder) =
        (Fixture::released().remove(0).load_into(Database::plain()), TempDir::new().unwrap());
    let (dump, data_dir) = (folder.path().join("dump"), folder.path().join("data"));
    dump_to(&source, &dump);
    let restore = |dump: &Path| {
        let mut command = flamekeep();
        command.args(["restore", "--data-dir"]).arg(&data_dir).arg(dump);
        command
    };
    // Its dump never comes.
    let interrupt = |signal| {
        let mut process = restore(Path::new("/dev/stdin")).stdin(Stdio::piped()).spawn().unwrap();
        let _open = process.stdin.take();
        let pid_file = data_dir.join("postgres/postmaster.pid");
        eventually("Postgres runs", || {
            fs::read_to_string(&pid_file).is_ok_and(|text| text.contains("ready"))
        });
        kill(Pid::from_raw(process.id() as i32), signal).unwrap();
        assert!(!process.wait().unwrap().success());
    };
    interrupt(Signal::SIGTERM);
    assert!(!data_dir.join("postgres").exists());

    interrupt(Signal::SIGKILL);
    let served = flamekeep().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(&data_dir).output();
    let restored = restore(&dump).output().unwrap();
    assert!(refusal(served.unwrap()).contains("was interrupted: run `flamekeep restore` again"));
    assert!(restored.status.success(), "{restored:?}");
    Fixture::released()[0].check(&serve(&data_dir));
}

#[test]
fn a_dump_of_something_else_is_not_restored() {
    let (source, folder) = (Database::plain(), TempDir::new().unwrap());
    for (statement, cause) in [
        ("CREATE TABLE orders ()", "no server of Flamekeep has run"),
        ("CREATE TABLE _sqlx_migrations AS SELECT 9999::bigint AS version", "run a newer Flamekeep"),
    ] {
        source.sql(statement);
        dump_to(&source, &folder.path().join("dump"));
        let output =
            flamekeep().args(["restore", "--data-dir", "data", "dump"]).current_dir(&folder).output();
        let message = refusal(output.unwrap());
        assert!(message.contains("nothing was restored") && message.contains(cause), "{message}");
        assert!(!folder.path().join("data/postgres").exists());
    }
}

//! The commands of docs/recovery.md, on a database that has something of everything.

use std::path::Path;
use std::process::Output;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use super::{AS_OF, Fixture};
use crate::support::database::Database;
use crate::support::server::{Server, flamekeep};

fn serve(data_dir: &Path) -> Server {
    Server::launch(
        flamekeep().args(["serve", "--listen", "127.0.0.1:0", "--data-dir"]).arg(data_dir).args(AS_OF),
    )
}

#[test]
fn a_database_moves_between_an_external_and_a_private_postgres_and_is_copied_cold() {
    let (fixture, folder) = (Fixture::released().remove(0), TempDir::new().unwrap());
    let (source, target) = (fixture.load(), Database::plain());
    // Whoever is given a database is seldom its superuser.
    let owner = target.sql("SELECT current_database()").remove(0);
    target.sql(&format!("CREATE ROLE {owner} LOGIN; ALTER DATABASE {owner} OWNER TO {owner}"));
    let target_url = target.url.replace("user=flamekeep", &format!("user={owner}"));
    let shell = |script: &str| {
        let mut command = std::process::Command::new("sh");
        command.args(["-ec", script]).current_dir(&folder).env("SOURCE", &source.url).env("URL", &target_url);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
    };
    let restore = |dump: &str| -> Output {
        flamekeep().args(["restore", "--data-dir", "data", dump]).current_dir(&folder).output().unwrap()
    };
    let refusal = |output: Output| String::from_utf8(output.stderr).unwrap();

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
    fixture.check(&serve(&folder.path().join("copy")));
}

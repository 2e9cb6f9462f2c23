//! TLS, a public address, and a path prefix.

use std::path::Path;
use std::process::Command;

use super::{ADMIN, check_fails, command, printed};
use crate::support::server::{Server, flamekeep};

/// Writes `NAME-ca.pem`, and a `cert.pem` for 127.0.0.1 that it has signed, with its `key.pem`.
fn certify(folder: &Path, name: &str) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    for arguments in [
        format!("{request} -subj /CN={name} -keyout ca.key -out {name}-ca.pem"),
        format!(
            "{request} -subj /CN=server -keyout key.pem -out cert.pem -CA {name}-ca.pem -CAkey ca.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        ),
    ] {
        printed(Command::new("openssl").args(arguments.split(' ')).current_dir(folder).output().unwrap());
    }
}

#[test]
fn a_client_trusts_the_private_authority_that_it_is_given_also_after_a_renewal() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    certify(folder.path(), "old");
    let server = Server::start_with(&[
        "--admin-token",
        ADMIN,
        "--tls-cert",
        &file("cert.pem"),
        "--tls-key",
        &file("key.pem"),
    ]);
    let run = |url: &str, arguments: &str| {
        command(&[("FLAMEKEEP_SERVER", url), ("FLAMEKEEP_TOKEN", ADMIN)], arguments)
    };
    let trusting =
        |name: &str| run(&server.url, &format!("status --ca-file {}", file(&format!("{name}-ca.pem"))));
    assert!(printed(trusting("old")).contains("The database takes"));
    check_fails(run(&server.url, "status"), "--ca-file");
    check_fails(run(&server.url.replace("https", "http"), "status"), "https://");

    std::fs::write(file("key.pem"), "half written").unwrap();
    printed(trusting("old"));
    certify(folder.path(), "new");
    printed(trusting("new"));
    check_fails(trusting("old"), "certificate");

    let serve = |cert, key| {
        command(
            &[],
            &format!(
                "serve --listen 127.0.0.1:0 --database-url none --tls-cert {} --tls-key {}",
                file(cert),
                file(key)
            ),
        )
    };
    check_fails(serve("cert.pem", "ca.key"), "must be the key of the first certificate");
    check_fails(serve("key.pem", "key.pem"), "holds no PEM certificate");
    check_fails(serve("cert.pem", "absent"), "cannot read");
}

#[test]
fn a_public_server_starts_closed_says_how_to_get_a_token_and_answers_under_its_prefix() {
    let (data_dir, log) = (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut serve = flamekeep();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--public-url", "https://example.com/ops/flames/"]);
    let server = Server::launch(serve.arg("--data-dir").arg(data_dir.path()).stderr(log.reopen().unwrap()));
    let status = |token: &str, path: &str| server.ask(token, "GET", path, &[], "").status;
    assert_eq!([status("", "/api/v1/services"), status("", "/ops/flames/api/v1/services")], [401, 401]);

    let log = std::fs::read_to_string(log).unwrap();
    let advice = log.split_once("flamekeep token").expect(&log).1.lines().next().unwrap().replace('"', "");
    let token = printed(command(&[], &format!("token{advice}")));
    for path in ["/api/v1/services", "/ops/flames/api/v1/services", "/ops/flames/", "/readyz"] {
        assert_eq!(status(&token, path), 200, "{path}");
    }
    assert_eq!(status(&token, "/ops/flamesapi/v1/services"), 404);
    // The client follows the redirect to the slash.
    assert!(server.ask("", "GET", "/ops/flames", &[], "").text().contains("<title>Flamekeep"));
    let refusal = server.ask("", "POST", "/ops/flames/push.v1.PusherService/Push", &[], "");
    assert!(refusal.text().contains("unauthenticated"), "{}", refusal.text());
}

#[test]
fn tokens_can_be_switched_off_for_a_proxy_that_has_its_own() {
    let server = Server::start_with(&["--no-auth", "--public-url", "https://ops.example"]);
    server.make_token("later", "read", serde_json::Value::Null);
    let status = |host| server.request("GET", "/api/v1/services", &[], &[("host", host)], b"").status;
    assert_eq!([status("ops.example"), status("other.example")], [200, 403]);
}

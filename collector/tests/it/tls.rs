//! A server that speaks TLS and asks for tokens.

use crate::support::{Scratch, Server};

#[test]
fn an_upload_needs_the_private_authority_and_a_token_that_may_ingest() {
    require!(perf events);
    let scratch = Scratch::new();
    scratch.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=server \
         -keyout key.pem -out cert.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    let [cert, key] = ["cert.pem", "key.pem"].map(|name| scratch.path(name).display().to_string());
    let server = Server::start_with(&[
        "--tls-cert",
        &cert,
        "--tls-key",
        &key,
        "--ingest-token",
        "in",
        "--read-token",
        "out",
    ]);
    for (options, words) in [
        ("--token in", "Check --ca-file"),
        ("--token out --ca-file cert.pem", "lacks the scope `ingest`"),
        ("--token in --ca-file cert.pem", "ok    server"),
    ] {
        let doctor = format!("doctor --server {} --pid {} {options}", server.url, std::process::id());
        let report = String::from_utf8(scratch.collector(&doctor).output().unwrap().stdout).unwrap();
        assert!(report.contains(words), "{options}: {report}");
    }
}

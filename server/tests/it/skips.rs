//! A run with `ALLOWED_SKIPS` cannot pass by skipping.

use std::process::Command;

#[test]
fn a_skip_fails_unless_the_run_allows_what_it_lacks() {
    for (allowed, passes) in
        [(None, true), (Some("root,Citus"), true), (Some("root,Citus 13"), false), (Some(""), false)]
    {
        // Without its cluster, this test skips on any machine.
        let mut tests = Command::new(std::env::current_exe().unwrap());
        tests.arg("citus::data_moves").env_remove("FLAMEKEEP_TEST_CITUS_URL").env_remove("ALLOWED_SKIPS");
        let output = tests.envs(allowed.map(|list| ("ALLOWED_SKIPS", list))).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        let word = if passes { "SKIPPED citus::" } else { "FAILED citus::" };
        assert!(said.contains(word) && said.contains("it needs Citus"), "{allowed:?}: {output:?}");
        assert_eq!(output.status.success(), passes, "{allowed:?}: {output:?}");
    }
}

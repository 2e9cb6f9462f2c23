//! The server's tests on real Postgres. With `FLAMEKEEP_TEST_CITUS_URL` set, those of the store run
//! on that Citus cluster.

mod access;
mod api;
mod caps;
mod captures;
mod citus;
mod collectors;
mod commands;
mod compare;
mod compat;
mod counters;
mod damage;
mod exactness;
mod figures;
mod findings;
mod fold;
mod inlined;
mod last_profiles;
mod lifecycle;
mod limits;
mod notices;
mod other_files;
mod outages;
mod pgbouncer;
mod retention;
mod skips;
mod spans;
mod stopped_server;
mod support;
mod symbols;
mod upgrades;
mod upload_url;
mod views;

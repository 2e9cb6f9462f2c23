//! Flamekeep's server and command line.
//!
//! Dependencies point one way: `http → ingest | captures | query | symbols → store`, and `captures` and
//! `rules` use `query`. Only `store` knows SQL, and only `http` knows axum.

#![forbid(unsafe_code)]

pub mod budget;
pub mod captures;
pub mod cli;
pub mod clock;
pub mod findings;
pub mod http;
pub mod ingest;
pub mod keyring;
pub mod matchers;
pub mod metrics;
pub mod notices;
pub mod offload;
pub mod postgres;
pub mod price;
pub mod query;
pub mod rules;
pub mod serve;
pub mod store;
pub mod symbols;
pub mod tables;
pub mod time_text;
pub mod tokens;

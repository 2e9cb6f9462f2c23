//! Samples that carry a span or trace id, and ranking by a label.

mod routes;
mod store;

//! What docs/limits.md promises of input that is too large, too slow or not plain text.

mod bombs;
mod clients;
mod downloads;
mod fleet;
mod text;

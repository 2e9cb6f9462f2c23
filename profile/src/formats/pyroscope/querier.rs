//! The messages of `querier.v1`.

pub use crate::formats::wire::messages::push::LabelPair;
pub use crate::formats::wire::messages::querier::*;

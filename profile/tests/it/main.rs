mod compare;
mod findings;
#[cfg(feature = "formats")]
mod formats;

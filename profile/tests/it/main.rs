mod compare;
#[cfg(feature = "formats")]
mod formats;

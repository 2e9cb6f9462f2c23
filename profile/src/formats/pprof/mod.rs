//! pprof: the protocol buffer that Go, and most profiling SDKs, write.

pub mod proto;

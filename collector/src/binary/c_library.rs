//! Tells the C library by the name of its file.

/// glibc before and since 2.34, and musl.
const FILE_NAMES: [&str; 4] = ["libc.so", "libc-", "libpthread", "ld-musl"];

pub fn is_c_library(file_name: &str) -> bool {
    FILE_NAMES.iter().any(|start| file_name.starts_with(start))
}

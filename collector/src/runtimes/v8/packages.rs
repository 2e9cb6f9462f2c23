//! The name of the package in a folder of a process's file system.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use crate::host::RootDir;

const LONGEST_MANIFEST: u64 = 1 << 18;

pub fn package_in(root: &RootDir, folder: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Manifest {
        name: String,
    }
    let mut text = Vec::new();
    root.open(&folder.join("package.json"))?.take(LONGEST_MANIFEST).read_to_end(&mut text).ok()?;
    // As long as npm lets it be.
    serde_json::from_slice(&text).ok().map(|it: Manifest| it.name).filter(|it| (1..=214).contains(&it.len()))
}

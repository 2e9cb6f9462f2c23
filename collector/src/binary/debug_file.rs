//! Where the symbols of a stripped binary may be: a separate file, or MiniDebugInfo.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSection};

use super::{Binary, Bytes, Elf, build_id};
use crate::process::RootDir;
use crate::sys::MappedFile;

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const LARGEST_MINI_DEBUG_INFO: usize = 16 << 20;

pub(super) fn separate(binary: &Binary, elf: &Elf<'_>) -> Option<Bytes> {
    open_separate(binary, elf).map(|(_, bytes)| Bytes::Mapped(bytes))
}

/// Looks where gdb does: first in the process's own file system, then in ours.
pub(super) fn open_separate(binary: &Binary, elf: &Elf<'_>) -> Option<(File, MappedFile)> {
    let origin = binary.origin.as_ref()?;
    let link = elf.gnu_debuglink().ok().flatten();
    let mut paths = Vec::new();
    if let Some((first, rest)) = binary.build_id.split_at_checked(2) {
        paths.push(PathBuf::from(format!("{DEBUG_FOLDER}/.build-id/{first}/{rest}.debug")));
    }
    if let Some(((name, _), folder)) = link.zip(origin.path.parent()) {
        let name = String::from_utf8_lossy(name);
        let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.to_owned(), folder.join(".debug"), mirrored].map(|folder| folder.join(&*name)));
    }
    let belongs = |bytes: &MappedFile| {
        let Ok(debug) = Elf::parse(&**bytes) else { return false };
        let is_same_build = match &*binary.build_id {
            "" => link.is_some_and(|(_, checksum)| crc32fast::hash(bytes) == checksum),
            wanted => build_id(&debug) == wanted,
        };
        is_same_build && debug.symbol_table().is_some()
    };
    let own_root = RootDir::of(std::process::id());
    let roots = origin.root.iter().chain(&own_root);
    let mut files = roots.flat_map(|root| paths.iter().filter_map(|path| root.open(path)));
    files.find_map(|file| MappedFile::new(&file).ok().filter(belongs).map(|bytes| (file, bytes)))
}

/// An xz-compressed ELF file with the symbols that `.dynsym` lacks, as Fedora ships.
pub(super) fn mini_debug_info(elf: &Elf<'_>) -> Option<Bytes> {
    let mut packed = elf.section_by_name(".gnu_debugdata")?.data().ok()?;
    let mut bytes = Vec::new();
    let unpacker = lzma_rust2::XzReader::new(&mut packed, false);
    std::io::Read::read_to_end(
        &mut std::io::Read::take(unpacker, LARGEST_MINI_DEBUG_INFO as u64),
        &mut bytes,
    )
    .ok()?;
    bytes.shrink_to_fit();
    Some(Bytes::Owned(bytes))
}

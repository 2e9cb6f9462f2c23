//! Where the symbols and DWARF of a stripped binary may be: a separate file, or MiniDebugInfo.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{Binary, Bytes, Elf, Mapped, Origin};
use crate::host::RootDir;

const DEBUG_FOLDER: &str = "/usr/lib/debug";
const LARGEST_MINI_DEBUG_INFO: usize = 16 << 20;
/// That of `xz -9`, with some to spare.
const LARGEST_XZ_DICTIONARY_KIB: u32 = 80 << 10;
/// Without a build id, a debug file has to be read in full to be recognised.
const LARGEST_CHECKSUMMED: usize = 256 << 20;

pub(super) fn separate(binary: &Binary, elf: &Elf<'_>) -> Option<Bytes> {
    open_separate(binary, elf).map(|(_, bytes)| Bytes::Mapped(bytes))
}

/// Looks where gdb does.
pub(super) fn open_separate(binary: &Binary, elf: &Elf<'_>) -> Option<(File, Mapped)> {
    let origin = binary.origin.as_ref()?;
    let link = elf.debug_link();
    let mut paths = Vec::from_iter(by_build_id(&binary.build_id));
    if let Some(((name, _), folder)) = link.zip(origin.path.parent()) {
        let name = String::from_utf8_lossy(name);
        let mirrored = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        paths.extend([folder.to_owned(), folder.join(".debug"), mirrored].map(|folder| folder.join(&*name)));
    }
    let belongs = |bytes: &Mapped| {
        let Some(debug) = Elf::parse(bytes).ok().filter(|it| it.section(".symtab").is_some()) else {
            return false;
        };
        match &*binary.build_id {
            "" => link.is_some_and(|(_, wanted)| checksum(bytes) == Some(wanted)),
            wanted => debug.build_id == wanted,
        }
    };
    open_first(origin, &paths, belongs)
}

/// The file to which `dwz` has moved what `debug` shares with other binaries.
pub(super) fn supplementary(binary: &Binary, debug: &Elf<'_>) -> Option<Bytes> {
    let (origin, (path, build_id)) = binary.origin.as_ref().zip(debug.supplementary_link())?;
    let stated = origin.path.with_file_name(&*String::from_utf8_lossy(path));
    let belongs = |bytes: &Mapped| Elf::parse(bytes).is_ok_and(|it| it.build_id == build_id);
    open_first(origin, &[by_build_id(&build_id)?, stated], belongs).map(|(_, bytes)| Bytes::Mapped(bytes))
}

fn by_build_id(build_id: &str) -> Option<PathBuf> {
    let (first, rest) = build_id.split_at_checked(2)?;
    Some(format!("{DEBUG_FOLDER}/.build-id/{first}/{rest}.debug").into())
}

/// First in the process's own file system, then in ours.
fn open_first(
    origin: &Origin,
    paths: &[PathBuf],
    belongs: impl Fn(&Mapped) -> bool,
) -> Option<(File, Mapped)> {
    let own_root = RootDir::of(std::process::id());
    let roots = origin.root.iter().chain(&own_root);
    let mut files = roots.flat_map(|root| paths.iter().filter_map(|path| root.open(path)));
    files.find_map(|file| origin.room.map(&file).ok().filter(&belongs).map(|bytes| (file, bytes)))
}

fn checksum(bytes: &[u8]) -> Option<u32> {
    (bytes.len() <= LARGEST_CHECKSUMMED).then(|| crc32fast::hash(bytes))
}

/// An xz-compressed ELF file with the symbols that `.dynsym` lacks, as Fedora ships.
pub(super) fn mini_debug_info(elf: &Elf<'_>) -> Option<Bytes> {
    let packed = elf.section(".gnu_debugdata")?.bytes(elf.bytes);
    let mut packed = Some(packed).filter(|it| it.len() <= LARGEST_MINI_DEBUG_INFO)?;
    let mut bytes = Vec::new();
    let unpacker = lzma_rust2::XzReader::new_mem_limit(&mut packed, false, LARGEST_XZ_DICTIONARY_KIB);
    std::io::Read::read_to_end(
        &mut std::io::Read::take(unpacker, LARGEST_MINI_DEBUG_INFO as u64),
        &mut bytes,
    )
    .ok()?;
    bytes.shrink_to_fit();
    Some(Bytes::Owned(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binary::Room;

    #[test]
    fn a_huge_sparse_file_is_not_read() {
        let checksum_of_zeros = |length: u64| {
            let file = tempfile::tempfile().unwrap();
            file.set_len(length).unwrap();
            Room::new(1).map(&file).ok().map(|bytes| checksum(&bytes))
        };
        assert_eq!([4, 1 << 30, 1 << 34].map(checksum_of_zeros), [Some(Some(0x2144_df1c)), Some(None), None]);
    }
}

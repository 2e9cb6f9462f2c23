//! The tables in which HotSpot describes its own structures for debuggers (`vmStructs.cpp`).

use foldhash::HashMap;

use crate::binary::{Binary, FileAddress};
use crate::runtimes::fields::Fields;
use crate::runtimes::reader::Process;

/// Real tables have under 1,000.
const MOST_ENTRIES: u64 = 4096;
const LONGEST_ENTRY: u64 = 128;
const LONGEST_NAME: usize = 128;

/// By `Type::field`, a field's offset, or its address in the file if it is static. By `Type`, its size.
pub(super) struct Structs(HashMap<String, u64>);

impl Structs {
    /// The tables are filled in as the library is loaded, so they are read from a process.
    pub fn read(binary: &Binary, process: &Process) -> Option<Self> {
        let exported = |name: &str| {
            let address = binary.exported(&[&format!("gHotSpotVM{name}")])?;
            process.memory.word(process.address_of(address))
        };
        let name_at = |entry: &[u8], offset: u64| {
            let text =
                binary.code(FileAddress(entry.u64_at(offset)?.wrapping_sub(process.bias)), LONGEST_NAME)?;
            std::str::from_utf8(&text[..memchr::memchr(0, text)?]).ok()
        };
        let table = |name: &str| {
            let stride = exported(&format!("{name}EntryArrayStride"))?;
            let stride = Some(stride).filter(|stride| (1..=LONGEST_ENTRY).contains(stride))?;
            let mut bytes = vec![0; (stride * MOST_ENTRIES) as usize];
            let length = process.memory.read_some(exported(&format!("{name}s"))?, &mut bytes)?;
            bytes.truncate(length);
            Some((bytes, stride as usize, exported(&format!("{name}EntryTypeNameOffset"))?))
        };
        let mut values = HashMap::default();

        let (bytes, stride, type_name) = table("Struct")?;
        let column = |name| exported(&format!("StructEntry{name}Offset"));
        let (field_name, is_static) = (column("FieldName")?, column("IsStatic")?);
        let (offset, address) = (column("Offset")?, column("Address")?);
        for entry in bytes.chunks_exact(stride).take_while(|entry| entry.u64_at(type_name) != Some(0)) {
            let (Some(owner), Some(field)) = (name_at(entry, type_name), name_at(entry, field_name)) else {
                continue;
            };
            let value = match entry.u32_at(is_static)? {
                0 => entry.u64_at(offset)?,
                _ => entry.u64_at(address)?.wrapping_sub(process.bias),
            };
            values.insert(format!("{owner}::{field}"), value);
        }

        let (bytes, stride, type_name) = table("Type")?;
        let size = exported("TypeEntrySizeOffset")?;
        for entry in bytes.chunks_exact(stride).take_while(|entry| entry.u64_at(type_name) != Some(0)) {
            values.extend(name_at(entry, type_name).map(str::to_owned).zip(entry.u64_at(size)));
        }
        Some(Self(values))
    }

    /// An offset or a size. It is small, so a buffer of that size can be made.
    pub fn get(&self, name: &str) -> Option<u64> {
        self.0.get(name).copied().filter(|&value| value < 4096)
    }

    pub fn address(&self, name: &str) -> Option<FileAddress> {
        self.0.get(name).copied().map(FileAddress)
    }
}

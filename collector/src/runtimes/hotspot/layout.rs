//! Where the fields that we read are, by HotSpot's own account.

use std::ops::Range;

use super::structs::Structs;
use crate::binary::FileAddress;

/// The tables give no field's meaning, which changes between releases, so only those that are tested are read.
pub(super) const VERSIONS: [u32; 4] = [11, 17, 21, 25];

pub(super) struct Layout {
    pub call_stub_return: FileAddress,
    pub perf_memory: [FileAddress; 2],
    /// From 20 on, compressed numbers have no zero byte.
    pub excludes_zero: bool,
    pub heap: HeapLayout,
    pub blob: BlobLayout,
    pub nmethod: NmethodLayout,
    pub method: MethodLayout,
    pub codelets: CodeletLayout,
}

pub(super) struct HeapLayout {
    pub heaps: FileAddress,
    pub array_data: u64,
    pub memory: u64,
    pub segment_map: u64,
    pub log2_segment_size: u64,
    pub low_boundary: u64,
    pub high_boundary: u64,
    pub block_size: u64,
    pub block_is_used: u64,
}

/// A field that says where something is.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Pointer(u64),
    /// 32 bits, counted from the start of the blob.
    Offset(u64),
    /// 32 bits, counted from what another field points to.
    Apart {
        base: u64,
        offset: u64,
    },
}

pub(super) struct BlobLayout {
    pub name: u64,
    pub size: u64,
    pub frame_words: u64,
    pub code: Place,
}

pub(super) struct NmethodLayout {
    pub size: u64,
    pub method: u64,
    pub compile_id: u64,
    /// Has 16 bits in 25, and no prologue is longer than they can say.
    pub frame_complete: u64,
    pub original_pc: u64,
    pub stubs: Place,
    pub deopt_handlers: [Place; 2],
    pub metadata: Place,
    pub scopes: Place,
    pub pc_descs: [Place; 2],
}

pub(super) struct MethodLayout {
    pub const_method: u64,
    pub const_method_size: u64,
    pub constants: u64,
    pub size_in_words: u64,
    pub flags: u64,
    pub code_size: u64,
    pub name_index: u64,
    pub pool_size: u64,
    pub pool_cache: u64,
    pub pool_holder: u64,
    pub pool_length: u64,
    pub source_file_index: SourceFileIndex,
    pub class_name: u64,
    /// The end of a `Klass`, from its loader on. It holds the serial number that Flight Recorder gives each.
    pub class_identity: Range<usize>,
    pub class_constants: u64,
    pub symbol_length: u64,
    pub symbol_body: u64,
}

#[derive(Clone, Copy)]
pub(super) enum SourceFileIndex {
    InClass(u64),
    InPool(u64),
}

pub(super) struct CodeletLayout {
    pub queue: FileAddress,
    pub buffer: u64,
    pub queue_end: u64,
    pub size: u64,
    pub description: u64,
}

impl Layout {
    pub fn of(structs: &Structs, version: u32) -> Option<Self> {
        let get = |name| structs.get(name);
        Some(Self {
            call_stub_return: structs.address("StubRoutines::_call_stub_return_address")?,
            perf_memory: [structs.address("PerfMemory::_start")?, structs.address("PerfMemory::_top")?],
            excludes_zero: version >= 20,
            heap: HeapLayout {
                heaps: structs.address("CodeCache::_heaps")?,
                array_data: get("GrowableArray<int>::_data")?,
                memory: get("CodeHeap::_memory")?,
                segment_map: get("CodeHeap::_segmap")?,
                log2_segment_size: get("CodeHeap::_log2_segment_size")?,
                low_boundary: get("VirtualSpace::_low_boundary")?,
                high_boundary: get("VirtualSpace::_high_boundary")?,
                block_size: get("HeapBlock")?,
                block_is_used: get("HeapBlock::Header::_used")?,
            },
            blob: BlobLayout {
                name: get("CodeBlob::_name")?,
                size: get("CodeBlob::_size")?,
                frame_words: get("CodeBlob::_frame_size")?,
                code: place(structs, "CodeBlob::_code_begin", "CodeBlob::_code_offset")?,
            },
            nmethod: NmethodLayout::of(structs)?,
            method: MethodLayout::of(structs)?,
            codelets: CodeletLayout {
                queue: structs.address("AbstractInterpreter::_code")?,
                buffer: get("StubQueue::_stub_buffer")?,
                queue_end: get("StubQueue::_queue_end")?,
                size: get("InterpreterCodelet::_size")?,
                description: get("InterpreterCodelet::_description")?,
            },
        })
    }
}

fn place(structs: &Structs, pointer: &str, offset: &str) -> Option<Place> {
    structs.get(pointer).map(Place::Pointer).or_else(|| structs.get(offset).map(Place::Offset))
}

impl NmethodLayout {
    fn of(structs: &Structs) -> Option<Self> {
        let get = |name| structs.get(name);
        let offset = |name| get(name).map(Place::Offset);
        let apart = |base, offset| Some(Place::Apart { base: get(base)?, offset: get(offset)? });
        let immutable = |offset| apart("nmethod::_immutable_data", offset);
        let deopt_handler = |name| {
            place(structs, &format!("CompiledMethod::_{name}_begin"), &format!("nmethod::_{name}_offset"))
        };
        // 25 keeps what describes the code outside the code cache.
        let (metadata, scopes, pc_descs) = match immutable("nmethod::_scopes_data_offset") {
            Some(scopes) => (
                apart("CodeBlob::_mutable_data", "CodeBlob::_relocation_size")?,
                scopes,
                [immutable("nmethod::_scopes_pcs_offset")?, scopes],
            ),
            None => (
                offset("nmethod::_metadata_offset")?,
                Place::Pointer(get("CompiledMethod::_scopes_data_begin")?),
                [offset("nmethod::_scopes_pcs_offset")?, offset("nmethod::_dependencies_offset")?],
            ),
        };
        Some(Self {
            size: get("nmethod")?,
            method: get("CompiledMethod::_method").or(get("nmethod::_method"))?,
            compile_id: get("nmethod::_compile_id")?,
            frame_complete: get("CodeBlob::_frame_complete_offset")?,
            original_pc: get("nmethod::_orig_pc_offset")?,
            stubs: offset("nmethod::_stub_offset")?,
            deopt_handlers: [deopt_handler("deopt_handler")?, deopt_handler("deopt_mh_handler")?],
            metadata,
            scopes,
            pc_descs,
        })
    }
}

impl MethodLayout {
    fn of(structs: &Structs) -> Option<Self> {
        let get = |name| structs.get(name);
        let in_pool = get("ConstantPool::_source_file_name_index").map(SourceFileIndex::InPool);
        let in_class = get("InstanceKlass::_source_file_name_index").map(SourceFileIndex::InClass);
        Some(Self {
            const_method: get("Method::_constMethod")?,
            const_method_size: get("ConstMethod")?,
            constants: get("ConstMethod::_constants")?,
            size_in_words: get("ConstMethod::_constMethod_size")?,
            flags: get("ConstMethod::_flags").or(get("ConstMethod::_flags._flags"))?,
            code_size: get("ConstMethod::_code_size")?,
            name_index: get("ConstMethod::_name_index")?,
            pool_size: get("ConstantPool")?,
            pool_cache: get("ConstantPool::_cache")?,
            pool_holder: get("ConstantPool::_pool_holder")?,
            pool_length: get("ConstantPool::_length")?,
            source_file_index: in_pool.or(in_class)?,
            class_identity: get("Klass::_class_loader_data")? as usize..get("Klass")? as usize,
            class_name: get("Klass::_name")?,
            class_constants: get("InstanceKlass::_constants")?,
            symbol_length: get("Symbol::_length")?,
            symbol_body: get("Symbol::_body")?,
        })
    }
}

// Follows V8's frames by their frame pointers, and says which function each runs. The collector moves what a frame
// points to within milliseconds, so a function goes by the ids of its script and its literal, which last.

#include "walker.h"

#if defined(TARGET_x86_64)

#define V8_MOST_STEPS 4096
#define V8_MEMO_SIZE 64
#define V8_SITE_SLOTS 512
// The record's form is in `record.rs`.
#define V8_HEAD_WORDS 3
#define V8_SITE_WORDS 4
#define V8_FIRST_FRAME (V8_HEAD_WORDS + 3 * V8_SITE_WORDS)
#define V8_UNKNOWN 0xffffffULL
#define V8_SEARCH_WORDS 60
#define V8_SEARCH_BYTES 32768
#define V8_LARGEST_FRAME (1 << 20)
#define V8_PAGE 4096
#define V8_CODE_WORDS 8
#define V8_NAME_BYTES 32

// In the order of `Layout::settings`. Sets have a bit for each type of frame.
struct v8_settings {
    u64 shared_in_function, name_in_shared, script_in_shared, literal_in_shared;
    u64 shared_type, script_type, debug_info_type;
    u64 entry_frames, trampoline_frames, exit_frames, regexp_frames, wasm_frames;
};

// The words around a frame pointer. An entry frame has `next_exit`, and an interpreted one has its bytecode.
struct v8_frame {
    u64 next_exit, unused[2], bytecode_offset, bytecode, argument_count, function, marker, caller, return_address;
};

// Stacks repeat themselves. What is remembered holds for one sample, except the hash of a script's name.
struct v8_walk {
    u64 sample, sp, fp, pc, bytecode, bytecode_offset;
    // `searched` is the last frame that was sound, and then how far the search for a frame of V8's has come.
    u64 searched, search_end, is_searching;
    u64 run_start, last_type, has_entry, is_whole, shared_map;
    struct v8_function { u64 address, sample, shared, ids, name_hash; } functions[V8_MEMO_SIZE];
    struct v8_script { u64 address, sample, attachment; u32 id, name_hash; } scripts[V8_MEMO_SIZE];
    struct v8_code { u64 address; u32 sample, hash; } codes[V8_MEMO_SIZE];
    // Where in the record a site may be.
    u16 sites[V8_SITE_SLOTS];
    // A part of the stack. A read costs as much as copying a page.
    u64 window_start, window_bytes;
    u8 window[V8_PAGE + sizeof(struct v8_frame)];
};

MAP(v8_walks, PER_CPU_MAP, 1, u32, struct v8_walk);

INLINE struct v8_walk *v8_get_walk(void) {
    u32 only = 0;
    return map_lookup(&v8_walks, &only);
}

INLINE u64 v8_slot(u64 address) {
    return address * 0x9e3779b97f4a7c15 >> 58;
}

INLINE int v8_is_object(u64 word) {
    return (word & 0xffff800000000007) == 1 && word > 0xffff;
}

// While the collector moves an object, the old copy has the new one's address in place of its map.
INLINE u64 v8_type(u64 map) {
    return (u16)user_word((map & 1 ? map : user_word(map)) + 11);
}

// A set with the one type of frame, or an empty one for a frame that has a context.
INLINE u64 v8_frame_type(u64 marker) {
    return marker & ~126ULL ? 0 : 1ULL << (marker >> 1);
}

// As `hash` in `record.rs`.
INLINE u32 v8_hash(u64 *words, int count) {
    u64 hash = 0;
#pragma unroll
    for (int index = 0; index < count; index++) {
        hash = (hash ^ words[index]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return (hash & ~3) | 1;
}

// Direct, through a register, or through memory with a short or a long offset.
INLINE int v8_ends_in_call(u64 bytes) {
    return (u8)(bytes >> 24) == 0xe8 || (bytes >> 48 & 0xf8ff) == 0xd0ff || (bytes >> 40 & 0xf8ff) == 0x50ff ||
           (bytes >> 16 & 0xf8ff) == 0x90ff;
}

// Of the end of a string, or 0 unless its text is one byte a character and follows its head.
GLOBAL int v8_name_hash(u64 string) {
    u64 type = v8_type(user_word(string - 1)), words[V8_NAME_BYTES / 8] = {0};
    if (type != 0x08 && type != 0x28) return 0;
    u64 length = (u32)user_word(string + 11), taken = length;
    if (taken > V8_NAME_BYTES) taken = V8_NAME_BYTES;
    // Or the compiler bounds a copy of it, which the verifier does not follow.
    asm volatile("" : "+r"(taken));
    if (taken > V8_NAME_BYTES || read_user(words, taken, string + 15 + length - taken)) return 0;
    return v8_hash(words, V8_NAME_BYTES / 8);
}

// Of the instructions before an address. Other code may be there by the time that the sample is read. Its second
// bit says whether they end in a call.
GLOBAL int v8_code_hash(u64 address) {
    struct v8_walk *walk = v8_get_walk();
    if (!walk) return 0;
    struct v8_code *code = &walk->codes[v8_slot(address)];
    if (code->address != address || code->sample != (u32)walk->sample) {
        u64 words[V8_CODE_WORDS];
        int has_failed = read_user(words, sizeof words, address - sizeof words);
        code->hash = has_failed ? 0 : v8_hash(words, V8_CODE_WORDS) | v8_ends_in_call(words[V8_CODE_WORDS - 1]) << 1;
        code->address = address;
        code->sample = walk->sample;
    }
    return code->hash;
}

// Fills the script's slot. Its id is 0 for what is no script, as a builtin has.
GLOBAL int v8_read_script(u64 address) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return 0;
    struct v8_settings *at = (void *)scratch->settings;
    struct v8_script *script = &walk->scripts[v8_slot(address)];
    u64 words[9];
    read_user(words, sizeof words, address - 1);
    u64 type = v8_type(words[0]);
    if (type == at->debug_info_type) {
        read_user(words, sizeof words, words[3] - 1);
        type = v8_type(words[0]);
    }
    u32 id = type == at->script_type ? words[8] >> 32 : 0;
    if (script->address != address || script->id != id || script->attachment != scratch->attachment) {
        script->name_hash = id ? v8_name_hash(words[2]) : 0;
    }
    script->address = address;
    script->sample = walk->sample;
    script->attachment = scratch->attachment;
    script->id = id;
    return 0;
}

// Fills the function's slot. Its `shared` is 0 for what is no function.
GLOBAL int v8_read_function(u64 address) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return 0;
    struct v8_settings *at = (void *)scratch->settings;
    struct v8_function *function = &walk->functions[v8_slot(address)];
    *function = (struct v8_function){address, walk->sample};
    u64 shared = v8_is_object(address) ? user_word(address + at->shared_in_function - 1) : 0;
    if (!v8_is_object(shared) || !read_structure(scratch, shared - 1, at->literal_in_shared + 4)) return 0;
    u64 map = FIELD(scratch, u64, 0), script_address = FIELD(scratch, u64, at->script_in_shared);
    if (map != walk->shared_map && v8_type(map) != at->shared_type) return 0;
    walk->shared_map = map;
    struct v8_script *script = &walk->scripts[v8_slot(script_address)];
    if (script->address != script_address || script->sample != walk->sample) v8_read_script(script_address);
    function->shared = shared;
    function->ids = (u64)script->id << 32 | FIELD(scratch, u32, script->id ? at->literal_in_shared : at->name_in_shared);
    function->name_hash = script->name_hash;
    return 0;
}

INLINE struct v8_function *v8_function_at(struct v8_walk *walk, u64 address) {
    struct v8_function *function = &walk->functions[v8_slot(address)];
    if (function->address != address || function->sample != walk->sample) v8_read_function(address);
    return function;
}

INLINE void v8_write_site(u64 *words, u64 pc, struct v8_function *function) {
    words[0] = pc;
    words[1] = function->shared;
    words[2] = function->ids;
    words[3] = (u64)(u32)v8_code_hash(pc) << 32 | function->name_hash;
}

// Adds the frame's word, and its site unless the record has that. Says whether there was room.
GLOBAL int v8_add_frame(u64 word, u64 pc, u64 address) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return 0;
    u64 length = scratch->length;
    if (length > MOST_WORDS - 1 - V8_SITE_WORDS) return 0;
    struct v8_function *function = v8_function_at(walk, address);
    u16 *slot = &walk->sites[(pc ^ function->shared << 8) * 0x9e3779b97f4a7c15 >> 55];
    u64 site = *slot;
    asm volatile("" : "+r"(site));
    int is_known = site < MOST_WORDS - V8_SITE_WORDS && site > V8_FIRST_FRAME && site < length && scratch->words[site] == pc &&
                   scratch->words[site + 1] == function->shared;
    if (!is_known) {
        *slot = site = length + 1;
        v8_write_site(scratch->words + length + 1, pc, function);
    }
    scratch->words[length] = word | site << 24;
    scratch->length = length + 1 + (is_known ? 0 : V8_SITE_WORDS);
    return 1;
}

// Native code without frame pointers breaks the chain, so this looks for what seems to be a frame of V8's. One that
// an earlier call left behind leads nowhere, and then the search goes on. Says whether the walk does.
GLOBAL int v8_search(void) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return 0;
    struct v8_settings *at = (void *)scratch->settings;
    u64 start = walk->searched, *words = (u64 *)scratch->buffer;
    if (start >= walk->search_end || !read_structure(scratch, start, 8 * (V8_SEARCH_WORDS + 2))) return 0;
    walk->searched += 8 * V8_SEARCH_WORDS;
    for (int index = 0; index < V8_SEARCH_WORDS; index++) {
        u64 fp = start + 8 * index + 16;
        if (words[index + 2] - fp > V8_LARGEST_FRAME) continue;
        u64 type = v8_frame_type(words[index + 1]);
        // An exit frame has the stack pointer where others have their function.
        int is_exit = type & at->exit_frames && fp - words[index] <= 1024;
        if (!is_exit && !(type & at->trampoline_frames) && !(words[index] & words[index + 1] & 1)) continue;
        walk->fp = fp;
        walk->searched = fp - 8;
        walk->pc = 0;
        break;
    }
    return 1;
}

// Null if it cannot be read. The page after it may be beyond the stack.
INLINE struct v8_frame *v8_frame_at(struct v8_walk *walk, u64 fp) {
    u64 start = fp - __builtin_offsetof(struct v8_frame, caller), offset = start - walk->window_start;
    if (offset >= V8_PAGE || offset + sizeof(struct v8_frame) > walk->window_bytes) {
        u64 bytes = sizeof(struct v8_frame) + (-(start + sizeof(struct v8_frame)) & (V8_PAGE - 1));
        walk->window_start = start;
        walk->window_bytes = read_user(walk->window, bytes, start) ? 0 : bytes;
        offset = 0;
    }
    asm volatile("" : "+r"(offset));
    return walk->window_bytes ? (void *)(walk->window + (offset & (V8_PAGE - 8))) : 0;
}

// Passes one frame, and says whether the walk goes on.
GLOBAL int v8_next_frame(void) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return 0;
    struct v8_settings *at = (void *)scratch->settings;
    u64 fp = walk->fp, depth = fp - walk->sp;
    struct v8_frame *frame = depth >> 27 || fp & 7 ? 0 : v8_frame_at(walk, fp);
    if (!frame) {
        if (walk->has_entry) return 0;
        if (!walk->is_searching) {
            // Other threads than the first have their own data above their stack.
            u64 room = thread_pointer() - walk->searched;
            walk->search_end = walk->searched + (room < V8_SEARCH_BYTES ? room : V8_SEARCH_BYTES);
        }
        walk->is_searching = 1;
        walk->fp = walk->last_type = 0;
        scratch->length = walk->run_start = V8_FIRST_FRAME;
        return v8_search();
    }

    // The innermost frame may be half built, and what is below the stack pointer is left from earlier calls.
    u64 type = depth >= 8 ? v8_frame_type(frame->marker) : 0, next = frame->caller, detail = type ? frame->marker >> 1 : 0;
    int is_entry = type & at->entry_frames && walk->last_type & at->trampoline_frames;
    int is_script = depth >= 16 && v8_is_object(frame->marker);
    if (is_script) {
        detail = depth >= 40 && !(u32)frame->bytecode_offset ? frame->bytecode_offset >> 32 : V8_UNKNOWN;
        // The interpreter saves its place only before a call.
        if (walk->bytecode == frame->bytecode && walk->bytecode_offset < V8_UNKNOWN) detail = walk->bytecode_offset;
        if (detail > V8_UNKNOWN) detail = V8_UNKNOWN;
    }
    // What came before was native frames, whatever they looked like.
    if (type & at->exit_frames) scratch->length = walk->run_start;
    if (is_script || is_entry || type & (at->regexp_frames | at->wasm_frames)) {
        if (!v8_add_frame((u64)is_script << 63 | depth << 36 | detail, walk->pc, is_script ? frame->function : 0)) {
            walk->has_entry = 1;
            return 0;
        }
    }
    if (is_entry || type & at->regexp_frames) walk->run_start = scratch->length;
    if (is_entry) {
        walk->has_entry = 1;
        next = frame->next_exit;
        walk->is_whole = !next;
    }
    if (!walk->is_searching && next - fp < V8_LARGEST_FRAME) walk->searched = fp;
    walk->fp = next > fp ? next : 0;
    walk->pc = frame->return_address;
    walk->last_type = type;
    walk->bytecode = 0;
    return 1;
}

PROGRAM int v8(void *context) {
    struct scratch *scratch = get_scratch();
    struct v8_walk *walk = v8_get_walk();
    if (!scratch || !walk) return KEEP_SAMPLE;
    // The verifier adds up the stacks of all functions in a chain of calls.
    struct saved_registers *registers = (void *)scratch->buffer;
    if (!user_registers(registers)) return KEEP_SAMPLE;
    u64 sp = registers->sp, pc = registers->ip, called = registers->di;
    walk->sample++;
    walk->sp = sp;
    walk->searched = sp & ~7ULL;
    walk->fp = registers->bp;
    walk->pc = pc;
    walk->bytecode = registers->r12;
    walk->bytecode_offset = registers->r9;
    walk->is_searching = walk->last_type = walk->has_entry = walk->is_whole = walk->window_bytes = 0;
    walk->shared_map = ~0ULL;
    scratch->length = walk->run_start = V8_FIRST_FRAME;
    for (int count = 0; count < V8_MOST_STEPS && v8_next_frame(); count++) {}
    if (!walk->has_entry && (walk->is_searching || scratch->length == V8_FIRST_FRAME)) return KEEP_SAMPLE;

    // A function that has no frame yet is still in its register, and one that has left it is still in its slot.
    // Its caller's address is then one of the two top words.
    u64 top[5];
    read_user(top, sizeof top, sp - 24);
    u64 *sites = scratch->words + V8_HEAD_WORDS;
    v8_write_site(sites, pc, v8_function_at(walk, called));
    v8_write_site(sites + V8_SITE_WORDS, top[3], v8_function_at(walk, top[0]));
    v8_write_site(sites + 2 * V8_SITE_WORDS, top[4], v8_function_at(walk, 0));
    scratch->words[0] = walk->is_whole;
    scratch->words[1] = thread_start_time() ^ current_pid_and_tid() << 40;
    scratch->words[2] = sp;
    return send(context, scratch);
}

#else

PROGRAM int v8(void *context) {
    return KEEP_SAMPLE;
}

#endif

// Copies the frames of the sampled process. A request's code is freed at its end, long before the record is read,
// so names are copied too, once for each record. Only what is in opcache's shared memory is left to be read later.

#include "walker.h"

#define PHP_TEXT_BYTES 1024
#define PHP_SLOTS 64

// The same in every version.
struct php_frame {
    u64 instruction, call, return_value, function, object;
    u32 call_flags, arguments;
    u64 previous;
};
enum { PHP_NAME = 8, PHP_CLASS = 16, PHP_CLASS_NAME = 8, PHP_TEXT = 24, PHP_LINE = 24, PHP_INSTRUCTION_BYTES = 32 };
enum { PHP_GENERATOR_FRAME = 56, PHP_DELEGATE = 152, PHP_PLACEHOLDER = 184 };
enum { PHP_INTERNAL_FUNCTION = 1, PHP_USER_FUNCTION = 2, PHP_EVAL_CODE = 4, PHP_CALL_TOP = 1 << 17 };
enum { PHP_FLAGS = 4, PHP_TRAMPOLINE = 1 << 18, PHP_CLOSURE = 1 << 22, PHP_USER_CLASS = 2 };

// In the order of `PhpReader::walker`.
struct php_settings {
    u64 top_frame;
    u64 instruction_count, instructions, file;
    // All 0 without opcache.
    u64 shared_start, shared_bytes, restart_counts;
};

// As in `record.rs`.
enum { PHP_IS_WHOLE, PHP_RESTARTS, PHP_HEAD_WORDS };
enum { PHP_TEXT_ENTRY, PHP_FUNCTION_ENTRY, PHP_FRAME_ENTRY, PHP_REGISTER_ENTRY };
enum { PHP_IS_TOP = 1 << 8, PHP_IS_DELEGATING = 1 << 9 };
#define PHP_UNREADABLE 1

enum { PHP_FRAME, PHP_GENERATOR, PHP_FRAME_REGISTER, PHP_INSTRUCTION_REGISTER };

// What the record already has, by a hash of its address. Two that share a slot are only copied more often.
struct php_copied {
    u64 texts[PHP_SLOTS], functions[PHP_SLOTS];
    struct { u64 start, bytes; } code[PHP_SLOTS];
};

MAP(php_copies, PER_CPU_MAP, 1, u32, struct php_copied);

// The start of `bpf_perf_event_data`, with the registers in which PHP keeps its frame and its instruction.
struct php_registers {
#if defined(TARGET_x86_64)
    u64 instruction, frame;
#else
    u64 others[27], frame, instruction;
#endif
};

INLINE struct php_copied *php_get_copied(void) {
    u32 only = 0;
    return map_lookup(&php_copies, &only);
}

INLINE u64 php_slot(u64 address) {
    return (address * 0x9e3779b97f4a7c15 >> 32) % PHP_SLOTS;
}

INLINE int php_is_shared(struct scratch *scratch, u64 address) {
    struct php_settings *at = (void *)scratch->settings;
    return address - at->shared_start < at->shared_bytes;
}

// Says whether the record had room.
GLOBAL int php_add_text(u64 address) {
    struct scratch *scratch = get_scratch();
    struct php_copied *copied = php_get_copied();
    if (!scratch || !copied) return 0;
    u64 *slot = &copied->texts[php_slot(address)], length = scratch->length;
    if (!address || *slot == address || php_is_shared(scratch, address)) return 1;
    if (length > MOST_WORDS - 2 - PHP_TEXT_BYTES / 8) return 0;
    u64 *words = scratch->words + length;
    u64 bytes = read_user_text(words + 2, PHP_TEXT_BYTES, address + PHP_TEXT) - 1;
    if (bytes >= PHP_TEXT_BYTES - 1) return 1;
    words[0] = PHP_TEXT_ENTRY | bytes << 32;
    words[1] = *slot = address;
    scratch->length = length + 2 + (bytes + 7) / 8;
    return 1;
}

// Says whether the record had room. One that cannot be read gets no entry, and so no name.
GLOBAL int php_add_function(u64 address) {
    struct scratch *scratch = get_scratch();
    struct php_copied *copied = php_get_copied();
    if (!scratch || !copied) return 0;
    struct php_settings *at = (void *)scratch->settings;
    u64 slot = php_slot(address);
    if (copied->functions[slot] == address) return 1;
    copied->functions[slot] = address;
    copied->code[slot].bytes = 0;
    // An internal function is shorter, and may be the last thing in its mapping.
    if (!read_structure(scratch, address, at->file + 16) && !read_structure(scratch, address, PHP_CLASS + 8)) return 1;
    u64 type = FIELD(scratch, u8, 0), name = FIELD(scratch, u64, PHP_NAME), class = FIELD(scratch, u64, PHP_CLASS);
    u64 file = 0, start_line = 0, flags = FIELD(scratch, u32, PHP_FLAGS);
    // What stands in for `__call` is named by whatever string was called, which may be a user's data.
    if (type == PHP_USER_FUNCTION && flags & PHP_TRAMPOLINE) return 1;
    if (type == PHP_INTERNAL_FUNCTION && flags & PHP_CLOSURE && (u8)user_word(class) == PHP_USER_CLASS) return 1;
    if (type == PHP_USER_FUNCTION || type == PHP_EVAL_CODE) {
        file = FIELD(scratch, u64, at->file) ?: PHP_UNREADABLE;
        start_line = FIELD(scratch, u32, at->file + 8);
        copied->code[slot].start = FIELD(scratch, u64, at->instructions);
        copied->code[slot].bytes = (u64)FIELD(scratch, u32, at->instruction_count) * PHP_INSTRUCTION_BYTES;
    } else if (type != PHP_INTERNAL_FUNCTION) {
        return 1;
    }
    if (class) class = user_word(class + PHP_CLASS_NAME) ?: PHP_UNREADABLE;
    if (!php_add_text(name) || !php_add_text(class) || !php_add_text(file)) return 0;
    u64 *words = add_words(scratch, 5);
    if (!words) return 0;
    words[0] = PHP_FUNCTION_ENTRY | start_line << 32;
    words[1] = address;
    words[2] = name;
    words[3] = class;
    words[4] = file;
    return 1;
}

// A frame's own instruction is saved only before what may call or throw. `running` is the register's, or 0.
GLOBAL int php_add_frame(u64 function, u64 saved, u64 running, u64 flags) {
    struct scratch *scratch = get_scratch();
    struct php_copied *copied = php_get_copied();
    if (!scratch || !copied) return 0;
    u64 line = 0, *words;
    if (!php_is_shared(scratch, function)) {
        if (!php_add_function(function)) return 0;
        u64 slot = php_slot(function), start = copied->code[slot].start, bytes = copied->code[slot].bytes;
        u64 offset = (running - start < bytes ? running : saved) - start;
        if (offset < bytes && offset % PHP_INSTRUCTION_BYTES == 0) line = user_word(start + offset + PHP_LINE);
    } else if (running) {
        if (!(words = add_words(scratch, 2))) return 0;
        words[0] = PHP_REGISTER_ENTRY;
        words[1] = running;
    }
    if (!(words = add_words(scratch, 3))) return 0;
    words[0] = PHP_FRAME_ENTRY | flags | line << 32;
    words[1] = function;
    words[2] = saved;
    return 1;
}

// Takes one step, and says whether the walk goes on.
GLOBAL int php_next_frame(void) {
    struct scratch *scratch = get_scratch();
    if (!scratch) return 0;
    u64 *state = scratch->state, address = state[PHP_FRAME], generator = state[PHP_GENERATOR];
    struct php_frame frame;
    // Those that wait in `yield from` are not in the list of frames. The last of their chain is the one that runs.
    if (generator) {
        state[PHP_GENERATOR] = user_word(generator + PHP_DELEGATE);
        if (!state[PHP_GENERATOR]) return 1;
        read_user(&frame, sizeof frame, user_word(generator + PHP_GENERATOR_FRAME));
        return php_add_frame(frame.function, frame.instruction, 0, PHP_IS_DELEGATING);
    }
    if (!address || read_user(&frame, sizeof frame, address)) return 0;
    state[PHP_FRAME] = frame.previous;
    u64 is_top = frame.call_flags & PHP_CALL_TOP ? PHP_IS_TOP : 0;
    if (frame.function) {
        u64 running = address == state[PHP_FRAME_REGISTER] ? state[PHP_INSTRUCTION_REGISTER] : 0;
        if (!php_add_frame(frame.function, frame.instruction, running, is_top)) return 0;
    } else if (address - frame.object == PHP_PLACEHOLDER) {
        state[PHP_GENERATOR] = frame.object;
    }
    scratch->words[PHP_IS_WHOLE] = !frame.previous;
    return 1;
}

PROGRAM int php(struct php_registers *context) {
    struct scratch *scratch = get_scratch();
    struct php_copied *copied = php_get_copied();
    if (!scratch || !copied) return KEEP_SAMPLE;
    struct php_settings *at = (void *)scratch->settings;
    u64 *state = scratch->state, restarts[3] = {0};
    state[PHP_FRAME] = user_word(at->top_frame);
    if (!state[PHP_FRAME]) return KEEP_SAMPLE;
    state[PHP_GENERATOR] = 0;
    state[PHP_FRAME_REGISTER] = context->frame;
    state[PHP_INSTRUCTION_REGISTER] = context->instruction;
    __builtin_memset(copied->texts, 0, sizeof copied->texts);
    __builtin_memset(copied->functions, 0, sizeof copied->functions);
    // Without the count, nothing in shared memory could be trusted later.
    if (at->restart_counts && read_user(restarts, sizeof restarts, at->restart_counts)) at->shared_bytes = 0;

    scratch->words[PHP_IS_WHOLE] = 0;
    scratch->words[PHP_RESTARTS] = restarts[0] + restarts[1] + restarts[2];
    scratch->length = PHP_HEAD_WORDS;
    for (int count = 0; count < MOST_WORDS / 3 && php_next_frame(); count++) {}
    return send(context, scratch);
}

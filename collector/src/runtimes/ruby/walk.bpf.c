// Copies the control frames of the sampled thread's fiber.
//
// A method is known by its serial number, which is never reused. Code outside methods has none and is often freed
// once it has run, so its label and path are copied.

#include "walker.h"

#define RUBY_FRAME_WORDS 5
#define RUBY_FRAMES_A_READ 7
#define RUBY_MOST_SCOPES 31
#define RUBY_TEXT_WORDS 50
#define RUBY_WINDOW_BYTES 512
#define RUBY_METHOD_BITS 8
// How far the search for `ruby_current_ec` goes in a thread's table of local storage, and in each block of that.
#define RUBY_TABLE_WORDS 64
#define RUBY_BLOCK_WORDS 32

// In the order of `Layout::settings`.
struct ruby_settings {
    u64 frame_bytes, thread_context, native_thread, pthread;
    u64 embedded_text, embedded_length_mask;
    u64 objspace, gc_flags, gc_count;
};

// The starts of Ruby's structures, as every version has them.
struct ruby_context { u64 stack, stack_words, frame, tag, interrupts, fiber, thread; };
struct ruby_scope { u64 entry, previous, flags; };
struct ruby_object { u64 flags, second, third, fourth, fifth; };
struct ruby_body { u32 type, size; u64 instructions, parameters[6], path, label, full_label, first_line; };
enum { RUBY_FRAME_PC = 0, RUBY_FRAME_CODE = 16, RUBY_FRAME_SCOPE = 32 };
enum { RUBY_THREAD_RACTOR = 24, RUBY_THREAD_VM = 32, RUBY_DEFINITION_SERIAL = 40 };
enum { RUBY_STRING = 5, RUBY_ARRAY = 7, RUBY_TYPE = 0x1f, RUBY_EMBEDDING = 0x2000 };
enum { RUBY_CREF = 0x101a, RUBY_SVAR = 0x201a, RUBY_METHOD_ENTRY = 0x601a, RUBY_INTERNAL_TYPE = 0xf01f };
enum { RUBY_SCOPE_IS_LOCAL = 2, RUBY_SCOPE_FINISHES = 0x20 };
enum { RUBY_GC_MODE = 3, RUBY_GC_IS_MARKING = 1, RUBY_GC_IS_RUNNING = 0x20 };

// As in `record.rs`.
enum { RUBY_METHOD = 0x11, RUBY_BLOCK = 0x22, RUBY_C_METHOD = 0x55, RUBY_C_BLOCK = 0x66, RUBY_RESCUE = 0x78, RUBY_DUMMY = 0x79 };
enum { RUBY_IS_WHOLE = 1, RUBY_IS_COLLECTING = 2 };
enum { RUBY_ENDS_RUN = 1 << 21, RUBY_HAS_METHOD = 1 << 22, RUBY_HAS_TEXTS = 1 << 23 };
#define RUBY_SAME_TEXT (~0ULL)

// `held` is what a scope holds. It stays at its address for as long as `stamp` is that of the walk.
struct ruby_method { u64 held, stamp, entry, owner, serial; };

// A read takes about 90 ns whatever its size, so the walk saves as many as it can.
struct ruby_walk {
    // Values grow from the start of the VM's stack, and frames from its end.
    u64 stack, end, frame, in_buffer;
    // Of the attachment and the last collection. It is 0 during one, when objects may move.
    u64 stamp;
    u64 last_texts[2];
    struct ruby_method method;
    // A copy of a part of the values.
    u64 window_start, window_end;
    u8 window[RUBY_WINDOW_BYTES + sizeof(struct ruby_scope)];
    struct ruby_method methods[1 << RUBY_METHOD_BITS];
};

MAP(ruby_walks, PER_CPU_MAP, 1, u32, struct ruby_walk);
// By attachment, the words in that table and block which lead to `ruby_current_ec`.
MAP(ruby_places, LRU_MAP, 4096, u64, u64);

INLINE struct ruby_walk *ruby_get_walk(void) {
    u32 only = 0;
    return map_lookup(&ruby_walks, &only);
}

// The table of a thread's blocks of local storage, one for each library, in glibc and musl.
INLINE u64 ruby_storage_table(u64 pointer) {
#if defined(TARGET_x86_64)
    return user_word(pointer + 8);
#else
    return user_word(pointer) ?: user_word(pointer - 8);
#endif
}

// Whether it is an execution context, and the one that this thread runs.
INLINE int ruby_is_own(struct ruby_settings *at, u64 address, struct ruby_context *context, u64 pointer) {
    if (address < 4096 || address & 7 || read_user(context, sizeof *context, address)) return 0;
    if (user_word(context->thread + at->thread_context) != address) return 0;
    u64 native = at->native_thread ? user_word(context->thread + at->native_thread) : context->thread;
    return is_own_pthread(user_word(native + at->pthread), pointer);
}

// One more than the word of the block that holds the thread's context, or 0.
GLOBAL int ruby_search_block(u64 block, u64 pointer) {
    struct scratch *scratch = get_scratch();
    if (!scratch) return 0;
    struct ruby_context context;
    for (int word = 0; word < RUBY_BLOCK_WORDS; word++) {
        u64 address;
        if (read_user(&address, sizeof address, block + 8 * word)) return 0;
        if (ruby_is_own((void *)scratch->settings, address, &context, pointer)) return word + 1;
    }
    return 0;
}

// From 3.3 on the variable is not exported. It is at the same place in each thread, so it is searched for once.
INLINE u64 ruby_find_context(struct scratch *scratch, u64 pointer) {
    u64 table = ruby_storage_table(pointer), attachment = scratch->attachment;
    u64 *known = map_lookup(&ruby_places, &attachment), place = known ? *known : 0;
    for (u64 word = 1; word < RUBY_TABLE_WORDS && !place; word++) {
        u64 found = ruby_search_block(user_word(table + 8 * word), pointer);
        if (found) place = word << 8 | ((found - 1) & 0xff);
    }
    if (!place) return 0;
    if (!known) {
        u64 value = place;
        map_update(&ruby_places, &attachment, &value, 0);
    }
    return user_word(user_word(table + 8 * (place >> 8)) + 8 * (place & 0xff));
}

// Whether a scope holds a method entry, or -1 if that cannot be read.
GLOBAL int ruby_find_method(u64 held) {
    struct ruby_walk *walk = ruby_get_walk();
    if (!walk) return -1;
    if (!held) return 0;
    struct ruby_method *known = &walk->methods[held * 0x9e3779b97f4a7c15 >> (64 - RUBY_METHOD_BITS)];
    if (known->held != held || known->stamp != walk->stamp || !walk->stamp) {
        struct ruby_object object;
        u64 entry = held;
        if (read_user(&object, sizeof object, entry)) return -1;
        // It takes the entry's place once `$~` is set.
        if ((object.flags & RUBY_INTERNAL_TYPE) == RUBY_SVAR) {
            entry = object.second;
            if (!entry) return 0;
            if (read_user(&object, sizeof object, entry)) return -1;
        }
        if ((object.flags & RUBY_INTERNAL_TYPE) == RUBY_CREF) return 0;
        if ((object.flags & RUBY_INTERNAL_TYPE) != RUBY_METHOD_ENTRY) return -1;
        u64 serial = user_word(object.third + RUBY_DEFINITION_SERIAL);
        if (!serial) return -1;
        *known = (struct ruby_method){held, walk->stamp, entry, object.fifth, serial};
    }
    walk->method = *known;
    return 1;
}

// `address` is that of its last word. A scope is among the values, unless a closure has moved it to the heap.
INLINE int ruby_read_scope(struct ruby_walk *walk, struct ruby_scope *scope, u64 address) {
    u64 start = address - 16, end = address + 8;
    if (start < walk->window_start || end > walk->window_end) return !read_user(scope, sizeof *scope, start);
    *scope = *(struct ruby_scope *)(walk->window + ((start - walk->window_start) & (RUBY_WINDOW_BYTES - 8)));
    return 1;
}

// The scopes of a frame's callers come just before its own.
INLINE void ruby_move_window(struct ruby_walk *walk, u64 scope) {
    if (scope < walk->stack || scope >= walk->end || (scope - 16 >= walk->window_start && scope < walk->window_end)) return;
    u64 start = scope + 8 - walk->stack > RUBY_WINDOW_BYTES ? scope + 8 - RUBY_WINDOW_BYTES : walk->stack;
    walk->window_start = start;
    walk->window_end = read_user(walk->window, RUBY_WINDOW_BYTES, start) ? start : start + RUBY_WINDOW_BYTES;
}

// Follows a frame's scope out of its blocks. Returns the low bits of the frame's first word.
GLOBAL int ruby_describe(u64 address) {
    struct ruby_walk *walk = ruby_get_walk();
    if (!walk) return 0;
    struct ruby_scope scope;
    ruby_move_window(walk, address);
    if (!ruby_read_scope(walk, &scope, address)) return 0;
    u32 own = scope.flags >> 24 & 0x7f;
    u32 head = own | (scope.flags & RUBY_SCOPE_FINISHES) * (RUBY_ENDS_RUN / RUBY_SCOPE_FINISHES), blocks = 0;
    if (own == RUBY_C_BLOCK || own == RUBY_DUMMY) return head;
    for (int count = 0; count < RUBY_MOST_SCOPES; count++) {
        u32 kind = scope.flags >> 24 & 0x7f, found = head | kind << 8 | blocks << 16;
        if (kind != RUBY_RESCUE) {
            if (kind != RUBY_METHOD && kind != RUBY_BLOCK && kind != RUBY_C_METHOD) return found | RUBY_HAS_TEXTS;
            int has_method = ruby_find_method(scope.entry);
            if (has_method > 0) return found | RUBY_HAS_METHOD;
            if (has_method < 0 || scope.flags & RUBY_SCOPE_IS_LOCAL) break;
            blocks++;
        }
        if (!ruby_read_scope(walk, &scope, scope.previous & ~3ULL)) break;
    }
    return head;
}

// Adds the length and text of a string, or of the last string in an array. Says whether there was room.
GLOBAL int ruby_add_text(u64 address, u64 is_path) {
    struct scratch *scratch = get_scratch();
    struct ruby_walk *walk = ruby_get_walk();
    if (!scratch || !walk) return 0;
    struct ruby_settings *at = (void *)scratch->settings;
    u64 *words = add_words(scratch, 1 + RUBY_TEXT_WORDS), *last = &walk->last_texts[is_path & 1];
    if (!words) return 0;
    scratch->length -= RUBY_TEXT_WORDS;
    words[0] = address == *last ? RUBY_SAME_TEXT : 0;
    if (address == *last) return 1;
    *last = address;

    struct ruby_object object;
    if (read_user(&object, sizeof object, address)) return 1;
    // A path as it was given, and the real one or nil.
    if ((object.flags & RUBY_TYPE) == RUBY_ARRAY && object.flags & RUBY_EMBEDDING) {
        address = object.fourth >= 4096 ? object.fourth : object.third;
        if (read_user(&object, sizeof object, address)) return 1;
    }
    if ((object.flags & RUBY_TYPE) != RUBY_STRING) return 1;
    u64 length = object.third, text = object.fourth;
    if (!(object.flags & RUBY_EMBEDDING)) {
        text = address + at->embedded_text;
        if (at->embedded_length_mask) length = object.flags >> 14 & at->embedded_length_mask;
    }
    // Keeps the compiler from checking a copy of it, which older verifiers cannot follow.
    asm volatile("" : "+r"(length));
    if (length > 8 * RUBY_TEXT_WORDS || read_user(words + 1, length, text)) return 1;
    words[0] = length;
    scratch->length += (length + 7) / 8;
    return 1;
}

// Adds a frame to the record, and says whether the walk goes on.
GLOBAL int ruby_next_frame(void) {
    struct scratch *scratch = get_scratch();
    struct ruby_walk *walk = ruby_get_walk();
    if (!scratch || !walk) return 0;
    struct ruby_settings *at = (void *)scratch->settings;
    u64 left = walk->end - walk->frame, batch = RUBY_FRAMES_A_READ * at->frame_bytes;
    if (walk->frame >= walk->end) return 0;
    if (walk->in_buffer >= batch) {
        if (!read_structure(scratch, walk->frame, left < batch ? left : batch)) return 0;
        walk->in_buffer = 0;
    }
    u64 frame = walk->in_buffer, start = scratch->length, *words = add_words(scratch, RUBY_FRAME_WORDS);
    if (!words) return 0;
    u64 head = (u32)ruby_describe(FIELD(scratch, u64, frame + RUBY_FRAME_SCOPE));
    u64 code = FIELD(scratch, u64, frame + RUBY_FRAME_CODE);
    words[0] = head | walk->method.serial << 24;
    words[1] = FIELD(scratch, u64, frame + RUBY_FRAME_PC);
    words[2] = code;
    words[3] = walk->method.entry;
    words[4] = walk->method.owner;
    if (head & RUBY_HAS_TEXTS) {
        struct ruby_body body;
        read_user(&body, sizeof body, user_word(code + 16));
        words[0] = head | (u64)body.size << 24;
        words[3] = body.instructions;
        words[4] = body.first_line;
        if (!ruby_add_text(body.label, 0) || !ruby_add_text(body.path, 1)) {
            scratch->length = start;
            return 0;
        }
    }
    walk->frame += at->frame_bytes;
    walk->in_buffer += at->frame_bytes;
    return 1;
}

// Only the holder of its Ractor's lock collects. Where the Ractor notes that differs between patch releases.
INLINE int ruby_holds_lock(struct scratch *scratch, u64 context, u64 thread) {
    if (!read_structure(scratch, user_word(thread + RUBY_THREAD_RACTOR) + 128, 504)) return 0;
    for (int offset = 0; offset < 504; offset += 8) {
        if (FIELD(scratch, u64, offset) == context) return 1;
    }
    return 0;
}

PROGRAM int ruby(void *program_context) {
    struct scratch *scratch = get_scratch();
    struct ruby_walk *walk = ruby_get_walk();
    if (!scratch || !walk) return KEEP_SAMPLE;
    struct ruby_settings *at = (void *)scratch->settings;
    struct ruby_context context;
    u64 pointer = thread_pointer(), address = ruby_find_context(scratch, pointer);
    if (!ruby_is_own(at, address, &context, pointer) || !context.frame) return KEEP_SAMPLE;

    u64 objspace = user_word(user_word(context.thread + RUBY_THREAD_VM) + at->objspace);
    u64 gc = user_word(objspace + at->gc_flags);
    int is_collecting = gc & RUBY_GC_IS_RUNNING && ruby_holds_lock(scratch, address, context.thread);
    // As `Epoch` in `gc.rs`.
    u64 epoch = user_word(objspace + at->gc_count) - (gc & RUBY_GC_IS_RUNNING || (gc & RUBY_GC_MODE) == RUBY_GC_IS_MARKING);
    scratch->words[0] = is_collecting ? RUBY_IS_COLLECTING : 0;
    scratch->words[1] = epoch;
    scratch->words[2] = objspace;
    scratch->length = 3;

    walk->stamp = gc & RUBY_GC_IS_RUNNING ? 0 : scratch->attachment << 32 | (u32)epoch;
    walk->window_start = walk->window_end = 0;
    walk->stack = context.stack;
    walk->frame = context.frame;
    walk->end = context.stack + 8 * context.stack_words;
    walk->in_buffer = ~0ULL;
    walk->last_texts[0] = walk->last_texts[1] = 1;
    for (int count = 0; count < MOST_WORDS / RUBY_FRAME_WORDS && ruby_next_frame(); count++) {}
    if (walk->frame == walk->end) scratch->words[0] |= RUBY_IS_WHOLE;
    return send(program_context, scratch);
}

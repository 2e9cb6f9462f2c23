// Copies the frames of the sampled thread, with enough of each code object to name it even if that has been freed.

#include "walker.h"

#define PYTHON_MOST_STATES 2048
#define PYTHON_FRAME_WORDS 5
#define PYTHON_NAME_WORDS 8
#define PYTHON_PATH_WORDS 24

// In the order of `Layout::settings`.
struct python_settings {
    u64 first_interpreter, next_interpreter, first_thread, is_collecting;
    u64 next_thread, interpreter, pthread, top_frame;
    // Where the top frame is in the thread's `cframe`, if `top_frame` leads to that. Else all ones.
    u64 frame_in_cframe, cframe;
    // The address of the pointer to the thread that runs Python code. Or 0, and each thread's `status` says so.
    u64 running_thread, status;
    u64 frame_bytes, previous, code, instruction, flag;
    // The least `flag` of a frame that only marks a native call, and that of one which ends a run.
    u64 shim_flag, entry_flag;
    u64 code_bytes, name, file, first_line, text;
};

// The bits of the record's first word, and of each frame's last.
enum { PYTHON_IS_WHOLE = 1, PYTHON_IS_COLLECTING = 2 };
#define PYTHON_ENDS_RUN (1ULL << 63)
#define PYTHON_IS_ACTIVE 0x10

enum { PYTHON_INTERPRETER, PYTHON_THREAD, PYTHON_FRAME, PYTHON_THREAD_POINTER };

// By pid and tid, the state that last had the thread's frames.
MAP(python_threads, LRU_MAP, 4096, u64, u64);

// Zero if the state is another thread's, or runs nothing.
INLINE u64 python_top_frame(struct scratch *scratch, u64 thread) {
    struct python_settings *at = (void *)scratch->settings;
    if (!is_own_pthread(user_word(thread + at->pthread), scratch->state[PYTHON_THREAD_POINTER])) return 0;
    u64 frame = user_word(thread + at->top_frame);
    if (at->frame_in_cframe != ~0ULL) frame = user_word(frame + at->frame_in_cframe);
    // From 3.15 on, a thread that runs nothing still has a frame that ends its list.
    int is_idle = frame && at->shim_flag < 256 && !user_word(frame + at->previous);
    return is_idle ? 0 : frame;
}

// Moves on to the next state of any interpreter, and says whether the search goes on.
GLOBAL int python_next_thread(void) {
    struct scratch *scratch = get_scratch();
    if (!scratch) return 0;
    struct python_settings *at = (void *)scratch->settings;
    u64 *state = scratch->state;
    if (state[PYTHON_THREAD]) {
        state[PYTHON_THREAD] = user_word(state[PYTHON_THREAD] + at->next_thread);
    } else if (state[PYTHON_INTERPRETER]) {
        state[PYTHON_THREAD] = user_word(state[PYTHON_INTERPRETER] + at->first_thread);
        state[PYTHON_INTERPRETER] = user_word(state[PYTHON_INTERPRETER] + at->next_interpreter);
    } else {
        return 0;
    }
    if (state[PYTHON_THREAD]) state[PYTHON_FRAME] = python_top_frame(scratch, state[PYTHON_THREAD]);
    return !state[PYTHON_FRAME];
}

// As `text_hash` in `code.rs`. Addresses are reused at once, so only the text tells two functions apart.
INLINE u32 python_text_hash(struct scratch *scratch, u64 address, int count) {
    u64 *words = (u64 *)scratch->buffer, hash = 0;
#pragma unroll
    for (int index = 0; index < count; index++) ((volatile u64 *)words)[index] = 0;
    if (read_user_text(words, 8 * count, address) < 0) return 0;
#pragma unroll
    for (int index = 0; index < count; index++) {
        hash = (hash ^ words[index]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    return hash;
}

// Adds a frame to the record, and says whether the walk goes on. A shim has only its address, as its instruction.
GLOBAL int python_next_frame(void) {
    struct scratch *scratch = get_scratch();
    if (!scratch) return 0;
    struct python_settings *at = (void *)scratch->settings;
    u64 frame = scratch->state[PYTHON_FRAME];
    if (!frame || !read_structure(scratch, frame, at->frame_bytes)) return 0;
    u64 *words = add_words(scratch, PYTHON_FRAME_WORDS);
    if (!words) return 0;
    scratch->state[PYTHON_FRAME] = FIELD(scratch, u64, at->previous);
    u64 flag = FIELD(scratch, u8, at->flag);
    words[0] = words[1] = words[2] = words[3] = 0;
    if (flag >= at->shim_flag) {
        words[4] = frame | PYTHON_ENDS_RUN;
        return 1;
    }
    // From 3.14 on, the lowest bits are a tag.
    u64 code = FIELD(scratch, u64, at->code) & ~3ULL;
    words[0] = code;
    words[4] = (FIELD(scratch, u64, at->instruction) & ~PYTHON_ENDS_RUN) | (flag >= at->entry_flag ? PYTHON_ENDS_RUN : 0);
    if (!read_structure(scratch, code, at->code_bytes)) return 1;
    words[1] = FIELD(scratch, u64, at->name);
    words[2] = FIELD(scratch, u64, at->file);
    u64 first_line = FIELD(scratch, u32, at->first_line);
    u64 hash = python_text_hash(scratch, words[1] + at->text, PYTHON_NAME_WORDS);
    // The code of every module has the same name.
    if (first_line <= 1 && hash) hash ^= python_text_hash(scratch, words[2] + at->text, PYTHON_PATH_WORDS);
    words[3] = hash << 32 | first_line;
    return 1;
}

INLINE int python_is_collecting(struct python_settings *at, u64 thread) {
    if (!(u32)user_word(user_word(thread + at->interpreter) + at->is_collecting)) return 0;
    if (at->running_thread) return user_word(at->running_thread) == thread;
    return (user_word(thread + at->status) & PYTHON_IS_ACTIVE) != 0;
}

PROGRAM int python(void *context) {
    struct scratch *scratch = get_scratch();
    if (!scratch) return KEEP_SAMPLE;
    struct python_settings *at = (void *)scratch->settings;
    u64 *state = scratch->state, id = current_pid_and_tid();
    state[PYTHON_THREAD_POINTER] = thread_pointer();
    u64 *known = map_lookup(&python_threads, &id);
    state[PYTHON_THREAD] = known ? *known : 0;
    state[PYTHON_FRAME] = python_top_frame(scratch, state[PYTHON_THREAD]);
    if (!state[PYTHON_FRAME]) {
        state[PYTHON_THREAD] = 0;
        state[PYTHON_INTERPRETER] = user_word(at->first_interpreter);
        for (int count = 0; count < PYTHON_MOST_STATES && python_next_thread(); count++) {}
        if (!state[PYTHON_FRAME]) return KEEP_SAMPLE;
        map_update(&python_threads, &id, &state[PYTHON_THREAD], 0);
    }

    u64 thread = state[PYTHON_THREAD];
    scratch->length = 2;
    for (int count = 0; count < MOST_WORDS / PYTHON_FRAME_WORDS && python_next_frame(); count++) {}
    scratch->words[0] = (state[PYTHON_FRAME] ? 0 : PYTHON_IS_WHOLE) | (python_is_collecting(at, thread) ? PYTHON_IS_COLLECTING : 0);
    scratch->words[1] = at->cframe ? user_word(thread + at->cframe) : 0;
    return send(context, scratch);
}

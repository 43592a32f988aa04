/* Walks a stack for rw_dump_stack. Each frame's roots are written first, and then its other
 * words. */
#include "os/os.h"
#include "roots/debug/dump_format.h"

#include <errno.h>
#include <string.h>

/* A dump cannot allocate, so it works out which words are roots for one window of the stack at a
 * time. The window is counted in 32-bit words, the size of a narrow slot. */
enum { WINDOW_WORDS = 8192, WINDOW_SIZE = WINDOW_WORDS * sizeof(uint32_t), LOCATION_SIZE = 40 };

typedef struct dumper {
    rw_cursor cursor;
    rw_text text;
    const rw_dump_style *style;
    const rw_format *format;
    rw_dump_remarks remarks;
    bool has_frames, has_words;
    uintptr_t arguments_end;             /* for rw_frame_slots */
    uintptr_t window;                    /* the window's address, or 0 */
    uint64_t is_root[WINDOW_WORDS / 64]; /* a bit for each 32-bit word of the window */
} dumper;

static const char *spell_location(char bytes[static LOCATION_SIZE], const dumper *dump,
                                  const void *slot)
{
    rw_text text = rw_text_in(bytes, LOCATION_SIZE);
    rw_put_location(&text, &dump->cursor, slot);
    return bytes;
}

static void put_word(dumper *dump, rw_dumped_word word)
{
    char location[LOCATION_SIZE];
    word.location = spell_location(location, dump, word.address);
    rw_put(&dump->text, dump->has_words ? dump->style->between_words : "");
    dump->has_words = true;
    dump->style->word(&dump->text, &word);
}

static void dump_root(void *context, const rw_frame_root *root)
{
    static const char *const types[] = {"ref",      "tagged",    "narrow",       "pinned",
                                        "interior", "ambiguous", "stack_pointer"};
    dumper *dump = context;
    size_t size = rw_type_size(root->type);
    rw_dumped_word word = {.address = root->slot.word};
    char base[LOCATION_SIZE];
    if (root->base.word) {
        word.role = "derived";
        word.value = rw_peek(root->slot, sizeof(rw_word));
        word.base = spell_location(base, dump, root->base.word);
        word.distance = (int64_t)(word.value - rw_word_address(dump->format, root->type,
                                                               rw_peek(root->base, size)));
    } else {
        word.role = root->type == RW_STACK_POINTER ? "data" : "root";
        word.value = rw_peek(root->slot, size);
        word.type = types[root->type];
        if (root->type == RW_TAGGED && !rw_tagged_is_reference(dump->format, word.value))
            word.content = "immediate";
        else if (!rw_word_address(dump->format, root->type, word.value))
            word.content = "null";
    }
    if (dump->remarks.root)
        word.remark = dump->remarks.root(dump->remarks.context, root);
    put_word(dump, word);
}

static void note_root(void *context, const rw_frame_root *root)
{
    dumper *dump = context;
    size_t index = ((uintptr_t)root->slot.word - dump->window) / sizeof(uint32_t);
    if (index < WINDOW_WORDS)
        dump->is_root[index / 64] |= rw_bit((uint32_t)index);
}

static bool holds_root(dumper *dump, const rw_frame_slot *word)
{
    uintptr_t offset = (uintptr_t)word->slot % WINDOW_SIZE;
    if (dump->window != (uintptr_t)word->slot - offset) {
        dump->window = (uintptr_t)word->slot - offset;
        memset(dump->is_root, 0, sizeof dump->is_root);
        rw_frame_roots(&dump->cursor, note_root, dump);
    }
    size_t index = offset / sizeof(uint32_t);
    return dump->is_root[index / 64] >> index % 64 & (word->size == sizeof(rw_word) ? 3 : 1);
}

static void dump_other(void *context, const rw_frame_slot *word)
{
    static const char *const roles[] = {
        [RW_WORD_DATA] = "data", [RW_WORD_SAVED] = "saved", [RW_WORD_RETURN] = "return"};
    dumper *dump = context;
    if (holds_root(dump, word))
        return;
    rw_word value = rw_peek((rw_slot){word->slot}, word->size);
    put_word(dump, (rw_dumped_word){
                       .role = roles[word->role],
                       .address = word->slot,
                       .value = value,
                       .reg = word->saved_register,
                       .is_patched = word->role == RW_WORD_RETURN &&
                                     rw_arch_return_address(value) == (uintptr_t)rw_arch_barrier,
                   });
}

static void begin_item(dumper *dump)
{
    rw_put(&dump->text, dump->has_frames ? dump->style->between_frames : "");
    dump->has_frames = true;
    dump->has_words = false;
    dump->window = 0;
}

static void dump_frame(dumper *dump)
{
    const rw_frame *frame = &dump->cursor.frame;
    const char *kind = frame->kind == RW_FRAME_INTERPRETER ? "interpreter"
                       : frame->kind != RW_FRAME_COMPILED  ? frame->name
                       : frame->level                      ? "inlined"
                                                           : "compiled";
    begin_item(dump);
    const char *remark =
        dump->remarks.frame ? dump->remarks.frame(dump->remarks.context, frame) : NULL;
    dump->style->frame(&dump->text, frame, kind, remark);
    rw_frame_roots(&dump->cursor, dump_root, dump);
    rw_frame_slots(&dump->cursor, &dump->arguments_end, dump_other, dump);
    rw_put(&dump->text, dump->style->close);
    /* Flush now, since the next frame may be damaged, and crash the process. */
    rw_text_flush(&dump->text);
}

/* Returns the reason why the cursor has failed. If that is safe, it also clears the failure, so
 * that the cursor goes on with the next record. */
static const char *pass_gap(rw_cursor *cursor)
{
    rw_status status = cursor->status;
    const rw_chain *chain = &rw_iter_of(cursor)->chain;
    const char *reason = status == RW_ERR_NO_MAP ? "no map describes the next frame"
                                                 : "the next frame contradicts its description";
    if (status == RW_ERR_USAGE && chain->length == 0)
        return "another thread may be running this stack";
    if (rw_chain_check(chain, NULL) != RW_OK) {
        rw_frame_kind kind = chain->record->kind;
        if (rw_chain_is_damaged(chain) || (kind != RW_FRAME_ENTRY && kind != RW_FRAME_CONSERVATIVE))
            return "a record is damaged";
        reason = "this code is running, or called C without a stub";
    }
    rw_iter_skip_record(rw_iter_of(cursor));
    cursor->frame = (rw_frame){.kind = RW_FRAME_ENTRY};
    cursor->status = RW_OK;
    return reason;
}

/* Dumps every frame that can be reached, and returns the first failure. */
static rw_status dump_frames(dumper *dump, rw_error *error)
{
    rw_status first = RW_OK;
    do {
        rw_error *detail = first == RW_OK ? error : NULL;
        while (!dump->text.has_ended && rw_cursor_next(&dump->cursor, detail))
            dump_frame(dump);
        if (dump->cursor.status == RW_OK)
            break;
        if (first == RW_OK)
            first = dump->cursor.status;
        const char *reason = pass_gap(&dump->cursor);
        begin_item(dump);
        rw_putf(&dump->text, "%s%s%s%s", dump->style->before_gap, reason, dump->style->after_gap,
                dump->style->close);
    } while (dump->cursor.status == RW_OK);
    return first;
}

rw_status rw_dump_stack(const rw_stack *stack, int descriptor, rw_dump_format format,
                        const rw_dump_remarks *remarks, rw_error *error)
{
    const rw_dump_remarks chosen = remarks ? *remarks : (rw_dump_remarks){0};
    RW_TRY(rw_check_reserved("rw_dump_remarks", chosen.reserved, sizeof chosen.reserved, error));
    if (!stack)
        return rw_fail(error, RW_ERR_USAGE, "there is no stack to dump");
    if ((uint32_t)format > RW_DUMP_JSON)
        return rw_fail(error, RW_ERR_USAGE, "the format must be RW_DUMP_TEXT or RW_DUMP_JSON");
    int callers_errno = errno;
    char bytes[512] = "";
    dumper dump = {
        .text = {bytes, sizeof bytes, .write = rw_os_write, .descriptor = descriptor},
        .style = &rw_dump_styles[format],
        .format = &rw_runtime_of(stack)->format,
        .remarks = chosen,
    };
    rw_cursor_start(&dump.cursor, stack);
    rw_put(&dump.text, dump.style->begin);
    rw_status status = dump_frames(&dump, error);
    rw_put(&dump.text, dump.style->end);
    rw_text_flush(&dump.text);
    if (dump.text.has_ended)
        status = rw_fail(error, RW_ERR_SYSTEM, "cannot write the dump: %m");
    errno = callers_errno;
    return status;
}

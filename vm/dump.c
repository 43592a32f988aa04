/* --dump-stack. */
#include "vm/inspect.h"
#include "vm/natives.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The roots' values before the collection, in the cursor's order, which that does not change. */
static struct {
    struct pool pool;
    rw_word *words;
    size_t count, next;
} before;

static void note_root(void *context, const rw_frame_root *root)
{
    (void)context;
    before.words = pool_grow(&before.pool, before.words, before.count, sizeof *before.words);
    before.words[before.count++] = *root->slot.word;
}

static void note_roots(void)
{
    for (const rw_stack *stack = this_thread.attached.stack; stack;
         stack = rw_fiber_resumer(stack)) {
        rw_cursor cursor;
        rw_cursor_start(&cursor, stack);
        while (rw_cursor_next(&cursor, NULL))
            rw_frame_roots(&cursor, note_root, NULL);
    }
}

static const char *remark_on_frame(void *context, const rw_frame *frame)
{
    (void)context;
    if (frame->kind != RW_FRAME_COMPILED || frame->level)
        return NULL;
    return tier_names[((const struct body *)rw_code_context(frame->code))->tier];
}

static const char *remark_on_root(void *context, const rw_frame_root *root)
{
    rw_word was = before.words[before.next++], now = *root->slot.word;
    if (root->base.word)
        return was == now ? NULL : pool_format(&before.pool, "was %#" PRIxPTR, was);
    if (!now || now & SMALL_INTEGER_TAG)
        return NULL;
    const char *type = type_of(context, now)->name;
    return was == now ? type : pool_format(&before.pool, "%s, was %#" PRIxPTR, type, was);
}

void dump_collection(struct vm *vm, rw_heap_event event, rw_collection collection)
{
    vm->collections += event == RW_BEFORE_COLLECTION;
    if (vm->collections != vm->options->dump_at)
        return;
    if (event == RW_BEFORE_COLLECTION) {
        note_roots();
        return;
    }
    bool is_text = vm->options->dump_format == RW_DUMP_TEXT;
    if (is_text)
        (void)fprintf(stderr, "The stack after collection %" PRIu64 " (%s), newest frame first:\n",
                      vm->collections, collection == RW_COLLECT_FULL ? "full" : "minor");
    rw_error error;
    /* If the collection has failed, a root may be no object. */
    rw_heap_stats stats = rw_heap_stats_of(vm->heap);
    bool has_failed = stats.minor_collections + stats.full_collections < vm->collections;
    rw_dump_remarks remarks = {
        .frame = remark_on_frame, .root = has_failed ? NULL : remark_on_root, .context = vm};
    for (const rw_stack *stack = this_thread.attached.stack; stack;
         stack = rw_fiber_resumer(stack)) {
        require(rw_dump_stack(stack, STDERR_FILENO, vm->options->dump_format, &remarks, &error),
                &error);
        if (is_text && rw_fiber_resumer(stack))
            (void)fputs("That is a fiber's stack. It was resumed from this one:\n", stderr);
    }
    pool_free(&before.pool);
}

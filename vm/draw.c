#include "vm/draw.h"
#include "vm/natives.h"

#include <inttypes.h>
#include <stdio.h>

struct drawn_root {
    rw_frame_root root;
    rw_word before;
    size_t depth; /* of its frame */
};

static void note_root(void *context, const rw_frame_root *root)
{
    struct drawing *drawing = context;
    drawing->roots =
        pool_grow(&drawing->pool, drawing->roots, drawing->root_count, sizeof *drawing->roots);
    drawing->roots[drawing->root_count++] = (struct drawn_root){*root, *root->slot.word, 0};
}

static void note_roots(struct drawing *drawing)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, this_thread.attached.stack);
    for (size_t depth = 0; rw_cursor_next(&cursor, NULL); depth++) {
        size_t first = drawing->root_count;
        rw_cursor_roots(&cursor, note_root, drawing);
        for (size_t i = first; i < drawing->root_count; i++)
            drawing->roots[i].depth = depth;
    }
}

static const char *name_location(struct drawing *drawing, const rw_frame *frame,
                                 const rw_frame_root *root)
{
    struct pool *pool = &drawing->pool;
    const rw_word *slot = root->slot.word;
    if (root->in_register)
        return rw_register_name(root->reg);
    switch (frame->kind) {
    case RW_FRAME_INTERPRETER:
        return pool_format(pool, "slot %td",
                           slot - ((const struct frame *)frame->host_frame)->slots);
    case RW_FRAME_SCOPE:
        return pool_format(pool, "handle %td",
                           slot - (const rw_word *)((const rw_scope *)frame->record)->slots);
    case RW_FRAME_DEOPT:
        return "captured";
    case RW_FRAME_COMPILED:
        return pool_format(pool, "[base%+" PRIdPTR "]", (intptr_t)((uintptr_t)slot - frame->base));
    default:
        return pool_format(pool, "[sp+%" PRIuPTR "]",
                           (uintptr_t)slot - ((const rw_exit_record *)frame->record)->sp);
    }
}

/* A frame's derived pointers come before its roots, so a base is further on in the list. */
static void draw_root(struct drawing *drawing, const rw_frame *frame,
                      const struct drawn_root *drawn)
{
    const rw_frame_root *root = &drawn->root;
    rw_word after = *root->slot.word;
    printf("|   %-10s ", name_location(drawing, frame, root));
    if (!root->base.word && (!after || after & SMALL_INTEGER_TAG)) {
        puts(after ? "a tagged integer" : "null");
        return;
    }
    printf("%#14" PRIxPTR " -> %#14" PRIxPTR "  ", drawn->before, after);
    if (!root->base.word) {
        puts(type_of(drawing->vm, after)->name);
        return;
    }
    const struct drawn_root *base = drawn;
    while (base->root.slot.word != root->base.word)
        base++;
    printf("derived: %s + %" PRIuPTR "\n", name_location(drawing, frame, &base->root),
           after - *root->base.word);
}

static void draw_heading(const rw_frame *frame)
{
    static const char *const records[][2] = {
        [RW_FRAME_ENTRY] = {"entry", "C calls compiled code"},
        [RW_FRAME_EXIT] = {"exit", "compiled code calls C"},
        [RW_FRAME_RESOLVE] = {"resolve", "a call whose callee has no frame yet"},
        [RW_FRAME_POLL] = {"poll", "compiled code has stopped, with every register saved"},
        [RW_FRAME_SCOPE] = {"scope", "C holds references"},
        [RW_FRAME_DEOPT] = {"deopt", "a compiled frame has given way to the interpreter"},
    };
    const char *kind = "interpreter", *name = frame->name;
    if (frame->kind == RW_FRAME_COMPILED) {
        const struct body *body = rw_code_context(frame->code);
        kind = frame->level ? "inlined" : tier_names[body->tier];
    } else if (frame->kind != RW_FRAME_INTERPRETER) {
        kind = records[frame->kind][0];
        name = records[frame->kind][1];
    }
    printf("+- %-11s %s\n", kind, name);
}

static void draw_stack(struct drawing *drawing, rw_collection collection)
{
    printf("The stack at collection %" PRIu64 " (%s), newest frame first:\n", drawing->collections,
           collection == RW_COLLECT_FULL ? "full" : "minor");
    rw_error error;
    rw_cursor cursor;
    rw_cursor_start(&cursor, this_thread.attached.stack);
    size_t next = 0;
    for (size_t depth = 0; rw_cursor_next(&cursor, &error); depth++) {
        draw_heading(&cursor.frame);
        for (; next < drawing->root_count && drawing->roots[next].depth == depth; next++)
            draw_root(drawing, &cursor.frame, &drawing->roots[next]);
    }
    require(cursor.status, &error);
    pool_free(&drawing->pool);
}

void draw_collection(struct drawing *drawing, rw_heap_event event, rw_collection collection)
{
    drawing->collections += event == RW_BEFORE_COLLECTION;
    if (drawing->collections != drawing->vm->options->draw_at)
        return;
    if (event == RW_BEFORE_COLLECTION)
        note_roots(drawing);
    else
        draw_stack(drawing, collection);
}

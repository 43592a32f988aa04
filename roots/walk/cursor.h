/* The insides of a cursor: a frame iterator that takes one frame at a time. */
#pragma once

#include "roots/walk/frame_iter.h"

#include <assert.h>
#include <rootwalk/cursor.h>

typedef struct __attribute__((may_alias)) rw_cursor_state {
    rw_frame_iter iter;
    uint32_t first_value; /* of the inline level, among its body's */
} rw_cursor_state;

static_assert(sizeof(rw_cursor_state) <= sizeof((rw_cursor *)0)->opaque,
              "a cursor's size is fixed");

static inline rw_cursor_state *rw_cursor_state_of(const rw_cursor *cursor)
{
    return (rw_cursor_state *)cursor->opaque;
}

static inline rw_frame_iter *rw_iter_of(const rw_cursor *cursor)
{
    return &rw_cursor_state_of(cursor)->iter;
}

typedef void rw_root_callback(void *context, const rw_frame_root *root);

/* The index in a record of the known register whose home the slot is, or -1. */
int rw_register_saved_at(const rw_activation *act, const void *slot);

/* Opens a pack's bytes: checks the envelope, finds the shapes, and turns a shape back into a
 * safepoint. check.h validates the rest. */
#pragma once

#include "stackmaps/pack/format.h"

/* It begins as zeros. */
typedef struct rw_pack_reader {
    const rw_allocator *allocator;
    const char *name; /* for messages */
    rw_pack_parts parts;
    const rw_shape **shapes;
    /* The latest safepoint that rw_pack_expand has made, and its arrays. */
    rw_safepoint point;
    rw_step step;
    void *arrays;
    size_t arrays_size;
} rw_pack_reader;

/* The caller closes the reader whatever happens. Fails with RW_ERR_CORRUPT, RW_ERR_VERSION,
 * RW_ERR_USAGE or RW_ERR_MEMORY. */
rw_status rw_pack_open(rw_pack_reader *reader, const rw_allocator *allocator,
                       const rw_pack_bytes *bytes, rw_error *error);
void rw_pack_close(rw_pack_reader *reader);

/* These fail with RW_ERR_CORRUPT and RW_ERR_MEMORY. */
rw_status rw_pack_fail_damaged(const rw_pack_reader *reader, const char *cause, rw_error *error);
rw_status rw_pack_fail_memory(const rw_pack_reader *reader, rw_error *error);

/* The shape of a descriptor in the pack's table. */
static inline uint32_t rw_pack_shape_number(const rw_pack_parts *parts, size_t descriptor)
{
    uint32_t shapes = parts->header->shape_count;
    return descriptor < shapes ? (uint32_t)descriptor : parts->aliases[descriptor - shapes];
}

/* The safepoint that has this shape and bitmap, with no offset or values. It lasts until the next
 * call. */
rw_safepoint *rw_pack_expand(rw_pack_reader *reader, const rw_shape *shape, uint32_t bitmap);
/* Likewise, for an entry of a page that has been validated. */
rw_safepoint *rw_pack_expand_entry(rw_pack_reader *reader, const rw_pack_page *page,
                                   const rw_page_entry *entry);

/* The body that `info` describes, with no step. */
rw_body rw_pack_body(const rw_code_info *info);

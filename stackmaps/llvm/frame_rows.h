/* Converts the unwind rows of a section's functions to steps, one function at a time.
 *
 * Most functions have the same CFI instructions as some other, with only the advances between them
 * changed. So what is converted is a *shape*: a row without its place in the code. Shapes form a
 * tree, in which the instructions that make a row lead from the shape of the row before. These two
 * functions have three shapes in all, and the second needs no instruction to be run:
 *
 *     advance 4, def_cfa_offset 48, advance 30, def_cfa_offset 8
 *     advance 4, def_cfa_offset 48, advance 90, def_cfa_offset 8
 */
#pragma once

#include "base/hash.h"
#include "base/intern.h"
#include "base/vector.h"
#include "stackmaps/dwarf/cfi.h"

#include <rootwalk/map.h>

typedef struct rw_row_shape {
    /* Why the row cannot be a step, or NULL. At a call the return address must also be in the
     * frame, so `call_fault` applies there. */
    const char *fault, *call_fault;
    uint32_t step; /* an index into `steps`, which is of no use if there is a fault */
    int32_t base_offset;
    int64_t saved_size; /* how far the saved registers reach below the CFA */
    bool has_base;      /* the CFA is a register plus an offset, not an expression */
    bool is_based_on_frame_pointer, saves_frame_pointer;
    /* These tell of this row and those before it. */
    bool has_signed, are_exact, are_steps;
    rw_key key;
    /* The rest is private. */
    uint64_t parent;
    const uint8_t *changes;
    size_t changes_size;
} rw_row_shape;

/* A step that is stored once for all the shapes that have it. */
typedef struct rw_shared_step {
    rw_step step; /* its `saves` pointer is not set: they are sorted, from `first_save` on */
    uint32_t first_save;
    /* The rest is for the caller, and begins as zeros. */
    bool is_valid;
    uint32_t number;
    uint64_t map_serial; /* of the map in which it has that number */
} rw_shared_step;

/* Its extent is in bytes from the start of the function. */
typedef struct rw_frame_row {
    uint64_t start, end;
    uint32_t shape;
} rw_frame_row;

/* Begins as zeros, but for the allocator. The section's bytes must outlive it. */
typedef struct rw_frame_rows {
    const rw_allocator *allocator;
    rw_vector list;    /* rw_frame_row: the current function's */
    const char *fault; /* why the list ends before the function does, or NULL */
    bool are_exact;    /* as rw_rows_are_exact */
    bool are_steps;    /* neither the list nor any row has a fault */
    rw_key key;        /* as far as all the function's CFI tells */
    rw_vector shapes;  /* rw_row_shape */
    rw_vector steps;   /* rw_shared_step */
    rw_vector saves;   /* rw_save */
    /* The rest is private. */
    rw_hash_table children; /* from a parent and the next bytes, to an index of a shape plus 1 */
    rw_interner step_numbers;
} rw_frame_rows;

/* Replaces the list by the rows of `fde`, which covers some code. Shapes and steps keep their
 * indexes only until the next call. Returns false for lack of memory, after which the rows can only
 * be freed. */
bool rw_frame_rows_read(rw_frame_rows *rows, const rw_fde *fde);
void rw_frame_rows_free(rw_frame_rows *rows);

static inline const rw_row_shape *rw_shape_of(const rw_frame_rows *rows, uint32_t row)
{
    const rw_frame_row *list = rows->list.items;
    return (const rw_row_shape *)rows->shapes.items + list[row].shape;
}

static inline rw_shared_step *rw_step_of(const rw_frame_rows *rows, const rw_row_shape *shape)
{
    return (rw_shared_step *)rows->steps.items + shape->step;
}

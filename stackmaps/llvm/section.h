/* Parses .llvm_stackmaps, version 3, for any processor. Safe on any bytes.
 *
 * The section is one blob for each object file that was linked:
 *
 *     header      version:1 0:3 functions:4 constants:4 records:4
 *     function    address:8 stack size:8 records:8
 *     constant    value:8
 *     record      id:8 offset:4 0:2 locations:2, locations, pad, 0:2 live-outs:2, live-outs, pad
 *     location    kind:1 0:1 size:2 register:2 0:2 offset:4
 *     live-out    register:2 0:1 size:1
 *
 * Sizes are in bytes, and padding is to a multiple of 8. Records follow their functions' order. */
#pragma once

#include "base/bytes.h"
#include "base/compiler.h"
#include "base/vector.h"

#include <rootwalk/map.h>

enum { RW_LLVM_VERSION = 3 };

#define RW_LLVM_SIZE_VARIES UINT64_MAX

enum { RW_LLVM_CONSTANT_SIZE = 8, RW_LLVM_LOCATION_SIZE = 12, RW_LLVM_LIVE_OUT_SIZE = 4 };
enum { RW_LLVM_RECORD_HEAD = 16, RW_LLVM_LIVE_OUT_HEAD = 4 };
enum { RW_LLVM_PREFETCH = 2048 }; /* bytes ahead */

/* A function's entry in a blob. `constants` and `records` point into the section, which
 * rw_llvm_parse has checked, so the functions below read there with no further checks. */
typedef struct rw_llvm_function {
    uint64_t address, stack_size;
    const uint8_t *constants, *records;
    uint32_t record_count;
    uint32_t blob; /* counted from 0 */
} rw_llvm_function;

typedef struct rw_llvm_record {
    uint64_t id;
    uint32_t offset, location_count;
    const uint8_t *constants, *locations;
    rw_bytes live_outs;
} rw_llvm_record;

typedef enum rw_llvm_kind {
    RW_LLVM_REGISTER = 1,   /* in `reg`, from bit `offset` */
    RW_LLVM_DIRECT,         /* the address reg + offset */
    RW_LLVM_INDIRECT,       /* stored at reg + offset */
    RW_LLVM_CONSTANT,       /* `constant` */
    RW_LLVM_CONSTANT_INDEX, /* only in the section: it is read as the constant that it names */
} rw_llvm_kind;

/* Fields that the kind does not use are 0. */
typedef struct rw_llvm_location {
    rw_llvm_kind kind;
    uint16_t size;
    rw_register reg;
    int32_t offset;
    uint64_t constant;
} rw_llvm_location;

/* Checks every blob, and appends each rw_llvm_function to `functions`, which the caller frees
 * whatever happens. Fails with RW_ERR_VERSION, RW_ERR_CORRUPT or RW_ERR_MEMORY. */
rw_status rw_llvm_parse(const rw_allocator *allocator, rw_bytes section, rw_vector *functions,
                        rw_error *error);

/* Bytes from the start of a record to the head of its live-outs. */
static inline size_t rw_llvm_locations_end(const uint8_t *record)
{
    size_t count = rw_load_unsigned(record + RW_LLVM_RECORD_HEAD - 2, 2);
    return (RW_LLVM_RECORD_HEAD + count * RW_LLVM_LOCATION_SIZE + 7) & ~(size_t)7;
}

/* Takes the first record off `rest`, a copy of a parsed function. False if it has no more. */
static inline bool rw_llvm_next_record(rw_llvm_function *rest, rw_llvm_record *record)
{
    if (rest->record_count == 0)
        return false;
    const uint8_t *head = rest->records, *tail = head + rw_llvm_locations_end(head);
    /* Each record's place depends on the one before, so the processor would wait for each. */
    __builtin_prefetch((const void *)((uintptr_t)head + RW_LLVM_PREFETCH));
    __builtin_prefetch((const void *)((uintptr_t)head + RW_LLVM_PREFETCH + 64));
    __builtin_prefetch((const void *)((uintptr_t)head + RW_LLVM_PREFETCH + 128));
    size_t live_outs = rw_load_unsigned(tail + 2, 2) * RW_LLVM_LIVE_OUT_SIZE;
    *record = (rw_llvm_record){.id = rw_load_unsigned(head, 8),
                               .offset = (uint32_t)rw_load_unsigned(head + 8, 4),
                               .location_count = (uint32_t)rw_load_unsigned(head + 14, 2),
                               .constants = rest->constants,
                               .locations = head + RW_LLVM_RECORD_HEAD,
                               .live_outs = {tail + RW_LLVM_LIVE_OUT_HEAD, live_outs, false}};
    rest->records = tail + ((RW_LLVM_LIVE_OUT_HEAD + live_outs + 7) & ~(size_t)7);
    rest->record_count--;
    return true;
}

/* `index` is below the record's `location_count`. */
RW_ALWAYS_INLINE rw_llvm_location rw_llvm_location_at(const rw_llvm_record *record, uint32_t index)
{
    const uint8_t *at = record->locations + (size_t)index * RW_LLVM_LOCATION_SIZE;
    uint16_t size = (uint16_t)rw_load_unsigned(at + 2, 2);
    uint64_t number = rw_load_unsigned(at + 8, 4);
    if (at[0] == RW_LLVM_CONSTANT)
        return (rw_llvm_location){RW_LLVM_CONSTANT, size, 0, 0, rw_sign_extend(number, 32)};
    if (at[0] < RW_LLVM_CONSTANT)
        return (rw_llvm_location){(rw_llvm_kind)at[0], size,
                                  (rw_register)rw_load_unsigned(at + 4, 2), (int32_t)number, 0};
    number = rw_load_unsigned(record->constants + number * RW_LLVM_CONSTANT_SIZE, 8);
    return (rw_llvm_location){RW_LLVM_CONSTANT, size, 0, 0, number};
}

/* Whether the locations at `index` and after it both say that one word is stored at one place. If
 * so, sets `*slot` to that place. */
static inline bool rw_llvm_is_slot_twice(const rw_llvm_record *record, uint32_t index,
                                         rw_location *slot)
{
    const uint8_t *at = record->locations + (size_t)index * RW_LLVM_LOCATION_SIZE;
    *slot =
        rw_in_slot((rw_register)rw_load_unsigned(at + 4, 2), (int32_t)rw_load_unsigned(at + 8, 4));
    return rw_load_unsigned(at, 4) == (RW_LLVM_INDIRECT | sizeof(rw_word) << 16) &&
           memcmp(at, at + RW_LLVM_LOCATION_SIZE, RW_LLVM_LOCATION_SIZE) == 0;
}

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
#include "base/vector.h"

#include <rootwalk/map.h>

enum { RW_LLVM_VERSION = 3 };

#define RW_LLVM_SIZE_VARIES UINT64_MAX

/* A function's entry in a blob. `constants` and `records` point into the section. */
typedef struct rw_llvm_function {
    uint64_t address, stack_size;
    uint32_t blob; /* counted from 0 */
    rw_bytes constants, records;
} rw_llvm_function;

typedef struct rw_llvm_record {
    uint64_t id;
    uint32_t offset, location_count;
    rw_bytes constants, locations, live_outs;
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

/* Takes the first record off `rest`, a copy of a parsed function. False if it has no more. */
bool rw_llvm_next_record(rw_llvm_function *rest, rw_llvm_record *record);

/* The kind is 0 if the location is malformed. */
rw_llvm_location rw_llvm_location_at(const rw_llvm_record *record, uint32_t index);

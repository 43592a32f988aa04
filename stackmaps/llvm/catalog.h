/* The function tables of one input: its stack-map records, FDEs and symbols, each sorted by
 * address, and access to its machine code. */
#pragma once

#include "base/vector.h"
#include "stackmaps/llvm/input.h"
#include "stackmaps/llvm/section.h"

/* How the functions with statepoints treat the frame pointer's register. */
typedef struct rw_frame_pointer_use {
    uint32_t users; /* how many need it, to unwind or for a root or value */
    bool is_saved_by_all;
} rw_frame_pointer_use;

typedef struct rw_catalog {
    const rw_allocator *allocator;
    const rw_llvm_options *options;
    rw_vector functions; /* rw_llvm_function: those with statepoints, once each */
    rw_vector fdes;      /* rw_fde_place */
    rw_eh_frame eh_frame;
    rw_machine_code code;
    rw_error unread_entry; /* why an FDE was left out, unless its status is RW_OK */
    /* The rest is private. */
    const rw_llvm_symbol *symbols; /* the input's, or else those in `sorted_symbols` */
    size_t symbol_count, next_symbol;
    rw_vector sorted_symbols;
    bool has_counted;
    rw_frame_pointer_use frame_pointers;
    char unnamed[sizeof "0x" + 16];
} rw_catalog;

/* The caller has set `allocator` and `options`, and frees the catalog whatever happens. */
rw_status rw_catalog_read(rw_catalog *catalog, const rw_llvm_input *input, rw_error *error);
void rw_catalog_free(rw_catalog *catalog);

/* As rw_llvm_next_record, but skips the records that the host says are not statepoints. */
static inline bool rw_next_statepoint(const rw_llvm_options *options, rw_llvm_function *rest,
                                      rw_llvm_record *record)
{
    while (rw_llvm_next_record(rest, record))
        if (!options->is_statepoint || options->is_statepoint(options->context, record->id))
            return true;
    return false;
}

/* The name of the function at `address`, or that address in hexadecimal. It lasts until the next
 * call. The search goes on from where the last one ended, so it suits addresses that ascend. */
const char *rw_catalog_name(rw_catalog *catalog, uint64_t address);

/* Whether `name` is among the symbols at `address`. */
bool rw_catalog_has_name(const rw_catalog *catalog, uint64_t address, const char *name);

bool rw_catalog_has_statepoints(const rw_catalog *catalog, uint64_t address);

/* The first call examines every statepoint, and later calls reuse the result. */
rw_frame_pointer_use rw_catalog_frame_pointers(rw_catalog *catalog);

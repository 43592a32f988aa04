/* Writes the two sections by hand, for code that does not exist. Every function gets a blob of its
 * own, and a frame of FORGED_FRAME bytes that goes by the stack pointer. */
#ifndef TESTS_LLVM_FORGE_H
#define TESTS_LLVM_FORGE_H

#include "stackmaps/llvm/section.h"

#include <rootwalk/llvm.h>

enum { FORGED_FRAME = 128, FORGED_CODE = 0x10000000 };

/* Zeros make empty sections. */
typedef struct forge {
    rw_vector stackmaps, eh_frame;
} forge;

void forge_free(forge *made);
rw_llvm_sections forged_sections(const forge *made);

/* `instructions` may be NULL. */
void forge_fde(forge *made, uint64_t address, uint64_t size, const void *instructions,
               size_t length);

/* That many records must follow. */
void forge_function(forge *made, uint64_t address, uint64_t stack_size, uint32_t record_count);

/* A constant's value is its `offset`. */
void forge_record(forge *made, uint32_t offset, const rw_llvm_location *locations, size_t count);

#endif

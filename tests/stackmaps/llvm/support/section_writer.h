/* A section writer makes LLVM's stack maps and unwind tables by hand, for code that does not exist.
 * Every function gets a blob of its own, and a frame of FAKE_FRAME bytes that goes by the stack
 * pointer. */
#ifndef TESTS_STACKMAPS_LLVM_SUPPORT_SECTION_WRITER_H
#define TESTS_STACKMAPS_LLVM_SUPPORT_SECTION_WRITER_H

#include "stackmaps/llvm/section.h"

#include <rootwalk/llvm.h>

enum { FAKE_FRAME = 128, FAKE_CODE = 0x10000000 };

/* Zeros make empty sections. */
typedef struct section_writer {
    rw_vector stackmaps, eh_frame;
} section_writer;

void free_sections(section_writer *made);
rw_llvm_sections written_sections(const section_writer *made);

/* `instructions` may be NULL. */
void write_fde(section_writer *made, uint64_t address, uint64_t size, const void *instructions,
               size_t length);

/* That many records must follow. */
void write_function(section_writer *made, uint64_t address, uint64_t stack_size,
                    uint32_t record_count);

/* A constant's value is its `offset`. */
void write_record(section_writer *made, uint32_t offset, const rw_llvm_location *locations,
                  size_t count);

#endif

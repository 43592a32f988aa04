/* This file encodes the records of .llvm_stackmaps and .eh_frame. */
#include "tests/stackmaps/llvm/support/section_writer.h"

#include "tests/machine/code.h"

#include <stdlib.h>

static void put_bytes(rw_vector *section, const void *bytes, size_t size)
{
    rw_allocator allocator = rw_allocator_or_default(NULL);
    if (!rw_vector_append(section, &allocator, bytes, size, 1))
        abort();
}

static void put(rw_vector *section, uint64_t value, size_t size)
{
    put_bytes(section, &value, size);
}

void free_sections(section_writer *made)
{
    free(made->stackmaps.items);
    free(made->eh_frame.items);
    *made = (section_writer){0};
}

rw_llvm_sections written_sections(const section_writer *made)
{
    return (rw_llvm_sections){made->stackmaps.items, made->stackmaps.count, made->eh_frame.items,
                              .eh_frame_size = made->eh_frame.count};
}

/* With no augmentation, addresses are absolute words. The return address is at -8. */
static void put_cie(rw_vector *section)
{
    enum { VERSION = 1, MINUS_8 = 0x78, DEF_CFA = 0x0c, OFFSET = 0x80 };
    uint8_t column = machine.call_pushes ? 16 : 30;
    const uint8_t head[] = {0, 0, 0, 0, VERSION, '\0', 1, MINUS_8, column};
    const uint8_t row[] = {DEF_CFA, (uint8_t)machine.sp, FAKE_FRAME, 1, OFFSET | column, 1};
    put(section, sizeof head + sizeof row, 4);
    put_bytes(section, head, sizeof head);
    put_bytes(section, row, sizeof row);
}

void write_fde(section_writer *made, uint64_t address, uint64_t size, const void *instructions,
               size_t length)
{
    rw_vector *section = &made->eh_frame;
    if (section->count == 0)
        put_cie(section);
    put(section, 4 + 8 + 8 + length, 4);
    put(section, section->count, 4);
    put(section, address, 8);
    put(section, size, 8);
    put_bytes(section, instructions, length);
}

void write_function(section_writer *made, uint64_t address, uint64_t stack_size,
                    uint32_t record_count)
{
    const uint32_t header[] = {RW_LLVM_VERSION, 1, 0, record_count};
    const uint64_t function[] = {address, stack_size, record_count};
    put_bytes(&made->stackmaps, header, sizeof header);
    put_bytes(&made->stackmaps, function, sizeof function);
}

void write_record(section_writer *made, uint32_t offset, const rw_llvm_location *locations,
                  size_t count)
{
    rw_vector *section = &made->stackmaps;
    put(section, 1, 8);
    put(section, offset | count << 48, 8);
    for (size_t i = 0; i < count; i++) {
        put(section, locations[i].kind, 2);
        put(section, locations[i].size, 2);
        put(section, locations[i].reg, 4);
        put(section, (uint32_t)locations[i].offset, 4);
    }
    put_bytes(section, NULL, count % 2 ? 12 : 8);
}

#include "bench/sections.h"

#include "arch/arch.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(rw_word), SLOTS = 8, MAX_SAVES = 6, MAX_LOCALS = 15, ALIGNMENT = 16 };
enum { HEADER_SIZE = 16, FUNCTION_SIZE = 24, MAX_RECORD_SIZE = 256, MAX_ENTRY_SIZE = 96 };
enum { INDIRECT = 3, CONSTANT = 4 };
enum { DEF_CFA = 0x0c, DEF_CFA_OFFSET = 0x0e, ADVANCE_LOC1 = 0x02, ADVANCE_LOC2 = 0x03 };
enum { ADVANCE_LOC = 0x40, OFFSET = 0x80 };

/* Bytes of code: around a call, to spill and reload a root, and for a push or a pop. */
enum { CALL_CODE = 5, MAX_OTHER_CODE = 24, ROOT_CODE = 7, PUSH_CODE = 2 };

typedef struct buffer {
    uint8_t *start, *at;
} buffer;

typedef struct frame {
    uint32_t saves;
    uint32_t size; /* with the return address */
} frame;

static buffer make_buffer(size_t capacity)
{
    uint8_t *start = allocate_array(capacity, 1);
    return (buffer){start, start};
}

static void put(buffer *to, uint64_t value, size_t size)
{
    memcpy(to->at, &value, size);
    to->at += size;
}

static void put_bytes(buffer *to, const uint8_t *bytes, size_t size)
{
    to->at = mempcpy(to->at, bytes, size);
}

static void pad(buffer *to, size_t multiple)
{
    to->at += (size_t)(to->start - to->at) % multiple;
}

static void put_location(buffer *to, uint32_t kind, rw_register reg, uint32_t offset)
{
    put(to, kind, 2);
    put(to, WORD, 2);
    put(to, reg, 4);
    put(to, offset, 4);
}

static void put_record(buffer *to, uint32_t offset, uint32_t roots)
{
    put(to, 0xabcdef00, 8);
    put(to, offset, 4);
    put(to, 0, 2);
    put(to, 3 + 2 * (uint64_t)roots, 2);
    for (int i = 0; i < 3; i++)
        put_location(to, CONSTANT, 0, 0);
    for (uint32_t taken = 0; roots;) {
        uint32_t slot = pick(SLOTS);
        if (taken >> slot & 1)
            continue;
        taken |= 1U << slot;
        roots--;
        put_location(to, INDIRECT, RW_ARCH_SP, slot * WORD);
        put_location(to, INDIRECT, RW_ARCH_SP, slot * WORD);
    }
    pad(to, 8);
    put(to, 0, 8); /* no live-outs */
}

static void end_entry(buffer *to, buffer length)
{
    pad(to, 4);
    put(&length, (uint64_t)(to->at - length.at) - 4, 4);
}

static void put_cie(buffer *to)
{
    enum { VERSION = 1, MINUS_8 = 0x78, RELATIVE_4 = 0x1b };
    const uint8_t return_column = RW_ARCH_CALL_PUSHES ? 16 : 30;
    const uint8_t head[] = {VERSION, 'z', 'R', 0, 1, MINUS_8, return_column, 1, RELATIVE_4};
    const uint8_t row[] = {DEF_CFA, RW_ARCH_SP, WORD, OFFSET | return_column, 1};
    buffer length = *to;
    put(to, 0, 8);
    put_bytes(to, head, sizeof head);
    put_bytes(to, row, sizeof row);
    end_entry(to, length);
}

static void put_frame_size(buffer *to, uint32_t advance, uint32_t size)
{
    if (advance < ADVANCE_LOC)
        put(to, ADVANCE_LOC | advance, 1);
    else if (advance <= UINT8_MAX)
        put(to, ADVANCE_LOC1 | advance << 8, 2);
    else
        put(to, ADVANCE_LOC2 | advance << 8, 3);
    put(to, DEF_CFA_OFFSET, 1);
    for (; size >= 0x80; size >>= 7)
        put(to, size | 0x80, 1);
    put(to, size, 1);
}

/* Bytes in the prologue, and in the epilogue less its return. */
static uint32_t frame_code(frame shape)
{
    return (shape.saves + 1) * PUSH_CODE;
}

static void put_fde(buffer *to, uintptr_t address, uint32_t size, frame shape)
{
    buffer length = *to;
    put(to, 0, 4);
    put(to, (uint64_t)(to->at - to->start), 4);
    put(to, address - (uintptr_t)to->at, 4);
    put(to, size, 4);
    put(to, 0, 1); /* no augmentation */
    for (uint32_t i = 1; i <= shape.saves; i++)
        put_frame_size(to, PUSH_CODE, (i + 1) * WORD);
    put_frame_size(to, PUSH_CODE, shape.size);
    uint64_t registers = RW_ARCH_CALLEE_SAVED;
    for (uint32_t i = shape.saves; i > 0; i--, registers &= registers - 1) {
        put(to, OFFSET | rw_lowest_bit(registers), 1);
        put(to, i + 1, 1);
    }
    put_frame_size(to, size - 2 * frame_code(shape) + PUSH_CODE - 1, (shape.saves + 1) * WORD);
    for (uint32_t i = shape.saves; i > 0; i--)
        put_frame_size(to, PUSH_CODE, i * WORD);
    end_entry(to, length);
}

static uint32_t aligned(uint32_t size)
{
    return size + -size % ALIGNMENT;
}

/* Returns the size of the code. */
static uint32_t put_records(buffer *to, frame shape, uint32_t count)
{
    uint32_t offset = frame_code(shape);
    while (count--) {
        uint32_t roots = pick(SLOTS + 1);
        offset += pick(MAX_OTHER_CODE + 1) + roots * ROOT_CODE + CALL_CODE;
        put_record(to, offset, roots);
    }
    return offset + frame_code(shape) + 1;
}

rw_llvm_sections sections_make(uint32_t bodies, uint32_t safepoints_each)
{
    size_t records = (size_t)bodies * safepoints_each;
    size_t table_end = HEADER_SIZE + (size_t)bodies * FUNCTION_SIZE;
    buffer table = make_buffer(table_end + records * MAX_RECORD_SIZE);
    buffer stackmaps = {table.start, table.start + table_end};
    buffer eh_frame = make_buffer(((size_t)bodies + 1) * MAX_ENTRY_SIZE);
    rw_llvm_symbol *symbols = allocate_array(bodies, sizeof *symbols);
    put(&table, 3, 4);
    put(&table, bodies, 4);
    put(&table, 0, 4); /* no constants */
    put(&table, records, 4);
    put_cie(&eh_frame);

    /* Within reach of .eh_frame, and aligned so that every run needs the same tables. */
    uintptr_t address = ((uintptr_t)eh_frame.start | 0xfffffff) + 1;
    for (uint32_t i = 0; i < bodies; i++) {
        frame shape = {.saves = pick(MAX_SAVES + 1)};
        shape.size = aligned((1 + shape.saves + SLOTS + pick(MAX_LOCALS + 1)) * WORD);
        put(&table, address, 8);
        put(&table, shape.size - RW_ARCH_CALL_PUSHES, 8);
        put(&table, safepoints_each, 8);
        uint32_t size = put_records(&stackmaps, shape, safepoints_each);
        put_fde(&eh_frame, address, size, shape);
        symbols[i] = (rw_llvm_symbol){address, "function"};
        address += aligned(size);
    }
    return (rw_llvm_sections){.stackmaps = stackmaps.start,
                              .stackmaps_size = (size_t)(stackmaps.at - stackmaps.start),
                              .eh_frame = eh_frame.start,
                              .eh_frame_size = (size_t)(eh_frame.at - eh_frame.start),
                              .symbols = symbols,
                              .symbol_count = bodies};
}

void sections_destroy(const rw_llvm_sections *sections)
{
    free((void *)sections->stackmaps);
    free((void *)sections->eh_frame);
    free((void *)sections->symbols);
}

typedef struct counter {
    const rw_allocator *inner;
    size_t live, peak;
} counter;

static void *count_allocation(void *context, size_t size)
{
    counter *counted = context;
    counted->live += size;
    if (counted->live > counted->peak)
        counted->peak = counted->live;
    return counted->inner->allocate(counted->inner->context, size);
}

static void count_release(void *context, void *memory, size_t size)
{
    counter *counted = context;
    counted->live -= size;
    counted->inner->release(counted->inner->context, memory, size);
}

import_cost sections_import(const rw_llvm_sections *sections, const rw_allocator *allocator)
{
    counter counted = {.inner = allocator};
    rw_allocator counting = {count_allocation, count_release, &counted};
    rw_runtime *runtime;
    rw_llvm_code *code;
    rw_error error;
    require(rw_runtime_create(&(rw_runtime_options){.allocator = &counting}, &runtime, &error),
            &error);
    double start = nanoseconds();
    require(rw_llvm_register(runtime, sections, NULL, &code, &error), &error);
    import_cost cost = {nanoseconds() - start, counted.live, counted.peak,
                        rw_code_memory_of(runtime).cold};
    for (size_t i = 0; i < sections->symbol_count; i++)
        if (!rw_code_find(runtime, (const void *)sections->symbols[i].address))
            errx(EXIT_FAILURE, "body %zu was not registered", i);
    rw_llvm_unregister(runtime, code);
    rw_runtime_destroy(runtime);
    return cost;
}

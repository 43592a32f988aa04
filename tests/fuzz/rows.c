/* Unwind rows, and the rules that are made of them. An input is an .eh_frame section. */
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/function.h"
#include "tests/fuzz/harness.h"

enum { EH_FRAME_ADDRESS = 0x200000 };

static void check_rows(const rw_fde *fde)
{
    rw_rows rows;
    uint64_t end = 0;
    for (rw_rows_start(&rows, fde); rw_rows_next(&rows); end = rows.end)
        expect(rows.start == end && rows.start < rows.end && rows.end <= fde->size,
               "rows follow each other within their function");
    expect(rows.fault || end == fde->size, "rows cover their function, or say why not");
}

static rw_status take_rules(rw_mapper *mapper, const rw_fde *fde, rw_map_sink sink, rw_error *error)
{
    const rw_map *map;
    rw_status status = rw_map_rules(mapper, "function", fde, &map, error);
    return map ? sink.take(sink.context, fde->start, map, error) : status;
}

static rw_status read_entries(const rw_allocator *allocator, const void *input, rw_map_sink sink,
                              rw_error *error)
{
    rw_fde_reader reader = {.section = *(const rw_eh_frame *)input};
    rw_catalog catalog = {allocator, .options = &(rw_llvm_options){0}};
    rw_mapper mapper;
    rw_mapper_begin(&mapper, &catalog);
    rw_status status = rw_eh_frame_parse(allocator, input, &catalog.fdes, error);
    const rw_fde_place *places = catalog.fdes.items;
    for (uint32_t i = 0; i < catalog.fdes.count; i++)
        check_rows(rw_read_fde(&reader, places[i]));
    for (uint32_t i = 0; i < catalog.fdes.count && status == RW_OK; i++)
        status = take_rules(&mapper, rw_read_fde(&reader, places[i]), sink, error);
    rw_mapper_free(&mapper);
    rw_catalog_free(&catalog);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_maps(read_entries, &(rw_eh_frame){{data, size, false}, EH_FRAME_ADDRESS}, 0);
    return 0;
}

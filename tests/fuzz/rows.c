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

static rw_status take_rules(const rw_allocator *allocator, const rw_fde *fde, rw_map_sink sink,
                            rw_error *error)
{
    rw_catalog catalog = {allocator, .options = &(rw_llvm_options){0}};
    rw_function_source source = {&catalog, "function", fde};
    rw_map *map = NULL;
    rw_status status = rw_map_rules(&source, &map, error);
    if (map)
        status = sink.take(sink.context, fde->start, map, error);
    rw_map_destroy(map);
    return status;
}

static rw_status read_entries(const rw_allocator *allocator, const void *input, rw_map_sink sink,
                              rw_error *error)
{
    rw_vector entries = {0};
    rw_status status = rw_eh_frame_parse(allocator, input, &entries, error);
    const rw_fde *fdes = entries.items;
    for (uint32_t i = 0; i < entries.count; i++)
        check_rows(&fdes[i]);
    for (uint32_t i = 0; i < entries.count && status == RW_OK; i++)
        status = take_rules(allocator, &fdes[i], sink, error);
    rw_vector_free(&entries, allocator, sizeof *fdes);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_maps(read_entries, &(rw_eh_frame){{data, size, false}, EH_FRAME_ADDRESS}, 0);
    return 0;
}

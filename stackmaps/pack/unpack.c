/* rw_pack_read: gives a builder all that a pack holds of each body, to get its map back. */
#include "base/fail.h"
#include "stackmaps/pack/check.h"

#include <rootwalk/builder.h>

static void add_safepoint(rw_builder *builder, const rw_code_info *info, uint32_t offset,
                          const rw_safepoint *point)
{
    const rw_code_parts parts = rw_code_parts_of(info);
    const rw_code_entry entry = rw_code_entry_at(info, offset);
    rw_builder_safepoint(builder, offset, entry.position);
    rw_builder_step(builder, point->step);
    for (uint32_t i = 0; i < point->root_count; i++)
        rw_builder_root(builder, point->roots[i].location, point->roots[i].type);
    for (uint32_t i = 0; i < point->derived_count; i++)
        rw_builder_derived(builder, point->derived[i].location, point->derived[i].base);
    for (uint32_t i = 0; i < entry.call_count && parts.calls; i++) {
        rw_map_call call = parts.calls[entry.first_call + i];
        rw_builder_inlined(builder,
                           &(rw_inlined){parts.call_names + call.name, call.method, call.position});
    }
    for (uint32_t i = 0; i < entry.value_count && parts.values; i++)
        rw_builder_value(builder, &parts.values[entry.first_value + i]);
}

/* Returns false unless the pages give the body all of its code. */
static bool add_safepoints(rw_pack_reader *reader, rw_builder *builder, uint32_t body)
{
    const rw_code_info *info = rw_pack_info(&reader->parts, body);
    for (rw_extent_iter at = {.info = info}; rw_extent_next(&at);) {
        const rw_pack_page *stored = rw_pack_find_page(&reader->parts, at.page);
        if (!stored)
            return false;
        rw_page page;
        rw_pack_open_page(&reader->parts, stored, &page);
        uint32_t extent = rw_page_extent_after(&page, at.start), line = 0;
        if (extent == stored->extent_count ||
            memcmp(&page.extents[extent], &(rw_page_extent){at.start, at.end, body},
                   sizeof(rw_page_extent)) != 0)
            return false;
        for (uint32_t i = rw_page_entry_from(&page, at.start),
                      end = rw_page_entry_from(&page, at.end);
             i < end; i++) {
            uint64_t call_end = at.page + rw_page_entry_offset(&page, i, &line) + 1;
            add_safepoint(builder, info, (uint32_t)(call_end - info->address),
                          rw_pack_expand_entry(reader, stored, &page.entries[i]));
        }
    }
    return true;
}

static rw_step step_of(const rw_unwind_reader *row, rw_save saves[static RW_RECORD_REGISTER_COUNT])
{
    rw_step step = row->step;
    rw_bytes packed = row->saves;
    for (uint32_t i = 0; i < step.save_count; i++)
        saves[i] = rw_unwind_take_save(&packed);
    step.saves = saves;
    return step;
}

static rw_status unpack_body(rw_pack_reader *reader, rw_builder *builder, uint32_t number,
                             rw_map **map, rw_error *error)
{
    const rw_code_info *info = rw_pack_info(&reader->parts, number);
    rw_unwind_reader row = {.rest = rw_code_parts_of(info).unwind_table};
    if (!add_safepoints(reader, builder, number) || !rw_unwind_table_next(&row))
        return rw_pack_fail_damaged(reader, "a body lacks its code or its step", error);
    rw_save body_saves[RW_RECORD_REGISTER_COUNT], saves[RW_RECORD_REGISTER_COUNT];
    rw_body body = rw_pack_body(info);
    body.step = step_of(&row, body_saves);
    while (rw_unwind_table_next(&row)) {
        rw_step step = step_of(&row, saves);
        rw_builder_rule(builder, row.offset, &step);
    }
    if (row.rest.overrun)
        return rw_pack_fail_damaged(reader, "a body's rules cannot be read", error);
    return rw_builder_finish(builder, &body, map, error);
}

rw_status rw_pack_read(const rw_allocator *allocator, const rw_pack_bytes *bytes,
                       rw_status (*take)(void *context, uint64_t address, const rw_map *map,
                                         rw_error *error),
                       void *context, rw_error *error)
{
    const rw_allocator hooks = rw_allocator_or_default(allocator);
    rw_pack_reader reader;
    rw_status status = rw_pack_open(&reader, &hooks, bytes, error);
    if (status == RW_OK)
        status = rw_pack_check(&reader, error);
    for (uint32_t i = 0; take && status == RW_OK && i < reader.parts.header->body_count; i++) {
        rw_builder *builder = rw_builder_create(&hooks);
        rw_map *map = NULL;
        status = unpack_body(&reader, builder, i, &map, error);
        if (status == RW_OK)
            status = take(context, rw_pack_info(&reader.parts, i)->address, map, error);
        rw_map_destroy(map);
        rw_builder_destroy(builder);
    }
    rw_pack_close(&reader);
    return status;
}

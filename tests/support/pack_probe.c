/* This file probes a pack. Sanitizers see the wild reads, and its own checks the wrong answers. */
#include "tests/support/pack_probe.h"

#include "base/checksum.h"
#include "roots/stack/state.h"
#include "stackmaps/pack/pack.h"

#include <rootwalk/builder.h>
#include <rootwalk/sample.h>

/* The last page of a table, so that most packs lie in two. */
enum { BIAS = 0xfff000 };

typedef struct probe {
    rw_runtime *runtime;
    const rw_pack *pack;
    const char *fault; /* the first */
    unsigned releases;
} probe;

static bool expect(probe *in, bool holds, const char *what)
{
    if (!holds && !in->fault)
        in->fault = what;
    return holds;
}

void mend_pack_checksum(uint8_t *bytes, size_t size)
{
    uint64_t checksum;
    if (size < sizeof checksum)
        return;
    checksum = rw_checksum(bytes, size - sizeof checksum);
    memcpy(bytes + size - sizeof checksum, &checksum, sizeof checksum);
}

uint64_t implied_pack_size(const uint8_t *bytes, size_t size)
{
    rw_pack_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, bytes, sizeof header);
    return rw_pack_parts_at(&header, 0).size;
}

static void probe_safepoint(probe *in, const rw_code *code, uintptr_t pc)
{
    const rw_code_entry entry = rw_code_safepoint(code, pc);
    const rw_value *values = rw_code_values(code) + entry.first_value;
    for (uint32_t i = 0; i < entry.value_count; i++)
        expect(in, values[i].size > 0 && values[i].role <= RW_ROLE_FIELD, "a value is valid");
    for (uint32_t level = 0; level <= entry.call_count; level++)
        expect(in, strlen(rw_code_level(code, &entry, level).name) < in->pack->bytes.size,
               "a name ends within the pack");
}

static void probe_address(probe *in, const rw_code *code, uintptr_t address)
{
    expect(in, rw_code_find(in->runtime, (const void *)address) == code, "a body has its extent");
    expect(in, rw_code_offset(code, address) < rw_code_info_of(code)->size,
           "an address lies in its body");
    rw_sample_frame named;
    expect(in, rw_sample_name(in->runtime, 0, address, &named, 1) > 0, "a sample is named");
    rw_unwind_row row;
    rw_code_unwind_row(code, address, &row);
    const rw_descriptor *rule = rw_entry_descriptor(rw_code_rule(code, address + 1));
    expect(in, !rule || rule->return_offset < 0, "a rule leads to a return address");
    probe_safepoint(in, code, address + 1);
}

static void probe_extent(probe *in, uintptr_t page, const rw_page *stored, uint32_t index)
{
    const rw_page_extent extent = stored->extents[index];
    rw_code *code = rw_code_find(in->runtime, (const void *)(page + extent.start));
    if (!expect(in, !code == in->pack->group.members[extent.body].is_removed,
                "a body is found unless it has been removed") ||
        !code)
        return;
    probe_address(in, code, page + extent.start);
    probe_address(in, code, page + extent.end - 1);
    for (uint32_t at = rw_page_entry_from(stored, extent.start), line = 0,
                  end = rw_page_entry_from(stored, extent.end);
         at < end; at++) {
        uintptr_t address = page + rw_page_entry_offset(stored, at, &line);
        const rw_descriptor *desc =
            rw_entry_descriptor(rw_index_safepoint(&in->runtime->index, address + 1));
        expect(in, desc && desc->return_offset < 0, "a safepoint leads to a return address");
        probe_address(in, code, address);
    }
}

static void probe_pages(probe *in)
{
    const rw_pack *pack = in->pack;
    for (uint32_t page = 0; page < pack->parts.header->page_count; page++)
        for (uint32_t i = 0; i < pack->pages[page].extent_count; i++)
            probe_extent(in, BIAS + pack->parts.pages[page].address, &pack->pages[page], i);
}

/* If the last byte of the pack's first page is free, this makes the index copy that page. */
static void add_neighbour(probe *in)
{
    rw_builder *builder = rw_builder_create(NULL);
    const rw_body body = {"neighbour", 1, .step = rw_frame_pointer_step(16, NULL, 0)};
    rw_map *map = NULL;
    if (expect(in, rw_builder_finish(builder, &body, &map, NULL) == RW_OK, "a map is built") &&
        in->pack->parts.header->page_count) {
        uintptr_t last = BIAS + in->pack->parts.pages[0].address + RW_PAGE_SIZE - 1;
        (void)rw_code_register(in->runtime, (const void *)last, map, NULL, NULL);
    }
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

/* Removes the bodies that have code, and whose numbers are odd or else even. */
static void remove_half(probe *in, uint32_t parity)
{
    const rw_pack *pack = in->pack;
    for (uint32_t i = 0; i < pack->parts.header->extent_count; i++) {
        uint32_t body = pack->parts.extents[i].body;
        if (body % 2 == parity && !pack->group.members[body].is_removed)
            rw_code_unregister(in->runtime, rw_group_code(&pack->group, body));
    }
}

static rw_status pack_again(void *packer, uint64_t address, const rw_map *map, rw_error *error)
{
    return rw_packer_add(packer, address, map, error);
}

/* Registration does not decode unwind tables, so reading may refuse what that accepts. */
static void read_back(probe *in, const rw_allocator *allocator, const rw_pack_bytes *bytes,
                      rw_status registration)
{
    rw_packer *packer = rw_packer_create(allocator);
    rw_error why = {0};
    rw_pack_bytes again;
    rw_status status = rw_pack_read(allocator, bytes, pack_again, packer, &why);
    expect(in, status == RW_OK || (why.status == status && why.message[0]), "a refusal says why");
    expect(in,
           status != RW_OK || (registration != RW_ERR_CORRUPT && registration != RW_ERR_VERSION),
           "reading refuses what registration does");
    if (status == RW_OK && rw_packer_finish(packer, NULL, &again, NULL) == RW_OK) {
        expect(in, rw_pack_read(NULL, &again, NULL, NULL, NULL) == RW_OK,
               "maps that were read back make a valid pack");
        again.release(&again);
    }
    rw_packer_destroy(packer);
}

static void count_release(const rw_pack_bytes *bytes)
{
    ((probe *)bytes->context)->releases++;
}

const char *probe_pack(const rw_allocator *allocator, const uint8_t *bytes, size_t size,
                       rw_error *error)
{
    probe in = {0};
    *error = (rw_error){0};
    if (rw_runtime_create(&(rw_runtime_options){.allocator = allocator}, &in.runtime, error))
        return NULL;
    const rw_pack_bytes given = {bytes, size, "probed", count_release, .context = &in};
    rw_pack *pack = NULL;
    rw_status status = rw_pack_register(in.runtime, BIAS, &given, &pack, error);
    if (status == RW_OK) {
        in.pack = pack;
        probe_pages(&in);
        add_neighbour(&in);
        for (uint32_t parity = 0; parity < 2; parity++) {
            remove_half(&in, parity);
            probe_pages(&in);
        }
        expect(&in, in.releases == 0, "the bytes are kept while the pack is registered");
        rw_pack_unregister(in.runtime, pack);
    } else {
        expect(&in, error->status == status && error->message[0], "a refusal says why");
        const rw_index *index = &in.runtime->index;
        expect(&in, !index->packs && !index->directory.page_count && !index->descs.by_shape.count,
               "a refusal changes nothing");
    }
    expect(&in, in.releases == 1, "the bytes are released once");
    rw_runtime_destroy(in.runtime);
    read_back(&in, allocator, &given, status);
    return in.fault;
}

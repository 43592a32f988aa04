/* This file makes simple maps, and packs of them. */
#include "tests/support/packs.h"

#include "tests/support/function.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_slots(rw_builder *builder, uint32_t bitmap)
{
    for (; bitmap; bitmap &= bitmap - 1)
        rw_builder_root(builder, rw_in_slot(machine.sp, 8 * __builtin_ctz(bitmap)), RW_REF);
}

void add_bitmap(rw_builder *builder, uint32_t offset, uint32_t bitmap)
{
    rw_builder_safepoint(builder, offset, 0);
    add_slots(builder, bitmap);
}

rw_map *finish_plain(rw_builder *builder, rw_body body, int32_t frame_size)
{
    rw_map *map = NULL;
    body.step = plain_step(frame_size);
    assert_quietly(rw_builder_finish(builder, &body, &map, &error) == RW_OK);
    rw_builder_destroy(builder);
    return map;
}

rw_map *striped_map(const char *name, uint32_t size)
{
    rw_builder *builder = rw_builder_create(NULL);
    for (uint32_t offset = STRIPE; offset <= size; offset += STRIPE) {
        rw_builder_safepoint(builder, offset, offset);
        add_slots(builder, stripe_bitmap(offset));
    }
    return finish_plain(builder, (rw_body){.name = name, .size = size}, BITMAP_FRAME);
}

rw_code *register_striped(rw_runtime *runtime, const char *name, uintptr_t address, uint32_t size)
{
    rw_code *code = NULL;
    rw_map *map = striped_map(name, size);
    assert_quietly(rw_code_register(runtime, (const void *)address, map, &code, &error) == RW_OK);
    rw_map_destroy(map);
    return code;
}

rw_pack_bytes striped_pack(uint32_t count, uint32_t size, uint64_t stride)
{
    rw_packer *packer = rw_packer_create(NULL);
    for (uint32_t i = 0; i < count; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "body%u", i);
        rw_map *map = striped_map(name, size);
        assert_quietly(rw_packer_add(packer, i * stride, map, &error) == RW_OK);
        rw_map_destroy(map);
    }
    return finish_pack(packer);
}

rw_pack_bytes finish_pack(rw_packer *packer)
{
    rw_pack_bytes bytes = {0};
    assert_quietly(rw_packer_finish(packer, NULL, &bytes, &error) == RW_OK);
    rw_packer_destroy(packer);
    return bytes;
}

void assert_same_map(const rw_map *left, const rw_map *right)
{
    size_t size = rw_map_encode(left, NULL, 0);
    uint8_t *stored = malloc(2 * size);
    bool are_same =
        rw_map_encode(left, stored, size) == rw_map_encode(right, stored + size, size) &&
        memcmp(stored, stored + size, size) == 0;
    free(stored);
    if (!are_same)
        ck_abort_msg("the maps of %.100s differ", rw_map_body(left)->name);
}

const char *name_at(rw_runtime *runtime, uintptr_t address)
{
    const rw_code *code = rw_code_find(runtime, (const void *)address);
    return code ? rw_code_name(code) : "nothing";
}

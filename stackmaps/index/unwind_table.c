/* Each rule is five LEB128 numbers: its step, and then its length, or 0 for the last. */
#include "stackmaps/index/unwind_table.h"

#include "arch/arch.h"
#include "stackmaps/map/format.h"

enum { WORD = sizeof(rw_word) };

static int32_t fp_offset(const rw_step *step)
{
    for (uint32_t i = 0; i < step->save_count; i++)
        if (step->saves[i].reg == RW_ARCH_FP)
            return step->saves[i].offset;
    return 0;
}

size_t rw_unwind_table_pack(const rw_map *map, uint8_t *bytes)
{
    uint32_t count = rw_map_rule_count(map);
    if (count == 0 || rw_map_rule(map, 0).offset != 0)
        return 0;
    size_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        rw_rule rule = rw_map_rule(map, i);
        size = rw_put_leb(bytes, size, rule.step->base_register);
        size = rw_put_leb(bytes, size, rw_zigzag(rule.step->base_offset / WORD));
        size = rw_put_leb(bytes, size, (uint32_t)-rule.step->return_offset / WORD);
        size = rw_put_leb(bytes, size, (uint32_t)-fp_offset(rule.step) / WORD);
        size = rw_put_leb(bytes, size,
                          i + 1 < count ? rw_map_rule(map, i + 1).offset - rule.offset : 0);
    }
    return size;
}

static uint32_t take_number(const uint8_t **at)
{
    uint32_t value = 0;
    for (uint32_t shift = 0;; shift += 7) {
        uint32_t byte = *(*at)++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
}

rw_unwind_row rw_unwind_table_find(const uint8_t *packed, uint32_t offset)
{
    for (;;) {
        rw_unwind_row step = {.base_register = (rw_register)take_number(&packed)};
        step.base_offset = rw_unzigzag(take_number(&packed)) * WORD;
        step.return_offset = -(int32_t)take_number(&packed) * WORD;
        step.fp_offset = -(int32_t)take_number(&packed) * WORD;
        uint32_t length = take_number(&packed);
        if (length == 0 || offset < length)
            return step;
        offset -= length;
    }
}

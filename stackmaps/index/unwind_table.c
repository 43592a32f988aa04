/* A packed row is five LEB128 numbers: the base register, the three offsets in words, and the
 * number of bytes of code that the row covers, which is 0 for the last row. */
#include "stackmaps/index/unwind_table.h"

#include "arch/arch.h"
#include "base/bytes.h"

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

rw_unwind_row rw_unwind_table_find(const uint8_t *packed, uint32_t offset)
{
    enum { BASE_REGISTER, BASE_OFFSET, RETURN_OFFSET, FP_OFFSET, LENGTH, FIELDS };
    uint32_t row[FIELDS];
    /* The library packed these bytes itself, so the last row is the only bound needed. */
    for (rw_bytes in = {packed, SIZE_MAX, false};; offset -= row[LENGTH]) {
        for (int field = 0; field < FIELDS; field++)
            row[field] = (uint32_t)rw_take_leb(&in, false);
        if (row[LENGTH] == 0 || offset < row[LENGTH])
            return (rw_unwind_row){
                (rw_register)row[BASE_REGISTER], rw_unzigzag(row[BASE_OFFSET]) * WORD,
                -(int32_t)row[RETURN_OFFSET] * WORD, -(int32_t)row[FP_OFFSET] * WORD};
    }
}

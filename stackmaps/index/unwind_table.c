/* A packed row is a series of LEB128 numbers, with sizes and offsets in a frame counted in words.
 * It gives its return offset and its saves only where they differ from the row before. */
#include "stackmaps/index/unwind_table.h"

#include "arch/arch.h"
#include "stackmaps/map/map.h"

enum { WORD = sizeof(rw_word), LONGEST_NUMBER = 5 };
/* A row's head is its base register, above these flags for the optional parts. */
enum { HAS_SIZE = 1, HAS_RETURN = 2, HAS_SAVES = 4, HEAD_FLAG_BITS = 3 };

static const rw_step *step_of(const rw_map *map, uint32_t rule)
{
    return (const rw_step *)map->steps.items +
           ((const rw_map_rule_entry *)map->rules.items)[rule].step;
}

size_t rw_unwind_table_room(const rw_map *map)
{
    enum { FIXED_NUMBERS = 6 };
    size_t saves = map->body.step.save_count;
    for (uint32_t i = 0; i < map->rules.count; i++)
        saves += step_of(map, i)->save_count;
    return (((size_t)map->rules.count + 1) * FIXED_NUMBERS + 2 * saves) * LONGEST_NUMBER;
}

static bool have_same_saves(const rw_step *a, const rw_step *b)
{
    bool are_same = a->save_count == b->save_count;
    for (uint32_t i = 0; are_same && i < a->save_count; i++)
        are_same = a->saves[i].reg == b->saves[i].reg && a->saves[i].offset == b->saves[i].offset;
    return are_same;
}

__attribute__((nonnull)) static size_t put_row(uint8_t *bytes, uint32_t distance,
                                               const rw_step *step, const rw_step *before)
{
    uint32_t flags = (step->base_register != RW_ARCH_SP && step->frame_size ? HAS_SIZE : 0) |
                     (step->return_offset != before->return_offset ? HAS_RETURN : 0) |
                     (have_same_saves(step, before) ? 0 : HAS_SAVES);
    size_t size = rw_put_leb(bytes, 0, distance);
    size = rw_put_leb(bytes, size, (uint32_t)step->base_register << HEAD_FLAG_BITS | flags);
    size = rw_put_leb(bytes, size, rw_zigzag(step->base_offset / WORD));
    if (flags & HAS_SIZE)
        size = rw_put_leb(bytes, size, step->frame_size / WORD);
    if (flags & HAS_RETURN)
        size = rw_put_leb(bytes, size, (uint32_t)-step->return_offset / WORD);
    if (!(flags & HAS_SAVES))
        return size;
    size = rw_put_leb(bytes, size, step->save_count);
    for (uint32_t i = 0; i < step->save_count; i++) {
        size = rw_put_leb(bytes, size, step->saves[i].reg);
        size = rw_put_leb(bytes, size, (uint32_t)-step->saves[i].offset / WORD);
    }
    return size;
}

size_t rw_unwind_table_pack(const rw_map *map, uint8_t *bytes)
{
    static const rw_step none;
    const rw_map_rule_entry *rules = map->rules.items;
    size_t size = put_row(bytes, 0, &map->body.step, &none);
    for (uint32_t i = 0; i < map->rules.count; i++)
        size += put_row(bytes + size, rules[i].offset - (i ? rules[i - 1].offset : 0),
                        step_of(map, i), i ? step_of(map, i - 1) : &map->body.step);
    return size;
}

static uint32_t take_number(rw_bytes *in)
{
    return (uint32_t)rw_take_leb(in, false);
}

static int32_t take_depth(rw_bytes *in)
{
    return (int32_t)(-take_number(in) * WORD);
}

rw_save rw_unwind_take_save(rw_bytes *saves)
{
    rw_register reg = (rw_register)take_number(saves);
    return (rw_save){reg, take_depth(saves)};
}

bool rw_unwind_table_next(rw_unwind_reader *reader)
{
    rw_bytes *in = &reader->rest;
    rw_step *step = &reader->step;
    if (in->left == 0)
        return false;
    reader->offset += take_number(in);
    uint32_t head = take_number(in);
    step->base_register = (rw_register)(head >> HEAD_FLAG_BITS);
    step->base_offset = (int32_t)((uint32_t)rw_unzigzag(take_number(in)) * WORD);
    step->frame_size = step->base_register == RW_ARCH_SP ? (uint32_t)step->base_offset : 0;
    if (head & HAS_SIZE)
        step->frame_size = take_number(in) * WORD;
    if (head & HAS_RETURN)
        step->return_offset = take_depth(in);
    if (head & HAS_SAVES) {
        step->save_count = take_number(in);
        if (step->save_count > RW_RECORD_REGISTER_COUNT)
            rw_take(in, UINT64_MAX);
        reader->saves = *in;
        for (uint32_t i = 0; i < step->save_count && !in->overrun; i++)
            rw_unwind_take_save(in);
    }
    return !in->overrun;
}

bool rw_unwind_table_find(rw_bytes table, uint32_t offset, rw_unwind_row *row)
{
    rw_unwind_reader at = {.rest = table};
    bool has_step = rw_unwind_table_next(&at);
    if (!has_step || !rw_unwind_table_next(&at) || at.offset != 0)
        return false;
    for (rw_unwind_reader next = at; rw_unwind_table_next(&next) && next.offset <= offset;)
        at = next;
    *row = (rw_unwind_row){at.step.base_register, at.step.base_offset, at.step.return_offset, 0};
    for (uint32_t i = 0; i < at.step.save_count; i++) {
        rw_save save = rw_unwind_take_save(&at.saves);
        if (save.reg == RW_ARCH_FP)
            row->fp_offset = save.offset;
    }
    return true;
}

/* Looks things up in a registered body. */
#include "stackmaps/index/code.h"

/* Threads that race here all store the same pointer. */
rw_code *rw_group_code(const rw_code_group *group, uint32_t number)
{
    rw_code *code = &group->members[number].code;
    if (!rw_code_group_of(code))
        atomic_store_explicit(&code->group, group, memory_order_relaxed);
    return code;
}

const rw_code_info *rw_code_info_of(const rw_code *code)
{
    const rw_code_group *group = rw_code_group_of(code);
    if (!group)
        return &rw_lone_code_of(code)->info;
    size_t number = (size_t)((const rw_member_code *)code - group->members);
    return (const rw_code_info *)(group->infos + group->info_offsets[number]);
}

rw_descriptor **rw_lone_code_rules(rw_lone_code *lone, uint32_t *count)
{
    bool has_rules = lone->info.flags & RW_CODE_HOLDS_NO_REFERENCES;
    *count = has_rules ? rw_code_parts_of(&lone->info).counts.entry_count : 0;
    return (rw_descriptor **)((char *)lone + lone->unit.block.size) - *count;
}

const char *rw_code_name(const rw_code *code)
{
    return rw_code_parts_of(rw_code_info_of(code)).name;
}

const void *rw_code_start(const rw_code *code)
{
    const rw_code_group *group = rw_code_group_of(code);
    return (const void *)(rw_code_info_of(code)->address + (group ? group->bias : 0));
}

void rw_code_set_context(rw_code *code, void *context)
{
    code->context = context;
}

void *rw_code_context(const rw_code *code)
{
    return code->context;
}

const rw_value *rw_code_values(const rw_code *code)
{
    static const rw_value none[1];
    const rw_value *values = rw_code_parts_of(rw_code_info_of(code)).values;
    return values ? values : none;
}

rw_inlined rw_code_level(const rw_code *code, const rw_code_entry *safepoint, uint32_t level)
{
    const rw_code_info *info = rw_code_info_of(code);
    rw_code_parts parts = rw_code_parts_of(info);
    if (level == 0 || !parts.calls)
        return (rw_inlined){parts.name, info->method, safepoint->position};
    rw_map_call call = parts.calls[safepoint->first_call + level - 1];
    return (rw_inlined){parts.call_names + call.name, call.method, call.position};
}

rw_code_entry rw_code_safepoint(const rw_code *code, uintptr_t pc)
{
    const rw_code_info *info = rw_code_info_of(code);
    return info->flags & RW_CODE_HOLDS_NO_REFERENCES
               ? (rw_code_entry){0}
               : rw_code_entry_at(info, rw_code_offset(code, pc));
}

rw_safepoint_entry rw_code_rule(const rw_code *code, uintptr_t pc)
{
    const rw_code_info *info = rw_code_info_of(code);
    if (!(info->flags & RW_CODE_HOLDS_NO_REFERENCES))
        return 0;
    uint32_t count, number = rw_code_entry_at(info, rw_code_offset(code, pc - 1)).descriptor;
    const rw_code_group *group = rw_code_group_of(code);
    rw_descriptor *const *descriptors =
        group ? group->descriptors : rw_lone_code_rules(rw_lone_code_of(code), &count);
    return number == RW_NO_RULE ? 0 : rw_entry_of(descriptors[number], 0);
}

bool rw_code_unwind_row(const rw_code *code, uintptr_t address, rw_unwind_row *row)
{
    return rw_unwind_table_find(rw_code_parts_of(rw_code_info_of(code)).unwind_table,
                                (uint32_t)rw_code_offset(code, address), row);
}

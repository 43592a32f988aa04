/* This file builds the maps that the committed ones of version 1 must equal. */
#include "tests/compatibility/support/meant.h"

#include "tests/machine/code.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { VALUES = 12 };

static rw_location slot(int32_t offset)
{
    return rw_in_slot(RW_FRAME_BASE, offset);
}

static rw_value stored(rw_role role, uint32_t owner, uint32_t index, rw_type type, uint32_t size,
                       rw_location location)
{
    return (rw_value){RW_VALUE_STORED, type,           size,          location,
                      .role = role,    .owner = owner, .index = index};
}

static rw_value given(rw_role role, uint32_t owner, uint32_t index, rw_value_kind kind,
                      rw_type type, uint64_t constant)
{
    return (rw_value){
        kind, type, 8, .role = role, .owner = owner, .index = index, .constant = constant};
}

static void mean_values(rw_value *value)
{
    *value++ = stored(RW_ROLE_LOCAL, 0, 0, RW_NARROW, 4, slot(-92));
    *value++ = stored(RW_ROLE_LOCAL, 0, 1, RW_FLOAT, 8, rw_in_register(machine.first_float + 9));
    *value++ = given(RW_ROLE_LOCAL, 0, 300, RW_VALUE_CONSTANT, RW_INT, 0xfedcba9876543210);
    *value++ = stored(RW_ROLE_MONITOR, 0, 0, RW_REF, 8, rw_in_register(machine.context));
    *value = stored(RW_ROLE_LOCAL, 1, 0, RW_INT, 8, slot(-160));
    value++->kind = RW_VALUE_ADDRESS;
    *value++ = stored(RW_ROLE_LOCAL, 2, 5, RW_INT, 32, slot(-160));
    *value++ = given(RW_ROLE_MONITOR, 2, 0, RW_VALUE_REMOVED, RW_REF, 1);
    *value++ = given(RW_ROLE_CLASS, 0, 0, RW_VALUE_CONSTANT, RW_INT, 0x100000007);
    *value++ = given(RW_ROLE_FIELD, 0, 0, RW_VALUE_CONSTANT, RW_REF, 0);
    *value++ = stored(RW_ROLE_FIELD, 0, 2, RW_TAGGED, 8, slot(-104));
    *value++ = given(RW_ROLE_CLASS, 1, 0, RW_VALUE_CONSTANT, RW_INT, 8);
    *value = given(RW_ROLE_FIELD, 1, 1, RW_VALUE_REMOVED, RW_REF, 0);
}

void with_rich_map(map_user *use)
{
    const rw_save saves[] = {
        {machine.base_pointer, -24}, {machine.fp, -16}, {machine.first_float + 8, -32}};
    const rw_step framed = {machine.fp, 16, 256, -8, 3, saves, {0}},
                  varying = {machine.fp, 16, 0, -8, 2, saves, {0}},
                  huge = {machine.sp, 1 << 20, 1 << 20, -8, 0, NULL, {0}};
    const rw_location kept = rw_in_register(machine.context);
    const rw_root roots[] = {{kept, RW_REF},
                             {slot(-104), RW_TAGGED},
                             {slot(-96), RW_NARROW},
                             {slot(-92), RW_NARROW},
                             {slot(-88), RW_PINNED},
                             {slot(-80), RW_INTERIOR},
                             {slot(-72), RW_AMBIGUOUS},
                             {slot(-64), RW_STACK_POINTER},
                             {slot(8), RW_REF}},
                  based[] = {{rw_in_slot(machine.base_pointer, 24), RW_REF},
                             {rw_in_slot(machine.sp, 0), RW_TAGGED}},
                  far[] = {{slot(-(1 << 20)), RW_REF}};
    const rw_derived derived[] = {{rw_in_register(machine.context - 1), slot(8)},
                                  {slot(-56), kept}};
    rw_value values[VALUES];
    mean_values(values);

    /* The second and the last have the roots of the first, which are stored once. */
    rw_safepoint first = {12, 0, &framed, COUNT(roots), COUNT(derived), .roots = roots};
    first.derived = derived;
    rw_safepoint points[] = {first,
                             first,
                             {200, UINT32_MAX, &varying, COUNT(based), .roots = based},
                             {300, 3, &huge, COUNT(far), .roots = far},
                             {100004, 4, .step = &framed},
                             first};
    points[1].offset = 40;
    points[1].position = 77;
    points[1].values = values;
    points[1].value_count = VALUES;
    points[1].inlined_count = 2;
    points[3].inlined_count = 2;
    points[5].offset = 100064;

    const rw_inlined calls[] = {{"get", 1, 2}, {"größe", 70000, 9}, {"", 0, 0}, {"get", 1, 5}};
    const rw_code_range ranges[] = {{0, 512}, {100000, 64}};
    const rw_rule rules[] = {{4, &framed}, {290, &huge}};
    const rw_body body = {"rich λ",
                          100064,
                          framed,
                          .argument_size = 16,
                          .range_count = COUNT(ranges),
                          .ranges = ranges,
                          .is_movable = true,
                          .shares_slots = true,
                          .method = 0x12345678,
                          .signs_return_address = RW_KEY_A};
    use(&(meant_map){body, COUNT(points), COUNT(rules), points, calls, rules});
}

void with_bare_map(map_user *use)
{
    const uint32_t pushed = machine.call_pushes;
    const rw_step entered = {machine.sp, (int32_t)pushed, pushed,
                             .return_offset = pushed ? -8 : RW_IN_LINK_REGISTER},
                  opened = {machine.sp, 32, 32, -8, 1, &(rw_save){machine.fp, -16}, {0}};
    const rw_rule rules[] = {{0, &entered}, {4, &opened}, {28, &entered}};
    const rw_body body = {"bare",
                          32,
                          opened,
                          .holds_no_references = true,
                          .is_movable = true,
                          .preserves_registers = true,
                          .signs_return_address = RW_KEY_B};
    use(&(meant_map){body, .rule_count = COUNT(rules), .rules = rules});
}

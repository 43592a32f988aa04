/* Refuses every map that a walk could not follow safely. Built and loaded maps both come here. */
#include "arch/arch.h"
#include "stackmaps/map.h"

#include <rootwalk/cursor.h>
#include <stdarg.h>
#include <stdio.h>

enum { WORD = sizeof(rw_word) };

/* The place being checked. Only the first fault is reported; checks after it must stay safe. */
typedef struct checker {
    const rw_body *body;
    int64_t offset;
    const rw_step *step;
    rw_status status;
    rw_error *error;
} checker;

__attribute__((format(printf, 3, 4))) static void refuse(checker *check, rw_status status,
                                                         const char *format, ...)
{
    if (check->status != RW_OK)
        return;
    char cause[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    check->status = rw_fail_in(check->error, status, check->body->name, check->offset, "%s", cause);
}

typedef struct spelling {
    char text[40];
} spelling;

/* As the compiler knows it: a slot goes by a real register. */
static spelling spell(const checker *check, rw_location location)
{
    int64_t offset = location.offset;
    if (location.is_slot && location.reg == RW_FRAME_BASE) {
        location.reg = check->step->base_register;
        offset += check->step->base_offset;
    }
    const char *name = rw_register_name(location.reg);
    spelling spelt;
    (void)snprintf(spelt.text, sizeof spelt.text, location.is_slot ? "slot [%s%+lld]" : "%s",
                   name ? name : "?", (long long)offset);
    return spelt;
}

static bool check_general(checker *check, rw_register reg, const char *role)
{
    if (reg >= RW_ARCH_GENERALS)
        refuse(check, RW_ERR_MAP,
               "unknown register %u as %s; general registers have DWARF numbers 0 to %d", reg, role,
               RW_ARCH_GENERALS - 1);
    return reg < RW_ARCH_GENERALS;
}

static int64_t frame_depth(const rw_step *step)
{
    return step->frame_size || step->base_register == RW_ARCH_SP ? step->frame_size
                                                                 : RW_MAX_FRAME_SIZE;
}

static bool is_frame_word(const rw_step *step, int32_t offset)
{
    return offset % WORD == 0 && offset < 0 && offset >= -frame_depth(step);
}

/* A register that points into this frame was set by it, so the caller's value must be kept. */
static void check_base_is_saved(checker *check, rw_register reg)
{
    for (uint32_t i = 0; i < check->step->save_count; i++)
        if (check->step->saves[i].reg == reg)
            return;
    if (RW_ARCH_CALLEE_SAVED & rw_bit(reg))
        refuse(check, RW_ERR_MAP,
               "%s points into the frame, but the step does not say where the caller's %s is "
               "saved; add it to the saves",
               rw_register_name(reg), rw_register_name(reg));
}

static void check_save(checker *check, uint32_t index)
{
    const rw_step *step = check->step;
    rw_save save = step->saves[index];
    const char *name = rw_register_name(save.reg);
    if (!name || save.reg == RW_ARCH_SP) {
        refuse(check, RW_ERR_MAP, "unknown register %u among the saves, or the stack pointer",
               save.reg);
        return;
    }
    if (index > 0 && save.reg <= step->saves[index - 1].reg)
        refuse(check, RW_ERR_MAP, "%s is saved twice, or out of order", name);
    if (!is_frame_word(step, save.offset))
        refuse(check, RW_ERR_MAP,
               "%s is saved at %d from the frame base, which is not an aligned word of the frame",
               name, save.offset);
    bool taken = save.offset == step->return_offset;
    for (uint32_t i = 0; i < index; i++)
        taken |= step->saves[i].offset == save.offset;
    if (taken)
        refuse(check, RW_ERR_MAP,
               "%s is saved at %d from the frame base, over the return address or another save; "
               "the frame base is the caller's stack pointer at the call",
               name, save.offset);
}

/* A step that no safepoint uses need not be that of a call. */
static void check_step(checker *check, const rw_step *step, bool is_at_call)
{
    bool is_in_link =
        !is_at_call && !RW_ARCH_CALL_PUSHES && step->return_offset == RW_IN_LINK_REGISTER;
    check->step = step;
    if (!check_general(check, step->base_register, "the frame's base register"))
        return;
    if (step->frame_size > RW_MAX_FRAME_SIZE || step->base_offset > RW_MAX_FRAME_SIZE ||
        step->base_offset < -RW_MAX_FRAME_SIZE)
        refuse(check, RW_ERR_LIMIT, "the frame is larger than the limit of %d bytes",
               RW_MAX_FRAME_SIZE);
    if (step->frame_size % WORD || step->base_offset % WORD)
        refuse(check, RW_ERR_MAP, "the frame's size and base offset must be multiples of 8");
    if (step->base_register == RW_ARCH_SP && (step->base_offset < (is_in_link ? 0 : WORD) ||
                                              step->frame_size != (uint32_t)step->base_offset))
        refuse(check, RW_ERR_MAP,
               "the frame base is %d bytes above the stack pointer, but the frame's size is %u; "
               "they must be equal, and count the return address",
               step->base_offset, step->frame_size);
    if (RW_ARCH_CALL_PUSHES ? step->return_offset != -RW_ARCH_CALL_PUSHES
                            : !is_in_link && !is_frame_word(step, step->return_offset))
        refuse(check, RW_ERR_MAP, "the return address cannot be at %d from the frame base; %s",
               step->return_offset,
               RW_ARCH_CALL_PUSHES ? "a call leaves it at -8" : "it must be a word of the frame");
    for (uint32_t i = 0; i < step->save_count && check->status == RW_OK; i++)
        check_save(check, i);
    check_base_is_saved(check, step->base_register);
}

static void check_frame_bounds(checker *check, rw_location slot, int64_t size)
{
    const rw_step *step = check->step;
    if (slot.offset < -frame_depth(step) || slot.offset + size > check->body->argument_size)
        refuse(check, RW_ERR_MAP,
               "%s is outside its frame, which has %lld bytes and %u more of stack arguments",
               spell(check, slot).text, (long long)frame_depth(step), check->body->argument_size);
}

static void check_frame_slot(checker *check, rw_location slot, int32_t size)
{
    const rw_step *step = check->step;
    check_frame_bounds(check, slot, size);
    int32_t word = slot.offset & -WORD;
    if (word == step->return_offset)
        refuse(check, RW_ERR_MAP, "%s holds the return address", spell(check, slot).text);
    for (uint32_t i = 0; i < step->save_count; i++)
        if (word == step->saves[i].offset)
            refuse(check, RW_ERR_MAP, "%s holds the caller's %s, which is the caller's to name",
                   spell(check, slot).text, rw_register_name(step->saves[i].reg));
}

/* The distance from such a register to the frame base varies, so the bounds are wide. */
static void check_register_slot(checker *check, rw_location slot)
{
    if (!check_general(check, slot.reg, "a slot's base"))
        return;
    int32_t lowest = slot.reg == RW_ARCH_SP ? 0 : -RW_MAX_FRAME_SIZE;
    if (slot.offset < lowest || slot.offset >= RW_MAX_FRAME_SIZE)
        refuse(check, RW_ERR_MAP, "%s is outside its frame", spell(check, slot).text);
    if (rw_location_canonical(check->step, slot).reg != slot.reg)
        refuse(check, RW_ERR_MAP, "%s should be given from the frame base",
               spell(check, slot).text);
    check_base_is_saved(check, slot.reg);
}

/* Most likely a slot was meant, whose root would be missed. */
static void check_no_offset(checker *check, rw_location location)
{
    if (!location.is_slot && location.offset)
        refuse(check, RW_ERR_MAP, "the register %s has an offset; for a slot, use rw_in_slot",
               spell(check, location).text);
}

/* Masks of the registers that a safepoint names. */
typedef struct register_roles {
    uint64_t values, bases;
} register_roles;

static void check_location(checker *check, rw_location location, int32_t size,
                           register_roles *roles)
{
    check_no_offset(check, location);
    if (!location.is_slot) {
        if (check_general(check, location.reg, "a root or derived pointer"))
            roles->values |= rw_bit(location.reg);
        return;
    }
    if (location.offset % size)
        refuse(check, RW_ERR_MAP, "%s is not aligned to %d bytes", spell(check, location).text,
               size);
    if (location.reg == RW_FRAME_BASE)
        check_frame_slot(check, location, size);
    else
        check_register_slot(check, location);
    if (location.reg < RW_ARCH_GENERALS)
        roles->bases |= rw_bit(location.reg);
}

static void check_roots(checker *check, const rw_safepoint *point, register_roles *roles)
{
    uint64_t first_free = 0;
    for (uint32_t i = 0; i < point->root_count; i++) {
        rw_root root = point->roots[i];
        int32_t size = root.type == RW_NARROW ? 4 : WORD;
        check_location(check, root.location, size, roles);
        if ((uint32_t)root.type >= RW_INT)
            refuse(check, RW_ERR_MAP, "the root in %s must be RW_REF or another type of reference",
                   spell(check, root.location).text);
        if (rw_location_key(root.location) < first_free)
            refuse(check, RW_ERR_MAP, "the root in %s overlaps another, or has two types",
                   spell(check, root.location).text);
        first_free = rw_location_key(root.location) + (uint32_t)size;
    }
}

static void check_derived(checker *check, const rw_safepoint *point, register_roles *roles)
{
    for (uint32_t i = 0; i < point->derived_count; i++) {
        rw_location location = point->derived[i].location, base = point->derived[i].base;
        check_location(check, location, WORD, roles);
        if (check->status != RW_OK)
            return;
        if (i > 0 && rw_location_key(location) <= rw_location_key(point->derived[i - 1].location))
            refuse(check, RW_ERR_MAP, "the derived pointer in %s has two bases",
                   spell(check, location).text);
        rw_location high_half = rw_in_slot(location.reg, location.offset + 4);
        if (rw_safepoint_root(point, location) ||
            (location.is_slot && rw_safepoint_root(point, high_half)))
            refuse(check, RW_ERR_MAP, "%s is both a root and a derived pointer",
                   spell(check, location).text);
        if (!rw_safepoint_root(point, base))
            refuse(check, RW_ERR_MAP,
                   "the derived pointer in %s has no base: %s is not a root here; keep the base "
                   "alive and add it as one",
                   spell(check, location).text, spell(check, base).text);
    }
}

static void check_descriptor(checker *check, const rw_safepoint *point)
{
    check->step = point->step;
    register_roles roles = {0, rw_bit(RW_ARCH_SP) | rw_bit(point->step->base_register)};
    check_roots(check, point, &roles);
    check_derived(check, point, &roles);
    if (roles.values & roles.bases)
        refuse(check, RW_ERR_MAP, "%s points into the frame, so it cannot hold a reference",
               rw_register_name((rw_register)rw_lowest_bit(roles.values & roles.bases)));
}

static bool is_well_formed(const rw_value *value, const rw_safepoint *point)
{
    bool stored = value->kind == RW_VALUE_STORED;
    if (value->kind == RW_VALUE_REMOVED)
        return value->type == RW_REF && value->size == WORD;
    if ((uint32_t)value->type < RW_INT) {
        const rw_root *root = rw_safepoint_root(point, value->location);
        bool is_null = value->kind == RW_VALUE_CONSTANT && value->constant == 0;
        return (is_null || (stored && root && root->type == value->type)) &&
               value->size == (value->type == RW_NARROW ? 4 : WORD);
    }
    if ((uint32_t)value->type > RW_FLOAT || value->size == 0 ||
        value->size > (stored && value->location.is_slot ? RW_MAX_FRAME_SIZE : WORD))
        return false;
    return stored || value->kind == RW_VALUE_CONSTANT ||
           (value->kind == RW_VALUE_ADDRESS && value->location.is_slot && value->size == WORD);
}

/* As a signed number, or an unsigned one. */
static bool fits(uint64_t constant, uint32_t size)
{
    return size >= WORD || constant >> 8 * size == 0 || ~constant >> (8 * size - 1) == 0;
}

static bool has_class(const rw_safepoint *point, uint64_t object)
{
    uint32_t at =
        rw_values_before(point->values, point->value_count, RW_ROLE_CLASS, (uint32_t)object, 0);
    return at < point->value_count && point->values[at].role == RW_ROLE_CLASS &&
           point->values[at].owner == object;
}

static void check_role(checker *check, const rw_safepoint *point, const rw_value *value)
{
    static const char *const roles[] = {"local", "monitor", "class", "field"};
    const char *fault = NULL;
    if ((uint32_t)value->role > RW_ROLE_FIELD)
        fault = "has an unknown role";
    else if (value > point->values && rw_value_compare(value - 1, value) >= 0)
        fault = "is given twice, or out of order";
    else if (value->role < RW_ROLE_CLASS && value->owner > point->inlined_count)
        fault = "belongs to an inline level that the safepoint does not have";
    else if (value->role == RW_ROLE_MONITOR && value->type >= RW_INT)
        fault = "is no reference";
    else if (value->role == RW_ROLE_CLASS && (value->kind != RW_VALUE_CONSTANT || value->index))
        fault = "must be a constant with index 0";
    else if ((value->role == RW_ROLE_FIELD && !has_class(point, value->owner)) ||
             (value->kind == RW_VALUE_REMOVED && !has_class(point, value->constant)))
        fault = "names a removed object that has no RW_ROLE_CLASS";
    if (fault)
        refuse(check, RW_ERR_MAP, "%s %u of owner %u %s",
               (uint32_t)value->role > RW_ROLE_FIELD ? "value" : roles[value->role], value->index,
               value->owner, fault);
}

static void check_value(checker *check, const rw_safepoint *point, uint32_t index)
{
    const rw_value *value = &point->values[index];
    rw_location location = value->location;
    check->step = point->step;
    check_role(check, point, value);
    check_no_offset(check, location);
    if (!is_well_formed(value, point))
        refuse(check, RW_ERR_MAP, "the kind, type, size and location of value %u do not agree",
               index);
    else if (!fits(value->constant, value->size))
        refuse(check, RW_ERR_MAP, "the constant of value %u does not fit its size of %u bytes",
               index, value->size);
    else if (value->kind == RW_VALUE_CONSTANT || value->kind == RW_VALUE_REMOVED)
        return;
    else if (!location.is_slot && (!rw_register_name(location.reg) || location.reg == RW_ARCH_SP))
        refuse(check, RW_ERR_MAP, "unknown register %u, or the stack pointer, as value %u",
               location.reg, index);
    else if (location.is_slot && location.reg != RW_FRAME_BASE)
        check_register_slot(check, location);
    else if (location.is_slot)
        check_frame_bounds(check, location, value->kind == RW_VALUE_STORED ? value->size : 0);
}

static void check_body(checker *check)
{
    const rw_body *body = check->body;
    if (body->size == 0)
        refuse(check, RW_ERR_MAP, "the body's size is 0");
    if (body->size > RW_MAX_BODY_SIZE)
        refuse(check, RW_ERR_LIMIT, "the body is larger than the limit of %d bytes",
               RW_MAX_BODY_SIZE);
    if (body->argument_size > RW_MAX_FRAME_SIZE)
        refuse(check, RW_ERR_LIMIT, "the stack arguments are larger than the limit of %d bytes",
               RW_MAX_FRAME_SIZE);
    uint64_t end = 0;
    for (uint32_t i = 0; i < body->range_count; i++) {
        rw_code_range range = body->ranges[i];
        if (range.size == 0 || range.offset < end ||
            (uint64_t)range.offset + range.size > body->size)
            refuse(check, RW_ERR_MAP,
                   "range %u is empty, overlaps the one before, or ends after the body", i);
        end = (uint64_t)range.offset + range.size;
    }
    if ((uint32_t)body->signs_return_address > RW_KEY_B)
        refuse(check, RW_ERR_MAP, "the key that signs its return address is unknown");
    check_step(check, &body->step, !body->holds_no_references);
}

/* Safepoints ascend, so `range` only ever moves forwards. */
static bool is_in_code(const rw_body *body, uint32_t offset, uint32_t *range)
{
    if (body->range_count == 0)
        return offset < body->size;
    while (*range < body->range_count &&
           offset >= body->ranges[*range].offset + body->ranges[*range].size)
        ++*range;
    return *range < body->range_count && offset >= body->ranges[*range].offset;
}

static void check_safepoints(checker *check, const rw_map *map, const rw_step **last_step)
{
    const rw_map_point *points = map->points.items;
    uint32_t range = 0, descriptors = 0;
    for (uint32_t i = 0; i < map->points.count && check->status == RW_OK; i++) {
        rw_safepoint point = rw_map_safepoint(map, i);
        check->offset = point.offset;
        if (map->body.holds_no_references)
            refuse(check, RW_ERR_MAP, "a body that holds no references cannot have safepoints");
        if (i > 0 && point.offset <= points[i - 1].offset)
            refuse(check, RW_ERR_MAP, "two safepoints have this offset, or are out of order");
        if (!is_in_code(&map->body, point.offset - 1, &range))
            refuse(check, RW_ERR_MAP,
                   "no call in the body's code returns here; a safepoint's offset is that of "
                   "the end of its call");
        if (point.step > *last_step)
            check_step(check, *last_step = point.step, true);
        if (points[i].descriptor == descriptors && check->status == RW_OK) {
            check_descriptor(check, &point);
            descriptors++;
        }
        for (uint32_t v = 0; v < point.value_count && check->status == RW_OK; v++)
            check_value(check, &point, v);
    }
}

static void check_rules(checker *check, const rw_map *map, const rw_step **last_step)
{
    for (uint32_t i = 0; i < map->rules.count && check->status == RW_OK; i++) {
        rw_rule rule = rw_map_rule(map, i);
        check->offset = rule.offset;
        if (rule.offset >= map->body.size ||
            (i > 0 && rule.offset <= rw_map_rule(map, i - 1).offset))
            refuse(check, RW_ERR_MAP, "rules must ascend, and lie inside the body");
        if (rule.step > *last_step)
            check_step(check, *last_step = rule.step, false);
    }
}

rw_status rw_map_validate(const rw_map *map, rw_error *error)
{
    checker check = {.body = &map->body, .offset = RW_WHOLE_BODY, .error = error};
    /* What is shared is checked at its first use, which keeps the time linear. */
    const rw_step *last_step = map->steps.items;
    check_body(&check);
    check_safepoints(&check, map, &last_step);
    check_rules(&check, map, &last_step);
    return check.status;
}

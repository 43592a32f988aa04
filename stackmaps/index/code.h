/* A registered body, as an rw_code refers to it. A body is registered either *alone*, and has a
 * block of its own, or in a *group*, whose information stays in the read-only bytes of a map file.
 */
#pragma once

#include "stackmaps/index/code_info.h"
#include "stackmaps/index/safepoint_entry.h"

#include <rootwalk/code.h>

typedef struct rw_code_group rw_code_group;

/* The part of a body that can change. */
struct rw_code {
    _Atomic(const rw_code_group *) group; /* NULL for a body that is alone */
    void *context;                        /* the host's */
    union {
        rw_globals *held;     /* the references that the code holds; the runtime manages them */
        uint64_t unloaded_in; /* see roots/profile/unloaded_code.h */
    };
};

/* Begins whatever is unregistered as a whole: a lone body, or a group, whose `code.group` is the
 * group itself. If `block.next` is set, the profiler keeps the unit, and will retire it. */
typedef struct rw_code_unit {
    rw_block block;
    rw_code code;
} rw_code_unit;

/* A body that holds no references ends with a descriptor, or NULL, for each of its rules. */
typedef struct rw_lone_code {
    rw_code_unit unit;
    rw_code_info info;
} rw_lone_code;

/* Members begin as zeros, and are not touched until someone asks for the body. So a group's size
 * costs neither time nor memory. */
typedef struct rw_member_code {
    rw_code code;
    atomic_bool is_removed; /* the host has unregistered this body but not its group */
} rw_member_code;

struct rw_code_group {
    rw_code_unit unit;
    uintptr_t bias; /* added to each body's address */
    const uint8_t *infos;
    const uint32_t *info_offsets;      /* of each body's rw_code_info, in `infos` */
    rw_descriptor *const *descriptors; /* by the numbers in rules and pages */
    rw_member_code *members;
};

/* The body with this number, whether or not it has been removed. Async-signal-safe. */
rw_code *rw_group_code(const rw_code_group *group, uint32_t number);

static inline const rw_code_group *rw_code_group_of(const rw_code *code)
{
    return atomic_load_explicit(&code->group, memory_order_relaxed);
}

static inline rw_lone_code *rw_lone_code_of(const rw_code *code)
{
    return (rw_lone_code *)((const char *)code - offsetof(rw_lone_code, unit.code));
}

/* The unit that `code` begins; or NULL if it is a member of a group. */
static inline rw_code_unit *rw_code_unit_of(const rw_code *code)
{
    const rw_code_group *group = rw_code_group_of(code);
    rw_code_unit *unit = (rw_code_unit *)((uintptr_t)code - offsetof(rw_code_unit, code));
    return !group || code == &group->unit.code ? unit : NULL;
}

/* Whether `code`, which may be NULL, is `whole` or a member of the group that `whole` begins. */
static inline bool rw_code_is_in(const rw_code *code, const rw_code *whole)
{
    const rw_code_group *group = code ? rw_code_group_of(code) : NULL;
    return code == whole || (group && &group->unit.code == whole);
}

/* The descriptors of a lone body's rules, and their number. */
rw_descriptor **rw_lone_code_rules(rw_lone_code *lone, uint32_t *count);

const rw_code_info *rw_code_info_of(const rw_code *code);

/* Tests one of the flags of an rw_code_info. */
static inline bool rw_code_is(const rw_code *code, uint8_t flag)
{
    return rw_code_info_of(code)->flags & flag;
}

/* How far `address` is from the body's start. */
static inline uintptr_t rw_code_offset(const rw_code *code, uintptr_t address)
{
    return address - (uintptr_t)rw_code_start(code);
}

/* The entry for the safepoint whose call returns to `pc`. */
rw_code_entry rw_code_safepoint(const rw_code *code, uintptr_t pc);
const rw_value *rw_code_values(const rw_code *code);
rw_inlined rw_code_level(const rw_code *code, const rw_code_entry *safepoint, uint32_t level);
/* The safepoint entry for any call that returns to `pc`, if the body holds no references; else
 * 0. */
rw_safepoint_entry rw_code_rule(const rw_code *code, uintptr_t pc);
/* Finds the row for the instruction that contains `address`. Returns false unless the body's unwind
 * rules describe every instruction. */
bool rw_code_unwind_row(const rw_code *code, uintptr_t address, rw_unwind_row *row);

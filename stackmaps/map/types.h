/* What the library's own tables rely on about rw_type. */
#pragma once

#include <rootwalk/slot.h>
#include <stddef.h>

/* rw_type lists the *ordinary* types first: RW_REF, RW_TAGGED and RW_NARROW. The other types that a
 * collector is given as roots follow them. */
enum { RW_ORDINARY_TYPE_COUNT = RW_NARROW + 1, RW_ROOT_TYPE_COUNT = RW_AMBIGUOUS + 1 };

static inline size_t rw_type_size(rw_type type)
{
    return type == RW_NARROW ? sizeof(uint32_t) : sizeof(rw_word);
}

/* The name of a root type, such as "RW_REF". */
static inline const char *rw_root_type_name(rw_type type)
{
    static const char *const names[RW_ROOT_TYPE_COUNT] = {
        [RW_REF] = "RW_REF",       [RW_TAGGED] = "RW_TAGGED",     [RW_NARROW] = "RW_NARROW",
        [RW_PINNED] = "RW_PINNED", [RW_INTERIOR] = "RW_INTERIOR", [RW_AMBIGUOUS] = "RW_AMBIGUOUS",
    };
    return names[type];
}

/* Answers rw_llvm_options' questions from the command line. */
#ifndef TOOLS_RWMAP_FILTER_H
#define TOOLS_RWMAP_FILTER_H

#include "base/vector.h"

#include <rootwalk/llvm.h>

/* Zeros make every record a statepoint, and let walks step through no function.
 * A filter lasts as long as the process. */
typedef struct filter {
    rw_vector statepoints, not_statepoints; /* ranges of IDs */
    rw_vector stepped_through;              /* const char *: patterns for names */
} filter;

/* Adds a list such as "7,0x10-0x1f" to `ranges`. Returns false if it is malformed. */
bool filter_add_ids(rw_vector *ranges, const char *list);

/* `pattern` must outlive the filter. */
void filter_add_pattern(filter *to, const char *pattern);

/* Makes `options` ask the filter. */
void filter_attach(filter *from, rw_llvm_options *options);

#endif

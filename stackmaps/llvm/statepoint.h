/* Turns a statepoint's record into builder calls. Its locations are, with no counts but the one:
 *
 *     calling convention, flags, deopt count    three constants
 *     deopt values
 *     base, derived, base, derived...           each a word, or a vector of words
 *     allocas                                   Direct; each holds one reference
 */
#ifndef STACKMAPS_LLVM_STATEPOINT_H
#define STACKMAPS_LLVM_STATEPOINT_H

#include "stackmaps/llvm/section.h"

#include <rootwalk/builder.h>

/* Serves the statepoints of one function. The caller sets the first four fields. */
typedef struct rw_translator {
    const rw_allocator *allocator;
    rw_builder *builder;
    const char *name;
    rw_type type;
    uint32_t argument_size; /* how far above the frame base the slots have reached */
    bool has_allocas;
    rw_vector pointers; /* scratch */
} rw_translator;

/* Adds the record's roots, derived pointers and values to the builder's current safepoint, whose
 * step is `step`. Fails with RW_ERR_MAP or RW_ERR_MEMORY. */
rw_status rw_translate(rw_translator *translator, const rw_llvm_record *record, const rw_step *step,
                       rw_error *error);

void rw_translator_free(rw_translator *translator);

#endif

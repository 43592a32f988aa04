/* Turns a statepoint's record into builder calls. The record's locations come in four parts, of
 * which only the deopt values are counted:
 *
 *     calling convention, flags, deopt count    three constants
 *     deopt values
 *     base, derived, base, derived...           each a word, or a vector of words
 *     allocas                                   Direct; each holds one reference
 */
#pragma once

#include "base/fail.h"
#include "base/vector.h"
#include "stackmaps/llvm/section.h"

#include <rootwalk/builder.h>

enum { RW_AT_CONVENTION, RW_AT_FLAGS, RW_AT_DEOPT_COUNT, RW_AT_DEOPT };

/* A statepoint's flags. A GC transition changes nothing in the frame. */
enum { RW_FLAG_GC_TRANSITION = 1, RW_FLAG_LIVE_IN = 2 };

/* The callee's convention, as llvm/IR/CallingConv.h numbers them. */
enum {
    RW_CC_COLD = 9,
    RW_CC_GHC = 10,
    RW_CC_HIPE = 11,
    RW_CC_PRESERVE_MOST = 14,
    RW_CC_PRESERVE_ALL = 15,
    RW_CC_SWIFT = 16,
    RW_CC_TAIL = 18,
    RW_CC_SWIFT_TAIL = 20,
    RW_CC_PRESERVE_NONE = 21,
    RW_CC_WIN64 = 79,
    RW_CC_REGCALL = 92,
    RW_CC_VECTOR_PCS = 97,
};

/* Returns why the record is not a statepoint that can be translated, and how to avoid that; or
 * NULL. */
const char *rw_check_layout(const rw_llvm_record *record);

/* Translates the statepoints of one function. The caller sets the first four fields, and frees
 * `pointers`. */
typedef struct rw_translator {
    const rw_allocator *allocator;
    rw_builder *builder;
    rw_report report; /* names the function and the current statepoint */
    rw_type type;
    uint32_t argument_size; /* how far above the CFA the slots have reached */
    bool has_allocas;
    rw_vector pointers; /* rw_derived: the current statepoint's roots and derived pointers */
} rw_translator;

/* Adds the record's roots, derived pointers and values to the builder's current safepoint, whose
 * step is `step`. The record has passed rw_check_layout. Fails with RW_ERR_MAP or RW_ERR_MEMORY. */
rw_status rw_translate(rw_translator *translator, const rw_llvm_record *record,
                       const rw_step *step);

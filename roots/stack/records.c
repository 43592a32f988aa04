/* Checks a record before a walk trusts it, and finds the extent of conservative frames. */
#include "roots/stack/records.h"

#include "stackmaps/map/types.h"

rw_status rw_chain_check(const rw_chain *chain, rw_error *error)
{
    const rw_record *record = chain->record;
    if (record->kind == RW_FRAME_CONSERVATIVE && !chain->entry)
        return rw_fail(error, RW_ERR_STACK,
                       "the registers of conservative frames have not been saved; collect from "
                       "inside rw_call_precise, and block with rw_call_blocking");
    if (rw_chain_lacks_exit(chain))
        return rw_fail(error, RW_ERR_STACK,
                       "compiled code is running, or called C directly, so its frames cannot be "
                       "found; call whatever can collect through rw_exit_stub");
    if (rw_chain_is_damaged(chain))
        return rw_fail(error, RW_ERR_STACK,
                       "the record at %p is damaged; was its frame left with the record still "
                       "pushed, or by a longjmp without rw_stack_drop?",
                       (const void *)record);
    if (record->kind == RW_FRAME_INTERPRETER && !((const rw_interpreter_record *)record)->describe)
        return rw_fail(error, RW_ERR_USAGE, "the interpreter record at %p has a NULL `describe`",
                       (const void *)record);
    if (record->kind == RW_FRAME_SCOPE &&
        (uint32_t)((const rw_scope *)record)->type >= RW_ROOT_TYPE_COUNT)
        return rw_fail(error, RW_ERR_STACK,
                       "the scope at %p is not RW_REF or another type of reference",
                       (const void *)record);
    return RW_OK;
}

/* The entry stub saves its caller's registers above its record, so every value of the conservative
 * frames lies between that record and `end`. If conservative records nest, the outer one's span
 * starts where the inner one's ends. */
rw_span rw_conservative_span(const rw_chain *chain)
{
    uintptr_t start = chain->entry->kind == RW_FRAME_ENTRY
                          ? (uintptr_t)chain->entry
                          : ((const rw_conservative_record *)chain->entry)->end;
    uintptr_t end = ((const rw_conservative_record *)chain->record)->end;
    return (rw_span){.slots = (void *)start,
                     .count = end > start ? (end - start) / sizeof(rw_word) : 0,
                     .type = RW_AMBIGUOUS};
}

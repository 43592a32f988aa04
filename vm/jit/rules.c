/* How to step from each instruction, for a profiler that interrupts a body anywhere. */
#include "vm/jit/backend.h"

void note_step(struct assembler *out, const rw_step *step)
{
    if (!out->rule_count || out->rules[out->rule_count - 1].offset < out->size)
        out->rules = pool_grow(out->pool, out->rules, out->rule_count++, sizeof *out->rules);
    out->rules[out->rule_count - 1] = (struct rule){out->size, *step};
}

/* A frame with a frame pointer saves no other register. */
void note_built(struct assembler *out, const rw_step *step, uint32_t built)
{
    bool has_saved = step->base_register == machine.frame_pointer && built >= LINKAGE_SIZE;
    note_step(out, &(rw_step){
                       .base_register = machine.stack_pointer,
                       .base_offset = (int32_t)built,
                       .frame_size = built,
                       .return_offset = built ? step->return_offset : RW_IN_LINK_REGISTER,
                       .save_count = has_saved,
                       .saves = step->saves,
                   });
}

/* Where the calling convention puts each argument of a signature. */
#ifndef ROOTS_ARGUMENTS_H
#define ROOTS_ARGUMENTS_H

#include "arch/arch.h"

/* How many arguments have gone to each place so far. Begins as zeros. */
typedef struct rw_placer {
    uint32_t integers, floats, stacked;
} rw_placer;

typedef enum rw_place { RW_IN_GENERAL, RW_IN_FLOAT, RW_ON_STACK } rw_place;

/* Places the next argument, and gives its `index` among those in that place. */
static inline rw_place rw_place_argument(rw_placer *placer, rw_type type, uint32_t *index)
{
    if (type == RW_FLOAT && placer->floats < RW_ARCH_FLOAT_ARGUMENTS) {
        *index = placer->floats++;
        return RW_IN_FLOAT;
    }
    if (type != RW_FLOAT && placer->integers < RW_ARCH_INTEGER_ARGUMENTS) {
        *index = placer->integers++;
        return RW_IN_GENERAL;
    }
    *index = placer->stacked++;
    return RW_ON_STACK;
}

/* Where a resolve record's next argument is. `reg` gets its general register, or -1. */
static inline rw_word *rw_next_argument(rw_placer *placer, rw_exit_record *record, rw_type type,
                                        int *reg)
{
    uint32_t index;
    rw_place place = rw_place_argument(placer, type, &index);
    *reg = place == RW_IN_GENERAL ? rw_arch_argument_registers[index] : -1;
    if (place == RW_ON_STACK)
        return (rw_word *)record->sp + index;
    return &record->registers[place == RW_IN_FLOAT ? RW_FIRST_FLOAT + index : (uint32_t)*reg];
}

#endif

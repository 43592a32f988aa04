/* --dump-stack, --stats and --verify. */
#ifndef VM_INSPECT_H
#define VM_INSPECT_H

#include "vm/vm.h"

/* dump.c */

/* For the heap's observer. */
void dump_collection(struct vm *vm, rw_heap_event event, rw_collection collection);

/* stats.c */

/* Before a collection: counts what its scan will not. */
void count_collection(struct vm *vm);
void print_statistics(const struct vm *vm);

/* faults.c */

/* Has a fault that the heap's verifier can explain end the process with its report. */
void explain_faults(const rw_heap *heap);
/* Before that heap is destroyed. */
void stop_explaining_faults(void);

#endif

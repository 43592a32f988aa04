/* --dump-stack and --verify. */
#ifndef VM_INSPECT_H
#define VM_INSPECT_H

#include "vm/vm.h"

/* For the heap's observer. */
void dump_collection(struct vm *vm, rw_heap_event event, rw_collection collection);

/* Has a fault that the heap's verifier can explain end the process with its report. */
void explain_faults(const rw_heap *heap);
/* Before that heap is destroyed. */
void stop_explaining_faults(void);

#endif

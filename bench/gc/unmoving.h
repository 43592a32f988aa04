/* An allocator that needs to be told of no root and no store. */
#ifndef BENCH_GC_UNMOVING_H
#define BENCH_GC_UNMOVING_H

#include "bench/gc/workloads.h"

static inline void hold(rw_scope *scope, void *references, size_t count)
{
    (void)scope;
    (void)references;
    (void)count;
}

static inline void let_go(const rw_scope *scope)
{
    (void)scope;
}

static inline void attach(node *parent, node **slot, node *child)
{
    (void)parent;
    *slot = child;
}

#endif

/* One run of one workload on one allocator, in a process of its own. The program takes the
 * workload's name, and writes this structure to its output. */
#ifndef BENCH_GC_TRIAL_H
#define BENCH_GC_TRIAL_H

#include <stdint.h>

/* The time is in milliseconds, and pauses are in microseconds. */
enum { TIME, PEAK_MIB, MEDIAN_PAUSE, P99_PAUSE, LONGEST_PAUSE, TRIAL_MEASURES };

typedef struct trial {
    uint64_t checksum;
    uint64_t pauses;
    double measured[TRIAL_MEASURES];
} trial;

/* The workloads' sizes, from which their checksums follow. A tree of depth 0 is one node. */
enum {
    LEAST_DEPTH = 4,
    TREES_DEPTH = 18,
    GCBENCH_STRETCH = 18,
    GCBENCH_DEPTH = 16,
    GCBENCH_NUMBERS = 500000,
};

static inline uint64_t tree_nodes(int depth)
{
    return ((uint64_t)2 << depth) - 1;
}

static inline uint64_t trees_rounds(int depth)
{
    return (uint64_t)1 << (TREES_DEPTH - depth + LEAST_DEPTH);
}

static inline uint64_t gcbench_rounds(int depth)
{
    return 2 * tree_nodes(GCBENCH_STRETCH) / tree_nodes(depth);
}

/* The rest is for those programs. */

/* A collector's observer calls these. */
void pause_begins(void);
void pause_ends(void);

/* Each allocator's file has these three. The workloads return their checksums. */
void start_allocator(void);
uint64_t binary_trees(void);
uint64_t gcbench(void);

#endif

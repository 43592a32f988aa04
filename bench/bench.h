/* What the benchmarks share. docs/benchmarks.md gives their methods. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include <rootwalk/rootwalk.h>

/* Prints one figure. The names are the benchmark's own, and need no escaping. */
void report(const char *bench, const char *case_name, const char *system, double value,
            const char *unit);

/* Ends the process with the error's message unless `status` is RW_OK. */
void require(rw_status status, const rw_error *error);

double nanoseconds(void);

/* Below `bound`, from a fixed sequence. */
uint32_t pick(uint32_t bound);

void bench_scan(const rw_allocator *allocator);
void bench_threads(const rw_allocator *allocator);
void bench_fibers(const rw_allocator *allocator);
void bench_deopt(const rw_allocator *allocator);
void bench_maps(const rw_allocator *allocator);
void bench_register(const rw_allocator *allocator);

#endif

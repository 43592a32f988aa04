/* The time and memory that rw_llvm_register takes. They are linear if a safepoint costs the same
 * at both sizes. Memory includes the cold part. */
#include "bench/sections.h"

#include <stdio.h>

enum { SAFEPOINTS_EACH = 16, ROUNDS = 3 };

typedef struct program {
    const char *name;
    uint32_t safepoints;
    rw_llvm_sections sections;
    import_cost fastest;
} program;

static void report_each(const program *of, const char *measure, double total, const char *unit)
{
    char case_name[32];
    (void)snprintf(case_name, sizeof case_name, "%s-%s", measure, of->name);
    report("register", case_name, "rootwalk", total / of->safepoints, unit);
}

void bench_register(const rw_allocator *allocator)
{
    program programs[] = {{"100k", .safepoints = 100000}, {"1m", .safepoints = 1000000}};
    program *const end = programs + sizeof programs / sizeof *programs;
    for (program *each = programs; each < end; each++)
        each->sections = sections_make(each->safepoints / SAFEPOINTS_EACH, SAFEPOINTS_EACH);
    for (int round = 0; round < ROUNDS; round++) {
        for (program *each = programs; each < end; each++) {
            import_cost cost = sections_import(&each->sections, allocator);
            if (round == 0 || cost.nanoseconds < each->fastest.nanoseconds)
                each->fastest = cost;
        }
    }
    for (const program *each = programs; each < end; each++) {
        report_each(each, "time", each->fastest.nanoseconds, "ns/safepoint");
        report_each(each, "kept", (double)each->fastest.kept, "bytes/safepoint");
        report_each(each, "peak", (double)each->fastest.peak, "bytes/safepoint");
        sections_destroy(&each->sections);
    }
}

/* The time and memory that rw_llvm_register takes. They are linear if a safepoint costs the same
 * at both sizes. Memory includes the cold part. */
#include "bench/sections.h"

#include <stdio.h>

enum { SAFEPOINTS_EACH = 16, ROUNDS = 5 };

typedef struct program {
    const char *name;
    uint32_t safepoints;
    rw_llvm_sections sections;
    import_cost cost;
    series times;
} program;

static void report_each(const program *of, const char *measure, figure total, const char *unit)
{
    char case_name[32];
    (void)snprintf(case_name, sizeof case_name, "%s-%s", measure, of->name);
    report_figure("register", case_name, "rootwalk", figure_per(total, of->safepoints), unit);
}

static void time_imports(const rw_allocator *allocator)
{
    program programs[] = {{"100k", .safepoints = 100000}, {"1m", .safepoints = 1000000}};
    program *const end = programs + sizeof programs / sizeof *programs;
    for (program *each = programs; each < end; each++)
        each->sections = sections_make(each->safepoints / SAFEPOINTS_EACH, SAFEPOINTS_EACH);
    for (uint32_t round = 0; round < round_count(ROUNDS); round++) {
        for (program *each = programs; each < end; each++) {
            each->cost = sections_import(&each->sections, allocator);
            series_add(&each->times, each->cost.nanoseconds);
        }
    }
    for (program *each = programs; each < end; each++) {
        report_each(each, "time", figure_of(&each->times, LEAST), "ns/safepoint");
        report_each(each, "kept", (figure){.value = (double)each->cost.kept}, "bytes/safepoint");
        report_each(each, "peak", (figure){.value = (double)each->cost.peak}, "bytes/safepoint");
        series_clear(&each->times);
        sections_destroy(&each->sections);
    }
}

void bench_register(const rw_allocator *allocator)
{
    static const char *const imports[] = {"time-100k", "kept-100k", "peak-100k",
                                          "time-1m",   "kept-1m",   "peak-1m"};
    bool wants_imports = false;
    for (size_t i = 0; i < sizeof imports / sizeof *imports; i++)
        wants_imports |= is_wanted(imports[i], "rootwalk");
    if (wants_imports)
        time_imports(allocator);
    bench_jit_bodies(allocator);
}

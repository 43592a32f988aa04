/* The memory that maps take. `llvm` is LLVM's section alone, with no index and no unwind rows;
 * `rootwalk` is all that a runtime holds once it has registered that section, less the cold part.
 */
#include "bench/sections.h"

/* The fewer safepoints a body has, the more each pays for it, so `varied` has its least. */
enum { BODIES = 4096, VARIED_SAFEPOINTS = 16 };

static void report_both(const char *case_name, const rw_llvm_sections *sections, import_cost cost,
                        double count, const char *unit)
{
    report("maps", case_name, "rootwalk", (double)(cost.kept - cost.cold) / count, unit);
    report("maps", case_name, "llvm", (double)sections->stackmaps_size / count, unit);
}

void bench_maps(const rw_allocator *allocator)
{
    const double safepoints = BODIES * VARIED_SAFEPOINTS;
    rw_llvm_sections varied = sections_make(BODIES, VARIED_SAFEPOINTS);
    import_cost cost = sections_import(&varied, allocator);
    report_both("varied", &varied, cost, safepoints, "bytes/safepoint");
    report_both("varied-body", &varied, cost, BODIES, "bytes/body");
    report("maps", "varied-cold", "rootwalk", (double)cost.cold / safepoints, "bytes/safepoint");
    report("maps", "varied-peak", "rootwalk", (double)(cost.peak - cost.cold) / safepoints,
           "bytes/safepoint");
    sections_destroy(&varied);

    rw_llvm_sections single = sections_make(BODIES * VARIED_SAFEPOINTS, 1);
    report_both("single-body", &single, sections_import(&single, allocator), safepoints,
                "bytes/body");
    sections_destroy(&single);
}

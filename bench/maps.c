/* The memory that maps take. `llvm` is LLVM's section alone, with no index and no unwind rows;
 * `rootwalk` is all that a runtime holds once it has registered that section, less the cold part.
 */
#include "bench/sections.h"

#include <rootwalk/pack.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The fewer safepoints a body has, the more each pays for it, so `varied` has its least. */
enum { BODIES = 4096, VARIED_SAFEPOINTS = 16 };

static void report_both(const char *case_name, const rw_llvm_sections *sections, import_cost cost,
                        double count, const char *unit)
{
    report("maps", case_name, "rootwalk", (double)(cost.kept - cost.cold) / count, unit);
    report("maps", case_name, "llvm", (double)sections->stackmaps_size / count, unit);
}

static rw_status count_safepoints(void *context, uint64_t address, const rw_map *map,
                                  rw_error *error)
{
    (void)address, (void)error;
    *(double *)context += rw_map_safepoint_count(map);
    return RW_OK;
}

static rw_pack_bytes map_file_of(const char *binary, const rw_allocator *allocator)
{
    char path[32];
    rw_error error;
    int file = memfd_create("maps", 0);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    require(rw_llvm_write_map_file(allocator, binary, path, NULL, &error), &error);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    const uint8_t *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED || close(file) != 0)
        err(EXIT_FAILURE, "cannot map the map file");
    return (rw_pack_bytes){bytes, size, .name = binary};
}

static void measure_compiled(const char *binary, const rw_allocator *allocator)
{
    const rw_pack_bytes pack = map_file_of(binary, allocator);
    rw_runtime *runtime;
    rw_error error;
    double safepoints = 0;
    require(rw_pack_read(allocator, &pack, count_safepoints, &safepoints, &error), &error);
    require(rw_runtime_create(&(rw_runtime_options){.allocator = allocator}, &runtime, &error),
            &error);
    require(rw_pack_register(runtime, 0, &pack, NULL, &error), &error);
    rw_code_memory used = rw_code_memory_of(runtime);
    report("maps", "compiled", "rootwalk", (double)(used.total - used.cold) / safepoints,
           "bytes/safepoint");
    report("maps", "compiled-cold", "rootwalk", (double)used.cold / safepoints, "bytes/safepoint");
    rw_runtime_destroy(runtime);
    munmap((void *)pack.start, pack.size);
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

    char *binary = path_beside("compiled/%s/default", generated_program());
    if (access(binary, R_OK) == 0)
        measure_compiled(binary, allocator);
    else
        warnx("leaving out the case 'compiled', whose program is not built; `make deps "
              "bench-peers` builds it");
    free(binary);
}

/* This file gives the libFuzzer targets their shared checks and runtime. */
#include "tests/fuzz/harness.h"

#include "roots/stack/state.h"
#include "stackmaps/llvm/registrar.h"
#include "tests/support/pack_probe.h"

#include <stdio.h>
#include <stdlib.h>

/* A few bytes can declare a body of a gigabyte, whose pages would take all of the fuzzer's time. */
enum { MAX_LIVE_BYTES = 1 << 20 };

typedef struct budget {
    size_t calls, failing_call, live_bytes;
} budget;

void expect(bool holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "expected that %s\n", what);
    abort();
}

uint8_t *copy_bytes(rw_bytes bytes)
{
    if (bytes.left == 0)
        return NULL;
    uint8_t *copy = malloc(bytes.left);
    expect(copy, "the input can be copied");
    return memcpy(copy, bytes.at, bytes.left);
}

static void *allocate(void *context, size_t size)
{
    budget *used = context;
    if (++used->calls == used->failing_call || size > MAX_LIVE_BYTES - used->live_bytes)
        return NULL;
    used->live_bytes += size;
    return malloc(size);
}

static void release(void *context, void *memory, size_t size)
{
    ((budget *)context)->live_bytes -= size;
    free(memory);
}

/* Returns the map as it is after being stored and loaded. */
static rw_map *check_round_trip(const rw_map *map)
{
    size_t size = rw_map_encode(map, NULL, 0);
    uint8_t *first = malloc(size), *second = malloc(size);
    rw_map_encode(map, first, size);
    rw_map *loaded = NULL;
    expect(rw_map_load(NULL, first, size, &loaded, NULL) == RW_OK, "a stored map loads");
    expect(rw_map_encode(loaded, second, size) == size && memcmp(first, second, size) == 0,
           "a loaded map is stored as before");
    free(first);
    free(second);
    return loaded;
}

static void check_safepoints(rw_runtime *runtime, uintptr_t start, const rw_map *map)
{
    for (uint32_t i = 0; i < rw_map_safepoint_count(map); i++) {
        rw_safepoint point = rw_map_safepoint(map, i);
        uintptr_t pc = start + point.offset;
        const rw_code *code = rw_code_find(runtime, (const void *)(pc - 1));
        expect(code && (uintptr_t)rw_code_start(code) == start, "a call lies in its own body");
        expect(rw_index_safepoint(&runtime->index, pc) != 0, "a safepoint is in the index");
        rw_code_entry entry = rw_code_safepoint(code, pc);
        expect(entry.position == point.position && entry.value_count == point.value_count,
               "a safepoint keeps its position and values");
    }
}

/* The registrar registers nothing until its end, so copies of the maps wait here to be checked. */
typedef struct taken_map {
    struct taken_map *next;
    uint64_t address;
    rw_map *map;
} taken_map;

typedef struct trial {
    rw_registrar registrar;
    taken_map *taken;
} trial;

static rw_status take_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    trial *tried = context;
    taken_map *copy = malloc(sizeof *copy);
    expect(copy, "the map can be listed");
    *copy = (taken_map){tried->taken, address, check_round_trip(map)};
    tried->taken = copy;
    return rw_registrar_sink(&tried->registrar).take(&tried->registrar, address, map, error);
}

void try_maps(map_source *source, const void *input, size_t failing_call)
{
    budget used = {.failing_call = failing_call};
    rw_allocator allocator = {allocate, release, &used};
    rw_runtime *runtime;
    if (rw_runtime_create(&(rw_runtime_options){.allocator = &allocator}, &runtime, NULL))
        return;
    trial tried = {.registrar.runtime = runtime};
    rw_error error = {0};
    rw_llvm_code *code = NULL;
    rw_status status = source(&allocator, input, (rw_map_sink){take_map, &tried}, &error);
    status = rw_registrar_finish(&tried.registrar, status, &code, &error);
    expect(status == RW_OK || (error.status == status && error.message[0]), "a refusal says why");
    for (taken_map *at = tried.taken, *next; at; at = next) {
        next = at->next;
        if (status == RW_OK)
            check_safepoints(runtime, at->address, at->map);
        rw_map_destroy(at->map);
        free(at);
    }
    rw_llvm_unregister(runtime, code);
    expect(rw_code_memory_of(runtime).cold == 0, "no body stays registered");
    rw_runtime_destroy(runtime);
    expect(used.live_bytes == 0, "all memory is released, at the size that it was allocated with");
}

void try_pack(rw_bytes bytes, size_t failing_call)
{
    budget used = {.failing_call = failing_call};
    rw_error error;
    const char *fault =
        probe_pack(&(rw_allocator){allocate, release, &used}, bytes.at, bytes.left, &error);
    expect(!fault, fault);
    expect(used.live_bytes == 0, "all memory is released, at the size that it was allocated with");
}

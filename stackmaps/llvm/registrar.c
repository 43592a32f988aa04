#include "stackmaps/llvm/registrar.h"

#include "stackmaps/llvm/peek.h"

struct rw_llvm_code {
    size_t count;
    rw_code *bodies[];
};

static size_t code_size(size_t count)
{
    return sizeof(rw_llvm_code) + count * sizeof(rw_code *);
}

static rw_status fail_memory(rw_error *error)
{
    return rw_fail(error, RW_ERR_MEMORY, "out of memory to list the registered functions");
}

static rw_status register_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    rw_registrar *registrar = context;
    rw_runtime *runtime = registrar->runtime;
    rw_code *body;
    rw_status status =
        rw_code_register(runtime, (const void *)(address + registrar->bias), map, &body, error);
    if (status != RW_OK || rw_vector_append(&registrar->bodies, rw_runtime_allocator(runtime),
                                            &body, 1, sizeof(rw_code *)))
        return status;
    rw_code_unregister(runtime, body);
    return fail_memory(error);
}

rw_map_sink rw_registrar_sink(rw_registrar *registrar)
{
    return (rw_map_sink){register_map, registrar};
}

static void unregister_bodies(rw_runtime *runtime, rw_code *const *bodies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        rw_code_unregister(runtime, bodies[i]);
}

static rw_status list_bodies(const rw_registrar *registrar, rw_llvm_code **code, rw_error *error)
{
    const rw_vector *bodies = &registrar->bodies;
    rw_llvm_code *list =
        rw_zeroed(rw_runtime_allocator(registrar->runtime), code_size(bodies->count));
    if (!list)
        return fail_memory(error);
    for (; list->count < bodies->count; list->count++)
        list->bodies[list->count] = ((rw_code **)bodies->items)[list->count];
    *code = list;
    return RW_OK;
}

rw_status rw_registrar_finish(rw_registrar *registrar, rw_status status, rw_llvm_code **code,
                              rw_error *error)
{
    if (status == RW_OK && code)
        status = list_bodies(registrar, code, error);
    if (status != RW_OK)
        unregister_bodies(registrar->runtime, registrar->bodies.items, registrar->bodies.count);
    rw_vector_free(&registrar->bodies, rw_runtime_allocator(registrar->runtime), sizeof(rw_code *));
    return status;
}

rw_status rw_llvm_register(rw_runtime *runtime, const rw_llvm_sections *sections,
                           const rw_llvm_options *options, rw_llvm_code **code, rw_error *error)
{
    rw_status status =
        rw_check_reserved("rw_llvm_sections", sections->reserved, sizeof sections->reserved, error);
    if (status != RW_OK)
        return status;
    rw_peeker peeker = {0};
    rw_llvm_input input = {
        .origin = "the given sections",
        .stackmaps = {sections->stackmaps, sections->stackmaps_size, false},
        .eh_frame = {{sections->eh_frame, sections->eh_frame_size, false},
                     (uintptr_t)sections->eh_frame},
        .symbols = sections->symbols,
        .symbol_count = sections->symbol_count,
        .code = {rw_fetch_memory, .context = &peeker},
    };
    rw_registrar registrar = {.runtime = runtime};
    status = rw_llvm_import(rw_runtime_allocator(runtime), &input, options,
                            rw_registrar_sink(&registrar), error);
    rw_peeker_close(&peeker);
    return rw_registrar_finish(&registrar, status, code, error);
}

void rw_llvm_unregister(rw_runtime *runtime, rw_llvm_code *code)
{
    if (!code)
        return;
    unregister_bodies(runtime, code->bodies, code->count);
    rw_release(rw_runtime_allocator(runtime), code, code_size(code->count));
}

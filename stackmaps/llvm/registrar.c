/* Registers and unregisters all the functions of one input together. Also has rw_llvm_register. */
#include "stackmaps/llvm/registrar.h"

#include "base/alloc.h"
#include "base/fail.h"
#include "base/vector.h"
#include "os/files.h"
#include "stackmaps/llvm/import.h"

struct rw_llvm_code {
    rw_vector bodies; /* rw_code * */
};

static rw_status fail_memory(rw_error *error)
{
    return rw_fail(error, RW_ERR_MEMORY, "out of memory to list the registered functions");
}

static rw_status register_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    rw_registrar *registrar = context;
    rw_runtime *runtime = registrar->runtime;
    rw_code *body;
    RW_TRY(rw_code_register(runtime, (const void *)(address + registrar->bias), map, &body, error));
    if (rw_vector_append(&registrar->bodies, rw_runtime_allocator(runtime), &body, 1,
                         sizeof(rw_code *)))
        return RW_OK;
    rw_code_unregister(runtime, body);
    return fail_memory(error);
}

rw_map_sink rw_registrar_sink(rw_registrar *registrar)
{
    return (rw_map_sink){register_map, registrar};
}

static void unregister_bodies(rw_runtime *runtime, const rw_vector *bodies)
{
    for (uint32_t i = 0; i < bodies->count; i++)
        rw_code_unregister(runtime, ((rw_code **)bodies->items)[i]);
}

rw_status rw_registrar_finish(rw_registrar *registrar, rw_status status, rw_llvm_code **code,
                              rw_error *error)
{
    const rw_allocator *allocator = rw_runtime_allocator(registrar->runtime);
    if (status == RW_OK && code) {
        rw_llvm_code *list = rw_zeroed(allocator, sizeof *list);
        if (list) {
            list->bodies = registrar->bodies;
            *code = list;
            return RW_OK;
        }
        status = fail_memory(error);
    }
    if (status != RW_OK)
        unregister_bodies(registrar->runtime, &registrar->bodies);
    rw_vector_free(&registrar->bodies, allocator, sizeof(rw_code *));
    return status;
}

rw_status rw_llvm_register(rw_runtime *runtime, const rw_llvm_sections *sections,
                           const rw_llvm_options *options, rw_llvm_code **code, rw_error *error)
{
    RW_TRY(rw_check_reserved("rw_llvm_sections", sections->reserved, sizeof sections->reserved,
                             error));
    rw_memory_reader reader = {0};
    rw_llvm_input input = {
        .origin = "the given sections",
        .stackmaps = {sections->stackmaps, sections->stackmaps_size, false},
        .eh_frame = {{sections->eh_frame, sections->eh_frame_size, false},
                     (uintptr_t)sections->eh_frame},
        .symbols = sections->symbols,
        .symbol_count = sections->symbol_count,
        .code = {rw_os_read_memory, .context = &reader},
    };
    rw_registrar registrar = {.runtime = runtime};
    rw_status status = rw_llvm_import(rw_runtime_allocator(runtime), &input, options,
                                      rw_registrar_sink(&registrar), error);
    rw_memory_reader_close(&reader);
    return rw_registrar_finish(&registrar, status, code, error);
}

void rw_llvm_unregister(rw_runtime *runtime, rw_llvm_code *code)
{
    if (!code)
        return;
    unregister_bodies(runtime, &code->bodies);
    rw_vector_free(&code->bodies, rw_runtime_allocator(runtime), sizeof(rw_code *));
    rw_release(rw_runtime_allocator(runtime), code, sizeof *code);
}

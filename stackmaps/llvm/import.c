/* Goes through the functions and the FDEs together, by address. */
#include "stackmaps/llvm/import.h"

#include "arch/arch.h"
#include "stackmaps/llvm/function.h"
#include "stackmaps/map/map.h"

/* `function` is NULL if the FDE's has no statepoints. */
static rw_status import_function(rw_catalog *catalog, const rw_fde *fde,
                                 const rw_llvm_function *function, rw_map_sink sink,
                                 rw_error *error)
{
    const rw_llvm_options *options = catalog->options;
    if (!function && !options->holds_no_references)
        return RW_OK;
    rw_llvm_symbol symbol = {fde->start, rw_catalog_name(catalog, fde->start)};
    rw_function_source source = {catalog, symbol.name, fde};
    rw_map *map = NULL;
    rw_status status = RW_OK;
    if (function)
        status = rw_map_statepoints(&source, function, &map, error);
    else if (options->holds_no_references(options->context, &symbol))
        status = rw_map_rules(&source, &map, error);
    if (map)
        status = sink.take(sink.context, fde->start, map, error);
    rw_map_destroy(map);
    return status;
}

static rw_status fail_no_entry(rw_catalog *catalog, uint64_t address, rw_error *error)
{
    const char *name = rw_catalog_name(catalog, address);
    if (catalog->unread_entry.status != RW_OK)
        return rw_fail_in(error, RW_ERR_CORRUPT, name, RW_WHOLE_BODY,
                          "it has statepoints but no unwind entry that can be read: %s",
                          catalog->unread_entry.message);
    return rw_fail_in(error, RW_ERR_MAP, name, RW_WHOLE_BODY,
                      "it has statepoints but no unwind entry in .eh_frame; give it the uwtable "
                      "attribute, or take away nounwind");
}

static rw_status import_functions(rw_catalog *catalog, rw_map_sink sink, rw_error *error)
{
    const rw_llvm_function *function = catalog->functions.items;
    const rw_llvm_function *last = function + catalog->functions.count - 1;
    const rw_fde *fdes = catalog->fdes.items;
    uint64_t end = 0;
    for (uint32_t i = 0; i < catalog->fdes.count; i++) {
        /* Functions that the linker folded into one may keep an FDE each. */
        if (fdes[i].start < end)
            continue;
        end = fdes[i].start + fdes[i].size;
        bool matches = function <= last && function->address == fdes[i].start;
        rw_status status =
            import_function(catalog, &fdes[i], matches ? function++ : NULL, sink, error);
        if (status != RW_OK)
            return status;
    }
    return function > last ? RW_OK : fail_no_entry(catalog, function->address, error);
}

rw_status rw_check_machine(const char *origin, uint16_t machine, rw_error *error)
{
    if (machine == RW_ARCH_MACHINE)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_VERSION, origin, RW_WHOLE_BODY,
                      "it is for another processor (ELF machine %u, not %d); use a rootwalk that "
                      "was built for that one",
                      machine, RW_ARCH_MACHINE);
}

rw_status rw_fail_no_statepoints(const char *origin, rw_error *error)
{
    return rw_fail_in(error, RW_ERR_NO_MAP, origin, RW_WHOLE_BODY,
                      "no statepoints: .llvm_stackmaps is missing, empty or not relocated; run "
                      "rewrite-statepoints-for-gc, and link without --gc-sections, which drops the "
                      "section unless it is kept");
}

rw_status rw_llvm_import(const rw_allocator *allocator, const rw_llvm_input *input,
                         const rw_llvm_options *options, rw_map_sink sink, rw_error *error)
{
    rw_status status = options ? rw_check_reserved("rw_llvm_options", options->reserved,
                                                   sizeof options->reserved, error)
                               : RW_OK;
    if (status != RW_OK)
        return status;
    static const rw_llvm_options defaults;
    rw_catalog catalog = {allocator, .options = options ? options : &defaults};
    if (catalog.options->type != RW_REF && catalog.options->type != RW_TAGGED)
        return rw_fail(error, RW_ERR_USAGE, "LLVM's references must be RW_REF or RW_TAGGED");
    status = rw_catalog_read(&catalog, input, error);
    if (status == RW_OK)
        status = import_functions(&catalog, sink, error);
    rw_catalog_free(&catalog);
    return status;
}

/* Pairs each function that has statepoints with its FDE, by going through both in order of
 * address. */
#include "stackmaps/llvm/import.h"

#include "base/fail.h"
#include "stackmaps/llvm/catalog.h"
#include "stackmaps/llvm/function.h"

/* Makes the map of the function that `fde` covers, if it needs one. `function` is NULL if there are
 * no statepoints in it. */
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
    if (function)
        RW_TRY(rw_map_statepoints(&source, function, &map, error));
    else if (options->holds_no_references(options->context, &symbol))
        RW_TRY(rw_map_rules(&source, &map, error));
    return rw_sink_map(sink, fde->start, map, error);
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
        RW_TRY(import_function(catalog, &fdes[i], matches ? function++ : NULL, sink, error));
    }
    return function > last ? RW_OK : fail_no_entry(catalog, function->address, error);
}

rw_status rw_llvm_import(const rw_allocator *allocator, const rw_llvm_input *input,
                         const rw_llvm_options *options, rw_map_sink sink, rw_error *error)
{
    static const rw_llvm_options defaults;
    if (!options)
        options = &defaults;
    RW_TRY(
        rw_check_reserved("rw_llvm_options", options->reserved, sizeof options->reserved, error));
    if (options->type != RW_REF && options->type != RW_TAGGED)
        return rw_fail(error, RW_ERR_USAGE, "LLVM's references must be RW_REF or RW_TAGGED");
    rw_catalog catalog = {allocator, .options = options};
    rw_status status = rw_catalog_read(&catalog, input, error);
    if (status == RW_OK)
        status = import_functions(&catalog, sink, error);
    rw_catalog_free(&catalog);
    return status;
}

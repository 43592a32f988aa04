/* Sorts functions, FDEs and symbols by address, and then goes through the three together. */
#include "stackmaps/llvm/import.h"

#include "arch/arch.h"
#include "stackmaps/llvm/function.h"
#include "stackmaps/map.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct importer {
    const rw_allocator *allocator;
    const rw_llvm_options *options;
    rw_map_sink sink;
    rw_vector functions; /* rw_llvm_function: those with statepoints, once each */
    rw_vector fdes;      /* rw_fde */
    rw_vector symbols;   /* rw_llvm_symbol */
    char unnamed[sizeof "0x" + 16];
    rw_error *error;
} importer;

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_functions(const void *left, const void *right)
{
    const rw_llvm_function *a = left, *b = right;
    return a->address != b->address ? compare_numbers(a->address, b->address)
                                    : compare_numbers(a->blob, b->blob);
}

static int compare_fdes(const void *left, const void *right)
{
    return compare_numbers(((const rw_fde *)left)->start, ((const rw_fde *)right)->start);
}

static int compare_symbols(const void *left, const void *right)
{
    const rw_llvm_symbol *a = left, *b = right;
    return compare_numbers(a->address, b->address);
}

static void sort(rw_vector *vector, size_t item_size, int (*compare)(const void *, const void *))
{
    if (vector->count)
        qsort(vector->items, vector->count, item_size, compare);
}

/* The name lasts until the next call. */
static const char *name_at(importer *import, uint64_t address)
{
    const rw_llvm_symbol *found = NULL;
    if (import->symbols.count)
        found = bsearch(&(rw_llvm_symbol){.address = address}, import->symbols.items,
                        import->symbols.count, sizeof *found, compare_symbols);
    if (found && found->name)
        return found->name;
    (void)snprintf(import->unnamed, sizeof import->unnamed, "0x%" PRIx64, address);
    return import->unnamed;
}

static bool are_same_records(const rw_llvm_record *a, const rw_llvm_record *b)
{
    if (a->offset != b->offset || a->location_count != b->location_count)
        return false;
    for (uint32_t i = 0; i < a->location_count; i++) {
        rw_llvm_location x = rw_llvm_location_at(a, i), y = rw_llvm_location_at(b, i);
        if (x.kind != y.kind || x.size != y.size || x.reg != y.reg || x.offset != y.offset ||
            x.constant != y.constant)
            return false;
    }
    return true;
}

/* IDs may differ: a front end that numbers them does so anew in each object file. */
static bool are_same_functions(const rw_llvm_options *options, rw_llvm_function a,
                               rw_llvm_function b)
{
    rw_llvm_record x, y;
    while (rw_next_statepoint(options, &a, &x))
        if (!rw_next_statepoint(options, &b, &y) || !are_same_records(&x, &y))
            return false;
    return !rw_next_statepoint(options, &b, &y) && a.stack_size == b.stack_size;
}

/* A linker leaves the records of code that it drops. They point at the copy that it kept, if the
 * function had several, and otherwise at 0. */
static rw_status choose_functions(importer *import, const char *origin)
{
    rw_llvm_function *functions = import->functions.items;
    uint32_t kept = 0;
    bool has_records = false;
    for (uint32_t i = 0; i < import->functions.count; i++) {
        rw_llvm_function function = functions[i], rest = function;
        rw_llvm_record record;
        has_records |= function.address && function.records.left;
        if (function.address == 0 || !rw_next_statepoint(import->options, &rest, &record))
            continue;
        if (kept == 0 || functions[kept - 1].address != function.address)
            functions[kept++] = function;
        else if (!are_same_functions(import->options, functions[kept - 1], function))
            return rw_fail_in(import->error, RW_ERR_MAP, name_at(import, function.address),
                              RW_WHOLE_BODY,
                              "blobs %u and %u have conflicting records for it, as when the linker "
                              "drops a COMDAT or weak copy; compile every copy alike, or give it "
                              "internal linkage",
                              functions[kept - 1].blob, function.blob);
    }
    import->functions.count = kept;
    if (kept == 0 && has_records)
        return rw_fail_in(import->error, RW_ERR_NO_MAP, origin, RW_WHOLE_BODY,
                          "no statepoints: the section has records, but is_statepoint accepts "
                          "none of their IDs");
    return kept ? RW_OK : rw_fail_no_statepoints(origin, import->error);
}

/* `function` is NULL if the FDE's has no statepoints. */
static rw_status import_function(importer *import, const rw_fde *fde,
                                 const rw_llvm_function *function)
{
    const rw_llvm_options *options = import->options;
    if (!function && !options->holds_no_references)
        return RW_OK;
    rw_llvm_symbol symbol = {fde->start, name_at(import, fde->start)};
    rw_function_source source = {import->allocator, options, symbol.name, fde};
    rw_map *map = NULL;
    rw_status status = RW_OK;
    if (function)
        status = rw_map_statepoints(&source, function, &map, import->error);
    else if (options->holds_no_references(options->context, &symbol))
        status = rw_map_rules(&source, &map, import->error);
    if (map)
        status = import->sink.take(import->sink.context, fde->start, map, import->error);
    rw_map_destroy(map);
    return status;
}

static rw_status import_functions(importer *import)
{
    const rw_llvm_function *function = import->functions.items;
    const rw_llvm_function *last = function + import->functions.count - 1;
    const rw_fde *fdes = import->fdes.items;
    uint64_t end = 0;
    for (uint32_t i = 0; i < import->fdes.count; i++) {
        /* Functions that the linker folded into one may keep an FDE each. */
        if (fdes[i].start < end)
            continue;
        end = fdes[i].start + fdes[i].size;
        bool matches = function <= last && function->address == fdes[i].start;
        rw_status status = import_function(import, &fdes[i], matches ? function++ : NULL);
        if (status != RW_OK)
            return status;
    }
    if (function > last)
        return RW_OK;
    return rw_fail_in(import->error, RW_ERR_MAP, name_at(import, function->address), RW_WHOLE_BODY,
                      "it has statepoints but no unwind entry in .eh_frame; give it the uwtable "
                      "attribute, or take away nounwind");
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

/* Bare sections have no ELF header, but each processor has its own column for return addresses. */
static uint16_t machine_of(const importer *import, const rw_llvm_input *input)
{
    enum { X86_64_COLUMN = 16, AARCH64_COLUMN = 30 };
    const rw_fde *first = import->fdes.items;
    if (input->machine != EM_NONE)
        return input->machine;
    if (!first)
        return RW_ARCH_MACHINE;
    if (first->return_column == X86_64_COLUMN)
        return EM_X86_64;
    return first->return_column == AARCH64_COLUMN ? EM_AARCH64 : EM_NONE;
}

rw_status rw_fail_no_statepoints(const char *origin, rw_error *error)
{
    return rw_fail_in(error, RW_ERR_NO_MAP, origin, RW_WHOLE_BODY,
                      "no statepoints: .llvm_stackmaps is missing, empty or not relocated; run "
                      "rewrite-statepoints-for-gc, and link without --gc-sections, which drops the "
                      "section unless it is kept");
}

static rw_status read_input(importer *import, const rw_llvm_input *input)
{
    const rw_allocator *allocator = import->allocator;
    rw_error *error = import->error;
    rw_status status = rw_llvm_parse(allocator, input->stackmaps, &import->functions, error);
    if (status == RW_OK)
        status = rw_eh_frame_parse(allocator, &input->eh_frame, &import->fdes, error);
    if (status == RW_OK)
        status = rw_check_machine(input->origin, machine_of(import, input), error);
    if (status != RW_OK)
        return status;
    if (!rw_vector_append(&import->symbols, allocator, input->symbols, input->symbol_count,
                          sizeof(rw_llvm_symbol)))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to sort the symbols");
    sort(&import->functions, sizeof(rw_llvm_function), compare_functions);
    sort(&import->fdes, sizeof(rw_fde), compare_fdes);
    sort(&import->symbols, sizeof(rw_llvm_symbol), compare_symbols);
    return choose_functions(import, input->origin);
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
    importer import = {allocator, options ? options : &defaults, sink, .error = error};
    if (import.options->type != RW_REF && import.options->type != RW_TAGGED)
        return rw_fail(error, RW_ERR_USAGE, "LLVM's references must be RW_REF or RW_TAGGED");
    status = read_input(&import, input);
    if (status == RW_OK)
        status = import_functions(&import);
    rw_vector_free(&import.functions, allocator, sizeof(rw_llvm_function));
    rw_vector_free(&import.fdes, allocator, sizeof(rw_fde));
    rw_vector_free(&import.symbols, allocator, sizeof(rw_llvm_symbol));
    return status;
}

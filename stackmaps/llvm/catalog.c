#include "stackmaps/llvm/catalog.h"

#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/map/map.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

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

/* How many items begin below `address`. All kinds of item begin with their address. */
static uint32_t count_below(const rw_vector *sorted, size_t item_size, uint64_t address)
{
    uint32_t low = 0, high = sorted->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)sorted->items + middle * item_size) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The symbol with this index among those at `address`, or NULL. */
static const rw_llvm_symbol *symbol_at(const rw_catalog *catalog, uint64_t address, uint32_t index)
{
    const rw_llvm_symbol *symbols = catalog->symbols.items;
    index += count_below(&catalog->symbols, sizeof *symbols, address);
    return index < catalog->symbols.count && symbols[index].address == address ? &symbols[index]
                                                                               : NULL;
}

const char *rw_catalog_name(rw_catalog *catalog, uint64_t address)
{
    const rw_llvm_symbol *found = symbol_at(catalog, address, 0);
    if (found && found->name)
        return found->name;
    (void)snprintf(catalog->unnamed, sizeof catalog->unnamed, "0x%" PRIx64, address);
    return catalog->unnamed;
}

bool rw_catalog_has_name(const rw_catalog *catalog, uint64_t address, const char *name)
{
    const rw_llvm_symbol *found;
    for (uint32_t i = 0; (found = symbol_at(catalog, address, i)); i++)
        if (found->name && strcmp(found->name, name) == 0)
            return true;
    return false;
}

bool rw_catalog_has_statepoints(const rw_catalog *catalog, uint64_t address)
{
    const rw_llvm_function *functions = catalog->functions.items;
    uint32_t index = count_below(&catalog->functions, sizeof *functions, address);
    return index < catalog->functions.count && functions[index].address == address;
}

/* The entry that begins at `address`, or NULL. */
static const rw_fde *fde_at(const rw_catalog *catalog, uint64_t address)
{
    const rw_fde *fdes = catalog->fdes.items;
    uint32_t index = count_below(&catalog->fdes, sizeof *fdes, address);
    return index < catalog->fdes.count && fdes[index].start == address ? &fdes[index] : NULL;
}

bool rw_next_statepoint(const rw_llvm_options *options, rw_llvm_function *rest,
                        rw_llvm_record *record)
{
    while (rw_llvm_next_record(rest, record))
        if (!options->is_statepoint || options->is_statepoint(options->context, record->id))
            return true;
    return false;
}

static void count_function(rw_catalog *catalog, rw_llvm_function rest, const rw_fde *fde)
{
    bool is_user = false;
    rw_rows rows;
    rw_rows_start(&rows, fde);
    for (rw_llvm_record record; rw_next_statepoint(catalog->options, &rest, &record);) {
        while (record.offset > rows.end && rw_rows_next(&rows))
            continue;
        catalog->frame_pointers.is_saved_by_all &=
            rows.row.columns[RW_ARCH_FP].kind == RW_COLUMN_SAVED;
        is_user |= rows.row.base_register == RW_ARCH_FP;
        for (uint32_t i = 0; i < record.location_count; i++)
            is_user |= rw_llvm_location_at(&record, i).reg == RW_ARCH_FP;
    }
    catalog->frame_pointers.users += is_user;
}

rw_frame_pointer_use rw_catalog_frame_pointers(rw_catalog *catalog)
{
    if (catalog->has_counted)
        return catalog->frame_pointers;
    catalog->has_counted = catalog->frame_pointers.is_saved_by_all = true;
    const rw_llvm_function *functions = catalog->functions.items;
    for (uint32_t i = 0; i < catalog->functions.count; i++) {
        const rw_fde *fde = fde_at(catalog, functions[i].address);
        if (fde)
            count_function(catalog, functions[i], fde);
    }
    return catalog->frame_pointers;
}

static bool statepoints_follow_calls(rw_catalog *catalog, rw_llvm_function rest)
{
    for (rw_llvm_record record; rw_next_statepoint(catalog->options, &rest, &record);)
        if (!rw_native_decoder()->may_follow_call(&catalog->code, rest.address + record.offset))
            return false;
    return true;
}

/* In a section that is not loaded, lld and mold give a function that they have dropped its offset
 * in its object file for an address. That may lie outside the code, or anywhere in it. A function
 * that was kept has a call at each of its statepoints, and in a blob that has such offsets it is
 * also expected to begin an unwind entry. Walks fail at one that has none in any case. */
static void clear_dropped_blob(rw_catalog *catalog, rw_llvm_function *functions, uint32_t count)
{
    bool has_dropped = false, has_offsets = false;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = functions[i].address;
        if (!fde_at(catalog, address) && !statepoints_follow_calls(catalog, functions[i])) {
            has_dropped = true;
            has_offsets |= address != 0;
        }
    }
    for (uint32_t i = 0; has_dropped && i < count; i++)
        if ((has_offsets && !fde_at(catalog, functions[i].address)) ||
            !statepoints_follow_calls(catalog, functions[i]))
            functions[i].address = 0;
}

/* The functions are still in the section's order. */
static void clear_dropped(rw_catalog *catalog)
{
    rw_llvm_function *functions = catalog->functions.items;
    for (uint32_t first = 0, end = 0; first < catalog->functions.count; first = end) {
        while (end < catalog->functions.count && functions[end].blob == functions[first].blob)
            end++;
        clear_dropped_blob(catalog, functions + first, end - first);
    }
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

static rw_status fail_conflict(rw_catalog *catalog, const rw_llvm_function *a,
                               const rw_llvm_function *b, rw_error *error)
{
    const char *name = rw_catalog_name(catalog, a->address);
    if (a->blob == b->blob)
        return rw_fail_in(error, RW_ERR_MAP, name, RW_WHOLE_BODY,
                          "the linker has folded it with a function of equal code and conflicting "
                          "records; link without --icf");
    return rw_fail_in(error, RW_ERR_MAP, name, RW_WHOLE_BODY,
                      "blobs %u and %u have conflicting records for it, as when the linker drops a "
                      "COMDAT or weak copy, or folds equal code; compile every copy alike or give "
                      "it internal linkage, and link without --icf",
                      a->blob, b->blob);
}

/* A linker leaves the records of code that it drops. They point at the copy that it kept, if the
 * function had several, and otherwise at 0. */
static rw_status choose_functions(rw_catalog *catalog, const char *origin, rw_error *error)
{
    rw_llvm_function *functions = catalog->functions.items;
    uint32_t kept = 0;
    bool has_records = false;
    for (uint32_t i = 0; i < catalog->functions.count; i++) {
        rw_llvm_function function = functions[i], rest = function;
        rw_llvm_record record;
        has_records |= function.address && function.records.left;
        if (function.address == 0 || !rw_next_statepoint(catalog->options, &rest, &record))
            continue;
        if (kept == 0 || functions[kept - 1].address != function.address)
            functions[kept++] = function;
        else if (!are_same_functions(catalog->options, functions[kept - 1], function))
            return fail_conflict(catalog, &functions[kept - 1], &function, error);
    }
    catalog->functions.count = kept;
    if (kept == 0 && has_records)
        return rw_fail_in(error, RW_ERR_NO_MAP, origin, RW_WHOLE_BODY,
                          "no statepoints: the section has records, but is_statepoint accepts "
                          "none of their IDs");
    return kept ? RW_OK : rw_fail_no_statepoints(origin, error);
}

/* Bare sections have no ELF header, but each processor has its own column for return addresses. */
static uint16_t machine_of(const rw_catalog *catalog, const rw_llvm_input *input)
{
    enum { X86_64_COLUMN = 16, AARCH64_COLUMN = 30 };
    const rw_fde *first = catalog->fdes.items;
    if (input->machine != EM_NONE)
        return input->machine;
    if (!first)
        return RW_ARCH_MACHINE;
    if (first->return_column == X86_64_COLUMN)
        return EM_X86_64;
    return first->return_column == AARCH64_COLUMN ? EM_AARCH64 : EM_NONE;
}

/* An entry that cannot be read matters only if a function with statepoints turns out to need it. */
static rw_status read_fdes(rw_catalog *catalog, const rw_llvm_input *input, rw_error *error)
{
    rw_error *unread = &catalog->unread_entry;
    if (rw_eh_frame_parse(catalog->allocator, &input->eh_frame, &catalog->fdes, unread) ==
        RW_ERR_MEMORY)
        return rw_fail(error, RW_ERR_MEMORY, "%s", unread->message);
    return rw_check_machine(input->origin, machine_of(catalog, input), error);
}

rw_status rw_catalog_read(rw_catalog *catalog, const rw_llvm_input *input, rw_error *error)
{
    catalog->code = input->code;
    rw_status status =
        rw_llvm_parse(catalog->allocator, input->stackmaps, &catalog->functions, error);
    if (status == RW_OK)
        status = read_fdes(catalog, input, error);
    if (status != RW_OK)
        return status;
    if (!rw_vector_append(&catalog->symbols, catalog->allocator, input->symbols,
                          input->symbol_count, sizeof(rw_llvm_symbol)))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to sort the symbols");
    sort(&catalog->fdes, sizeof(rw_fde), compare_fdes);
    sort(&catalog->symbols, sizeof(rw_llvm_symbol), compare_symbols);
    if (input->is_unloaded)
        clear_dropped(catalog);
    sort(&catalog->functions, sizeof(rw_llvm_function), compare_functions);
    return choose_functions(catalog, input->origin, error);
}

void rw_catalog_free(rw_catalog *catalog)
{
    rw_vector_free(&catalog->functions, catalog->allocator, sizeof(rw_llvm_function));
    rw_vector_free(&catalog->fdes, catalog->allocator, sizeof(rw_fde));
    rw_vector_free(&catalog->symbols, catalog->allocator, sizeof(rw_llvm_symbol));
}

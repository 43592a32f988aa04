/* Reads and sorts an input's tables, and weeds out the records of functions that the linker
 * dropped. */
#include "stackmaps/llvm/catalog.h"

#include "arch/arch.h"
#include "base/fail.h"
#include "base/search.h"
#include "base/vector.h"
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/dwarf/eh_frame.h"
#include "stackmaps/llvm/machine_code.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static int compare_functions(const void *left, const void *right)
{
    const rw_llvm_function *a = left, *b = right;
    return a->address != b->address ? rw_compare(a->address, b->address)
                                    : rw_compare(a->blob, b->blob);
}

/* The item with this index among those at `address`, or NULL. Every kind of item begins with its
 * address. */
static const void *item_at(const rw_vector *sorted, size_t size, uint64_t address, uint32_t index)
{
    const char *items = sorted->items;
    index += RW_COUNT_BEFORE(sorted->count, i, *(const uint64_t *)(items + i * size) < address);
    return index < sorted->count && *(const uint64_t *)(items + index * size) == address
               ? items + index * size
               : NULL;
}

const char *rw_catalog_name(rw_catalog *catalog, uint64_t address)
{
    const rw_llvm_symbol *found = item_at(&catalog->symbols, sizeof *found, address, 0);
    if (found && found->name)
        return found->name;
    (void)snprintf(catalog->unnamed, sizeof catalog->unnamed, "0x%" PRIx64, address);
    return catalog->unnamed;
}

bool rw_catalog_has_name(const rw_catalog *catalog, uint64_t address, const char *name)
{
    const rw_llvm_symbol *found;
    for (uint32_t i = 0; (found = item_at(&catalog->symbols, sizeof *found, address, i)); i++)
        if (found->name && strcmp(found->name, name) == 0)
            return true;
    return false;
}

bool rw_catalog_has_statepoints(const rw_catalog *catalog, uint64_t address)
{
    return item_at(&catalog->functions, sizeof(rw_llvm_function), address, 0) != NULL;
}

/* The FDE that begins at `address`, or NULL. */
static const rw_fde *fde_at(const rw_catalog *catalog, uint64_t address)
{
    return item_at(&catalog->fdes, sizeof(rw_fde), address, 0);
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

/* Sets to 0 the address of each function in one blob that the linker has dropped.
 *
 * If the section is not loaded, lld and mold give a dropped function its offset in its object file
 * as an address, which may lie outside the code or anywhere in it. A function that was kept has a
 * call at each of its statepoints. In a blob that has such offsets, a kept function must also begin
 * an FDE. Nothing is lost by that rule, since a walk would fail at a function without one. */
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

/* The functions must still be in the section's order, so that those of each blob are together. */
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

/* The records' IDs are not compared, because a front end that numbers them starts again in each
 * object file. */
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

/* Keeps one copy of each function that has statepoints. A linker leaves in the records of code that
 * it drops. Their address is that of the copy that it kept, if the function had several, and
 * otherwise 0. */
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

/* Sections in memory have no ELF header, but each processor has its own DWARF column for the return
 * address. */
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

rw_status rw_catalog_read(rw_catalog *catalog, const rw_llvm_input *input, rw_error *error)
{
    catalog->code = input->code;
    RW_TRY(rw_llvm_parse(catalog->allocator, input->stackmaps, &catalog->functions, error));
    /* An FDE that cannot be read matters only if a function with statepoints turns out to need
     * it. */
    rw_error *unread = &catalog->unread_entry;
    if (rw_eh_frame_parse(catalog->allocator, &input->eh_frame, &catalog->fdes, unread) ==
        RW_ERR_MEMORY)
        return rw_fail(error, RW_ERR_MEMORY, "%s", unread->message);
    RW_TRY(rw_check_machine(input->origin, machine_of(catalog, input), error));
    if (!rw_vector_append(&catalog->symbols, catalog->allocator, input->symbols,
                          input->symbol_count, sizeof(rw_llvm_symbol)))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to sort the symbols");
    rw_vector_sort(&catalog->fdes, sizeof(rw_fde), rw_compare_by_address);
    rw_vector_sort(&catalog->symbols, sizeof(rw_llvm_symbol), rw_compare_by_address);
    if (input->is_unloaded)
        clear_dropped(catalog);
    rw_vector_sort(&catalog->functions, sizeof(rw_llvm_function), compare_functions);
    return choose_functions(catalog, input->origin, error);
}

void rw_catalog_free(rw_catalog *catalog)
{
    rw_vector_free(&catalog->functions, catalog->allocator, sizeof(rw_llvm_function));
    rw_vector_free(&catalog->fdes, catalog->allocator, sizeof(rw_fde));
    rw_vector_free(&catalog->symbols, catalog->allocator, sizeof(rw_llvm_symbol));
}

/* Reads and sorts an input's tables, and weeds out the records of functions that the linker
 * dropped. */
#include "stackmaps/llvm/catalog.h"

#include "arch/arch.h"
#include "base/fail.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/vector.h"
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/dwarf/eh_frame.h"
#include "stackmaps/llvm/machine_code.h"
#include "stackmaps/map/machine.h"

#include <string.h>

/* The first item at `address`, or NULL. Every kind of item begins with its address. */
static const void *item_at(const rw_vector *sorted, size_t size, uint64_t address)
{
    const char *items = sorted->items;
    uint32_t at =
        RW_COUNT_BEFORE(sorted->count, i, *(const uint64_t *)(items + i * size) < address);
    return at < sorted->count && *(const uint64_t *)(items + at * size) == address
               ? items + at * size
               : NULL;
}

/* In a stripped program this names every function, and snprintf would be too slow. */
static const char *name_by_address(rw_catalog *catalog, uint64_t address)
{
    char *name = catalog->unnamed + sizeof catalog->unnamed;
    *--name = '\0';
    do
        *--name = "0123456789abcdef"[address % 16];
    while (address /= 16);
    *--name = 'x';
    *--name = '0';
    return name;
}

const char *rw_catalog_name(rw_catalog *catalog, uint64_t address)
{
    const rw_llvm_symbol *symbols = catalog->symbols;
    size_t at = catalog->next_symbol;
    while (at > 0 && symbols[at - 1].address >= address)
        at--;
    while (at < catalog->symbol_count && symbols[at].address < address)
        at++;
    catalog->next_symbol = at;
    if (at < catalog->symbol_count && symbols[at].address == address && symbols[at].name)
        return symbols[at].name;
    return name_by_address(catalog, address);
}

bool rw_catalog_has_name(const rw_catalog *catalog, uint64_t address, const char *name)
{
    const rw_llvm_symbol *symbols = catalog->symbols;
    size_t at = RW_COUNT_BEFORE(catalog->symbol_count, i, symbols[i].address < address);
    for (; at < catalog->symbol_count && symbols[at].address == address; at++)
        if (symbols[at].name && strcmp(symbols[at].name, name) == 0)
            return true;
    return false;
}

bool rw_catalog_has_statepoints(const rw_catalog *catalog, uint64_t address)
{
    return item_at(&catalog->functions, sizeof(rw_llvm_function), address) != NULL;
}

/* The place of the FDE that begins at `address`, or NULL. */
static const rw_fde_place *fde_at(const rw_catalog *catalog, uint64_t address)
{
    return item_at(&catalog->fdes, sizeof(rw_fde_place), address);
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
    rw_fde_reader reader = {.section = catalog->eh_frame};
    const rw_llvm_function *functions = catalog->functions.items;
    for (uint32_t i = 0; i < catalog->functions.count; i++) {
        const rw_fde_place *place = fde_at(catalog, functions[i].address);
        if (place)
            count_function(catalog, functions[i], rw_read_fde(&reader, *place));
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

static bool has_statepoint(const rw_llvm_options *options, const rw_llvm_function *function)
{
    if (!options->is_statepoint)
        return function->record_count > 0;
    rw_llvm_function rest = *function;
    return rw_next_statepoint(options, &rest, &(rw_llvm_record){0});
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
        const rw_llvm_function *function = &functions[i];
        has_records |= function->address && function->record_count;
        if (function->address == 0 || !has_statepoint(catalog->options, function))
            continue;
        if (kept == 0 || functions[kept - 1].address != function->address)
            functions[kept++] = *function;
        else if (!are_same_functions(catalog->options, functions[kept - 1], *function))
            return fail_conflict(catalog, &functions[kept - 1], function, error);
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
    if (input->machine != EM_NONE)
        return input->machine;
    if (catalog->fdes.count == 0)
        return RW_ARCH_MACHINE;
    rw_fde_reader reader = {.section = catalog->eh_frame};
    uint64_t column = rw_read_fde(&reader, *(rw_fde_place *)catalog->fdes.items)->return_column;
    if (column == X86_64_COLUMN)
        return EM_X86_64;
    return column == AARCH64_COLUMN ? EM_AARCH64 : EM_NONE;
}

/* Returns false for lack of memory. */
static bool sort_symbols(rw_catalog *catalog, const rw_llvm_input *input)
{
    const size_t size = sizeof *input->symbols;
    catalog->symbols = input->symbols;
    catalog->symbol_count = input->symbol_count;
    if (rw_is_sorted_by_key(input->symbols, input->symbol_count, size))
        return true;
    rw_vector *copy = &catalog->sorted_symbols;
    if (!rw_vector_append(copy, catalog->allocator, input->symbols, input->symbol_count, size) ||
        !rw_sort_by_key(copy, catalog->allocator, size))
        return false;
    catalog->symbols = copy->items;
    return true;
}

rw_status rw_catalog_read(rw_catalog *catalog, const rw_llvm_input *input, rw_error *error)
{
    catalog->code = input->code;
    catalog->eh_frame = input->eh_frame;
    RW_TRY(rw_llvm_parse(catalog->allocator, input->stackmaps, &catalog->functions, error));
    /* An FDE that cannot be read matters only if a function with statepoints turns out to need
     * it. */
    rw_error *unread = &catalog->unread_entry;
    if (rw_eh_frame_parse(catalog->allocator, &input->eh_frame, &catalog->fdes, unread) ==
        RW_ERR_MEMORY)
        return rw_fail(error, RW_ERR_MEMORY, "%s", unread->message);
    RW_TRY(rw_check_machine(input->origin, machine_of(catalog, input), error));
    if (!sort_symbols(catalog, input))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to sort the symbols");
    if (!rw_sort_by_key(&catalog->fdes, catalog->allocator, sizeof(rw_fde_place)))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to read .eh_frame");
    if (input->is_unloaded)
        clear_dropped(catalog);
    /* Functions at one address stay in the order of their blobs. */
    if (!rw_sort_by_key(&catalog->functions, catalog->allocator, sizeof(rw_llvm_function)))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to read the stack-map section");
    return choose_functions(catalog, input->origin, error);
}

void rw_catalog_free(rw_catalog *catalog)
{
    rw_vector_free(&catalog->functions, catalog->allocator, sizeof(rw_llvm_function));
    rw_vector_free(&catalog->fdes, catalog->allocator, sizeof(rw_fde_place));
    rw_vector_free(&catalog->sorted_symbols, catalog->allocator, sizeof(rw_llvm_symbol));
}

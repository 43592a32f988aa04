/* Warns of identical code folding. A linker's --icf may fold a function that has references into
 * one that has integers in the same places. The only sign is a second name at the address, which an
 * alias has too. So registration cannot refuse such a file, and `check` only warns. */
#include "base/vector.h"
#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/section.h"
#include "tools/rwmap/output.h"
#include "tools/rwmap/rwmap.h"

#include <stdio.h>
#include <stdlib.h>

static void warn(const input *file, const rw_llvm_symbol *names)
{
    (void)fputs("rwmap: ", stderr);
    put_name(stderr, file->path);
    (void)fputs(": warning: ", stderr);
    put_name(stderr, names[0].name);
    (void)fputs(" and ", stderr);
    put_name(stderr, names[1].name);
    (void)fputs(" share their code, but not every name there has records; unless they are aliases, "
                "the linker has folded them, and a collection may change integers; link without "
                "--icf\n",
                stderr);
}

/* Functions and symbols both ascend. */
static void compare_names(const input *file, const rw_llvm_function *functions, size_t count)
{
    const rw_llvm_symbol *symbols = file->elf.input.symbols;
    size_t symbol_count = file->elf.input.symbol_count, next = 0;
    for (size_t first = 0, end = 0; first < symbol_count; first = end) {
        uint64_t address = symbols[first].address;
        size_t recorded = 0;
        while (end < symbol_count && symbols[end].address == address)
            end++;
        for (; next < count && functions[next].address <= address; next++)
            recorded += functions[next].address == address;
        if (recorded && end - first > recorded && rw_elf_may_be_folded(&file->elf, address))
            warn(file, &symbols[first]);
    }
}

rw_status warn_of_folding(const input *file, rw_error *error)
{
    rw_vector parsed = {0};
    rw_status status = rw_llvm_parse(&file->allocator, file->elf.input.stackmaps, &parsed, error);
    if (status == RW_OK && parsed.count) {
        qsort(parsed.items, parsed.count, sizeof(rw_llvm_function), rw_compare_by_address);
        compare_names(file, parsed.items, parsed.count);
    }
    rw_vector_free(&parsed, &file->allocator, sizeof(rw_llvm_function));
    return status;
}

/* The dump command. It lists any file's maps, or an ELF file's records as LLVM wrote them, which
 * works even for a file that registration would refuse. */
#include "tools/rwmap/dump.h"

#include "base/bytes.h"
#include "base/vector.h"
#include "stackmaps/llvm/input.h"

#include <stdio.h>
#include <stdlib.h>

bool next_live_out(rw_llvm_record *record, live_out *next)
{
    rw_bytes *in = &record->live_outs;
    next->reg = (rw_register)rw_take_unsigned(in, 2);
    rw_take(in, 1);
    next->size = (uint8_t)rw_take_unsigned(in, 1);
    return !in->overrun;
}

/* The heading waits for the first function, so that a file with none leaves stdout empty. */
static void begin_function(dump *out)
{
    if (out->has_begun)
        (void)fputs(out->form->between, stdout);
    else
        out->form->begin(out);
    out->has_begun = true;
}

static const char *name_at(const rw_llvm_input *from, uint64_t address)
{
    if (from->symbol_count == 0)
        return NULL;
    const rw_llvm_symbol *found = bsearch(&(rw_llvm_symbol){.address = address}, from->symbols,
                                          from->symbol_count, sizeof *found, rw_compare_by_address);
    return found ? found->name : NULL;
}

static rw_status dump_records(dump *out, rw_error *error)
{
    const input *file = out->file;
    rw_vector parsed = {0};
    /* The functions before a damaged one are still worth showing. */
    rw_status status = rw_llvm_parse(&file->allocator, file->elf.input.stackmaps, &parsed, error);
    const rw_llvm_function *functions = parsed.items;
    for (uint32_t i = 0; i < parsed.count; i++) {
        begin_function(out);
        out->form->function(out, name_at(&file->elf.input, functions[i].address), functions[i]);
    }
    rw_vector_free(&parsed, &file->allocator, sizeof *functions);
    return status == RW_OK && !out->has_begun ? rw_fail_no_statepoints(file->path, error) : status;
}

static rw_status dump_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    (void)error;
    dump *out = context;
    begin_function(out);
    out->form->map(out, address, map);
    return RW_OK;
}

rw_status run_dump(const input *file, const request *asked, rw_error *error)
{
    dump out = {file, &asked->options, asked->as_json ? &json_form : &text_form,
                .as_maps = asked->as_maps || !is_elf(file) || has_map_file(file)};
    rw_status status = out.as_maps
                           ? input_maps(file, out.options, (rw_map_sink){dump_map, &out}, error)
                           : dump_records(&out, error);
    if (status == RW_OK && !out.has_begun)
        out.form->begin(&out);
    if (status == RW_OK || out.has_begun)
        (void)fputs(out.form->end, stdout);
    return status;
}

/* The row evaluator against libdw, and against rows worked out by hand. */
#include "stackmaps/dwarf/cfi.h"
#include "stackmaps/llvm/elf_file.h"
#include "tests/stackmaps/llvm/support/tools.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

static bool has_same_base(const rw_row *row, Dwarf_Frame *frame)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
        return !row->has_base;
    return row->has_base && ops->number == row->base_register &&
           (int64_t)ops->number2 == row->base_offset;
}

/* libdw gives registers that no instruction names the ABI's defaults, which are never saves. */
static bool has_same_column(rw_column column, Dwarf_Frame *frame, int reg)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, reg, room, &ops, &count) != 0)
        return false;
    bool is_saved = ops == room && count > 0 && ops[0].atom == DW_OP_call_frame_cfa &&
                    ops[count - 1].atom != DW_OP_stack_value;
    if (column.kind == RW_COLUMN_SAVED)
        return is_saved && column.offset == (count == 2 ? (int64_t)ops[1].number : 0);
    return !is_saved && (column.kind != RW_COLUMN_COMPUTED || count > 0);
}

/* Returns the address at which libdw's row ends. */
static uint64_t compare_at(Dwarf_CFI *oracle, const rw_rows *rows, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr end;
    if (dwarf_cfi_addrframe(oracle, address, &frame) != 0)
        ck_abort_msg("libdw has no row at 0x%" PRIx64 ": %s", address, dwarf_errmsg(-1));
    bool same = dwarf_frame_info(frame, NULL, &end, NULL) == (int)rows->fde->return_column &&
                has_same_base(&rows->row, frame) && end > address;
    for (int reg = 0; reg < RW_COLUMNS; reg++)
        same &= has_same_column(rows->row.columns[reg], frame, reg);
    if (!same)
        ck_abort_msg("the rows differ at 0x%" PRIx64, address);
    free(frame);
    return end;
}

/* Compares wherever a row of either side begins, which covers every address and so every call. */
static size_t compare_function(Dwarf_CFI *oracle, const rw_fde *fde)
{
    size_t count = 0;
    rw_rows rows;
    for (rw_rows_start(&rows, fde); rw_rows_next(&rows); count++) {
        for (uint64_t at = fde->start + rows.start; at < fde->start + rows.end;)
            at = compare_at(oracle, &rows, at);
        compare_at(oracle, &rows, fde->start + rows.end - 1);
    }
    if (rows.fault || rows.end != fde->size)
        ck_abort_msg("the rows of 0x%" PRIx64 " end early: %s", fde->start, rows.fault);
    return count;
}

static void compare_file(const char *path, size_t least_functions)
{
    rw_allocator allocator = rw_allocator_or_default(NULL);
    rw_elf_file file;
    rw_vector fdes = {0};
    assert_ok(rw_elf_open(&allocator, path, &file, &error));
    assert_ok(rw_eh_frame_parse(&allocator, &file.input.eh_frame, &fdes, &error));
    const char *listed =
        shell(text("readelf --debug-dump=frames,no-follow-links %s | grep -c ' FDE '", path));
    ck_assert_uint_eq(fdes.count, strtoul(listed, NULL, 10));
    ck_assert_uint_ge(fdes.count, least_functions);

    Dwarf_CFI *oracle = dwarf_getcfi_elf(file.elf);
    ck_assert_ptr_nonnull(oracle);
    size_t rows = 0;
    rw_fde_reader reader = {.section = file.input.eh_frame};
    for (uint32_t i = 0; i < fdes.count; i++)
        rows += compare_function(oracle, rw_read_fde(&reader, ((rw_fde_place *)fdes.items)[i]));
    printf("%s: %zu rows of %u functions agree with libdw\n", path, rows, fdes.count);
    dwarf_cfi_end(oracle);
    rw_vector_free(&fdes, &allocator, sizeof(rw_fde_place));
    rw_elf_close(&file);
}

static const char *library_path(const char *name)
{
    struct link_map *library;
    ck_assert_int_eq(dlinfo(load(name), RTLD_DI_LINKMAP, &library), 0);
    return library->l_name;
}

START_TEST(rows_of_llvm_itself_agree_with_libdw)
{
    compare_file("/usr/lib/llvm-19/lib/libLLVM.so.19.1", 100000);
}
END_TEST

/* It has hand-written rows: signal frames, expressions, and registers kept in registers. */
START_TEST(rows_of_the_c_library_agree_with_libdw)
{
    compare_file(library_path("libc.so.6"), 3000);
}
END_TEST

static rw_rows rows;

static void start_rows(const uint8_t *instructions, size_t size)
{
    static const uint8_t initial[] = {DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
    static rw_fde fde = {.size = 1 << 20, 4, (uint64_t)-8, 16, {initial, sizeof initial, false}};
    fde.instructions = (rw_bytes){instructions, size, false};
    rw_rows_start(&rows, &fde);
}

static void assert_next_row(uint64_t end, uint64_t base_register, int32_t base_offset)
{
    ck_assert(rw_rows_next(&rows) && rows.row.has_base);
    ck_assert_uint_eq(rows.end, end);
    ck_assert_uint_eq(rows.row.base_register, base_register);
    ck_assert_int_eq(rows.row.base_offset, base_offset);
}

static void assert_column(uint32_t reg, rw_column_kind kind, int32_t offset)
{
    ck_assert_int_eq(rows.row.columns[reg].kind, kind);
    ck_assert_int_eq(rows.row.columns[reg].offset, offset);
}

START_TEST(rare_instructions_give_their_rows)
{
    static const char instructions[] = "\x12\x06\x7e"     /* base = r6 + -2 * -8 */
                                       "\x11\x48\x03"     /* r72 at 3 * -8 */
                                       "\x05\xc8\x01\x02" /* r200, which has no column */
                                       "\x2e\x10\x2d\x2c" /* of no account */
                                       "\x04\x00\x00\x01\x00"
                                       "\x0a\x13\x7c" /* remember; base offset = -4 * -8 */
                                       "\x08\x10\x14\x03\x01\x07\x48"
                                       "\x40\x03\x00\x01" /* advance by nothing, then by 256 */
                                       "\x06\x10\x02\x01" /* r16 as the CIE has it */
                                       "\x0b";
    start_rows((const uint8_t *)instructions, sizeof instructions - 1);
    assert_next_row(0x40000, 6, 16);
    assert_column(72, RW_COLUMN_SAVED, -24);
    assert_column(200 % RW_COLUMNS, RW_COLUMN_UNCHANGED, 0);
    assert_next_row(0x40400, 6, 32);
    assert_column(16, RW_COLUMN_UNCHANGED, 0);
    assert_column(3, RW_COLUMN_COMPUTED, 0);
    assert_column(72, RW_COLUMN_UNDEFINED, 0);
    assert_next_row(0x40404, 6, 32);
    assert_column(16, RW_COLUMN_SAVED, -8);
    assert_next_row(1 << 20, 6, 16);
    assert_column(3, RW_COLUMN_UNCHANGED, 0);
    assert_column(72, RW_COLUMN_SAVED, -24);
    ck_assert(!rw_rows_next(&rows) && !rows.fault);
}
END_TEST

static const struct {
    const char *instructions, *fault;
} faults[] = {
    {"\x0b", "too few"},
    {"\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a\x0a", "too many"},
    {"\x3f\x01", "unknown"},
    {"\x0c\x07", "truncated"},
    {"\x0f\x7f\x01", "truncated"},
    {"\x0e\x80\x80\x80\x80\x08", "2 GiB"},
    {"\x0e\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01", "truncated"},
};

START_TEST(bad_instructions_end_the_rows)
{
    start_rows((const uint8_t *)faults[_i].instructions, strlen(faults[_i].instructions));
    ck_assert(!rw_rows_next(&rows));
    ck_assert_ptr_nonnull(strstr(rows.fault, faults[_i].fault));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("unwind rows");
    TCase *tests = add_case(suite, "rows");
    /* The evaluator is the same for every processor, and this one is slow under emulation. */
    if (!test_emulator[0])
        tcase_add_test(tests, rows_of_llvm_itself_agree_with_libdw);
    tcase_add_test(tests, rows_of_the_c_library_agree_with_libdw);
    tcase_add_test(tests, rare_instructions_give_their_rows);
    tcase_add_loop_test(tests, bad_instructions_end_the_rows, 0, sizeof faults / sizeof *faults);
    return suite;
}

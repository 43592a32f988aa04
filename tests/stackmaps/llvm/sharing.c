/* The importer reuses its memory, its converted rows and its verdicts on steps from one function to
 * the next. None of that may show in a map. */
#include "base/hash.h"
#include "stackmaps/llvm/import.h"
#include "tests/machine/code.h"
#include "tests/stackmaps/llvm/support/section_writer.h"
#include "tests/support/support.h"

enum { SIZE = 1024, STACK_SIZE = FAKE_FRAME - 8, MOST_FUNCTIONS = 4000, MOST_RECORDS = 3 };
enum { ADVANCE = 0x40, ADVANCE_1 = 0x02, CFA_OFFSET = 0x0e, SAVE = 0x80, RESTORE = 0xc0 };

static section_writer made;
static uint64_t hashes[MOST_FUNCTIONS]; /* of the stored maps, by function */
static uint32_t rule_count;             /* of the latest map */

static rw_status note_map(void *context, uint64_t address, const rw_map *map, rw_error *failure)
{
    (void)context;
    (void)failure;
    uint8_t stored[1024];
    size_t size = rw_map_encode(map, stored, sizeof stored);
    assert_quietly(size <= sizeof stored);
    hashes[(address - FAKE_CODE) / SIZE] = rw_hash(RW_HASH_SEED, stored, size);
    rule_count = rw_map_rule_count(map);
    return RW_OK;
}

static rw_status import_with(const rw_allocator *allocator)
{
    rw_llvm_input input = {
        .origin = "the test",
        .stackmaps = {made.stackmaps.items, made.stackmaps.count, false},
        .eh_frame.bytes = {made.eh_frame.items, made.eh_frame.count, false},
    };
    return rw_llvm_import(allocator, &input, NULL, (rw_map_sink){.take = note_map}, &error);
}

/* Leaves the sections empty. */
static rw_status import(void)
{
    rw_allocator allocator = rw_allocator_or_default(NULL);
    rw_status status = import_with(&allocator);
    free_sections(&made);
    return status;
}

static rw_llvm_location slot(uint32_t word)
{
    return (rw_llvm_location){RW_LLVM_INDIRECT, 8, machine.sp, 8 * (int32_t)word, 0};
}

/* It has a deopt value, and a root in the slot `word`, which may be the base of another slot. */
static void add_record(uint32_t offset, uint32_t word, bool has_derived)
{
    const rw_llvm_location zero = {.kind = RW_LLVM_CONSTANT, .size = 8};
    const rw_llvm_location one = {.kind = RW_LLVM_CONSTANT, .size = 8, .offset = 1};
    write_record(
        &made, offset,
        (rw_llvm_location[]){zero, zero, one, slot(0), slot(word), slot(word + has_derived)}, 6);
}

/* Few kinds of instruction make rows that often agree in all or part. With many `sizes`, few do. */
static size_t put_random_change(uint8_t *at, uint32_t sizes)
{
    const uint8_t reg = (uint8_t)machine.base_pointer;
    const uint32_t size = FAKE_FRAME + 16 * random_below(sizes);
    switch (random_below(5)) {
    case 0:
        at[0] = SAVE | reg;
        at[1] = (uint8_t)(2 + random_below(2));
        return 2;
    case 1:
        at[0] = RESTORE | reg;
        return 1;
    case 2:
        at[0] = random_below(2) ? ADVANCE : 0; /* by nothing, or a nop */
        return 1;
    default:
        at[0] = CFA_OFFSET;
        return rw_put_leb(at, 1, size);
    }
}

static void add_random_function(int seed, uint32_t index, uint32_t sizes)
{
    seed_random(seed * MOST_FUNCTIONS + (int)index);
    uint8_t instructions[128];
    size_t length = 0;
    for (uint32_t rows = 1 + random_below(8); rows; rows--) {
        for (uint32_t changes = random_below(3); changes; changes--)
            length += put_random_change(instructions + length, sizes);
        const uint8_t advance = (uint8_t)(1 + random_below(100));
        if (advance >= ADVANCE)
            instructions[length++] = ADVANCE_1;
        instructions[length++] = advance < ADVANCE ? ADVANCE | advance : advance;
    }
    const uint64_t address = FAKE_CODE + (uint64_t)index * SIZE;
    const uint32_t records = 1 + random_below(MOST_RECORDS);
    write_fde(&made, address, 200 + random_below(200), instructions, length);
    write_function(&made, address, STACK_SIZE, records);
    for (uint32_t offset = 0, i = 0; i < records; i++)
        add_record(offset += 1 + random_below(60), random_below(3), random_below(2));
}

/* The first seed has more kinds of row than the importer keeps at once. */
START_TEST(function_has_the_same_map_among_others_as_alone)
{
    const uint32_t count = _i ? 200 : MOST_FUNCTIONS, sizes = _i ? 2 : 1000;
    for (uint32_t i = count; i-- > 0;)
        add_random_function(_i, i, sizes);
    assert_ok(import());
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t among_others = hashes[i];
        hashes[i] = 0;
        add_random_function(_i, i, sizes);
        assert_quietly(import() == RW_OK);
        assert_quietly(hashes[i] == among_others);
    }
}
END_TEST

START_TEST(records_of_one_row_may_come_in_any_order)
{
    for (uint32_t is_reversed = 0; is_reversed < 2; is_reversed++) {
        hashes[1] = hashes[0];
        write_fde(&made, FAKE_CODE, SIZE, NULL, 0);
        write_function(&made, FAKE_CODE, STACK_SIZE, MOST_RECORDS);
        for (uint32_t i = 0; i < MOST_RECORDS; i++) {
            uint32_t word = is_reversed ? MOST_RECORDS - 1 - i : i;
            add_record(16 + 16 * word, word, false);
        }
        assert_ok(import());
    }
    ck_assert_uint_eq(hashes[0], hashes[1]);
}
END_TEST

/* From offset 16 on, the frame's size is no multiple of 8. */
static void add_odd_function(uint32_t index, uint32_t call)
{
    const uint8_t instructions[] = {ADVANCE | 16, CFA_OFFSET, FAKE_FRAME + 4, 1};
    write_fde(&made, FAKE_CODE + (uint64_t)index * SIZE, SIZE, instructions, sizeof instructions);
    write_function(&made, FAKE_CODE + (uint64_t)index * SIZE, STACK_SIZE, 1);
    add_record(call, 0, false);
}

START_TEST(step_that_one_map_did_without_is_refused_in_the_next)
{
    add_odd_function(0, 8);
    add_odd_function(1, 8);
    add_odd_function(2, 32);
    rule_count = 1;
    assert_fails(import(), RW_ERR_MAP, "0x10000800", "multiples of 8");
    ck_assert_uint_eq(rule_count, 0);
}
END_TEST

START_TEST(each_refused_allocation_fails_the_import_cleanly)
{
    for (uint32_t i = 40; i-- > 0;)
        add_random_function(1, i, 2);
    test_allocator allocator;
    for (size_t failing = 1;; failing++) {
        test_allocator_init(&allocator);
        allocator.failing_call = failing;
        rw_status status = import_with(&allocator.hooks);
        ck_assert_uint_eq(allocator.live_bytes, 0);
        if (allocator.calls < failing)
            break;
        assert_fails(status, RW_ERR_MEMORY, "out of memory");
    }
    ck_assert_uint_gt(allocator.calls, 20);
    free_sections(&made);
}
END_TEST

START_TEST(more_functions_of_the_same_kinds_need_few_more_allocations)
{
    size_t calls[2];
    for (uint32_t is_many = 0; is_many < 2; is_many++) {
        for (uint32_t i = 0; i < (is_many ? 1000U : 100U); i++)
            add_odd_function(i, 8);
        test_allocator allocator;
        test_allocator_init(&allocator);
        assert_ok(import_with(&allocator.hooks));
        calls[is_many] = allocator.calls;
        free_sections(&made);
    }
    ck_assert_uint_le(calls[1], calls[0] + 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("LLVM sharing");
    TCase *tests = add_case(suite, "sharing");
    add_property(tests, function_has_the_same_map_among_others_as_alone, 10);
    tcase_add_test(tests, records_of_one_row_may_come_in_any_order);
    tcase_add_test(tests, step_that_one_map_did_without_is_refused_in_the_next);
    tcase_add_test(tests, each_refused_allocation_fails_the_import_cleanly);
    tcase_add_test(tests, more_functions_of_the_same_kinds_need_few_more_allocations);
    return suite;
}

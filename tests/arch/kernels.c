/* The vector kernels, and the portable ones, against plain loops. */
#include "arch/simd.h"
#include "tests/support/support.h"

#include <string.h>

enum { MOST_WORDS = 150 };

static const rw_kernels *kernels_for_case(int number)
{
    return rw_kernels_for(number % 2 && rw_has_simd());
}

START_TEST(every_bitmap_expands_to_its_slots)
{
    rw_row_kind kind = (rw_row_kind)(_i / 2);
    bool is_narrow = kind == RW_ROW_OF_NARROW_SLOTS;
    uint32_t all = kind == RW_SHORT_ROW_OF_WORDS ? UINT8_MAX : UINT16_MAX;
    for (uint32_t bitmap = 0; bitmap <= all; bitmap++) {
        const rw_slot_bitmap windows[] = {{0x7000, bitmap}, {0x9008, (bitmap ^ 0x8421) & all}};
        rw_slot slots[2 * RW_BITMAP_SLOTS + 1], *next = slots;
        rw_slot_list list = {slots, slots, slots + RW_BITMAP_SLOTS + 1};
        assert_quietly(kernels_for_case(_i)->expand(windows, 2, kind, &list) == 2);
        for (size_t bit = 0; bit < (size_t)2 * RW_BITMAP_SLOTS; bit++) {
            rw_slot_bitmap window = windows[bit / RW_BITMAP_SLOTS];
            if (window.bitmap >> bit % RW_BITMAP_SLOTS & 1 &&
                (uintptr_t)next++->word !=
                    window.address + bit % RW_BITMAP_SLOTS * (is_narrow ? 4 : 8))
                ck_abort_msg("bitmap %#x, bit %zu", bitmap, bit);
        }
        if (next != list.next)
            ck_abort_msg("bitmap %#x gave %td slots", bitmap, list.next - slots);
    }
}
END_TEST

START_TEST(expansion_stops_at_the_window_that_fills_the_list)
{
    const rw_slot_bitmap windows[] = {{0x7000, 0x3}, {0x8000, 0xffff}, {0x9000, 0x1}};
    rw_slot slots[3 + RW_BITMAP_SLOTS];
    rw_slot_list list = {slots, slots, slots + 3};
    ck_assert_uint_eq(kernels_for_case(_i)->expand(windows, 3, RW_ROW_OF_WORDS, &list), 2);
    ck_assert_ptr_eq(list.next, slots + 2 + RW_BITMAP_SLOTS);
}
END_TEST

static rw_prefilter random_filter(void)
{
    uint32_t low = (uint32_t)random_word() >> random_below(32);
    return (rw_prefilter){low, (uint32_t)random_word() >> random_below(32)};
}

/* On one side or the other of an end of the range, and seldom inside. Its high half may be too. */
static rw_word word_near(rw_prefilter filter)
{
    const uint32_t choices[] = {filter.low - 1, filter.low + filter.span + 1, filter.low,
                                filter.low + filter.span, random_below(~0U)};
    return (rw_word)choices[random_below(5)] << 32 |
           choices[random_below(random_below(40) ? 2 : 5)];
}

static bool passes(rw_word word, rw_prefilter filter)
{
    return (uint32_t)word - filter.low <= filter.span;
}

START_TEST(a_probe_finds_any_word_whose_low_half_is_in_range)
{
    seed_random(_i);
    rw_prefilter filter = random_filter();
    for (size_t count = 0; count < MOST_WORDS; count++) {
        rw_word words[MOST_WORDS];
        bool any = false;
        for (size_t i = 0; i < MOST_WORDS; i++) {
            words[i] = i < count ? word_near(filter) : filter.low;
            any |= i < count && passes(words[i], filter);
        }
        assert_quietly(kernels_for_case(_i)->any_match(words, count, filter) == any);
    }
}
END_TEST

START_TEST(a_sift_lists_the_words_in_either_range_until_it_has_enough)
{
    seed_random(_i);
    rw_prefilter filters[2] = {random_filter()};
    filters[1] = random_below(2) ? random_filter() : filters[0];
    for (size_t count = 0; count < MOST_WORDS; count++) {
        rw_word words[MOST_WORDS];
        uint16_t expected[MOST_WORDS], positions[MOST_WORDS + RW_MATCH_SLACK];
        size_t all = 0, most = random_below(MOST_WORDS);
        for (size_t i = 0; i < MOST_WORDS; i++) {
            words[i] = i < count ? word_near(filters[random_below(2)]) : filters[0].low;
            if (i < count && (passes(words[i], filters[0]) || passes(words[i], filters[1])))
                expected[all++] = (uint16_t)i;
        }
        positions[most + RW_MATCH_SLACK] = UINT16_MAX;
        size_t found = kernels_for_case(_i)->find_matches(words, count, filters, positions, most);
        assert_quietly(found == all || (found >= most && found < all));
        assert_quietly(memcmp(positions, expected, found * sizeof *positions) == 0);
        assert_quietly(positions[most + RW_MATCH_SLACK] == UINT16_MAX);
    }
}
END_TEST

START_TEST(a_match_is_the_first_equal_key)
{
    seed_random(_i);
    uint8_t keys[RW_SIMD_KEYS];
    for (size_t i = 0; i < RW_SIMD_KEYS; i++)
        keys[i] = (uint8_t)(120 + random_below(16));
    for (uint8_t key = 120; key < 136; key++) {
        const uint8_t *first = memchr(keys, key, sizeof keys);
        uint64_t matches = rw_simd_match(keys, key);
        ck_assert_ptr_eq(matches ? keys + __builtin_ctzll(matches) / RW_SIMD_BITS_A_KEY : NULL,
                         first);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kernels");
    TCase *tests = add_case(suite, "kernels");
    tcase_add_loop_test(tests, every_bitmap_expands_to_its_slots, 0, 6);
    tcase_add_loop_test(tests, expansion_stops_at_the_window_that_fills_the_list, 0, 2);
    add_property(tests, a_probe_finds_any_word_whose_low_half_is_in_range, 60);
    add_property(tests, a_sift_lists_the_words_in_either_range_until_it_has_enough, 60);
    if (rw_has_simd())
        add_property(tests, a_match_is_the_first_equal_key, 10);
    return suite;
}

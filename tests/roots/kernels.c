/* The vector kernels, and the portable one, against a loop over the bits. */
#include "arch/wide.h"
#include "tests/support/support.h"

#include <string.h>

START_TEST(every_bitmap_expands_to_its_slots)
{
    for (uint32_t bitmap = 0; bitmap < 1 << RW_WINDOW_SLOTS; bitmap++) {
        const rw_placed_window windows[] = {{0x7000, bitmap}, {0x9008, bitmap ^ 0x8421}};
        rw_slot slots[2 * RW_WINDOW_SLOTS], *next = slots;
        const rw_slot *end = (_i ? rw_expand_widely : rw_expand_portably)(windows, 2, slots);
        for (uint32_t bit = 0; bit < 2 * RW_WINDOW_SLOTS; bit++) {
            rw_placed_window window = windows[bit / RW_WINDOW_SLOTS];
            if (window.bitmap >> bit % RW_WINDOW_SLOTS & 1 &&
                next++->word != (rw_word *)window.address + bit % RW_WINDOW_SLOTS)
                ck_abort_msg("bitmap %#x, bit %u", bitmap, bit);
        }
        if (next != end)
            ck_abort_msg("bitmap %#x gave %td slots", bitmap, end - slots);
    }
}
END_TEST

/* Words lie on both sides of both ends of the range, which may be anywhere and of any size. */
START_TEST(a_probe_finds_exactly_the_words_whose_low_halves_are_in_range)
{
    seed_random(_i);
    uint32_t low = (uint32_t)random_word() >> random_below(32);
    uint32_t span = (uint32_t)random_word() >> random_below(32);
    for (size_t count = RW_PROBE_WORDS; count < 70; count++) {
        rw_word words[70];
        uint8_t bits[9], expected[9] = {0};
        bool any = false;
        for (size_t i = 0; i < count; i++) {
            const uint32_t choices[] = {low - 1, low + span + 1, low, low + span,
                                        random_below(~0U)};
            words[i] = random_word() << 32 | choices[random_below(random_below(20) ? 2 : 5)];
            bool is_inside = (uint32_t)words[i] - low <= span;
            expected[i / 8] |= (uint8_t)(is_inside << i % 8);
            any |= is_inside;
        }
        ck_assert(rw_probe(words, count, low, span, bits) == any &&
                  (!any || memcmp(bits, expected, count / 8 + 1) == 0));
    }
}
END_TEST

START_TEST(a_match_is_the_first_equal_key)
{
    seed_random(_i);
    uint8_t keys[RW_WIDE_KEYS];
    for (size_t i = 0; i < RW_WIDE_KEYS; i++)
        keys[i] = (uint8_t)(120 + random_below(16));
    for (uint8_t key = 120; key < 136; key++) {
        const uint8_t *first = memchr(keys, key, sizeof keys);
        size_t match = rw_wide_match(keys, key);
        ck_assert(first ? keys + match == first : match == 64);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kernels");
    TCase *tests = add_case(suite, "kernels");
    tcase_add_loop_test(tests, every_bitmap_expands_to_its_slots, 0, rw_has_wide() ? 2 : 1);
    if (rw_has_wide()) {
        add_property(tests, a_probe_finds_exactly_the_words_whose_low_halves_are_in_range, 30);
        add_property(tests, a_match_is_the_first_equal_key, 10);
    }
    return suite;
}

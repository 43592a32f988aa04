/* The vector kernels, and the portable one, against a loop over the bits. */
#include "arch/kernels.h"

#include "tests/support/support.h"

static const rw_kernels *kernels(int which)
{
    return which ? rw_arch_kernels() : &rw_portable_kernels;
}

START_TEST(every_bitmap_expands_to_its_slots)
{
    for (uint32_t bitmap = 0; bitmap < 1 << RW_WINDOW_SLOTS; bitmap++) {
        const rw_placed_window windows[] = {{0x7000, bitmap}, {0x9008, bitmap ^ 0x8421}};
        rw_slot slots[2 * RW_WINDOW_SLOTS], *next = slots;
        const rw_slot *end = kernels(_i)->expand(windows, 2, slots);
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
START_TEST(selecting_keeps_exactly_the_marked_words_in_range)
{
    enum { WINDOWS = 40 };
    seed_random(_i);
    uintptr_t low = random_word() >> random_below(64), size = random_word() >> random_below(64);
    rw_word words[WINDOWS][RW_WINDOW_SLOTS];
    rw_placed_window windows[WINDOWS], expected[WINDOWS];
    size_t count = WINDOWS, kept = 0, unmarked = 0;
    for (size_t i = 0; i < WINDOWS; i++) {
        windows[i] = (rw_placed_window){(uintptr_t)words[i], random_below(1U << random_below(17))};
        expected[kept] = (rw_placed_window){windows[i].address, 0};
        for (uint32_t bit = 0; bit < RW_WINDOW_SLOTS; bit++) {
            const rw_word choices[] = {low - 1, low, low + size - 1, low + size, random_word()};
            words[i][bit] = choices[random_below(5)];
            if (words[i][bit] - low < size)
                expected[kept].bitmap |= windows[i].bitmap & 1U << bit;
            else
                unmarked += windows[i].bitmap >> bit & 1;
        }
        kept += expected[kept].bitmap != 0;
    }
    ck_assert_uint_eq(rw_arch_kernels()->select(windows, &count, low, size), unmarked);
    ck_assert_uint_eq(count, kept);
    ck_assert_mem_eq(windows, expected, kept * sizeof *windows);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kernels");
    TCase *tests = add_case(suite, "kernels");
    tcase_add_loop_test(tests, every_bitmap_expands_to_its_slots, 0, 2);
    if (rw_arch_kernels()->select)
        add_property(tests, selecting_keeps_exactly_the_marked_words_in_range, 50);
    return suite;
}

/* The hash table, the intrusive list, the sorts and the scratch allocator. */
#include "base/hash.h"
#include "base/list.h"
#include "base/scratch.h"
#include "base/sort.h"
#include "tests/support/support.h"

enum { ITEMS = 200, STEPS = 3000 };

/* Item i has the value i + 1. Several items have each key, as they do when hashes collide. */
static uint64_t key_of(uint32_t item, uint32_t key_count)
{
    return (uint64_t)(item % key_count) * 48;
}

static rw_hash_entry *find_item(const rw_hash_table *table, uint32_t item, uint32_t key_count)
{
    rw_hash_entry *entry = NULL;
    while ((entry = rw_hash_find(table, key_of(item, key_count), entry)) &&
           entry->value != item + 1)
        assert_quietly(entry->key == key_of(item, key_count));
    return entry;
}

START_TEST(table_has_just_what_was_added_and_not_removed)
{
    seed_random(_i);
    test_allocator allocator;
    test_allocator_init(&allocator);
    const uint32_t items = 1 + random_below(ITEMS), key_count = 1 + random_below(items);
    rw_hash_table table = {0};
    bool is_in[ITEMS] = {0};
    for (uint32_t step = 0; step < STEPS + items; step++) {
        uint32_t item = step < STEPS ? random_below(items) : step - STEPS;
        rw_hash_entry *entry = find_item(&table, item, key_count);
        assert_quietly((entry != NULL) == is_in[item]);
        if (entry)
            rw_hash_remove(&table, entry);
        is_in[item] = !entry && step < STEPS &&
                      rw_hash_add(&table, &allocator.hooks, key_of(item, key_count), item + 1);
    }
    ck_assert_uint_gt(allocator.calls, 0);
    ck_assert_uint_eq(table.count, 0);
    rw_hash_clear(&table, &allocator.hooks);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}
END_TEST

START_TEST(table_that_cannot_grow_keeps_what_it_has)
{
    test_allocator allocator;
    test_allocator_init(&allocator);
    allocator.failing_call = 3;
    rw_hash_table table = {0};
    uint32_t added = 0;
    while (added < ITEMS && rw_hash_add(&table, &allocator.hooks, key_of(added, ITEMS), added + 1))
        added++;
    ck_assert_uint_lt(added, ITEMS);
    ck_assert_uint_eq(table.count, added);
    for (uint32_t item = 0; item < ITEMS; item++)
        ck_assert((find_item(&table, item, ITEMS) != NULL) == (item < added));
    rw_hash_clear(&table, &allocator.hooks);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}
END_TEST

typedef struct listed {
    RW_LINK(struct listed) link;
    uint32_t added_at; /* or 0 */
} listed;

START_TEST(list_has_its_items_newest_first)
{
    seed_random(_i);
    enum { FEW = 6 };
    listed items[FEW] = {0}, *first = NULL;
    for (uint32_t step = 1, count = 0; step < STEPS; step++) {
        listed *item = &items[random_below(FEW)];
        if (item->added_at)
            RW_LIST_REMOVE(item, link);
        else
            RW_LIST_ADD(first, item, link);
        count = item->added_at ? count - 1 : count + 1;
        item->added_at = item->added_at ? 0 : step;
        uint32_t seen = 0, newer = STEPS;
        for (const listed *at = first; at; newer = at->added_at, at = at->link.next, seen++)
            assert_quietly(at->added_at && at->added_at < newer);
        assert_quietly(seen == count);
    }
}
END_TEST

/* Items have two or three words: a key, in which only some bits vary, and their first place. */
START_TEST(sort_orders_items_by_key_and_then_as_they_were)
{
    seed_random(_i);
    test_allocator allocator;
    test_allocator_init(&allocator);
    const size_t words = 2 + random_below(2), size = words * sizeof(uint64_t);
    const uint32_t count = random_below(random_below(2) ? ITEMS : 20);
    const uint64_t varying = random_below(2) ? random_word() : UINT64_C(7) << random_below(62);
    uint64_t keys[ITEMS];
    rw_vector vector = {0};
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = random_word() | ~varying;
        ck_assert(
            rw_vector_append(&vector, &allocator.hooks, (uint64_t[]){keys[i], i, i}, 1, size));
    }
    ck_assert(rw_sort_by_key(&vector, &allocator.hooks, size));
    ck_assert_uint_eq(vector.count, count);
    const uint64_t *items = vector.items;
    for (size_t at = 0; at < count * words; at += words) {
        assert_quietly(items[at] == keys[items[at + words - 1]]);
        assert_quietly(at == 0 || items[at - words] < items[at] ||
                       (items[at - words] == items[at] && items[at - 1] < items[at + 1]));
    }
    rw_vector_free(&vector, &allocator.hooks, size);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}
END_TEST

START_TEST(distinct_words_come_out_once_each_in_order)
{
    seed_random(_i);
    uint64_t words[40], present = 0;
    uint32_t count = random_below(40);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bit = random_below(32);
        present |= UINT64_C(1) << bit;
        words[i] = (uint64_t)bit << 59;
    }
    count = rw_sort_distinct(words, count);
    ck_assert_int_eq(count, __builtin_popcountll(present));
    for (uint32_t i = 0; i < count; i++, present &= present - 1)
        ck_assert_uint_eq(words[i] >> 59, (uint64_t)__builtin_ctzll(present));
}
END_TEST

START_TEST(scratch_gives_separate_pieces_and_then_turns_to_its_parent)
{
    enum { SIZE = 21, PIECES = RW_SCRATCH_SIZE / SIZE + 1 };
    test_allocator parent;
    test_allocator_init(&parent);
    rw_scratch scratch;
    rw_allocator hooks = rw_scratch_begin(&scratch, &parent.hooks);
    uint8_t *pieces[PIECES];
    for (int i = 0; i < PIECES; i++) {
        pieces[i] = memset(hooks.allocate(hooks.context, SIZE), i, SIZE);
        assert_quietly((uintptr_t)pieces[i] % sizeof(uint64_t) == 0);
    }
    ck_assert_uint_gt(parent.calls, 0);
    ck_assert_uint_lt(parent.calls, PIECES);
    for (int i = 0; i < PIECES; i++) {
        assert_quietly(pieces[i][0] == i && pieces[i][SIZE - 1] == i);
        rw_release(&hooks, pieces[i], SIZE);
    }
    ck_assert_uint_eq(parent.live_bytes, 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("containers");
    TCase *tests = add_case(suite, "containers");
    add_property(tests, table_has_just_what_was_added_and_not_removed, 40);
    tcase_add_test(tests, table_that_cannot_grow_keeps_what_it_has);
    add_property(tests, list_has_its_items_newest_first, 5);
    add_property(tests, sort_orders_items_by_key_and_then_as_they_were, 40);
    add_property(tests, distinct_words_come_out_once_each_in_order, 20);
    tcase_add_test(tests, scratch_gives_separate_pieces_and_then_turns_to_its_parent);
    return suite;
}

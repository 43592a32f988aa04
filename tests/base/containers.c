/* The hash table and the intrusive list, each against a plain array. */
#include "base/hash.h"
#include "base/list.h"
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

Suite *test_suite(void)
{
    Suite *suite = suite_create("containers");
    TCase *tests = add_case(suite, "containers");
    add_property(tests, table_has_just_what_was_added_and_not_removed, 40);
    tcase_add_test(tests, table_that_cannot_grow_keeps_what_it_has);
    add_property(tests, list_has_its_items_newest_first, 5);
    return suite;
}

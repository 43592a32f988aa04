/* The directory's sparse and dense tables, and the memory that the index keeps. */
#include "stackmaps/index/addition.h"
#include "tests/support/packs.h"

enum { SIZE = 16, DENSE_BYTES = RW_DENSE_LINKS * sizeof(rw_link) };

static test_allocator allocator;
static rw_index bodies;
static rw_map *map;

static void open_index(void)
{
    test_allocator_init(&allocator);
    bodies.pool.allocator = allocator.hooks;
    map = striped_map("body", SIZE);
}

static void close_index(void)
{
    rw_map_destroy(map);
    rw_index_clear(&bodies);
    ck_assert_uint_eq(allocator.live_bytes, 0);
}

/* Every other chunk falls in the same bucket. */
static uintptr_t address_of(uintptr_t chunk, uintptr_t page)
{
    return (chunk % 2 ? chunk : chunk * RW_TABLE_BUCKETS) << RW_CHUNK_BITS |
           page * 61 % RW_DENSE_LINKS << RW_PAGE_BITS;
}

static rw_code *add_at(uintptr_t address)
{
    rw_code *code = NULL;
    assert_quietly(rw_index_add(&bodies, address, map, &code, &error) == RW_OK);
    return code;
}

enum { CHUNKS = 10, PAGES = 2 * RW_SPARSE_LINKS };
static rw_code *model[CHUNKS][PAGES];

static void assert_as_model(void)
{
    size_t pages = 0;
    for (uintptr_t chunk = 0; chunk < CHUNKS; chunk++) {
        for (uintptr_t page = 0; page < PAGES; page++) {
            const uintptr_t address = address_of(chunk, page);
            pages += model[chunk][page] != NULL;
            if (rw_index_code(&bodies, address) != model[chunk][page] ||
                !rw_index_safepoint(&bodies, address + SIZE) != !model[chunk][page])
                ck_abort_msg("page %zu of chunk %zu is wrong", page, chunk);
        }
    }
    const rw_directory *directory = &bodies.directory;
    const rw_table *only = directory->only_table;
    assert_quietly(directory->page_count == pages);
    assert_quietly(!only || (only->is_dense && only->page_count == pages));
}

/* Adds and removes bodies until about `wanted` of the chunk's pages have one. */
static void fill_chunk(uintptr_t chunk, uint32_t wanted)
{
    for (uintptr_t page = 0; page < PAGES; page++) {
        rw_code **code = &model[chunk][page];
        if (*code && random_below(PAGES) >= wanted) {
            rw_index_remove(&bodies, *code);
            *code = NULL;
        } else if (!*code && random_below(PAGES) < wanted) {
            allocator.failing_call = random_below(4) ? 0 : allocator.calls + 1 + random_below(6);
            rw_status status = rw_index_add(&bodies, address_of(chunk, page), map, code, &error);
            assert_quietly(status == RW_OK ||
                           (status == RW_ERR_MEMORY && allocator.failing_call > 0));
        }
    }
}

START_TEST(every_page_agrees_with_a_model_as_tables_fill_and_empty)
{
    seed_random(_i);
    const uint32_t chunks = 2 + (uint32_t)_i % (CHUNKS - 1);
    for (int round = 0; round < 100; round++) {
        fill_chunk(random_below(chunks), PAGES >> random_below(8));
        assert_as_model();
    }
}
END_TEST

static bool is_dense(uintptr_t chunk)
{
    return rw_directory_table(&bodies.directory, address_of(chunk, 0))->is_dense;
}

START_TEST(table_is_dense_only_while_it_has_many_pages)
{
    enum { LAST = CHUNKS - 1 };
    for (uintptr_t chunk = 0; chunk < CHUNKS; chunk++)
        model[chunk][0] = add_at(address_of(chunk, 0));
    ck_assert(is_dense(0) && !is_dense(LAST));
    for (uintptr_t page = 1; page < PAGES; page++)
        model[LAST][page] = add_at(address_of(LAST, page));
    ck_assert(is_dense(LAST));
    for (uintptr_t page = 1; page < PAGES; page++) {
        rw_index_remove(&bodies, model[LAST][page]);
        model[LAST][page] = NULL;
    }
    model[0][1] = add_at(address_of(0, 1));
    ck_assert(!is_dense(LAST));
    assert_as_model();
}
END_TEST

/* A hundred bodies are alive at a time, and no address is used twice. */
START_TEST(memory_follows_the_live_code)
{
    enum { LIVE = 100, BODIES = 10000 };
    static const uintptr_t strides[] = {SIZE, RW_PAGE_SIZE, 1 << 18, 1 << RW_CHUNK_BITS};
    rw_code *live[LIVE] = {0};
    for (uintptr_t i = 0; i < BODIES; i++) {
        if (live[i % LIVE])
            rw_index_remove(&bodies, live[i % LIVE]);
        live[i % LIVE] = add_at(i * strides[_i]);
    }
    ck_assert_uint_lt(allocator.peak_bytes, 5 * DENSE_BYTES + LIVE * 1024);
    ck_assert_uint_eq(bodies.pool.bytes, allocator.live_bytes);
    for (size_t i = 0; i < LIVE; i++)
        rw_index_remove(&bodies, live[i]);
    ck_assert_uint_le(allocator.live_bytes, sizeof(rw_table) + DENSE_BYTES);
}
END_TEST

START_TEST(ascending_bodies_seldom_copy_their_page)
{
    unsigned copies = 0;
    for (uintptr_t address = 0; address < RW_PAGE_SIZE; address += SIZE) {
        const rw_page *before = rw_index_page(&bodies, 0);
        add_at(address);
        copies += rw_index_page(&bodies, 0) != before;
    }
    ck_assert_uint_le(copies, 4);
    for (uintptr_t end = STRIPE; end <= RW_PAGE_SIZE; end += STRIPE)
        assert_quietly(rw_entry_bitmap(rw_index_safepoint(&bodies, end)) ==
                       stripe_bitmap((end - 1) % SIZE + 1));
}
END_TEST

START_TEST(gap_between_ranges_costs_nothing)
{
    const rw_code_range ranges[] = {{0, 8}, {RW_MAX_BODY_SIZE - 8, 8}};
    const rw_body body = {"split", RW_MAX_BODY_SIZE, .range_count = 2, .ranges = ranges};
    rw_map_destroy(map);
    map = finish_plain(rw_builder_create(NULL), body, 16);
    add_at(RW_PAGE_SIZE - 4);
    ck_assert_uint_lt(allocator.total_bytes, (size_t)3 * DENSE_BYTES);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("directory");
    TCase *tests = add_case(suite, "directory");
    tcase_add_checked_fixture(tests, open_index, close_index);
    add_property(tests, every_page_agrees_with_a_model_as_tables_fill_and_empty, 45);
    tcase_add_test(tests, table_is_dense_only_while_it_has_many_pages);
    tcase_add_loop_test(tests, memory_follows_the_live_code, 0, 4);
    tcase_add_test(tests, ascending_bodies_seldom_copy_their_page);
    tcase_add_test(tests, gap_between_ranges_costs_nothing);
    return suite;
}

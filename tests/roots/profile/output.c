/* Folded stacks and perf's map, as their readers parse them. */
#include "tests/support/support.h"

#include <regex.h>
#include <rootwalk/profile.h>
#include <stdlib.h>
#include <string.h>

static rw_runtime *runtime;
static rw_stack *stack;
static rw_profile *profile;
static FILE *file;
static char *text;
static size_t text_size;

static void open_profile(void)
{
    assert_ok(rw_runtime_create(NULL, &runtime, &error));
    assert_ok(rw_stack_create(runtime, &stack, &error));
    assert_ok(rw_profile_create(NULL, 1 << 16, &profile, &error));
    file = open_memstream(&text, &text_size);
}

static void close_profile(void)
{
    ck_assert_int_eq(fclose(file), 0);
    free(text);
    rw_profile_destroy(profile);
    rw_runtime_destroy(runtime);
}

typedef struct named_run {
    rw_interpreter_record record;
    const char *const *names; /* newest first, and then NULL */
} named_run;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    const char *const *at = newer ? (const char **)newer + 1 : ((const named_run *)record)->names;
    *frame = (rw_interpreter_frame){.name = *at};
    return *at ? (void *)at : NULL;
}

static void sample_names(const char *const *names)
{
    named_run run = {.names = names};
    rw_interpreter_open(stack, &run.record, describe, false);
    rw_profile_sample(profile, stack, NULL);
    assert_ok(rw_interpreter_close(stack, &run.record, &error));
}

static bool matches(const char *pattern, const char *subject)
{
    regex_t compiled;
    ck_assert_int_eq(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB), 0);
    bool is_found = regexec(&compiled, subject, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_found;
}

START_TEST(equal_stacks_share_a_line_with_the_oldest_frame_first)
{
    for (int i = 0; i < 3; i++)
        sample_names((const char *[]){"leaf", "main", NULL});
    sample_names((const char *[]){"main", NULL});
    sample_names((const char *[]){"main", "leaf", NULL});
    rw_profile_sample(profile, stack, NULL);
    assert_ok(rw_profile_write(profile, file, &error));
    ck_assert(matches("^main;leaf 3$", text) && matches("^main 1$", text) &&
              matches("^leaf;main 1$", text) && matches("^\\[no frames] 1$", text));
    ck_assert_uint_eq(text_size, strlen("main;leaf 3\nmain 1\nleaf;main 1\n[no frames] 1\n"));
}
END_TEST

static const struct {
    const char *name, *folded, *perf;
} spellings[] = {
    {"two words", "two words", "two words"},
    {"say \"it's\" <b>", "say \"it's\" <b>", "say \"it's\" <b>"},
    {"Ljava/Map;put", "Ljava/Map\\x3bput", "Ljava/Map;put"},
    {"a\n10 20 b\r", "a\\x0a10 20 b\\x0d", "a\\x0a10 20 b\\x0d"},
    {"a\\x0a", "a\\x5cx0a", "a\\x5cx0a"},
    {"lambda 12", "lambda\\x2012", "lambda 12"},
    {"at_[k]", "at\\x5f[k]", "at_[k]"},
    {"[partial]", "\\x5bpartial]", "[partial]"},
    {"--", "\\x2d-", "-- "},
    {"f", "f", "f  "},
    {"", "\\x00", "\\x00"},
    {"größe 😀", "größe 😀", "größe 😀"},
    {"\xe2\x80\xa8", "\\xe2\\x80\\xa8", "\\xe2\\x80\\xa8"},
    {"\xc0\xaf\xed\xa0\x80\xe2", "\\xc0\\xaf\\xed\\xa0\\x80\\xe2",
     "\\xc0\\xaf\\xed\\xa0\\x80\\xe2"},
};

static void assert_text(const char *format, const char *name)
{
    char expected[256];
    (void)snprintf(expected, sizeof expected, format, name, name);
    ck_assert_str_eq(text, expected);
}

START_TEST(name_stays_one_name_in_folded_stacks)
{
    sample_names((const char *[]){spellings[_i].name, spellings[_i].name, NULL});
    assert_ok(rw_profile_write(profile, file, &error));
    assert_text("%s;%s 1\n", spellings[_i].folded);
}
END_TEST

static void register_at(uintptr_t start, const char *name)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_register sp =
        strcmp(rw_register_name(RW_RSP), "rsp") == 0 ? (rw_register)RW_RSP : (rw_register)RW_XSP;
    rw_body body = {name,
                    64,
                    {sp, 16, 16, .return_offset = -8},
                    .range_count = 2,
                    .ranges = (rw_code_range[]){{0, 16}, {32, 26}}};
    rw_map *map = NULL;
    assert_ok(rw_builder_finish(builder, &body, &map, &error));
    assert_ok(rw_code_register(runtime, (const void *)start, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

START_TEST(name_stays_one_name_in_perfs_map)
{
    rw_perf_map_set(runtime, file);
    register_at(0xab000, spellings[_i].name);
    rw_perf_map_set(runtime, NULL);
    register_at(0xac000, "too late");
    assert_text("ab000 10 %s\nab020 1a %s\n", spellings[_i].perf);
}
END_TEST

START_TEST(deep_stack_keeps_its_newest_frames)
{
    const char *names[RW_PROFILE_DEPTH + 2] = {"newest"};
    for (size_t i = 1; i <= RW_PROFILE_DEPTH; i++)
        names[i] = i < RW_PROFILE_DEPTH ? "f" : "oldest";
    sample_names(names);
    assert_ok(rw_profile_write(profile, file, &error));
    ck_assert(matches("^\\[truncated](;f){255};newest 1$", text));
}
END_TEST

START_TEST(full_profile_still_counts_every_sample)
{
    enum { NAMES = 3000 };
    for (int i = 0; i < 2 * NAMES; i++) {
        char name[16];
        (void)snprintf(name, sizeof name, "f%d", i % NAMES);
        sample_names((const char *[]){name, NULL});
    }
    assert_ok(rw_profile_write(profile, file, &error));
    ck_assert(matches("^f0 2$", text) && matches("^\\[profile full] ", text));
    unsigned long total = 0;
    for (const char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        total += strtoul(strrchr(line, ' '), NULL, 10);
    ck_assert_uint_eq(total, 2UL * NAMES);
}
END_TEST

START_TEST(failures_name_their_cause)
{
    rw_profile *other = NULL;
    assert_fails(rw_profile_create(NULL, 100, &other, &error), RW_ERR_USAGE, "at least 4096");
    test_allocator allocator;
    test_allocator_init(&allocator);
    allocator.failing_call = 1;
    assert_fails(rw_profile_create(&allocator.hooks, 4096, &other, &error), RW_ERR_MEMORY,
                 "profile");
    rw_profile_sample(profile, stack, NULL);
    FILE *full = fopen("/dev/full", "w");
    assert_fails(rw_profile_write(profile, full, &error), RW_ERR_SYSTEM, "No space");
    (void)fclose(full);
}
END_TEST

Suite *test_suite(void)
{
    enum { SPELLINGS = sizeof spellings / sizeof *spellings };
    Suite *suite = suite_create("profiles");
    TCase *tests = add_case(suite, "output");
    tcase_add_checked_fixture(tests, open_profile, close_profile);
    tcase_add_test(tests, equal_stacks_share_a_line_with_the_oldest_frame_first);
    tcase_add_loop_test(tests, name_stays_one_name_in_folded_stacks, 0, SPELLINGS);
    tcase_add_loop_test(tests, name_stays_one_name_in_perfs_map, 0, SPELLINGS);
    tcase_add_test(tests, deep_stack_keeps_its_newest_frames);
    tcase_add_test(tests, full_profile_still_counts_every_sample);
    tcase_add_test(tests, failures_name_their_cause);
    return suite;
}

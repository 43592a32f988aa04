/* The dump of real frames, read back with a JSON parser. */
#include "tests/support/frames.h"

#include <errno.h>
#include <jansson.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char text[1 << 21];
static json_t *frames;
static rw_status dumped;

/* Async-signal-safe. */
static void dump_as(rw_dump_format format, const rw_dump_remarks *remarks)
{
    int file = memfd_create("dump", 0);
    dumped = rw_dump_stack(fixture.stack, file, format, remarks, NULL);
    ssize_t size = pread(file, text, sizeof text - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    close(file);
}

static void parse(void)
{
    json_error_t fault;
    json_t *all = json_loads(text, JSON_REJECT_DUPLICATES, &fault);
    ck_assert_msg(all, "%s, at line %d of %.2000s", fault.text, fault.line, text);
    json_decref(frames);
    frames = json_incref(json_object_get(all, "frames"));
    json_decref(all);
}

static void dump(void)
{
    size_t calls = fixture.allocator.calls;
    dump_as(RW_DUMP_JSON, NULL);
    ck_assert_uint_eq(fixture.allocator.calls, calls);
    parse();
}

static const char *string(const json_t *object, const char *key)
{
    const char *found = json_string_value(json_object_get(object, key));
    return found ? found : "";
}

static uintptr_t bits(const json_t *object, const char *key)
{
    return strtoull(string(object, key), NULL, 16);
}

static const json_t *words_of(size_t frame)
{
    return json_object_get(json_array_get(frames, frame), "words");
}

/* The one word of the frame with this role and value. */
static const json_t *only_word(size_t frame, const char *role, rw_word held)
{
    const json_t *found = NULL, *words = words_of(frame);
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        if (strcmp(string(word, "role"), role) == 0 && bits(word, "value") == held) {
            ck_assert_ptr_null(found);
            found = word;
        }
    }
    ck_assert_msg(found, "no %s 0x%zx in frame %zu", role, held, frame);
    return found;
}

static void assert_kinds(const char *expected)
{
    char kinds[200] = "", *end = kinds;
    for (size_t i = 0; i < json_array_size(frames); i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), string(json_array_get(frames, i), "kind"));
    ck_assert_str_eq(kinds, expected);
}

/* Each address from the newest frame's stack pointer to the oldest's base is one frame's slot. */
static void assert_covered(size_t newest, size_t oldest)
{
    uintptr_t low = bits(json_array_get(frames, newest), "sp");
    size_t count = (bits(json_array_get(frames, oldest), "base") - low) / sizeof(rw_word);
    uint8_t *times = calloc(count, 1);
    for (size_t frame = newest; frame <= oldest; frame++)
        for (size_t i = 0; i < json_array_size(words_of(frame)); i++) {
            const json_t *word = json_array_get(words_of(frame), i);
            size_t index = (bits(word, "address") - low) / sizeof(rw_word);
            if (index < count && *string(word, "location") == '[')
                times[index]++;
        }
    for (size_t i = 0; i < count; i++)
        if (times[i] != 1)
            ck_abort_msg("word %zu of %zu comes %d times", i, count, times[i]);
    free(times);
}

START_TEST(each_word_has_its_role)
{
    const char *context = rw_register_name(machine.context);
    test_frame *older = add_frame(CHAINED, CALL);
    add_derived(older, FIXED, 0, add_value(older, REGISTER, machine.context, RW_REF, 1), -24);
    test_frame *newer = add_frame((style)_i, EXIT);
    newer->words = _i == CHAINED ? 1500 : 0; /* more than one of the dump's windows */
    add_value(newer, REGISTER, machine.context, RW_REF, 2);
    add_value(newer, FIXED, 0, RW_INT, 3);
    add_value(newer, BY_SP, 1, RW_TAGGED, 4)->is_immediate = true;
    add_value(newer, ARGUMENT, 0, RW_REF, 5);
    add_value(newer, ARGUMENT, 1, RW_INT, 6);
    add_value(newer, FIXED, 1, RW_NARROW, 7)->is_high_half = true;
    add_value(add_frame(SCOPE, EXIT), FIXED, 0, RW_REF, 8);
    test_frame *interpreted = add_frame(INTERPRETED, EXIT);
    add_value(interpreted, FIXED, 0, RW_INT, 9);
    add_value(interpreted, FIXED, 1, RW_TAGGED, 10);
    run_frames(dump);

    ck_assert_int_eq(dumped, RW_OK);
    assert_kinds("interpreter scope exit compiled compiled entry");
    ck_assert_uint_eq(json_array_size(words_of(0)), 2);
    ck_assert_str_eq(string(only_word(0, "data", old_address(9)), "location"), "slot 0");
    ck_assert_str_eq(string(only_word(1, "root", old_address(8)), "location"), "slot 0");
    ck_assert_str_eq(string(only_word(2, "saved", old_address(2)), "register"), context);
    ck_assert_str_eq(string(json_array_get(frames, 3), "name"), newer->name);
    ck_assert_uint_eq(bits(json_array_get(frames, 3), "pc"), (uintptr_t)newer->returns_to);
    ck_assert_str_eq(string(only_word(3, "root", old_address(2)), "location"), context);
    ck_assert_str_eq(string(only_word(3, "saved", old_address(1)), "register"), context);
    only_word(3, "data", old_address(3));
    ck_assert_str_eq(string(only_word(3, "root", immediate(4)), "content"), "immediate");
    ck_assert_str_eq(string(only_word(3, "root", old_address(5)), "location"), "[base+0]");
    ck_assert_str_eq(string(only_word(3, "data", old_address(6)), "location"), "[base+8]");
    only_word(3, "root", encode(RW_NARROW, old_address(7), 0));
    const json_t *last =
        json_array_get(words_of(4), json_array_size(words_of(4)) - ARGUMENT_WORDS - 1);
    ck_assert_str_eq(string(last, "location"), "[base-8]");
    ck_assert_str_eq(string(last, "role"), "return");
    const json_t *derived = only_word(4, "derived", old_address(1) - 24);
    ck_assert_str_eq(string(derived, "base"), context);
    ck_assert_int_eq(json_integer_value(json_object_get(derived, "distance")), -24);
    assert_covered(3, 4);
}

static const struct {
    const char *name, *in_text, *in_json;
} names[] = {
    {"a b;c \"d\" \\ \xc3\xa9\xf0\x9f\x8c\xb3", NULL, NULL},
    {"line\nbreak\x1b\x7f\xc2\x9b", "line\\x0abreak\\x1b\\x7f\\xc2\\x9b", NULL},
    {"\xff\x80\xc3", "\\xff\\x80\\xc3", "\\xff\\x80\\xc3"},
    {"\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80", "\\xc0\\xaf\\xed\\xa0\\x80"},
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\\xf4\\x90\\x80\\x80"},
};

static const char *named;

static void *describe(const rw_interpreter_record *record, void *newer, rw_interpreter_frame *frame)
{
    *frame = (rw_interpreter_frame){.name = named, .position = 7};
    return newer ? NULL : (void *)record;
}

static const char *remark(void *context, const rw_frame *frame)
{
    (void)frame;
    return context;
}

START_TEST(names_and_remarks_stay_text)
{
    named = names[_i].name;
    static rw_interpreter_record record;
    rw_interpreter_open(fixture.stack, &record, describe, false);
    rw_dump_remarks remarks = {.frame = remark, .context = (void *)named};
    dump_as(RW_DUMP_JSON, &remarks);
    parse();
    const char *spelt = names[_i].in_json ? names[_i].in_json : named;
    ck_assert_str_eq(string(json_array_get(frames, 0), "name"), spelt);
    ck_assert_str_eq(string(json_array_get(frames, 0), "remark"), spelt);
    dump_as(RW_DUMP_TEXT, &remarks);
    spelt = names[_i].in_text ? names[_i].in_text : named;
    char line[200];
    (void)snprintf(line, sizeof line, "+- interpreter %s at position 7: %s\n", spelt, spelt);
    ck_assert_str_eq(text, line);
}

START_TEST(dump_goes_on_below_a_missing_map)
{
    add_value(add_frame(SCOPE, EXIT), FIXED, 0, RW_REF, 1);
    add_frame(CHAINED, CALL)->lacks_safepoint = true;
    add_frame(CHAINED, EXIT);
    run_frames(dump);
    ck_assert_int_eq(dumped, RW_ERR_NO_MAP);
    assert_kinds("exit compiled gap entry scope");
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    dump_as(RW_DUMP_JSON, NULL);
    mprotect(info->si_addr, 1, PROT_READ);
}

static void crash_in_compiled_code(void)
{
    code_buffer code;
    code_open(&code, 1 << 16);
    void *guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    emit_fault(&code, guard);
    emit_return(&code);
    code_seal(&code);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO}, NULL);
    rw_enter(fixture.stack, code.start, NULL, NULL);
}

START_TEST(crash_handler_dumps_what_lies_below_the_running_code)
{
    add_value(add_frame(CHAINED, EXIT), FIXED, 0, RW_REF, 1);
    run_frames(crash_in_compiled_code);
    parse();
    ck_assert_int_eq(dumped, RW_ERR_STACK);
    assert_kinds("gap exit compiled entry");
    only_word(2, "root", old_address(1));
}

START_TEST(chain_that_loops_ends_the_dump)
{
    static rw_entry_record entry = {.record = {&entry.record, RW_FRAME_ENTRY}};
    fixture.stack->top = &entry.record;
    dump();
    assert_kinds("gap gap");
}

START_TEST(mistakes_are_named_and_errno_is_kept)
{
    dump();
    assert_kinds("");
    assert_fails(rw_dump_stack(NULL, 2, RW_DUMP_TEXT, NULL, &error), RW_ERR_USAGE, "no stack");
    assert_fails(rw_dump_stack(fixture.stack, 2, RW_DUMP_JSON + 1, NULL, &error), RW_ERR_USAGE,
                 "RW_DUMP_JSON");
    errno = EDOM;
    rw_status status = rw_dump_stack(fixture.stack, 999, RW_DUMP_JSON, NULL, &error);
    int kept = errno;
    assert_fails(status, RW_ERR_SYSTEM, "cannot write the dump: Bad file descriptor");
    ck_assert_int_eq(kept, EDOM);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("dump");
    TCase *tests = add_fixture_case(suite, "dump");
    tcase_add_loop_test(tests, each_word_has_its_role, 0, COMPILED_STYLES);
    tcase_add_loop_test(tests, names_and_remarks_stay_text, 0, sizeof names / sizeof *names);
    tcase_add_test(tests, dump_goes_on_below_a_missing_map);
    tcase_add_test(tests, crash_handler_dumps_what_lies_below_the_running_code);
    tcase_add_test(tests, chain_that_loops_ends_the_dump);
    tcase_add_test(tests, mistakes_are_named_and_errno_is_kept);
    return suite;
}

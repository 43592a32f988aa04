/* Registration finds the file that was loaded, whatever the process has done since, or says why it
 * cannot. Objects that have no statepoints do not matter. */
#include "tests/stackmaps/llvm/support/tools.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ANSWER = 1342 };

static const char *plugin(const char *llc_flags, const char *link_flags)
{
    return link_shared(text("%s %s", compile_renamed("cases/plain_roots", llc_flags), link_flags));
}

/* A shared object with no statepoints. */
static const char *bystander(const char *link_flags)
{
    shell(text("echo 'long table[] = {3 + (1L << 32), 1L << 32, 16, 8, 1};' >%s", scratch("b.c")));
    return link_shared(text("%s %s", scratch("b.c"), link_flags));
}

static rw_status register_program(void)
{
    return rw_llvm_register_program(rt.runtime, &rt_options, NULL, &error);
}

static void assert_registers(const void *run)
{
    assert_ok(register_program());
    ck_assert_int_eq(enter(run), ANSWER);
}

/* The second time, the new folder has another build under the same name. */
START_TEST(object_opened_by_a_relative_path_is_found_from_another_folder)
{
    shell(text("mkdir '%s' %s && cp %s '%s'", scratch("a b\nc"), scratch("other"), plugin("", ""),
               scratch("a b\nc/it.so")));
    if (_i)
        shell(text("cp %s %s", plugin("-O0", ""), scratch("other/it.so")));
    ck_assert_int_eq(chdir(scratch("a b\nc")), 0);
    const void *run = symbol(load("./it.so"), "run");
    ck_assert_int_eq(chdir("../other"), 0);
    assert_registers(run);
}
END_TEST

START_TEST(renamed_object_is_found)
{
    const char *path = plugin("", "");
    const void *run = symbol(load(path), "run");
    ck_assert_int_eq(rename(path, scratch("moved")), 0);
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    assert_registers(run);
}
END_TEST

START_TEST(object_installed_again_is_the_same_build)
{
    const char *path = plugin("", _i ? "-Wl,--build-id=none" : "-Wl,--build-id");
    const void *run = symbol(load(path), "run");
    shell(text("cp %s %s && mv %s %s", path, scratch("copy"), scratch("copy"), path));
    assert_registers(run);
}
END_TEST

START_TEST(lost_object_with_statepoints_fails_the_program)
{
    const char *flags = _i ? "-Wl,--build-id=none" : "-Wl,--build-id", *path = plugin("", flags);
    load(plugin("", ""));
    load(path);
    ck_assert_int_eq(rename(bystander(flags), path), 0);
    assert_fails(register_program(), RW_ERR_VERSION, path, "another build", "before its file");
    ck_assert_int_eq(remove(path), 0);
    assert_fails(register_program(), RW_ERR_SYSTEM, path, "No such file", "map file");
    ck_assert_uint_eq(rw_code_memory_of(rt.runtime).cold, 0);
}
END_TEST

START_TEST(lost_object_that_is_registered_already_does_not)
{
    const char *path = plugin("", "");
    assert_ok(rw_llvm_register_object(rt.runtime, symbol(load(path), "run"), NULL, NULL, &error));
    ck_assert_int_eq(remove(path), 0);
    assert_registers(symbol(load(plugin("", "")), "run"));
}
END_TEST

START_TEST(build_with_the_same_code_and_other_records_is_refused)
{
    const char *builds[2];
    for (int i = 0; i < 2; i++) {
        const char *edit = text("s/call void @rt_collect()/& \"statepoint-id\"=\"%d\"/", i);
        builds[i] = link_shared(
            text("%s -Wl,--build-id=none", compile_renamed(edited("cases/plain_roots", edit), "")));
    }
    load(builds[0]);
    ck_assert_int_eq(rename(builds[1], builds[0]), 0);
    assert_fails(register_program(), RW_ERR_VERSION, builds[0], "another build");
}
END_TEST

START_TEST(object_in_a_memfd_is_found_while_that_is_open)
{
    int descriptor = memfd_create("plugin", 0);
    const char *path = text("/proc/self/fd/%d", descriptor);
    shell(text("cat %s >%s", plugin("", ""), path));
    const void *run = symbol(load(path), "run");
    rw_llvm_code *code;
    assert_ok(rw_llvm_register_program(rt.runtime, &rt_options, &code, &error));
    ck_assert_int_eq(enter(run), ANSWER);
    rw_llvm_unregister(rt.runtime, code);
    ck_assert_int_eq(close(descriptor), 0);
    assert_fails(register_program(), RW_ERR_SYSTEM, path, "No such file");
    ck_assert_int_eq(dup2(open(plugin("-O0", ""), O_RDONLY), descriptor), descriptor);
    assert_fails(register_program(), RW_ERR_VERSION, path, "another build");
}
END_TEST

static const char *const mishaps[] = {
    "rm $it",
    "rm $it && mkfifo $it",
    "rm $it && mkdir $it",
    "rm $it && echo text >$it",
    "head -c 200 $it >$it.new && mv $it.new $it",
    "llvm-objcopy-19 --strip-sections $it",
    "cp $other $it.new && mv $it.new $it",
};

START_TEST(object_without_statepoints_does_not_matter)
{
    const char *path = bystander("");
    load(path);
    shell(text("it=%s other=%s; %s", path, plugin("-O0", ""), mishaps[_i]));
    assert_registers(symbol(load(plugin("", "")), "run"));
}
END_TEST

START_TEST(object_without_section_headers_is_refused)
{
    const char *path = plugin("", "");
    shell(text("llvm-objcopy-19 --strip-sections %s", path));
    load(path);
    assert_fails(register_program(), RW_ERR_CORRUPT, path, "no section headers");
}
END_TEST

START_TEST(lack_of_descriptors_is_an_error_that_passes)
{
    const void *run = symbol(load(plugin("", "")), "run");
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    rw_status status = register_program();
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_fails(status, RW_ERR_SYSTEM, "Too many open files");
    assert_registers(run);
}
END_TEST

static void *register_while_cancelled(void *status)
{
    pthread_cancel(pthread_self());
    *(rw_status *)status = register_program();
    return NULL;
}

START_TEST(cancellation_waits_until_registration_is_over)
{
    const void *run = symbol(load(plugin("", "")), "run");
    rw_status status = RW_ERR_SYSTEM;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, register_while_cancelled, &status), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    assert_ok(status);
    ck_assert_int_eq(enter(run), ANSWER);
}
END_TEST

static const char *program(const char *link_flags)
{
    shell(text("%s %s %s " BUILD_DIR "/obj/examples/llvm/main.c.o " BUILD_DIR
               "/obj/examples/llvm/runtime.c.o " BUILD_DIR "/librootwalk-llvm.a " BUILD_DIR
               "/librootwalk-gc.a " BUILD_DIR "/librootwalk.a -Wl,--defsym=rt_collect=rw_poll_stub "
               "-lelf %s -o %s",
               test_cc, test_cflags, compile_renamed("cases/plain_roots", ""), link_flags,
               scratch("program")));
    return scratch("program");
}

static void assert_prints_answer(const char *command)
{
    ck_assert_int_eq(strtol(shell(command), NULL, 10), ANSWER);
}

START_TEST(program_started_through_the_loader_is_found)
{
    Dl_info loader;
    ck_assert_int_ne(dladdr((const void *)getauxval(AT_BASE), &loader), 0);
    program(_i ? "-Wl,--build-id=none" : "-Wl,--build-id");
    assert_prints_answer(text("cd %s && %s %s --argv0 other ./program", scratch(""), test_emulator,
                              loader.dli_fname));
}
END_TEST

START_TEST(deleted_program_is_found)
{
    assert_prints_answer(
        text("exec 9<%s && rm %s && /proc/self/fd/9", program(""), scratch("program")));
}
END_TEST

START_TEST(static_program_is_found)
{
    assert_prints_answer(
        text("%s %s", test_emulator, program(_i ? "-lz -static-pie" : "-lz -static")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("finding loaded code");
    TCase *tests = add_llvm_case(suite, "objects");
    tcase_add_loop_test(tests, object_opened_by_a_relative_path_is_found_from_another_folder, 0, 2);
    tcase_add_test(tests, renamed_object_is_found);
    tcase_add_loop_test(tests, object_installed_again_is_the_same_build, 0, 2);
    tcase_add_loop_test(tests, lost_object_with_statepoints_fails_the_program, 0, 2);
    tcase_add_test(tests, lost_object_that_is_registered_already_does_not);
    tcase_add_test(tests, build_with_the_same_code_and_other_records_is_refused);
    tcase_add_test(tests, object_in_a_memfd_is_found_while_that_is_open);
    tcase_add_loop_test(tests, object_without_statepoints_does_not_matter, 0,
                        sizeof mishaps / sizeof *mishaps);
    tcase_add_test(tests, object_without_section_headers_is_refused);
    tcase_add_test(tests, lack_of_descriptors_is_an_error_that_passes);
    tcase_add_test(tests, cancellation_waits_until_registration_is_over);
    tests = add_llvm_case(suite, "programs");
    tcase_add_loop_test(tests, program_started_through_the_loader_is_found, 0, 2);
    if (!test_emulator[0])
        tcase_add_test(tests, deleted_program_is_found);
    if (!strstr(test_cflags, "-fsanitize"))
        tcase_add_loop_test(tests, static_program_is_found, 0, 2);
    return suite;
}

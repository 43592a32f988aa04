/* How `rwmap convert` replaces a file, and what it leaves when it cannot. */
#include "roots/stack/state.h"
#include "stackmaps/pack/pack.h"
#include "tests/tools/support/rwmap.h"

#include <fcntl.h>
#include <rootwalk/llvm.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static const char *binary, *maps;

static void make_binary(void)
{
    binary = link_shared(compile_renamed("cases/registers_top_frame", ""));
    maps = convert(binary, "");
    shell(text("mkdir %s", scratch("folder")));
}

/* Runs a command in a folder that begins empty. There `convert` writes to its argument, and $maps
 * is what it should write. */
static const char *in_folder(const char *command)
{
    return shell(text("rwmap=$(realpath " BUILD_DIR "/rwmap) maps=%s; cd %s; "
                      "convert() { %s \"$rwmap\" convert %s \"$1\"; }; %s",
                      maps, scratch("folder"), test_emulator, binary, command));
}

static const char *const beginnings[] = {
    "echo old >it",
    "echo old >real; ln -s real it",
    "echo old >real; ln real it",
    "yes old | head -c 9000 >it",
};

START_TEST(failed_write_leaves_the_folder_as_it_was)
{
    const char *list = "ls -Ali; cksum *",
               *before = in_folder(text("%s; %s", beginnings[_i], list));
    const char *output = in_folder("(ulimit -f 0; convert it 2>&1; echo status $?) | cat");
    ck_assert_msg(strstr(output, "it: cannot write it: File too large\nstatus 1"), "%s", output);
    ck_assert_str_eq(in_folder(list), before);
}
END_TEST

START_TEST(failed_write_creates_no_file)
{
    ck_assert_str_eq(in_folder("(ulimit -f 0; convert it >/dev/null 2>&1); ls -A"), "");
}
END_TEST

START_TEST(every_name_of_the_file_has_the_new_contents)
{
    const char *names = in_folder(text("%s; ls -AF", beginnings[_i]));
    ck_assert_str_eq(in_folder("convert it && for f in *; do cmp $f $maps; done 2>&1; ls -AF"),
                     names);
}
END_TEST

START_TEST(reader_of_the_earlier_file_still_has_it)
{
    ck_assert_str_eq(in_folder("echo old >it; exec 3<it; convert it; cat <&3"), "old\n");
}
END_TEST

START_TEST(mode_is_the_earlier_files_or_follows_the_umask)
{
    ck_assert_str_eq(in_folder("umask 027; convert it; stat -c %a it"), "640\n");
    ck_assert_str_eq(in_folder("umask 077; chmod 654 it; convert it; stat -c %a it"), "654\n");
}
END_TEST

static const char *const destinations[] = {
    "mkdir a; ln -s ../got a/link; ln -s a/link it; convert it; test -L it -a -L a/link",
    "convert /dev/stdout | cat >got",
    ": >got; exec 3<got; convert /dev/stdout >got; cmp - $maps <&3",
    "mkfifo it; cat it >got & convert it; wait; test -p it",
    "name=$(printf %0255d 0); convert $name; mv $name got",
};

START_TEST(contents_reach_any_kind_of_destination)
{
    in_folder(text("%s && cmp got $maps", destinations[_i]));
}
END_TEST

/* Runs code with its maps from folder/it. */
static struct {
    const void *run;
    rw_llvm_code *code;
} user;

static void start_user(const char *beginning)
{
    const char *other = link_shared(compile_unloaded("cases/plain_roots", ""));
    in_folder(text("%s; cat %s >it", beginning, convert(other, "")));
    user.run = symbol(load(other), "run");
    assert_ok(
        rw_llvm_register_map_file(rt.runtime, user.run, scratch("folder/it"), &user.code, &error));
}

static void finish_user(void)
{
    assert_ok(rw_pack_read(NULL, &rt.runtime->index.packs->bytes, NULL, NULL, &error));
    ck_assert_int_eq(enter(user.run), 1342);
    rw_llvm_unregister(rt.runtime, user.code);
}

/* The writer is another process, and then the user's own. */
START_TEST(user_of_the_earlier_file_comes_to_no_harm)
{
    start_user(beginnings[_i / 2]);
    if (_i % 2)
        assert_ok(rw_llvm_write_map_file(NULL, binary, scratch("folder/it"), NULL, &error));
    else
        in_folder("convert it");
    in_folder("cmp it $maps");
    finish_user();
}
END_TEST

/* A descriptor has no name that a new file could take. */
START_TEST(file_that_can_only_be_written_in_place_is_refused_while_it_is_in_use)
{
    start_user("true");
    const char *output = in_folder("convert /dev/fd/3 3<it 2>&1; echo status $?");
    ck_assert_msg(strstr(output, "a process is using it") && strstr(output, "status 1"), "%s",
                  output);
    finish_user();
    in_folder("convert /dev/fd/3 3<it && cmp it $maps");
}
END_TEST

START_TEST(file_that_is_being_written_in_place_is_not_registered)
{
    int writer = open(maps, O_WRONLY);
    ck_assert_int_eq(flock(writer, LOCK_EX), 0);
    assert_fails(rw_llvm_register_map_file(rt.runtime, (const void *)in_folder, maps, NULL, &error),
                 RW_ERR_SYSTEM, "it is being written");
    close(writer);
}
END_TEST

Suite *test_suite(void)
{
    enum { BEGINNINGS = sizeof beginnings / sizeof *beginnings, KINDS_OF_NAME = 3 };
    Suite *suite = suite_create("rwmap writing");
    TCase *tests = add_llvm_case(suite, "writing");
    tcase_add_checked_fixture(tests, make_binary, NULL);
    tcase_add_loop_test(tests, failed_write_leaves_the_folder_as_it_was, 0, BEGINNINGS);
    tcase_add_test(tests, failed_write_creates_no_file);
    tcase_add_loop_test(tests, every_name_of_the_file_has_the_new_contents, 0, BEGINNINGS);
    tcase_add_test(tests, reader_of_the_earlier_file_still_has_it);
    tcase_add_test(tests, mode_is_the_earlier_files_or_follows_the_umask);
    tcase_add_loop_test(tests, contents_reach_any_kind_of_destination, 0,
                        sizeof destinations / sizeof *destinations);
    tcase_add_loop_test(tests, user_of_the_earlier_file_comes_to_no_harm, 0, 2 * KINDS_OF_NAME);
    tcase_add_test(tests, file_that_can_only_be_written_in_place_is_refused_while_it_is_in_use);
    tcase_add_test(tests, file_that_is_being_written_in_place_is_not_registered);
    return suite;
}

/* What rwmap says about a wrong command line, a file that it cannot use, or a full disk. */
#include "tests/tools/support/rwmap.h"

#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *arguments, *phrase;
} mistakes[] = {
    {"", "give a command"},
    {"list file", "no command 'list'"},
    {"dump", "dump takes one file"},
    {"stats one two", "stats takes one file"},
    {"convert binary", "convert takes a binary and the map file"},
    {"check --json file", "check does not take --json"},
    {"stats --maps file", "stats does not take --maps"},
    {"dump --for=binary file", "dump does not take --for"},
    {"dump --verbose file", "no option '--verbose'; --help lists"},
    {"dump -vx file", "no option '-v'"},
    {"dump --json=yes file", "no option '--json=yes'"},
    {"check file --for", "'--for' needs a value"},
    {"'\033[2J' file", "no command '\\x1b[2J'"},
    {"dump '--\033[2J' file", "no option '--\\x1b[2J'"},
    {"dump '-\033' file", "no option '-\\x1b'"},
    {"dump '--statepoints=\033[2J' file", "'\\x1b[2J' is not a list of IDs"},
    {"dump --statepoints= file", "not a list of IDs"},
    {"dump --statepoints=-1 file", "not a list of IDs"},
    {"dump --statepoints=1, file", "not a list of IDs"},
    {"dump --statepoints=1x file", "not a list of IDs"},
    {"dump --statepoints=9-2 file", "not a list of IDs"},
    {"dump --not-statepoints=18446744073709551616 file", "not a list of IDs"},
};

START_TEST(a_wrong_command_line_gives_status_2)
{
    run_rwmap("%s", mistakes[_i].arguments);
    assert_complains(2, mistakes[_i].phrase);
    ck_assert_ptr_null(strchr(outcome.err, '\033'));
}
END_TEST

START_TEST(help_goes_to_stdout)
{
    run_rwmap("--help");
    assert_says("usage: rwmap dump");
    run_rwmap("convert --help");
    assert_says("--step-through=PATTERN");
}
END_TEST

static void assert_all_refuse(const char *path, const char *phrase)
{
    static const char *const commands[] = {"dump", "dump --json", "check", "stats --json"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        run_rwmap("%s %s", commands[i], path);
        assert_complains(1, text("rwmap: %s: %s", path, phrase));
        ck_assert_str_eq(outcome.out, "");
    }
}

START_TEST(a_file_of_the_wrong_kind_is_named)
{
    assert_all_refuse(scratch("missing"), "No such file");
    assert_all_refuse("tests", "it is a directory");
    assert_all_refuse("Makefile", "it is not an ELF file, a map file or a stored map");
    ck_assert_int_eq(mkfifo(scratch("fifo"), 0600), 0);
    assert_all_refuse(scratch("fifo"), "it is not a regular file");
    shell(text(": >%s", scratch("empty")));
    assert_all_refuse(scratch("empty"), "it is empty");
}
END_TEST

#define LLC "echo | llc-19 -filetype=obj -o $it -mtriple="

static const struct {
    const char *command, *phrase;
} strangers[] = {
    {LLC "arm64-apple-macos", "it is a Mach-O file"},
    {LLC "i386-apple-macos", "it is a Mach-O file"},
    {LLC "x86_64-apple-macos && llvm-lipo-19 -create $it -output $it", "it is a Mach-O file"},
    {LLC "x86_64-windows-msvc", "it is a COFF object file"},
    {LLC "aarch64-windows-msvc", "it is a COFF object file"},
    {LLC "wasm32", "it is a WebAssembly module"},
    {"llvm-ar-19 rc $it Makefile", "it is an archive"},
    {"llvm-ar-19 rc --thin $it Makefile", "it is an archive"},
    {"tar cf $it Makefile", "it is a tar archive"},
    {"echo | opt-19 -o $it", "it is LLVM bitcode"},
    {"echo | opt-19 -mtriple=arm64-apple-macos -o $it", "it is LLVM bitcode"},
    {"echo | opt-19 -S -o $it", "it is LLVM IR"},
    {"gzip <Makefile >$it", "it is compressed with gzip"},
    {"printf '\\050\\265\\057\\375 frame' >$it", "it is compressed with zstd"},
    {"printf '\\3757zXZ\\0 stream' >$it", "it is compressed with xz"},
};

START_TEST(a_file_of_another_format_is_named)
{
    shell(text("it=%s; %s", scratch("stranger"), strangers[_i].command));
    run_rwmap("check %s", scratch("stranger"));
    assert_complains(1, strangers[_i].phrase);
}
END_TEST

START_TEST(a_compressed_section_is_called_so)
{
    const char *object = compile_unloaded("cases/plain_roots", "");
    shell(text("llvm-objcopy-19 --compress-sections .llvm_stackmaps=zlib %s", object));
    assert_all_refuse(object, "its stack-map section is compressed");
}
END_TEST

START_TEST(a_missing_or_empty_section_gets_advice)
{
    assert_all_refuse(BUILD_DIR "/rwmap", "no statepoints");
    assert_complains(1, "--gc-sections");
    const char *object = compile("cases/plain_roots", "");
    assert_all_refuse(with_section(object, ":"), "no statepoints");
}
END_TEST

START_TEST(a_truncated_file_is_called_so)
{
    const char *object = compile_renamed("cases/plain_roots", ""), *binary = link_shared(object);
    const char *files[] = {object, binary, convert(binary, "")}, *cut = scratch("cut");
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const size_t sizes[] = {40, file_size(files[i]) / 2, file_size(files[i]) - 1};
        for (size_t j = 0; j < sizeof sizes / sizeof *sizes; j++) {
            shell(text("head -c %zu %s >%s", sizes[j], files[i], cut));
            run_rwmap("dump %s", cut);
            assert_complains(1, "truncated");
        }
    }
}
END_TEST

START_TEST(a_full_disk_is_an_error)
{
    const char *binary = link_shared(compile_renamed("cases/registers_top_frame", ""));
    static const char *const commands[] = {"dump", "dump --json", "check", "stats", "--help"};
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        run_rwmap("%s %s >/dev/full", commands[i], binary);
        assert_complains(1, "cannot write the output: No space left on device");
    }
    run_rwmap("convert %s /dev/full", binary);
    assert_complains(1, "/dev/full: cannot write it: No space left on device");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("rwmap failures");
    TCase *tests = add_llvm_case(suite, "failures");
    tcase_add_loop_test(tests, a_wrong_command_line_gives_status_2, 0,
                        sizeof mistakes / sizeof *mistakes);
    tcase_add_test(tests, help_goes_to_stdout);
    tcase_add_test(tests, a_file_of_the_wrong_kind_is_named);
    tcase_add_loop_test(tests, a_file_of_another_format_is_named, 0,
                        sizeof strangers / sizeof *strangers);
    tcase_add_test(tests, a_compressed_section_is_called_so);
    tcase_add_test(tests, a_missing_or_empty_section_gets_advice);
    tcase_add_test(tests, a_truncated_file_is_called_so);
    tcase_add_test(tests, a_full_disk_is_an_error);
    return suite;
}

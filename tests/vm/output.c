/* What rwvm does when a write fails, or a signal ends it. The tests are shell commands, which run
 * in a folder of their own. */
#include "tests/vm/support/run.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/rootwalk-output-XXXXXX";

/* Returns the status, and leaves both stdout and stderr in `outcome.out`. */
static int shell(const char *command)
{
    free_process(&outcome);
    run_process(&outcome, BY_SHELL, "exec 2>&1; %s", command);
    return outcome.status;
}

static void assert_shell(const char *command, const char *expected)
{
    shell(command);
    ck_assert_str_eq(outcome.out, expected);
}

static void write_file(const char *name, const char *text)
{
    FILE *file = fopen(name, "w");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void enter_folder(void)
{
    char *program = realpath(BUILD_DIR "/rwvm", NULL), *command = NULL;
    ck_assert_ptr_nonnull(mkdtemp(folder));
    ck_assert_int_eq(chdir(folder), 0);
    ck_assert_int_eq(symlink(program, "rwvm"), 0);
    ck_assert_int_ge(asprintf(&command, "%s ./rwvm --stack-limit=8M --heap-limit=64M", emulator),
                     0);
    setenv("RWVM", command, true);
    free(command);
    free(program);
    /* A sleep ends only after the timer's signal for an earlier time, so each has a sample. */
    write_file("short.rw", "fn main() { sleep(0.01); print(7); }");
    write_file("endless.rw", "fn main() { sleep(0.01); while true { print(7); } }");
    write_file("threads.rw", "fn talk() { while true { print(7); } }\n"
                             "fn main() { new thread talk(); new thread talk(); talk(); }");
    /* Its profile has a line of 200 names. */
    write_file("deep.rw",
               "fn descend(n: int) { if n > 0 { descend(n - 1); } else { sleep(0.01); } }\n"
               "fn main() { descend(200); }");
    write_file("profile", "earlier 1\n");
    for (int number = 1; number <= SIGTERM; number++)
        (void)signal(number, SIG_DFL);
}

static void remove_folder(void)
{
    setenv("FOLDER", folder, true);
    ck_assert_int_eq(shell("rm -r \"$FOLDER\""), 0);
}

static void assert_profile_is_new(void)
{
    char *text = read_file("profile");
    ck_assert_msg(strstr(text, "main") && !strstr(text, "earlier"), "the profile is: %s", text);
    free(text);
}

static const struct {
    const char *command, *cause;
} failing_outputs[] = {
    {"$RWVM endless.rw >/dev/full; echo $?", "No space left on device"},
    {"$RWVM threads.rw >/dev/full; echo $?", "No space left on device"},
    {"yes step 2>&- | $RWVM --debug endless.rw >/dev/full; echo $?", "No space left on device"},
    {"{ $RWVM endless.rw; echo $? >&2; } | true", "Broken pipe"},
    {"ulimit -f 1; $RWVM endless.rw >out; echo $?", "File too large"},
    {"$RWVM --profile=profile endless.rw >&-; echo $?", "Bad file descriptor"},
};

START_TEST(endless_program_stops_when_its_output_fails)
{
    char expected[128];
    (void)snprintf(expected, sizeof expected, "rwvm: cannot write the output: %s\n1\n",
                   failing_outputs[_i].cause);
    assert_shell(failing_outputs[_i].command, expected);
}

START_TEST(statistics_that_cannot_be_written_fail_the_run)
{
    assert_shell("$RWVM --stats short.rw 2>/dev/full; echo $?", "7\n1\n");
}

START_TEST(profile_is_written_when_the_pipe_closes)
{
    shell("$RWVM --profile=profile endless.rw | true");
    assert_profile_is_new();
}

START_TEST(failed_write_leaves_the_earlier_profile_and_nothing_else)
{
    setenv("NAME", _i ? "/dev/fd/3" : "profile", true);
    shell("ulimit -f 1; $RWVM --profile=$NAME deep.rw 3<>profile; echo $?");
    ck_assert_msg(strstr(outcome.out, "rwvm: cannot write the profile to ") &&
                      strstr(outcome.out, ": File too large\n1\n"),
                  "%s", outcome.out);
    assert_shell("cat profile; ls -A | grep -vc '\\.rw$'", "earlier 1\n2\n");
}

START_TEST(profile_goes_through_a_link_and_keeps_its_mode)
{
    assert_shell("chmod 604 profile; mkdir d; ln -s ../profile d/link;"
                 "$RWVM --profile=d/link short.rw; readlink d/link; stat -c %a profile",
                 "7\n../profile\n604\n");
    assert_profile_is_new();
}

START_TEST(profile_keeps_its_other_names)
{
    assert_shell("ln profile other; $RWVM --profile=other short.rw", "7\n");
    assert_profile_is_new();
}

START_TEST(new_profile_has_the_mode_that_the_umask_gives)
{
    assert_shell("rm profile; ln -s profile link; umask 027; $RWVM --profile=link short.rw;"
                 "stat -c %a profile",
                 "7\n640\n");
    assert_profile_is_new();
}

START_TEST(profile_reaches_whoever_gave_its_descriptor)
{
    assert_shell("yes earlier | head -999 >profile; exec 3<>profile;"
                 "$RWVM --profile=/dev/fd/3 short.rw; grep -om1 -e main -e earlier <&3",
                 "7\nmain\n");
    assert_profile_is_new();
}

START_TEST(profile_on_stdout_follows_what_is_there)
{
    static const char *const commands[] = {
        "$RWVM --profile=/dev/stdout short.rw >>profile",
        "$RWVM --profile=/dev/stdout short.rw | cat >>profile",
        "{ echo earlier 1; $RWVM --profile=profile short.rw; } >profile",
    };
    assert_shell(commands[_i], "");
    assert_shell("head -2 profile; grep -om1 main profile", "earlier 1\n7\nmain\n");
}

/* Starts endless.rw, and returns once it has printed something. */
static void start_endless(process *endless, const char *before)
{
    char line[128], first = 0;
    (void)snprintf(line, sizeof line, "%s exec $RWVM --profile=profile endless.rw", before);
    start_process(endless, BY_SHELL, line);
    ck_assert_int_eq(read(endless->pipes[0], &first, 1), 1);
    ck_assert_int_eq(first, '7');
}

/* Nothing reads the pipe meanwhile, so the program may be blocked with stdout's lock. */
static void assert_ended_by(int number, process *endless)
{
    siginfo_t ending;
    ck_assert_int_eq(kill(endless->id, number), 0);
    ck_assert_int_eq(waitid(P_PID, (id_t)endless->id, &ending, WEXITED | WNOWAIT), 0);
    finish_process(endless);
    ck_assert_int_eq(endless->signal, number);
    free_process(endless);
    assert_profile_is_new();
}

START_TEST(signal_writes_the_profile_and_then_ends_the_program)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    process endless;
    start_endless(&endless, "");
    assert_ended_by(numbers[_i], &endless);
}

START_TEST(ignored_signal_stays_ignored)
{
    process endless;
    start_endless(&endless, "trap '' HUP;");
    ck_assert_int_eq(kill(endless.id, SIGHUP), 0);
    assert_ended_by(SIGTERM, &endless);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("vm output");
    TCase *tests = add_case(suite, "output");
    tcase_add_checked_fixture(tests, enter_folder, remove_folder);
    tcase_add_loop_test(tests, endless_program_stops_when_its_output_fails, 0,
                        sizeof failing_outputs / sizeof *failing_outputs);
    tcase_add_test(tests, statistics_that_cannot_be_written_fail_the_run);
    tcase_add_test(tests, profile_is_written_when_the_pipe_closes);
    tcase_add_loop_test(tests, failed_write_leaves_the_earlier_profile_and_nothing_else, 0, 2);
    tcase_add_test(tests, profile_goes_through_a_link_and_keeps_its_mode);
    tcase_add_test(tests, profile_keeps_its_other_names);
    tcase_add_test(tests, new_profile_has_the_mode_that_the_umask_gives);
    tcase_add_test(tests, profile_reaches_whoever_gave_its_descriptor);
    tcase_add_loop_test(tests, profile_on_stdout_follows_what_is_there, 0, 3);
    tcase_add_loop_test(tests, signal_writes_the_profile_and_then_ends_the_program, 0, 3);
    tcase_add_test(tests, ignored_signal_stays_ignored);
    return suite;
}

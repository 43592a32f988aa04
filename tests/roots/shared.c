/* The libraries inside a shared object. */
#include "tests/support/support.h"

#include <dlfcn.h>

START_TEST(libraries_work_in_a_shared_object_that_is_loaded_late)
{
    void *plugin = dlopen(BUILD_DIR "/tests/plugin.so", RTLD_NOW);
    ck_assert_msg(plugin, "%s", dlerror());
    rw_word (*keep)(rw_word) = (rw_word(*)(rw_word))dlsym(plugin, "keep_through_a_collection");
    ck_assert_uint_eq(keep(42), 42);
    ck_assert_int_eq(dlclose(plugin), 0);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shared object");
    tcase_add_test(add_case(suite, "dlopen"),
                   libraries_work_in_a_shared_object_that_is_loaded_late);
    return suite;
}

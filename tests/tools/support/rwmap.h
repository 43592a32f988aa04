/* These functions run rwmap as a user would, on files that tests/stackmaps/llvm/support/tools.h
 * builds. */
#ifndef TESTS_TOOLS_SUPPORT_RWMAP_H
#define TESTS_TOOLS_SUPPORT_RWMAP_H

#include "tests/stackmaps/llvm/support/tools.h"

#include <jansson.h>

/* What the latest run did. */
extern struct outcome {
    const char *arguments, *out, *err;
    int status;
} outcome;

/* The shell reads the formatted arguments, so they may redirect the output. */
void run_rwmap(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The run succeeded with nothing on stderr, and stdout has `phrase` in it. */
void assert_says(const char *phrase);

/* The run ended with `status`, and stderr has `phrase` in it. */
void assert_complains(int status, const char *phrase);

/* The run's stdout, which must be JSON. It lasts until the next call. */
json_t *output_json(void);

/* Unpacks `value` as json_unpack does, which must succeed. */
void unpack(json_t *value, const char *format, ...);

/* The item of a dump's "functions" or "maps" that has this name. */
json_t *find_named(json_t *dump, const char *list, const char *name);

size_t file_size(const char *path);

/* Converts with `options`, and returns the map file's path. */
const char *convert(const char *binary, const char *options);

/* A copy of the object file with another .llvm_stackmaps: what `filter` makes of the original. */
const char *with_section(const char *object, const char *filter);

#endif

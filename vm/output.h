/* The standard output, and files that are replaced whole or not at all. */
#ifndef VM_OUTPUT_H
#define VM_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

/* First of all: makes a write that fails return an error, and not raise a signal. */
void start_output(void);
/* Ends the process if a write to stdout has failed. Hold stdout's lock from the write until this,
 * so that errno is that write's. */
void check_output(void);
void flush_output(void);

typedef struct output_file {
    int descriptor;
    struct stat status;
    char *real_path; /* NULL unless another file can take its place */
    bool is_stream;  /* what it holds is not to be replaced */
} output_file;

/* These two return false, with errno set, if they fail. Opening leaves what the file holds. */
bool output_open(output_file *file, const char *path);
/* Puts `text` in place of what the file held, and closes it. */
bool output_replace(output_file *file, const char *text, size_t size);

bool is_same_file(const struct stat *one, const struct stat *other);

#endif

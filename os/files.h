/* What only librootwalk-llvm asks of the system. A port implements these functions:
 *
 *     files/images.c   the loaded program and shared objects, and where their files are
 *     files/memory.c   reading memory that may not be mapped
 *     files/read.c     reading files
 *     files/replace.c  replacing a file
 *
 * A function that returns false for a failure leaves the cause in errno. */
#pragma once

#include "base/bytes.h"

#include <elf.h>
#include <limits.h>

/* An *image* is the program or a shared object, as it is loaded. The pointers are valid for as long
 * as it stays loaded. */
typedef struct rw_image {
    const char *path; /* as it was at loading, so it may be relative or out of date */
    bool is_program;
    bool has_file;  /* false for the vDSO */
    uintptr_t bias; /* an address in memory, less the same address in the file */
    const Elf64_Phdr *segments;
    size_t segment_count;
} rw_image;

/* Calls `visit` for each image, with the loader's lock held. Stops and returns true as soon as
 * `visit` returns true. */
bool rw_os_each_image(bool (*visit)(void *context, const rw_image *image), void *context);

/* The sources of a path to an image's file, best first. For the program, the first two are the
 * kernel's own links to the file that it started. */
typedef enum rw_path_source {
    RW_PATH_FROM_LOADER,
    RW_PATH_FROM_THREAD, /* needed because /proc/self is empty once the first thread has ended */
    RW_PATH_FROM_MAPPING,
    RW_PATH_FROM_EXEC,
    RW_PATH_FROM_ARGUMENT,
    RW_PATH_SOURCES,
} rw_path_source;

/* Returns a path that may lead to the image's file, or NULL if `source` has none. The path may be
 * in `buffer`. */
const char *rw_os_image_path(const rw_image *image, rw_path_source source,
                             char buffer[static PATH_MAX]);

/* A page is a whole number of blocks, so a block is readable throughout or not at all. */
enum { RW_MEMORY_BLOCK = 2048 };

/* Reads this process's memory at addresses that may not be mapped or readable. It begins as
 * zeros. */
typedef struct rw_memory_reader {
    bool is_open;
    int failure; /* an errno if the reader could not be opened, or 0 */
    int pipe[2];
    uint64_t bad_page_end; /* the last byte of the latest page that could not be read, or 0 */
    uint8_t block[RW_MEMORY_BLOCK];
} rw_memory_reader;

/* Returns a copy of the bytes from `address` to the end of its block, which lasts until the next
 * call; or no bytes. `context` is an rw_memory_reader, so that this function can be a callback. */
rw_bytes rw_os_read_memory(void *context, uint64_t address);
void rw_memory_reader_close(rw_memory_reader *reader);

/* Opens a regular file for reading. Returns a descriptor, RW_NOT_REGULAR, or -1 with the cause in
 * errno. rw_os_close accepts all three. */
enum { RW_NOT_REGULAR = -2 };
int rw_os_open(const char *path);
void rw_os_close(int descriptor);

typedef uintptr_t rw_file_lock;

/* Maps a whole file for reading, in pages that processes share. An empty file gives no bytes. Until
 * it is unmapped, rw_os_replace_file does not change those bytes. Fails with EWOULDBLOCK while that
 * function is changing them. The caller gives `*lock` to rw_os_unlock_file when it unmaps the file.
 */
bool rw_os_map_file(const char *path, rw_bytes *bytes, rw_file_lock *lock);
/* Accepts 0. */
void rw_os_unlock_file(rw_file_lock lock);
/* Maps `size` bytes, at any offset of an open file. */
bool rw_os_map_part(int descriptor, uint64_t offset, size_t size, rw_bytes *bytes);
void rw_os_unmap_file(rw_bytes bytes);

/* Writes a file so that a failure leaves the earlier one whole. Symbolic links are followed and
 * stay, and the file keeps its mode and owner. A pipe, a device or an open descriptor such as
 * /dev/stdout is simply written to. Fails with EWOULDBLOCK if the file could only be written in
 * place, and rw_os_map_file has mapped it in some process. */
bool rw_os_replace_file(const char *path, rw_bytes contents);

#include "stackmaps/llvm/locate.h"

#include "stackmaps/llvm/section.h"
#include "stackmaps/map/map.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

/* `part` lies in the file's stack-map section. */
static bool is_in_memory(const rw_elf_file *file, const rw_image *image, rw_bytes part)
{
    uint64_t offset = (uint64_t)(part.at - file->input.stackmaps.at);
    rw_fingerprint print = {file->stackmaps_address + offset, part.left,
                            rw_hash(RW_HASH_SEED, part.at, part.left)};
    return part.left == 0 || rw_image_matches(image, &print);
}

/* Two builds can have the same code and other records. Damage is left for the import to report. */
static rw_status compare_records(const rw_elf_file *file, const rw_image *image, bool *are_same,
                                 rw_error *error)
{
    rw_vector parsed = {0};
    rw_status status = rw_llvm_parse(file->allocator, file->input.stackmaps, &parsed, error);
    const rw_llvm_function *functions = parsed.items;
    for (uint32_t i = 0; i < parsed.count && *are_same; i++) {
        bool begins_blob = i == 0 || functions[i].blob != functions[i - 1].blob;
        *are_same = is_in_memory(file, image, functions[i].records) &&
                    (!begins_blob || is_in_memory(file, image, functions[i].constants));
    }
    rw_vector_free(&parsed, file->allocator, sizeof *functions);
    return status == RW_ERR_MEMORY ? status : RW_OK;
}

/* A build ID decides. Without one, the layout of the segments is enough for a file that has no
 * stack maps, and for the kernel's own link to the program, whose code a debugger may have changed.
 * That link leads to the loader instead if the program was started through it. */
static rw_status check_build(const rw_elf_file *file, const rw_image *image, bool is_kernels_link,
                             rw_error *error)
{
    bool is_same;
    if (!file->has_build_id && (is_kernels_link || file->input.stackmaps.left == 0)) {
        is_same = rw_elf_has_segments_of(file, image);
    } else {
        rw_fingerprint fingerprint;
        rw_status status = rw_elf_fingerprint(file, &fingerprint, error);
        is_same = status == RW_OK && file->is_linked && rw_image_matches(image, &fingerprint);
        if (is_same && !file->has_build_id && !file->input.is_unloaded)
            status = compare_records(file, image, &is_same, error);
        if (status != RW_OK)
            return status;
    }
    if (is_same)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_VERSION, file->input.origin, RW_WHOLE_BODY,
                      "the file is another build than the one that was loaded");
}

/* The path in a line of /proc/self/maps, if that mapping contains `address`. */
static const char *path_in_line(const char *line, uintptr_t address)
{
    char *rest;
    uintptr_t low = strtoull(line, &rest, 16);
    uintptr_t high = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    return address >= low && address < high ? strchr(rest, '/') : NULL;
}

/* Undoes what the kernel does to a path there. A deleted file may have been installed again. */
static void copy_mapped_path(const char *from, char path[static PATH_MAX])
{
    size_t length = 0;
    while (*from && *from != '\n' && strcmp(from, " (deleted)\n") != 0 && length + 1 < PATH_MAX) {
        bool is_newline = strncmp(from, "\\012", 4) == 0;
        path[length++] = (char)(is_newline ? '\n' : *from);
        from += is_newline ? 4 : 1;
    }
    path[length] = '\0';
}

/* Where the kernel says that the image's file is now, or NULL. */
static const char *find_mapped_path(const rw_image *image, char path[static PATH_MAX])
{
    const Elf64_Phdr *first = image->segments;
    while (first + 1 < image->segments + image->segment_count && first->p_type != PT_LOAD)
        first++;
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    char *line = NULL;
    size_t capacity = 0;
    const char *listed = NULL;
    while (!listed && getline(&line, &capacity, maps) > 0)
        listed = path_in_line(line, image->bias + first->p_vaddr);
    if (listed)
        copy_mapped_path(listed, path);
    free(line);
    (void)fclose(maps);
    return listed ? path : NULL;
}

/* In the order in which they are tried. /proc/self is empty once the first thread has ended. */
typedef enum lead { BY_NAME, BY_THREAD, BY_MAPPING, BY_EXEC, BY_ARGUMENT, LEADS } lead;

/* NULL if the lead gives no path. */
static const char *follow(lead way, const rw_image *image, rw_located *found)
{
    if (way == BY_NAME)
        return image->path;
    if (way == BY_MAPPING)
        return find_mapped_path(image, found->mapped_path);
    if (!image->is_program)
        return NULL;
    if (way == BY_THREAD)
        return "/proc/thread-self/exe";
    /* Whoever starts a setuid program chooses these, and could forge a build ID. */
    if (getauxval(AT_SECURE))
        return NULL;
    return way == BY_EXEC ? (const char *)getauxval(AT_EXECFN) : program_invocation_name;
}

/* Whether the failure says only that this path does not lead to the file. */
static bool is_wrong_path(rw_status status, int open_failure)
{
    if (status == RW_ERR_SYSTEM)
        return open_failure != EMFILE && open_failure != ENFILE && open_failure != ENOMEM;
    return status == RW_ERR_VERSION || status == RW_ERR_CORRUPT;
}

rw_status rw_locate(const rw_allocator *allocator, const rw_image *image, rw_located *found,
                    rw_error *error)
{
    rw_error first = {0}, later;
    found->is_lost = false;
    for (lead way = BY_NAME; way < LEADS; way++) {
        const char *path = follow(way, image, found);
        if (!path)
            continue;
        rw_error *failure = way == BY_NAME ? &first : &later;
        rw_status status = rw_elf_open(allocator, path, &found->file, failure);
        if (status == RW_OK)
            status =
                check_build(&found->file, image, image->is_program && way <= BY_THREAD, failure);
        if (status == RW_OK)
            return RW_OK;
        rw_elf_close(&found->file);
        if (!is_wrong_path(status, found->file.open_failure))
            return rw_fail(error, status, "%s", failure->message);
    }
    found->is_lost = true;
    return rw_fail(error, first.status,
                   "%s; register code before its file is deleted, replaced or out of reach, or "
                   "use a map file",
                   first.message);
}

/* The part of files.h that lists loaded images and finds their files, on Linux. */
#include "os/files.h"

#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

typedef struct visitor {
    bool (*visit)(void *context, const rw_image *image);
    void *context;
} visitor;

static int visit_image(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const visitor *to = context;
    bool is_program = info->dlpi_name[0] == '\0';
    /* The vDSO's program headers follow its ELF header. */
    bool is_vdso = (uintptr_t)info->dlpi_phdr == getauxval(AT_SYSINFO_EHDR) + sizeof(Elf64_Ehdr);
    rw_image image = {is_program ? "/proc/self/exe" : info->dlpi_name,
                      is_program,
                      !is_vdso,
                      info->dlpi_addr,
                      info->dlpi_phdr,
                      info->dlpi_phnum};
    return to->visit(to->context, &image);
}

bool rw_os_each_image(bool (*visit)(void *context, const rw_image *image), void *context)
{
    return dl_iterate_phdr(visit_image, &(visitor){visit, context});
}

/* The path in a line of /proc/self/maps, if that mapping contains `address`. */
static const char *path_in_line(const char *line, uintptr_t address)
{
    char *rest;
    uintptr_t low = strtoull(line, &rest, 16);
    uintptr_t high = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;
    return address >= low && address < high ? strchr(rest, '/') : NULL;
}

/* Copies a path from /proc/self/maps, where the kernel escapes newlines and marks deleted files.
 * The mark is dropped, because a deleted file may have been installed again. */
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

const char *rw_os_image_path(const rw_image *image, rw_path_source source,
                             char buffer[static PATH_MAX])
{
    if (source == RW_PATH_FROM_LOADER)
        return image->path;
    if (source == RW_PATH_FROM_MAPPING)
        return find_mapped_path(image, buffer);
    if (!image->is_program)
        return NULL;
    if (source == RW_PATH_FROM_THREAD)
        return "/proc/thread-self/exe";
    /* Whoever starts a setuid program chooses the last two paths, and could forge a build ID. */
    if (getauxval(AT_SECURE))
        return NULL;
    return source == RW_PATH_FROM_EXEC ? (const char *)getauxval(AT_EXECFN)
                                       : program_invocation_name;
}

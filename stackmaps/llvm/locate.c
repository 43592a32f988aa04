/* Tries each path that the system offers for an image, until one leads to the right build. */
#include "stackmaps/llvm/locate.h"

#include "base/fail.h"
#include "base/vector.h"
#include "os/files.h"
#include "stackmaps/llvm/image.h"
#include "stackmaps/llvm/section.h"

#include <errno.h>

/* Whether the image has the same records for the function as the file, and the same constants too
 * if `with_constants`. A blob's first records follow its constants. */
static bool is_in_memory(const rw_elf_file *file, const rw_image *image, rw_llvm_function rest,
                         bool with_constants)
{
    const uint8_t *start = with_constants ? rest.constants : rest.records;
    for (rw_llvm_record record; rw_llvm_next_record(&rest, &record);)
        continue;
    uint64_t address = file->stackmaps_address + (uint64_t)(start - file->input.stackmaps.at);
    return start == rest.records ||
           rw_image_has_bytes(image, address,
                              (rw_bytes){start, (size_t)(rest.records - start), false});
}

/* Compares the file's records with the image's, because two builds can have equal code but
 * different records. A damaged section is left for the import to report. */
static rw_status compare_records(const rw_elf_file *file, const rw_image *image, bool *are_same,
                                 rw_error *error)
{
    rw_vector parsed = {0};
    rw_status status = rw_llvm_parse(file->allocator, file->input.stackmaps, &parsed, error);
    const rw_llvm_function *functions = parsed.items;
    for (uint32_t i = 0; i < parsed.count && *are_same; i++) {
        bool begins_blob = i == 0 || functions[i].blob != functions[i - 1].blob;
        *are_same = is_in_memory(file, image, functions[i], begins_blob);
    }
    rw_vector_free(&parsed, file->allocator, sizeof *functions);
    return status == RW_ERR_MEMORY ? status : RW_OK;
}

/* Checks that the file is the build that was loaded. If the file has a build ID, that decides.
 * Without one, equal program headers are enough in two cases: the file has no stack maps, or it was
 * reached by the kernel's link to the program, whose code a debugger may have changed in memory.
 * Even that link needs the check, since it leads to the loader if the program was started through
 * the loader. */
static rw_status check_build(const rw_elf_file *file, const rw_image *image, bool is_kernels_link,
                             rw_error *error)
{
    bool is_same;
    if (!file->has_build_id && (is_kernels_link || file->input.stackmaps.left == 0)) {
        is_same = rw_elf_has_segments_of(file, image);
    } else {
        uint64_t address;
        rw_bytes bytes;
        RW_TRY(rw_elf_identity(file, &address, &bytes, error));
        is_same = file->is_linked && rw_image_has_bytes(image, address, bytes);
        if (is_same && !file->has_build_id && !file->input.is_unloaded)
            RW_TRY(compare_records(file, image, &is_same, error));
    }
    if (is_same)
        return RW_OK;
    return rw_fail_in(error, RW_ERR_VERSION, file->input.origin, RW_WHOLE_BODY,
                      "the file is another build than the one that was loaded");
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
    for (rw_path_source source = RW_PATH_FROM_LOADER; source < RW_PATH_SOURCES; source++) {
        const char *path = rw_os_image_path(image, source, found->mapped_path);
        if (!path)
            continue;
        rw_error *failure = source == RW_PATH_FROM_LOADER ? &first : &later;
        bool is_kernels_link = image->is_program && source <= RW_PATH_FROM_THREAD;
        rw_status status = rw_elf_open(allocator, path, &found->file, failure);
        if (status == RW_OK)
            status = check_build(&found->file, image, is_kernels_link, failure);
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

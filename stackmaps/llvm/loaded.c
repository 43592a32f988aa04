/* Registers loaded objects from their files, since section headers and symbols are not loaded. */
#include "stackmaps/llvm/locate.h"
#include "stackmaps/llvm/peek.h"
#include "stackmaps/llvm/registrar.h"
#include "stackmaps/llvm/section.h"
#include "stackmaps/map/map.h"

#include <pthread.h>
#include <sys/auxv.h>

typedef struct loader {
    rw_registrar registrar;
    const rw_llvm_options *options;
    bool needs_section; /* else an object that has none is passed over */
    rw_status status;
    rw_error *error;
} loader;

/* If a blob's header and table of functions begin at `blob`, whether any of those functions is
 * loaded code that the runtime lacks. section.h has the layout. */
static bool blob_is_unregistered(rw_runtime *runtime, rw_machine_code *memory, uintptr_t blob)
{
    enum { HEADER = 16, FUNCTION = 24 };
    if (rw_read_code(memory, blob, 4) != RW_LLVM_VERSION)
        return false;
    uint64_t functions = rw_read_code(memory, blob + 4, 4);
    uint64_t records = rw_read_code(memory, blob + 12, 4);
    bool has_code = false;
    for (uintptr_t at = blob + HEADER; functions; functions--, at += FUNCTION) {
        const void *address = (const void *)rw_read_code(memory, at, 8);
        uint64_t size = rw_read_code(memory, at + 8, 8), count = rw_read_code(memory, at + 16, 8);
        if (count == 0 || count > records || (size % 8 && size != RW_LLVM_SIZE_VARIES))
            return false;
        if (rw_code_find(runtime, address))
            return false;
        has_code |= rw_is_loaded_code(address);
        records -= count;
    }
    return has_code && records == 0;
}

/* Without the file's section headers, only a search of its memory can show that an object has
 * statepoints. The answer is yes if its memory cannot be searched. */
static bool may_need_registering(rw_runtime *runtime, const rw_image *image)
{
    rw_peeker peeker = {0};
    rw_machine_code memory = {rw_fetch_memory, .context = &peeker};
    bool is_found = false;
    for (size_t i = 0; i < image->segment_count; i++) {
        const Elf64_Phdr *segment = &image->segments[i];
        uintptr_t start = image->bias + segment->p_vaddr;
        uintptr_t end = segment->p_type == PT_LOAD ? start + segment->p_filesz : 0;
        for (uintptr_t at = (start + 7) / 8 * 8; at < end && !is_found && !peeker.failure; at += 8)
            is_found = blob_is_unregistered(runtime, &memory, at);
    }
    rw_peeker_close(&peeker);
    return is_found || peeker.failure;
}

static rw_status register_file(loader *load, const rw_elf_file *file, const rw_image *image)
{
    rw_runtime *runtime = load->registrar.runtime;
    if (!file->has_sections && may_need_registering(runtime, image))
        return rw_fail_in(load->error, RW_ERR_CORRUPT, file->input.origin, RW_WHOLE_BODY,
                          "it has statepoints but no section headers; keep those, or use a map "
                          "file");
    if (file->input.stackmaps.left == 0)
        return load->needs_section ? rw_fail_no_statepoints(image->path, load->error) : RW_OK;
    load->registrar.bias = image->bias;
    return rw_llvm_import(rw_runtime_allocator(runtime), &file->input, load->options,
                          rw_registrar_sink(&load->registrar), load->error);
}

static rw_status register_image(loader *load, const rw_image *image)
{
    rw_runtime *runtime = load->registrar.runtime;
    rw_located found;
    rw_error why;
    rw_status status = rw_locate(rw_runtime_allocator(runtime), image, &found, &why);
    if (status == RW_OK) {
        status = register_file(load, &found.file, image);
        rw_elf_close(&found.file);
        return status;
    }
    bool is_unrelated = found.is_lost && !load->needs_section && !image->is_program &&
                        !may_need_registering(runtime, image);
    return is_unrelated ? RW_OK : rw_fail(load->error, status, "%s", why.message);
}

rw_status rw_llvm_register_object(rw_runtime *runtime, const void *address,
                                  const rw_llvm_options *options, rw_llvm_code **code,
                                  rw_error *error)
{
    loader load = {{.runtime = runtime}, options, .needs_section = true, .error = error};
    rw_image image;
    rw_status status = rw_image_find(address, &image, error);
    /* Opening and closing are cancellation points, at which some functions are registered. */
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    if (status == RW_OK)
        status = register_image(&load, &image);
    pthread_setcancelstate(cancellation, NULL);
    return rw_registrar_finish(&load.registrar, status, code, error);
}

/* The vDSO has no file. Its program headers follow its ELF header. */
static bool is_vdso(const rw_image *image)
{
    return (uintptr_t)image->segments == getauxval(AT_SYSINFO_EHDR) + sizeof(Elf64_Ehdr);
}

static int register_next(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    loader *load = context;
    rw_image image = rw_image_of(info);
    if (!is_vdso(&image))
        load->status = register_image(load, &image);
    if (load->status == RW_ERR_NO_MAP)
        load->status = RW_OK;
    return load->status != RW_OK;
}

rw_status rw_llvm_register_program(rw_runtime *runtime, const rw_llvm_options *options,
                                   rw_llvm_code **code, rw_error *error)
{
    /* Kept apart, since an object with no statepoints fails without failing the call. */
    rw_error latest;
    loader load = {{.runtime = runtime}, options, .error = &latest};
    rw_fail_no_statepoints("the program and its shared objects", &latest);
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    dl_iterate_phdr(register_next, &load);
    pthread_setcancelstate(cancellation, NULL);
    if (load.status != RW_OK || load.registrar.bodies.count == 0)
        load.status = rw_fail(error, latest.status, "%s", latest.message);
    return rw_registrar_finish(&load.registrar, load.status, code, error);
}

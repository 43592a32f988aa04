/* Registers loaded objects from their files, since section headers and symbols are not loaded. */
#include "stackmaps/llvm/elf_file.h"
#include "stackmaps/llvm/registrar.h"
#include "stackmaps/map.h"

#include <unistd.h>

typedef struct loader {
    rw_registrar registrar;
    const rw_llvm_options *options;
    bool needs_section; /* else an object that has none is passed over */
    rw_status status;
    rw_error *error;
} loader;

static rw_status check_file(const rw_elf_file *file, const rw_image *image, rw_error *error)
{
    /* The program's path leads to the file that was loaded, even if another has taken its name. */
    if (image->is_program)
        return RW_OK;
    rw_fingerprint fingerprint;
    rw_status status = rw_elf_fingerprint(file, &fingerprint, error);
    if (status != RW_OK || rw_image_matches(image, &fingerprint))
        return status;
    return rw_fail_in(error, RW_ERR_VERSION, image->path, RW_WHOLE_BODY,
                      "the file is another build than the one that was loaded; load it again");
}

static rw_status register_file(loader *load, const rw_elf_file *file, const rw_image *image)
{
    if (file->input.stackmaps.left == 0)
        return load->needs_section ? rw_fail_no_statepoints(image->path, load->error) : RW_OK;
    rw_status status = check_file(file, image, load->error);
    if (status != RW_OK)
        return status;
    load->registrar.bias = image->bias;
    return rw_llvm_import(rw_runtime_allocator(load->registrar.runtime), &file->input,
                          load->options, rw_registrar_sink(&load->registrar), load->error);
}

static rw_status register_image(loader *load, const rw_image *image)
{
    const rw_allocator *allocator = rw_runtime_allocator(load->registrar.runtime);
    rw_elf_file file;
    rw_status status = rw_elf_open(allocator, image->path, &file, load->error);
    if (status == RW_OK)
        status = register_file(load, &file, image);
    rw_elf_close(&file);
    return status;
}

rw_status rw_llvm_register_object(rw_runtime *runtime, const void *address,
                                  const rw_llvm_options *options, rw_llvm_code **code,
                                  rw_error *error)
{
    loader load = {{.runtime = runtime}, options, .needs_section = true, .error = error};
    rw_image image;
    rw_status status = rw_image_find(address, &image, error);
    if (status == RW_OK)
        status = register_image(&load, &image);
    return rw_registrar_finish(&load.registrar, status, code, error);
}

static int register_next(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    loader *load = context;
    rw_image image = rw_image_of(info);
    /* The vDSO has no file. */
    if (image.is_program || access(image.path, F_OK) == 0)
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
    dl_iterate_phdr(register_next, &load);
    if (load.status != RW_OK || load.registrar.bodies.count == 0)
        load.status = rw_fail(error, latest.status, "%s", latest.message);
    return rw_registrar_finish(&load.registrar, load.status, code, error);
}

/* The check, stats and convert commands. The first two register the file with a runtime of their
 * own, at the file's addresses, so they refuse whatever a host's registration would. */
#include "base/fail.h"
#include "stackmaps/llvm/convert.h"
#include "tools/rwmap/output.h"
#include "tools/rwmap/rwmap.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct trial {
    rw_registrar registrar;
    size_t bodies, safepoints;
    size_t stored, hot, cold, tables; /* bytes */
} trial;

static rw_status register_map(void *context, uint64_t address, const rw_map *map, rw_error *error)
{
    trial *tried = context;
    tried->bodies++;
    tried->safepoints += rw_map_safepoint_count(map);
    tried->stored += rw_map_encode(map, NULL, 0);
    return rw_registrar_sink(&tried->registrar).take(&tried->registrar, address, map, error);
}

static rw_status try_file(const input *file, const request *asked, trial *tried, rw_error *error)
{
    rw_runtime *runtime;
    RW_TRY(rw_runtime_create(NULL, &runtime, error));
    *tried = (trial){.registrar.runtime = runtime};
    rw_llvm_code *code = NULL;
    rw_status status = input_maps(file, &asked->options, (rw_map_sink){register_map, tried}, error);
    status = rw_registrar_finish(&tried->registrar, status, &code, error);
    rw_code_memory used = rw_code_memory_of(runtime);
    /* One of the index's tables remains after the code is unregistered. It is reported apart,
     * because it dwarfs the maps of a small file. */
    rw_llvm_unregister(runtime, code);
    tried->tables = rw_code_memory_of(runtime).total;
    tried->cold = used.cold;
    tried->hot = used.total - used.cold - tried->tables;
    rw_runtime_destroy(runtime);
    return status;
}

static rw_status read_fingerprint(const char *path, rw_fingerprint *fingerprint, rw_error *error)
{
    input binary;
    RW_TRY(input_open(path, &binary, error));
    rw_status status =
        binary.kind == INPUT_LINKED
            ? rw_elf_fingerprint(&binary.elf, fingerprint, error)
            : input_refuse(&binary, RW_ERR_USAGE, "--for needs a linked binary", error);
    input_close(&binary);
    return status;
}

static rw_status check_build(const input *file, const char *binary, rw_error *error)
{
    rw_map_file maps;
    rw_fingerprint wanted;
    RW_TRY(input_map_file(file, &maps, error));
    RW_TRY(read_fingerprint(binary, &wanted, error));
    if (memcmp(&wanted, &maps.header.fingerprint, sizeof wanted) == 0)
        return RW_OK;
    return input_refuse(file, RW_ERR_VERSION,
                        "the map file is for another build; make it again from this one, before "
                        "its section is dropped",
                        error);
}

rw_status run_check(const input *file, const request *asked, rw_error *error)
{
    trial tried;
    RW_TRY(try_file(file, asked, &tried, error));
    if (asked->binary || file->elf.has_map_file)
        RW_TRY(check_build(file, asked->binary ? asked->binary : file->path, error));
    if (file->kind == INPUT_LINKED)
        RW_TRY(warn_of_folding(file, error));
    put_name(stdout, file->path);
    printf(": ok (bodies: %zu, safepoints: %zu)\n", tried.bodies, tried.safepoints);
    return RW_OK;
}

typedef struct size_row {
    const char *name;
    size_t bytes;
} size_row;

static void put_stats_text(const trial *tried, const size_row *rows)
{
    printf("bodies     %12zu\nsafepoints %12zu\n", tried->bodies, tried->safepoints);
    for (; rows->name; rows++) {
        printf("%-10s %12zu bytes", rows->name, rows->bytes);
        if (tried->safepoints)
            printf(" %10.1f a safepoint", (double)rows->bytes / (double)tried->safepoints);
        putchar('\n');
    }
}

static void put_stats_json(const trial *tried, const size_row *rows)
{
    json_t *stats = json_pack("{sI sI}", "bodies", (json_int_t)tried->bodies, "safepoints",
                              (json_int_t)tried->safepoints);
    for (; rows->name; rows++) {
        json_t *each = tried->safepoints
                           ? json_real((double)rows->bytes / (double)tried->safepoints)
                           : json_null();
        json_object_set_new(
            stats, rows->name,
            json_pack("{sI so}", "bytes", (json_int_t)rows->bytes, "per_safepoint", each));
    }
    put_json(stats, JSON_REAL_PRECISION(6));
    putchar('\n');
}

rw_status run_stats(const input *file, const request *asked, rw_error *error)
{
    trial tried;
    RW_TRY(try_file(file, asked, &tried, error));
    const size_row rows[] = {
        {"llvm", file->elf.input.stackmaps.left},
        {"stored", tried.stored},
        {"hot", tried.hot},
        {"cold", tried.cold},
        {"tables", tried.tables},
        {0},
    };
    (asked->as_json ? put_stats_json : put_stats_text)(&tried, is_elf(file) ? rows : rows + 1);
    return RW_OK;
}

static bool are_same_file(const char *left, const char *right)
{
    struct stat a, b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Goes by the first bytes, so that a binary which rwmap cannot read counts too. */
static bool is_elf_file(const char *path)
{
    char magic[SELFMAG];
    int descriptor = rw_os_open(path);
    bool has_magic = descriptor >= 0 && read(descriptor, magic, SELFMAG) == SELFMAG &&
                     memcmp(magic, ELFMAG, SELFMAG) == 0;
    rw_os_close(descriptor);
    return has_magic;
}

/* Writes a map file again, in the latest version. The output may be the input, but it is no binary:
 * those operands would have been swapped. */
static rw_status upgrade(const input *file, const char *output, rw_error *error)
{
    if (is_elf_file(output))
        return input_refuse(file, RW_ERR_USAGE,
                            "it would overwrite a binary; convert takes a linked binary or a map "
                            "file first, and then the map file to write",
                            error);
    rw_map_file maps;
    RW_TRY(input_map_file(file, &maps, error));
    rw_packer *packer = rw_packer_create(NULL);
    rw_status status = rw_map_file_load(&file->allocator, &maps, rw_packer_sink(packer), error);
    if (status == RW_OK)
        status = rw_map_file_write(packer, &maps.header.fingerprint, output, error);
    rw_packer_destroy(packer);
    return status;
}

rw_status run_convert(const input *file, const request *asked, rw_error *error)
{
    if (file->kind == INPUT_MAP_FILE)
        return upgrade(file, asked->output, error);
    if (!is_elf(file))
        return input_refuse(
            file, RW_ERR_USAGE,
            "a stored map has no address; convert takes a linked binary or a map file", error);
    if (are_same_file(file->path, asked->output))
        return input_refuse(file, RW_ERR_USAGE,
                            "the map file would overwrite it; give that another name", error);
    return rw_llvm_write_map_file(NULL, file->path, asked->output, &asked->options, error);
}

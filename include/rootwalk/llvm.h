/* librootwalk-llvm: registers code that LLVM compiled with statepoints. Each function becomes an
 * ordinary body, made from its records in .llvm_stackmaps and its rows in .eh_frame.
 *
 * Any thread may call these while others walk. Each registers all of its functions or none, and
 * keeps none of its input. Memory comes from the runtime's allocator, but for libelf's and stdio's.
 * Besides what each one lists, they fail as rw_code_register does, and with
 *
 *   RW_ERR_NO_MAP   there are no statepoints: the section is missing or empty
 *   RW_ERR_VERSION  the input is for another format version or processor
 *   RW_ERR_CORRUPT  the input is truncated or damaged
 *   RW_ERR_MAP      a function cannot be walked; the message names it and the way out
 *   RW_ERR_SYSTEM   a file cannot be read or written */
#ifndef ROOTWALK_LLVM_H
#define ROOTWALK_LLVM_H

#include <rootwalk/code.h>

RW_BEGIN_DECLS

typedef struct rw_llvm_symbol {
    uintptr_t address;
    const char *name;
} rw_llvm_symbol;

/* What the sections cannot say. NULL may stand for the whole, or for any of its functions. They
 * may be asked the same thing twice, and must not load or unload shared objects. */
typedef struct rw_llvm_options {
    /* Tells statepoints from stackmap and patchpoint records. By default all are statepoints. */
    bool (*is_statepoint)(void *context, uint64_t id);
    /* What a cursor gives as the position of a frame at that statepoint. By default 0. */
    uint32_t (*position)(void *context, uint64_t id);
    /* Whether walks may step through this function, which has no statepoints. By default they
     * fail there, as it could be C code with references in its frame. For a function in an ELF
     * file, the address is the file's. One without a symbol is named by its address. */
    bool (*holds_no_references)(void *context, const rw_llvm_symbol *function);
    void *context;
    rw_type type; /* of every reference: RW_REF or RW_TAGGED */
    uint64_t reserved[4];
} rw_llvm_options;

/* The bodies that one call registered. Give it to rw_llvm_unregister before the code goes away
 * and before the runtime is destroyed. For code that stays for good, pass NULL in its place. */
typedef struct rw_llvm_code rw_llvm_code;

/* Both sections are relocated, and .eh_frame lies where its relocations say that it does. */
typedef struct rw_llvm_sections {
    const uint8_t *stackmaps;
    size_t stackmaps_size;
    const uint8_t *eh_frame;
    size_t eh_frame_size;
    const rw_llvm_symbol *symbols; /* any number of the functions, in any order */
    size_t symbol_count;
    uint64_t reserved[4];
} rw_llvm_sections;

/* For a JIT, whose code is read too if it is at its addresses already. Safe on any bytes. */
rw_status rw_llvm_register(rw_runtime *runtime, const rw_llvm_sections *sections,
                           const rw_llvm_options *options, rw_llvm_code **code, rw_error *error);

/* For the loaded program or shared object that contains `address`. Reads its file. Fails with
 * RW_ERR_USAGE if there is no such object, and RW_ERR_VERSION if the file was replaced. */
rw_status rw_llvm_register_object(rw_runtime *runtime, const void *address,
                                  const rw_llvm_options *options, rw_llvm_code **code,
                                  rw_error *error);

/* The same for the program and every shared object loaded so far, less those with no section. An
 * object whose file is lost fails the call only if its memory has statepoints left to register. */
rw_status rw_llvm_register_program(rw_runtime *runtime, const rw_llvm_options *options,
                                   rw_llvm_code **code, rw_error *error);

/* Writes the maps of a linked program or shared object to a map file, so that the binary needs
 * LLVM's section no more. Refuses what registering would. Fails with RW_ERR_USAGE for an object
 * file. A failure leaves an earlier file whole: see "Map files" in docs/llvm.md. */
rw_status rw_llvm_write_map_file(const rw_allocator *allocator, const char *binary_path,
                                 const char *map_path, const rw_llvm_options *options,
                                 rw_error *error);

/* For the loaded program or shared object that contains `address`. Fails with RW_ERR_USAGE if
 * there is no such object, and with RW_ERR_VERSION if the file is for another build. */
rw_status rw_llvm_register_map_file(rw_runtime *runtime, const void *address, const char *map_path,
                                    rw_llvm_code **code, rw_error *error);

/* No stack may still have a frame of `code`. Cannot fail. Accepts NULL. */
void rw_llvm_unregister(rw_runtime *runtime, rw_llvm_code *code);

RW_END_DECLS

#endif

/* LLVM's section, through import and registration. An input is, with sizes in bytes:
 *
 *     flags:1  failing allocation:1  size of .eh_frame:2  .eh_frame  .llvm_stackmaps
 */
#include "tests/fuzz/harness.h"

#include <stdlib.h>

enum { SKIP_FOREIGN = 1, STEP_THROUGH = 2, TAGGED = 4 };

/* tests/fuzz/seed links the section to this address. */
enum { EH_FRAME_ADDRESS = 0x200000 };

typedef struct request {
    rw_llvm_input input;
    rw_llvm_options options;
} request;

static bool is_statepoint(void *context, uint64_t id)
{
    (void)context;
    return id < 7000 || id > 7999;
}

static uint32_t position(void *context, uint64_t id)
{
    (void)context;
    return (uint32_t)id;
}

static bool holds_no_references(void *context, const rw_llvm_symbol *function)
{
    (void)context;
    return function->name[0] != '\0';
}

static rw_status import(const rw_allocator *allocator, const void *input, rw_map_sink sink,
                        rw_error *error)
{
    const request *asked = input;
    return rw_llvm_import(allocator, &asked->input, &asked->options, sink, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rw_bytes in = {data, size, false};
    uint64_t flags = rw_take_unsigned(&in, 1);
    size_t failing_call = rw_take_unsigned(&in, 1);
    rw_bytes eh_frame = rw_take(&in, rw_take_unsigned(&in, 2));
    uint8_t *entries = copy_bytes(eh_frame);
    request asked = {
        .input = {.origin = "the input",
                  .stackmaps = in,
                  .eh_frame = {{entries, eh_frame.left, false}, EH_FRAME_ADDRESS}},
        .options = {.is_statepoint = flags & SKIP_FOREIGN ? is_statepoint : NULL,
                    .position = position,
                    .holds_no_references = flags & STEP_THROUGH ? holds_no_references : NULL,
                    .type = flags & TAGGED ? RW_TAGGED : RW_REF},
    };
    try_maps(import, &asked, failing_call);
    free(entries);
    return 0;
}

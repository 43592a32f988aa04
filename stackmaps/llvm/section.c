/* Checks the blobs, records and locations of .llvm_stackmaps, and lists its functions. */
#include "stackmaps/llvm/section.h"

#include "base/fail.h"

enum { FUNCTION_SIZE = 24 };

static bool are_locations_known(const rw_llvm_record *record, uint64_t constant_count)
{
    const uint8_t *at = record->locations;
    for (uint32_t i = 0; i < record->location_count; i++, at += RW_LLVM_LOCATION_SIZE)
        if ((at[0] < RW_LLVM_REGISTER || at[0] > RW_LLVM_CONSTANT) &&
            (at[0] != RW_LLVM_CONSTANT_INDEX || rw_load_unsigned(at + 8, 4) >= constant_count))
            return false;
    return true;
}

/* Takes the function's records from `in`, where they begin. Returns what is wrong with them, or
 * NULL. */
static const char *take_records(rw_bytes *in, rw_llvm_function rest, uint64_t constant_count)
{
    static const char truncated[] = "it ends within a record";
    for (rw_llvm_record record; rest.record_count;) {
        if (in->left < RW_LLVM_RECORD_HEAD)
            return truncated;
        size_t tail = rw_llvm_locations_end(in->at);
        if (in->left < tail + RW_LLVM_LIVE_OUT_HEAD ||
            (in->left - tail - RW_LLVM_LIVE_OUT_HEAD) / RW_LLVM_LIVE_OUT_SIZE <
                (rw_load_unsigned(in->at + tail + 2, 2) | 1)) /* padding makes the count odd */
            return truncated;
        rw_llvm_next_record(&rest, &record);
        rw_take(in, (size_t)(rest.records - in->at));
        if (!are_locations_known(&record, constant_count))
            return "a location is of no known kind, or names a constant that is not there";
    }
    return NULL;
}

static rw_status fail_corrupt(uint32_t blob, const char *fault, rw_error *error)
{
    return rw_fail(error, RW_ERR_CORRUPT, "blob %u of the stack-map section is corrupt: %s", blob,
                   fault);
}

static rw_status parse_blob(const rw_allocator *allocator, rw_bytes *in, uint32_t blob,
                            rw_vector *functions, rw_error *error)
{
    if (in->at[0] != RW_LLVM_VERSION)
        return rw_fail(error, RW_ERR_VERSION,
                       "blob %u of the stack-map section has version %u, and this library reads "
                       "version %d; compile with an LLVM that writes it, such as 19",
                       blob, in->at[0], RW_LLVM_VERSION);
    rw_take(in, 4);
    uint64_t function_count = rw_take_unsigned(in, 4);
    uint64_t constant_count = rw_take_unsigned(in, 4);
    uint64_t records_left = rw_take_unsigned(in, 4);
    rw_bytes table = rw_take(in, function_count * FUNCTION_SIZE);
    rw_llvm_function function = {.constants = in->at, .blob = blob};
    rw_take(in, constant_count * RW_LLVM_CONSTANT_SIZE);
    if (in->overrun)
        return fail_corrupt(blob, "it ends before its records", error);
    if (!rw_vector_reserve(functions, allocator, function_count, sizeof function))
        return rw_fail(error, RW_ERR_MEMORY, "out of memory to read the stack-map section");
    while (table.left) {
        function.address = rw_take_unsigned(&table, 8);
        function.stack_size = rw_take_unsigned(&table, 8);
        uint64_t count = rw_take_unsigned(&table, 8);
        if (count > records_left)
            return fail_corrupt(blob, "its functions have more records than it does", error);
        records_left -= count;
        function.records = in->at;
        function.record_count = (uint32_t)count;
        const char *fault = take_records(in, function, constant_count);
        if (fault)
            return fail_corrupt(blob, fault, error);
        ((rw_llvm_function *)functions->items)[functions->count++] = function;
    }
    return records_left ? fail_corrupt(blob, "it has records of no function", error) : RW_OK;
}

rw_status rw_llvm_parse(const rw_allocator *allocator, rw_bytes section, rw_vector *functions,
                        rw_error *error)
{
    for (uint32_t blob = 0; section.left;) {
        /* Linkers and JITs pad with zeros. */
        if (section.at[0] == 0)
            rw_take(&section, 1);
        else
            RW_TRY(parse_blob(allocator, &section, blob++, functions, error));
    }
    return RW_OK;
}

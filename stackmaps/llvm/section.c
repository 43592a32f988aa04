/* Reads the blobs, records and locations of .llvm_stackmaps. */
#include "stackmaps/llvm/section.h"

#include "base/fail.h"

enum { FUNCTION_SIZE = 24, CONSTANT_SIZE = 8, LOCATION_SIZE = 12, LIVE_OUT_SIZE = 4 };

bool rw_llvm_next_record(rw_llvm_function *rest, rw_llvm_record *record)
{
    rw_bytes *in = &rest->records;
    record->constants = rest->constants;
    record->id = rw_take_unsigned(in, 8);
    record->offset = (uint32_t)rw_take_unsigned(in, 4);
    rw_take(in, 2);
    uint64_t locations = rw_take_unsigned(in, 2);
    record->location_count = (uint32_t)locations;
    record->locations = rw_take(in, locations * LOCATION_SIZE);
    rw_take(in, locations % 2 ? 6 : 2);
    uint64_t live_outs = rw_take_unsigned(in, 2);
    record->live_outs = rw_take(in, live_outs * LIVE_OUT_SIZE);
    rw_take(in, live_outs % 2 ? 0 : 4);
    return !in->overrun;
}

rw_llvm_location rw_llvm_location_at(const rw_llvm_record *record, uint32_t index)
{
    rw_bytes in = record->locations, constants = record->constants;
    rw_take(&in, (uint64_t)index * LOCATION_SIZE);
    uint8_t kind = (uint8_t)rw_take_unsigned(&in, 2);
    uint16_t size = (uint16_t)rw_take_unsigned(&in, 2);
    rw_register reg = (rw_register)rw_take_unsigned(&in, 4);
    uint64_t offset = rw_take_unsigned(&in, 4);
    if (kind >= RW_LLVM_REGISTER && kind <= RW_LLVM_INDIRECT)
        return (rw_llvm_location){(rw_llvm_kind)kind, size, reg, (int32_t)offset, 0};
    if (kind == RW_LLVM_CONSTANT)
        return (rw_llvm_location){RW_LLVM_CONSTANT, size, 0, 0, rw_sign_extend(offset, 32)};
    rw_take(&constants, offset * CONSTANT_SIZE);
    uint64_t constant = rw_take_unsigned(&constants, CONSTANT_SIZE);
    if (kind == RW_LLVM_CONSTANT_INDEX && !constants.overrun)
        return (rw_llvm_location){RW_LLVM_CONSTANT, size, 0, 0, constant};
    return (rw_llvm_location){0};
}

/* Moves `count` records from `in` to the function. Returns what is wrong with them, or NULL. */
static const char *take_records(rw_bytes *in, uint64_t count, rw_llvm_function *function)
{
    rw_llvm_function rest = {.constants = function->constants, .records = *in};
    for (rw_llvm_record record; count; count--) {
        if (!rw_llvm_next_record(&rest, &record))
            return "it ends within a record";
        for (uint32_t i = 0; i < record.location_count; i++)
            if (!rw_llvm_location_at(&record, i).kind)
                return "a location is of no known kind, or names a constant that is not there";
    }
    function->records = rw_take(in, in->left - rest.records.left);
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
    rw_llvm_function function = {.blob = blob};
    function.constants = rw_take(in, constant_count * CONSTANT_SIZE);
    if (in->overrun)
        return fail_corrupt(blob, "it ends before its records", error);
    while (table.left) {
        function.address = rw_take_unsigned(&table, 8);
        function.stack_size = rw_take_unsigned(&table, 8);
        uint64_t count = rw_take_unsigned(&table, 8);
        if (count > records_left)
            return fail_corrupt(blob, "its functions have more records than it does", error);
        records_left -= count;
        const char *fault = take_records(in, count, &function);
        if (fault)
            return fail_corrupt(blob, fault, error);
        if (!rw_vector_append(functions, allocator, &function, 1, sizeof function))
            return rw_fail(error, RW_ERR_MEMORY, "out of memory to read the stack-map section");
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

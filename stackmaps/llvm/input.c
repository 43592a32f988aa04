/* The checks and helpers that every kind of input shares. */
#include "stackmaps/llvm/input.h"

#include "base/fail.h"
#include "base/search.h"

rw_status rw_sink_map(rw_map_sink sink, uint64_t address, rw_map *map, rw_error *error)
{
    rw_status status = map ? sink.take(sink.context, address, map, error) : RW_OK;
    rw_map_destroy(map);
    return status;
}

int rw_compare_by_address(const void *left, const void *right)
{
    return rw_compare(*(const uint64_t *)left, *(const uint64_t *)right);
}

rw_status rw_fail_no_statepoints(const char *origin, rw_error *error)
{
    return rw_fail_in(error, RW_ERR_NO_MAP, origin, RW_WHOLE_BODY,
                      "no statepoints: .llvm_stackmaps is missing, empty or not relocated; run "
                      "rewrite-statepoints-for-gc, and link without --gc-sections, which drops the "
                      "section unless it is kept");
}

/* Map files of version 2. An input is tried as it is, and then with its size and checksum mended,
 * which no mutation would get past. The first byte of its fingerprint, which librootwalk only
 * stores, says which allocation to refuse in a third try. */
#include "stackmaps/map/file_header.h"
#include "tests/fuzz/harness.h"
#include "tests/support/pack_probe.h"

#include <stdlib.h>

enum { LONGEST = 1 << 14, MOST_CALLS = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    try_pack((rw_bytes){data, size, false}, 0);
    const uint64_t implied = implied_pack_size(data, size);
    if (implied == 0 || implied > LONGEST)
        return 0;
    uint8_t *mended = calloc(implied, 1);
    expect(mended, "the input can be copied");
    memcpy(mended, data, size < implied ? size : implied);
    mend_pack_checksum(mended, implied);
    try_pack((rw_bytes){mended, implied, false}, 0);
    const size_t failing_call = data[offsetof(rw_map_file_header, fingerprint)];
    if (failing_call && failing_call < MOST_CALLS)
        try_pack((rw_bytes){mended, implied, false}, failing_call);
    free(mended);
    return 0;
}

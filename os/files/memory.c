#include "stackmaps/llvm/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The system calls are made directly: libc's are cancellation points, and sanitizers would report
 * the bytes between two objects. */
rw_bytes rw_fetch_memory(void *context, uint64_t address)
{
    rw_peeker *peeker = context;
    if (!peeker->is_open && !peeker->failure) {
        peeker->is_open = pipe2(peeker->ends, O_CLOEXEC | O_NONBLOCK) == 0;
        peeker->failure = peeker->is_open ? 0 : errno;
    }
    if (!peeker->is_open)
        return (rw_bytes){0};
    size_t size = RW_PEEK_BLOCK - address % RW_PEEK_BLOCK;
    long copied = syscall(SYS_write, peeker->ends[1], address, size);
    if (copied <= 0 || syscall(SYS_read, peeker->ends[0], peeker->block, copied) != copied)
        return (rw_bytes){0};
    return (rw_bytes){peeker->block, (size_t)copied, false};
}

void rw_peeker_close(rw_peeker *peeker)
{
    for (int end = 0; peeker->is_open && end < 2; end++)
        syscall(SYS_close, peeker->ends[end]);
    peeker->is_open = false;
}

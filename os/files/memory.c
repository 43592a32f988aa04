/* The part of files.h that reads memory safely. The bytes pass through a pipe, so that the kernel
 * reports a bad address instead of raising a signal. */
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The system calls are made directly, because libc's wrappers are cancellation points, and because
 * sanitizers would report a read of the bytes between two objects. */
rw_bytes rw_os_read_memory(void *context, uint64_t address)
{
    enum { SMALLEST_PAGE = 4096 };
    rw_memory_reader *reader = context;
    const uint64_t page_end = address | (SMALLEST_PAGE - 1);
    if (!reader->is_open && !reader->failure) {
        reader->is_open = pipe2(reader->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
        reader->failure = reader->is_open ? 0 : errno;
    }
    if (!reader->is_open || page_end == reader->bad_page_end)
        return (rw_bytes){0};
    size_t size = RW_MEMORY_BLOCK - address % RW_MEMORY_BLOCK;
    long copied = syscall(SYS_write, reader->pipe[1], address, size);
    if (copied < 0 && errno == EFAULT)
        reader->bad_page_end = page_end;
    if (copied <= 0 || syscall(SYS_read, reader->pipe[0], reader->block, copied) != copied)
        return (rw_bytes){0};
    return (rw_bytes){reader->block, (size_t)copied, false};
}

void rw_memory_reader_close(rw_memory_reader *reader)
{
    for (int end = 0; reader->is_open && end < 2; end++)
        syscall(SYS_close, reader->pipe[end]);
    reader->is_open = false;
}

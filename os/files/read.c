/* The part of files.h that opens and maps files, on any POSIX system. */
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int rw_os_open(const char *path)
{
    /* Opening a pipe or a device can wait, or have effects of its own. */
    struct stat about;
    if (stat(path, &about) == 0 && !S_ISREG(about.st_mode))
        return RW_NOT_REGULAR;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Keeps errno, which may hold the cause of an earlier failure. */
void rw_os_close(int descriptor)
{
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = cause;
}

bool rw_os_map_file(const char *path, rw_bytes *bytes)
{
    struct stat about;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool is_open = descriptor >= 0 && fstat(descriptor, &about) == 0;
    *bytes = (rw_bytes){.left = is_open ? (size_t)about.st_size : 0};
    if (bytes->left)
        bytes->at = mmap(NULL, bytes->left, PROT_READ, MAP_PRIVATE, descriptor, 0);
    rw_os_close(descriptor);
    return is_open && bytes->at != MAP_FAILED;
}

void rw_os_unmap_file(rw_bytes bytes)
{
    if (bytes.left)
        munmap((void *)bytes.at, bytes.left);
}

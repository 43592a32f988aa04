/* The part of files.h that opens and maps files, on Linux. */
#include "os/files.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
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

/* The caller will read every byte, so the pages are mapped at once rather than one fault at a time.
 */
bool rw_os_map_part(int descriptor, uint64_t offset, size_t size, rw_bytes *bytes)
{
    size_t skipped = offset % rw_os_page_size();
    const uint8_t *start = mmap(NULL, skipped + size, PROT_READ, MAP_PRIVATE | MAP_POPULATE,
                                descriptor, (off_t)(offset - skipped));
    *bytes = start == MAP_FAILED ? (rw_bytes){0} : (rw_bytes){start + skipped, size, false};
    return start != MAP_FAILED;
}

/* A mapping usually keeps the open file, and with it the lock. On overlayfs, which containers use,
 * it keeps only the file in the layer below. */
static bool mapping_keeps_lock(int descriptor)
{
    struct statfs system;
    return fstatfs(descriptor, &system) != 0 || system.f_type != OVERLAYFS_SUPER_MAGIC;
}

/* A lock that needs a descriptor has that plus 1 in its low half, and part of the file's inode
 * number in its high half. */
static rw_file_lock lock_of(int descriptor, const struct stat *about)
{
    return (rw_file_lock)about->st_ino << 32 | ((uint32_t)descriptor + 1);
}

/* The host may have closed the descriptor since, and opened something of its own there. */
void rw_os_unlock_file(rw_file_lock lock)
{
    struct stat about;
    int descriptor = (int)(uint32_t)lock - 1;
    if (lock && fstat(descriptor, &about) == 0 && lock_of(descriptor, &about) == lock)
        close(descriptor);
}

/* A shared lock tells a writer of this use. A file system that has no locks is no failure. */
bool rw_os_map_file(const char *path, rw_bytes *bytes, rw_file_lock *lock)
{
    struct stat about;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    *bytes = (rw_bytes){0};
    bool is_mapped =
        descriptor >= 0 && (flock(descriptor, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
        fstat(descriptor, &about) == 0 &&
        (about.st_size == 0 || rw_os_map_part(descriptor, 0, (size_t)about.st_size, bytes));
    *lock = is_mapped && !mapping_keeps_lock(descriptor) ? lock_of(descriptor, &about) : 0;
    if (!*lock)
        rw_os_close(descriptor);
    return is_mapped;
}

void rw_os_unmap_file(rw_bytes bytes)
{
    size_t skipped = (uintptr_t)bytes.at % rw_os_page_size();
    if (bytes.left)
        munmap((void *)(bytes.at - skipped), skipped + bytes.left);
}

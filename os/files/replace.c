/* The part of files.h that replaces a file, on Linux. The contents go to a new file beside the old
 * one, and the new file then takes the old one's name. */
#include "os/files.h"
#include "os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_TRIES = 1000, EVERYONE_READS_AND_WRITES = 0666, MODE_BITS = 07777 };

/* Closes the descriptor. Returns whether both that and the work before it succeeded, and leaves the
 * first failure in errno. */
static bool close_after(int descriptor, bool is_done)
{
    if (is_done)
        return close(descriptor) == 0;
    rw_os_close(descriptor);
    return false;
}

/* Sets `beside` to `name` in the folder that `path` is in, or to `name` itself if that is absolute.
 * Returns false if the result is too long. */
static bool name_beside(char beside[static PATH_MAX], const char *path, const char *name)
{
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    return snprintf(beside, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name) <
           PATH_MAX;
}

/* Follows the symbolic links that `path` ends in, to a name that need not exist yet. Returns false
 * if there is no such name, as for a link in /proc, which stands for an open file rather than a
 * name. */
static bool find_name(const char *path, char name[static PATH_MAX])
{
    char link[PATH_MAX], next[PATH_MAX];
    if (!name_beside(name, "", path))
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        ssize_t length = readlink(name, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        struct statfs folder;
        if (!name_beside(next, name, ".") || statfs(next, &folder) != 0 ||
            folder.f_type == PROC_SUPER_MAGIC || !name_beside(next, name, link))
            return false;
        memcpy(name, next, strlen(next) + 1);
    }
    return false;
}

/* Creates a file with a fresh name, and returns its descriptor or -1. mkstemp would ignore the
 * umask. */
static int create_beside(const char *name, mode_t mode, char created[static PATH_MAX])
{
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        char last[48];
        (void)snprintf(last, sizeof last, ".rootwalk-%d-%d", getpid(), tries);
        if (!name_beside(created, name, last)) {
            errno = ENAMETOOLONG;
            break;
        }
        int descriptor = open(created, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

/* `old` is NULL if there is no earlier file. */
static bool write_and_rename(const char *name, const struct stat *old, rw_bytes contents)
{
    char created[PATH_MAX];
    int descriptor = create_beside(name, old ? S_IWUSR : EVERYONE_READS_AND_WRITES, created);
    if (descriptor < 0)
        return false;
    bool is_written = (!old || (fchown(descriptor, old->st_uid, old->st_gid) == 0 &&
                                fchmod(descriptor, old->st_mode & MODE_BITS) == 0)) &&
                      rw_os_write(descriptor, contents.at, contents.left) && fsync(descriptor) == 0;
    if (close_after(descriptor, is_written) && rename(created, name) == 0)
        return true;
    int cause = errno;
    unlink(created);
    errno = cause;
    return false;
}

/* Takes the lock that rw_os_map_file shares, until the descriptor is closed. Returns false if the
 * file is mapped. */
static bool claim(int descriptor)
{
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

/* Writes in place a file that cannot be replaced. The space is reserved before any byte changes. */
static bool overwrite(int descriptor, rw_bytes contents)
{
    if (!claim(descriptor))
        return false;
    off_t size = (off_t)contents.left;
    if (fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return false;
    return rw_os_write(descriptor, contents.at, contents.left) && ftruncate(descriptor, size) == 0;
}

/* Writing beyond the limit on a file's size would raise SIGXFSZ, which ends the process. */
static bool check_size_limit(rw_bytes contents)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || contents.left <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

static bool write_existing(int descriptor, const char *name, rw_bytes contents)
{
    struct stat old;
    if (fstat(descriptor, &old) != 0)
        return false;
    if (!S_ISREG(old.st_mode))
        return rw_os_write(descriptor, contents.at, contents.left);
    if (!check_size_limit(contents))
        return false;
    /* Hard links go on leading to one file, unless it is in use. */
    if (!name || (old.st_nlink != 1 && claim(descriptor)))
        return overwrite(descriptor, contents);
    if (write_and_rename(name, &old, contents))
        return true;
    /* The file is a mount point, or the caller may not write its folder or set its owner. */
    bool must_stay =
        errno == EBUSY || errno == EACCES || errno == EPERM || errno == EROFS || errno == EINVAL;
    return must_stay && overwrite(descriptor, contents);
}

bool rw_os_replace_file(const char *path, rw_bytes contents)
{
    char name[PATH_MAX];
    bool has_name = find_name(path, name);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor >= 0)
        return close_after(descriptor,
                           write_existing(descriptor, has_name ? name : NULL, contents));
    return errno == ENOENT && has_name && check_size_limit(contents) &&
           write_and_rename(name, NULL, contents);
}

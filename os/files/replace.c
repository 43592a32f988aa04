/* The contents go to a new file beside the old one, which then takes its name. */
#include "stackmaps/llvm/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_TRIES = 1000, EVERYONE_READS_AND_WRITES = 0666, MODE_BITS = 07777 };

static int errno_unless(bool is_done)
{
    return is_done ? 0 : errno;
}

static int write_all(int descriptor, rw_bytes contents)
{
    while (contents.left) {
        ssize_t written = write(descriptor, contents.at, contents.left);
        if (written < 0 && errno != EINTR)
            return errno;
        rw_take(&contents, written < 0 ? 0 : (uint64_t)written);
    }
    return 0;
}

/* Returns the first failure. */
static int close_after(int descriptor, int failure)
{
    int closing = errno_unless(close(descriptor) == 0);
    return failure ? failure : closing;
}

/* Sets `beside` to `name` in the folder that `path` is in, unless `name` is absolute. */
static int name_beside(char beside[static PATH_MAX], const char *path, const char *name)
{
    const char *slash = name[0] == '/' ? NULL : strrchr(path, '/');
    int length =
        snprintf(beside, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
    return length < PATH_MAX ? 0 : ENAMETOOLONG;
}

/* Follows the links that `path` ends in, to a name that need not exist yet. Returns false if there
 * is no such name: a link in /proc stands for an open file, whatever its name is. */
static bool find_name(const char *path, char name[static PATH_MAX])
{
    char link[PATH_MAX], next[PATH_MAX];
    if (name_beside(name, "", path) != 0)
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        ssize_t length = readlink(name, link, sizeof link - 1);
        if (length < 0)
            return true;
        link[length] = '\0';
        struct statfs folder;
        if (name_beside(next, name, ".") != 0 || statfs(next, &folder) != 0 ||
            folder.f_type == PROC_SUPER_MAGIC || name_beside(next, name, link) != 0)
            return false;
        memcpy(name, next, strlen(next) + 1);
    }
    return false;
}

/* Returns the descriptor of a file that did not exist, or -1. mkstemp would ignore the umask. */
static int create_beside(const char *name, mode_t mode, char created[static PATH_MAX])
{
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        char last[48];
        (void)snprintf(last, sizeof last, ".rootwalk-%d-%d", getpid(), tries);
        if ((errno = name_beside(created, name, last)) != 0)
            break;
        int descriptor = open(created, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST)
            return descriptor;
    }
    return -1;
}

/* `old` is NULL if there is no earlier file. */
static int write_and_rename(const char *name, const struct stat *old, rw_bytes contents)
{
    char created[PATH_MAX];
    int descriptor = create_beside(name, old ? S_IWUSR : EVERYONE_READS_AND_WRITES, created);
    if (descriptor < 0)
        return errno;
    int failure = errno_unless(!old || (fchown(descriptor, old->st_uid, old->st_gid) == 0 &&
                                        fchmod(descriptor, old->st_mode & MODE_BITS) == 0));
    if (!failure)
        failure = write_all(descriptor, contents);
    if (!failure)
        failure = errno_unless(fsync(descriptor) == 0);
    failure = close_after(descriptor, failure);
    if (!failure)
        failure = errno_unless(rename(created, name) == 0);
    if (failure)
        unlink(created);
    return failure;
}

/* For a file that cannot be replaced. Its room is reserved before any of it changes. */
static int overwrite(int descriptor, rw_bytes contents)
{
    off_t size = (off_t)contents.left;
    if (fallocate(descriptor, FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return errno;
    int failure = write_all(descriptor, contents);
    return failure ? failure : errno_unless(ftruncate(descriptor, size) == 0);
}

/* Writing beyond the limit would raise SIGXFSZ, which ends the process. */
static bool is_over_limit(rw_bytes contents)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && contents.left > limit.rlim_cur;
}

static int write_existing(int descriptor, const char *name, rw_bytes contents)
{
    struct stat old;
    if (fstat(descriptor, &old) != 0)
        return errno;
    if (!S_ISREG(old.st_mode))
        return write_all(descriptor, contents);
    if (is_over_limit(contents))
        return EFBIG;
    int failure = name && old.st_nlink == 1 ? write_and_rename(name, &old, contents) : EBUSY;
    /* It has other names, is a mount point, or its folder or its owner is not ours to write. */
    bool must_stay = failure == EBUSY || failure == EACCES || failure == EPERM ||
                     failure == EROFS || failure == EINVAL;
    return must_stay ? overwrite(descriptor, contents) : failure;
}

int rw_replace_file(const char *path, rw_bytes contents)
{
    char name[PATH_MAX];
    bool has_name = find_name(path, name);
    int descriptor = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (descriptor >= 0)
        return close_after(descriptor,
                           write_existing(descriptor, has_name ? name : NULL, contents));
    if (errno != ENOENT || !has_name)
        return errno;
    return is_over_limit(contents) ? EFBIG : write_and_rename(name, NULL, contents);
}

#include "vm/output.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void start_output(void)
{
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    /* A file that is opened later must not take the number of a closed stream, and its output. */
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

void check_output(void)
{
    if (ferror(stdout))
        err(EXIT_FAILURE, "cannot write the output");
}

void flush_output(void)
{
    flockfile(stdout);
    (void)fflush(stdout);
    check_output();
    funlockfile(stdout);
}

bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* Whoever gave such a name holds the file open, and would not see another that took its place. */
static bool names_descriptor(const char *path)
{
    return strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 ||
           strncmp(path, "/proc/", strlen("/proc/")) == 0;
}

bool output_open(output_file *file, const char *path)
{
    *file = (output_file){.descriptor = open(path, O_WRONLY | O_CREAT, DEFFILEMODE)};
    if (file->descriptor < 0 || fstat(file->descriptor, &file->status) != 0)
        return false;
    file->is_stream = !S_ISREG(file->status.st_mode);
    /* A file that also takes stdout or stderr is written where they have come to. */
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO && !file->is_stream; stream++) {
        struct stat status;
        file->is_stream = fstat(stream, &status) == 0 && is_same_file(&status, &file->status);
        if (file->is_stream && dup2(stream, file->descriptor) < 0)
            return false;
    }
    if (!file->is_stream && !names_descriptor(path) && file->status.st_nlink == 1)
        file->real_path = realpath(path, NULL);
    return true;
}

static bool write_all(int descriptor, const char *text, size_t size)
{
    for (ssize_t written; size; text += written, size -= (size_t)written)
        if ((written = write(descriptor, text, size)) < 0)
            return false;
    return true;
}

/* Writes a new file beside the old one, with its owner and mode, and then gives it the name. */
static bool write_and_rename(const output_file *file, const char *text, size_t size)
{
    char *temporary = NULL;
    int folder = (int)(strrchr(file->real_path, '/') - file->real_path);
    if (asprintf(&temporary, "%.*s/.rwvm-XXXXXX", folder, file->real_path) < 0)
        return false;
    int descriptor = mkstemp(temporary);
    bool is_done = descriptor >= 0 &&
                   fchown(descriptor, file->status.st_uid, file->status.st_gid) == 0 &&
                   fchmod(descriptor, file->status.st_mode & ACCESSPERMS) == 0 &&
                   write_all(descriptor, text, size) && fsync(descriptor) == 0 &&
                   rename(temporary, file->real_path) == 0;
    int cause = errno;
    if (descriptor >= 0) {
        close(descriptor);
        if (!is_done)
            unlink(temporary);
    }
    free(temporary);
    errno = cause;
    return is_done;
}

/* Writing past the end first shows that there is room, before anything old is lost. */
static bool overwrite(int descriptor, const char *text, size_t size)
{
    off_t end = lseek(descriptor, 0, SEEK_END);
    if (end < 0)
        return false;
    if (!write_all(descriptor, text, size)) {
        int cause = errno;
        if (ftruncate(descriptor, end) == 0)
            errno = cause;
        return false;
    }
    return lseek(descriptor, 0, SEEK_SET) == 0 && write_all(descriptor, text, size) &&
           ftruncate(descriptor, (off_t)size) == 0;
}

static bool replace_contents(const output_file *file, const char *text, size_t size)
{
    if (file->is_stream)
        return write_all(file->descriptor, text, size);
    if (file->real_path) {
        if (write_and_rename(file, text, size))
            return true;
        /* With these, the folder or the owner is another's, or the file is a mount point. */
        if (errno != EACCES && errno != EPERM && errno != EROFS && errno != EBUSY &&
            errno != EINVAL)
            return false;
    }
    return overwrite(file->descriptor, text, size);
}

bool output_replace(output_file *file, const char *text, size_t size)
{
    bool is_done = replace_contents(file, text, size) && close(file->descriptor) == 0;
    free(file->real_path);
    return is_done;
}

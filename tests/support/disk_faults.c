/* For LD_PRELOAD. Counts the calls that change or sync what is under FAULT_FOLDER. At call number FAULT_AT,
 * FAULT says what happens: "kill" the process, "freeze" it, or from then on the disk is "full". A write that
 * meets the fault is half done. A "late" disk is full too, but like NFS says so only at close. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fcntl.h>

#define REPLACES __attribute__((visibility("default")))

static bool is_due(const char *path)
{
    static atomic_long calls;
    const char *folder = getenv("FAULT_FOLDER"), *at = getenv("FAULT_AT");
    return folder && at && strncmp(path, folder, strlen(folder)) == 0 && ++calls >= strtol(at, NULL, 10);
}

static bool is_due_on(int fd)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && is_due(path);
}

static bool fault_is(const char *kind)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, kind) == 0;
}

/* Whether the call is to fail. One that frees space does not. */
static bool strike(bool needs_space)
{
    static atomic_bool has_frozen;
    if (fault_is("late"))
        return false;
    if (fault_is("full")) {
        errno = ENOSPC;
        return needs_space;
    }
    if (!atomic_exchange(&has_frozen, true))
        kill(getpid(), fault_is("freeze") ? SIGSTOP : SIGKILL);
    return false;
}

REPLACES ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (fault_is("late") && is_due_on(fd))
        return (ssize_t)size;
    if (is_due_on(fd) && syscall(SYS_pwrite64, fd, data, size / 2, offset) >= 0 && strike(true))
        return -1;
    return syscall(SYS_pwrite64, fd, data, size, offset);
}

REPLACES int close(int fd)
{
    bool fails = fault_is("late") && is_due_on(fd);
    int result = (int)syscall(SYS_close, fd);
    errno = fails ? EDQUOT : errno;
    return fails ? -1 : result;
}

REPLACES int fsync(int fd)
{
    return is_due_on(fd) && strike(true) ? -1 : 0;
}

REPLACES int mkdir(const char *path, mode_t mode)
{
    return is_due(path) && strike(true) ? -1 : mkdirat(AT_FDCWD, path, mode);
}

REPLACES int rename(const char *from, const char *to)
{
    return is_due(to) && strike(true) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

REPLACES int unlink(const char *path)
{
    return is_due(path) && strike(false) ? -1 : unlinkat(AT_FDCWD, path, 0);
}

REPLACES int rmdir(const char *path)
{
    return is_due(path) && strike(false) ? -1 : unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

/* Whole reads and writes on descriptors, and the like. Failures leave their cause in errno. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"

/* How many bytes were read, which is fewer than `size` only at the file's end; or -1, with errno. */
static inline ssize_t io_read_at(int fd, uint64_t offset, size_t size, void *into)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)into + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

static inline bool io_write_at(int fd, uint64_t offset, size_t size, const void *from)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)from + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return false;
        done += put > 0 ? (size_t)put : 0;
    }
    return true;
}

/* Whether the path still names the file that was opened. */
static inline bool io_is_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

/* As `mkdir -p`. */
static inline bool io_make_folders(const char *path, mode_t mode)
{
    AUTO(free_pointer) char *above = xformat("%s/", path);
    for (char *slash = above; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(above, F_OK) != 0 && mkdir(above, mode) != 0 && errno != EEXIST)
            return false;
    }
    return true;
}

/* Takes a descriptor away from whatever would close it. */
static inline int io_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Also for AUTO. Leaves -1, since the number may soon be another file's. Keeps errno. */
static inline void io_close(int *fd)
{
    int before = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = before;
}

/* These two are for AUTO. */
static inline void io_close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

static inline void io_close_folder(DIR **entries)
{
    if (*entries)
        closedir(*entries);
}

/* Makes a new file of the text and a line break, and syncs it. */
static inline bool io_create_text(const char *path, const char *text)
{
    AUTO(io_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    AUTO(free_pointer) char *line = xformat("%s\n", text);
    return fd >= 0 && io_write_at(fd, 0, strlen(line), line) && fsync(fd) == 0;
}

/* Makes the names in it last. Some file systems cannot, which is no failure. */
static inline bool io_sync_folder(const char *path)
{
    AUTO(io_close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
}

#include "worker/storage/local/local.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "worker/storage/base/mapped_read.h"
#include "worker/storage/base/retry.h"
#include "worker/storage/local/cold_copy.h"
#include "worker/storage/local/file_system.h"

enum { MOST_TRIES = 6, VERSION_BYTES = 32 };

struct local *local_create(const struct allow *allow, struct lru *descriptors, struct activity *activity,
                           struct mapping_budget *mapped)
{
    struct local *local = NEW(struct local);
    local->allow = allow;
    local->descriptors = descriptors;
    local->activity = activity;
    local->mapped = mapped;
    return local;
}

/* What network file systems give in a bad moment, and what a busy process runs into. */
static bool may_pass(int cause)
{
    return cause == EIO || cause == ESTALE || cause == ETIMEDOUT || cause == EAGAIN || cause == EINTR ||
           cause == ENOTCONN || cause == ECONNRESET || cause == ECONNABORTED || cause == EHOSTDOWN ||
           cause == EMFILE || cause == ENFILE || cause == ENOMEM;
}

static bool try_again(struct local *local, int cause, struct retry *retry)
{
    if (cause == EMFILE || cause == ENFILE)
        lru_drop_idle(local->descriptors);
    return may_pass(cause) && retry_again(retry);
}

static int stat_once(struct local *local, const char *path, struct stat *status)
{
    if (!local->allow->confined)
        return stat(path, status) == 0 ? 0 : errno;
    AUTO(io_close) int fd = allow_open(local->allow, path, O_PATH);
    return fd >= 0 && fstat(fd, status) == 0 ? 0 : errno;
}

int local_stat(struct local *local, const char *path, struct stat *status)
{
    struct retry retry = {.most_tries = MOST_TRIES, .cancelled = &local->activity->cancelled};
    int cause;
    do
        cause = stat_once(local, path, status);
    while (cause && try_again(local, cause, &retry));
    return cause;
}

int local_open(struct local *local, const char *path, int flags, int *fd)
{
    struct retry retry = {.most_tries = MOST_TRIES, .cancelled = &local->activity->cancelled};
    int cause;
    do
        cause = (*fd = allow_open(local->allow, path, flags)) < 0 ? errno : 0;
    while (cause && try_again(local, cause, &retry));
    return cause;
}

feedline_status local_fail(const char *path, int cause, feedline_error *error)
{
    if (cause == ALLOW_REFUSED)
        return allow_refuse(path, error);
    errno = cause;
    return error_set(error, cause == ENOENT || cause == ENOTDIR ? FEEDLINE_NOT_FOUND : FEEDLINE_IO, "%s: %m",
                     path);
}

static void format_version(const struct stat *status, char version[VERSION_BYTES])
{
    snprintf(version, VERSION_BYTES, "%jd.%09ld", (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

/* No program can set an inode's change time back. It is coarse, so files made together may share it. */
static uint64_t stamp_of(const struct stat *status)
{
    uint64_t changed_ns = (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;
    return random_derive(status->st_ino, changed_ns) | 1;
}

struct file_info local_info(const char *path, const struct stat *status, struct arena *arena)
{
    char version[VERSION_BYTES];
    format_version(status, version);
    return (struct file_info){.path = arena_text(arena, path),
                              .size = (uint64_t)status->st_size,
                              .version = arena_text(arena, version),
                              .stamp = stamp_of(status)};
}

static feedline_status compare(const struct file_info *info, const struct stat *status, feedline_error *error)
{
    char version[VERSION_BYTES];
    format_version(status, version);
    if (!S_ISREG(status->st_mode))
        return file_changed(info, "it is no longer a regular file", error);
    if ((uint64_t)status->st_size != info->size)
        return file_changed(info, "its size differs", error);
    if (!text_equal(version, info->version))
        return file_changed(info, "its modification time differs", error);
    return FEEDLINE_OK;
}

feedline_status local_verify(struct local *local, const struct file_info *info, uint64_t *stamp,
                             feedline_error *error)
{
    struct stat status = {0};
    int cause = local_stat(local, info->path, &status);
    *stamp = stamp_of(&status);
    return cause ? local_fail(info->path, cause, error) : compare(info, &status, error);
}

static feedline_status compare_open(const struct file_info *info, int fd, feedline_error *error)
{
    struct stat now;
    return fstat(fd, &now) == 0 ? compare(info, &now, error) : local_fail(info->path, errno, error);
}

struct local_file {
    struct local *local;
    const struct stored_file *file;
};

static feedline_status open_descriptor(struct lru_entry *entry, void *context, feedline_error *error)
{
    struct local *local = ((struct local_file *)context)->local;
    const struct stored_file *file = ((struct local_file *)context)->file;
    /* O_NONBLOCK, in case a pipe has taken the file's place. */
    int fd, cause = local_open(local, file->info.path, O_RDONLY | O_NONBLOCK | O_NOCTTY, &fd);
    if (cause)
        return local_fail(file->info.path, cause, error);
    feedline_status status = compare_open(&file->info, fd, error);
    if (status == FEEDLINE_OK)
        ((struct descriptor *)entry)->fd = fd;
    else
        close(fd);
    return status;
}

static feedline_status take(struct local *local, const struct stored_file *file,
                            struct descriptor **descriptor, feedline_error *error)
{
    return descriptor_take(local->descriptors, file->key, open_descriptor,
                           &(struct local_file){.local = local, .file = file}, descriptor, error);
}

feedline_status local_check(struct local *local, const struct stored_file *file, feedline_error *error)
{
    AUTO(descriptor_give_back) struct descriptor *descriptor = NULL;
    return take(local, file, &descriptor, error);
}

feedline_status local_take_unchanged(struct local *local, const struct stored_file *file,
                                     struct descriptor **descriptor, feedline_error *error)
{
    AUTO(descriptor_give_back) struct descriptor *taken = NULL;
    TRY(take(local, file, &taken, error));
    TRY(compare_open(&file->info, taken->fd, error));
    *descriptor = taken;
    taken = NULL;
    return FEEDLINE_OK;
}

/* Smaller reads gain little by a mapping. Larger ones are of huge records, which need the memory themselves.
 */
enum { LEAST_MAPPED_READ_BYTES = 64 << 10, MOST_MAPPED_READ_BYTES = 4 << 20, PASSES_BEFORE_MAPPING = 4 };

struct mapped_copy {
    void *into;
    const char *from;
    size_t size;
};

static feedline_status copy_mapped(void *context, feedline_error *error)
{
    const struct mapped_copy *copy = context;
    if (copy->into == cold_destination)
        cold_copy(copy->into, copy->from, copy->size);
    else
        memcpy(copy->into, copy->from, copy->size);
    return FEEDLINE_OK;
}

/* On a network's file system, a page fault would be a wait that nothing notices. */
static bool may_be_far(const struct descriptor *descriptor)
{
    struct statfs system;
    return descriptor->always_waits &&
           !(fstatfs(descriptor->fd, &system) == 0 && file_system_is_local(&system));
}

/* Copying from a mapping is nearly twice as fast as read(2), but the first time it is slower. So a file is
 * mapped only once it has been read more often than indexing and one epoch take. No read into a block is
 * indexing. A failure is left for the plain read to explain. */
static bool read_mapped(struct local *local, const struct stored_file *file, struct descriptor *descriptor,
                        uint64_t offset, struct mapped_copy copy)
{
    if (copy.size < LEAST_MAPPED_READ_BYTES || copy.size > MOST_MAPPED_READ_BYTES)
        return false;
    uint64_t size = file->info.size, passes = copy.into == cold_destination ? 1 : PASSES_BEFORE_MAPPING;
    /* A quarter of the budget is left, so that these and full blocks stay within twice the worker's memory.
     */
    if (!descriptor->mapping && (descriptor->large_reads += copy.size) / passes > size &&
        local->mapped->used + size <= local->mapped->most / 4 * 3) {
        descriptor->large_reads = 0; /* so that it asks only once a pass */
        if (!may_be_far(descriptor))
            descriptor_map(descriptor, size, &local->mapped->used);
    }
    const char *mapping = descriptor->mapping;
    if (!mapping)
        return false;
    copy.from = mapping + offset;
    feedline_error ignored;
    return mapped_read(copy_mapped, &copy, file->info.path, &ignored) == FEEDLINE_OK;
}

feedline_status local_read(struct local *local, const struct stored_file *file, uint64_t offset, size_t size,
                           void *into, feedline_error *error)
{
    struct retry retry = {.most_tries = MOST_TRIES, .cancelled = &local->activity->cancelled};
    for (;;) {
        struct descriptor *descriptor;
        TRY(take(local, file, &descriptor, error));
        ssize_t got =
            read_mapped(local, file, descriptor, offset, (struct mapped_copy){.into = into, .size = size})
                ? (ssize_t)size
                : descriptor_read(local->activity, descriptor, offset, size, into);
        int cause = errno;
        if (got < 0)
            lru_forget(&descriptor->entry);
        descriptor_give_back(&descriptor);
        if (got >= 0)
            return (size_t)got == size ? FEEDLINE_OK : file_changed(&file->info, "it is shorter", error);
        if (!try_again(local, cause, &retry))
            return local_fail(file->info.path, cause, error);
    }
}

void local_prefetch(struct local *local, const struct stored_file *file, uint64_t offset, uint64_t size)
{
    AUTO(descriptor_give_back) struct descriptor *descriptor = NULL;
    feedline_error left_to_the_read;
    if (take(local, file, &descriptor, &left_to_the_read) == FEEDLINE_OK)
        posix_fadvise(descriptor->fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

/* GNU make's jobserver: a pipe or a fifo with a byte in it for each token. A token is its byte, since make
 * wants the same one back. */
#include <limits.h>

#include "common/base/log.h"
#include "common/jobserver/protocol.h"
#include "worker/jobserver/channel.h"

struct pipe {
    struct channel channel;
    int reading, writing;
    char *path; /* of a fifo, else NULL */
};

static struct pipe *pipe_of(struct channel *channel)
{
    return CONTAINER_OF(channel, struct pipe, channel);
}

/* The read never blocks, so there is no wait to cancel. */
static feedline_status pipe_acquire(struct channel *channel, int wake, uint64_t due_ms, int *token,
                                    feedline_error *error)
{
    struct pipe *pipe = pipe_of(channel);
    channel_poll(wake, pipe->reading, due_ms);
    unsigned char byte;
    ssize_t got = read(pipe->reading, &byte, 1);
    if (got < 0 && errno == EAGAIN)
        return FEEDLINE_AGAIN;
    if (got <= 0)
        return FAIL(error, FEEDLINE_IO, "cannot read a token: %m");
    *token = byte;
    return FEEDLINE_OK;
}

static void pipe_release(struct channel *channel, int token)
{
    if (write(pipe_of(channel)->writing, &(unsigned char){token}, 1) != 1)
        log_warning("cannot give a token back to the jobserver: %m");
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static feedline_status pipe_check(struct channel *channel, feedline_error *error)
{
    struct pipe *pipe = pipe_of(channel);
    struct stat opened, named;
    if (!pipe->path || fstat(pipe->reading, &opened) != 0)
        return FEEDLINE_OK;
    if (stat(pipe->path, &named) != 0)
        return FAIL(error, FEEDLINE_NOT_FOUND, "the fifo was removed");
    return is_same_file(&opened, &named) ? FEEDLINE_OK
                                         : FAIL(error, FEEDLINE_MISMATCH, "the fifo was replaced");
}

static void pipe_close(struct channel *channel)
{
    struct pipe *pipe = pipe_of(channel);
    close(pipe->reading);
    if (!pipe->path)
        close(pipe->writing);
    free(pipe->path);
    free(pipe);
}

static struct channel *pipe_new(int reading, int writing, const char *path)
{
    static const struct channel_calls calls = {
        .acquire = pipe_acquire,
        .release = pipe_release,
        .close = pipe_close,
        .check = pipe_check,
    };
    struct pipe *pipe = NEW(struct pipe);
    *pipe = (struct pipe){
        .channel = {&calls}, .reading = reading, .writing = writing, .path = path ? xstrdup(path) : NULL};
    return &pipe->channel;
}

feedline_status fifo_channel_open(const char *address, struct channel **channel, feedline_error *error)
{
    struct stat file;
    if (stat(address, &file) == 0 && !S_ISFIFO(file.st_mode))
        return FAIL(error, FEEDLINE_MISMATCH, "%s is not a fifo", address);
    int fifo = open(address, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (fifo < 0)
        return FAIL(error, FEEDLINE_NOT_FOUND, "cannot open %s: %m", address);
    *channel = pipe_new(fifo, fifo, address);
    return FEEDLINE_OK;
}

/* make names its descriptors even to commands for which it closes them, and the numbers may since have been
 * reused. One of the worker's own would be close-on-exec. */
static bool is_inherited_pipe(long descriptor, int wrong_mode, struct stat *file)
{
    return descriptor >= 0 && descriptor <= INT_MAX && fcntl((int)descriptor, F_GETFD) == 0 &&
           (fcntl((int)descriptor, F_GETFL) & O_ACCMODE) != wrong_mode && fstat((int)descriptor, file) == 0 &&
           S_ISFIFO(file->st_mode);
}

/* Setting O_NONBLOCK on the inherited descriptor would set it for every process in the pool. */
static int non_blocking_copy(int reading)
{
    if (fcntl(reading, F_GETFL) & O_NONBLOCK)
        return fcntl(reading, F_DUPFD_CLOEXEC, 0);
    AUTO(free_pointer) char *path = xformat("/proc/self/fd/%d", reading);
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* The pool of `feedline jobserver` is better joined by its socket, which outlives a kill. */
static bool open_hosted_socket(int reading, struct channel **channel)
{
    const char *spec = getenv(JOBSERVER_VARIABLE);
    AUTO(free_pointer) char *prefix = jsem_hosted_spec_prefix(reading);
    feedline_error unused;
    return spec && text_after(spec, prefix) &&
           socket_channel_open(spec + strlen(JSEM_SPEC_PREFIX), channel, &unused) == FEEDLINE_OK;
}

feedline_status pipe_channel_open(const char *address, struct channel **channel, feedline_error *error)
{
    char *rest;
    long reading = strtol(address, &rest, 10);
    long writing = *rest == ',' ? strtol(rest + 1, &rest, 10) : -1;
    struct stat read_end, write_end;
    if (*rest || !is_inherited_pipe(reading, O_WRONLY, &read_end) ||
        !is_inherited_pipe(writing, O_RDONLY, &write_end) || !is_same_file(&read_end, &write_end))
        return FAIL(error, FEEDLINE_NOT_FOUND,
                    "make did not pass its pipe (%s) to this process\n"
                    "  begin the recipe's line with +",
                    address);
    if (open_hosted_socket((int)reading, channel))
        return FEEDLINE_OK;
    int copy = non_blocking_copy((int)reading);
    if (copy < 0)
        return FAIL(error, FEEDLINE_IO, "cannot open make's pipe: %m");
    *channel = pipe_new(copy, fcntl((int)writing, F_DUPFD_CLOEXEC, 0), NULL);
    return FEEDLINE_OK;
}

#include "client/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "client/cli/interrupt.h"

void output_format(struct stdout_buffer *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO(free_pointer) char *text = xformat_list(format, arguments);
    va_end(arguments);
    output_text(output, text);
}

/* Where the line ends that the first `written` bytes reach into. */
static size_t end_of_begun_line(const struct stdout_buffer *output, size_t written)
{
    if (!written)
        return 0;
    const char *text = output->pending.items;
    const char *end = memchr(text + written - 1, '\n', output->pending.count - written + 1);
    return end ? (size_t)(end + 1 - text) : output->pending.count;
}

feedline_status output_flush(struct stdout_buffer *output, feedline_error *error)
{
    if (output->failed)
        return FEEDLINE_CANCELLED;
    output->failed = true;
    size_t written = 0;
    for (size_t goal = output->pending.count; written < goal;) {
        ssize_t size = write(STDOUT_FILENO, output->pending.items + written, goal - written);
        if (size >= 0) {
            written += (size_t)size;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        } else if (errno == EPIPE) {
            output->closed = true;
            break;
        } else if (errno != EINTR) {
            return FAIL(error, FEEDLINE_IO, "cannot write to stdout: %m");
        }
        if (interrupt_requested())
            goal = interrupt_overdue() ? written : end_of_begun_line(output, written);
    }
    if (written < output->pending.count)
        return FEEDLINE_CANCELLED;
    output->failed = false;
    output->pending.count = 0;
    return FEEDLINE_OK;
}

/* Lines on their way to stdout. Unlike stdio, it knows what got out, and an interrupt ends its waits. */
#pragma once

#include "common/base/memory.h"

struct stdout_buffer {
    VEC(char) pending;
    bool failed; /* a flush did, and no later one writes anything */
    bool closed; /* because nobody reads stdout any more */
};

static inline void output_bytes(struct stdout_buffer *output, const char *bytes, size_t size)
{
    VEC_APPEND(&output->pending, bytes, size);
}

static inline void output_text(struct stdout_buffer *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

static inline void output_char(struct stdout_buffer *output, char character)
{
    VEC_PUSH(&output->pending, character);
}

PRINTF(2, 3) void output_format(struct stdout_buffer *output, const char *format, ...);

/* Writes all that is pending. FEEDLINE_CANCELLED if stdout is closed, or if an
 * interrupt came while it was full; a line that was begun is then still finished, if it can be in time. */
MUST_USE feedline_status output_flush(struct stdout_buffer *output, feedline_error *error);

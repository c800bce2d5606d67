/* Large, counted buffers that are used again rather than given back to the kernel: a fresh page costs
 * more than filling it. Any thread may call. */
#pragma once

#include <stdatomic.h>

#include "common/base/error.h"

#define BUFFER_ALIGNMENT 64
/* How long a busy program keeps an idle buffer. The number in use swings from one second to the next, and
 * a new one costs ten times as much as filling it. */
#define BUFFER_SPARE_MS 30000

struct buffer {
    uint8_t *data; /* aligned, and not zeroed */
    size_t capacity;
    int fd;    /* the memory file that `data` maps from its start, or -1 */
    bool huge; /* its file has whatever huge pages the kernel would give */
    atomic_uint references;
    atomic_bool abandoned;
    struct buffer *prev, *next;
    uint64_t idle_since_ms;
};

/* At least `size` bytes. With `shareable`, a large buffer is a memory file, so long as that leaves the
 * process enough descriptors. Running out of memory is an error. */
MUST_USE feedline_status buffer_acquire(size_t size, bool shareable, struct buffer **buffer,
                                        feedline_error *error);
/* A shareable buffer that takes memory only where it is written, and is never used again. */
MUST_USE feedline_status buffer_acquire_sparse(size_t size, struct buffer **buffer, feedline_error *error);
struct buffer *buffer_retain(struct buffer *buffer);
void buffer_release(struct buffer *buffer); /* NULL is fine */

/* Releases a buffer that another process may still map, so that it is never written again. */
void buffer_abandon(struct buffer *buffer);

/* The most that idle buffers may hold: at first, 256 MiB. */
void buffer_set_idle_limit(uint64_t bytes);

/* Each loader adds its own. Idle buffers that are not files give way to new ones rather than take the process
 * far past the sum. */
void buffer_add_budget(uint64_t bytes);
void buffer_remove_budget(uint64_t bytes);

/* Frees the buffers that have been idle for this long. Returns whether any are left. */
bool buffer_trim(uint64_t idle_ms);

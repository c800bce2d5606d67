/* The cache's folder, and keeping it within its size. The workers that share it keep a running total in a
 * file, with a count of evictions; whoever takes that past the limit removes the entries that were used
 * longest ago. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/error.h"

struct cache_space {
    char *folder;         /* NULL if the environment names no home */
    char *entries;        /* in it */
    char *unfinished;     /* likewise; the writer of each holds a lock on it */
    uint64_t chosen_size; /* or 0 */

    pthread_mutex_t mutex;
    uint64_t evictions_seen;
    _Atomic uint64_t limit; /* 0 until the folder has been prepared */
};

void cache_space_init(struct cache_space *space, const char *folder, uint64_t size);
void cache_space_free(struct cache_space *space);

/* Makes the folders if need be, and tells the limit. Returns 0 or an errno. */
int cache_space_prepare(struct cache_space *space, uint64_t *limit);

uint64_t cache_space_added(struct cache_space *space); /* as `cache_bytes_added` */

struct cache_growth {
    int fd; /* of an unfinished entry */
    uint64_t from, to;
    bool may_overflow; /* the limit, if unfinished entries alone fill it */
    bool evicted;      /* set if any worker has removed something since the last growth */
};

/* Makes room, and allocates it to the file: a survey then counts it, and writing it costs a quarter less.
 * Returns 0 or an errno, which is EAGAIN if unfinished entries fill the cache. */
MUST_USE int cache_space_grow(struct cache_space *space, struct cache_growth *growth);

/* Says that an entry counts as in use until `for_ms` from now. Without a path, it is `fd` itself. */
void cache_space_touch(int fd, const char *path, uint64_t for_ms);

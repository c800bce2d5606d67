/* The cache's folder, and keeping it within its size. The workers that share it keep a running total in a
 * file; whoever takes that past the limit removes the entries that were used longest ago. */
#pragma once

#include <pthread.h>

#include "common/error.h"

struct cache_space {
    char *folder;         /* NULL if the environment names no home */
    char *entries;        /* in it */
    char *drafts;         /* likewise; the writer of each holds a lock on it */
    uint64_t chosen_size; /* or 0 */

    pthread_mutex_t mutex;
    uint64_t limit; /* 0 until the folder has been prepared */
};

void cache_space_init(struct cache_space *space, const char *folder, uint64_t size);
void cache_space_free(struct cache_space *space);

/* Makes the folders if need be, and tells the limit. Returns 0 or an errno. */
int cache_space_prepare(struct cache_space *space, uint64_t *limit);

/* Makes room for bytes that are about to be written. Returns whether that removed anything. */
bool cache_space_charge(struct cache_space *space, uint64_t bytes);

/* Says that the entry was just used. */
void cache_space_touch(int fd);

/* Holds entries of an lru that only memory has, and that are costly to make again, so that nothing but newer
 * ones can push them out. Any thread may call. */
#pragma once

#include "worker/storage/base/lru.h"

/* Set the mutex, and zero the rest. */
struct kept {
    pthread_mutex_t mutex;
    struct kept_entry *entries; /* oldest first */
    uint64_t bytes;
};

/* Takes the caller's use of the entry. The oldest are forgotten until it fits in the room, or is alone. */
void kept_add(struct kept *kept, struct lru_entry *entry, uint64_t bytes, uint64_t room);
void kept_clear(struct kept *kept);

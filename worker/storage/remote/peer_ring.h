/* The workers among which a job's downloads are divided, when several need the same ones. Each chunk of a
 * file has one holder, who fetches what the others ask for. They all work out the same holder, and a worker
 * that comes or goes changes few. Any thread may call. */
#pragma once

#include <pthread.h>

#include "schema/control.h"
#include "worker/storage/remote/peers.h"

/* Set the mutex, and zero the rest. */
struct peer_ring {
    atomic_bool is_wanted; /* the owner's to set */
    pthread_mutex_t mutex;
    VEC(struct ring_member) members;
    bool has_one_cache;
};

void peer_ring_set(struct peer_ring *ring, struct cache_peers *known, const struct job_peers *peers,
                   const char *own_address);
void peer_ring_free(struct peer_ring *ring);

/* Workers with one cache need not divide anything, so long as that keeps what they make of their downloads.
 */
bool peer_ring_is_useful(struct peer_ring *ring, bool cache_has_room);
/* NULL for this worker. */
struct cache_peer *peer_ring_holder(struct peer_ring *ring, storage_key chunk);

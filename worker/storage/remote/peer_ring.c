#include "worker/storage/remote/peer_ring.h"

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/base/thread.h"

struct ring_member {
    uint64_t hash; /* of its address */
    struct cache_peer *peer;
};

void peer_ring_set(struct peer_ring *ring, struct cache_peers *known, const struct job_peers *peers,
                   const char *own_address)
{
    LOCK(&ring->mutex);
    ring->has_one_cache = peers->have_one_cache;
    ring->members.count = 0;
    VEC_EACH (address, &peers->addresses) {
        struct cache_peer *peer =
            text_equal(*address, own_address) ? NULL : peers_find(known, *address, NULL);
        VEC_PUSH(&ring->members,
                 (struct ring_member){.hash = XXH3_64bits(*address, strlen(*address)), .peer = peer});
    }
}

void peer_ring_free(struct peer_ring *ring)
{
    VEC_FREE(&ring->members);
    pthread_mutex_destroy(&ring->mutex);
}

bool peer_ring_is_useful(struct peer_ring *ring, bool cache_has_room)
{
    LOCK(&ring->mutex);
    return ring->is_wanted && ring->members.count > 1 && !(ring->has_one_cache && cache_has_room);
}

/* Rendezvous hashing. */
struct cache_peer *peer_ring_holder(struct peer_ring *ring, storage_key chunk)
{
    LOCK(&ring->mutex);
    struct cache_peer *holder = NULL;
    uint64_t highest = 0;
    VEC_EACH (member, &ring->members) {
        uint64_t score = random_derive(member->hash, chunk.low64);
        holder = score >= highest ? member->peer : holder;
        highest = MAX(score, highest);
    }
    return holder;
}

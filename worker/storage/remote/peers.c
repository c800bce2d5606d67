#include "worker/storage/remote/peers.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/thread.h"
#include "worker/storage/base/retry.h"

enum { FIRST_SHUN_MS = 30000, LONGEST_SHUN_MS = 3600000, MOST_ASKS = 8 };

struct cache_peer {
    struct cache_peers *peers;
    char *address;
    _Atomic uint64_t shunned_until_ms; /* so that a frozen one costs one timeout, not one a record */
    _Atomic uint64_t shun_ms; /* doubles, since a firewall may keep all of the workers apart for good */
};

struct cache_peers {
    peer_ask *ask;
    void *context;
    const atomic_bool *cancelled;
    pthread_mutex_t mutex;
    VEC(struct cache_peer *) known;
};

struct cache_peers *peers_create(peer_ask *ask, void *context, const atomic_bool *cancelled)
{
    struct cache_peers *peers = NEW(struct cache_peers);
    *peers = (struct cache_peers){
        .ask = ask, .context = context, .cancelled = cancelled, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return peers;
}

void peers_destroy(struct cache_peers *peers)
{
    VEC_EACH (peer, &peers->known) {
        free((*peer)->address);
        free(*peer);
    }
    VEC_FREE(&peers->known);
    free(peers);
}

struct cache_peer *peers_find(struct cache_peers *peers, const char *address, struct cache_peer *guess)
{
    if (text_is_empty(address) || !peers->ask)
        return NULL;
    if (guess && text_equal(guess->address, address))
        return guess;
    LOCK(&peers->mutex);
    VEC_EACH (peer, &peers->known)
        if (text_equal((*peer)->address, address))
            return *peer;
    struct cache_peer *peer = NEW(struct cache_peer);
    peer->peers = peers;
    peer->address = xstrdup(address);
    VEC_PUSH(&peers->known, peer);
    return peer;
}

static void shun(struct cache_peer *peer, const char *why)
{
    if (clock_ms() < peer->shunned_until_ms)
        return;
    log_debug("not reading from the cache of %s for a while: %s", peer->address, why);
    peer->shun_ms = MIN(MAX(2 * peer->shun_ms, FIRST_SHUN_MS), LONGEST_SHUN_MS);
    peer->shunned_until_ms = clock_ms() + peer->shun_ms;
}

bool peer_read(_Atomic(struct cache_peer *) const *holder, storage_key key,
               struct read_cached_request request, struct arena *arena, struct read_cached_reply *reply)
{
    struct cache_peer *peer = *holder;
    if (!peer || clock_ms() < peer->shunned_until_ms)
        return false;
    struct key_text text = key_format(key);
    request.key = text.digits;
    request.size = MIN(request.size, PEER_LARGEST_REPLY);

    const struct cache_peers *peers = peer->peers;
    feedline_error error = {.message = "it is slow to fetch"};
    feedline_status status;
    struct retry retry = {.most_tries = MOST_ASKS, .cancelled = peers->cancelled};
    do {
        *reply = (struct read_cached_reply){0};
        status = peers->ask(peers->context, peer->address, &request, arena, reply, &error);
    } while (status == FEEDLINE_OK && reply->coming && retry_again(&retry) && *holder);

    if (!*holder)
        return false;
    if (status == FEEDLINE_OK ? reply->coming : status != FEEDLINE_NOT_FOUND) {
        shun(peer, error.message);
        return false;
    }
    peer->shun_ms = 0;
    return status == FEEDLINE_OK && request.offset <= reply->total_size &&
           reply->data.size == MIN(request.size, reply->total_size - request.offset);
}

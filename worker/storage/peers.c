#include "worker/storage/peers.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/text.h"
#include "common/thread.h"
#include "worker/storage/cache.h"
#include "worker/storage/chunks.h"
#include "worker/storage/pieces.h"
#include "worker/storage/retry.h"
#include "worker/storage/url.h"

enum { LARGEST_REPLY = 4 * MIB, SHUN_MS = 30000, KEY_DIGITS = 32, MOST_ASKS = 8 };

struct peer {
    struct peers *peers;
    char *address;
    _Atomic uint64_t shunned_until_ms; /* so that a frozen one costs one timeout, not one a record */
};

struct peers {
    struct storage_options options; /* only `ask_peer` and `context` */
    const atomic_bool *cancelled;
    pthread_mutex_t mutex;
    VEC(struct peer *) known;
};

struct peers *peers_create(const struct storage_options *options, const atomic_bool *cancelled)
{
    struct peers *peers = NEW(struct peers);
    peers->options = (struct storage_options){.ask_peer = options->ask_peer, .context = options->context};
    peers->cancelled = cancelled;
    pthread_mutex_init(&peers->mutex, NULL);
    return peers;
}

void peers_destroy(struct peers *peers)
{
    VEC_EACH (peer, &peers->known) {
        free((*peer)->address);
        free(*peer);
    }
    VEC_FREE(&peers->known);
    free(peers);
}

struct peer *peers_find(struct peers *peers, const char *address, struct peer *guess)
{
    if (text_is_empty(address) || !peers->options.ask_peer)
        return NULL;
    if (guess && text_equal(guess->address, address))
        return guess;
    LOCK(&peers->mutex);
    VEC_EACH (peer, &peers->known)
        if (text_equal((*peer)->address, address))
            return *peer;
    struct peer *peer = NEW(struct peer);
    peer->peers = peers;
    peer->address = xstrdup(address);
    VEC_PUSH(&peers->known, peer);
    return peer;
}

bool peer_read(_Atomic(struct peer *) const *holder, storage_key key, struct read_cached_request request,
               struct arena *arena, struct read_cached_reply *reply)
{
    struct peer *peer = *holder;
    if (!peer || clock_ms() < peer->shunned_until_ms)
        return false;
    char text[KEY_DIGITS + 1];
    snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, key.high64, key.low64);
    request.key = text;
    request.size = MIN(request.size, LARGEST_REPLY);

    const struct storage_options *options = &peer->peers->options;
    feedline_error error = {.message = "it is slow to fetch"};
    feedline_status status;
    struct retry retry = {MOST_ASKS, peer->peers->cancelled};
    do {
        *reply = (struct read_cached_reply){0};
        status = options->ask_peer(options->context, peer->address, &request, arena, reply, &error);
    } while (status == FEEDLINE_OK && reply->coming && retry_again(&retry) && *holder);

    if (!*holder)
        return false;
    if (status == FEEDLINE_OK ? reply->coming : status != FEEDLINE_NOT_FOUND) {
        log_debug("not reading from the cache of %s for a while: %s", peer->address, error.message);
        peer->shunned_until_ms = clock_ms() + SHUN_MS;
        return false;
    }
    return status == FEEDLINE_OK && request.offset <= reply->total_size &&
           reply->data.size == MIN(request.size, reply->total_size - request.offset);
}

static bool parse_key(const char *text, storage_key *key)
{
    if (!text || strlen(text) != KEY_DIGITS || strspn(text, "0123456789abcdef") != KEY_DIGITS)
        return false;
    char high[KEY_DIGITS / 2 + 1] = {0};
    key->high64 = strtoull(memcpy(high, text, KEY_DIGITS / 2), NULL, 16);
    key->low64 = strtoull(text + KEY_DIGITS / 2, NULL, 16);
    return true;
}

/* Whether a chunk that is not in the cache is worth asking for again. */
static bool start_fetching(struct storage *storage, storage_key key,
                           const struct read_cached_request *request)
{
    const struct file_info *info = &request->file;
    if (text_is_empty(info->path) || !url_is_remote(info->path) || request->chunk > info->size / CHUNK_BYTES)
        return false;
    AUTO(file_cleanup) feedline_file *file = NULL;
    feedline_error refusal;
    if (file_open(storage, info, &file, &refusal) != FEEDLINE_OK ||
        request->chunk * CHUNK_BYTES == info->size || !XXH128_isEqual(key, chunk_key(file, request->chunk)))
        return false;
    pieces_fetch_for_peer(file, request->chunk);
    return true;
}

feedline_status storage_read_cached(struct storage *storage, const struct read_cached_request *request,
                                    struct arena *arena, struct read_cached_reply *reply,
                                    feedline_error *error)
{
    storage_key key;
    if (!parse_key(request->key, &key))
        return FAIL(error, FEEDLINE_INVALID, "a cache key has %d hexadecimal digits", KEY_DIGITS);
    uint64_t total;
    AUTO(free_pointer) char *origin = NULL;
    AUTO(io_close) int fd = cache_open(storage->cache, key, &total, &origin);
    *reply = (struct read_cached_reply){.coming = fd < 0 && start_fetching(storage, key, request)};
    if (reply->coming)
        return FEEDLINE_OK;
    if (fd < 0)
        return FAIL(error, FEEDLINE_NOT_FOUND, "%s is not in this worker's cache", request->key);
    /* The cache may be shared with a worker that is allowed more. */
    if (allow_check(&storage->allow, origin, error) != FEEDLINE_OK)
        return allow_refuse(request->key, error);

    size_t size = MIN(MIN(request->size, LARGEST_REPLY), total - MIN(request->offset, total));
    void *data = arena_alloc(arena, size);
    if (io_read_at(fd, request->offset, size, data) != (ssize_t)size)
        return FAIL(error, FEEDLINE_IO, "cannot read %s from this worker's cache", request->key);
    *reply = (struct read_cached_reply){total, {data, size}};
    return FEEDLINE_OK;
}

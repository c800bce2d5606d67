#include "worker/service/cache_sharing.h"

#include <uthash.h>
#include <utlist.h>

#include "common/base/thread.h"
#include "worker/storage/base/io_threads.h"
#include "worker/storage/read_cached.h"

enum { PEER_SILENCE_MS = 3000 };

struct peer_channel {
    char *address;
    struct rpc_channel *channel;
    UT_hash_handle hh;
};

struct cache_sharing {
    const struct worker_context *worker;
    struct rpc_server *const *server;
    struct io_threads *reading;
    pthread_mutex_t lock; /* over the rest */
    struct cache_read *waiting;
    struct peer_channel *known;
    bool cancelled;
};

struct cache_read {
    struct cache_sharing *sharing;
    struct rpc_ticket ticket;
    struct read_cached_request request;
    struct read_cached_reply reply;
    feedline_error error;
    struct arena arena;
    struct cache_read *prev, *next;
};

static io_threads_run read_cache;

struct cache_sharing *cache_sharing_start(const struct worker_context *worker,
                                          struct rpc_server *const *server)
{
    struct cache_sharing *sharing = NEW(struct cache_sharing);
    sharing->worker = worker;
    sharing->server = server;
    sharing->reading = io_threads_create(read_cache, sharing);
    pthread_mutex_init(&sharing->lock, NULL);
    return sharing;
}

static void send_answer(void *context)
{
    struct cache_read *read = context;
    struct rpc_server *server = *read->sharing->server;
    if (server && read->error.status == FEEDLINE_OK)
        rpc_reply(server, read->ticket, &read->reply);
    else if (server)
        rpc_reply_error(server, read->ticket, &read->error);
    arena_free(&read->arena);
    free(read);
}

static struct cache_read *take_oldest(struct cache_sharing *sharing)
{
    LOCK(&sharing->lock);
    struct cache_read *read = sharing->waiting;
    DL_DELETE(sharing->waiting, read);
    return read;
}

static void read_cache(void *sharing)
{
    struct cache_read *read = take_oldest(sharing);
    read->error.status = storage_read_cached(read->sharing->worker->storage, &read->request, &read->arena,
                                             &read->reply, &read->error);
    loop_post(read->sharing->worker->loop, send_answer, read);
}

void cache_sharing_serve(struct cache_sharing *sharing, struct rpc_ticket ticket,
                         const struct read_cached_request *request)
{
    struct cache_read *read = NEW(struct cache_read);
    read->sharing = sharing;
    read->ticket = ticket;
    message_copy(&read_cached_request_type, request, &read->arena, &read->request);
    LOCK(&sharing->lock);
    DL_APPEND(sharing->waiting, read);
    io_threads_wake(sharing->reading);
}

static feedline_status channel_to(struct cache_sharing *sharing, const char *address,
                                  struct rpc_channel **channel, feedline_error *error)
{
    LOCK(&sharing->lock);
    if (sharing->cancelled)
        return FAIL(error, FEEDLINE_CANCELLED, "the worker is stopping");
    struct peer_channel *peer;
    HASH_FIND_STR(sharing->known, address, peer);
    if (peer) {
        *channel = peer->channel;
        return FEEDLINE_OK;
    }
    struct rpc_channel_options options = {.address = address,
                                          .access = sharing->worker->access,
                                          .role = "worker",
                                          .silence_ms = PEER_SILENCE_MS};
    TRY(rpc_channel_open(sharing->worker->loop, &options, channel, error));
    peer = NEW(struct peer_channel);
    *peer = (struct peer_channel){.address = xstrdup(address), .channel = *channel};
    HASH_ADD_KEYPTR(hh, sharing->known, peer->address, strlen(address), peer);
    return FEEDLINE_OK;
}

feedline_status cache_sharing_ask(void *sharing, const char *address,
                                  const struct read_cached_request *request, struct arena *arena,
                                  struct read_cached_reply *reply, feedline_error *error)
{
    struct rpc_channel *channel;
    TRY(channel_to(sharing, address, &channel, error));
    return rpc_call_and_wait(channel, CALL_READ_CACHED, request, arena, reply, error);
}

void cache_sharing_cancel(struct cache_sharing *sharing)
{
    LOCK(&sharing->lock);
    sharing->cancelled = true;
    for (const struct peer_channel *peer = sharing->known; peer; peer = peer->hh.next)
        rpc_channel_cancel(peer->channel);
}

void cache_sharing_close(struct cache_sharing *sharing)
{
    LOCK(&sharing->lock);
    struct peer_channel *peer = sharing->known;
    HASH_CLEAR(hh, sharing->known);
    while (peer) {
        struct peer_channel *following = peer->hh.next;
        rpc_channel_close(peer->channel);
        free(peer->address);
        free(peer);
        peer = following;
    }
}

void cache_sharing_stop(struct cache_sharing *sharing)
{
    io_threads_destroy(sharing->reading);
    pthread_mutex_destroy(&sharing->lock);
    free(sharing);
}

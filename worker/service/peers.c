/* Sharing cached indexes and content with other workers. Reading the cache has a thread of its own: on the
 * compute threads, two workers could each wait for the other. */
#include "worker/service/service.h"

enum { PEER_SILENCE_MS = 3000 };

struct peer {
    char *address;
    struct rpc_channel *channel;
    UT_hash_handle hh;
};

struct peers {
    feedline_worker *worker;
    struct loop *reading;
    pthread_mutex_t lock; /* over the rest */
    struct peer *known;
    bool cancelled;
};

struct cache_read {
    feedline_worker *worker;
    struct rpc_ticket ticket;
    struct read_cached_request request;
    struct read_cached_reply reply;
    feedline_error error;
    struct arena arena;
};

struct peers *peers_start(feedline_worker *worker)
{
    struct peers *peers = NEW(struct peers);
    peers->worker = worker;
    peers->reading = loop_start("cache", NULL, NULL);
    pthread_mutex_init(&peers->lock, NULL);
    return peers;
}

static void send_answer(void *context)
{
    struct cache_read *read = context;
    struct rpc_server *server = read->worker->server;
    if (server && read->error.status == FEEDLINE_OK)
        rpc_reply(server, read->ticket, &read->reply);
    else if (server)
        rpc_reply_error(server, read->ticket, &read->error);
    arena_free(&read->arena);
    free(read);
}

static void read_cache(void *context)
{
    struct cache_read *read = context;
    read->error.status =
        storage_read_cached(read->worker->storage, &read->request, &read->arena, &read->reply, &read->error);
    loop_post(read->worker->loop, send_answer, read);
}

void peers_serve(struct peers *peers, struct rpc_ticket ticket, const struct read_cached_request *request)
{
    struct cache_read *read = NEW(struct cache_read);
    read->worker = peers->worker;
    read->ticket = ticket;
    message_copy(&read_cached_request_type, request, &read->arena, &read->request);
    loop_post(peers->reading, read_cache, read);
}

static feedline_status channel_to(struct peers *peers, const char *address, struct rpc_channel **channel,
                                  feedline_error *error)
{
    LOCK(&peers->lock);
    if (peers->cancelled)
        return FAIL(error, FEEDLINE_CANCELLED, "the worker is stopping");
    struct peer *peer;
    HASH_FIND_STR(peers->known, address, peer);
    if (peer) {
        *channel = peer->channel;
        return FEEDLINE_OK;
    }
    struct rpc_channel_options options = {address, peers->worker->access, "worker", PEER_SILENCE_MS};
    TRY(rpc_channel_open(peers->worker->loop, &options, channel, error));
    peer = NEW(struct peer);
    *peer = (struct peer){xstrdup(address), *channel};
    HASH_ADD_KEYPTR(hh, peers->known, peer->address, strlen(address), peer);
    return FEEDLINE_OK;
}

feedline_status peers_ask(void *worker, const char *address, const struct read_cached_request *request,
                          struct arena *arena, struct read_cached_reply *reply, feedline_error *error)
{
    struct rpc_channel *channel;
    TRY(channel_to(((feedline_worker *)worker)->peers, address, &channel, error));
    return rpc_call_and_wait(channel, CALL_READ_CACHED, request, arena, reply, error);
}

void peers_cancel(struct peers *peers)
{
    LOCK(&peers->lock);
    peers->cancelled = true;
    for (const struct peer *peer = peers->known; peer; peer = peer->hh.next)
        rpc_channel_cancel(peer->channel);
}

void peers_close(struct peers *peers)
{
    LOCK(&peers->lock);
    struct peer *peer = peers->known;
    HASH_CLEAR(hh, peers->known);
    while (peer) {
        struct peer *following = peer->hh.next;
        rpc_channel_close(peer->channel);
        free(peer->address);
        free(peer);
        peer = following;
    }
}

void peers_stop(struct peers *peers)
{
    loop_stop(peers->reading);
    pthread_mutex_destroy(&peers->lock);
    free(peers);
}

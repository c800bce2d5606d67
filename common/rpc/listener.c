#include "common/rpc/listener.h"

#define RETRY_MS 20

struct listener {
    struct loop *loop;
    nng_stream_listener *socket; /* NULL once closed */
    nng_aio *aio;
    bool is_accepting;
    struct loop_timer retry;
    listener_event *on_accept;
    void *owner;
};

static void accept_next(void *context)
{
    struct listener *listener = context;
    listener->is_accepting = true;
    nng_stream_listener_accept(listener->socket, listener->aio);
}

static nng_stream *take_connection(struct listener *listener)
{
    listener->is_accepting = false;
    return nng_aio_result(listener->aio) == 0 ? nng_aio_get_output(listener->aio, 0) : NULL;
}

static void report_accept(void *context)
{
    struct listener *listener = context;
    if (!listener->socket)
        return;
    nng_stream *connection = take_connection(listener);
    if (connection)
        accept_next(listener);
    else
        loop_set_timer(listener->loop, &listener->retry, clock_ms() + RETRY_MS);
    listener->on_accept(listener->owner, connection);
}

static void end_accept(void *context)
{
    struct listener *listener = context;
    loop_post(listener->loop, report_accept, listener);
}

static int bind_socket(nng_stream_listener *socket, const struct rpc_access *access, int *port)
{
    int failure = nng_stream_listener_set_bool(socket, NNG_OPT_TCP_NODELAY, true);
    /* A server never cuts off a quiet client, so only the kernel can find those whose machine is gone. */
    if (!failure)
        failure = nng_stream_listener_set_bool(socket, NNG_OPT_TCP_KEEPALIVE, true);
    if (!failure && access_uses_tls(access)) {
        nng_tls_config *config;
        failure = access_configure_tls(access, NULL, &config);
        if (failure)
            return failure;
        failure = nng_stream_listener_set_ptr(socket, NNG_OPT_TLS_CONFIG, config);
        nng_tls_config_free(config);
    }
    if (!failure)
        failure = nng_stream_listener_listen(socket);
    return failure ? failure : nng_stream_listener_get_int(socket, NNG_OPT_TCP_BOUND_PORT, port);
}

feedline_status listener_open(struct loop *loop, struct address *address, const struct rpc_access *access,
                              struct listener **listener, feedline_error *error)
{
    TRY(stream_prepare(error));
    AUTO(free_pointer) char *place = address_format(address);
    AUTO(free_pointer) char *url = xformat("%stcp://%s", access_uses_tls(access) ? "tls+" : "", place);
    nng_stream_listener *socket = NULL;
    int port = 0;
    int failure = nng_stream_listener_alloc(&socket, url);
    if (!failure)
        failure = bind_socket(socket, access, &port);
    if (failure) {
        nng_stream_listener_free(socket);
        return FAIL(error, FEEDLINE_FAILED, "%s",
                    failure == NNG_EADDRINVAL ? "this machine has no such address"
                                              : stream_describe(failure));
    }
    address->port = (uint16_t)port;
    struct listener *opened = NEW(struct listener);
    *opened =
        (struct listener){loop, socket, stream_new_aio(end_accept, opened), .retry = {accept_next, opened}};
    *listener = opened;
    return FEEDLINE_OK;
}

void listener_start(struct listener *listener, listener_event *on_accept, void *owner)
{
    listener->on_accept = on_accept;
    listener->owner = owner;
    accept_next(listener);
}

void listener_close(struct listener *listener)
{
    loop_set_timer(listener->loop, &listener->retry, NEVER_MS);
    nng_stream_listener_close(listener->socket);
    nng_aio_wait(listener->aio);
    if (listener->is_accepting)
        nng_stream_free(take_connection(listener));
    nng_aio_free(listener->aio);
    nng_stream_listener_free(listener->socket);
    listener->socket = NULL;
    loop_post(listener->loop, free, listener); /* after a report that is still queued */
}

#include "dispatcher/http/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <openssl/ssl.h>

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/text.h"
#include "common/base/thread.h"

enum { IDLE_SECONDS = 10, PAUSE_MICROSECONDS = 50000 };

struct http_server {
    struct event_base *events;
    struct evhttp *http;
    struct evconnlistener *listener;
    SSL_CTX *tls;
    pthread_t thread;
};

/* ---- Limits that libevent 2.1 lacks ---- */

/* A connection has two events: its socket's and its timeout. */
static bool is_full(struct event_base *events, int new_connections)
{
    return event_base_get_num_events(events, EVENT_BASE_COUNT_ADDED) / 2 + new_connections >=
           LIMIT_HTTP_CONNECTIONS;
}

static void resume_accepting(evutil_socket_t unused, short what, void *listener);

/* While there are too many connections, or no descriptor is left. Callers wait in the kernel's queue. */
static void pause_accepting(struct evconnlistener *listener, void *unused)
{
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                    &(struct timeval){.tv_usec = PAUSE_MICROSECONDS});
}

static void resume_accepting(evutil_socket_t unused, short what, void *listener)
{
    if (is_full(evconnlistener_get_base(listener), 0))
        pause_accepting(listener, NULL);
    else
        evconnlistener_enable(listener);
}

/* It would hold whatever a caller sends as a chunk's size, or while the reply is on its way. */
static void limit_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *connection)
{
    if (evbuffer_get_length(input) > 2 * LIMIT_HTTP_REQUEST_BYTES)
        bufferevent_trigger_event(connection, BEV_EVENT_READING | BEV_EVENT_ERROR, BEV_TRIG_DEFER_CALLBACKS);
}

/* ---- Connections ---- */

static struct bufferevent *accept_tls(struct event_base *events, SSL_CTX *tls)
{
    SSL *ssl = SSL_new(tls);
    if (!ssl)
        return NULL;
    SSL_set_min_proto_version(ssl, TLS1_2_VERSION); /* for load balancers' probes, and older scrapers */
    return bufferevent_openssl_socket_new(events, -1, ssl, BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static struct bufferevent *accept_connection(struct event_base *events, void *context)
{
    const struct http_server *server = context;
    if (is_full(events, 1))
        pause_accepting(server->listener, NULL);
    struct bufferevent *connection =
        server->tls ? accept_tls(events, server->tls) : bufferevent_socket_new(events, -1, 0);
    if (!connection)
        abort(); /* out of memory; given NULL, libevent would go on without TLS */
    evbuffer_add_cb(bufferevent_get_input(connection), limit_input, connection);
    return connection;
}

/* Without TLS's last message, a caller that reads to the end would take the reply to be cut short. */
static void end_tls(struct evhttp_request *request, void *unused)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(request);
    SSL *ssl = bufferevent_openssl_get_ssl(evhttp_connection_get_bufferevent(connection));
    if (ssl)
        SSL_shutdown(ssl);
}

void http_server_reply(struct evhttp_request *request, int code, const char *body)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    AUTO(free_pointer) char *length = xformat("%zu", strlen(body));
    evhttp_add_header(headers, "Content-Length", length);
    evhttp_add_header(headers, "Connection", "close");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, strlen(body));
    evhttp_request_set_on_complete_cb(request, end_tls, NULL);
    evhttp_send_reply(request, code, NULL, NULL);
}

/* ---- Starting and stopping ---- */

static feedline_status listen_at(struct http_server *server, struct address *address, feedline_error *error)
{
    AUTO(free_pointer) char *port = xformat("%u", address->port);
    struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
    int failure = getaddrinfo(address->host, port, &wanted, &found);
    if (failure)
        return FAIL(error, FEEDLINE_FAILED, "%s", gai_strerror(failure));
    server->listener = evconnlistener_new_bind(
        server->events, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE,
        SOMAXCONN, found->ai_addr, (int)found->ai_addrlen);
    feedline_status status = server->listener ? FEEDLINE_OK : FAIL(error, FEEDLINE_FAILED, "%m");
    freeaddrinfo(found);
    TRY(status);
    struct sockaddr_in6 own = {0}; /* the port is in the same place for both families */
    getsockname(evconnlistener_get_fd(server->listener), (struct sockaddr *)&own, &(socklen_t){sizeof own});
    address->port = ntohs(own.sin6_port);
    return FEEDLINE_OK;
}

static void *serve(void *events)
{
    event_base_dispatch(events);
    return NULL;
}

feedline_status http_server_start(struct address *address, SSL_CTX *tls, http_handler *handler, void *context,
                                  struct http_server **started, feedline_error *error)
{
    struct event_base *events = evthread_use_pthreads() == 0 ? event_base_new() : NULL;
    if (!events)
        return FAIL(error, FEEDLINE_FAILED, "libevent cannot start: %m");
    struct http_server *server = NEW(struct http_server);
    *server = (struct http_server){.events = events, .tls = tls};
    if (listen_at(server, address, error) != FEEDLINE_OK) {
        event_base_free(events);
        free(server);
        return error->status;
    }
    server->http = evhttp_new(events);
    if (!server->http || !evhttp_bind_listener(server->http, server->listener))
        abort(); /* out of memory */
    evconnlistener_set_error_cb(server->listener, pause_accepting);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_max_headers_size(server->http, LIMIT_HTTP_REQUEST_BYTES);
    evhttp_set_max_body_size(server->http, LIMIT_HTTP_REQUEST_BYTES);
    evhttp_set_allowed_methods(server->http, UINT16_MAX); /* the handler refuses them, and says why */
    evhttp_set_bevcb(server->http, accept_connection, server);
    evhttp_set_gencb(server->http, handler, context);
    server->thread = thread_start("http", serve, events);
    *started = server;
    return FEEDLINE_OK;
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    event_base_loopexit(server->events, NULL);
    pthread_join(server->thread, NULL);
    evhttp_free(server->http);
    event_base_free(server->events);
    free(server);
}

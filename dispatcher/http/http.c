#include "dispatcher/http/http.h"

#include <openssl/evp.h>

#include "common/rpc/rpc.h"
#include "dispatcher/http/metrics.h"
#include "dispatcher/http/server.h"

enum { UNAUTHORIZED = 401, FORBIDDEN = 403 }; /* which libevent 2.1 has no names for */

extern const char *const dashboard[];

/* Who asks, from the least trusted to the most. A neighbour is on this machine, but may be another user. */
enum audience { STRANGER, NEIGHBOUR, MEMBER };

struct http {
    struct http_server *server;
    struct dispatcher *dispatcher;
    struct rpc_access *access;
    struct address address;
    enum audience everyone; /* what a caller counts as without giving the token */
    char *url;
};

static char *show_dashboard(struct dispatcher *dispatcher)
{
    return xstrdup(dashboard[0]);
}

/* The answer comes from the dispatcher's own thread, so one that is stuck gives none. */
static char *show_health(struct dispatcher *dispatcher)
{
    dispatcher_num_active_iterations(dispatcher);
    return xstrdup("ok\n");
}

static char *show_metrics(struct dispatcher *dispatcher)
{
    AUTO(json_decrefp) json_t *status = dispatcher_status(dispatcher);
    return metrics_format(status);
}

static char *show_status(struct dispatcher *dispatcher)
{
    AUTO(json_decrefp) json_t *status = dispatcher_status(dispatcher);
    return json_dumps(status, JSON_COMPACT);
}

/* An error may quote a pipeline's paths, its code and its records, and so may why no worker will do. */
static void hide_errors(json_t *json)
{
    if (!text_is_empty(json_text_at(json, "error")))
        json_object_set_new(json, "error", json_string("`feedline status` shows why"));
    if (text_after(json_text_at(json, "verdict") ?: "", NO_USABLE_WORKER))
        json_object_set_new(json, "verdict", json_string(NO_USABLE_WORKER "`feedline status` shows why"));
    const char *key;
    json_t *member;
    json_object_foreach (json, key, member)
        for (size_t i = 0; i < json_array_size(member); i++)
            hide_errors(json_array_get(member, i));
}

static char *show_status_without_errors(struct dispatcher *dispatcher)
{
    AUTO(json_decrefp) json_t *status = dispatcher_status(dispatcher);
    hide_errors(status);
    return json_dumps(status, JSON_COMPACT);
}

static char *show_export(struct dispatcher *dispatcher)
{
    AUTO(json_decrefp) json_t *state = dispatcher_export(dispatcher);
    return json_dumps(state, JSON_INDENT(2));
}

#define PLAIN_TEXT "text/plain; charset=utf-8"

/* A path's later entries are for those who may see more. */
static const struct page {
    const char *path, *type;
    char *(*show)(struct dispatcher *dispatcher);
    enum audience audience;
} pages[] = {
    {"/", "text/html; charset=utf-8", show_dashboard, NEIGHBOUR},
    {"/healthz", PLAIN_TEXT, show_health, STRANGER},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", show_metrics, NEIGHBOUR},
    {"/status", "application/json", show_status_without_errors, NEIGHBOUR},
    {"/status", "application/json", show_status, MEMBER},
    {"/export", "application/json", show_export, MEMBER},
};

static void respond(struct evhttp_request *request, int code, const char *type, const char *body)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
         "img-src data:; connect-src 'self'"},
        {"Allow", code == HTTP_BADMETHOD ? "GET, HEAD" : NULL},
        {"WWW-Authenticate", code == UNAUTHORIZED ? "Basic realm=\"Feedline\", charset=\"UTF-8\"" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (headers[i][1])
            evhttp_add_header(evhttp_request_get_output_headers(request), headers[i][0], headers[i][1]);
    http_server_reply(request, code, body);
}

static void refuse(struct evhttp_request *request, int code, const char *why)
{
    AUTO(free_pointer) char *line = xformat("%s\n", why);
    respond(request, code, PLAIN_TEXT, line);
}

static const char *header(struct evhttp_request *request, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(request), name) ?: "";
}

/* NULL if the request has none of that scheme. */
static const char *credentials(struct evhttp_request *request, const char *scheme)
{
    const char *given = header(request, "Authorization");
    return strncasecmp(given, scheme, strlen(scheme)) == 0 ? given + strlen(scheme) : NULL;
}

/* Programs give it as a bearer's, and browsers as the password of any user. */
static bool gives_token(const struct http *http, struct evhttp_request *request)
{
    const char *bearer = credentials(request, "Bearer "), *basic = credentials(request, "Basic ");
    if (!basic)
        return bearer && rpc_access_is_token(http->access, bearer);
    AUTO(free_pointer) char *login = xcalloc(strlen(basic) + 1, 1);
    if (EVP_DecodeBlock((uint8_t *)login, (const uint8_t *)basic, (int)strlen(basic)) < 0)
        return false;
    const char *colon = strchr(login, ':');
    return colon && rpc_access_is_token(http->access, colon + 1);
}

/* A web site can point its own name at loopback, and so have a visitor's browser read from here. */
static bool uses_own_name(const struct http *http, struct evhttp_request *request)
{
    const char *given = header(request, "Host");
    struct address named;
    feedline_error malformed;
    if (address_parse(given, false, &named, &malformed) != FEEDLINE_OK)
        return !*given;
    return strcasecmp(named.host, "localhost") == 0 || strcasecmp(named.host, http->address.host) == 0 ||
           address_is_number(named.host);
}

static void on_request(struct evhttp_request *request, void *context)
{
    const struct http *http = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
    enum audience caller = gives_token(http, request) ? MEMBER : http->everyone;
    const struct page *page = NULL;
    for (size_t i = 0; i < COUNT_OF(pages); i++)
        if (text_equal(path, pages[i].path) && (!page || pages[i].audience <= caller))
            page = &pages[i];
    if (!page)
        return refuse(request, HTTP_NOTFOUND, "the pages are /, /healthz, /metrics, /status and /export");
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD)))
        return refuse(request, HTTP_BADMETHOD, "these pages are read-only");
    if (caller < page->audience)
        return refuse(request, UNAUTHORIZED,
                      "give the cluster's token as a bearer token, or as the password of any user; if it was "
                      "given none, that is its user's ~/.local/state/feedline/token");
    if (caller == NEIGHBOUR && page->audience == NEIGHBOUR && !uses_own_name(http, request))
        return refuse(request, FORBIDDEN, "without a token, ask for localhost or for an address in numbers");
    AUTO(free_pointer) char *body = page->show(http->dispatcher);
    respond(request, HTTP_OK, page->type, body);
}

static feedline_status start(struct http *http, const struct http_options *options, feedline_error *error)
{
    /* As a client would, so that the user's own token guards the export under mutual TLS too. */
    TRY(rpc_access_load(options->access, &http->access, error));
    TRY(address_parse(options->listen, true, &http->address, error));
    struct address numeric;
    TRY(address_resolve(&http->address, &numeric, error));
    if (!text_is_empty(rpc_access_given(http->access)->token))
        http->everyone = STRANGER;
    else
        http->everyone = options->insecure ? MEMBER : NEIGHBOUR;
    if (http->everyone == NEIGHBOUR && !address_is_loopback(&numeric)) {
        error_set(error, FEEDLINE_INVALID, "anyone who can reach it could read the cluster's state");
        return error_hint(error, "set a token (FEEDLINE_TOKEN or --token-file), or pass --insecure");
    }

    SSL_CTX *tls = rpc_access_server_tls(http->access);
    TRY(http_server_start(&numeric, tls, on_request, http, &http->server, error));
    http->address.port = numeric.port;
    AUTO(free_pointer) char *address = address_format(&http->address);
    http->url = xformat("%s://%s", tls ? "https" : "http", address);
    return FEEDLINE_OK;
}

feedline_status http_start(const struct http_options *options, struct dispatcher *dispatcher,
                           struct http **http, feedline_error *error)
{
    *http = NEW(struct http);
    (*http)->dispatcher = dispatcher;
    if (start(*http, options, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    http_stop(*http);
    *http = NULL;
    return error_wrap(error, "cannot serve HTTP on %s", options->listen);
}

const char *http_url(const struct http *http)
{
    return http->url;
}

void http_stop(struct http *http)
{
    if (!http)
        return;
    http_server_stop(http->server);
    rpc_access_release(http->access);
    free(http->url);
    free(http);
}

/* libevent's HTTP server, with OpenSSL and with limits, on a thread of its own that sleeps while nobody asks.
 */
#pragma once

#include <event2/http.h>
#include <openssl/types.h>

#include "common/net/address.h"

struct http_server;

/* On the server's thread. It must call `http_server_reply`. */
typedef void http_handler(struct evhttp_request *request, void *context);

/* Binds a numeric address, and fills in its port. Borrows `tls`, which is NULL for plain HTTP. */
MUST_USE feedline_status http_server_start(struct address *address, SSL_CTX *tls, http_handler *handler,
                                           void *context, struct http_server **server, feedline_error *error);
/* Copies the body. The connection is closed after it. */
void http_server_reply(struct evhttp_request *request, int code, const char *body);
void http_server_stop(struct http_server *server); /* NULL is fine */

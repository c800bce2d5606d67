/* A token and TLS settings, loaded and checked. They never change, and any thread may call. */
#pragma once

#include <feedline/plugin.h>
#include <openssl/types.h>

#include "common/base/error.h"

struct rpc_access;

/* For a client. `access` may be NULL. Given no token, it takes the user's own if that can be had. */
MUST_USE feedline_status rpc_access_load(const feedline_access *access, struct rpc_access **loaded,
                                         feedline_error *error);
/* For a server, which fails if it cannot have that token, unless it is `insecure` or has mutual TLS. */
MUST_USE feedline_status rpc_access_load_server(const feedline_access *access, bool insecure,
                                                struct rpc_access **loaded, feedline_error *error);
/* What would load the same again: its token is NULL if none was given. It lives as long as `access`. */
const feedline_access *rpc_access_given(const struct rpc_access *access);
/* The settings in force, for plugins. It lives as long as `access`. */
const feedline_access *rpc_access_settings(const struct rpc_access *access);
/* NULL without a certificate of its own. It lives as long as `access`. */
SSL_CTX *rpc_access_server_tls(const struct rpc_access *access);
/* The way back from `rpc_access_settings`. NULL gives NULL. */
struct rpc_access *rpc_access_of(const feedline_access *settings);
/* Whether there is a token and `given` is it. The time taken does not tell where they differ. */
bool rpc_access_is_token(const struct rpc_access *access, const char *given);
void rpc_access_release(struct rpc_access *access);

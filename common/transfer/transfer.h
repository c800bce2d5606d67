/* The built-in transfers. Their options' `access` is NULL or comes from `rpc_access_settings`, and they are
 * destroyed before their loop is stopped. */
#pragma once

#include <feedline/plugin.h>

/* The clients of tcp and shm. `options->loop` is a `struct loop *`. */
extern const feedline_plugin transfer_clients;

/* The servers of tcp, shm and local. `options->rpc` is the worker's `struct rpc_server *`, not yet
 * started. Their functions, like the clients', may be called from any thread, the loop's included. */
extern const feedline_plugin transfer_servers;

/* The client of local. It must come from the same library as the servers that it reaches. */
extern const feedline_plugin transfer_local_client;

/* What tcp and shm have in common: their requests are calls to the worker's own port. Each begins its
 * server and its client with these structs. */
#pragma once

#include "common/rpc/parcel.h"
#include "common/rpc/rpc.h"

/* ---- Serving ---- */

struct port_server {
    struct rpc_server *rpc;
    feedline_get_element *get_element;
    void *worker;
    char *address;
    const enum call *calls;
    size_t num_calls;
    struct rpc_service service;
};

/* One request on its way through the worker. */
struct port_fetch {
    struct port_server *server;
    struct rpc_ticket ticket;
    /* What becomes of a parcel: `finish` runs on `loop`, and takes both it and the fetch. */
    struct loop *loop;
    loop_task *finish;
    feedline_parcel *parcel;
    feedline_error *error;
};

/* The service's context is the server itself. Its address is the worker's, followed by `suffix`. */
void port_server_init(struct port_server *server, const feedline_server_options *options, const char *suffix,
                      const enum call *calls, size_t num_calls, struct rpc_service service);
feedline_status port_server_start(void *server, feedline_error *error);
const char *port_server_address(void *server);
void port_server_stop(void *server);
/* Frees it, once the loop has dealt with what was delivered. */
void port_server_destroy(void *server);

/* On the server's loop. Asks the worker, and passes an error on to the caller. Takes the fetch, which
 * comes from malloc. */
void port_fetch(struct port_fetch *fetch, struct blob request);

/* ---- Calling ---- */

struct port_call {
    struct port_client *client;
    feedline_delivery *deliver;
    void *context;
};

struct port_client {
    struct loop *loop;
    struct rpc_channel *channel;
    atomic_bool is_cancelled;
    /* These run on the loop. `send` takes the call, for `port_on_reply` or `port_deliver`. */
    void (*send)(struct port_call *call, struct blob request);
    feedline_status (*unwrap)(struct port_client *client, const struct rpc_result *result,
                              feedline_parcel **parcel, feedline_error *error);
};

MUST_USE feedline_status port_client_init(struct port_client *client, const feedline_client_options *options,
                                          const char *address, feedline_error *error);
feedline_get_element port_get_element;
void port_try_cancel(void *client);

/* The callback of a call whose context is a `struct port_call`. */
rpc_callback port_on_reply;
/* Delivers the parcel or, if there is one, the error. Frees the call. */
void port_deliver(struct port_call *call, feedline_parcel *parcel, const feedline_error *error);

/* The parts that came with a reply, as a parcel with this header. */
MUST_USE feedline_status port_take_parcel(const struct rpc_result *result, struct blob header,
                                          feedline_parcel **parcel, feedline_error *error);

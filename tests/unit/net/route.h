/* Both ends of a transfer, found by name in the registry, in front of a worker that does as it is told. */
#pragma once

#include <pthread.h>

#include "common/rpc/parcel.h"
#include "tests/unit/net/rig.h"

/* A request. Every byte of the answer follows from `seed`. */
struct order {
    enum { ANSWER, FAIL_IT, HOLD } action;
    uint32_t seed;
    bool is_noise; /* else the bytes compress well */
    size_t header_size, num_parts, sizes[40];
};

/* Takes the parts' sizes. */
#define ORDER(action, seed, ...) \
    ((struct order){action, seed, false, 9, COUNT_OF(((size_t[]){__VA_ARGS__})), {__VA_ARGS__}})

struct held_request {
    struct order order;
    feedline_delivery *deliver;
    void *context;
};

struct route_options {
    char transfer[16], compression[8], token[16];
    uint16_t advertised_port;
};

struct route {
    struct route_options options;
    const feedline_transfer_server *server_type;
    const feedline_transfer_client *client_type;
    void *server, *client; /* NULL once they are gone */
    struct loop *server_loop, *client_loop;
    struct rpc_server *rpc;

    /* What the worker has seen. */
    atomic_int requests, parcels, released, abandoned;
    pthread_mutex_t mutex;
    VEC(struct held_request) held;
};

struct route *route_open(const struct route_options *options);
/* Another client, which differs from the first in the `address` and the `token` that are not NULL. */
feedline_status route_connect(struct route *route, const char *address, const char *token, void **client,
                              feedline_error *error);
/* Answers the held requests, the latest first. */
void route_answer_held(struct route *route);
/* As a worker stops: the requests that are held get an error. */
void route_stop_server(struct route *route);
void route_close_client(struct route *route);
/* Also checks that the worker got every parcel back. */
void route_close(struct route **route);

/* One request, and what came back. */
struct trip {
    struct order order;
    feedline_parcel *parcel;
    feedline_error error;
    atomic_int deliveries;
};

feedline_delivery trip_deliver;
void trip_begin(const struct route *route, struct order order, struct trip *trip);
/* These wait for the delivery. */
const feedline_error *trip_error(struct trip *trip);
feedline_parcel *trip_parcel(struct trip *trip); /* checked against the order */
feedline_parcel *fetch_now(const struct route *route, struct order order);

void discard(feedline_parcel *parcel);
bool parcel_fulfils(const feedline_parcel *parcel, const struct order *order);

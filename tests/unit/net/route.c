#include "tests/unit/net/route.h"

#include "common/base/thread.h"
#include "common/pipeline/registry.h"
#include "common/transfer/transfer.h"

/* ---- The worker ---- */

enum { PART_OFFSET = 72 }; /* a worker's parts start anywhere in their buffers */

struct answer {
    feedline_parcel parcel;
    struct route *route;
    feedline_part parts[COUNT_OF((struct order){0}.sizes)];
    struct buffer *buffers[COUNT_OF((struct order){0}.sizes)];
};

static void paint(uint8_t *bytes, size_t size, const struct order *order, size_t part)
{
    uint64_t state = (order->seed + 1ULL) * 0x9E3779B97F4A7C15U + part, word = 0;
    for (size_t at = 0; at < size; at += sizeof word) {
        if (order->is_noise || at % 256 == 0)
            state = state * 6364136223846793005U + 1442695040888963407U;
        word = state ^ state >> 32;
        memcpy(bytes + at, &word, MIN(sizeof word, size - at));
    }
}

static bool is_painted(const void *bytes, size_t size, const struct order *order, size_t part)
{
    AUTO(free_pointer) uint8_t *expected = xmalloc(size);
    paint(expected, size, order, part);
    return size == 0 || memcmp(bytes, expected, size) == 0;
}

bool parcel_fulfils(const feedline_parcel *parcel, const struct order *order)
{
    bool fulfils = parcel->num_parts == order->num_parts && parcel->header_size == order->header_size &&
                   is_painted(parcel->header, parcel->header_size, order, SIZE_MAX);
    for (size_t i = 0; fulfils && i < parcel->num_parts; i++)
        fulfils = parcel->parts[i].size == order->sizes[i] &&
                  is_painted(parcel->parts[i].data, order->sizes[i], order, i);
    return fulfils;
}

static void end_answer(feedline_parcel *parcel, bool is_reusable)
{
    struct answer *answer = CONTAINER_OF(parcel, struct answer, parcel);
    for (size_t i = 0; i < parcel->num_parts; i++) {
        if (is_reusable) /* as the next block would */
            memset(answer->parts[i].data, 0xEE, answer->parts[i].size);
        (is_reusable ? buffer_release : buffer_abandon)(answer->buffers[i]);
    }
    ++*(is_reusable ? &answer->route->released : &answer->route->abandoned);
    free((void *)parcel->header);
    free(answer);
}

static void release_answer(feedline_parcel *parcel)
{
    end_answer(parcel, true);
}

static void abandon_answer(feedline_parcel *parcel)
{
    end_answer(parcel, false);
}

static feedline_parcel *make_answer(struct route *route, const struct order *order)
{
    struct answer *answer = NEW(struct answer);
    uint8_t *header = xmalloc(order->header_size);
    paint(header, order->header_size, order, SIZE_MAX);
    for (size_t i = 0; i < order->num_parts; i++) {
        feedline_error error;
        ASSERT_OK(buffer_acquire(PART_OFFSET + order->sizes[i], true, &answer->buffers[i], &error), error);
        const struct buffer *buffer = answer->buffers[i];
        answer->parts[i] =
            (feedline_part){buffer->data + PART_OFFSET, order->sizes[i], buffer->fd, PART_OFFSET};
        paint(answer->parts[i].data, order->sizes[i], order, i);
    }
    answer->parcel = (feedline_parcel){.header = header,
                                       .header_size = order->header_size,
                                       .parts = answer->parts,
                                       .num_parts = order->num_parts,
                                       .release = release_answer,
                                       .abandon = abandon_answer};
    answer->route = route;
    route->parcels++;
    return &answer->parcel;
}

static void get_element(void *worker, const void *request, size_t size, feedline_delivery *deliver,
                        void *context)
{
    struct route *route = worker;
    struct order order = {0};
    cr_assert(size == sizeof order || size == 0);
    if (size)
        memcpy(&order, request, size);
    if (order.action == ANSWER) {
        deliver(context, make_answer(route, &order), NULL);
    } else if (order.action == FAIL_IT) {
        deliver(context, NULL, &(feedline_error){order.seed, "as ordered\n  with a hint"});
    } else {
        LOCK(&route->mutex);
        VEC_PUSH(&route->held, (struct held_request){order, deliver, context});
    }
    route->requests++;
}

static bool take_held(struct route *route, struct held_request *held)
{
    LOCK(&route->mutex);
    if (route->held.count == 0)
        return false;
    *held = route->held.items[--route->held.count];
    return true;
}

void route_answer_held(struct route *route)
{
    for (struct held_request held; take_held(route, &held);)
        held.deliver(held.context, make_answer(route, &held.order), NULL);
}

/* ---- The two ends ---- */

static void start_rpc(void *server)
{
    rpc_server_start(server);
}

static void close_rpc(void *server)
{
    rpc_server_close(server);
}

feedline_status route_connect(struct route *route, const char *address, const char *token, void **client,
                              feedline_error *error)
{
    token = token ? token : route->options.token;
    struct rpc_access *access = load_access(&(feedline_access){sizeof(feedline_access), token});
    feedline_client_options options = {
        sizeof options, address ? address : route->server_type->address(route->server),
        rpc_access_settings(access), route->options.compression, .loop = route->client_loop};
    feedline_status status = route->client_type->create(&options, client, error);
    rpc_access_release(access);
    return status;
}

struct route *route_open(const struct route_options *options)
{
    feedline_error error;
    const feedline_plugin *plugins[] = {&transfer_servers, &transfer_clients, &transfer_local_client,
                                        feedline_plugin_entry(NULL)};
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        ASSERT_OK(registry_add(plugins[i], NULL, &error), error);
    struct route *route = NEW(struct route);
    route->options = *options;
    pthread_mutex_init(&route->mutex, NULL);
    route->server_type = registry_find(REGISTRY_TRANSFER_SERVER, options->transfer);
    route->client_type = registry_find(REGISTRY_TRANSFER_CLIENT, options->transfer);
    route->server_loop = loop_start("server", NULL, NULL);
    route->client_loop = loop_start("client", NULL, NULL);

    struct rpc_access *access = load_access(&(feedline_access){sizeof(feedline_access), options->token});
    struct rpc_listen_options listen = {"127.0.0.1:0", access, .role = "worker"};
    ASSERT_OK(rpc_listen(route->server_loop, &listen, &route->rpc, &error), error);
    feedline_server_options server = {
        .size = sizeof server,
        .listen_host = "127.0.0.1",
        .advertised_host = "127.0.0.1",
        .advertised_port =
            options->advertised_port ? options->advertised_port : rpc_server_address(route->rpc)->port,
        .access = rpc_access_settings(access),
        .get_element = get_element,
        .worker = route,
        .rpc = route->rpc,
    };
    ASSERT_OK(route->server_type->create(&server, &route->server, &error), error);
    rpc_access_release(access);
    ASSERT_OK(route->server_type->start(route->server, &error), error);
    loop_call(route->server_loop, start_rpc, route->rpc);
    ASSERT_OK(route_connect(route, NULL, NULL, &route->client, &error), error);
    return route;
}

void route_stop_server(struct route *route)
{
    route->server_type->stop(route->server);
    for (struct held_request held; take_held(route, &held);)
        held.deliver(held.context, NULL, &(feedline_error){FEEDLINE_UNAVAILABLE, "the worker is stopping"});
    loop_call(route->server_loop, close_rpc, route->rpc);
    route->server_type->destroy(route->server);
    loop_stop(route->server_loop);
    route->server = NULL;
}

void route_close_client(struct route *route)
{
    route->client_type->try_cancel(route->client);
    route->client_type->destroy(route->client);
    loop_stop(route->client_loop);
    route->client = NULL;
}

void route_close(struct route **closing)
{
    struct route *route = *closing;
    if (route->client)
        route_close_client(route);
    if (route->server)
        route_stop_server(route);
    cr_assert_eq(route->released + route->abandoned, route->parcels);
    VEC_FREE(&route->held);
    free(route);
}

/* ---- Fetching ---- */

void trip_deliver(void *context, feedline_parcel *parcel, const feedline_error *error)
{
    struct trip *trip = context;
    cr_assert(!parcel != !error && trip->deliveries == 0);
    trip->parcel = parcel;
    if (error)
        trip->error = *error;
    trip->deliveries++;
}

void trip_begin(const struct route *route, struct order order, struct trip *trip)
{
    *trip = (struct trip){order};
    route->client_type->get_element(route->client, &order, sizeof order, trip_deliver, trip);
}

const feedline_error *trip_error(struct trip *trip)
{
    EVENTUALLY(trip->deliveries);
    return &trip->error;
}

feedline_parcel *trip_parcel(struct trip *trip)
{
    ASSERT_OK(trip_error(trip)->status, trip->error);
    cr_assert(parcel_fulfils(trip->parcel, &trip->order), "order %u got other bytes", trip->order.seed);
    return trip->parcel;
}

feedline_parcel *fetch_now(const struct route *route, struct order order)
{
    struct trip trip;
    trip_begin(route, order, &trip);
    return trip_parcel(&trip);
}

void discard(feedline_parcel *parcel)
{
    parcel->release(parcel);
}

/* A plugin with a source of squares, and two transfers that outrank the built-in ones but never work. The
 * macros make faulty plugins of it. */
#include <feedline/plugin.h>

#include <stdlib.h>

#ifndef ABI
#define ABI FEEDLINE_PLUGIN_ABI
#endif
#ifndef SOURCE_NAME
#define SOURCE_NAME "squares"
#endif

static const feedline_host *host;

static feedline_status create_source(feedline_setup *setup, void **state, feedline_error *error)
{
    uint64_t *count = *state = malloc(sizeof *count);
    *count = (uint64_t)host->setup_number(setup, "count");
    host->setup_declare(setup, "square", &(feedline_field_type){.dtype = FEEDLINE_UINT64});
    return FEEDLINE_OK;
}

static feedline_status list(void *count, feedline_listing *listing, feedline_error *error)
{
    host->listing_add_shard(listing, *(uint64_t *)count);
    return FEEDLINE_OK;
}

static feedline_status read_square(void *state, const feedline_record *record, feedline_sample *sample,
                                   feedline_error *error)
{
    uint64_t *square = host->sample_alloc(sample, sizeof *square);
    *square = record->number * record->number;
    host->sample_set(sample, "square", &(feedline_tensor){FEEDLINE_UINT64, 0, square, sizeof *square});
    return FEEDLINE_OK;
}

static feedline_status create_server(const feedline_server_options *options, void **server,
                                     feedline_error *error)
{
    return FEEDLINE_OK;
}

static feedline_status start(void *server, feedline_error *error)
{
    return FEEDLINE_OK;
}

static const char *address(void *server)
{
    return "nowhere";
}

static void do_nothing(void *self)
{
}

static feedline_status refuse(const feedline_client_options *options, void **client, feedline_error *error)
{
    *error = (feedline_error){FEEDLINE_UNAVAILABLE, "no adapter is fitted"};
    return error->status;
}

static feedline_status create_client(const feedline_client_options *options, void **client,
                                     feedline_error *error)
{
    static char state;
    *client = &state;
    return FEEDLINE_OK;
}

static void fail_call(void *client, const void *request, size_t size, feedline_delivery *deliver,
                      void *context)
{
    deliver(context, NULL, &(feedline_error){FEEDLINE_UNAVAILABLE, "the cable is cut"});
}

#define SERVER(name)                                                                                  \
    &(feedline_transfer_server)                                                                       \
    {                                                                                                 \
        sizeof(feedline_transfer_server), name, create_server, start, address, do_nothing, do_nothing \
    }
#define CLIENT(name, preference, create)                                                              \
    &(feedline_transfer_client)                                                                       \
    {                                                                                                 \
        sizeof(feedline_transfer_client), name, preference, create, fail_call, do_nothing, do_nothing \
    }

static const feedline_source squares = {
    .size = sizeof squares,
    .name = SOURCE_NAME,
    .schema = "{\"required\": [\"count\"], \"properties\": {\"count\": {\"type\": \"integer\"}}}",
    .create = create_source,
    .destroy = free,
    .list = list,
    .read = read_square,
};

static const feedline_plugin plugin = {
    .abi = ABI,
    .sources = (const feedline_source *const[]){&squares, NULL},
    .transfer_servers = (const feedline_transfer_server *const[]){SERVER("absent"), SERVER("cut"), NULL},
    .transfer_clients = (const feedline_transfer_client *const[]){CLIENT("absent", 400, refuse),
                                                                  CLIENT("cut", 300, create_client), NULL},
};

const feedline_plugin *feedline_plugin_entry(const feedline_host *given)
{
    host = given;
    return &plugin;
}

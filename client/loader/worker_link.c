#include "client/loader/worker_link.h"

#include "common/pipeline/registry.h"

enum { DEFAULT_SILENCE_MS = 10000 };

feedline_status worker_link_check_options(const char *transfer, const char *compression,
                                          feedline_error *error)
{
    if (compression && !text_equal(compression, "zstd"))
        return FAIL(error, FEEDLINE_INVALID, "unknown compression \"%s\"; the known one is zstd",
                    compression);
    const void *known;
    return transfer ? registry_need(REGISTRY_TRANSFER_CLIENT, transfer, &known, error) : FEEDLINE_OK;
}

void link_client_release(struct link_client *client)
{
    if (!client || --client->users)
        return;
    client->transfer->destroy(client->client);
    free(client);
}

static void disconnect(struct worker_link *link)
{
    if (link->client)
        link->client->transfer->try_cancel(link->client->client);
    link_client_release(link->client);
    link->client = NULL;
}

static const feedline_transfer_client *client_for(const struct transfer_info *info)
{
    return registry_find(REGISTRY_TRANSFER_CLIENT, info->name);
}

static void list_transfers(struct worker_link *link)
{
    const char *chosen = link->options->transfer;
    VEC_EACH (info, &link->worker.transfers) {
        const feedline_transfer_client *transfer = client_for(info);
        if (!transfer || (chosen ? !text_equal(chosen, info->name) : transfer->preference < 0))
            continue;
        size_t at = 0;
        while (at < link->untried.count &&
               client_for(link->untried.items[at])->preference < transfer->preference)
            at++;
        VEC_INSERT(&link->untried, at, info);
    }
}

static void note_failure(struct worker_link *link, const char *transfer, const feedline_error *error)
{
    const char *reason = arena_format(&link->arena, "%s: %s", transfer, error->message);
    link->fallback_reason = link->fallback_reason
                                ? arena_format(&link->arena, "%s; and of %s", link->fallback_reason, reason)
                                : reason;
}

/* Fails with the last transfer's error. */
static feedline_status open_next(struct worker_link *link, feedline_error *error)
{
    error_set(error, FEEDLINE_UNAVAILABLE, "it does not offer the transfer \"%s\"",
              link->options->transfer ?: "tcp");
    while (link->untried.count) {
        const struct transfer_info *info = link->untried.items[--link->untried.count];
        feedline_client_options options = {
            .address = info->address,
            .access = rpc_access_settings(link->options->access),
            .compression = link->options->compression,
            .silence = (double)(link->options->silence_ms ?: DEFAULT_SILENCE_MS) / 1000,
            .loop = link->options->loop,
        };
        struct link_client client = {.transfer = client_for(info), .users = 1};
        if (client.transfer->create(&options, &client.client, error) == FEEDLINE_OK) {
            link->client = xmemdup(&client, sizeof client);
            return FEEDLINE_OK;
        }
        note_failure(link, info->name, error);
    }
    return FEEDLINE_UNAVAILABLE;
}

feedline_status worker_link_open(struct worker_link *link, feedline_error *error)
{
    list_transfers(link);
    TRY_IN(open_next(link, error), error, "worker %s", link->worker.address);
    return FEEDLINE_OK;
}

bool worker_link_fall_back(struct worker_link *link, const feedline_error *failure)
{
    note_failure(link, link->client->transfer->name, failure);
    disconnect(link);
    return open_next(link, &(feedline_error){0}) == FEEDLINE_OK;
}

void worker_link_close(struct worker_link *link)
{
    disconnect(link);
    VEC_FREE(&link->untried);
    arena_free(&link->arena);
}

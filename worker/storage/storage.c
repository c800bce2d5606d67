#include "worker/storage/storage.h"

#include <fcntl.h>

#include "worker/storage/aws/aws.h"
#include "worker/storage/base/url.h"
#include "worker/storage/cache/entry.h"
#include "worker/storage/local/local.h"
#include "worker/storage/remote/fetch_queue.h"

enum { SHARDS_BUDGET = 64 * MIB, INDEXES_KEPT_MS = 30000 };

feedline_status storage_start(const struct storage_options *options, struct storage **started,
                              feedline_error *error)
{
    struct storage *storage = NEW(struct storage);
    struct activity *activity = &storage->activity;
    allow_init(&storage->allow, options->allow, store_url_without_revision);
    storage->mapped.most = options->memory;
    storage->watcher = options->watcher;
    storage->derived.in_memory = (struct kept){.mutex = PTHREAD_MUTEX_INITIALIZER};
    storage->derived.memory_room = options->memory / 2;
    storage->descriptors = descriptors_create();
    storage->shards = lru_create(SHARDS_BUDGET);
    storage->local = local_create(&storage->allow, storage->descriptors, activity, &storage->mapped);
    storage->cache = cache_create(storage->descriptors, activity, options->cache_dir, options->cache_size);
    storage->peers = peers_create(options->ask_peer, options->context, &activity->cancelled);
    storage->chunks = chunks_create(storage->cache, &storage->stores);
    storage->memory_chunks = memory_chunks_create(options->memory / 2);
    storage->kept_ranges = kept_ranges_create(options->memory / 4);
    storage->fetches = fetch_queue_create(storage->chunks, storage->cache, storage->memory_chunks,
                                          storage->kept_ranges, activity);

    struct store_context context = {.cancelled = &activity->cancelled, .allow = &storage->allow};
    context.http = http_create(context.cancelled);
    context.aws = aws_create(context.http, context.cancelled);
    feedline_status status = stores_start(&storage->stores, context, activity, error);
    if (status == FEEDLINE_OK)
        *started = storage;
    else
        storage_stop(storage);
    return status;
}

void storage_cancel(struct storage *storage)
{
    storage->activity.cancelled = true;
}

void storage_tidy(struct storage *storage)
{
    kept_clear(&storage->derived.in_memory);
    lru_drop_idle(storage->descriptors);
    if (clock_ms() - storage->tidied_ms < INDEXES_KEPT_MS)
        return;
    storage->tidied_ms = clock_ms();
    lru_drop_stale(storage->shards);
}

bool storage_is_fetching(struct storage *storage)
{
    return fetch_queue_is_busy(storage->fetches);
}

uint64_t storage_cache_id(const struct storage *storage)
{
    return key_with_text((storage_key){0}, storage->cache->space.folder ?: "").low64;
}

bool storage_keeps_for_peers(struct storage *storage)
{
    return !kept_ranges_is_empty(storage->kept_ranges);
}

bool storage_is_slow(const struct storage *storage)
{
    return clock_ms() < storage->activity.slow_until_ms;
}

void storage_rest(struct storage *storage)
{
    fetch_queue_rest(storage->fetches);
    memory_chunks_clear(storage->memory_chunks);
    kept_ranges_clear(storage->kept_ranges);
    http_rest(storage->stores.context.http);
    kept_clear(&storage->derived.in_memory);
    lru_drop_idle(storage->shards);
    lru_drop_idle(storage->descriptors);
}

void storage_stop(struct storage *storage)
{
    if (!storage)
        return;
    storage_cancel(storage);
    kept_clear(&storage->derived.in_memory);
    lru_destroy(storage->shards);
    fetch_queue_destroy(storage->fetches);
    memory_chunks_destroy(storage->memory_chunks);
    kept_ranges_destroy(storage->kept_ranges);
    chunks_destroy(storage->chunks);
    stores_stop(&storage->stores);
    aws_destroy(storage->stores.context.aws);
    http_destroy(storage->stores.context.http);
    lru_destroy(storage->descriptors);
    peers_destroy(storage->peers);
    cache_destroy(storage->cache);
    free(storage->local);
    allow_free(&storage->allow);
    free(storage);
}

feedline_status storage_check_write(struct storage *storage, const char *path, feedline_error *error)
{
    if (url_after_scheme(path))
        return FAIL(error, FEEDLINE_INVALID, "cannot write to %s: only local folders can be written", path);
    return allow_check(&storage->allow, path, error);
}

feedline_status storage_open_folder(struct storage *storage, const char *path, int *fd, feedline_error *error)
{
    int cause = local_open(storage->local, path, O_PATH | O_DIRECTORY, fd);
    return cause ? local_fail(path, cause, error) : FEEDLINE_OK;
}

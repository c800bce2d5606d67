#include "worker/storage/derived.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "worker/storage/cache/entry.h"
#include "worker/storage/file_internal.h"

#define UNCACHED_BYTES (256 * MIB)
enum { UNUSED_AFTER_MS = 50 };

struct derivation {
    struct storage *storage;
    const struct derived_request *request;
    storage_key key;
    bool is_in_memory; /* it has just been made there */
};

/* A host's workers share the cache, so it is preferred unless memory has far more room. */
static bool is_cache_too_small(struct storage *storage)
{
    uint64_t limit = cache_limit(storage->cache);
    return limit && limit < storage->derived.memory_room / 2;
}

bool derived_are_cached(struct storage *storage)
{
    return !is_cache_too_small(storage) && !storage->derived.is_uncached;
}

uint64_t derived_room(struct storage *storage)
{
    if (is_cache_too_small(storage))
        return storage->derived.memory_room;
    return storage->derived.is_uncached ? UNCACHED_BYTES : cache_limit(storage->cache) ?: UNCACHED_BYTES;
}

static storage_key full_key(const struct storage *storage, const struct derived_request *request)
{
    return key_with_number(key_with_number(file_key(storage, request->file), request->key.low64),
                           request->key.high64);
}

enum derived_state derived_state(struct storage *storage, const struct derived_request *request)
{
    storage_key key = full_key(storage, request);
    AUTO(descriptor_give_back) struct descriptor *open = descriptor_peek(storage->descriptors, key);
    if (open || cache_may_have(storage->cache, key))
        return DERIVED_PRESENT;
    const struct cache_space *space = &storage->cache->space;
    AUTO(free_pointer) char *draft = space->folder ? cache_path(space->unfinished, key) : NULL;
    return draft && access(draft, F_OK) == 0 ? DERIVED_COMING : DERIVED_ABSENT;
}

static feedline_status write_entry(const struct derivation *derivation, struct cache_writer *writer,
                                   struct descriptor *descriptor, feedline_error *error)
{
    const struct derived_request *request = derivation->request;
    cache_stand_in = request->stands_in ? writer : NULL;
    feedline_status status = request->make(request->context, writer, error);
    cache_stand_in = NULL;
    /* What was made of a file that has changed is wrong, and so is any other complaint about it. */
    TRY(file_verify(derivation->storage, request->file, error));
    TRY(status);
    TRY(cache_writer_commit(writer, error));
    descriptor->size = writer->size;
    descriptor->fd = io_take(&writer->fd);
    return FEEDLINE_OK;
}

/* Sets `*is_refused` if a failure is the cache's. */
static feedline_status open_cached(const struct derivation *derivation, struct descriptor *descriptor,
                                   bool *is_refused, feedline_error *error)
{
    struct cache *cache = derivation->storage->cache;
    struct cache_name name = {.key = derivation->key, .origin = derivation->request->file->path};
    while ((descriptor->fd = cache_open(cache, name.key, &descriptor->size, NULL)) < 0) {
        AUTO(cache_writer_end) struct cache_writer writer = {0};
        feedline_status status = cache_writer_begin(cache, name, &writer, error);
        if (status == FEEDLINE_AGAIN)
            continue;
        if (status == FEEDLINE_OK)
            status = write_entry(derivation, &writer, descriptor, error);
        *is_refused = writer.state == WRITER_IDLE || writer.has_failed;
        return status;
    }
    return FEEDLINE_OK;
}

static feedline_status make_in_memory(struct derivation *derivation, struct derived *derived,
                                      feedline_error *error)
{
    AUTO(cache_writer_end) struct cache_writer writer = {0};
    TRY(cache_writer_begin_in_memory(&writer, error));
    TRY(write_entry(derivation, &writer, &derived->descriptor, error));
    /* Once mapped it needs no descriptor, so that there may be more of them than the process can have. */
    if (descriptor_map(&derived->descriptor, derived->descriptor.size, NULL)) {
        io_close(&derived->descriptor.fd);
        derived->descriptor.entry.weight = 0;
    }
    derivation->is_in_memory = true;
    return FEEDLINE_OK;
}

static feedline_status open_entry(struct lru_entry *entry, void *context, feedline_error *error)
{
    struct derivation *derivation = context;
    struct derived *derived = (struct derived *)entry;
    struct storage *storage = derived->storage = derivation->storage;
    if (is_cache_too_small(storage))
        return make_in_memory(derivation, derived, error);
    bool is_refused = false;
    feedline_status status = open_cached(derivation, &derived->descriptor, &is_refused, error);
    if (status != FEEDLINE_OK && !is_refused)
        return status;
    /* FEEDLINE_FAILED is about this entry's size, and anything else about the cache. */
    storage->derived.is_uncached = status != FEEDLINE_OK && status != FEEDLINE_FAILED;
    if (status != FEEDLINE_OK) {
        cache_warn(storage->cache, error);
        return make_in_memory(derivation, derived, error);
    }
    return FEEDLINE_OK;
}

static void drop_unused_mappings(struct storage *storage)
{
    uint64_t now_ms = clock_ms(), swept_ms = storage->derived.swept_ms;
    if (now_ms >= swept_ms + UNUSED_AFTER_MS &&
        atomic_compare_exchange_strong(&storage->derived.swept_ms, &swept_ms, now_ms))
        lru_drop_stale(storage->descriptors);
}

feedline_status derived_take(struct storage *storage, const struct derived_request *request,
                             struct derived **derived, feedline_error *error)
{
    static const struct lru_kind kind = {
        .entry_size = sizeof **derived, .fill = open_entry, .clear = descriptor_close};
    struct derivation derivation = {
        .storage = storage, .request = request, .key = full_key(storage, request)};
    struct lru_entry *entry;
    TRY(lru_take(storage->descriptors, derivation.key, &kind, &derivation, &entry, error));
    *derived = (struct derived *)entry;
    struct descriptor *descriptor = &(*derived)->descriptor;
    if (derivation.is_in_memory)
        kept_add(&storage->derived.in_memory, lru_take_again(entry), descriptor->size, derived_room(storage));
    cache_note_use(descriptor);
    if (request->is_read_at_random && !descriptor->mapping &&
        !descriptor_map_within(descriptor, descriptor->size, &storage->mapped) && request->displaces)
        drop_unused_mappings(storage);
    return FEEDLINE_OK;
}

void derived_give_back(struct derived **derived)
{
    if (*derived)
        lru_give_back(&(*derived)->descriptor.entry);
    *derived = NULL;
}

void derived_distrust(struct derived *derived)
{
    lru_forget(&derived->descriptor.entry);
}

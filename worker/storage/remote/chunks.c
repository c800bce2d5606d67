#include "worker/storage/remote/chunks.h"

#include <inttypes.h>

#include "common/base/thread.h"
#include "worker/storage/cache/writer.h"
#include "worker/storage/remote/download.h"
#include "worker/storage/remote/peers.h"

enum { GATES_KEPT = 1024, MISS_COUNTS = 256, MISSES_TO_GIVE_UP = 8, ASKS_AGAIN_EVERY = 16 };

/* A server without ranges answers every request with the whole file. So requests for a file go one at a
 * time until one has been answered with a range. */
struct range_gate {
    struct lru_entry entry;
    pthread_mutex_t mutex;
    bool ranged;
};

struct chunks {
    struct cache *cache;
    struct stores *stores;
    struct lru *gates;
    atomic_uint
        misses[MISS_COUNTS]; /* the parts in a row that a file's holder has lacked, by the file's key */
};

struct chunk_fetch {
    struct chunks *chunks;
    const struct stored_file *file;
    uint64_t offset, size;
    struct download download;

    /* The bytes go to the writer if there is one, and else into memory. */
    struct cache_writer *writer;
    uint8_t *memory;
    bool download_failed; /* rather than the cache */

    /* The other chunks from a server without ranges. */
    struct cache_writer spill;
};

static feedline_status open_gate(struct lru_entry *entry, void *context, feedline_error *error)
{
    pthread_mutex_init(&((struct range_gate *)entry)->mutex, NULL);
    return FEEDLINE_OK;
}

static void close_gate(struct lru_entry *entry)
{
    pthread_mutex_destroy(&((struct range_gate *)entry)->mutex);
}

struct chunks *chunks_create(struct cache *cache, struct stores *stores)
{
    struct chunks *chunks = NEW(struct chunks);
    *chunks = (struct chunks){.cache = cache, .stores = stores, .gates = lru_create(GATES_KEPT)};
    return chunks;
}

void chunks_destroy(struct chunks *chunks)
{
    lru_destroy(chunks->gates);
    free(chunks);
}

static bool is_whole(const struct chunk_fetch *fetch)
{
    return fetch->size == chunk_size(fetch->file, fetch->offset / CHUNK_BYTES);
}

static struct cache_name name_of(const struct stored_file *file, uint64_t chunk)
{
    return (struct cache_name){.key = chunk_key(file, chunk), .origin = file->info.path};
}

/* ---- From the store ---- */

/* The bytes are inside one chunk. */
static feedline_status spill(struct chunk_fetch *fetch, uint64_t offset, const char *data, size_t size,
                             feedline_error *error)
{
    uint64_t chunk = offset / CHUNK_BYTES;
    if (offset % CHUNK_BYTES == 0) {
        cache_writer_end(&fetch->spill);
        bool is_own = is_whole(fetch) && offset == fetch->offset;
        feedline_status status =
            is_own
                ? FEEDLINE_AGAIN
                : cache_writer_begin(fetch->chunks->cache, name_of(fetch->file, chunk), &fetch->spill, error);
        if (status != FEEDLINE_OK && status != FEEDLINE_AGAIN)
            return status;
    }
    if (fetch->spill.state != WRITER_ON_DISK)
        return FEEDLINE_OK;
    if (fetch->file->info.size > fetch->spill.limit)
        return FAIL(error, FEEDLINE_FAILED,
                    "it holds only %" PRIu64 " bytes; give the worker a larger --cache-size",
                    fetch->spill.limit);
    TRY(cache_writer_append(&fetch->spill, data, size, error));
    return fetch->spill.size == chunk_size(fetch->file, chunk) ? cache_writer_commit(&fetch->spill, error)
                                                               : FEEDLINE_OK;
}

static feedline_status take_bytes(void *context, uint64_t offset, const char *data, size_t size,
                                  feedline_error *error)
{
    struct chunk_fetch *fetch = context;
    cache_stand_in_show_life();
    uint64_t start = MAX(offset, fetch->offset), stop = MIN(offset + size, fetch->offset + fetch->size);
    if (start < stop && !fetch->writer) {
        memcpy(fetch->memory + (start - fetch->offset), data + (start - offset), stop - start);
    } else if (start < stop && cache_writer_append(fetch->writer, data + (start - offset), stop - start,
                                                   error) != FEEDLINE_OK) {
        fetch->download_failed = false;
        return error->status = FEEDLINE_FAILED; /* FEEDLINE_IO would mean that another try may help */
    }

    /* A transfer may resume with ranges and later without, which would leave a gap in the chunk. */
    if (fetch->download.ranged)
        cache_writer_end(&fetch->spill);
    for (size_t done = 0, part; !fetch->download.ranged && done < size; done += part) {
        part = MIN(size - done, CHUNK_BYTES - (offset + done) % CHUNK_BYTES);
        if (spill(fetch, offset + done, data + done, part, error) != FEEDLINE_OK)
            return FAIL(error, FEEDLINE_FAILED,
                        "the server has no ranges, so the file must go in the cache: %s", error->message);
    }
    return FEEDLINE_OK;
}

static feedline_status download(struct chunk_fetch *fetch, feedline_error *error)
{
    fetch->download_failed = true;
    feedline_status status = download_run(fetch->chunks->stores, &fetch->download, error);
    cache_writer_end(&fetch->spill);
    fetch->download_failed &= status != FEEDLINE_OK;
    return status;
}

static feedline_status download_to_cache(void *context, struct cache_writer *writer, feedline_error *error)
{
    struct chunk_fetch *fetch = context;
    TRY(cache_writer_reserve(writer, fetch->size, error));
    fetch->writer = writer;
    feedline_status status = download(fetch, error);
    fetch->writer = NULL;
    return status;
}

/* False if the cache will not take the chunk. */
static bool is_settled(const struct chunk_fetch *fetch, feedline_status status, const feedline_error *error)
{
    if (status == FEEDLINE_OK || fetch->download_failed)
        return true;
    if (status != FEEDLINE_UNAVAILABLE)
        cache_warn(fetch->chunks->cache, error);
    return false;
}

static feedline_status take_from_store(struct chunk_fetch *fetch, struct chunk_range *range,
                                       feedline_error *error)
{
    struct cache *cache = fetch->chunks->cache;
    struct cache_name name = name_of(fetch->file, fetch->offset / CHUNK_BYTES);
    if (is_whole(fetch) && !range->avoids_cache && !(fetch->file->is_read_once && fetch->download.ranged)) {
        feedline_status status =
            cache_take_or_make(cache, name, download_to_cache, fetch, &range->cached, error);
        if (is_settled(fetch, status, error))
            return status;
    } else if (!fetch->download.ranged && (range->cached = cache_take(cache, name.key))) {
        return FEEDLINE_OK; /* it was spilled while this request waited at the gate */
    }
    TRY(buffer_acquire(fetch->size, false, &range->memory, error));
    fetch->memory = range->memory->data;
    return download(fetch, error);
}

static feedline_status take_through_gate(struct chunk_fetch *fetch, struct chunk_range *range,
                                         feedline_error *error)
{
    static const struct lru_kind kind = {
        .entry_size = sizeof(struct range_gate), .fill = open_gate, .clear = close_gate};
    struct lru_entry *entry;
    TRY(lru_take(fetch->chunks->gates, fetch->file->key, &kind, NULL, &entry, error));
    struct range_gate *gate = (struct range_gate *)entry;
    pthread_mutex_lock(&gate->mutex);
    bool alone = !gate->ranged;
    if (!alone)
        pthread_mutex_unlock(&gate->mutex);
    fetch->download.ranged = !alone;
    feedline_status status = take_from_store(fetch, range, error);
    if (alone) {
        gate->ranged = fetch->download.ranged;
        pthread_mutex_unlock(&gate->mutex);
    }
    lru_give_back(entry);
    return status;
}

/* ---- From the holder ---- */

static bool ask_holder(const struct chunk_fetch *fetch, struct arena *arena, struct blob *bytes)
{
    uint64_t chunk = fetch->offset / CHUNK_BYTES;
    struct read_cached_request request = {
        .offset = fetch->offset % CHUNK_BYTES, .size = fetch->size, .is_shared = fetch->file->is_shared};
    /* Every worker may come to want the same chunk, so the holder downloads it for them all. A part of a
     * chunk that is not shared is one record's, and only this worker wants it. */
    if (is_whole(fetch) || request.is_shared) {
        request.file = fetch->file->info;
        request.chunk = chunk;
    }
    struct read_cached_reply reply;
    if (!peer_read(&fetch->file->holder, chunk_key(fetch->file, chunk), request, arena, &reply))
        return false;
    *bytes = reply.data;
    return reply.total_size == chunk_size(fetch->file, chunk);
}

/* A holder that had no room for a file has none of its records, and each question costs both workers. */
static bool try_holder(const struct chunk_fetch *fetch, struct arena *arena, struct blob *bytes)
{
    if (!fetch->file->holder || is_whole(fetch) || fetch->file->is_shared)
        return ask_holder(fetch, arena, bytes);
    atomic_uint *misses = &fetch->chunks->misses[fetch->file->key.low64 % MISS_COUNTS];
    unsigned before = *misses;
    bool has_it =
        (before < MISSES_TO_GIVE_UP || before % ASKS_AGAIN_EVERY == 0) && ask_holder(fetch, arena, bytes);
    *misses = has_it ? 0 : *misses + 1;
    return has_it;
}

static feedline_status copy_to_cache(void *context, struct cache_writer *writer, feedline_error *error)
{
    const struct blob *bytes = context;
    TRY(cache_writer_reserve(writer, bytes->size, error));
    return cache_writer_append(writer, bytes->data, bytes->size, error);
}

static feedline_status keep(const struct chunk_fetch *fetch, struct blob bytes, struct chunk_range *range,
                            feedline_error *error)
{
    struct cache *cache = fetch->chunks->cache;
    struct cache_name name = name_of(fetch->file, fetch->offset / CHUNK_BYTES);
    if (is_whole(fetch) && !range->avoids_cache && !fetch->file->is_read_once &&
        is_settled(fetch, cache_take_or_make(cache, name, copy_to_cache, &bytes, &range->cached, error),
                   error))
        return FEEDLINE_OK;
    TRY(buffer_acquire(bytes.size, false, &range->memory, error));
    memcpy(range->memory->data, bytes.data, bytes.size);
    return FEEDLINE_OK;
}

/* ---- Ranges ---- */

static void fetch_init(struct chunk_fetch *fetch, struct chunks *chunks, const struct stored_file *file,
                       uint64_t offset, uint64_t size, unsigned most_tries)
{
    const struct store *store = store_for(file->info.path);
    *fetch = (struct chunk_fetch){.chunks = chunks,
                                  .file = file,
                                  .offset = offset,
                                  .size = size,
                                  .download = {.info = &file->info,
                                               .offset = offset,
                                               .size = size,
                                               .most_tries = most_tries,
                                               .sink = take_bytes,
                                               .context = fetch,
                                               .cache = chunks->cache,
                                               .ranged = store && !store->may_ignore_ranges}};
}

feedline_status chunk_fetch(struct chunks *chunks, const struct stored_file *file, struct chunk_range *range,
                            unsigned most_tries, feedline_error *error)
{
    struct chunk_fetch fetch;
    fetch_init(&fetch, chunks, file, range->offset, range->size, most_tries);
    AUTO(arena_free) struct arena arena = {0};
    struct blob bytes;
    feedline_status status = try_holder(&fetch, &arena, &bytes) ? keep(&fetch, bytes, range, error)
                             : fetch.download.ranged            ? take_from_store(&fetch, range, error)
                                                                : take_through_gate(&fetch, range, error);
    if (status != FEEDLINE_OK)
        chunk_range_free(range);
    return status;
}

feedline_status chunk_range_read(struct chunks *chunks, const struct stored_file *file,
                                 const struct chunk_range *range, uint64_t offset, size_t size, void *into,
                                 feedline_error *error)
{
    if (range->memory) {
        memcpy(into, range->memory->data + (offset - range->offset), size);
        return FEEDLINE_OK;
    }
    if (cache_read(chunks->cache, range->cached, offset % CHUNK_BYTES, size, into, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    cache_warn(chunks->cache, error);
    struct chunk_fetch fetch;
    fetch_init(&fetch, chunks, file, offset, size, 0);
    fetch.memory = into;
    return download(&fetch, error);
}

void chunk_range_free(struct chunk_range *range)
{
    descriptor_give_back(&range->cached);
    buffer_release(range->memory);
    range->cached = NULL;
    range->memory = NULL;
}

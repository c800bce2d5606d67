#include "worker/storage/chunks.h"

#include <inttypes.h>

#include "common/thread.h"
#include "worker/storage/cache.h"
#include "worker/storage/peers.h"
#include "worker/storage/remote.h"
#include "worker/storage/url.h"

enum { GATES_KEPT = 1024 };

/* A server without ranges answers every request with the whole file. So requests for a file go one at a
 * time until one has been answered with a range. */
struct gate {
    struct table_entry entry;
    pthread_mutex_t mutex;
    bool ranged;
};

struct chunks {
    struct table *gates;
};

struct fetch {
    feedline_file *file;
    struct chunk_range *range;
    struct download download;

    /* The other chunks from a server without ranges. */
    struct draft spill;
    bool spills;
};

static feedline_status open_gate(struct table_entry *entry, void *context, feedline_error *error)
{
    pthread_mutex_init(&((struct gate *)entry)->mutex, NULL);
    return FEEDLINE_OK;
}

static void close_gate(struct table_entry *entry)
{
    pthread_mutex_destroy(&((struct gate *)entry)->mutex);
}

struct chunks *chunks_create(void)
{
    struct chunks *chunks = NEW(struct chunks);
    chunks->gates = table_create(sizeof(struct gate), GATES_KEPT, close_gate);
    return chunks;
}

void chunks_destroy(struct chunks *chunks)
{
    table_destroy(chunks->gates);
    free(chunks);
}

static bool is_whole(const struct fetch *fetch)
{
    return fetch->range->size == chunk_size(fetch->file, fetch->range->offset / CHUNK_BYTES);
}

static feedline_status begin_chunk(feedline_file *file, uint64_t chunk, struct draft *draft,
                                   feedline_error *error)
{
    return draft_begin(file->storage->cache, (struct cache_name){chunk_key(file, chunk), file->info.path},
                       draft, error);
}

/* The bytes are inside one chunk. */
static feedline_status spill(struct fetch *fetch, uint64_t offset, const char *data, size_t size,
                             feedline_error *error)
{
    uint64_t chunk = offset / CHUNK_BYTES;
    if (offset % CHUNK_BYTES == 0) {
        draft_end(&fetch->spill);
        bool is_own = is_whole(fetch) && offset == fetch->range->offset;
        feedline_status status =
            is_own ? FEEDLINE_AGAIN : begin_chunk(fetch->file, chunk, &fetch->spill, error);
        fetch->spills = status == FEEDLINE_OK;
        if (status != FEEDLINE_OK && status != FEEDLINE_AGAIN)
            return status;
    }
    if (!fetch->spills)
        return FEEDLINE_OK;
    if (fetch->file->info.size > fetch->spill.limit)
        return FAIL(error, FEEDLINE_FAILED,
                    "it holds only %" PRIu64 " bytes; give the worker a larger --cache-size",
                    fetch->spill.limit);
    TRY(draft_append(&fetch->spill, data, size, error));
    return fetch->spill.size == chunk_size(fetch->file, chunk) ? draft_commit(&fetch->spill, error)
                                                               : FEEDLINE_OK;
}

static feedline_status take_bytes(void *context, uint64_t offset, const char *data, size_t size,
                                  feedline_error *error)
{
    struct fetch *fetch = context;
    const struct chunk_range *range = fetch->range;
    uint64_t start = MAX(offset, range->offset), stop = MIN(offset + size, range->offset + range->size);
    if (start < stop)
        memcpy(range->bytes + (start - range->offset), data + (start - offset), stop - start);

    for (size_t done = 0, part; !fetch->download.ranged && done < size; done += part) {
        part = MIN(size - done, CHUNK_BYTES - (offset + done) % CHUNK_BYTES);
        if (spill(fetch, offset + done, data + done, part, error) != FEEDLINE_OK)
            return FAIL(error, FEEDLINE_FAILED,
                        "the server has no ranges, so the file must go in the cache: %s", error->message);
    }
    return FEEDLINE_OK;
}

static bool take_from_holder(const struct fetch *fetch)
{
    const struct chunk_range *range = fetch->range;
    uint64_t chunk = range->offset / CHUNK_BYTES;
    struct read_cached_request request = {.offset = range->offset % CHUNK_BYTES, .size = range->size};
    /* Every worker may come to want the same chunk, so the holder downloads it for them all. A part of a
     * chunk is one record's, and only this worker wants it. */
    if (is_whole(fetch)) {
        request.file = fetch->file->info;
        request.chunk = chunk;
    }
    AUTO(arena_free) struct arena arena = {0};
    struct read_cached_reply reply;
    if (!peer_read(&fetch->file->holder, chunk_key(fetch->file, chunk), request, &arena, &reply) ||
        reply.total_size != chunk_size(fetch->file, chunk))
        return false;
    memcpy(range->bytes, reply.data.data, range->size);
    return true;
}

static void store(const struct fetch *fetch, feedline_status begun, struct draft *draft,
                  feedline_error *trouble)
{
    struct chunk_range *range = fetch->range;
    range->stored = begun == FEEDLINE_OK &&
                    draft_append(draft, range->bytes, range->size, trouble) == FEEDLINE_OK &&
                    draft_commit(draft, trouble) == FEEDLINE_OK;
    if (!range->stored)
        cache_warn(fetch->file->storage->cache, trouble);
}

static feedline_status download(struct fetch *fetch, feedline_error *error)
{
    struct storage *storage = fetch->file->storage;
    uint64_t chunk = fetch->range->offset / CHUNK_BYTES;
    AUTO(descriptor_give_back)
    struct descriptor *cached = cache_take(storage->cache, chunk_key(fetch->file, chunk));
    if (cached)
        return FEEDLINE_AGAIN;

    /* The draft tells the host's other workers to wait for this download, rather than repeat it. */
    AUTO(draft_end) struct draft draft = {0};
    feedline_error trouble;
    feedline_status begun =
        is_whole(fetch) ? begin_chunk(fetch->file, chunk, &draft, &trouble) : FEEDLINE_END;
    if (begun == FEEDLINE_AGAIN)
        return begun;
    feedline_status status = remote_download(storage, &fetch->download, error);
    draft_end(&fetch->spill);
    if (status == FEEDLINE_OK && is_whole(fetch))
        store(fetch, begun, &draft, &trouble);
    return status;
}

static feedline_status download_through_gate(struct fetch *fetch, feedline_error *error)
{
    struct table_entry *entry;
    TRY(table_take(fetch->file->storage->chunks->gates, fetch->file->key, open_gate, NULL, &entry, error));
    struct gate *gate = (struct gate *)entry;
    pthread_mutex_lock(&gate->mutex);
    bool alone = !gate->ranged;
    if (!alone)
        pthread_mutex_unlock(&gate->mutex);
    feedline_status status = download(fetch, error);
    if (alone) {
        gate->ranged = fetch->download.ranged;
        pthread_mutex_unlock(&gate->mutex);
    }
    table_give_back(entry);
    return status;
}

feedline_status chunk_fetch(feedline_file *file, struct chunk_range *range, unsigned most_tries,
                            feedline_error *error)
{
    struct fetch fetch = {
        file, range, {&file->info, range->offset, range->size, most_tries, take_bytes, &fetch}};
    if (!take_from_holder(&fetch))
        return url_is_s3(file->info.path) ? download(&fetch, error) : download_through_gate(&fetch, error);

    if (is_whole(&fetch)) {
        AUTO(draft_end) struct draft draft = {0};
        feedline_error trouble;
        feedline_status begun = begin_chunk(file, range->offset / CHUNK_BYTES, &draft, &trouble);
        if (begun == FEEDLINE_AGAIN)
            range->stored = true;
        else
            store(&fetch, begun, &draft, &trouble);
    }
    return FEEDLINE_OK;
}

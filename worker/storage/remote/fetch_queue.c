#include "worker/storage/remote/fetch_queue.h"

#include <unistd.h>
#include <utlist.h>

#include "common/base/clock.h"
#include "common/base/state.h"
#include "common/base/thread.h"
#include "worker/storage/base/io_threads.h"
#include "worker/storage/cache/writer.h"
#include "worker/storage/remote/hot_chunks.h"
#include "worker/storage/remote/peer_ring.h"

#define BUDGET_BYTES (64 * MIB)
#define SCANS_BUDGET_BYTES (48 * MIB) /* which leaves room for the records that a trainer is waiting for */
#define FETCH_OVERHEAD (4 * KIB)
#define TINY_BYTES (4 * KIB)
#define SMALL_GAP_BYTES (4 * KIB) /* between neighbours, such as a tar's headers and padding */

enum { NUM_BUCKETS = 256, PREFETCH_TRIES = 2, UNWANTED_AFTER_MS = 5000, GATHER_US = 500, GLANCE_MS = 500 };

enum fetch_state { FETCH_QUEUED, FETCH_RUNNING, FETCH_READY, FETCH_GONE };

static const struct state_rule fetch_states[] = {
    [FETCH_QUEUED] = {.name = "queued", .next = STATE_BIT(FETCH_RUNNING) | STATE_BIT(FETCH_GONE)},
    [FETCH_RUNNING] = {.name = "running", .next = STATE_BIT(FETCH_READY) | STATE_BIT(FETCH_GONE)},
    [FETCH_READY] = {.name = "ready", .next = STATE_BIT(FETCH_GONE)},
    [FETCH_GONE] = {.name = "gone", .next = STATE_BIT(FETCH_GONE)},
};

struct range_fetch {
    struct range_fetch *prev, *next;               /* in `queued` or `ready` */
    struct range_fetch *bucket_prev, *bucket_next; /* until it is gone */
    struct stored_file *file;                      /* its own */
    storage_key chunk;
    struct chunk_range range;
    enum fetch_state state;
    unsigned users;
    bool awaited;    /* by a scan */
    bool is_for_all; /* a whole chunk, which more may read than asked for it */
    uint64_t bytes_wanted, bytes_read, furthest_read, ready_ms;
    pthread_cond_t settled;
};

struct fetch_queue {
    struct chunks *chunks;
    struct cache *cache;
    struct memory_chunks *memory;
    struct kept_ranges *kept;
    struct activity *activity;
    struct io_threads *io_threads;

    pthread_mutex_t mutex;
    struct range_fetch *buckets[NUM_BUCKETS]; /* by chunk */
    struct range_fetch *queued, *ready;       /* oldest first */
    _Atomic uint64_t bytes;                   /* read without the mutex too */
    size_t num_fetching;
    struct hot_chunks hot;
};

/* ---- The set of fetches; all with the mutex held ---- */

static struct range_fetch **bucket_of(struct fetch_queue *queue, storage_key chunk)
{
    return &queue->buckets[chunk.low64 % NUM_BUCKETS];
}

/* The fetch that holds `offset`. If there is none, shortens `*size` to end where the next one starts. */
static struct range_fetch *find(struct fetch_queue *queue, storage_key chunk, uint64_t offset, uint64_t *size)
{
    struct range_fetch *fetch;
    uint64_t gap = *size;
    DL_FOREACH2 (*bucket_of(queue, chunk), fetch, bucket_next) {
        if (!XXH128_isEqual(fetch->chunk, chunk))
            continue;
        if (fetch->range.offset > offset) {
            gap = MIN(gap, fetch->range.offset - offset);
        } else if (offset < fetch->range.offset + fetch->range.size) {
            *size = MIN(*size, fetch->range.offset + fetch->range.size - offset);
            return fetch;
        }
    }
    *size = gap;
    return NULL;
}

static void free_if_unused(struct fetch_queue *queue, struct range_fetch *fetch)
{
    if (fetch->state != FETCH_GONE || fetch->users > 0)
        return;
    queue->bytes -= fetch->range.size + FETCH_OVERHEAD;
    pthread_cond_destroy(&fetch->settled);
    free(fetch->file);
    chunk_range_free(&fetch->range);
    free(fetch);
}

static void set_state(struct fetch_queue *queue, struct range_fetch *fetch, enum fetch_state state)
{
    if (fetch->state == FETCH_QUEUED)
        DL_DELETE(queue->queued, fetch);
    if (fetch->state == FETCH_READY)
        DL_DELETE(queue->ready, fetch);
    if (state == FETCH_READY)
        DL_APPEND(queue->ready, fetch);
    if (state == FETCH_GONE && fetch->state != FETCH_GONE)
        DL_DELETE2(*bucket_of(queue, fetch->chunk), fetch, bucket_prev, bucket_next);
    queue->num_fetching += (size_t)(state == FETCH_RUNNING) - (size_t)(fetch->state == FETCH_RUNNING);
    STATE_MOVE(&fetch->state, fetch_states, state);
    free_if_unused(queue, fetch);
}

/* The first fetch that is all of the chunk. */
static struct range_fetch *find_whole(struct fetch_queue *queue, const struct stored_file *file,
                                      uint64_t chunk)
{
    storage_key key = chunk_key(file, chunk);
    struct range_fetch *fetch;
    DL_FOREACH2 (*bucket_of(queue, key), fetch, bucket_next)
        if (XXH128_isEqual(fetch->chunk, key) && fetch->range.size == chunk_size(file, chunk))
            return fetch;
    return NULL;
}

static bool is_used_up(const struct range_fetch *fetch)
{
    return !fetch->awaited && fetch->bytes_read >= fetch->bytes_wanted &&
           (fetch->is_for_all || fetch->furthest_read == fetch->range.offset + fetch->range.size);
}

/* Drops what has been read, or has waited so long that its split was probably cancelled. */
static bool make_room(struct fetch_queue *queue, uint64_t most)
{
    struct range_fetch *fetch, *next;
    DL_FOREACH_SAFE (queue->ready, fetch, next) {
        if (queue->bytes <= most)
            break;
        if (is_used_up(fetch) || (!fetch->awaited && clock_ms() > fetch->ready_ms + UNWANTED_AFTER_MS))
            set_state(queue, fetch, FETCH_GONE);
    }
    return queue->bytes <= most;
}

/* NULL if it is `optional` and there is no room. */
static struct range_fetch *add(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset,
                               uint64_t size, bool whole_chunk, bool optional)
{
    uint64_t chunk = offset / CHUNK_BYTES,
             budget = file->scan == SCAN_ALL ? SCANS_BUDGET_BYTES : BUDGET_BYTES;
    struct chunk_range range = {.offset = offset, .size = size};
    if (whole_chunk)
        range = (struct chunk_range){.offset = chunk * CHUNK_BYTES, .size = chunk_size(file, chunk)};
    if (!make_room(queue, budget - range.size - FETCH_OVERHEAD) && optional)
        return NULL;

    struct cache_peer *holder =
        file->ring ? peer_ring_holder(file->ring, chunk_key(file, chunk)) : file->holder;
    struct range_fetch *fetch = NEW(struct range_fetch);
    *fetch = (struct range_fetch){
        .file = stored_file_new(sizeof *file, &file->info, file->key, holder),
        .chunk = chunk_key(file, chunk),
        .range = range,
        .is_for_all = whole_chunk,
        .bytes_wanted = size,
    };
    thread_condition_init(&fetch->settled);
    fetch->file->is_shared = file->is_shared;
    fetch->file->is_read_once = file->is_read_once && !whole_chunk;
    fetch->range.avoids_cache =
        whole_chunk && memory_chunks_state(queue->memory, fetch->chunk) == CHUNK_RESERVED;
    DL_APPEND(queue->queued, fetch);
    DL_APPEND2(*bucket_of(queue, fetch->chunk), fetch, bucket_prev, bucket_next);
    queue->bytes += range.size + FETCH_OVERHEAD;
    return fetch;
}

/* The fetch that ends last before `offset`, if little lies between. */
static struct range_fetch *find_neighbour(struct fetch_queue *queue, storage_key chunk, uint64_t offset,
                                          uint64_t size)
{
    struct range_fetch *fetch, *nearest = NULL;
    uint64_t gap = MAX(SMALL_GAP_BYTES, size / 4);
    DL_FOREACH2 (*bucket_of(queue, chunk), fetch, bucket_next) {
        uint64_t end = fetch->range.offset + fetch->range.size;
        if (XXH128_isEqual(fetch->chunk, chunk) && end <= offset && offset - end <= gap) {
            gap = offset - end;
            nearest = fetch;
        }
    }
    return nearest;
}

/* Sets a range coming that no fetch has. False if there is no room. */
static bool add_ahead(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset,
                      uint64_t size, bool whole_chunk)
{
    if (!make_room(queue, BUDGET_BYTES - size - FETCH_OVERHEAD))
        return false;
    /* The gap comes too: a reader that takes both at once would have to stop for it. */
    struct range_fetch *fetch =
        whole_chunk ? NULL : find_neighbour(queue, chunk_key(file, offset / CHUNK_BYTES), offset, size);
    uint64_t from = fetch ? fetch->range.offset + fetch->range.size : offset;
    if (fetch && fetch->state == FETCH_QUEUED) {
        fetch->range.size += offset + size - from;
        fetch->bytes_wanted += size;
        queue->bytes += offset + size - from;
        return true;
    }
    if (!(fetch = add(queue, file, from, offset + size - from, whole_chunk, true)))
        return false;
    fetch->bytes_wanted = size;
    io_threads_wake(queue->io_threads);
    return true;
}

/* Lets go of the mutex meanwhile. The caller is one of the fetch's users. A fetch that fails sends its
 * readers back to the start. */
static feedline_status run(struct fetch_queue *queue, struct range_fetch *fetch, unsigned tries,
                           feedline_error *error)
{
    set_state(queue, fetch, FETCH_RUNNING);
    struct chunk_range range = fetch->range;
    pthread_mutex_unlock(&queue->mutex);
    activity_note_slow(queue->activity, REMOTE_SLOW_FOR_MS);
    feedline_status status = chunk_fetch(queue->chunks, fetch->file, &range, tries, error);
    if (range.memory && fetch->file->is_shared && !fetch->file->holder)
        kept_ranges_add(queue->kept, fetch->chunk, range.offset, range.size, range.memory);
    bool is_kept =
        fetch->is_for_all && range.memory && memory_chunks_fill(queue->memory, fetch->chunk, range.memory);
    pthread_mutex_lock(&queue->mutex);

    fetch->range = range;
    fetch->ready_ms = clock_ms();
    pthread_cond_broadcast(&fetch->settled);
    /* Its descriptor keeps a cached chunk for whoever asked, whatever the cache evicts meanwhile. */
    bool waits = range.memory ? !is_kept : range.cached && !is_used_up(fetch);
    set_state(queue, fetch, waits ? FETCH_READY : FETCH_GONE);
    return status;
}

static void let_go(struct fetch_queue *queue, struct range_fetch *fetch)
{
    fetch->users--;
    free_if_unused(queue, fetch);
}

static void drop_all(struct fetch_queue *queue)
{
    hot_chunks_clear(&queue->hot);
    while (queue->queued)
        set_state(queue, queue->queued, FETCH_GONE);
    while (queue->ready)
        set_state(queue, queue->ready, FETCH_GONE);
}

/* ---- Fetching ahead ---- */

static void fetch_next(void *context)
{
    struct fetch_queue *queue = context;
    usleep(GATHER_US); /* for the neighbours that are asked for next */
    LOCK(&queue->mutex);
    struct range_fetch *fetch = queue->queued;
    if (!fetch)
        return;
    feedline_error left_to_the_read;
    fetch->users++;
    run(queue, fetch, PREFETCH_TRIES, &left_to_the_read);
    let_go(queue, fetch);
}

struct fetch_queue *fetch_queue_create(struct chunks *chunks, struct cache *cache,
                                       struct memory_chunks *memory, struct kept_ranges *kept,
                                       struct activity *activity)
{
    struct fetch_queue *queue = NEW(struct fetch_queue);
    queue->chunks = chunks;
    queue->cache = cache;
    queue->memory = memory;
    queue->kept = kept;
    queue->activity = activity;
    queue->io_threads = io_threads_create(fetch_next, queue);
    pthread_mutex_init(&queue->mutex, NULL);
    return queue;
}

bool fetch_queue_is_busy(struct fetch_queue *queue)
{
    LOCK(&queue->mutex);
    return queue->queued || queue->num_fetching;
}

void fetch_queue_rest(struct fetch_queue *queue)
{
    LOCK(&queue->mutex);
    drop_all(queue);
}

void fetch_queue_destroy(struct fetch_queue *queue)
{
    fetch_queue_rest(queue);
    io_threads_destroy(queue->io_threads);
    drop_all(queue);
    free(queue);
}

/* With the mutex held, for a part of a read of `size` bytes that neither the cache nor a fetch has. */
static bool wants_whole_chunk(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk,
                              uint64_t size)
{
    return file->scan == SCAN_ALL ||
           (file->scan == SCAN_NONE && size < TINY_BYTES && size < chunk_size(file, chunk) &&
            hot_chunks_miss(&queue->hot, chunk_key(file, chunk), chunk_size(file, chunk),
                            cache_limit(queue->cache)));
}

static uint64_t part_in_chunk(uint64_t offset, uint64_t end)
{
    return MIN(end - offset, CHUNK_BYTES - offset % CHUNK_BYTES);
}

/* The range is inside one chunk, and a part of one of `whole_size`. False if there is no room. */
static bool enqueue(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset, uint64_t size,
                    uint64_t whole_size)
{
    uint64_t chunk = offset / CHUNK_BYTES;
    if (memory_chunks_state(queue->memory, chunk_key(file, chunk)) == CHUNK_HELD ||
        cache_prefetch(queue->cache, chunk_key(file, chunk), offset % CHUNK_BYTES, size))
        return true;

    LOCK(&queue->mutex);
    for (uint64_t end = offset + size, part; offset < end; offset += part) {
        part = end - offset;
        if (!find(queue, chunk_key(file, chunk), offset, &part) &&
            !kept_ranges_read(queue->kept, chunk_key(file, chunk), offset, &part, NULL) &&
            !add_ahead(queue, file, offset, part, wants_whole_chunk(queue, file, chunk, whole_size)))
            return false;
    }
    return true;
}

void fetch_queue_prefetch(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset,
                          uint64_t size)
{
    for (uint64_t end = offset + size; offset < end; offset += part_in_chunk(offset, end))
        if (!enqueue(queue, file, offset, part_in_chunk(offset, end), size))
            return;
}

/* In a small cache, what comes early would push out what is being read. */
uint64_t fetch_queue_scan_depth(struct fetch_queue *queue)
{
    enum { FEWEST_CHUNKS = 2, SHARE_OF_CACHE = 16 };
    uint64_t room = cache_limit(queue->cache) / CHUNK_BYTES;
    return room ? MIN(MAX(room / SHARE_OF_CACHE, FEWEST_CHUNKS), DEEPEST_SCAN) : DEEPEST_SCAN / 2;
}

bool fetch_queue_await(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk,
                       bool optional)
{
    if (memory_chunks_state(queue->memory, chunk_key(file, chunk)) == CHUNK_HELD ||
        cache_may_have(queue->cache, chunk_key(file, chunk)))
        return true;
    LOCK(&queue->mutex);
    struct range_fetch *fetch = find_whole(queue, file, chunk);
    if (!fetch && (fetch = add(queue, file, chunk * CHUNK_BYTES, 0, true, optional)))
        io_threads_wake(queue->io_threads);
    if (fetch)
        fetch->awaited = true;
    return fetch != NULL;
}

void fetch_queue_stop_awaiting(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk)
{
    LOCK(&queue->mutex);
    struct range_fetch *fetch = find_whole(queue, file, chunk);
    if (!fetch)
        return;
    fetch->awaited = false;
    if (fetch->range.cached && is_used_up(fetch))
        set_state(queue, fetch, FETCH_GONE);
}

void fetch_queue_for_peer(struct fetch_queue *queue, const struct stored_file *file, uint64_t chunk)
{
    storage_key key = chunk_key(file, chunk);
    cache_reopen(queue->cache, key);
    bool is_cached = cache_may_have(queue->cache, key);
    LOCK(&queue->mutex);
    /* Two jobs may have different holders for a file, and each of those would wait for the other. */
    struct range_fetch *fetch;
    DL_FOREACH2 (*bucket_of(queue, key), fetch, bucket_next)
        if (XXH128_isEqual(fetch->chunk, key))
            fetch->file->holder = NULL;
    /* A descriptor of an evicted chunk serves this worker alone. */
    if (!is_cached && (fetch = find_whole(queue, file, chunk)) && fetch->range.cached && !fetch->awaited)
        set_state(queue, fetch, FETCH_GONE);
    if (!is_cached && !find_whole(queue, file, chunk) && add(queue, file, chunk * CHUNK_BYTES, 0, true, true))
        io_threads_wake(queue->io_threads);
}

/* ---- Reading ---- */

/* With the mutex held. Sets `*size` to 0 if the fetch has failed for another. */
static feedline_status read_from_fetch(struct fetch_queue *queue, const struct stored_file *file,
                                       struct range_fetch *fetch, bool may_run, uint64_t offset,
                                       uint64_t *size, char *into, feedline_error *error)
{
    fetch->users++;
    feedline_status status = FEEDLINE_OK;
    if (fetch->state == FETCH_QUEUED && may_run)
        status = run(queue, fetch, file->is_for_peer ? PREFETCH_TRIES : 0, error);
    while (fetch->state == FETCH_QUEUED || fetch->state == FETCH_RUNNING) {
        thread_wait(&fetch->settled, &queue->mutex, cache_stand_in ? clock_ms() + GLANCE_MS : NEVER_MS);
        pthread_mutex_unlock(&queue->mutex);
        cache_stand_in_show_life();
        pthread_mutex_lock(&queue->mutex);
    }

    if (fetch->range.memory || fetch->range.cached) {
        pthread_mutex_unlock(&queue->mutex);
        status = chunk_range_read(queue->chunks, fetch->file, &fetch->range, offset, *size, into, error);
        pthread_mutex_lock(&queue->mutex);
    } else {
        *size = 0;
    }
    fetch->bytes_read += *size;
    fetch->furthest_read = MAX(fetch->furthest_read, offset + *size);
    /* A whole chunk that the cache would not take stays for as long as there is room. */
    if (is_used_up(fetch) && !(fetch->is_for_all && fetch->range.memory))
        set_state(queue, fetch, FETCH_GONE);
    let_go(queue, fetch);
    return status;
}

/* The chunk may be in the cache, and a fetch for it still be waiting for this reader. */
static bool is_in_queue(struct fetch_queue *queue, storage_key chunk, uint64_t offset, uint64_t size)
{
    if (!queue->bytes)
        return false;
    LOCK(&queue->mutex);
    return find(queue, chunk, offset, &size);
}

static bool read_from_cache(struct cache *cache, storage_key chunk, uint64_t offset, uint64_t size,
                            char *into)
{
    AUTO(descriptor_give_back) struct descriptor *cached = cache_take(cache, chunk);
    feedline_error fetched_again;
    return cached &&
           cache_read(cache, cached, offset % CHUNK_BYTES, size, into, &fetched_again) == FEEDLINE_OK;
}

static bool read_from_memory(struct memory_chunks *memory, const struct stored_file *file, storage_key chunk,
                             uint64_t offset, uint64_t size, char *into)
{
    struct buffer *buffer = memory_chunks_take(memory, chunk, file->is_being_indexed ? 0 : size, NULL);
    if (!buffer)
        return false;
    memcpy(into, buffer->data + offset % CHUNK_BYTES, size);
    buffer_release(buffer);
    return true;
}

feedline_status fetch_queue_read(struct fetch_queue *queue, const struct stored_file *file, uint64_t offset,
                                 size_t size, void *into, feedline_error *error)
{
    if (size > CHUNK_BYTES && file->scan != SCAN_ALL)
        fetch_queue_prefetch(queue, file, offset, size);
    for (uint64_t at = offset, end = offset + size, part; at < end; at += part) {
        char *to = (char *)into + (at - offset);
        storage_key chunk = chunk_key(file, at / CHUNK_BYTES);
        part = part_in_chunk(at, end);
        if (!is_in_queue(queue, chunk, at, part) &&
            (kept_ranges_read(queue->kept, chunk, at, &part, to) ||
             read_from_memory(queue->memory, file, chunk, at, part, to) ||
             read_from_cache(queue->cache, chunk, at, part, to)))
            continue;
        LOCK(&queue->mutex);
        struct range_fetch *fetch = find(queue, chunk, at, &part);
        if (fetch && fetch->file->holder && file->is_for_peer)
            return FAIL(error, FEEDLINE_NOT_FOUND, "this worker takes another for the holder");
        /* A thread that must show life leaves to others what they are about to fetch. */
        bool may_run = !fetch || !cache_stand_in;
        if (!fetch)
            fetch = add(queue, file, at, part, wants_whole_chunk(queue, file, at / CHUNK_BYTES, size), false);
        TRY(read_from_fetch(queue, file, fetch, may_run, at, &part, to, error));
    }
    return FEEDLINE_OK;
}

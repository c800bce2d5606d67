#include "worker/storage/read_cached.h"

#include "common/base/io.h"
#include "common/base/text.h"
#include "worker/storage/file_internal.h"
#include "worker/storage/shard.h"

/* The remote file that the key is a chunk of, or NULL. */
static feedline_file *open_named(struct storage *storage, storage_key key,
                                 const struct read_cached_request *request)
{
    const struct file_info *info = &request->file;
    feedline_file *file;
    feedline_error refusal;
    if (text_is_empty(info->path) || !file_is_remote(info) ||
        request->chunk >= howmany(info->size, CHUNK_BYTES) ||
        file_open(storage, info, &file, &refusal) != FEEDLINE_OK)
        return NULL;
    if (XXH128_isEqual(key, chunk_key(&file->stored, request->chunk)))
        return file;
    file_close(file);
    return NULL;
}

/* Whether a chunk that is not in the cache is worth asking for again. */
static bool start_fetching(struct storage *storage, storage_key key,
                           const struct read_cached_request *request)
{
    AUTO(file_cleanup) feedline_file *file = open_named(storage, key, request);
    if (file)
        fetch_queue_for_peer(storage->fetches, &file->stored, request->chunk);
    return file;
}

static size_t size_to_send(const struct read_cached_request *request, uint64_t total)
{
    return MIN(MIN(request->size, PEER_LARGEST_REPLY), total - MIN(request->offset, total));
}

static void send_part(struct blob whole, const struct read_cached_request *request, struct arena *arena,
                      struct read_cached_reply *reply)
{
    size_t size = size_to_send(request, whole.size);
    const char *start = (const char *)whole.data + MIN(request->offset, whole.size);
    *reply = (struct read_cached_reply){.total_size = whole.size,
                                        .data = {.data = arena_copy(arena, start, size), .size = size}};
}

static bool read_memory_chunk(struct storage *storage, storage_key key,
                              const struct read_cached_request *request, struct arena *arena,
                              struct read_cached_reply *reply)
{
    uint64_t size;
    struct buffer *chunk =
        memory_chunks_take(storage->memory_chunks, key, MIN(request->size, CHUNK_BYTES), &size);
    if (chunk)
        send_part((struct blob){.data = chunk->data, .size = size}, request, arena, reply);
    buffer_release(chunk);
    return chunk != NULL;
}

/* The cache may have lost an index that is in use, or never have taken it. */
static bool read_open_index(struct storage *storage, storage_key key,
                            const struct read_cached_request *request, struct arena *arena,
                            struct read_cached_reply *reply)
{
    struct blob index;
    struct shard *shard = shard_peek(storage, key, &index);
    if (!shard)
        return false;
    send_part(index, request, arena, reply);
    shard_close(shard);
    return true;
}

static feedline_status read_shared(struct storage *storage, storage_key key,
                                   const struct read_cached_request *request, struct arena *arena,
                                   struct read_cached_reply *reply, feedline_error *error)
{
    AUTO(file_cleanup) feedline_file *file = open_named(storage, key, request);
    if (!file)
        return FAIL(error, FEEDLINE_NOT_FOUND, "this worker may not fetch %s", request->key);
    file->stored.is_shared = file->stored.is_for_peer = file->stored.is_read_once = true;
    uint64_t total = chunk_size(&file->stored, request->chunk);
    size_t size = size_to_send(request, total);
    void *data = arena_alloc(arena, size);
    *reply = (struct read_cached_reply){.total_size = total, .data = {.data = data, .size = size}};
    return file_read(file, request->chunk * CHUNK_BYTES + MIN(request->offset, total), size, data, error);
}

feedline_status storage_read_cached(struct storage *storage, const struct read_cached_request *request,
                                    struct arena *arena, struct read_cached_reply *reply,
                                    feedline_error *error)
{
    storage_key key;
    if (!key_parse(request->key, &key))
        return FAIL(error, FEEDLINE_INVALID, "a cache key has %d hexadecimal digits", KEY_DIGITS);
    if (request->is_shared)
        return read_shared(storage, key, request, arena, reply, error);
    if (read_open_index(storage, key, request, arena, reply) ||
        read_memory_chunk(storage, key, request, arena, reply))
        return FEEDLINE_OK;
    uint64_t total;
    AUTO(free_pointer) char *origin = NULL;
    AUTO(io_close) int fd = cache_open(storage->cache, key, &total, &origin);
    *reply = (struct read_cached_reply){.coming = fd < 0 && start_fetching(storage, key, request)};
    if (reply->coming)
        return FEEDLINE_OK;
    if (fd < 0)
        return FAIL(error, FEEDLINE_NOT_FOUND, "%s is not in this worker's cache", request->key);
    /* The cache may be shared with a worker that is allowed more. */
    if (allow_check(&storage->allow, origin, error) != FEEDLINE_OK)
        return allow_refuse(request->key, error);

    size_t size = size_to_send(request, total);
    void *data = arena_alloc(arena, size);
    if (io_read_at(fd, request->offset, size, data) != (ssize_t)size)
        return FAIL(error, FEEDLINE_IO, "cannot read %s from this worker's cache", request->key);
    *reply = (struct read_cached_reply){.total_size = total, .data = {.data = data, .size = size}};
    return FEEDLINE_OK;
}

#include "worker/storage/remote/scan_room.h"

#define LEAST_MARGIN_BYTES (8 * CHUNK_BYTES)

/* The cache evicts the oldest first, so an entry lasts until about its size has been added, by any worker.
 * The margin is for downloads under way, and for what an eviction takes beyond its need. */
static uint64_t cache_until(struct cache *cache, struct scan_backlog backlog)
{
    uint64_t limit = cache_limit(cache), margin = MAX(limit / 8, LEAST_MARGIN_BYTES);
    if (backlog.bytes <= limit)
        return UINT64_MAX;
    if (!backlog.cache_mark || limit <= margin)
        return 0;
    atomic_compare_exchange_strong(backlog.cache_mark, &(uint64_t){0},
                                   cache_bytes_added(cache) + limit - margin);
    return *backlog.cache_mark;
}

void scan_room_find(struct scan_room *room, const struct stored_file *file, struct scan_backlog backlog)
{
    room->cache_until = cache_until(room->cache, backlog);
    scan_room_review(room, file, 0);
}

static bool reserve(struct scan_room *room, const struct stored_file *file, uint64_t chunk)
{
    storage_key key = chunk_key(file, chunk);
    return cache_may_have(room->cache, key) ||
           memory_chunks_reserve(room->memory, key, chunk_size(file, chunk));
}

void scan_room_review(struct scan_room *room, const struct stored_file *file, uint64_t chunk)
{
    if (!room->cache || room->has_left_cache || room->cache_until == UINT64_MAX ||
        (room->cache_until && cache_bytes_added(room->cache) < room->cache_until))
        return;
    room->has_left_cache = true;
    /* All at once, or the scans of later files would take the room from under it. */
    room->memory_start = room->memory_end = chunk;
    while (room->memory_end * CHUNK_BYTES < file->info.size && reserve(room, file, room->memory_end))
        room->memory_end++;
}

void scan_room_end(struct scan_room *room, const struct stored_file *file)
{
    for (uint64_t chunk = room->memory_start; chunk < room->memory_end; chunk++)
        memory_chunks_cancel(room->memory, chunk_key(file, chunk));
}

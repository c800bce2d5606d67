/* Where the chunks that an indexing scan downloads wait until their records are read: in the cache while that
 * has room, and then in memory. Past that they would be downloaded twice, so the scan does better to skip
 * what it can. Only the thread that scans may call. */
#pragma once

#include "worker/storage/remote/chunks.h"
#include "worker/storage/remote/memory_chunks.h"

/* The files that a job has had indexed, and has yet to read. Zeroed, it leaves everything to the cache. */
struct scan_backlog {
    uint64_t bytes; /* at the most */
    /* If the job indexes all before it reads any, the first may as well fill the cache. Then this is a word
     * that its scans share, zero at first. Otherwise NULL. */
    _Atomic uint64_t *cache_mark;
};

/* Set the first two, or zero all for a file that is not being indexed. */
struct scan_room {
    struct cache *cache;
    struct memory_chunks *memory;
    uint64_t cache_until; /* by `cache_bytes_added` */
    bool has_left_cache;
    uint64_t memory_start, memory_end; /* the chunks that have room there, from then on */
};

/* Before the first read. */
void scan_room_find(struct scan_room *room, const struct stored_file *file, struct scan_backlog backlog);
/* Now and then. `chunk` is the first that has not been set coming. */
void scan_room_review(struct scan_room *room, const struct stored_file *file, uint64_t chunk);
/* Gives up what has not been filled. */
void scan_room_end(struct scan_room *room, const struct stored_file *file);

static inline bool scan_room_keeps(const struct scan_room *room, uint64_t offset)
{
    return !room->has_left_cache || offset / CHUNK_BYTES < room->memory_end;
}

/* Getting a range of a remote file by the cheapest way: from the worker that holds the file, or else from
 * the store. The cache keeps remote files in chunks of a fixed size. Any thread may call, and blocks. */
#pragma once

#include "common/base/limits.h"
#include "common/data/buffer.h"
#include "worker/storage/cache/cache.h"
#include "worker/storage/stores/registry.h"

#define CHUNK_BYTES (2 * MIB) /* part of the cache's format, and of what peers ask */

/* Borrows both. */
struct chunks *chunks_create(struct cache *cache, struct stores *stores);
void chunks_destroy(struct chunks *chunks);

static inline storage_key chunk_key(const struct stored_file *file, uint64_t chunk)
{
    return key_with_number(file->key, chunk);
}

static inline uint64_t chunk_size(const struct stored_file *file, uint64_t chunk)
{
    return MIN(CHUNK_BYTES, file->info.size - chunk * CHUNK_BYTES);
}

struct chunk_range {
    uint64_t offset, size; /* in the file, and inside one chunk */
    bool avoids_cache;
    /* Once it is fetched, one of these is set. A whole chunk goes straight into the cache if it can. */
    struct descriptor *cached;
    struct buffer *memory;
};

/* `most_tries` is 0 for the usual number. */
MUST_USE feedline_status chunk_fetch(struct chunks *chunks, const struct stored_file *file,
                                     struct chunk_range *range, unsigned most_tries, feedline_error *error);
/* Copies part of a range that has been fetched. `offset` is in the file. */
MUST_USE feedline_status chunk_range_read(struct chunks *chunks, const struct stored_file *file,
                                          const struct chunk_range *range, uint64_t offset, size_t size,
                                          void *into, feedline_error *error);
void chunk_range_free(struct chunk_range *range);

#include "worker/storage/remote/kept_ranges.h"

#include <utlist.h>

#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/thread.h"

enum { NUM_BUCKETS = 256, LEAST_WEIGHT = 16 * KIB /* which bounds how many there are */ };

struct kept_range {
    storage_key chunk;
    uint64_t offset, size;
    struct buffer *buffer;
    struct kept_range *prev, *next, *bucket_prev, *bucket_next;
};

struct kept_ranges {
    pthread_mutex_t mutex;
    struct kept_range *buckets[NUM_BUCKETS]; /* by chunk */
    struct kept_range *by_age;               /* oldest first */
    _Atomic uint64_t bytes;                  /* read without the mutex too */
    uint64_t most_bytes;
};

struct kept_ranges *kept_ranges_create(uint64_t most_bytes)
{
    struct kept_ranges *kept = NEW(struct kept_ranges);
    *kept = (struct kept_ranges){.mutex = PTHREAD_MUTEX_INITIALIZER, .most_bytes = most_bytes};
    return kept;
}

static struct kept_range **bucket_of(struct kept_ranges *kept, storage_key chunk)
{
    return &kept->buckets[chunk.low64 % NUM_BUCKETS];
}

static uint64_t weight_of(const struct kept_range *range)
{
    return MAX(range->buffer->capacity, LEAST_WEIGHT);
}

static void shrink(struct kept_ranges *kept, uint64_t most_bytes)
{
    while (kept->by_age && kept->bytes > most_bytes) {
        struct kept_range *oldest = kept->by_age;
        DL_DELETE(kept->by_age, oldest);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in its bucket
        DL_DELETE2(*bucket_of(kept, oldest->chunk), oldest, bucket_prev, bucket_next);
        kept->bytes -= weight_of(oldest);
        buffer_release(oldest->buffer);
        free(oldest);
    }
}

bool kept_ranges_is_empty(struct kept_ranges *kept)
{
    return !kept->bytes;
}

void kept_ranges_clear(struct kept_ranges *kept)
{
    LOCK(&kept->mutex);
    shrink(kept, 0);
}

void kept_ranges_destroy(struct kept_ranges *kept)
{
    kept_ranges_clear(kept);
    free(kept);
}

void kept_ranges_add(struct kept_ranges *kept, storage_key chunk, uint64_t offset, uint64_t size,
                     struct buffer *buffer)
{
    struct kept_range *range = NEW(struct kept_range);
    *range =
        (struct kept_range){.chunk = chunk, .offset = offset, .size = size, .buffer = buffer_retain(buffer)};
    LOCK(&kept->mutex);
    DL_APPEND(kept->by_age, range);
    DL_APPEND2(*bucket_of(kept, chunk), range, bucket_prev, bucket_next);
    kept->bytes += weight_of(range);
    shrink(kept, kept->most_bytes);
}

bool kept_ranges_read(struct kept_ranges *kept, storage_key chunk, uint64_t offset, uint64_t *size,
                      void *into)
{
    if (!kept->bytes)
        return false;
    LOCK(&kept->mutex);
    const struct kept_range *range;
    DL_FOREACH2 (*bucket_of(kept, chunk), range, bucket_next) {
        if (!XXH128_isEqual(range->chunk, chunk) || offset - range->offset >= range->size)
            continue;
        *size = MIN(*size, range->offset + range->size - offset);
        if (into)
            memcpy(into, range->buffer->data + (offset - range->offset), *size);
        return true;
    }
    return false;
}

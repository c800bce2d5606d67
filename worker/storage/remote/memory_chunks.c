#include "worker/storage/remote/memory_chunks.h"

#include <uthash.h>

#include "common/base/clock.h"
#include "common/base/limits.h"
#include "common/base/memory.h"
#include "common/base/thread.h"

enum {
    LEAST_WEIGHT = 64 * KIB, /* which bounds how many there are */
    PASSED_OVER_TIMES = 16,
    UNWANTED_AFTER_MS = 300000,
};

struct memory_chunk {
    storage_key key;
    struct buffer *buffer; /* NULL until it has come */
    uint64_t size, used, reserved_ms;
    uint64_t last_read; /* by `num_reads`; 0 if it has had none */
    UT_hash_handle hh;
};

struct memory_chunks {
    pthread_mutex_t mutex;
    struct memory_chunk *by_key; /* oldest first */
    _Atomic uint64_t bytes;      /* read without the mutex too */
    uint64_t most_bytes, num_reads;
};

struct memory_chunks *memory_chunks_create(uint64_t most_bytes)
{
    struct memory_chunks *memory = NEW(struct memory_chunks);
    *memory = (struct memory_chunks){.mutex = PTHREAD_MUTEX_INITIALIZER, .most_bytes = most_bytes};
    return memory;
}

static struct memory_chunk *find(const struct memory_chunks *memory, storage_key key)
{
    struct memory_chunk *chunk;
    HASH_FIND(hh, memory->by_key, &key, sizeof key, chunk);
    return chunk;
}

static void drop(struct memory_chunks *memory, struct memory_chunk *chunk)
{
    HASH_DEL(memory->by_key, chunk);
    memory->bytes -= MAX(chunk->size, LEAST_WEIGHT);
    buffer_release(chunk->buffer);
    free(chunk);
}

void memory_chunks_clear(struct memory_chunks *memory)
{
    LOCK(&memory->mutex);
    while (memory->by_key)
        drop(memory, memory->by_key);
}

void memory_chunks_destroy(struct memory_chunks *memory)
{
    memory_chunks_clear(memory);
    free(memory);
}

enum memory_chunk_state memory_chunks_state(struct memory_chunks *memory, storage_key key)
{
    if (!memory->bytes)
        return CHUNK_ABSENT;
    LOCK(&memory->mutex);
    const struct memory_chunk *chunk = find(memory, key);
    return !chunk ? CHUNK_ABSENT : chunk->buffer ? CHUNK_HELD : CHUNK_RESERVED;
}

/* Not all of its bytes need be records, or records that the job wants. So a chunk is also spent once the
 * reading has come to it and has moved on to the others. */
static bool is_spent(const struct memory_chunks *memory, const struct memory_chunk *chunk, uint64_t now_ms)
{
    uint64_t patience = (uint64_t)PASSED_OVER_TIMES * HASH_COUNT(memory->by_key);
    return chunk->used >= chunk->size - chunk->size / 8 ||
           (chunk->last_read && memory->num_reads - chunk->last_read > patience) ||
           now_ms - chunk->reserved_ms > UNWANTED_AFTER_MS;
}

bool memory_chunks_reserve(struct memory_chunks *memory, storage_key key, uint64_t size)
{
    LOCK(&memory->mutex);
    struct memory_chunk *chunk, *next;
    if (find(memory, key))
        return true;
    uint64_t weight = MAX(size, LEAST_WEIGHT), now_ms = clock_ms();
    HASH_ITER (hh, memory->by_key, chunk, next) {
        if (memory->bytes + weight <= memory->most_bytes)
            break;
        if (is_spent(memory, chunk, now_ms))
            drop(memory, chunk);
    }
    if (memory->bytes + weight > memory->most_bytes)
        return false;
    chunk = NEW(struct memory_chunk);
    *chunk = (struct memory_chunk){.key = key, .size = size, .reserved_ms = now_ms};
    HASH_ADD(hh, memory->by_key, key, sizeof key, chunk);
    memory->bytes += weight;
    return true;
}

void memory_chunks_cancel(struct memory_chunks *memory, storage_key key)
{
    LOCK(&memory->mutex);
    struct memory_chunk *chunk = find(memory, key);
    if (chunk && !chunk->buffer)
        drop(memory, chunk);
}

bool memory_chunks_fill(struct memory_chunks *memory, storage_key key, struct buffer *buffer)
{
    LOCK(&memory->mutex);
    struct memory_chunk *chunk = find(memory, key);
    if (chunk && !chunk->buffer)
        chunk->buffer = buffer_retain(buffer);
    return chunk != NULL;
}

struct buffer *memory_chunks_take(struct memory_chunks *memory, storage_key key, uint64_t used,
                                  uint64_t *size)
{
    if (!memory->bytes)
        return NULL;
    LOCK(&memory->mutex);
    struct memory_chunk *chunk = find(memory, key);
    if (!chunk || !chunk->buffer)
        return NULL;
    chunk->used += used;
    if (used)
        chunk->last_read = ++memory->num_reads;
    if (size)
        *size = chunk->size;
    return buffer_retain(chunk->buffer);
}

/* Chunks that a scan downloaded and the cache has no room for. They wait in memory until their records are
 * read. A chunk gives way to a new one only once it has served its purpose, so when there are too many, the
 * earliest stay. Any thread may call. */
#pragma once

#include "common/data/buffer.h"
#include "worker/storage/base/key.h"

enum memory_chunk_state { CHUNK_ABSENT, CHUNK_RESERVED, CHUNK_HELD };

struct memory_chunks *memory_chunks_create(uint64_t most_bytes);
void memory_chunks_clear(struct memory_chunks *memory);
void memory_chunks_destroy(struct memory_chunks *memory);

enum memory_chunk_state memory_chunks_state(struct memory_chunks *memory, storage_key key);

/* False if there is no room. */
bool memory_chunks_reserve(struct memory_chunks *memory, storage_key key, uint64_t size);
/* Gives up the room, unless it has been filled. */
void memory_chunks_cancel(struct memory_chunks *memory, storage_key key);
/* Retains the buffer. False unless room was reserved. */
bool memory_chunks_fill(struct memory_chunks *memory, storage_key key, struct buffer *buffer);

/* NULL if it is not there; else the caller releases it. `used` is how many bytes the caller will use up.
 * `size` may be NULL. */
struct buffer *memory_chunks_take(struct memory_chunks *memory, storage_key key, uint64_t used,
                                  uint64_t *size);

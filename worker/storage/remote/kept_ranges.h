/* Ranges that this worker has downloaded as their holder. They stay in memory for the others, until newer
 * ones need the room. Any thread may call. */
#pragma once

#include "common/data/buffer.h"
#include "worker/storage/base/key.h"

struct kept_ranges *kept_ranges_create(uint64_t most_bytes);
bool kept_ranges_is_empty(struct kept_ranges *kept);
void kept_ranges_clear(struct kept_ranges *kept);
void kept_ranges_destroy(struct kept_ranges *kept);

/* Retains the buffer. Offsets are in the file, and a range is inside one chunk. */
void kept_ranges_add(struct kept_ranges *kept, storage_key chunk, uint64_t offset, uint64_t size,
                     struct buffer *buffer);

/* Whether it has the byte at `offset`. If so, it shortens `*size` to what it has from there, and copies that
 * unless `into` is NULL. */
bool kept_ranges_read(struct kept_ranges *kept, storage_key chunk, uint64_t offset, uint64_t *size,
                      void *into);

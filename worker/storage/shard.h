/* What storage's own parts need of shards. storage.h has the rest. */
#pragma once

#include "worker/storage/context.h"

struct table *shard_table_create(void);

/* The open shard whose index has this key, or NULL. `stored` is the index as the cache would hold it, and
 * lives until `shard_close`. */
struct shard *shard_peek(struct storage *storage, storage_key key, struct blob *stored);

/* The bounded cache on disk, which a host's workers share. It holds indexes, unpacked content and pieces of
 * remote files. Any thread may call.
 *
 * An entry is one file that never changes: its bytes, the path that they came from, and a trailer with a
 * format version and a checksum. It is written as a draft and renamed into place. A process checks the
 * checksum before it first uses an entry, so nothing needs fsync: what a crash tore is simply made again.
 * Any entry may vanish at any time, but stays readable through a descriptor that is already open. */
#pragma once

#include "worker/storage/context.h"

struct cache_name {
    storage_key key;
    const char *origin; /* the path or URL that it was made from */
};

/* Touches no file until the first use. NULL and 0 are the defaults. */
struct cache *cache_create(struct storage *storage, const char *folder, uint64_t size);
void cache_destroy(struct cache *cache);

/* Opens a sound entry, whose bytes start at offset 0, or returns -1. The caller frees `*origin`, if asked. */
int cache_open(struct cache *cache, storage_key key, uint64_t *size, char **origin);

/* Whether there seems to be such an entry. Cheap: it checks nothing. */
bool cache_may_have(struct cache *cache, storage_key key);

/* As `cache_open`, through `storage.descriptors`. NULL if there is none. */
struct descriptor *cache_take(struct cache *cache, storage_key key);

/* Reads from a descriptor of an entry, which is removed if it cannot be read. */
MUST_USE feedline_status cache_read(struct cache *cache, struct descriptor *descriptor, uint64_t offset,
                                    size_t size, void *into, feedline_error *error);

/* Logs, once in the process's life, that the work goes on without the cache. */
void cache_warn(struct cache *cache, const feedline_error *error);

/* An entry that one thread is writing. Ready for `draft_end` when zeroed. */
struct draft {
    struct cache *cache;
    struct cache_name name;
    char *path; /* NULL if it is only in memory */
    int fd;
    uint64_t size, charged, limit;
    XXH3_state_t *checksum;
};

/* If another worker is writing the same entry, waits while that one makes progress, and returns
 * FEEDLINE_AGAIN once the entry is there. Borrows the origin. */
MUST_USE feedline_status draft_begin(struct cache *cache, struct cache_name name, struct draft *draft,
                                     feedline_error *error);
/* One that never reaches the disk. */
MUST_USE feedline_status draft_begin_in_memory(struct draft *draft, feedline_error *error);
MUST_USE feedline_status draft_append(struct draft *draft, const void *data, size_t size,
                                      feedline_error *error);
/* Discards what has been appended. */
void draft_rewind(struct draft *draft);
/* Afterwards `fd` still reads the entry. */
MUST_USE feedline_status draft_commit(struct draft *draft, feedline_error *error);
/* For AUTO. Discards the draft unless it was committed. */
void draft_end(struct draft *draft);

/* As `cache_take`, but if there is no such entry, one thread on the host has `make` append its bytes. */
typedef feedline_status cache_make(void *context, struct draft *draft, feedline_error *error);
MUST_USE feedline_status cache_take_or_make(struct cache *cache, struct cache_name name, cache_make *make,
                                            void *context, struct descriptor **descriptor,
                                            feedline_error *error);

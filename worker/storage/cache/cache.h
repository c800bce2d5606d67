/* The bounded cache on disk, which a host's workers share. It holds indexes, unpacked content and chunks of
 * remote files. Any thread may call.
 *
 * An entry is one file that never changes: its bytes, the path that they came from, and a trailer with a
 * format version and a checksum. It is written under another name and renamed into place. A crash of the host
 * may tear it, so the checksum is checked before the first use of one that was written before the last boot,
 * or has been modified; otherwise the disk is trusted. Nothing needs fsync: what a crash tore is simply made
 * again. Any entry may vanish at any time, but stays readable through a descriptor that is already open. */
#pragma once

#include "worker/storage/base/descriptors.h"

/* Touches no file until the first use. NULL and 0 are the defaults. */
struct cache *cache_create(struct lru *descriptors, struct activity *activity, const char *folder,
                           uint64_t size);
void cache_destroy(struct cache *cache);

/* The most bytes that it may hold. 0 if its folder is unusable. */
uint64_t cache_limit(struct cache *cache);

/* A running count of the bytes that all workers have put in it. Only for a cache whose limit is not 0. */
uint64_t cache_bytes_added(struct cache *cache);

/* Opens a sound entry, whose bytes start at offset 0, or returns -1. The caller frees `*origin`, if asked. */
int cache_open(struct cache *cache, storage_key key, uint64_t *size, char **origin);

/* Whether there seems to be such an entry. Cheap: it checks nothing. */
bool cache_may_have(struct cache *cache, storage_key key);

/* The same, and says that this part of it will soon be read. Does not block. */
bool cache_prefetch(struct cache *cache, storage_key key, uint64_t offset, uint64_t size);

/* Says that an entry was made ahead of its use. For a while, those that are in use are evicted before it:
 * by the time that room is needed, they have mostly been read. */
void cache_expect_use(struct cache *cache, storage_key key);

/* Forgets the entry's descriptor, through which one that has been evicted would pass for being there. */
void cache_reopen(struct cache *cache, storage_key key);

/* As `cache_open`, through the shared descriptors. NULL if there is none. */
struct descriptor *cache_take(struct cache *cache, storage_key key);

/* Reads from a descriptor of an entry, which is removed if it cannot be read. */
MUST_USE feedline_status cache_read(struct cache *cache, struct descriptor *descriptor, uint64_t offset,
                                    size_t size, void *into, feedline_error *error);

/* Logs, once in the process's life, that the work goes on without the cache. */
void cache_warn(struct cache *cache, const feedline_error *error);

/* Keeps an open entry from being evicted as unused. */
void cache_note_use(struct descriptor *descriptor);

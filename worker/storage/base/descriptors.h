/* The open descriptors of users' files and of cache entries. One is held only for the length of a read, or by
 * a file that is mapped, so the number that are open does not depend on how many files callers hold. Any
 * thread may call. */
#pragma once

#include "worker/storage/base/activity.h"
#include "worker/storage/base/lru.h"

struct descriptor {
    struct lru_entry entry;
    int fd;
    atomic_bool always_waits;    /* on a file system without RWF_NOWAIT */
    uint64_t size;               /* a cache entry's */
    _Atomic uint64_t touched_ms; /* and when the cache last heard that it is in use */
    _Atomic(void *) mapping;     /* of all of it, once someone has asked */
    size_t mapping_size;
    _Atomic uint64_t *counted_in; /* the total that its mapping is a part of, if any */
    _Atomic uint64_t large_reads; /* their bytes, so far */
};

/* What is mapped only to be read faster. Those pages count as the worker's resident memory. */
struct mapping_budget {
    _Atomic uint64_t used;
    uint64_t most;
};

/* With a budget that suits the process's limit. */
struct lru *descriptors_create(void);

MUST_USE feedline_status descriptor_take(struct lru *descriptors, storage_key key, lru_fill *open,
                                         void *context, struct descriptor **descriptor,
                                         feedline_error *error);

/* NULL unless it is open already. */
static inline struct descriptor *descriptor_peek(struct lru *descriptors, storage_key key)
{
    return (struct descriptor *)lru_peek(descriptors, key);
}

/* For AUTO. */
static inline void descriptor_give_back(struct descriptor **descriptor)
{
    if (*descriptor)
        lru_give_back(&(*descriptor)->entry);
}

/* Maps it unless it is mapped, and adds that to `total`, which may be NULL. False, with errno, if it cannot.
 */
bool descriptor_map(struct descriptor *descriptor, size_t size, _Atomic uint64_t *total);
/* The same, if the budget has room. */
bool descriptor_map_within(struct descriptor *descriptor, size_t size, struct mapping_budget *budget);
/* For an entry's `clear`. */
void descriptor_close(struct lru_entry *entry);

/* As io_read_at, and notes whether it had to wait. */
ssize_t descriptor_read(struct activity *activity, struct descriptor *descriptor, uint64_t offset,
                        size_t size, void *into);

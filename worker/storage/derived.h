/* Bytes that a worker derives from a file at some cost, such as a decoded row group. They are an entry of the
 * cache, made once on a host, or stay in this process's memory if the cache cannot take them, or is too
 * small. Any thread may call. */
#pragma once

#include "worker/storage/base/descriptors.h"
#include "worker/storage/cache/writer.h"
#include "worker/storage/storage.h"

struct derived_request {
    const struct file_info *file;
    storage_key key; /* of all else that the bytes depend on */
    cache_make *make;
    void *context;
    bool stands_in;         /* for all that `make` reads, which is then not cached as well */
    bool is_read_at_random; /* so it is worth mapping, as far as the worker's memory allows */
    bool displaces;         /* the mappings that have fallen out of use */
};

struct derived {
    struct descriptor descriptor; /* with its `size`, and with a `mapping` or without */
    struct storage *storage;
};

/* How many such bytes can be kept at once. */
uint64_t derived_room(struct storage *storage);

/* Whether they go in the cache, as far as is known. */
bool derived_are_cached(struct storage *storage);

enum derived_state { DERIVED_ABSENT, DERIVED_COMING, DERIVED_PRESENT };
/* A cheap guess. DERIVED_COMING means that another thread or worker is making them. */
enum derived_state derived_state(struct storage *storage, const struct derived_request *request);

/* Waits for the bytes, or makes them. Returns what `make` does, if that fails for a reason of its own. */
MUST_USE feedline_status derived_take(struct storage *storage, const struct derived_request *request,
                                      struct derived **derived, feedline_error *error);
/* For AUTO. */
void derived_give_back(struct derived **derived);

/* Some of the bytes: in the mapping, which is only to be touched within `mapped_read`, or else read into
 * `room`. NULL if they cannot be read. */
static inline const void *derived_view(struct derived *derived, uint64_t offset, size_t size, void *room)
{
    struct descriptor *descriptor = &derived->descriptor;
    const uint8_t *mapping = atomic_load_explicit(&descriptor->mapping, memory_order_relaxed);
    if (offset > descriptor->size || size > descriptor->size - offset)
        return NULL;
    if (mapping)
        return mapping + offset;
    return descriptor_read(&derived->storage->activity, descriptor, offset, size, room) == (ssize_t)size
               ? room
               : NULL;
}

/* After a failure to read them: whoever asks next checks the entry, and makes it again if need be. */
void derived_distrust(struct derived *derived);

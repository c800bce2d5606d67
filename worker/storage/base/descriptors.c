#include "worker/storage/base/descriptors.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "common/base/clock.h"
#include "common/base/io.h"

enum {
    /* For the worker's connections and buffers, and for downloads and cache writers. */
    RESERVED_DESCRIPTORS = 832,
    FEWEST_DESCRIPTORS = 32,
    MOST_DESCRIPTORS = 8192,
    LEAST_MAPPING_BYTES = 64 << 10, /* counted for each, which bounds how many there are */
    SLOW_READ_NS = 1000000,
};

static size_t descriptor_budget(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < RESERVED_DESCRIPTORS + FEWEST_DESCRIPTORS)
        return FEWEST_DESCRIPTORS;
    return MIN(MIN(limit.rlim_cur - RESERVED_DESCRIPTORS, limit.rlim_cur / 2), MOST_DESCRIPTORS);
}

static uint64_t mapping_weight(size_t size)
{
    return MAX(size, LEAST_MAPPING_BYTES);
}

bool descriptor_map(struct descriptor *descriptor, size_t size, _Atomic uint64_t *total)
{
    if (descriptor->mapping)
        return true;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor->fd, 0), *none = NULL;
    if (bytes == MAP_FAILED)
        return false;
    if (!atomic_compare_exchange_strong(&descriptor->mapping, &none, bytes)) {
        munmap(bytes, size);
        return true;
    }
    descriptor->mapping_size = size;
    if ((descriptor->counted_in = total))
        *total += mapping_weight(size);
    return true;
}

bool descriptor_map_within(struct descriptor *descriptor, size_t size, struct mapping_budget *budget)
{
    return budget->used + mapping_weight(size) <= budget->most &&
           descriptor_map(descriptor, size, &budget->used);
}

void descriptor_close(struct lru_entry *entry)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    if (descriptor->mapping)
        munmap(descriptor->mapping, descriptor->mapping_size);
    if (descriptor->counted_in)
        *descriptor->counted_in -= mapping_weight(descriptor->mapping_size);
    io_close(&descriptor->fd);
}

struct lru *descriptors_create(void)
{
    return lru_create(descriptor_budget());
}

feedline_status descriptor_take(struct lru *descriptors, storage_key key, lru_fill *open, void *context,
                                struct descriptor **descriptor, feedline_error *error)
{
    struct lru_entry *entry;
    struct lru_kind kind = {.entry_size = sizeof **descriptor, .fill = open, .clear = descriptor_close};
    TRY(lru_take(descriptors, key, &kind, context, &entry, error));
    *descriptor = (struct descriptor *)entry;
    return FEEDLINE_OK;
}

ssize_t descriptor_read(struct activity *activity, struct descriptor *descriptor, uint64_t offset,
                        size_t size, void *into)
{
    ssize_t ready = 0;
    if (!descriptor->always_waits) {
        ready = preadv2(descriptor->fd, &(struct iovec){into, size}, 1, (off_t)offset, RWF_NOWAIT);
        if (ready == (ssize_t)size)
            return ready;
        if (ready < 0 && errno != EAGAIN)
            descriptor->always_waits = true;
        ready = MAX(ready, 0);
    }
    uint64_t began_ns = clock_ns();
    ssize_t rest =
        io_read_at(descriptor->fd, offset + (size_t)ready, size - (size_t)ready, (char *)into + ready);
    if (rest < 0)
        return rest;
    if (!descriptor->always_waits || clock_ns() - began_ns > SLOW_READ_NS + size)
        activity_note_slow(activity, DISK_SLOW_FOR_MS);
    return ready + rest;
}

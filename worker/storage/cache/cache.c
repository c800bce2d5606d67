#include "worker/storage/cache/cache.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/host.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "worker/storage/cache/entry.h"

enum { LONGEST_ORIGIN = 64 * KIB, NUM_STAMPS = 1 << 17, EXPECTED_FOR_MS = 60000 };

struct cache *cache_create(struct lru *descriptors, struct activity *activity, const char *folder,
                           uint64_t size)
{
    struct cache *cache = NEW(struct cache);
    cache->descriptors = descriptors;
    cache->activity = activity;
    cache->boot = host_boot_id();
    cache->stamps = xcalloc(NUM_STAMPS, sizeof *cache->stamps);
    pthread_mutex_init(&cache->small.mutex, NULL);
    cache_space_init(&cache->space, folder, size);
    return cache;
}

void cache_destroy(struct cache *cache)
{
    cache_space_free(&cache->space);
    free((void *)cache->stamps);
    free(cache);
}

feedline_status cache_fail(const struct cache *cache, int cause, feedline_error *error)
{
    if (!cache || !cache->space.folder)
        return FAIL(error, FEEDLINE_IO, "%s",
                    cache ? "there is no cache folder: give the worker --cache-dir, or set HOME"
                          : strerror(cause));
    return FAIL(error, FEEDLINE_IO, "cannot use the cache folder %s: %s; choose another with --cache-dir",
                cache->space.folder, strerror(cause));
}

void cache_warn(struct cache *cache, const feedline_error *error)
{
    if (!atomic_exchange(&cache->warned, true))
        log_warning("%s. Going on without caching", error->message);
}

uint64_t cache_limit(struct cache *cache)
{
    uint64_t limit = cache->space.limit;
    return limit || !cache_space_prepare(&cache->space, &limit) ? limit : 0;
}

uint64_t cache_bytes_added(struct cache *cache)
{
    return cache_space_added(&cache->space);
}

static uint64_t stamp_of(const struct stat *status, const struct cache_trailer *trailer)
{
    const uint64_t words[] = {status->st_ino, (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_mtim.tv_nsec, trailer->checksum};
    return XXH3_64bits(words, sizeof words);
}

static bool checksum_agrees(const struct cache *cache, int fd, const struct cache_trailer *trailer)
{
    uint64_t size = trailer->size + trailer->origin_size, done = 0;
    AUTO(free_pointer) char *buffer = xmalloc(MIN(size, RUN_BYTES));
    uint64_t checksum = 0;
    for (ssize_t got; done < size && !cache->activity->cancelled; done += (size_t)got) {
        if ((got = io_read_at(fd, done, MIN(size - done, RUN_BYTES), buffer)) <= 0)
            return false;
        checksum = checksum_with(checksum, buffer, (size_t)got);
    }
    return done == size && checksum == trailer->checksum;
}

static bool is_sound(struct cache *cache, int fd, storage_key key, struct cache_trailer *trailer)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (size_t)status.st_size < sizeof *trailer)
        return false;
    uint64_t before = (uint64_t)status.st_size - sizeof *trailer;
    if (io_read_at(fd, before, sizeof *trailer, trailer) != sizeof *trailer ||
        memcmp(trailer->format, CACHE_FORMAT, sizeof trailer->format) != 0 ||
        !XXH128_isEqual(trailer->key, key) || trailer->origin_size > MIN(before, LONGEST_ORIGIN) ||
        trailer->size != before - trailer->origin_size)
        return false;
    if (trailer->seal == seal_of(cache, status.st_mtim))
        return true;

    _Atomic uint64_t *stamp = &cache->stamps[key.low64 % NUM_STAMPS];
    if (*stamp != stamp_of(&status, trailer) && !checksum_agrees(cache, fd, trailer))
        return false;
    *stamp = stamp_of(&status, trailer);
    return true;
}

int cache_open(struct cache *cache, storage_key key, uint64_t *size, char **origin)
{
    if (!cache->space.folder)
        return -1;
    AUTO(free_pointer) char *path = cache_path(cache->space.entries, key);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return -1;
    struct cache_trailer trailer;
    if (!is_sound(cache, fd, key, &trailer)) {
        if (!cache->activity->cancelled && unlink(path) == 0)
            log_warning("removed the damaged cache entry %s, to make it again", path);
        close(fd);
        return -1;
    }
    if (origin) {
        *origin = xcalloc(1, trailer.origin_size + 1);
        io_read_at(fd, trailer.size, trailer.origin_size, *origin);
    }
    cache_space_touch(fd, NULL, trailer.keep_ms);
    *size = trailer.size;
    return fd;
}

bool cache_may_have(struct cache *cache, storage_key key)
{
    AUTO(free_pointer) char *path = cache->space.folder ? cache_path(cache->space.entries, key) : NULL;
    return path && access(path, F_OK) == 0;
}

bool cache_prefetch(struct cache *cache, storage_key key, uint64_t offset, uint64_t size)
{
    AUTO(descriptor_give_back) struct descriptor *open = descriptor_peek(cache->descriptors, key);
    if (open)
        posix_fadvise(open->fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
    return open || cache_may_have(cache, key);
}

void cache_expect_use(struct cache *cache, storage_key key)
{
    AUTO(free_pointer) char *path = cache->space.folder ? cache_path(cache->space.entries, key) : NULL;
    if (path)
        cache_space_touch(AT_FDCWD, path, EXPECTED_FOR_MS);
    AUTO(descriptor_give_back) struct descriptor *open = descriptor_peek(cache->descriptors, key);
    if (open)
        open->touched_ms = 0; /* so that the next read ends it */
}

void cache_reopen(struct cache *cache, storage_key key)
{
    AUTO(descriptor_give_back) struct descriptor *open = descriptor_peek(cache->descriptors, key);
    if (open)
        lru_forget(&open->entry);
}

static feedline_status open_descriptor(struct lru_entry *entry, void *cache, feedline_error *error)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    descriptor->fd = cache_open(cache, entry->key, &descriptor->size, NULL);
    descriptor->touched_ms = clock_ms();
    return descriptor->fd < 0 ? FEEDLINE_NOT_FOUND : FEEDLINE_OK;
}

struct descriptor *cache_take(struct cache *cache, storage_key key)
{
    struct descriptor *descriptor;
    if (descriptor_take(cache->descriptors, key, open_descriptor, cache, &descriptor, NULL) != FEEDLINE_OK)
        return NULL;
    return descriptor;
}

void cache_note_use(struct descriptor *descriptor)
{
    uint64_t now_ms = clock_ms();
    if (now_ms > descriptor->touched_ms + TOUCH_EVERY_MS && descriptor->fd >= 0) {
        descriptor->touched_ms = now_ms;
        cache_space_touch(descriptor->fd, NULL, 0);
    }
}

feedline_status cache_read(struct cache *cache, struct descriptor *descriptor, uint64_t offset, size_t size,
                           void *into, feedline_error *error)
{
    cache_note_use(descriptor);
    bool inside = offset <= descriptor->size && size <= descriptor->size - offset;
    if (inside && descriptor_read(cache->activity, descriptor, offset, size, into) == (ssize_t)size)
        return FEEDLINE_OK;
    AUTO(free_pointer) char *path = cache_path(cache->space.entries, descriptor->entry.key);
    unlink(path);
    lru_forget(&descriptor->entry);
    return cache_fail(cache, EIO, error);
}

#include "worker/storage/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/random.h"
#include "worker/storage/cache_space.h"

#define FORMAT "feedline-cache-1"

enum {
    CHECK_BUFFER_BYTES = 256 * KIB,
    LONGEST_ORIGIN = 64 * KIB,
    DISK_BLOCK_BYTES = 4 * KIB,
    NUM_STAMPS = 1 << 17,
    TOUCH_EVERY_MS = 1000,
    WRITER_PATIENCE_MS = 2000,
    WRITER_GLANCE_MS = 5,
};

/* Follows the bytes and the origin, which the checksum covers. */
struct trailer {
    char format[sizeof FORMAT - 1];
    storage_key key;
    uint64_t size, origin_size, checksum;
};

struct cache {
    struct storage *storage;
    struct cache_space space;
    atomic_bool warned;
    _Atomic uint64_t *stamps; /* of entries found sound; one that is overwritten here is checked again */
};

struct cache *cache_create(struct storage *storage, const char *folder, uint64_t size)
{
    struct cache *cache = NEW(struct cache);
    cache->storage = storage;
    cache->stamps = xcalloc(NUM_STAMPS, sizeof *cache->stamps);
    cache_space_init(&cache->space, folder, size);
    return cache;
}

void cache_destroy(struct cache *cache)
{
    cache_space_free(&cache->space);
    free((void *)cache->stamps);
    free(cache);
}

static char *path_in(const char *folder, storage_key key)
{
    return xformat("%s/%016" PRIx64 "%016" PRIx64, folder, key.high64, key.low64);
}

static feedline_status fail(const struct cache *cache, int cause, feedline_error *error)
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

/* ---- Reading ---- */

static uint64_t stamp_of(const struct stat *status, const struct trailer *trailer)
{
    const uint64_t words[] = {status->st_ino, (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_mtim.tv_nsec, trailer->checksum};
    return XXH3_64bits(words, sizeof words);
}

static bool checksum_agrees(const struct cache *cache, int fd, const struct trailer *trailer)
{
    uint64_t size = trailer->size + trailer->origin_size, done = 0;
    AUTO(free_pointer) char *buffer = xmalloc(MIN(size, CHECK_BUFFER_BYTES));
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    for (ssize_t got = 1; done < size && got > 0 && !cache->storage->cancelled; done += (size_t)MAX(got, 0)) {
        got = io_read_at(fd, done, MIN(size - done, CHECK_BUFFER_BYTES), buffer);
        XXH3_64bits_update(state, buffer, (size_t)MAX(got, 0));
    }
    bool agrees = done == size && XXH3_64bits_digest(state) == trailer->checksum;
    XXH3_freeState(state);
    return agrees;
}

static bool is_sound(struct cache *cache, int fd, storage_key key, struct trailer *trailer)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || (size_t)status.st_size < sizeof *trailer)
        return false;
    uint64_t before = (uint64_t)status.st_size - sizeof *trailer;
    if (io_read_at(fd, before, sizeof *trailer, trailer) != sizeof *trailer ||
        memcmp(trailer->format, FORMAT, sizeof trailer->format) != 0 || !XXH128_isEqual(trailer->key, key) ||
        trailer->origin_size > MIN(before, LONGEST_ORIGIN) || trailer->size != before - trailer->origin_size)
        return false;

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
    AUTO(free_pointer) char *path = path_in(cache->space.entries, key);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return -1;
    struct trailer trailer;
    if (!is_sound(cache, fd, key, &trailer)) {
        if (!cache->storage->cancelled && unlink(path) == 0)
            log_warning("removed the damaged cache entry %s, to make it again", path);
        close(fd);
        return -1;
    }
    if (origin) {
        *origin = xcalloc(1, trailer.origin_size + 1);
        io_read_at(fd, trailer.size, trailer.origin_size, *origin);
    }
    cache_space_touch(fd);
    *size = trailer.size;
    return fd;
}

bool cache_may_have(struct cache *cache, storage_key key)
{
    AUTO(free_pointer) char *path = cache->space.folder ? path_in(cache->space.entries, key) : NULL;
    return path && access(path, F_OK) == 0;
}

static feedline_status open_descriptor(struct table_entry *entry, void *cache, feedline_error *error)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    descriptor->fd = cache_open(cache, entry->key, &descriptor->size, NULL);
    descriptor->touched_ms = clock_ms();
    return descriptor->fd < 0 ? FEEDLINE_NOT_FOUND : FEEDLINE_OK;
}

struct descriptor *cache_take(struct cache *cache, storage_key key)
{
    struct descriptor *descriptor;
    if (descriptor_take(cache->storage, key, open_descriptor, cache, &descriptor, NULL) != FEEDLINE_OK)
        return NULL;
    return descriptor;
}

feedline_status cache_read(struct cache *cache, struct descriptor *descriptor, uint64_t offset, size_t size,
                           void *into, feedline_error *error)
{
    uint64_t now_ms = clock_ms();
    if (now_ms > descriptor->touched_ms + TOUCH_EVERY_MS) {
        descriptor->touched_ms = now_ms;
        cache_space_touch(descriptor->fd);
    }
    bool inside = offset <= descriptor->size && size <= descriptor->size - offset;
    if (inside && descriptor_read(cache->storage, descriptor, offset, size, into) == (ssize_t)size)
        return FEEDLINE_OK;
    AUTO(free_pointer) char *path = path_in(cache->space.entries, descriptor->entry.key);
    unlink(path);
    table_forget(&descriptor->entry);
    return fail(cache, EIO, error);
}

/* ---- Writing ---- */

/* False if the holder of the lock has stopped writing: it may be frozen for good. */
static bool lock_when_free(const struct cache *cache, int fd, const char *path)
{
    off_t seen = -1;
    for (uint64_t due_ms = 0; flock(fd, LOCK_EX | LOCK_NB) != 0; usleep(WRITER_GLANCE_MS * 1000)) {
        struct stat status;
        if (errno != EWOULDBLOCK || cache->storage->cancelled || fstat(fd, &status) != 0)
            return false;
        if (!io_is_at(fd, path))
            return true;
        if (status.st_size != seen)
            due_ms = clock_ms() + WRITER_PATIENCE_MS;
        else if (clock_ms() > due_ms)
            return false;
        seen = status.st_size;
    }
    return true;
}

static void start_draft(struct draft *draft, int fd)
{
    draft->fd = fd;
    draft->checksum = XXH3_createState();
    XXH3_64bits_reset(draft->checksum);
}

feedline_status draft_begin(struct cache *cache, struct cache_name name, struct draft *draft,
                            feedline_error *error)
{
    uint64_t limit;
    int cause = cache_space_prepare(&cache->space, &limit);
    if (cause)
        return fail(cache, cause, error);

    AUTO(free_pointer) char *finished = path_in(cache->space.entries, name.key);
    for (bool shared = true;;) {
        storage_key key = shared ? name.key : key_with_number(name.key, random_id());
        AUTO(free_pointer) char *path = path_in(cache->space.drafts, key);
        AUTO(io_close) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
        if (fd < 0)
            return fail(cache, errno, error);
        bool locked = lock_when_free(cache, fd, path), ours = (locked || !shared) && io_is_at(fd, path);
        shared &= locked;
        uint64_t size;
        AUTO(io_close)
        int other = access(finished, F_OK) == 0 ? cache_open(cache, name.key, &size, NULL) : -1;
        if (other >= 0) {
            if (ours)
                unlink(path);
            return FEEDLINE_AGAIN;
        }
        if (!ours)
            continue;
        /* What a dead writer left would hide this one's progress. */
        if (lseek(fd, 0, SEEK_END) > 0 && ftruncate(fd, 0) != 0)
            return fail(cache, errno, error);
        *draft = (struct draft){.cache = cache, .name = name, .path = xstrdup(path), .limit = limit};
        start_draft(draft, io_take(&fd));
        return FEEDLINE_OK;
    }
}

feedline_status draft_begin_in_memory(struct draft *draft, feedline_error *error)
{
    int fd = memfd_create("feedline-index", MFD_CLOEXEC);
    if (fd < 0)
        return fail(NULL, errno, error);
    *draft = (struct draft){0};
    start_draft(draft, fd);
    return FEEDLINE_OK;
}

static feedline_status write_at(struct draft *draft, uint64_t offset, const void *data, size_t size,
                                feedline_error *error)
{
    uint64_t needed = roundup(offset + size, DISK_BLOCK_BYTES);
    if (draft->cache && needed > draft->charged) {
        if (needed > draft->limit)
            return FAIL(error, FEEDLINE_FAILED,
                        "it needs more than the whole cache, which holds %" PRIu64
                        " bytes; give the worker a larger --cache-size",
                        draft->limit);
        /* A removed entry takes up space for as long as it is open. */
        if (cache_space_charge(&draft->cache->space, needed - draft->charged))
            table_drop_idle(draft->cache->storage->descriptors);
        draft->charged = needed;
    }
    return io_write_at(draft->fd, offset, size, data) ? FEEDLINE_OK : fail(draft->cache, errno, error);
}

feedline_status draft_append(struct draft *draft, const void *data, size_t size, feedline_error *error)
{
    TRY(write_at(draft, draft->size, data, size, error));
    XXH3_64bits_update(draft->checksum, data, size);
    draft->size += size;
    return FEEDLINE_OK;
}

void draft_rewind(struct draft *draft)
{
    draft->size = 0;
    XXH3_64bits_reset(draft->checksum);
}

feedline_status draft_commit(struct draft *draft, feedline_error *error)
{
    if (!draft->path)
        return FEEDLINE_OK;
    struct trailer trailer = {.key = draft->name.key, .size = draft->size};
    memcpy(trailer.format, FORMAT, sizeof trailer.format);
    trailer.origin_size = strlen(draft->name.origin);
    XXH3_64bits_update(draft->checksum, draft->name.origin, trailer.origin_size);
    trailer.checksum = XXH3_64bits_digest(draft->checksum);
    TRY(write_at(draft, draft->size, draft->name.origin, trailer.origin_size, error));
    TRY(write_at(draft, draft->size + trailer.origin_size, &trailer, sizeof trailer, error));

    struct cache *cache = draft->cache;
    cache_space_touch(draft->fd);
    struct stat status;
    off_t end = (off_t)(draft->size + trailer.origin_size + sizeof trailer);
    if (ftruncate(draft->fd, end) != 0 || fstat(draft->fd, &status) != 0)
        return fail(cache, errno, error);
    cache->stamps[trailer.key.low64 % NUM_STAMPS] = stamp_of(&status, &trailer);
    /* If the cache was cleared meanwhile, the descriptor still serves the writer. */
    AUTO(free_pointer) char *finished = path_in(cache->space.entries, trailer.key);
    if (io_is_at(draft->fd, draft->path) && rename(draft->path, finished) != 0 && errno != ENOENT)
        return fail(cache, errno, error);
    flock(draft->fd, LOCK_UN);
    free(draft->path);
    draft->path = NULL;
    return FEEDLINE_OK;
}

void draft_end(struct draft *draft)
{
    if (!draft->checksum)
        return;
    if (draft->path && io_is_at(draft->fd, draft->path))
        unlink(draft->path);
    io_close(&draft->fd);
    free(draft->path);
    XXH3_freeState(draft->checksum);
    *draft = (struct draft){0};
}

struct making {
    struct cache *cache;
    struct cache_name name;
    cache_make *make;
    void *context;
};

static feedline_status open_or_make(struct table_entry *entry, void *context, feedline_error *error)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    const struct making *making = context;
    while ((descriptor->fd = cache_open(making->cache, entry->key, &descriptor->size, NULL)) < 0) {
        AUTO(draft_end) struct draft draft = {0};
        feedline_status status = draft_begin(making->cache, making->name, &draft, error);
        if (status == FEEDLINE_AGAIN)
            continue;
        TRY_IN(status, error, "caching %s", making->name.origin);
        TRY(making->make(making->context, &draft, error));
        TRY_IN(draft_commit(&draft, error), error, "caching %s", making->name.origin);
        descriptor->size = draft.size;
        descriptor->fd = io_take(&draft.fd);
        break;
    }
    return FEEDLINE_OK;
}

feedline_status cache_take_or_make(struct cache *cache, struct cache_name name, cache_make *make,
                                   void *context, struct descriptor **descriptor, feedline_error *error)
{
    return descriptor_take(cache->storage, name.key, open_or_make,
                           &(struct making){cache, name, make, context}, descriptor, error);
}

#include "worker/storage/cache/small_entries.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/uio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/thread.h"
#include "worker/storage/cache/entry.h"
#include "worker/storage/local/file_system.h"

#define MOST_FILE_BYTES (32 * GIB) /* which a slot's 32 bits reach */

enum {
    SHARE_OF_CACHE = 4,
    BUCKET_SLOTS = 8,
    FILE_BYTES_FOR_A_BUCKET = 8 * KIB,
    PLACE_UNIT = 16,
    EXTENT_BYTES = 256 * KIB, /* a worker claims this much at a time */
    LEAST_EXTENTS = 4,
};

struct small_slot {
    uint32_t tag;
    uint32_t place; /* in PLACE_UNITs; 0 if the slot is free */
};

static uint64_t most_bytes(const struct cache *cache)
{
    return MIN(cache->space.limit / SHARE_OF_CACHE, MOST_FILE_BYTES);
}

/* A power of two, on which workers agree though their default limits follow the disk's free space. */
static uint64_t num_buckets(const struct cache *cache)
{
    return (uint64_t)1 << (63 - __builtin_clzll(most_bytes(cache) / FILE_BYTES_FOR_A_BUCKET));
}

static char *file_path(const struct cache *cache)
{
    return xformat("%s/small-%" PRIu64, cache->space.entries, num_buckets(cache));
}

/* On a network, a file that several hosts change would take a round trip for each read. */
static bool is_local(const char *folder)
{
    struct statfs system;
    return statfs(folder, &system) == 0 && file_system_is_local(&system);
}

/* A failure is kept too, as a descriptor of -1, so that it is not tried again for each entry. */
static feedline_status open_file(struct lru_entry *entry, void *context, feedline_error *error)
{
    struct descriptor *file = (struct descriptor *)entry;
    struct cache *cache = context;
    uint64_t limit;
    file->fd = -1;
    file->touched_ms = clock_ms();
    if (cache_space_prepare(&cache->space, &limit) != 0 ||
        most_bytes(cache) < (uint64_t)LEAST_EXTENTS * EXTENT_BYTES || !is_local(cache->space.entries))
        return FEEDLINE_OK;
    AUTO(free_pointer) char *path = file_path(cache);
    file->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_RANDOM);
    cache_space_touch(file->fd, NULL, 0);
    LOCK(&cache->small.mutex);
    cache->small.file = file;
    cache->small.next = cache->small.end = 0;
    return FEEDLINE_OK;
}

/* NULL if there is none to be had. Now and then, it looks whether the file has been removed. */
static struct descriptor *take_file(struct cache *cache)
{
    struct descriptor *file;
    if (descriptor_take(cache->descriptors, key_with_text((storage_key){0}, "small entries"), open_file,
                        cache, &file, NULL))
        return NULL;
    struct stat status;
    if (clock_ms() > file->touched_ms + TOUCH_EVERY_MS && (fstat(file->fd, &status) != 0 || !status.st_nlink))
        lru_forget(&file->entry);
    cache_note_use(file);
    if (file->fd >= 0)
        return file;
    descriptor_give_back(&file);
    return NULL;
}

static uint32_t tag_of(const struct small_entry *entry)
{
    return (uint32_t)entry->key.high64;
}

/* Chooses the slot that has the entry's tag, or else a free one, or else any. Returns the offset that the
 * first kind names, or 0. */
static uint64_t choose_slot(struct small_entry *entry)
{
    struct small_slot slots[BUCKET_SLOTS] = {0};
    uint64_t bucket = entry->key.low64 % num_buckets(entry->cache) * sizeof slots;
    io_read_at(entry->file->fd, bucket, sizeof slots, slots);
    size_t chosen = 0;
    while (chosen < BUCKET_SLOTS && slots[chosen].place && slots[chosen].tag != tag_of(entry))
        chosen++;
    entry->slot = bucket + (chosen < BUCKET_SLOTS ? chosen : tag_of(entry) % BUCKET_SLOTS) * sizeof *slots;
    return chosen < BUCKET_SLOTS ? (uint64_t)slots[chosen].place * PLACE_UNIT : 0;
}

static storage_key checksum_of(const struct small_entry *entry)
{
    const storage_key both[] = {entry->key, XXH3_128bits(entry->bytes, entry->size)};
    return XXH3_128bits(both, sizeof both);
}

static bool read_stored(struct small_entry *entry, uint64_t offset)
{
    storage_key checksum;
    const struct iovec parts[] = {{&checksum, sizeof checksum}, {entry->bytes, entry->size}};
    ssize_t got = preadv2(entry->file->fd, parts, 2, (off_t)offset, RWF_NOWAIT);
    if (got < 0 && errno != EAGAIN) /* not every file system can tell */
        got = preadv(entry->file->fd, parts, 2, (off_t)offset);
    if (got == (ssize_t)(sizeof checksum + entry->size))
        return XXH128_isEqual(checksum, checksum_of(entry));
    struct stat status;
    if (fstat(entry->file->fd, &status) != 0 ||
        offset + sizeof checksum + entry->size <= (uint64_t)status.st_size) {
        /* It is on its way from the disk, and may well be sound. */
        descriptor_give_back(&entry->file);
        entry->file = NULL;
    }
    return false;
}

void small_entry_read(struct cache *cache, struct small_entry *entry)
{
    entry->cache = cache;
    entry->file = take_file(cache);
    entry->offset = entry->file ? choose_slot(entry) : 0;
    if (entry->offset && read_stored(entry, entry->offset))
        return;
    entry->offset = 0;
    memset(entry->bytes, 0, entry->size);
}

/* Adds an extent to the file, whose lock the caller holds. */
static bool grow_file(struct cache *cache, struct descriptor *file, uint64_t size)
{
    struct stat status;
    if (fstat(file->fd, &status) != 0)
        return false;
    uint64_t table_bytes = num_buckets(cache) * BUCKET_SLOTS * sizeof(struct small_slot);
    uint64_t start = roundup(MAX((uint64_t)status.st_size, table_bytes), PLACE_UNIT);
    struct cache_growth growth = {.fd = file->fd, .from = (uint64_t)status.st_size, .to = start + size};
    if (!status.st_nlink || growth.to > most_bytes(cache)) {
        AUTO(free_pointer) char *path = file_path(cache);
        if (io_is_at(file->fd, path))
            unlink(path);
        lru_forget(&file->entry);
        return false;
    }
    int cause = cache_space_grow(&cache->space, &growth);
    if (growth.evicted)
        lru_drop_idle(cache->descriptors);
    if (cause)
        return false;
    cache->small.next = start;
    cache->small.end = growth.to;
    return true;
}

/* Returns the offset of so many bytes that nobody else writes, or 0. */
static uint64_t claim(struct cache *cache, struct descriptor *file, uint64_t size)
{
    LOCK(&cache->small.mutex);
    if (cache->small.file != file || size > most_bytes(cache) / LEAST_EXTENTS)
        return 0;
    if (size > cache->small.end - cache->small.next) {
        bool has_grown =
            flock(file->fd, LOCK_EX | LOCK_NB) == 0 && grow_file(cache, file, MAX(size, EXTENT_BYTES));
        flock(file->fd, LOCK_UN);
        if (!has_grown)
            return 0;
    }
    cache->small.next += size;
    return cache->small.next - size;
}

void small_entry_write(const struct small_entry *entry)
{
    if (!entry->file)
        return;
    storage_key checksum = checksum_of(entry);
    const struct iovec parts[] = {{&checksum, sizeof checksum}, {entry->bytes, entry->size}};
    uint64_t offset =
        entry->offset ?: claim(entry->cache, entry->file, roundup(sizeof checksum + entry->size, PLACE_UNIT));
    if (!offset || pwritev(entry->file->fd, parts, 2, (off_t)offset) < 0 || entry->offset)
        return;
    struct small_slot slot = {.tag = tag_of(entry), .place = (uint32_t)(offset / PLACE_UNIT)};
    io_write_at(entry->file->fd, entry->slot, sizeof slot, &slot);
}

#include "worker/storage/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include "common/clock.h"
#include "common/io.h"
#include "worker/storage/cache.h"
#include "worker/storage/chunks.h"
#include "worker/storage/local.h"
#include "worker/storage/peers.h"
#include "worker/storage/pieces.h"
#include "worker/storage/remote.h"
#include "worker/storage/shard.h"
#include "worker/storage/url.h"
#include "worker/storage/waits.h"

enum {
    /* For the worker's connections and buffers, and for downloads and drafts. */
    RESERVED_DESCRIPTORS = 832,
    FEWEST_DESCRIPTORS = 32,
    MOST_DESCRIPTORS = 8192,
    SLOW_READ_NS = 1000000,
};

static size_t descriptor_budget(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < RESERVED_DESCRIPTORS + FEWEST_DESCRIPTORS)
        return FEWEST_DESCRIPTORS;
    return MIN(MIN(limit.rlim_cur - RESERVED_DESCRIPTORS, limit.rlim_cur / 2), MOST_DESCRIPTORS);
}

static void close_descriptor(struct table_entry *entry)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    if (descriptor->mapping)
        munmap(descriptor->mapping, descriptor->mapping_size);
    close(descriptor->fd);
}

feedline_status descriptor_take(struct storage *storage, storage_key key, table_fill *open, void *context,
                                struct descriptor **descriptor, feedline_error *error)
{
    struct table_entry *entry;
    TRY(table_take(storage->descriptors, key, open, context, &entry, error));
    *descriptor = (struct descriptor *)entry;
    return FEEDLINE_OK;
}

ssize_t descriptor_read(struct storage *storage, struct descriptor *descriptor, uint64_t offset, size_t size,
                        void *into)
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
        storage_note_slow(storage, DISK_SLOW_FOR_MS);
    return ready + rest;
}

feedline_status storage_start(const struct storage_options *options, struct storage **storage,
                              feedline_error *error)
{
    struct storage *started = NEW(struct storage);
    allow_init(&started->allow, options->allow);
    started->descriptors = table_create(sizeof(struct descriptor), descriptor_budget(), close_descriptor);
    started->shards = shard_table_create();
    started->cache = cache_create(started, options->cache_dir, options->cache_size);
    started->peers = peers_create(options, &started->cancelled);
    started->remote = remote_create(started);
    started->chunks = chunks_create();
    started->pieces = pieces_create(started);
    *storage = started;
    return FEEDLINE_OK;
}

void storage_cancel(struct storage *storage)
{
    storage->cancelled = true;
}

void storage_close_idle_files(struct storage *storage)
{
    table_drop_idle(storage->descriptors);
}

bool storage_is_fetching(struct storage *storage)
{
    return pieces_are_coming(storage->pieces);
}

void storage_rest(struct storage *storage)
{
    pieces_rest(storage->pieces);
    http_rest(storage->remote->http);
    table_drop_idle(storage->shards);
    storage_close_idle_files(storage);
}

void storage_stop(struct storage *storage)
{
    if (!storage)
        return;
    storage_cancel(storage);
    pieces_destroy(storage->pieces);
    chunks_destroy(storage->chunks);
    remote_destroy(storage->remote);
    table_destroy(storage->shards);
    table_destroy(storage->descriptors);
    peers_destroy(storage->peers);
    cache_destroy(storage->cache);
    allow_free(&storage->allow);
    free(storage);
}

feedline_status storage_verify(struct storage *storage, const struct file_info *info, feedline_error *error)
{
    MAY_WAIT();
    /* Every byte of a remote file is fetched on the condition that it is of the listed version. */
    if (url_is_remote(info->path))
        return allow_check(&storage->allow, info->path, error);
    return local_verify(storage, info, error);
}

feedline_status storage_check_write(struct storage *storage, const char *path, feedline_error *error)
{
    if (url_is_remote(path))
        return FAIL(error, FEEDLINE_INVALID, "cannot write to %s: only local folders can be written", path);
    return allow_check(&storage->allow, path, error);
}

feedline_status storage_open_folder(struct storage *storage, const char *path, int *fd, feedline_error *error)
{
    int cause = local_open(storage, path, O_PATH | O_DIRECTORY, fd);
    return cause ? local_fail(path, cause, error) : FEEDLINE_OK;
}

feedline_status storage_check_stream(struct storage *storage, const char *stream, feedline_error *error)
{
    return allow_check_stream(&storage->allow, stream, error);
}

void storage_note_slow(struct storage *storage, uint64_t for_ms)
{
    uint64_t until_ms = clock_ms() + for_ms;
    if (until_ms > storage->slow_until_ms)
        storage->slow_until_ms = until_ms;
}

bool storage_is_slow(const struct storage *storage)
{
    return clock_ms() < storage->slow_until_ms;
}

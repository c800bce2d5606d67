#include "common/base/log.h"
#include "worker/storage/base/url.h"
#include "worker/storage/base/waits.h"
#include "worker/storage/cache/writer.h"
#include "worker/storage/file_internal.h"
#include "worker/storage/local/local.h"

enum { THRASHING_TIMES = 8, HEAD_BYTES = 16 * KIB };
/* A request for each record of this size indexes 50 MB a second, a twentieth of what downloading does. */
enum { WORTH_A_REQUEST_BYTES = 16 * KIB };

storage_key file_key(const struct storage *storage, const struct file_info *info)
{
    /* What a worker fetched through a redirect is not for one whose --allow would have refused it. */
    const struct store *store = file_is_remote(info) ? store_for(info->path) : NULL;
    storage_key key = store && store->may_redirect ? storage->allow.urls_key : (storage_key){0};
    if (store)
        key =
            key_with_text(key, "verified"); /* release 0.1 may have cached what a store unzipped on the way */
    key = key_with_number(key_with_number(key, info->size), info->stamp);
    return key_with_text(key_with_text(key, info->path), info->version);
}

feedline_file *file_create(struct storage *storage, const struct file_info *info, struct cache_peer *holder)
{
    feedline_file *file = stored_file_new(sizeof *file, info, file_key(storage, info), holder);
    file->storage = storage;
    file->is_remote = file_is_remote(info);
    file->size = info->size;
    return file;
}

feedline_status file_verify(struct storage *storage, const struct file_info *info, feedline_error *error)
{
    MAY_WAIT();
    /* Every byte of a remote file is fetched on the condition that it is of the listed version. */
    if (file_is_remote(info))
        return allow_check(&storage->allow, info->path, error);
    return local_verify(storage->local, info, &(uint64_t){0}, error);
}

feedline_status file_open(struct storage *storage, const struct file_info *info, feedline_file **file,
                          feedline_error *error)
{
    MAY_WAIT();
    feedline_file *opened = file_create(storage, info, NULL);
    opened->stored.is_read_once = cache_stand_in != NULL;
    feedline_status status = opened->is_remote ? file_verify(storage, info, error)
                                               : local_check(storage->local, &opened->stored, error);
    if (opened->is_remote)
        activity_note_slow(&storage->activity, REMOTE_SLOW_FOR_MS);
    if (status == FEEDLINE_OK)
        *file = opened;
    else
        file_close(opened);
    return status;
}

void file_share(feedline_file *file, struct peer_ring *ring)
{
    file->stored.is_shared = true;
    file->stored.ring = ring;
}

bool file_is_remote(const struct file_info *info)
{
    return url_after_scheme(info->path);
}

const char *file_path(const feedline_file *file)
{
    return file->stored.info.path;
}

uint64_t file_size(const feedline_file *file)
{
    return file->size;
}

void file_expect_memory(feedline_file *file, uint64_t bytes)
{
    const struct memory_watcher *watcher = &file->storage->watcher;
    if (watcher->expect && bytes != file->expected_memory)
        watcher->expect(watcher->context, file->expected_memory, bytes);
    file->expected_memory = bytes;
}

void file_close(feedline_file *file)
{
    if (!file)
        return;
    file_expect_memory(file, 0);
    scan_ahead_end(&file->ahead, file->storage->fetches, &file->stored);
    descriptor_give_back(&file->mapped);
    free(file->head);
    free(file);
}

/* ---- The content of a compressed file ----
 * It is read from a copy in the cache, which the first read makes, and any read after its eviction. The
 * outcome of the unpacking follows the content. */

struct unpack_input file_as_input(feedline_file *file)
{
    return (struct unpack_input){
        .file = file, .path = file_path(file), .size = file->size, .read = file_read};
}

static storage_key content_key(const feedline_file *file)
{
    return key_with_text(file->stored.key, "unpacked 2");
}

static feedline_status append(void *writer, const void *data, size_t size, feedline_error *error)
{
    return cache_writer_append(writer, data, size, error);
}

static feedline_status write_content(void *context, struct cache_writer *writer, feedline_error *error)
{
    feedline_file *file = context;
    if (++file->times_unpacked == THRASHING_TIMES)
        log_warning("%s has been unpacked %d times, because the cache does not hold all that is being read: "
                    "raise --cache-size, or give shuffle fewer \"shards\" at a time",
                    file_path(file), THRASHING_TIMES);
    AUTO(file_cleanup)
    feedline_file *compressed = file_create(file->storage, &file->stored.info, file->stored.holder);
    compressed->stored.scan = SCAN_ALL;
    struct unpack_outcome outcome;
    feedline_status status =
        unpack(file_as_input(compressed), file->compression, append, writer, &outcome, error);
    TRY(file_verify(file->storage, &file->stored.info, error));
    TRY(status);
    return cache_writer_append(writer, &outcome, sizeof outcome, error);
}

static feedline_status take_content(feedline_file *file, struct descriptor **content, feedline_error *error)
{
    struct cache_name name = {.key = content_key(file), .origin = file_path(file)};
    return cache_take_or_make(file->storage->cache, name, write_content, file, content, error);
}

feedline_status file_measure_content(feedline_file *file, struct unpack_outcome *outcome,
                                     feedline_error *error)
{
    AUTO(descriptor_give_back) struct descriptor *content = NULL;
    TRY(take_content(file, &content, error));
    return cache_read(file->storage->cache, content, content->size - sizeof *outcome, sizeof *outcome,
                      outcome, error);
}

static feedline_status read_content(feedline_file *file, uint64_t offset, size_t size, void *into,
                                    feedline_error *error)
{
    /* A copy that cannot be read is removed, so the second try unpacks afresh. */
    for (int tries = 0; tries < 2; tries++) {
        AUTO(descriptor_give_back) struct descriptor *content = NULL;
        TRY(take_content(file, &content, error));
        if (cache_read(file->storage->cache, content, offset, size, into, error) == FEEDLINE_OK)
            return FEEDLINE_OK;
    }
    return error_wrap(error, "%s", file_path(file));
}

/* ---- Reading ---- */

static feedline_status read_head(feedline_file *file, feedline_error *error)
{
    AUTO(free_pointer) char *head = xmalloc(HEAD_BYTES);
    TRY(fetch_queue_read(file->storage->fetches, &file->stored, 0, MIN(file->size, HEAD_BYTES), head, error));
    file->head = head;
    head = NULL;
    return FEEDLINE_OK;
}

static feedline_status read_remote(feedline_file *file, uint64_t offset, size_t size, void *into,
                                   feedline_error *error)
{
    if ((file->head || file->stored.scan == SCAN_PERHAPS_ONLY_HEAD) && offset + size <= HEAD_BYTES) {
        if (!file->head)
            TRY(read_head(file, error));
        memcpy(into, file->head + offset, size);
        return FEEDLINE_OK;
    }
    if (file->stored.scan == SCAN_PERHAPS_ONLY_HEAD && offset >= HEAD_BYTES)
        file->stored.scan = SCAN_ALL;
    if (file->stored.scan == SCAN_ALL)
        scan_ahead_follow(&file->ahead, file->storage->fetches, &file->stored, offset, size);
    return fetch_queue_read(file->storage->fetches, &file->stored, offset, size, into, error);
}

feedline_status file_read(feedline_file *file, uint64_t offset, size_t size, void *into,
                          feedline_error *error)
{
    struct storage *storage = file->storage;
    TRY(activity_go_on(&storage->activity, error));
    if (offset > file->size || size > file->size - offset)
        return FAIL(error, FEEDLINE_FAILED,
                    "%s ends early: it has %" PRIu64 " bytes, and %zu are needed at offset %" PRIu64,
                    file_path(file), file->size, size, offset);
    if (size == 0)
        return FEEDLINE_OK;
    MAY_WAIT();
    if (file->compression != COMPRESSION_NONE)
        return read_content(file, offset, size, into, error);
    if (!file->is_remote)
        return local_read(storage->local, &file->stored, offset, size, into, error);
    return read_remote(file, offset, size, into, error);
}

uint64_t file_least_skip(const feedline_file *file, uint64_t offset)
{
    bool is_kept = file->compression != COMPRESSION_NONE || scan_room_keeps(&file->ahead.room, offset);
    return is_kept ? UINT64_MAX : WORTH_A_REQUEST_BYTES;
}

void file_set_skipping(feedline_file *file, bool is_skipping)
{
    file->stored.scan = is_skipping ? SCAN_SKIPPING : SCAN_ALL;
}

void file_prefetch(feedline_file *file, uint64_t offset, uint64_t size)
{
    if (offset >= file->size || size == 0)
        return;
    size = MIN(size, file->size - offset);
    if (file->compression != COMPRESSION_NONE)
        cache_prefetch(file->storage->cache, content_key(file), offset, size);
    else if (file->is_remote)
        fetch_queue_prefetch(file->storage->fetches, &file->stored, offset, size);
    else
        local_prefetch(file->storage->local, &file->stored, offset, size);
}

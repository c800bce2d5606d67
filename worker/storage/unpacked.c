#include "worker/storage/unpacked.h"

#include <fcntl.h>

#include "common/log.h"
#include "worker/storage/cache.h"
#include "worker/storage/unpack.h"

enum { THRASHING_TIMES = 8 };

static storage_key content_key(const feedline_file *file)
{
    return key_with_text(file->key, "unpacked");
}

static feedline_status append(void *draft, const void *data, size_t size, feedline_error *error)
{
    return draft_append(draft, data, size, error);
}

static feedline_status write_content(feedline_file *file, struct draft *draft, feedline_error *error)
{
    if (++file->times_unpacked == THRASHING_TIMES)
        log_warning("%s has been unpacked %d times, because the cache does not hold all that is being read: "
                    "raise --cache-size, or give shuffle fewer \"shards\" at a time",
                    file->info.path, THRASHING_TIMES);
    AUTO(file_cleanup) feedline_file *stored = file_create(file->storage, &file->info, file->holder);
    stored->read_whole = true;
    feedline_status status = unpack(stored, file->packing, append, draft, error);
    TRY(storage_verify(file->storage, &file->info, error));
    TRY(status);
    TRY_IN(draft_commit(draft, error), error, "unpacking %s", file->info.path);
    return FEEDLINE_OK;
}

static feedline_status open_content(struct table_entry *entry, void *context, feedline_error *error)
{
    struct descriptor *descriptor = (struct descriptor *)entry;
    feedline_file *file = context;
    struct cache *cache = file->storage->cache;
    while ((descriptor->fd = cache_open(cache, entry->key, &descriptor->size, NULL)) < 0) {
        AUTO(draft_end) struct draft draft = {0};
        feedline_status status =
            draft_begin(cache, (struct cache_name){entry->key, file->info.path}, &draft, error);
        if (status == FEEDLINE_AGAIN)
            continue;
        TRY_IN(status, error, "unpacking %s", file->info.path);
        TRY(write_content(file, &draft, error));
        descriptor->size = draft.size;
        descriptor->fd = draft_take_fd(&draft);
        break;
    }
    return FEEDLINE_OK;
}

feedline_status unpacked_measure(feedline_file *file, uint64_t *size, feedline_error *error)
{
    AUTO(descriptor_give_back) struct descriptor *content = NULL;
    TRY(descriptor_take(file->storage, content_key(file), open_content, file, &content, error));
    *size = content->size;
    return FEEDLINE_OK;
}

feedline_status unpacked_read(feedline_file *file, uint64_t offset, size_t size, void *into,
                              feedline_error *error)
{
    /* A copy that cannot be read is removed, so the second try unpacks afresh. */
    for (int tries = 0; tries < 2; tries++) {
        AUTO(descriptor_give_back) struct descriptor *content = NULL;
        TRY(descriptor_take(file->storage, content_key(file), open_content, file, &content, error));
        if (cache_read(file->storage->cache, content, offset, size, into, error) == FEEDLINE_OK)
            return FEEDLINE_OK;
    }
    return error_wrap(error, "%s", file->info.path);
}

void unpacked_prefetch(feedline_file *file, uint64_t offset, uint64_t size)
{
    AUTO(descriptor_give_back)
    struct descriptor *content =
        (struct descriptor *)table_peek(file->storage->descriptors, content_key(file));
    if (content)
        posix_fadvise(content->fd, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
}

/* Finding a file's index: in memory, in the cache, at a peer, or by a scan. */
#include "worker/storage/shard.h"

#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/limits.h"
#include "common/base/text.h"
#include "common/base/url_secrets.h"
#include "worker/storage/base/waits.h"
#include "worker/storage/file_internal.h"
#include "worker/storage/index_format.h"
#include "worker/storage/local/local.h"

enum {
    SHARD_OVERHEAD = 512,
    PRECIOUS_RATIO = 8, /* an index that is this much smaller than its file outlasts downloads in the cache */
    /* A larger index is mapped, and counts as this much, which keeps mappings well under the kernel's cap. */
    LARGEST_COPIED_INDEX = 2 * KIB,
};

struct open_shard {
    struct lru_entry entry;
    struct shard shard;
    uint64_t stored_size;
};

struct shard_opening {
    struct storage *storage;
    const struct shard_request *request;
    _Atomic(struct cache_peer *) holder;
    storage_key listed_key; /* by which all of the job's workers know the index */
    struct file_info info;  /* with the stamp that the file has on this host */
    struct cache_name name; /* from that */
};

/* Makes reads see the content, as far as it can be trusted. */
static feedline_status unpack_for_scan(feedline_file *file, struct plain_format format, feedline_index *index,
                                       feedline_error *error)
{
    struct unpack_outcome outcome;
    TRY(file_measure_content(file, &outcome, error));
    file->size = outcome.size;
    if (outcome.end == UNPACK_WHOLE)
        return FEEDLINE_OK;
    /* Damage yields wrong bytes for some time before it shows. Only checksums in the format itself tell
     * which. */
    if (outcome.end == UNPACK_DAMAGED && !format.begins_soundly)
        file->size = outcome.verified;
    snprintf(index->damage, sizeof index->damage, "the %s data is %s after %" PRIu64 " bytes of content",
             compression_name(file->compression),
             outcome.end == UNPACK_CUT_OFF ? "cut off" : "damaged somewhere", file->size);
    return FEEDLINE_OK;
}

static void begin_scan(feedline_file *file, const struct shard_request *request)
{
    file->stored.is_being_indexed = true;
    if (file->is_remote) {
        file->ahead.room =
            (struct scan_room){.cache = file->storage->cache, .memory = file->storage->memory_chunks};
        scan_room_find(&file->ahead.room, &file->stored, request->backlog);
    }
    bool wants_all = request->traits.reads_all && scan_room_keeps(&file->ahead.room, 0);
    file->stored.scan = wants_all ? SCAN_ALL : SCAN_PERHAPS_ONLY_HEAD;
}

static feedline_status scan_content(const struct shard_opening *opening, struct file_identity identity,
                                    feedline_index *index, bool *is_too_heavy, feedline_error *error)
{
    const struct shard_request *request = opening->request;
    AUTO(file_cleanup) feedline_file *file = file_create(opening->storage, &opening->info, opening->holder);
    begin_scan(file, request);
    enum compression compression;
    TRY(compression_detect(file_as_input(file), request->traits.format, &compression, error));
    if ((*is_too_heavy = compression != COMPRESSION_NONE && request->only_if_light))
        return FEEDLINE_OK;
    file->compression = compression;
    if (request->traits.reads_all)
        file->stored.scan = SCAN_ALL;
    if (compression != COMPRESSION_NONE)
        TRY(unpack_for_scan(file, request->traits.format, index, error));

    struct index_summary summary = {
        .content_size = file->size, .compression = compression, .identity = identity};
    feedline_status status = request->source->scan(request->state, file, index, &summary.count, error);
    if (status != FEEDLINE_OK && index_is_damaged(index))
        error_wrap(error, "%s", index->damage);
    TRY(status);
    index_finish(index, summary);
    /* Not a compressed file: sparing it would push out content that is in use, which is lost whole. */
    for (uint64_t chunk = 0; compression == COMPRESSION_NONE && chunk < file->ahead.end; chunk++)
        cache_expect_use(opening->storage->cache, chunk_key(&file->stored, chunk));
    return FEEDLINE_OK;
}

static feedline_status scan(const struct shard_opening *opening, feedline_index *index, feedline_error *error)
{
    const struct file_info *info = opening->request->info;
    bool is_too_heavy = false;
    struct file_identity identity;
    TRY(file_identify(opening->storage, info, &identity, error));
    feedline_status status = scan_content(opening, identity, index, &is_too_heavy, error);
    if (is_too_heavy)
        return FAIL(error, FEEDLINE_END, "%s must be unpacked", info->path);
    /* A file that changed under the scan explains any fault, and must leave no index. */
    TRY(file_check_identity(opening->storage, info, identity, error));
    if (status == FEEDLINE_OK)
        return FEEDLINE_OK;
    /* These mean other things to callers, whatever a plugin meant by them. */
    bool is_reserved = status == FEEDLINE_BAD_RECORD || status == FEEDLINE_END || status == FEEDLINE_AGAIN;
    error->status = is_reserved ? FEEDLINE_FAILED : status;
    return url_is_named_in(error->message, info->path) ? error->status : error_wrap(error, "%s", info->path);
}

static bool copy_from_holder(const struct shard_opening *opening, feedline_index *index)
{
    AUTO(arena_free) struct arena arena = {0};
    struct read_cached_reply reply;
    struct index_summary summary = {0};
    uint64_t copied = 0;
    do {
        arena_reset(&arena);
        struct read_cached_request request = {.offset = copied, .size = UINT64_MAX};
        if (!peer_read(&opening->holder, opening->listed_key, request, &arena, &reply) ||
            reply.total_size < sizeof(struct index_summary))
            return false;
        index_append(index, reply.data.data, reply.data.size);
        copied += reply.data.size;
        size_t fresh = MIN(reply.data.size, sizeof summary), kept = sizeof summary - fresh;
        memmove(&summary, (char *)&summary + fresh, kept);
        memcpy((char *)&summary + kept, (const char *)reply.data.data + reply.data.size - fresh, fresh);
    } while (copied < reply.total_size);
    /* The holder may have indexed another host's copy, or a file that has since been replaced. */
    return file_check_identity(opening->storage, &opening->info, summary.identity, &(feedline_error){0}) ==
           FEEDLINE_OK;
}

static void unload(const void *stored, uint64_t size)
{
    if (size > LARGEST_COPIED_INDEX)
        munmap((void *)stored, size);
    else
        free((void *)stored);
}

static feedline_status load(const struct shard_opening *opening, int fd, uint64_t size, struct shard *shard,
                            feedline_error *error)
{
    const struct file_info *info = opening->request->info;
    bool is_mapped = size > LARGEST_COPIED_INDEX;
    char *stored = is_mapped ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : xmalloc(size);
    if (stored == MAP_FAILED)
        return FAIL(error, FEEDLINE_IO, "cannot map the index of %s: %m", info->path);
    struct index_summary summary;
    if (!(is_mapped || io_read_at(fd, 0, size, stored) == (ssize_t)size) ||
        !index_read_summary(stored, size, &summary)) {
        unload(stored, size);
        return FAIL(error, FEEDLINE_IO, "cannot read the index of %s", info->path);
    }
    size_t index_size = size - sizeof summary - summary.notes_size - summary.damage_size;
    const char *damage = summary.damage_size > 1 ? stored + index_size : NULL;
    *shard = (struct shard){.file = file_create(opening->storage, &opening->info, opening->holder),
                            .identity = summary.identity,
                            .count = summary.count + (damage != NULL),
                            .num_readable = summary.count,
                            .damage = damage,
                            .index = stored,
                            .index_size = index_size,
                            .notes = stored + index_size + summary.damage_size,
                            .is_renumbered = summary.is_renumbered};
    CONTAINER_OF(shard, struct open_shard, shard)->stored_size = size;
    shard->file->compression = (enum compression)summary.compression;
    shard->file->size = summary.content_size;
    return FEEDLINE_OK;
}

/* Returns FEEDLINE_AGAIN if it is worth another try: the index is now in the cache, or `*in_memory` has
 * been set because the cache would not take it. */
static feedline_status build(const struct shard_opening *opening, bool *in_memory, struct shard *shard,
                             feedline_error *error)
{
    struct cache *cache = opening->storage->cache;
    AUTO(cache_writer_end) struct cache_writer writer = {0};
    AUTO(free_pointer) feedline_index *index = NEW(feedline_index);
    index->writer = &writer;
    feedline_status stored = *in_memory ? cache_writer_begin_in_memory(&writer, &index->failure)
                                        : cache_writer_begin(cache, opening->name, &writer, &index->failure);
    if (stored == FEEDLINE_AGAIN)
        return stored;

    if (stored == FEEDLINE_OK && !copy_from_holder(opening, index)) {
        cache_writer_rewind(&writer);
        TRY(scan(opening, index, error));
    }
    stored = stored == FEEDLINE_OK ? index->failure.status : stored;
    writer.is_precious = writer.size <= opening->request->info->size / PRECIOUS_RATIO;
    if (stored == FEEDLINE_OK)
        stored = cache_writer_commit(&writer, &index->failure);
    if (stored == FEEDLINE_OK)
        return load(opening, writer.fd, writer.size, shard, error);

    error_wrap(&index->failure, "storing the index of %s", opening->name.origin);
    if (*in_memory) {
        *error = index->failure;
        return stored;
    }
    cache_warn(cache, &index->failure);
    *in_memory = true;
    return FEEDLINE_AGAIN;
}

static storage_key index_key(const struct storage *storage, const struct file_info *info,
                             const struct shard_request *request)
{
    const feedline_source *source = request->source;
    storage_key key = key_with_text(key_with_text(file_key(storage, info), INDEX_FORMAT), source->name);
    return key_with_text(key, source->scan_key ? source->scan_key(request->state) : NULL);
}

static feedline_status fill(struct lru_entry *entry, void *context, feedline_error *error)
{
    struct shard_opening *opening = context;
    struct storage *storage = opening->storage;
    struct shard *shard = &((struct open_shard *)entry)->shard;
    opening->holder = peers_find(storage->peers, opening->request->holder, NULL);
    /* What is cached is only for those who could read the file itself. */
    feedline_file *file;
    TRY(file_open(storage, opening->request->info, &file, error));
    file_close(file);
    opening->info = *opening->request->info;
    if (!file_is_remote(&opening->info))
        TRY(local_verify(storage->local, opening->request->info, &opening->info.stamp, error));
    opening->name = (struct cache_name){.key = index_key(storage, &opening->info, opening->request),
                                        .origin = opening->info.path};
    feedline_status status = FEEDLINE_AGAIN;
    for (bool in_memory = false; status == FEEDLINE_AGAIN;) {
        TRY(activity_go_on(&storage->activity, error));
        uint64_t size;
        AUTO(io_close) int fd = cache_open(storage->cache, opening->name.key, &size, NULL);
        status = fd >= 0 ? load(opening, fd, size, shard, error) : build(opening, &in_memory, shard, error);
    }
    entry->weight = SHARD_OVERHEAD + MIN(shard->index_size, LARGEST_COPIED_INDEX);
    return status;
}

static void clear(struct lru_entry *entry)
{
    struct open_shard *open = (struct open_shard *)entry;
    unload(open->shard.index, open->stored_size);
    file_close(open->shard.file);
}

feedline_status shard_open(struct storage *storage, const struct shard_request *request, struct shard **shard,
                           feedline_error *error)
{
    MAY_WAIT();
    storage_key key = index_key(storage, request->info, request);
    struct shard_opening opening = {.storage = storage, .request = request, .listed_key = key};
    static const struct lru_kind kind = {
        .entry_size = sizeof(struct open_shard), .fill = fill, .clear = clear};
    struct lru_entry *entry;
    TRY(lru_take(storage->shards, key, &kind, &opening, &entry, error));
    struct shard *opened = &((struct open_shard *)entry)->shard;
    if (opened->damage && !request->accepts_damage) {
        error_set(error, FEEDLINE_FAILED, "%s: %s", request->info->path, opened->damage);
        if (!request->source->schema)
            error_hint(error, "to read the whole records before that, set \"on_error\": \"skip\"");
        shard_close(opened);
        return FEEDLINE_FAILED;
    }
    *shard = opened;

    feedline_file *file = (*shard)->file;
    if (file->is_remote)
        file->stored.holder = peers_find(storage->peers, request->holder, file->stored.holder);
    return FEEDLINE_OK;
}

struct shard *shard_peek(struct storage *storage, storage_key key, struct blob *stored)
{
    struct open_shard *open = (struct open_shard *)lru_peek(storage->shards, key);
    if (!open)
        return NULL;
    *stored = (struct blob){.data = open->shard.index, .size = open->stored_size};
    return &open->shard;
}

void shard_close(struct shard *shard)
{
    if (shard)
        lru_give_back(&CONTAINER_OF(shard, struct open_shard, shard)->entry);
}

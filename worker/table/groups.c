#include "worker/table/groups.h"

#include "common/base/thread.h"

struct share_order {
    struct row_groups *groups;
    const struct group_share *share;
    bool is_shuffled;
};

static uint64_t room_of(const struct row_groups *groups)
{
    return derived_room(groups->listing->storage) / groups->sharers;
}

uint64_t groups_fit(struct row_groups *groups)
{
    return room_of(groups) / MAX(MAX(groups->row_bytes, groups->format.fixed_size), 1);
}

/* A change may cut the shares anew, so the estimate ignores small ones. */
static void measure(struct row_groups *groups, uint64_t shard, struct derived *entry)
{
    uint64_t rows, bytes;
    if (groups->is_measured[shard] || !group_measure(entry, groups->items[shard].rows, &rows, &bytes) ||
        !rows)
        return;
    groups->is_measured[shard] = true;
    LOCK(&groups->lock);
    groups->measured_rows += rows;
    groups->measured_bytes += bytes;
    uint64_t before = groups->row_bytes,
             now = MAX(groups->measured_bytes / groups->measured_rows, groups->least_row_bytes);
    if (now > before + before / 8 || now < before / 2)
        groups->row_bytes = now;
}

/* Judged by its first rows, so that it never takes much of the cache. */
static bool is_too_large(const struct share_order *order, const struct group_writer *writer)
{
    struct row_groups *groups = order->groups;
    uint64_t room = room_of(groups),
             expected = share_expected_rows(order->share, groups->items[order->share->shard].rows);
    if (writer->entry->size < room / 16 || expected < 2)
        return false;
    uint64_t row_bytes = writer->entry->size / writer->rows;
    if (expected <= (order->is_shuffled ? room / 8 * 7 : room / 2) / MAX(row_bytes, 1))
        return false;
    LOCK(&groups->lock);
    groups->row_bytes = groups->least_row_bytes = MAX(groups->least_row_bytes, row_bytes);
    return true;
}

static struct decoding *swap_paused(struct row_groups *groups, struct decoding *decoding)
{
    LOCK(&groups->lock);
    struct decoding *paused = groups->paused;
    groups->paused = decoding;
    return paused;
}

static feedline_status resume_or_begin(struct row_groups *groups, const struct group_share *share,
                                       struct decoding **decoding, feedline_error *error)
{
    struct decoding *paused = swap_paused(groups, NULL);
    if (paused && paused->shard == share->shard && !share->shuffle && paused->first <= share->first) {
        *decoding = paused;
        return FEEDLINE_OK;
    }
    decoding_end(paused);
    return decoding_begin(&groups->band, share->shard, groups->items[share->shard].rows, decoding, error);
}

static feedline_status write_share(void *context, struct cache_writer *entry, feedline_error *error)
{
    const struct share_order *order = context;
    struct row_groups *groups = order->groups;
    struct decoding *decoding;
    TRY(resume_or_begin(groups, order->share, &decoding, error));
    AUTO(group_writer_free) struct group_writer writer;
    group_writer_begin(&writer, entry, &groups->format, decoding->group_rows);
    feedline_status status;
    uint64_t next = 0;
    while ((status = decoding_advance(decoding, order->share, &next, &writer, error)) == FEEDLINE_OK) {
        if (is_too_large(order, &writer)) {
            status = FEEDLINE_AGAIN;
            break;
        }
        cache_writer_show_life(entry);
    }
    bool pauses = status == FEEDLINE_END && next < decoding->group_rows && groups->may_pause;
    decoding_end(pauses ? swap_paused(groups, decoding) : decoding);
    return status == FEEDLINE_END ? group_writer_finish(&writer, error) : status;
}

static struct derived_request request_for(const struct row_groups *groups, const struct group_share *share)
{
    const struct row_group *group = &groups->items[share->shard];
    return (struct derived_request){.file = &groups->listing->files.items[group->file],
                                    .key = share_key(share, key_with_number(groups->key, group->number)),
                                    .make = write_share};
}

enum derived_state groups_state(struct row_groups *groups, const struct group_share *share)
{
    struct derived_request request = request_for(groups, share);
    return derived_state(groups->listing->storage, &request);
}

feedline_status groups_take(struct row_groups *groups, const struct group_share *share, bool is_shuffled,
                            struct derived **entry, feedline_error *error)
{
    struct derived_request request = request_for(groups, share);
    request.context = &(struct share_order){.groups = groups, .share = share, .is_shuffled = is_shuffled};
    request.stands_in = groups->band.streams && share_is_whole(share, groups->items[share->shard].rows);
    request.is_read_at_random = is_shuffled;
    request.displaces = groups->moves_on;
    TRY(derived_take(groups->listing->storage, &request, entry, error));
    measure(groups, share->shard, *entry);
    return FEEDLINE_OK;
}

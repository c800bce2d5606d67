/* A stream's shards: which there are, which may be read, and where each stands. */
#include "client/reading/state.h"

enum { RELIST_MS = 1000 };

static struct known_shard *find_shard(const struct stream *stream, const char *id)
{
    struct known_shard *shard = NULL;
    if (id)
        HASH_FIND_STR(stream->shards, id, shard);
    return shard;
}

struct known_shard *stream_shard_named(struct stream *stream, const char *id)
{
    struct known_shard *shard = find_shard(stream, id);
    if (shard)
        return shard;
    shard = NEW(struct known_shard);
    shard->id = xstrdup(id);
    HASH_ADD_KEYPTR(hh, stream->shards, shard->id, strlen(id), shard);
    return shard;
}

static void forget_shard(struct stream *stream, struct known_shard *shard)
{
    HASH_DEL(stream->shards, shard); // NOLINT(clang-analyzer-core.NullDereference): it holds the shard
    for (size_t i = 0; i < COUNT_OF(shard->parents); i++)
        free(shard->parents[i]);
    free(shard->id);
    free(shard);
}

struct lane *stream_add_lane(struct stream *stream, const struct stream_claim *claim)
{
    struct lane *lane = NEW(struct lane);
    lane->shard = stream_shard_named(stream, claim->shard);
    lane->handed = lane->fetched = bookmark_at(claim->position);
    lane->until = bookmark_at(claim->until);
    lane->claim_id = claim->id;
    VEC_PUSH(&stream->lanes, lane);
    return lane;
}

void stream_remove_lane(struct stream *stream, size_t at)
{
    struct lane *lane = stream->lanes.items[at];
    if (lane->num_queued)
        stream_dequeue(stream, lane);
    VEC_REMOVE(&stream->lanes, at, 1);
    free(lane);
}

bool stream_is_endless(const struct reading *reading)
{
    return json_flag_at(reading->pipeline.stream, "read_indefinitely");
}

void stream_end_shard(struct stream *stream, struct known_shard *shard)
{
    if (!shard->is_over && !shard->has_child) {
        stream->is_listing_fresh = false;
        stream->lister.sequence = 0; /* a listing in flight may be from before */
    }
    shard->is_over = true;
    stream->changes++;
}

/* A parent that is not listed has expired. */
bool stream_may_read(struct stream *stream, struct known_shard *shard)
{
    if (shard->is_readable || !shard->is_listed)
        return shard->is_readable;
    for (size_t i = 0; i < COUNT_OF(shard->parents); i++) {
        const struct known_shard *parent = find_shard(stream, shard->parents[i]);
        if (parent && !parent->is_over)
            return false;
    }
    return shard->is_readable = true;
}

static void take_shard(struct reading *reading, const struct stream_shard *listed)
{
    struct stream *stream = &reading->stream;
    if (!reading->options.job.pool && !find_shard(stream, listed->id))
        stream_add_lane(stream, &(struct stream_claim){.shard = listed->id, .until = STREAM_END});
    struct known_shard *shard = stream_shard_named(stream, listed->id);
    shard->is_listed = true;
    shard->is_closed = listed->closed;
    for (size_t i = 0; i < MIN(listed->parents.count, COUNT_OF(shard->parents)); i++)
        if (!shard->parents[i])
            shard->parents[i] = xstrdup(listed->parents.items[i]);
}

/* A shard that the service has forgotten leaves the checkpoint, which keeps that small. */
static void review_own_lanes(struct reading *reading)
{
    struct stream *stream = &reading->stream;
    for (size_t at = stream->lanes.count; at-- > 0;) {
        const struct lane *lane = stream->lanes.items[at];
        struct known_shard *shard = lane->shard;
        /* One that had only caught up may have got more records before it closed. */
        if (shard->is_closed)
            shard->is_over = lane->fetched.ended;
        if (!shard->is_listed && lane_used(stream, lane)->ended) {
            stream_remove_lane(stream, at);
            forget_shard(stream, shard);
        } else if (!shard->is_listed && !lane->fetched.ended) {
            error_set(&stream->fault, FEEDLINE_MISMATCH,
                      "stream %s: the position has expired: shard %s is gone, and was not read to its end",
                      json_text_at(reading->pipeline.stream, "stream"), shard->id);
        }
    }
}

void stream_take_listing(struct reading *reading, const struct stream_outcome *listing)
{
    struct stream *stream = &reading->stream;
    stream->since_ms = stream->is_pinned ? stream->since_ms : listing->since_ms;
    stream->is_pinned = stream->has_listing = stream->is_listing_fresh = true;
    stream->changes++;
    for (struct known_shard *shard = stream->shards; shard; shard = shard->hh.next)
        shard->is_listed = false;
    VEC_EACH (listed, &listing->shards)
        take_shard(reading, listed);
    VEC_EACH (listed, &listing->shards)
        VEC_EACH (parent, &listed->parents)
            if (find_shard(stream, *parent))
                find_shard(stream, *parent)->has_child = true;
    if (!reading->options.job.pool)
        review_own_lanes(reading);

    /* Every shard that ends has a child, but a listing may lag. */
    if (!stream_is_endless(reading) || !text_is_empty(json_text_at(reading->pipeline.stream, "shard")))
        return;
    for (const struct known_shard *shard = stream->shards; shard; shard = shard->hh.next)
        stream->is_listing_fresh &= !shard->is_listed || !shard->is_over || shard->has_child;
    stream->is_listing_fresh &= listing->shards.count > 0;
    stream->lister.retry_ms = stream->is_listing_fresh ? 0 : reading->now_ms + RELIST_MS;
}

struct stream_checkpoint stream_save(const struct stream *stream, struct arena *arena)
{
    struct stream_checkpoint saved = {stream->is_pinned, stream->since_ms};
    saved.shards.items = arena_zeroed(arena, stream->lanes.count, sizeof *saved.shards.items);
    VEC_EACH (lane, &stream->lanes)
        saved.shards.items[saved.shards.count++] =
            (struct stream_claim){.shard = (*lane)->shard->id, .position = position_of(&(*lane)->handed)};
    return saved;
}

void stream_rewind(struct stream *stream, const struct stream_checkpoint *saved)
{
    stream_dequeue(stream, NULL);
    VEC_EACH (lane, &stream->lanes)
        free(*lane);
    struct known_shard *shard, *following;
    HASH_ITER (hh, stream->shards, shard, following)
        forget_shard(stream, shard);
    VEC_FREE(&stream->lanes);
    VEC_FREE(&stream->queue);
    VEC_FREE(&stream->workers);
    *stream = (struct stream){0};
    if (!saved)
        return;
    stream->is_pinned = saved->known;
    stream->since_ms = saved->since_ms;
    VEC_EACH (place, &saved->shards) {
        struct stream_claim rest = {0, place->shard, place->position, STREAM_END};
        stream_add_lane(stream, &rest)->shard->is_over = place->position.ended;
    }
}

/* What the dispatcher says of a stream, and what a pool's client tells it of its claims. */
#include "client/reading/state.h"
#include "common/rpc/message.h"

static const struct stream_claim *find_claim(const struct stream_view *view, uint64_t id)
{
    VEC_EACH (claim, &view->claims)
        if (claim->id == id)
            return claim;
    return NULL;
}

static struct lane *lane_for(struct stream *stream, const struct stream_claim *claim)
{
    VEC_EACH (lane, &stream->lanes)
        if ((*lane)->claim_id == claim->id)
            return *lane;
    return stream_add_lane(stream, claim);
}

void stream_take_view(struct reading *reading, const struct stream_view *view)
{
    struct stream *stream = &reading->stream;
    stream->workers.count = 0;
    VEC_EACH (id, &view->workers)
        VEC_PUSH(&stream->workers, *id);
    stream_count_deaths(stream, &view->lost);
    if (!reading->options.job.pool)
        return;

    stream->is_contended = view->contended;
    stream->is_dry = view->dry;
    stream->is_finished = view->finished;
    /* The pool's first client pinned its start. */
    if (view->claims.count) {
        stream->since_ms = view->since_ms;
        stream->is_pinned = true;
    }
    for (size_t at = stream->lanes.count; at-- > 0;)
        if (!find_claim(view, stream->lanes.items[at]->claim_id))
            stream_remove_lane(stream, at);
    VEC_EACH (claim, &view->claims)
        lane_for(stream, claim)->is_tail = claim->until.ended;
    VEC_EACH (id, &view->ended)
        if (!stream_shard_named(stream, *id)->is_over)
            stream_end_shard(stream, stream_shard_named(stream, *id));
}

void stream_return_rest(struct stream *stream, struct lane *lane)
{
    lane->until = lane->fetched;
    lane->sequence = 0;
    stream->changes++;
}

void stream_update_report(struct reading *reading, struct pass *pass)
{
    struct stream *stream = &reading->stream;
    if (!reading->options.job.pool || !reading->pipeline.stream)
        return;
    struct stream_report report = {.since_ms = stream->since_ms};
    VEC_EACH (at, &stream->lanes) {
        const struct lane *lane = *at;
        VEC_PUSH(&report.claims,
                 (struct stream_claim){lane->claim_id, .position = position_of(lane_used(stream, lane)),
                                       .until = position_of(&lane->until)});
    }
    for (struct known_shard *shard = stream->shards; shard; shard = shard->hh.next)
        if (!shard->is_over && stream_may_read(stream, shard))
            VEC_PUSH(&report.readable, shard->id);
    arena_reset(&pass->stream_arena);
    message_copy(&stream_report_type, &report, &pass->stream_arena, &pass->stream_report);
    VEC_FREE(&report.claims);
    VEC_FREE(&report.readable);
}

void stream_let_go(struct reading *reading, struct pass *pass)
{
    struct stream *stream = &reading->stream;
    if (!reading->options.job.pool)
        return;
    stream->caller_has_element = stream->is_dry = stream->is_finished = false;
    /* With no lanes, the last report stands: the call that carried it may have been lost. */
    if (stream->lanes.count)
        stream_update_report(reading, pass);
    while (stream->lanes.count)
        stream_remove_lane(stream, stream->lanes.count - 1);
}

bool stream_is_hoarding(const struct stream *stream)
{
    return stream->is_contended && (stream->rows || stream->caller_has_element);
}

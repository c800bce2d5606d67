#include "worker/blocks/stream_blocks.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "worker/compute/run_split.h"

struct stream_work {
    struct job_work work;
    struct incoming_fetch *request;
    struct stream_page *page;
    const struct kinesis_record *records;
    size_t count;
    struct built_block *built;
};

/* Takes the block. */
static void serve(struct incoming_fetch *request, struct built_block *built)
{
    incoming_fetch_serve(request, built, &(struct fetch){.all_rows = true});
    built_block_release(built);
}

void stream_tell(struct incoming_fetch *request, const struct stream_outcome *outcome,
                 const feedline_error *fault)
{
    struct built_block *built = built_block_of_fault(fault ? fault : &(feedline_error){0});
    message_copy(&stream_outcome_type, outcome, &built->arena, &built->outcome.stream);
    serve(request, built);
}

static uint64_t fill_record(void *context, uint64_t at, feedline_sample *sample)
{
    const struct stream_work *self = context;
    const char *shard = self->request->fetch.stream.shard;
    const struct stream_position *position = &self->records[at].position;
    kinesis_fill(shard, &self->records[at], sample);
    uint64_t of_shard = XXH64(shard, strlen(shard), position->records);
    return XXH64(position->sequence, strlen(position->sequence), of_shard);
}

static void describe_record(void *context, uint64_t at, char *text, size_t size)
{
    const struct stream_work *self = context;
    const struct stream_position *position = &self->records[at].position;
    char part[48] = "";
    if (position->records > 1)
        snprintf(part, sizeof part, ", part %" PRIu64, position->records);
    snprintf(text, size, "shard %s, record %s%s", self->request->fetch.stream.shard, position->sequence,
             part);
}

static void add_positions(const struct stream_work *self, struct built_block *built)
{
    AUTO(vec_cleanup) stream_position_list positions = {0};
    VEC_EACH (origin, &built->origins)
        VEC_PUSH(&positions, self->records[*origin].position);
    struct stream_outcome outcome = {
        .positions = positions, .end = self->records[self->count - 1].position, .records = self->count};
    /* The record at fault, and those after it, are still to be read. */
    if (built->outcome.fault.status)
        outcome.end = positions.count ? VEC_LAST(&positions) : self->request->fetch.stream.after;
    message_copy(&stream_outcome_type, &outcome, &built->arena, &built->outcome.stream);
    built->outcome.origins = (struct blob){0};
}

static void compute(struct job_work *work)
{
    struct stream_work *self = CONTAINER_OF(work, struct stream_work, work);
    struct given_records given = {.context = self, .fill = fill_record, .describe = describe_record};
    struct run_request request = {
        .epoch = self->request->fetch.epoch, .split.count = self->count, .given = &given};
    if (executor_prepare(work, &request) != FEEDLINE_OK)
        return;
    struct runner *runner = executor_take_runner(work->executor);
    if (run_split(runner, &request, &self->built, &work->error) == FEEDLINE_OK) {
        add_positions(self, self->built);
        work->job->is_warm = true;
    }
    executor_return_runner(work->executor, runner);
}

static void finish(struct job_work *work)
{
    struct stream_work *self = CONTAINER_OF(work, struct stream_work, work);
    if (self->built)
        serve(self->request, self->built);
    else
        incoming_fetch_defer(self->request, work->error.message);
    stream_page_release(self->page);
    free(self);
}

void stream_compute(struct incoming_fetch *request, struct executor *executor, uint64_t job_id,
                    struct stream_page *page, size_t first, size_t count)
{
    struct stream_work *self = NEW(struct stream_work);
    self->work.compute = compute;
    self->work.finish = finish;
    self->request = request;
    self->page = page;
    self->records = page->content.records.items + first;
    self->count = count;
    page->references++;
    executor_submit(executor, &self->work, job_id);
}

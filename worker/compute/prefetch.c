#include "worker/compute/prefetch.h"

#include <utlist.h>

#include "worker/engine/coming_groups.h"
#include "worker/engine/run.h"
#include "worker/table/table.h"

enum { DECODERS_FOR_A_THREAD = 12, MOST_DECODERS = 32 };

/* Asking may block, so it has a lane of its own. */
struct prefetch_work {
    struct job_work work;
    struct run_request request;
    uint64_t submitted_ns; /* when its split was */
    uint64_t gap;          /* from the start of the split before */
    struct coming_groups coming;
};

/* A row group is not only fetched ahead but decoded, since that is what a host's workers share. */
struct decode_work {
    struct job_work work;
    struct coming_group group;
};

static void decode(struct job_work *work)
{
    const struct coming_group *group = &CONTAINER_OF(work, struct decode_work, work)->group;
    table_decode_ahead(group->table, group->shard, group->is_shuffled, true);
}

static void free_decode(struct job_work *work)
{
    struct decode_work *self = CONTAINER_OF(work, struct decode_work, work);
    work->executor->decoding_bytes -= self->group.bytes;
    free(self);
}

static unsigned most_decoders(const struct executor *executor)
{
    return (unsigned)MIN(DECODERS_FOR_A_THREAD * executor->worker->info.threads, MOST_DECODERS);
}

static bool may_decode(const struct executor *executor, const struct coming_group *group)
{
    if (!group->bytes || executor->decoding_bytes + group->bytes > executor->worker->info.memory)
        return false;
    struct job_work *work;
    DL_FOREACH (executor->unfinished, work) {
        if (work->lane != LANE_DECODE)
            continue;
        const struct coming_group *other = &CONTAINER_OF(work, struct decode_work, work)->group;
        if (other->table == group->table && other->shard == group->shard)
            return false;
    }
    return true;
}

static void prefetch(struct job_work *work)
{
    struct prefetch_work *self = CONTAINER_OF(work, struct prefetch_work, work);
    if (executor_prepare(work, &self->request) != FEEDLINE_OK)
        return;
    if (self->request.plan->facts.is_remote)
        coming_groups_find(&self->request, self->gap, &self->coming);
    if (work->executor->started_until_ns >= self->submitted_ns)
        return;
    struct runner *runner = executor_take_runner(work->executor);
    run_prefetch(runner, &self->request);
    executor_return_runner(work->executor, runner);
}

static void finish_prefetch(struct job_work *work)
{
    AUTO(free_pointer) struct prefetch_work *self = CONTAINER_OF(work, struct prefetch_work, work);
    struct executor *executor = work->executor;
    for (size_t i = 0; i < self->coming.count && !work->cancelled; i++) {
        if (!may_decode(executor, &self->coming.items[i]) ||
            !executor_open_lane(executor, LANE_DECODE, most_decoders(executor)))
            continue;
        struct decode_work *ahead = NEW(struct decode_work);
        ahead->work = (struct job_work){.lane = LANE_DECODE, .compute = decode, .finish = free_decode};
        ahead->group = self->coming.items[i];
        executor->decoding_bytes += ahead->group.bytes;
        executor_submit(executor, &ahead->work, work->job->id);
    }
}

void prefetch_start(struct executor *executor, uint64_t job_id, const struct run_request *request,
                    uint64_t submitted_ns)
{
    if (!storage_is_slow(executor->worker->storage) || !executor_open_lane(executor, LANE_PREFETCH, 1))
        return;
    struct loaded_job *job = job_acquire(executor->jobs, job_id);
    struct prefetch_work *self = NEW(struct prefetch_work);
    self->work = (struct job_work){.lane = LANE_PREFETCH, .compute = prefetch, .finish = finish_prefetch};
    self->request = *request;
    self->submitted_ns = submitted_ns;
    self->gap = request->split.start - job->latest_start;
    job->latest_start = request->split.start;
    executor_submit(executor, &self->work, job_id);
    job_release(job);
}

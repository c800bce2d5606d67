#include "worker/compute/jobs.h"
#include "worker/engine/plan/plan_shards.h"

#include <inttypes.h>

struct loaded_job *job_acquire(struct loaded_jobs *jobs, uint64_t id)
{
    struct loaded_job *job;
    HASH_FIND(hh, jobs->by_id, &id, sizeof id, job);
    if (!job) {
        job = NEW(struct loaded_job);
        job->id = id;
        job->worker = jobs->worker;
        pthread_mutex_init(&job->lock, NULL);
        pthread_mutex_init(&job->ring.mutex, NULL);
        HASH_ADD(hh, jobs->by_id, id, sizeof id, job);
    }
    job->references++;
    return job;
}

void job_release(struct loaded_job *job)
{
    job->references--;
    job->idle_ms = clock_ms();
}

void job_note_lease(struct loaded_job *job, const struct lease *lease)
{
    job->ring.is_wanted = lease->shares_downloads;
    if (lease->peers.addresses.count)
        peer_ring_set(&job->ring, job->worker->storage->peers, &lease->peers, job->worker->info.address);
}

bool jobs_expire(struct loaded_jobs *jobs, uint64_t since_ms)
{
    unsigned before = HASH_COUNT(jobs->by_id);
    struct loaded_job *job, *following;
    HASH_ITER (hh, jobs->by_id, job, following) {
        if (job->references || job->idle_ms > since_ms)
            continue;
        HASH_DEL(jobs->by_id, job);
        plan_free(job->plan);
        peer_ring_free(&job->ring);
        arena_free(&job->arena);
        pthread_mutex_destroy(&job->lock);
        free(job);
    }
    return HASH_COUNT(jobs->by_id) < before;
}

/* Whatever goes wrong with the dispatcher is no fault of the data, and may pass. */
static feedline_status ask_dispatcher(const struct loaded_job *job, enum call call, const void *request,
                                      struct arena *arena, void *reply, feedline_error *error)
{
    if (rpc_call_and_wait(job->worker->dispatcher, call, request, arena, reply, error) == FEEDLINE_OK)
        return FEEDLINE_OK;
    return error->status = FEEDLINE_UNAVAILABLE;
}

static feedline_status ask_for_counts(void *context, struct plan *plan, uint64_t shard, feedline_error *error)
{
    const struct loaded_job *job = context;
    AUTO(arena_free) struct arena arena = {0};
    struct get_counts_reply reply;
    TRY(ask_dispatcher(job, CALL_GET_SHARD_COUNTS,
                       &(struct get_counts_request){.job_id = job->id, .first_shard = shard}, &arena, &reply,
                       error));
    for (size_t i = 0; i < MIN(reply.counts.count, reply.holders.count); i++) {
        const char *holder = reply.holders.items[i];
        plan_learn(plan, shard + i, reply.counts.items[i],
                   text_equal(holder, job->worker->info.address) ? NULL : holder);
    }
    if (!reply.counts.count || reply.counts.items[0] == UNKNOWN)
        return FAIL(error, FEEDLINE_UNAVAILABLE, "shard %" PRIu64 " has not been counted yet", shard);
    return FEEDLINE_OK;
}

static feedline_status ask_for_rates(void *context, struct plan *plan, feedline_error *error)
{
    const struct loaded_job *job = context;
    AUTO(arena_free) struct arena arena = {0};
    struct job_def definition;
    TRY(ask_dispatcher(job, CALL_GET_JOB_DEF, &(struct job_name){.job_id = job->id}, &arena, &definition,
                       error));
    return plan_learn_rates(plan, &definition.rates, error);
}

static feedline_status build(struct loaded_job *job, const struct job_def *definition,
                             const struct blob *listing, struct plan **plan, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct dataset_def dataset;
    TRY(ask_dispatcher(job, CALL_GET_DATASET_DEF,
                       &(struct dataset_name){.dataset_id = definition->dataset_id}, &arena, &dataset,
                       error));
    struct plan_options options = {.pipeline = dataset.pipeline,
                                   .listing = listing,
                                   .storage = job->worker->storage,
                                   .ring = &job->ring,
                                   .ask = ask_for_counts,
                                   .ask_for_rates = ask_for_rates,
                                   .context = job};
    return plan_build(&options, plan, error);
}

static feedline_status load(struct loaded_job *job, feedline_error *error)
{
    struct job_def definition;
    arena_free(&job->arena);
    TRY(ask_dispatcher(job, CALL_GET_JOB_DEF, &(struct job_name){.job_id = job->id}, &job->arena, &definition,
                       error));
    if (!definition.listing.size)
        return FAIL(error, FEEDLINE_UNAVAILABLE, "the job's files have not been listed yet");
    job->seed = definition.seed;
    return build(job, &definition, &definition.listing, &job->plan, error);
}

feedline_status job_plan(struct loaded_job *job, struct plan **plan, feedline_error *error)
{
    LOCK(&job->lock);
    if (!job->plan)
        TRY(load(job, error));
    *plan = job->plan;
    return FEEDLINE_OK;
}

feedline_status job_plan_afresh(struct loaded_job *job, struct plan **plan, feedline_error *error)
{
    AUTO(arena_free) struct arena arena = {0};
    struct job_def definition;
    TRY(ask_dispatcher(job, CALL_GET_JOB_DEF, &(struct job_name){.job_id = job->id}, &arena, &definition,
                       error));
    return build(job, &definition, NULL, plan, error);
}

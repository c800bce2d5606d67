#include "dispatcher/machine/entities/job.h"

#include <inttypes.h>

#include "common/base/state.h"

static const struct state_rule states[] = {
    [JOB_NEW] = {.name = "new", .next = STATE_BIT(JOB_JOINED) | STATE_BIT(JOB_CLOSED)},
    [JOB_JOINED] = {.name = "joined", .next = STATE_BIT(JOB_CLOSED)},
    [JOB_CLOSED] = {.name = "closed"},
};

bool job_is_open(const struct job *job)
{
    return job->state != JOB_CLOSED;
}

bool job_is_planned(const struct job *job)
{
    return job->plan.state == JOB_PLAN_READY || job->plan.state == JOB_PLAN_INSPECTED;
}

void job_note_joined(struct job *job)
{
    if (job->state == JOB_NEW)
        STATE_MOVE(&job->state, states, JOB_JOINED);
}

uint64_t job_length(const struct job *job)
{
    uint64_t length;
    const struct job_facts *facts = &job->plan.facts;
    if (job_is_planned(job) && !job->dataset->pipeline.stream &&
        order_length(&facts->order, facts->mixed ? &job->plan.dealt : &job->plan.counts, &length, NULL))
        return length;
    return UNKNOWN;
}

void job_review_needs(struct machine *machine, struct job *job)
{
    const struct job_plan *plan = &job->plan;
    bool needs_plan = (plan->state == JOB_PLAN_WANTED || job_plan_needs_rates(plan)) && !job->fault.status;
    if (job_is_open(job) &&
        (needs_plan || job_plan_needs_digest(plan) || plan->scan_next < plan->scan_queue.count))
        QUEUE_ADD(machine->jobs->wanting_chores, job, chores_prev, chores_next);
    else
        QUEUE_REMOVE(machine->jobs->wanting_chores, job, chores_prev, chores_next);
}

struct job_row job_to_row(struct machine *machine, const struct job *job)
{
    const struct job_request *settings = &job->settings;
    return (struct job_row){.id = job->id,
                            .dataset_id = settings->dataset_id,
                            .name = settings->name,
                            .seed = settings->seed,
                            .world_size = settings->world_size,
                            .pool = settings->pool,
                            .worker_tags = texts_to_document(machine, &settings->worker_tags),
                            .open = job_is_open(job),
                            .finished_epochs = job->finished_epochs,
                            .created_ms = job->created_ms};
}

static void save(struct machine *machine, const struct job *job)
{
    struct job_row row = job_to_row(machine, job);
    save_row(machine, TABLE_JOBS, &row);
}

struct job *job_find(const struct machine *machine, uint64_t id)
{
    struct job *job;
    HASH_FIND_ID(machine->jobs->by_id, id, job);
    return job;
}

struct job *job_called(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    struct job *job = job_find(machine, id);
    if (job && job_is_open(job))
        return job;
    refuse(machine, ticket, FEEDLINE_NOT_FOUND,
           "there is no job %016" PRIx64 ": it may have been reaped, or the dispatcher may have restarted",
           id);
    return NULL;
}

/* A job's name or, if it has none, its settings in brief. */
const char *job_key(const struct dataset *dataset, const struct job_request *settings, struct arena *arena)
{
    if (*settings->name)
        return arena_format(arena, "named %s", settings->name);
    uint64_t tags = 0;
    VEC_EACH (tag, &settings->worker_tags)
        if (!text_is_among(*tag, settings->worker_tags.items, (size_t)(tag - settings->worker_tags.items)))
            tags += XXH3_64bits(*tag, strlen(*tag));
    return arena_format(arena, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIx64, dataset->pipeline_hash,
                        settings->seed, settings->world_size, tags);
}

struct job *job_with_key(const struct machine *machine, const char *key)
{
    struct job *job;
    HASH_FIND(by_key, machine->jobs->by_key, key, strlen(key), job);
    return job;
}

static void replace_newest(struct machine *machine, struct job *was, struct job *is)
{
    if (was)
        HASH_DELETE(by_key, machine->jobs->by_key, was);
    if (is)
        HASH_ADD_KEYPTR(by_key, machine->jobs->by_key, is->key, strlen(is->key), is);
}

static void open_job(struct machine *machine, struct job *job)
{
    job->key = job_key(job->dataset, &job->settings, &job->arena);
    struct job *was_newest = job_with_key(machine, job->key), *newest = was_newest, **place = &newest;
    while (*place && (*place)->created_ms > job->created_ms)
        place = &(*place)->older;
    job->older = *place;
    *place = job;
    replace_newest(machine, was_newest, newest);
    QUEUE_ADD(machine->jobs->open, job, open_prev, open_next);
    wake_at(machine, machine->now_ms + JOB_LINGER_MS);
    job_review_needs(machine, job);
}

void job_shut(struct machine *machine, struct job *job)
{
    if (!job_is_open(job))
        return;
    struct job *was_newest = job_with_key(machine, job->key), *newest = was_newest;
    LL_DELETE2(newest, job, older);
    replace_newest(machine, was_newest, newest);
    STATE_MOVE(&job->state, states, JOB_CLOSED);
    QUEUE_REMOVE(machine->jobs->open, job, open_prev, open_next);
    job_review_needs(machine, job);
    job_plan_free(&job->plan);
    sick_workers_free(&job->sick);
    roster_free(&job->roster);
}

static struct job *add_job(struct machine *machine, uint64_t id, struct dataset *dataset,
                           const struct job_request *settings, uint64_t created_ms)
{
    struct job *job = NEW(struct job);
    job->id = id;
    job->dataset = dataset;
    message_copy(&job_request_type, settings, &job->arena, &job->settings);
    job->created_ms = created_ms;
    job->used_ms = machine->now_ms;
    HASH_ADD(hh, machine->jobs->by_id, id, sizeof id, job);
    dataset_use(machine, dataset, 1);
    return job;
}

struct job *job_start(struct machine *machine, struct dataset *dataset, const struct job_request *settings)
{
    /* It must count as the newest, though the clock may have gone back over a restart. */
    const struct job *rival = job_with_key(machine, job_key(dataset, settings, &machine->output.arena));
    struct job *job = add_job(machine, new_id(machine), dataset, settings,
                              MAX(machine->now_ms, rival ? rival->created_ms : 0));
    open_job(machine, job);
    save(machine, job);
    return job;
}

bool restore_jobs(struct machine *machine, const struct job_row *row)
{
    struct dataset *dataset = dataset_find(machine, row->dataset_id);
    struct job_request settings = {.dataset_id = row->dataset_id,
                                   .name = row->name,
                                   .seed = row->seed,
                                   .world_size = row->world_size,
                                   .pool = row->pool};
    if (!dataset || !row->world_size || row->world_size > LIMIT_WORLD_SIZE ||
        !texts_from_document(row->worker_tags, &machine->output.arena, &settings.worker_tags))
        return false;
    struct job *job = add_job(machine, row->id, dataset, &settings, row->created_ms);
    job->finished_epochs = row->finished_epochs;
    job->state = row->open ? JOB_NEW : JOB_CLOSED;
    if (row->open)
        open_job(machine, job);
    return true;
}

void job_admit(struct machine *machine, struct job *job, uint64_t loader, uint64_t rank)
{
    job->used_ms = machine->now_ms;
    if (job->settings.pool || roster_has(&job->roster, loader))
        return;
    roster_add(&job->roster, loader, rank);
    save_row(machine, TABLE_LOADERS, &(struct loader_row){.job_id = job->id, .loader = loader, .rank = rank});
}

bool restore_loaders(struct machine *machine, const struct loader_row *row)
{
    struct job *job = job_find(machine, row->job_id);
    if (!job || !job_is_open(job) || row->rank >= job->settings.world_size)
        return false;
    roster_add(&job->roster, row->loader, row->rank);
    return true;
}

static void job_free(struct machine *machine, struct job *job)
{
    HASH_DEL(machine->jobs->by_id, job);
    dataset_use(machine, job->dataset, -1);
    usage_free(&job->usage);
    arena_free(&job->arena);
    free(job);
}

void job_save(struct machine *machine, struct job *job)
{
    if (job_is_open(job) || job->num_listed) {
        save(machine, job);
        return;
    }
    delete_row(machine, TABLE_JOBS, job->id);
    job_free(machine, job);
}

bool job_keeps_stream_place(const struct job *job)
{
    return job_is_open(job) && job->settings.pool && job->dataset->pipeline.stream && job->num_listed;
}

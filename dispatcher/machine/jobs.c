/* Jobs: which clients read together, and for how long their list of files stays pinned. */
#include <inttypes.h>

#include "common/stream.h"
#include "dispatcher/machine/state.h"

/* How long a job without an iteration waits for its first, or for its next. */
enum { JOB_LINGER_MS = 10000 };

struct job_row job_to_row(struct machine *machine, const struct job *job)
{
    const struct job_request *settings = &job->settings;
    return (struct job_row){job->id,
                            settings->dataset_id,
                            settings->name,
                            settings->seed,
                            settings->world_size,
                            settings->pool,
                            texts_to_document(machine, &settings->worker_tags),
                            job->open,
                            job->finished_epochs,
                            job->created_ms};
}

static void save(struct machine *machine, const struct job *job)
{
    struct job_row row = job_to_row(machine, job);
    save_row(machine, TABLE_JOBS, &row);
}

struct job *job_find(const struct machine *machine, uint64_t id)
{
    struct job *job;
    HASH_FIND_ID(machine->jobs, id, job);
    return job;
}

struct job *job_called(struct machine *machine, struct rpc_ticket ticket, uint64_t id)
{
    struct job *job = job_find(machine, id);
    if (job && job->open)
        return job;
    refuse(machine, ticket, FEEDLINE_NOT_FOUND,
           "there is no job %016" PRIx64 ": it may have been reaped, or the dispatcher may have restarted",
           id);
    return NULL;
}

/* A job's name or, if it has none, its settings in brief. */
static const char *key_of(const struct dataset *dataset, const struct job_request *settings,
                          struct arena *arena)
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

static struct job *newest_open(const struct machine *machine, const char *key)
{
    struct job *job;
    HASH_FIND(by_key, machine->jobs_by_key, key, strlen(key), job);
    return job;
}

static void open_job(struct machine *machine, struct job *job)
{
    job->open = true;
    job->key = key_of(job->dataset, &job->settings, &job->arena);
    struct job *rival = newest_open(machine, job->key);
    bool is_newest = !rival || rival->created_ms <= job->created_ms;
    if (rival && is_newest)
        HASH_DELETE(by_key, machine->jobs_by_key, rival);
    if (is_newest)
        HASH_ADD_KEYPTR(by_key, machine->jobs_by_key, job->key, strlen(job->key), job);
    QUEUE_ADD(machine->open_jobs, job, open_prev, open_next);
    wake_at(machine, machine->now_ms + JOB_LINGER_MS);
    job_want_plan(machine, job);
}

static void shut_job(struct machine *machine, struct job *job)
{
    if (job->open && newest_open(machine, job->key) == job)
        HASH_DELETE(by_key, machine->jobs_by_key, job);
    job->open = false;
    QUEUE_REMOVE(machine->open_jobs, job, open_prev, open_next);
    job_forget_plan(machine, job);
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
    HASH_ADD(hh, machine->jobs, id, sizeof id, job);
    dataset_use(machine, dataset, 1);
    return job;
}

bool restore_jobs(struct machine *machine, const struct job_row *row)
{
    struct dataset *dataset = dataset_find(machine, row->dataset_id);
    struct job_request settings = {row->dataset_id, row->name, row->seed, row->world_size, row->pool};
    if (!dataset || !row->world_size || row->world_size > LIMIT_WORLD_SIZE ||
        !texts_from_document(row->worker_tags, &machine->outbox.arena, &settings.worker_tags))
        return false;
    struct job *job = add_job(machine, row->id, dataset, &settings, row->created_ms);
    job->finished_epochs = row->finished_epochs;
    if (row->open)
        open_job(machine, job);
    return true;
}

void job_free(struct machine *machine, struct job *job)
{
    shut_job(machine, job);
    HASH_DEL(machine->jobs, job);
    dataset_use(machine, job->dataset, -1);
    usage_free(&job->usage);
    arena_free(&job->arena);
    free(job);
}

static void save_or_remove(struct machine *machine, struct job *job)
{
    if (job->open || job->num_listed) {
        save(machine, job);
        return;
    }
    delete_row(machine, TABLE_JOBS, job->id);
    job_free(machine, job);
}

static void close_job(struct machine *machine, struct job *job)
{
    shut_job(machine, job);
    delete_row(machine, TABLE_LISTINGS, job->id);
    delete_row(machine, TABLE_SHARDS, job->id);
    save_or_remove(machine, job);
}

void job_forget_iteration(struct machine *machine, struct job *job, const struct iteration *iteration)
{
    if (job->settings.pool && pool_is_finished(iteration))
        job->finished_epochs = MAX(job->finished_epochs, iteration->key.epoch + 1);
    job->num_listed--;
    if (job->settings.pool || !job->open)
        save_or_remove(machine, job);
}

void jobs_tick(struct machine *machine)
{
    struct job *job, *following;
    DL_FOREACH_SAFE2 (machine->open_jobs, job, following, open_next) {
        bool keeps_progress = job->settings.pool && job->num_listed;
        if (!job->active && !keeps_progress && is_due(machine, job->used_ms + JOB_LINGER_MS))
            close_job(machine, job);
    }
}

static bool has_connected_client(const struct job *job)
{
    const struct iteration *iteration;
    const struct client *client;
    DL_FOREACH (job->active, iteration)
        DL_FOREACH (iteration->clients, client)
            if (client->link)
                return true;
    return false;
}

/* A new run must see the files as they are now, so it shares no list that only a dead run pinned. */
static bool welcomes_newcomers(const struct job *job)
{
    return !job->fault.status && (job->settings.pool || !job->joined || has_connected_client(job));
}

static bool includes(const text_list *all, const text_list *some)
{
    VEC_EACH (text, some)
        if (!text_is_among(*text, all->items, all->count))
            return false;
    return true;
}

/* How the job differs from the request, or NULL. */
static const char *difference(struct machine *machine, const struct job *job, const struct dataset *dataset,
                              const struct job_request *wanted)
{
    struct arena *arena = &machine->outbox.arena;
    const struct job_request *has = &job->settings;
    if (job->dataset != dataset && !text_equal(job->dataset->pipeline.canonical, dataset->pipeline.canonical))
        return arena_format(arena, "its dataset is %s, and this pipeline is %s", has->dataset_id,
                            dataset->id);
    if (has->seed != wanted->seed)
        return arena_format(arena, "its seed is %" PRIu64 ", not %" PRIu64, has->seed, wanted->seed);
    if (has->world_size != wanted->world_size)
        return arena_format(arena, "its world size is %" PRIu64 ", not %" PRIu64, has->world_size,
                            wanted->world_size);
    if (has->pool != wanted->pool)
        return has->pool ? "it is a pool" : "it is not a pool";
    if (!includes(&has->worker_tags, &wanted->worker_tags) ||
        !includes(&wanted->worker_tags, &has->worker_tags))
        return arena_format(arena, "its worker tags are %s, not %s",
                            texts_to_document(machine, &has->worker_tags),
                            texts_to_document(machine, &wanted->worker_tags));
    return NULL;
}

static const char *flaw(const struct job_request *request)
{
    if (!request->world_size || request->world_size > LIMIT_WORLD_SIZE)
        return "the world size is out of range";
    if (strlen(request->name) > LIMIT_NAME_BYTES)
        return "the job's name is too long";
    if (request->pool && (!*request->name || request->world_size > 1))
        return "a pool needs a job name, and has no ranks";
    return NULL;
}

void on_GET_OR_CREATE_JOB(struct machine *machine, struct rpc_ticket ticket,
                          const struct job_request *request)
{
    if (flaw(request)) {
        refuse(machine, ticket, FEEDLINE_INVALID, "%s", flaw(request));
        return;
    }
    struct dataset *dataset = dataset_called(machine, ticket, request->dataset_id);
    if (!dataset)
        return;
    if (dataset->pipeline.stream && request->world_size > 1) {
        refuse(machine, ticket, FEEDLINE_INVALID, STREAM_HAS_NO_RANKS);
        return;
    }
    struct job *job = newest_open(machine, key_of(dataset, request, &machine->outbox.arena));
    /* A new job must count as the newest, though the clock may have gone back over a restart. */
    uint64_t created_ms = MAX(machine->now_ms, job ? job->created_ms : 0);
    const char *differs = job ? difference(machine, job, dataset, request) : NULL;
    if (differs && *request->name) {
        if (job->active || !job->joined) {
            refuse(machine, ticket, FEEDLINE_MISMATCH, "job \"%s\" is in use with other settings: %s",
                   request->name, differs);
            return;
        }
        close_job(machine, job);
    }
    if (!job || differs || !welcomes_newcomers(job)) {
        job = add_job(machine, new_id(machine), dataset, request, created_ms);
        open_job(machine, job);
        save(machine, job);
    }
    job->used_ms = machine->now_ms;
    answer_once_stored(machine, ticket, &(struct job_name){job->id});
}

void on_GET_JOB_DEF(struct machine *machine, struct rpc_ticket ticket, const struct job_name *request)
{
    const struct job *job = job_called(machine, ticket, request->job_id);
    if (job)
        answer(machine, ticket,
               &(struct job_def){job->settings.dataset_id, job->settings.seed, job->plan.listing});
}

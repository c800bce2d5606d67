#include "dispatcher/machine/events/admission.h"

#include <inttypes.h>

#include "common/order/stream_position.h"
#include "dispatcher/machine/events/calls.h"
#include "dispatcher/machine/events/endings.h"
#include "dispatcher/machine/work/pool.h"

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
    struct arena *arena = &machine->output.arena;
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
    if (request->rank >= request->world_size)
        return "the rank must be below the world size";
    if (strlen(request->name) > LIMIT_NAME_BYTES)
        return "the job's name is too long";
    if (request->pool && (!*request->name || request->world_size > 1))
        return "a pool needs a job name, and has no ranks";
    return NULL;
}

/* A list of files that only a dead run pinned is of use to nobody. */
static bool is_alive(const struct job *job)
{
    return !job->fault.status && (job->state == JOB_NEW || job_has_connected_client(job));
}

/* Whether fewer loaders are reading as this rank than as some other. Each is in one epoch, or in two. */
static bool is_short_of(const struct job *job, uint64_t rank)
{
    AUTO(roster_free) struct roster present = {0};
    const struct iteration *iteration;
    const struct client *client;
    DL_FOREACH (job->active, iteration)
        DL_FOREACH (iteration->clients, client)
            if (client->link)
                roster_add(&present, client->loader, client->row.rank);
    return roster_count(&present, rank) < present.most;
}

/* A rank that was restarted is in the roster twice, which makes no room for the others. */
static bool awaits_rank(const struct job *job, uint64_t rank)
{
    uint64_t had = roster_count(&job->roster, rank);
    return had < job->roster.most && (!had || is_short_of(job, rank));
}

/* Whether it depends on clients that were cut off a moment ago, as all are by a restart, if this is a late
 * rank of some job. */
static bool is_run_in_doubt(struct machine *machine, const struct job *newest, const struct dataset *dataset,
                            const struct job_request *request)
{
    for (const struct job *job = newest; job; job = job->older) {
        uint64_t had = roster_count(&job->roster, request->rank);
        if (machine->now_ms < job->rejoin_by_ms && job->active && had < job->roster.most &&
            (had || !is_alive(job)) && !difference(machine, job, dataset, request))
            return true;
    }
    return false;
}

static struct job *find_run(struct machine *machine, struct job *newest, const struct dataset *dataset,
                            const struct job_request *request)
{
    struct job *oldest = NULL;
    for (struct job *job = newest; job; job = job->older) {
        if (!is_alive(job) || difference(machine, job, dataset, request))
            continue;
        if (roster_has(&job->roster, request->loader))
            return job;
        if (awaits_rank(job, request->rank) || job->plan.state == JOB_PLAN_WANTED)
            oldest = job;
    }
    return oldest;
}

static bool is_between_epochs(const struct machine *machine, const struct job *pool)
{
    AUTO(vec_cleanup) iteration_vec iterations = job_iterations(machine, pool);
    VEC_EACH (iteration, &iterations)
        if (!pool_is_finished(*iteration) && (*iteration)->dealt.position)
            return false;
    return true;
}

/* Carries a pool's progress over to a job with the files and the code as they are now. */
static struct job *renew_pool(struct machine *machine, struct job *old, struct dataset *dataset,
                              const struct job_request *request)
{
    struct job *job = job_start(machine, dataset, request);
    job->finished_epochs = old->finished_epochs;
    job_save(machine, job);
    struct blob report = job_is_planned(old) ? old->plan.report : old->former_report;
    AUTO(vec_cleanup) iteration_vec iterations = job_iterations(machine, old);
    VEC_EACH (iteration, &iterations) {
        if (pool_is_finished(*iteration))
            epoch_cursor_finish(&(*iteration)->dealt);
        else if (pool_prepare_new_listing(machine, *iteration) && !job->former_report.size)
            job->former_report =
                (struct blob){.data = arena_copy(&job->arena, report.data, report.size), .size = report.size};
        iteration_move(machine, *iteration, job);
    }
    job_close(machine, old);
    return job;
}

/* Within an epoch of files, only a fault is reason to list them again. Positions in a stream hold for any
 * job. */
static struct job *find_pool(struct machine *machine, struct job *pool, struct dataset *dataset,
                             const struct job_request *request, bool differs)
{
    bool may_be_mended = pool->fault.status || pool->has_bad_data;
    bool is_idle = !pool->active && (pool->state == JOB_JOINED || may_be_mended || differs);
    if (is_idle && (may_be_mended || dataset->pipeline.stream || is_between_epochs(machine, pool)))
        return renew_pool(machine, pool, dataset, request);
    return pool;
}

static bool reads_same_stream(const struct job *job, const struct dataset *dataset,
                              const struct job_request *request)
{
    return request->pool &&
           text_equal(job->dataset->pipeline.fingerprint.items[0], dataset->pipeline.fingerprint.items[0]);
}

/* How one of the name's jobs that is being read differs from the request, or NULL. */
static const char *active_difference(struct machine *machine, const struct job *newest,
                                     const struct dataset *dataset, const struct job_request *request)
{
    const char *differs = NULL;
    for (const struct job *job = newest; job && !differs; job = job->older)
        differs = job->active ? difference(machine, job, dataset, request) : NULL;
    return differs;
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
    const char *key = job_key(dataset, request, &machine->output.arena);
    struct job *job = job_with_key(machine, key);
    const char *differs = job && *request->name ? difference(machine, job, dataset, request) : NULL;
    bool keeps_place = differs && job_keeps_stream_place(job);
    const char *clash = differs && (job->state != JOB_NEW || keeps_place)
                            ? active_difference(machine, job, dataset, request)
                            : differs;
    if (clash) {
        refuse(machine, ticket, FEEDLINE_MISMATCH, "job \"%s\" is in use with other settings: %s",
               request->name, clash);
        return;
    }
    if (keeps_place && !reads_same_stream(job, dataset, request)) {
        refuse(machine, ticket, FEEDLINE_MISMATCH,
               "job \"%s\" is a pool that keeps its place in a stream, and %s\n  choose another name, or "
               "forget that place with `feedline remove --job`",
               request->name, differs);
        return;
    }
    if (differs && !keeps_place) {
        job_close(machine, job);
        job = job_with_key(machine, key);
    }
    if (is_run_in_doubt(machine, job, dataset, request)) {
        refuse(machine, ticket, FEEDLINE_UNAVAILABLE,
               "other ranks have lost their connections, and may be back");
        return;
    }
    if (request->pool)
        job = job && (keeps_place || !differs) ? find_pool(machine, job, dataset, request, differs) : NULL;
    else
        job = find_run(machine, job, dataset, request);
    job = job ? job : job_start(machine, dataset, request);
    job_admit(machine, job, request->loader, request->rank);
    answer_once_stored(machine, ticket, &(struct job_name){.job_id = job->id});
}

void job_merge_if_repeated(struct machine *machine, struct job *job)
{
    struct blob listing = job->plan.listing;
    for (struct job *other = job_with_key(machine, job->key); other && !job->settings.pool;
         other = other->older) {
        if (other == job || !job_is_planned(other) || !is_alive(other) ||
            difference(machine, other, job->dataset, &job->settings) ||
            other->plan.listing.size != listing.size ||
            memcmp(other->plan.listing.data, listing.data, listing.size) != 0)
            continue;
        HASH_EACH (entry, job->roster.by_loader)
            job_admit(machine, other, entry->loader, entry->rank);
        job_erase(machine, job);
        return;
    }
}

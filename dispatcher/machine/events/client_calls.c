/* Clients' calls: joining, heartbeats, complaints of workers, and leaving. */
#include "dispatcher/machine/events/calls.h"
#include "dispatcher/machine/events/endings.h"
#include "dispatcher/machine/work/chores.h"
#include "dispatcher/machine/work/live_split.h"
#include "dispatcher/machine/work/pool.h"
#include "dispatcher/machine/work/stream.h"

enum { HEARTBEATS_PER_KEEP_ALIVE = 4, LONGEST_HOLD_MS = 1000, FEW_CLIENTS = 8 };

/* The active iteration of that epoch, started or revived if need be. */
static struct iteration *iteration_for(struct machine *machine, struct job *job, uint64_t epoch)
{
    struct iteration *iteration = iteration_of_epoch(machine, job, epoch);
    if (!iteration)
        return iteration_start(machine, job, epoch);
    if (iteration->state == ITERATION_ACTIVE)
        return iteration;
    /* The clients that saw it fail have claims, but no longer their splits: they must join again. */
    struct client *client;
    DL_FOREACH (iteration->clients, client)
        client_detach(machine, client);
    iteration_set_outcome(machine, iteration, OUTCOME_NONE, NULL);
    return iteration;
}

static void note_progress(struct machine *machine, const struct client *client,
                          const struct progress *progress, const part_progress_list *parts, bool is_leaving)
{
    struct job *job = client->iteration->job;
    struct progress_origin origin = {.rank = client->row.rank,
                                     .epoch = client->iteration->key.epoch,
                                     .batch = job->dataset->batch,
                                     .pool = job->settings.pool,
                                     .is_leaving = is_leaving};
    usage_note_progress(machine, &job->usage, origin, progress, parts);
}

static const char *flaw(const struct join_request *request, const struct job *job)
{
    if (!request->token || !request->sequence)
        return "a client needs a token and a sequence number";
    if (request->rank >= job->settings.world_size)
        return "the rank must be below the world size";
    if (request->position > LIMIT_POSITIONS || request->origin > LIMIT_POSITIONS ||
        request->mark.start > request->position)
        return "the position is out of range";
    return NULL;
}

static void attach(struct machine *machine, struct client *client, uint64_t link,
                   const struct join_request *request)
{
    client_detach(machine, client);
    pool_acknowledge(machine, client, request->done);
    pool_take_back(machine, client);
    stream_take_report(machine, client, &request->stream);
    stream_take_back(machine, client);
    client_set_link(machine, client, link);
    client->row.joined = client->sequence = request->sequence;
    client->row.keep_alive_ms = MIN(request->keep_alive_ms, LONGEST_KEEP_ALIVE_MS);
    client->loader = request->loader;
    uint64_t *timeout_ms = &client->iteration->split_timeout_ms;
    *timeout_ms = MAX(*timeout_ms, MIN(request->split_timeout_ms, LONGEST_KEEP_ALIVE_MS) ?: NEVER_MS);
    client->wants_length = request->wants_length;
    client->origin = request->origin;
    client->prefetch = request->prefetch ? request->prefetch : UINT64_MAX;
    client->marks_from = client->known_findings = 0;
    epoch_cursor_start(&client->cursor, request->position, request->mark);
    save_row(machine, TABLE_CLIENTS, &client->row);
    client_changed(machine, client);
}

void on_GET_OR_CREATE_ITERATION(struct machine *machine, struct rpc_ticket ticket,
                                const struct join_request *request)
{
    struct job *job = job_called(machine, ticket, request->job_id);
    if (!job)
        return;
    if (flaw(request, job)) {
        refuse(machine, ticket, FEEDLINE_INVALID, "%s", flaw(request, job));
        return;
    }
    struct client *client;
    HASH_FIND(by_token, machine->clients->by_token, &request->token, sizeof request->token, client);
    if (client && client->iteration->job != job && request->sequence > client->sequence) {
        client_remove(machine, client, OUTCOME_FINISHED);
        client = NULL;
    }
    if (!client) {
        struct iteration *iteration = iteration_for(machine, job, request->epoch);
        struct client_row row = {.id = new_id(machine),
                                 .iteration_id = iteration->id,
                                 .token = request->token,
                                 .rank = request->rank};
        client = client_add(machine, &row, iteration);
    }
    if (request->sequence > client->sequence)
        attach(machine, client, ticket.link, request);
    client_renew(machine, client);
    answer_once_stored(
        machine, ticket,
        &(struct join_reply){.client_id = client->row.id, .iteration_id = client->iteration->id});
}

/* Lets go of the splits that the client has fetched. Returns the positions that it has yet to hear of. */
static uint64_t review_pending(struct machine *machine, struct client *client,
                               const struct client_heartbeat *beat)
{
    size_t kept = 0, at = 0;
    uint64_t unseen = 0;
    VEC_EACH (pending, &client->pending) {
        while (at < beat->pending.count && beat->pending.items[at] < pending->serial)
            at++;
        bool is_pending = at < beat->pending.count && beat->pending.items[at] == pending->serial;
        if (pending->serial <= beat->seen && !is_pending) {
            pending_split_release(machine, client, pending);
            continue;
        }
        unseen += pending->serial > beat->seen ? pending->live->split.count : 0;
        VEC_EACH (failure, &beat->failures)
            if (failure->serial == pending->serial)
                live_split_note_failure(machine, pending->live, failure);
        if (pending->serial == beat->late)
            live_split_hedge(machine, pending->live);
        client->pending.items[kept++] = *pending;
    }
    client->pending.count = kept;
    return unseen;
}

static void take_heartbeat(struct machine *machine, struct client *client,
                           const struct client_heartbeat *beat)
{
    uint64_t unseen = review_pending(machine, client, beat);
    client->stalled = MIN(beat->stalled, client->pending.count);
    client->wanted = beat->wanted - MIN(beat->wanted, unseen);
    client->known_version = beat->version;
    client->marks_from = beat->marks_from;
    client->wants_length = beat->wants_length;
    client->known_findings = beat->findings;
    job_want_digests(machine, client->iteration->job, beat->wanted_digests);
    client->progress = beat->progress;
    note_progress(machine, client, &beat->progress, &beat->parts, false);
    epoch_cursor_forget(&client->cursor, beat->marks_from);
    pool_acknowledge(machine, client, beat->done);
    stream_take_report(machine, client, &beat->stream);
    QUEUE_ADD(machine->clients->with_room, client, room_prev, room_next);
    QUEUE_ADD(machine->clients->changed, client, changed_prev, changed_next);

    /* A sweep looks at every client. */
    if (client->iteration->num_clients <= FEW_CLIENTS)
        live_splits_sweep(machine, client->iteration);
    else
        wake_at(machine, machine->now_ms + SWEEP_DELAY_MS);
}

void on_CLIENT_HEARTBEAT(struct machine *machine, struct rpc_ticket ticket,
                         const struct client_heartbeat *request)
{
    struct client *client = client_calling(machine, ticket, request->client_id);
    if (!client)
        return;
    if (client->link != ticket.link) {
        client_refuse_heartbeat(machine, ticket);
        return;
    }
    if (request->sequence <= client->sequence) {
        answer(machine, ticket, NULL);
        return;
    }
    client_end_heartbeat(machine, client);
    client->sequence = request->sequence;
    client->heartbeat = ticket;
    uint64_t hold_ms = client->row.keep_alive_ms / HEARTBEATS_PER_KEEP_ALIVE;
    client->answer_by_ms =
        machine->now_ms + (client->row.keep_alive_ms ? MIN(hold_ms, LONGEST_HOLD_MS) : LONGEST_HOLD_MS);
    wake_at(machine, client->answer_by_ms);
    take_heartbeat(machine, client, request);
}

void on_MAYBE_REMOVE_TASK(struct machine *machine, struct rpc_ticket ticket,
                          const struct remove_task_request *request)
{
    struct client *client = client_calling(machine, ticket, request->client_id);
    if (!client)
        return;
    struct worker *worker = worker_find(machine, request->worker_id);
    struct task *task = worker ? task_find(machine, client->iteration, worker) : NULL;
    if (worker && request->is_sick) {
        sick_worker_leave_out(machine, client->iteration->job, worker, request->reason);
        clients_changed(machine, client->iteration);
    } else if (task && !task->removed) {
        task_suspend(machine, task, *request->reason ? request->reason : "a client cannot reach it");
        live_splits_take_back(machine, worker, client->iteration, false);
    }
    answer(machine, ticket, NULL);
}

void on_RELEASE_ITERATION_CLIENT(struct machine *machine, struct rpc_ticket ticket,
                                 const struct release_request *request)
{
    struct client *client = client_calling(machine, ticket, request->client_id);
    if (!client) {
        /* It may be trying again after a failed commit, and will take this answer for success. */
        VEC_LAST(&machine->output.replies).needs_commit = true;
        return;
    }
    struct iteration *iteration = client->iteration;
    const struct job_request *settings = &iteration->job->settings;
    pool_acknowledge(machine, client, request->done);
    note_progress(machine, client, &request->progress, &request->parts, true);
    stream_take_report(machine, client, &request->stream);
    /* Ranks and pools need one another. Trainers that merely share work meet the fault in their own time. */
    bool is_in_data = request->fault.status && !request->gave_up;
    iteration->job->has_bad_data |= is_in_data;
    if ((is_in_data && (settings->world_size > 1 || settings->pool)) ||
        (request->fault.status && iteration->num_clients == 1))
        iteration_end(machine, iteration, OUTCOME_FAILED, request->fault.message);
    client_remove(machine, client, OUTCOME_FINISHED);
    answer_once_stored(machine, ticket, NULL);
}

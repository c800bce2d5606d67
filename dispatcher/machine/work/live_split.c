#include "dispatcher/machine/work/live_split.h"

#include "dispatcher/machine/entities/task.h"
#include "dispatcher/machine/work/placement.h"
#include "dispatcher/machine/work/sizing.h"

/* A costly block outlives its readers by this much, for a trainer that starts a little later. */
enum { LINGER_MS = 5000 };
/* For a second worker to load the job. */
enum { SECOND_TRY_SLACK_MS = 2000 };

static size_t index_after(const struct iteration *iteration, uint64_t position)
{
    size_t low = 0, high = iteration->splits.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct split *split = &iteration->splits.items[middle]->split;
        if (split->start + split->count <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct live_split *live_split_after(const struct iteration *iteration, uint64_t position)
{
    size_t at = index_after(iteration, position);
    return at < iteration->splits.count ? iteration->splits.items[at] : NULL;
}

struct live_split *live_split_new(struct machine *machine, struct iteration *iteration, struct split split)
{
    struct live_split *live = NEW(struct live_split);
    *live = (struct live_split){.iteration = iteration, .split = split, .first_rank = UNKNOWN};
    size_t at = index_after(iteration, split.start);
    VEC_INSERT(&iteration->splits, at, live);
    iteration->computed += split.count;
    return live;
}

static size_t num_leases(const struct live_split *live)
{
    return (size_t)(live->leases[0].worker != NULL) + (live->leases[1].worker != NULL);
}

static void tell_waiting(struct machine *machine, const struct live_split *live)
{
    VEC_EACH (client, &live->waiting)
        client_changed(machine, *client);
}

void live_split_lease(struct machine *machine, struct live_split *live, struct worker *worker)
{
    struct iteration *iteration = live->iteration;
    struct split_lease *lease = &live->leases[live->leases[0].worker != NULL];
    *lease = (struct split_lease){.live = live, .worker = worker};
    DL_APPEND(worker->split_leases, lease);
    QUEUE_REMOVE(machine->unleased_splits, live, prev, next);
    struct task *task = task_ensure(machine, iteration, worker);
    live->split.has_killed = live->deaths.count > 0;

    struct lease news = {
        .task = {.iteration_id = iteration->id, .job_id = iteration->job->id, .epoch = iteration->key.epoch},
        .split = live->split,
        .timeout_ms = iteration->split_timeout_ms == NEVER_MS ? 0 : iteration->split_timeout_ms,
        .shares_downloads = splits_share_downloads(iteration->job, live->split.count)};
    if (news.shares_downloads)
        news.peers = task_news_of_peers(machine, task);
    VEC_PUSH(&worker->news.leases, news);
    worker->num_running++;
    iteration->job->num_running++;
    worker_occupy(machine, worker, deaths_are_suspect(&live->deaths));
    tell_waiting(machine, live);
}

void live_split_hedge(struct machine *machine, struct live_split *live)
{
    if (num_leases(live) == 1 && !deaths_are_suspect(&live->deaths))
        QUEUE_ADD(machine->unleased_splits, live, prev, next);
}

void split_lease_finish(struct machine *machine, struct split_lease *lease)
{
    if (lease->done)
        return;
    lease->done = true;
    lease->worker->num_running--;
    lease->live->iteration->job->num_running--;
    if (!lease->worker->num_running)
        worker_end_isolation(lease->worker);
    worker_changed(machine, lease->worker);
}

static void end_lease(struct machine *machine, struct split_lease *lease, bool tell_worker)
{
    struct worker *worker = lease->worker;
    const struct live_split *live = lease->live;
    if (!worker)
        return;
    if (tell_worker)
        VEC_PUSH(&worker->news.drops, (struct block_name){.iteration_id = live->iteration->id,
                                                          .start = live->split.start,
                                                          .count = live->split.count});
    split_lease_finish(machine, lease);
    worker_changed(machine, worker);
    DL_DELETE(worker->split_leases, lease);
    lease->worker = NULL;
    lease->live->overdue_ms = num_leases(live) ? live->overdue_ms : 0;
}

/* The caller takes it out of its iteration's list. */
static void free_split(struct machine *machine, struct live_split *live, bool tell_workers)
{
    for (size_t i = 0; i < COUNT_OF(live->leases); i++)
        end_lease(machine, &live->leases[i], tell_workers);
    QUEUE_REMOVE(machine->unleased_splits, live, prev, next);
    VEC_FREE(&live->waiting);
    failures_clear(&live->failures);
    free(live);
}

void live_split_remove(struct machine *machine, struct live_split *live)
{
    size_t at = index_after(live->iteration, live->split.start);
    VEC_REMOVE(&live->iteration->splits, at, 1);
    free_split(machine, live, true);
}

void pending_split_add(struct machine *machine, struct client *client, struct pending_split pending)
{
    struct live_split *live = pending.live;
    if (live->first_rank == client->row.rank)
        live->iteration->shared += live->split.count;
    if (live->first_rank == UNKNOWN)
        live->first_rank = client->row.rank;
    VEC_PUSH(&live->waiting, client);
    VEC_PUSH(&client->pending, pending);
    client_changed(machine, client);
}

void pending_split_release(struct machine *machine, struct client *client,
                           const struct pending_split *pending)
{
    struct live_split *live = pending->live;
    size_t at = 0;
    while (live->waiting.items[at] != client)
        at++;
    live->waiting.items[at] = live->waiting.items[--live->waiting.count];
    if (live->waiting.count)
        return;
    live->idle_ms = machine->now_ms;
    QUEUE_REMOVE(machine->unleased_splits, live, prev, next);
    if (!num_leases(live) || live->iteration->job->settings.pool) {
        live_split_remove(machine, live);
        return;
    }
    /* Of two workers in a race, the loser can stop. */
    for (size_t i = 0; num_leases(live) == 2 && i < 2; i++)
        if (!live->leases[i].done && live->leases[1 - i].succeeded)
            end_lease(machine, &live->leases[i], true);
}

void split_lease_lose(struct machine *machine, struct split_lease *lease, bool died)
{
    struct live_split *live = lease->live;
    if (died && !lease->done)
        deaths_add(machine, &live->deaths, lease->worker->info.id);
    end_lease(machine, lease, !died);
    tell_waiting(machine, live);
    if (!num_leases(live) && live->waiting.count)
        QUEUE_ADD(machine->unleased_splits, live, prev, next);
    else if (!num_leases(live))
        live_split_remove(machine, live);
}

void split_lease_note_overdue(struct machine *machine, struct split_lease *lease)
{
    struct live_split *live = lease->live;
    lease->is_overdue = true;
    live->overdue_ms = live->overdue_ms ?: machine->now_ms;
    live_split_hedge(machine, live);
    wake_at(machine, machine->now_ms);
}

static bool has_timed_out(struct machine *machine, const struct live_split *live)
{
    size_t num_overdue = 0;
    for (const struct split_lease *lease = live->leases; lease < live->leases + COUNT_OF(live->leases);
         lease++) {
        if (lease->worker && lease->done)
            return false;
        num_overdue += lease->worker && lease->is_overdue;
    }
    /* There may be no second worker, or none with a thread that is not stuck. */
    return num_overdue == 2 ||
           (num_overdue &&
            is_due(machine, live->overdue_ms + 2 * live->iteration->split_timeout_ms + SECOND_TRY_SLACK_MS));
}

struct live_split *live_splits_find_timed_out(struct machine *machine, const struct iteration *iteration)
{
    for (size_t at = 0; iteration->split_timeout_ms != NEVER_MS && at < iteration->splits.count; at++)
        if (iteration->splits.items[at]->waiting.count && has_timed_out(machine, iteration->splits.items[at]))
            return iteration->splits.items[at];
    return NULL;
}

struct inquiry live_split_inquiry(struct live_split *live)
{
    return (struct inquiry){
        .job = live->iteration->job, .failures = &live->failures, .iteration = live->iteration};
}

static void judge(struct machine *machine, struct live_split *live)
{
    if (!inquiry_is_over(machine, live_split_inquiry(live)))
        return;
    inquiry_blame_data(machine, live_split_inquiry(live));
    tell_waiting(machine, live);
}

void live_split_judge(struct machine *machine, struct live_split *live)
{
    if (!num_leases(live))
        judge(machine, live);
}

void live_split_note_failure(struct machine *machine, struct live_split *live,
                             const struct split_failure *failure)
{
    struct worker *worker = worker_find(machine, failure->worker_id);
    size_t at = live->leases[1].worker == worker;
    if (!worker || live->leases[at].worker != worker || !failure->fault.status ||
        live->failures.verdict.status)
        return;
    struct inquiry inquiry = live_split_inquiry(live);
    const struct split_lease *other = &live->leases[1 - at];
    inquiry_note_failure(machine, inquiry, worker, failure->rows, failure->fault);
    if (!other->worker)
        judge(machine, live);
    else if (other->succeeded)
        inquiry_note_success(machine, inquiry, other->worker);
    if (live->failures.verdict.status && inquiry_admits(machine, inquiry, worker))
        QUEUE_REMOVE(machine->unleased_splits, live, prev, next); /* its block stands, so it needs no hedge */
    else
        split_lease_lose(machine, &live->leases[at], false);
}

void live_splits_take_back(struct machine *machine, struct worker *worker, const struct iteration *iteration,
                           bool died)
{
    while (!iteration && worker->split_leases)
        split_lease_lose(machine, worker->split_leases, died);
    struct split_lease *lease, *following;
    DL_FOREACH_SAFE (worker->split_leases, lease, following)
        if (lease->live->iteration == iteration)
            split_lease_lose(machine, lease, false);
}

struct split_lease *split_lease_find(const struct machine *machine, const struct worker *worker,
                                     const struct block_name *name)
{
    const struct iteration *iteration = iteration_find(machine, name->iteration_id);
    struct live_split *live = iteration ? live_split_after(iteration, name->start) : NULL;
    if (!live || live->split.start != name->start || live->split.count != name->count)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(live->leases); i++)
        if (live->leases[i].worker == worker)
            return &live->leases[i];
    return NULL;
}

void live_splits_sweep(struct machine *machine, struct iteration *iteration)
{
    uint64_t passed = UINT64_MAX;
    const struct client *client;
    DL_FOREACH (iteration->clients, client)
        if (client->link)
            passed = MIN(passed, client->cursor.position);
    uint64_t linger_ms =
        !machine->expects_no_latecomers && job_is_worth_keeping(iteration->job) ? LINGER_MS : 0;

    size_t kept = 0, at = 0;
    for (; at < iteration->splits.count; at++) {
        struct live_split *live = iteration->splits.items[at];
        if (live->split.start + live->split.count > passed ||
            (!live->waiting.count && !is_due(machine, live->idle_ms + linger_ms)))
            break;
        if (live->waiting.count)
            iteration->splits.items[kept++] = live;
        else
            free_split(machine, live, true);
    }
    VEC_REMOVE(&iteration->splits, kept, at - kept);
}

void live_splits_free(struct machine *machine, struct iteration *iteration)
{
    struct client *client;
    DL_FOREACH (iteration->clients, client)
        client->pending.count = client->stalled = 0;
    VEC_EACH (live, &iteration->splits)
        free_split(machine, *live, false);
    VEC_FREE(&iteration->splits);
}

/* Workers that speak the real protocol, and only pretend to compute. */
#include <inttypes.h>

#include "common/data/message.h"
#include "tests/simulation/world.h"

enum { RETRY_MS = 100, MOST_THREADS = 3, MOST_OUTGROWINGS = 8 };

struct held_block {
    struct block_name name;
    const struct fault *fault; /* if it has failed */
    uint64_t ready_ms;
    struct split_report report;
    bool is_leased, is_done, is_dropped, has_outgrown;
};

struct worker {
    struct peer peer;
    struct worker_info info;
    bool is_registered, is_draining, asks_for_splits, will_retry;
    uint64_t heartbeats_out, num_works, num_chores, busy_until_ms[MOST_THREADS], unreachable_until_ms;
    uint64_t sick_until_ms, sick_one_in; /* it fails at that share of its work */
    id_list tasks;
    VEC(struct held_block *) blocks;
};

struct request {
    struct worker *worker;
    struct fetch fetch;
    struct data data;
    uint64_t asked_ms;
    feedline_delivery *deliver;
    void *context;
};

static VEC(struct worker *) workers;

static const struct fault sickness = {.status = FEEDLINE_NOT_FOUND, .message = SICKNESS};
static const struct fault badness = {.status = FEEDLINE_BAD_RECORD, .message = BADNESS};

static bool fails(const struct worker *worker)
{
    return world.now_ms < worker->sick_until_ms && one_in(worker->sick_one_in);
}

static void call(struct worker *worker, enum call call, const void *request)
{
    peer_call(&worker->peer, (struct call_tag){call}, request);
}

static void send_heartbeat(struct worker *worker)
{
    worker->heartbeats_out++;
    call(worker, CALL_WORKER_HEARTBEAT,
         &(struct worker_heartbeat){worker->info, worker->is_draining, worker->tasks});
}

static void retry(void *subject, uint64_t detail)
{
    struct worker *worker = subject;
    if (!peer_is_awake(&worker->peer, retry, subject, detail))
        return;
    worker->will_retry = false;
    if (!worker->is_registered)
        send_heartbeat(worker);
}

static struct capacity capacity_of(const struct worker *worker)
{
    uint64_t most =
        worker->is_draining ? 0 : worker->info.threads + (worker->num_chores < worker->info.threads);
    return (struct capacity){most - MIN(most, worker->num_works), mishap(10)};
}

static void send_update(struct worker *worker, struct split_report *finished)
{
    if (worker->is_registered)
        call(worker, CALL_WORKER_UPDATE,
             &(struct worker_update){worker->info.id, capacity_of(worker), {finished, finished != NULL}});
}

static void report(struct worker *worker, const struct held_block *block)
{
    struct split_report finished = block->report;
    finished.block = block->name;
    if (block->fault && !block->has_outgrown)
        finished.fault = *block->fault;
    send_update(worker, (block->is_leased || block->has_outgrown) && !block->is_dropped ? &finished : NULL);
}

static uint64_t queue_work(struct worker *worker, uint64_t ns)
{
    worker->num_works++;
    uint64_t *free_ms = worker->busy_until_ms;
    for (size_t thread = 1; thread < worker->info.threads; thread++)
        free_ms = worker->busy_until_ms[thread] < *free_ms ? &worker->busy_until_ms[thread] : free_ms;
    *free_ms = MAX(*free_ms, world.now_ms) + ns / 1000000;
    return *free_ms - world.now_ms + (mishap(30) ? between(500, 4000) : 0);
}

/* Each time costs its readers what they have queued, so a split that was given up must come back smaller. */
static void check_outgrown(const struct worker *worker, const struct held_block *block)
{
    uint64_t times = 0;
    VEC_EACH (other, &worker->blocks)
        times += (*other)->is_leased && (*other)->ready_ms > world.calm_ms &&
                 !memcmp(&(*other)->name, &block->name, sizeof block->name);
    REQUIRE(times <= MOST_OUTGROWINGS, "a split that outgrows its estimate comes again and again");
}

static void finish_block(void *subject, uint64_t at)
{
    struct worker *worker = subject;
    if (!peer_is_awake(&worker->peer, finish_block, subject, at))
        return;
    worker->num_works--;
    worker->blocks.items[at]->is_done = true;
    if (worker->blocks.items[at]->has_outgrown)
        check_outgrown(worker, worker->blocks.items[at]);
    report(worker, worker->blocks.items[at]);
    worker->blocks.items[at]->is_dropped |= worker->blocks.items[at]->has_outgrown;
}

static struct held_block *find_block(const struct worker *worker, const struct block_name *name)
{
    VEC_EACH (block, &worker->blocks)
        if (!(*block)->is_dropped && memcmp(&(*block)->name, name, sizeof *name) == 0)
            return *block;
    return NULL;
}

static void ensure_task(struct worker *worker, uint64_t iteration_id)
{
    VEC_EACH (id, &worker->tasks)
        if (*id == iteration_id)
            return;
    VEC_PUSH(&worker->tasks, iteration_id);
}

static void end_task(struct worker *worker, uint64_t iteration_id)
{
    for (size_t at = worker->tasks.count; at-- > 0;)
        if (worker->tasks.items[at] == iteration_id)
            VEC_REMOVE(&worker->tasks, at, 1);
    VEC_EACH (block, &worker->blocks)
        (*block)->is_dropped |= (*block)->name.iteration_id == iteration_id;
}

static struct held_block *ensure_block(struct worker *worker, struct task_info task, struct split split)
{
    const struct data *data = data_of_job(task.job_id);
    struct block_name name = {task.iteration_id, split.start, split.count};
    ensure_task(worker, name.iteration_id);
    struct held_block *block = find_block(worker, &name);
    if (block)
        return block;
    uint64_t delay_ms = queue_work(worker, name.count * data->position_ns);
    block = world_alloc(sizeof *block);
    bool is_bad = data->bad >= split.start && data->bad - split.start < split.count;
    *block = (struct held_block){name,
                                 fails(worker) ? &sickness
                                 : is_bad      ? &badness
                                               : NULL,
                                 world.now_ms + delay_ms, data_measure(data, task.epoch, split)};
    block->has_outgrown = block->report.outgrown_after;
    after(delay_ms, finish_block, worker, worker->blocks.count);
    VEC_PUSH(&worker->blocks, block);
    return block;
}

static void finish_chore(void *subject, uint64_t at)
{
    const struct chore *chore = subject;
    struct worker *worker = workers.items[at];
    if (!peer_is_awake(&worker->peer, finish_chore, subject, at))
        return;
    const struct data *data = data_of_job(chore->job_id);
    struct chore_report done = {worker->info.id, chore->chore_id, .facts = data->facts,
                                .listing = {&data->facts.stamps_hash, sizeof data->facts.stamps_hash}};
    uint64_t digest = 100 + chore->depth;
    if (chore->digest)
        done.findings.content =
            (struct content_hashes){.digests = {&digest, 1}, .items_hash = data->facts.has_items};
    if (data->facts.mixed)
        mix_report(chore, &done.findings);
    VEC_EACH (shard, &chore->shards)
        VEC_PUSH(&done.counts, data->counts.counts[*shard]);
    for (uint64_t shard = 0; !chore->shards.count && shard < data->counts.num_shards; shard++)
        VEC_PUSH(&done.counts, data->needs_scans ? UNKNOWN : data->counts.counts[shard]);
    if (fails(worker)) {
        done.fault = sickness;
        done.counts.count = chore->shards.count ? between(0, chore->shards.count - 1) : 0;
    }
    if (worker->is_registered)
        call(worker, CALL_REPORT_CHORE, &done);
    VEC_FREE(&done.counts);
    worker->num_chores--;
    worker->num_works--;
    send_update(worker, NULL);
}

static void take_splits(struct worker *worker, const struct get_split_reply *reply)
{
    VEC_EACH (name, &reply->drops)
        if (find_block(worker, name))
            find_block(worker, name)->is_dropped = true;
    VEC_EACH (chore, &reply->chores) {
        struct chore *copy = world_alloc(sizeof *copy);
        message_copy(&chore_type, chore, world_arena(), copy);
        worker->num_chores++;
        uint64_t slow_ms = chore->shards.count * data_of_job(chore->job_id)->scan_ms;
        after(queue_work(worker, (slow_ms ?: ANY_OF(1, 60)) * 1000000), finish_chore, copy,
              worker->info.id - 1);
    }
    VEC_EACH (lease, &reply->leases) {
        struct held_block *block = ensure_block(worker, lease->task, lease->split);
        block->is_leased = true;
        if (block->is_done)
            report(worker, block);
    }
}

static void take_orders(struct worker *worker, const struct worker_orders *orders)
{
    worker->is_registered = true;
    VEC_EACH (id, &orders->end)
        end_task(worker, *id);
    VEC_EACH (task, &orders->start)
        ensure_task(worker, task->iteration_id);
    if (!worker->heartbeats_out)
        send_heartbeat(worker);
}

static void on_reply(struct peer *peer, struct call_tag tag, const void *reply, const feedline_error *error)
{
    struct worker *worker = CONTAINER_OF(peer, struct worker, peer);
    if (tag.call != CALL_WORKER_HEARTBEAT && tag.call != CALL_GET_SPLIT)
        return;
    worker->heartbeats_out -= tag.call == CALL_WORKER_HEARTBEAT;
    worker->asks_for_splits &= tag.call != CALL_GET_SPLIT;
    if (error) {
        worker->is_registered = false;
        VEC_EACH (block, &worker->blocks)
            (*block)->is_leased = false;
        if (!worker->will_retry)
            after(RETRY_MS, retry, worker, 0);
        worker->will_retry = true;
    } else if (tag.call == CALL_GET_SPLIT) {
        take_splits(worker, reply);
    } else {
        take_orders(worker, reply);
    }
    if (worker->is_registered && !worker->asks_for_splits) {
        worker->asks_for_splits = true;
        call(worker, CALL_GET_SPLIT, &(struct get_split_request){worker->info.id, capacity_of(worker)});
    }
}

void worker_start(void *unused, uint64_t detail)
{
    struct worker *worker = world_alloc(sizeof *worker);
    const char *name = arena_format(world_arena(), "worker%zu", workers.count + 1);
    /* Some take the address of one that was, or still is. */
    const char *address = workers.count && one_in(4) ? VEC_LAST(&workers)->info.address : name;
    *worker = (struct worker){
        .peer = {name, .on_reply = on_reply},
        .info = {workers.count + 1, address, between(1, MOST_THREADS), ANY_OF(1 << 20, 1 << 30)}};
    worker->info.surroundings = between(0, 2);
    if (world.has_sick_workers && workers.count && world.now_ms <= world.calm_ms + 100 && !one_in(3)) {
        trace("%s is sick", name);
        /* Where the first may be killed, a sickness must pass, or nobody might be left. */
        worker->sick_until_ms = world.calm_ms ? world.now_ms + between(100, 20000) : UINT64_MAX;
        worker->sick_one_in = ANY_OF(1, 1, 4);
    }
    VEC_PUSH(&workers, worker);
    send_heartbeat(worker);
}

static void die(void *subject, uint64_t detail)
{
    struct worker *worker = subject;
    trace("%s is gone", worker->peer.name);
    world.worker_deaths += !worker->is_draining;
    worker->peer.is_dead = true;
    peer_cut_off(&worker->peer);
    after(ANY_OF(0, 300, 5000), worker_start, NULL, 0);
}

void workers_disturb(void)
{
    struct worker *worker = workers.count ? workers.items[between(0, workers.count - 1)] : NULL;
    if (!worker || worker->peer.is_dead || worker->is_draining || world.now_ms < worker->peer.frozen_until_ms)
        return;
    uint64_t harm = between(0, 4);
    if (harm == 0) {
        die(worker, 0);
    } else if (harm == 1) {
        trace("%s freezes", worker->peer.name);
        worker->peer.frozen_until_ms = world.now_ms + between(100, 3 * (uint64_t)WORKER_TIMEOUT_MS);
    } else if (harm == 2) {
        trace("%s is out of the clients' reach", worker->peer.name);
        worker->unreachable_until_ms = world.now_ms + between(100, 8000);
    } else if (harm == 3) {
        worker->is_draining = true;
        send_heartbeat(worker);
        after(between(0, 500), die, worker, 0);
    } else if (workers.count < MOST_WORKERS) {
        worker_start(NULL, 0);
    }
}

static void answer_fetch(void *subject, uint64_t was_started)
{
    struct request *request = subject;
    struct worker *worker = request->worker;
    struct block_name name = {request->fetch.iteration_id, request->fetch.split.start,
                              request->fetch.split.count};
    struct task_info task = {name.iteration_id, request->fetch.job_id, request->fetch.epoch};
    bool is_frozen = world.now_ms < worker->peer.frozen_until_ms;
    feedline_error error;
    if (worker->peer.is_dead || world.now_ms < worker->unreachable_until_ms || mishap(60) ||
        (is_frozen && world.now_ms >= request->asked_ms + WORKER_TIMEOUT_MS)) {
        error_set(&error, FEEDLINE_UNAVAILABLE, "%s cannot be reached", worker->peer.name);
        request->deliver(request->context, NULL, &error);
    } else if (is_frozen) {
        after(RETRY_MS, answer_fetch, request, was_started);
    } else if (was_started && !find_block(worker, &name)) {
        error_set(&error, FEEDLINE_AGAIN, "%s has dropped the block", worker->peer.name);
        request->deliver(request->context, NULL, &error);
    } else if (ensure_block(worker, task, request->fetch.split)->is_done) {
        const struct fault *fault = find_block(worker, &name)->fault;
        request->deliver(request->context,
                         fault ? parcel_of_fault(*fault) : parcel_for(&request->data, &request->fetch), NULL);
    } else {
        uint64_t ready_ms = MAX(find_block(worker, &name)->ready_ms, world.now_ms + 1);
        after(MIN(ready_ms - world.now_ms, RETRY_MS), answer_fetch, request, true);
    }
}

void workers_fetch(uint64_t worker_id, const struct fetch *fetch, const struct mix_schedule *schedule,
                   feedline_delivery *deliver, void *context)
{
    struct request *request = world_alloc(sizeof *request);
    *request = (struct request){workers.items[worker_id - 1], .asked_ms = world.now_ms, deliver, context};
    request->data = *data_of_job(fetch->job_id);
    request->data.schedule = schedule;
    message_copy(&fetch_type, fetch, world_arena(), &request->fetch);
    after(mishap(30) ? between(10, 900) : between(0, 2), answer_fetch, request, false);
}

uint64_t workers_threads(void)
{
    uint64_t threads = 0;
    VEC_EACH (worker, &workers)
        threads += (*worker)->is_registered && !(*worker)->peer.is_dead ? (*worker)->info.threads : 0;
    return threads;
}

bool workers_have_tasks(void)
{
    VEC_EACH (worker, &workers)
        if (!(*worker)->peer.is_dead && (*worker)->tasks.count)
            return true;
    return false;
}

void workers_clear(void)
{
    VEC_EACH (worker, &workers) {
        VEC_FREE(&(*worker)->tasks);
        VEC_FREE(&(*worker)->blocks);
    }
    VEC_FREE(&workers);
}

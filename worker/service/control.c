/* The worker's side of its conversation with the dispatcher. It keeps a heartbeat and a GetSplit open, so
 * that the dispatcher can speak at once. */
#include "worker/service/service.h"

enum { RETRY_MS = 100, COMPLAIN_AFTER_MS = 2000, ASKING_REST_MS = 200, SPARE_SCANS = 16 };

static void complain(feedline_worker *worker, const feedline_error *error)
{
    bool is_final = error->status == FEEDLINE_DENIED || error->status == FEEDLINE_MISMATCH;
    if (is_final) {
        LOCK(&worker->lock);
        worker->refusal = *error;
    }
    if (worker->said_so || clock_ms() - worker->cut_off_ms < COMPLAIN_AFTER_MS)
        return;
    log_warning("waiting for the dispatcher: %s", error->message);
    worker->said_so = true;
}

static void lose_dispatcher(feedline_worker *worker, const feedline_error *error)
{
    if (worker->stopped)
        return;
    if (worker->registered) {
        worker->registered = false;
        worker->cut_off_ms = clock_ms();
        blocks_unlease(worker);
    }
    complain(worker, error);
    uint64_t away_ms = clock_ms() - worker->cut_off_ms;
    loop_set_timer(worker->loop, &worker->retry, clock_ms() + MIN(RETRY_MS + away_ms / 20, 5 * RETRY_MS));
}

static void note_registered(feedline_worker *worker)
{
    if (worker->said_so)
        log_info("registered with the dispatcher at %s", worker->dispatcher_address);
    worker->registered = true;
    worker->said_so = false;
    LOCK(&worker->lock);
    worker->has_registered = true;
}

static void on_orders(void *context, const struct rpc_result *result)
{
    feedline_worker *worker = context;
    worker->open_heartbeats--;
    if (result->error) {
        lose_dispatcher(worker, result->error);
        return;
    }
    if (worker->stopped)
        return;
    const struct worker_orders *orders = result->reply;
    if (!worker->registered)
        note_registered(worker);
    worker->config = orders->config;
    rpc_channel_set_silence(worker->dispatcher, orders->config.worker_timeout_ms);
    VEC_EACH (id, &orders->end)
        task_end(worker, *id);
    VEC_EACH (task, &orders->start)
        task_ensure(worker, task);
    if (!worker->open_heartbeats)
        control_send_heartbeat(worker);
}

void control_send_heartbeat(feedline_worker *worker)
{
    struct worker_heartbeat beat = {worker->info, worker->draining};
    for (const struct task *task = worker->tasks; task; task = task->hh.next)
        VEC_PUSH(&beat.iterations, task->iteration_id);
    worker->open_heartbeats++;
    rpc_call(worker->dispatcher, CALL_WORKER_HEARTBEAT, &beat, on_orders, worker);
    VEC_FREE(&beat.iterations);
}

void control_retry(void *context)
{
    feedline_worker *worker = context;
    if (!worker->registered)
        control_send_heartbeat(worker);
}

static void on_splits(void *context, const struct rpc_result *result)
{
    feedline_worker *worker = context;
    worker->asking_for_splits = false;
    if (result->error) {
        lose_dispatcher(worker, result->error);
        return;
    }
    if (worker->stopped)
        return;
    loop_set_timer(worker->loop, &worker->asking_rest, clock_ms() + ASKING_REST_MS);
    const struct get_split_reply *reply = result->reply;
    VEC_EACH (name, &reply->drops)
        block_drop(worker, name);
    /* Splits first: a client needs them before it needs the files that are yet to be scanned. */
    VEC_EACH (lease, &reply->leases)
        block_lease(worker, lease);
    VEC_EACH (chore, &reply->chores)
        chore_start(worker, chore);
}

void control_flush(feedline_worker *worker)
{
    struct worker_update *update = &worker->update;
    /* More than there are threads, so that none waits for a round trip: to the dispatcher, or to storage. */
    uint64_t queued = storage_is_slow(worker->storage) ? worker->info.threads : 1;
    uint64_t most = worker->draining ? 0 : worker->info.threads + queued;
    /* Scans that only wait must not keep splits out. With no splits about, they count, and so spread evenly.
     */
    uint64_t spare_scans = worker->blocks ? worker->info.threads + SPARE_SCANS : 0;
    uint64_t taken = worker->num_works + worker->num_scans - MIN(worker->num_scans, spare_scans);
    struct capacity capacity = {most - MIN(taken, most), blocks_fill_memory(worker)};
    bool has_changed = capacity.slots != update->capacity.slots || capacity.full != update->capacity.full;
    update->capacity = capacity;

    bool has_news =
        update->finished.count || update->evicted.count || (has_changed && worker->asking_for_splits);
    if (worker->registered && has_news)
        rpc_call(worker->dispatcher, CALL_WORKER_UPDATE, update, NULL, NULL);
    update->finished.count = update->evicted.count = 0;
    arena_reset(&worker->update_arena);
    /* A worker without room could only hear of drops, so it asks along with its next update. */
    bool rests = worker->asking_rest.slot && !capacity.slots && !capacity.full && !has_news;
    if (worker->registered && !worker->asking_for_splits && !rests) {
        worker->asking_for_splits = true;
        loop_set_timer(worker->loop, &worker->asking_rest, NEVER_MS);
        rpc_call(worker->dispatcher, CALL_GET_SPLIT, &(struct get_split_request){worker->info.id, capacity},
                 on_splits, worker);
    }
}

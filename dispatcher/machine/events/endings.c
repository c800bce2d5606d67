#include "dispatcher/machine/events/endings.h"

#include <inttypes.h>

#include "dispatcher/machine/work/chores.h"
#include "dispatcher/machine/work/pool.h"
#include "dispatcher/machine/work/sizing.h"
#include "dispatcher/machine/work/stream.h"

void worker_lose(struct machine *machine, struct worker *worker, bool died, const char *why)
{
    if (worker->state == WORKER_DRAINING)
        note(machine, LOG_LEVEL_INFO, "worker %s has left", worker->info.address);
    else
        note(machine, LOG_LEVEL_WARNING, "worker %s is lost: %s", worker->info.address, why);
    worker_refuse_unregistered(machine, worker->heartbeat);
    worker_refuse_unregistered(machine, worker->get_split);
    worker->heartbeat = worker->get_split = (struct rpc_ticket){0};
    worker_set_state(machine, worker, WORKER_LOST, NO_LINK);
    wake_at(machine, machine->now_ms + machine->config.retention_ms);

    live_splits_take_back(machine, worker, NULL, died);
    chores_take_back(machine, worker, died);
    while (worker->tasks)
        task_end(machine, worker->tasks);
    worker_clear_news(worker);
    worker->ended.count = 0;
}

void client_detach(struct machine *machine, struct client *client)
{
    client_set_link(machine, client, NO_LINK);
    VEC_EACH (pending, &client->pending)
        pending_split_release(machine, client, pending);
    client->pending.count = client->stalled = client->wanted = 0;
    wake_at(machine, machine->now_ms + SWEEP_DELAY_MS);
}

/* It is told at once, or it would go on asking for the split until its next heartbeat. */
static void turn_away(struct machine *machine, struct client *client)
{
    if (client->heartbeat.link)
        client_refuse_heartbeat(machine, client->heartbeat);
    client->heartbeat = (struct rpc_ticket){0};
    client_detach(machine, client);
}

void live_split_give_up(struct machine *machine, struct live_split *live)
{
    struct iteration *iteration = live->iteration;
    uint64_t start = live->split.start;
    split_cut_in_half(iteration, live->split);
    /* It may go with the last of them. */
    while ((live = live_split_after(iteration, start)) && live->split.start == start) {
        if (live->waiting.count)
            turn_away(machine, live->waiting.items[0]);
        else
            live_split_remove(machine, live);
    }
}

static void erase_client(struct machine *machine, struct client *client)
{
    delete_row(machine, TABLE_CLIENTS, client->row.id);
    client_detach(machine, client);
    pool_take_back(machine, client);
    stream_take_back(machine, client);
    client_free(machine, client);
}

static void free_work(struct machine *machine, struct iteration *iteration)
{
    live_splits_free(machine, iteration);
    while (iteration->tasks)
        task_end(machine, iteration->tasks);
}

void iteration_end(struct machine *machine, struct iteration *iteration, enum iteration_outcome outcome,
                   const char *error)
{
    if (iteration->state != ITERATION_ACTIVE)
        return;
    iteration->job->used_ms = machine->now_ms;
    iteration_set_outcome(machine, iteration, outcome, error);
    free_work(machine, iteration);
    clients_changed(machine, iteration);
    wake_at(machine, machine->now_ms + 1); /* its job may now be idle */
    if (outcome != OUTCOME_FINISHED)
        note(machine, LOG_LEVEL_WARNING, "epoch %" PRIu64 " of job %016" PRIx64 " %s%s", iteration->key.epoch,
             iteration->job->id, error ? "failed: " : "was reaped: its last client fell silent",
             error ? error : "");
}

void client_remove(struct machine *machine, struct client *client, enum iteration_outcome if_last)
{
    struct iteration *iteration = client->iteration;
    erase_client(machine, client);
    if (!iteration->clients)
        iteration_end(machine, iteration, if_last, NULL);
}

void clients_erase(struct machine *machine, struct iteration *iteration)
{
    while (iteration->clients)
        erase_client(machine, iteration->clients);
}

void iteration_erase(struct machine *machine, struct iteration *iteration)
{
    clients_erase(machine, iteration);
    delete_row(machine, TABLE_ITERATIONS, iteration->id);
    free_work(machine, iteration);
    pool_free_claims(machine, iteration);
    stream_free(machine, iteration);
    iteration_free(machine, iteration);
}

void job_close(struct machine *machine, struct job *job)
{
    while (job->kept)
        iteration_erase(machine, job->kept);
    while (job->chores)
        live_chore_free(machine, job->chores);
    job_shut(machine, job);
    delete_row(machine, TABLE_LOADERS, job->id);
    delete_row(machine, TABLE_LISTINGS, job->id);
    delete_row(machine, TABLE_SHARDS, job->id);
    job_save(machine, job);
}

void job_erase(struct machine *machine, struct job *job)
{
    AUTO(vec_cleanup) iteration_vec iterations = job_iterations(machine, job);
    VEC_EACH (iteration, &iterations)
        iteration_erase(machine, *iteration);
    job_close(machine, job);
}

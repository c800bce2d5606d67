#include "dispatcher/machine/state.h"

/* Deadlines are met together, so that a large cluster's do not each cost a pass over it. */
enum { TICK_MS = 50 };

struct machine *machine_new(const struct config *config, uint64_t seed, uint64_t now_ms)
{
    struct machine *machine = NEW(struct machine);
    machine->config = *config;
    machine->ids.state = seed;
    machine->now_ms = machine->next_tick_ms = now_ms;
    machine->least_memory = UINT64_MAX;
    return machine;
}

void machine_expect_no_latecomers(struct machine *machine)
{
    machine->expects_no_latecomers = true;
}

void machine_free(struct machine *machine)
{
    HASH_EACH (client, machine->clients)
        client_free(machine, client);
    HASH_EACH (iteration, machine->iterations)
        iteration_free(machine, iteration);
    HASH_EACH (job, machine->jobs)
        job_free(machine, job);
    HASH_EACH (dataset, machine->datasets)
        dataset_free(machine, dataset);
    HASH_EACH (worker, machine->workers)
        worker_free(machine, worker);
    outbox_clear_changes(&machine->outbox);
    VEC_FREE(&machine->outbox.replies);
    VEC_FREE(&machine->outbox.notes);
    arena_free(&machine->outbox.arena);
    order_group_free(&machine->scratch_group);
    VEC_FREE(&machine->scratch_shards);
    free(machine);
}

uint64_t new_id(struct machine *machine)
{
    uint64_t id = 0;
    while (!id)
        id = random_next(&machine->ids);
    return id;
}

void wake_at(struct machine *machine, uint64_t due_ms)
{
    if (due_ms < machine->next_tick_ms)
        machine->next_tick_ms = MIN(roundup(due_ms, TICK_MS), machine->next_tick_ms);
}

bool is_due(struct machine *machine, uint64_t due_ms)
{
    if (due_ms > machine->now_ms)
        wake_at(machine, due_ms);
    return due_ms <= machine->now_ms;
}

bool machine_restore(struct machine *machine, enum table table, const void *row)
{
#define RESTORE(NAME, name, row_type) \
    case TABLE_##NAME:                \
        return restore_##name(machine, row);
    switch (table) {
        TABLES(RESTORE)
    default:
        return false;
    }
}

void machine_call(struct machine *machine, uint64_t now_ms, struct rpc_ticket ticket, const void *request)
{
    machine->now_ms = now_ms;
#define HANDLE(number, NAME, request_type, reply_type) \
    case CALL_##NAME:                                  \
        on_##NAME(machine, ticket, request);           \
        break;
    switch (ticket.call) {
        DISPATCHER_CALLS(HANDLE)
    default:
        refuse(machine, ticket, FEEDLINE_INVALID, "a dispatcher does not answer call %d", ticket.call);
    }
}

void on_GET_DATA_SERVICE_CONFIG(struct machine *machine, struct rpc_ticket ticket,
                                const struct empty *request)
{
    answer(machine, ticket, &machine->config);
}

void machine_link_closed(struct machine *machine, uint64_t now_ms, uint64_t link)
{
    machine->now_ms = now_ms;
    struct worker *worker;
    struct client *client;
    do {
        HASH_FIND(by_reach, machine->workers_by_link, &link, sizeof link, worker);
        if (worker)
            worker_lose(machine, worker, worker->state == WORKER_ALIVE, "its connection closed");
        HASH_FIND(by_link, machine->clients_by_link, &link, sizeof link, client);
        if (client)
            client_detach(machine, client);
    } while (worker || client);
}

void machine_forgive(struct machine *machine, uint64_t pause_ms)
{
    HASH_EACH (worker, machine->workers)
        worker->deadline_ms += pause_ms;
    HASH_EACH (client, machine->clients)
        if (client->deadline_ms != NEVER_MS)
            client->deadline_ms += pause_ms;
}

uint64_t machine_settle(struct machine *machine, uint64_t now_ms)
{
    machine->now_ms = now_ms;
    if (now_ms >= machine->next_tick_ms) {
        machine->next_tick_ms = NEVER_MS;
        workers_tick(machine);
        clients_tick(machine);
        iterations_tick(machine);
        jobs_tick(machine);
        datasets_tick(machine);
    }
    schedule(machine);
    workers_answer(machine);
    clients_answer(machine);
    return machine->next_tick_ms;
}

struct outbox *machine_outbox(struct machine *machine)
{
    return &machine->outbox;
}

uint64_t machine_num_active_iterations(const struct machine *machine)
{
    return machine->num_active;
}

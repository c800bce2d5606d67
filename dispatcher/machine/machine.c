#include "dispatcher/machine/machine.h"

#include "dispatcher/machine/events/calls.h"
#include "dispatcher/machine/events/chore_calls.h"
#include "dispatcher/machine/events/endings.h"
#include "dispatcher/machine/events/expiry.h"
#include "dispatcher/machine/events/schedule.h"
#include "dispatcher/machine/events/views.h"
#include "dispatcher/machine/events/worker_calls.h"
#include "dispatcher/machine/work/counting.h"
#include "dispatcher/machine/work/pool.h"
#include "dispatcher/machine/work/stream.h"

struct machine *machine_new(const struct config *config, uint64_t seed, uint64_t now_ms)
{
    struct machine *machine = NEW(struct machine);
    machine->config = *config;
    machine->ids.state = seed;
    machine->now_ms = machine->next_tick_ms = now_ms;
    machine->workers = NEW(struct worker_table);
    machine->workers->least_memory = UINT64_MAX;
    machine->datasets = NEW(struct dataset_table);
    machine->jobs = NEW(struct job_table);
    machine->iterations = NEW(struct iteration_table);
    machine->clients = NEW(struct client_table);
    machine->scratch = NEW(struct counting_scratch);
    return machine;
}

void machine_expect_no_latecomers(struct machine *machine)
{
    machine->expects_no_latecomers = true;
}

void machine_free(struct machine *machine)
{
    HASH_EACH (iteration, machine->iterations->by_id)
        iteration_erase(machine, iteration);
    HASH_EACH (job, machine->jobs->by_id)
        job_close(machine, job);
    HASH_EACH (dataset, machine->datasets->by_id)
        dataset_free(machine, dataset);
    HASH_EACH (worker, machine->workers->by_id)
        worker_free(machine, worker);
    machine_output_free(&machine->output);
    order_group_free(&machine->scratch->group);
    VEC_FREE(&machine->scratch->shards);
    free(machine->scratch);
    free(machine->clients);
    free(machine->iterations);
    free(machine->jobs);
    free(machine->datasets);
    free(machine->workers);
    free(machine);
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

void machine_link_closed(struct machine *machine, uint64_t now_ms, uint64_t link)
{
    machine->now_ms = now_ms;
    struct worker *worker;
    struct client *client;
    do {
        HASH_FIND(by_reach, machine->workers->by_link, &link, sizeof link, worker);
        if (worker)
            worker_lose(machine, worker, worker_takes_work(worker), "its connection closed");
        HASH_FIND(by_link, machine->clients->by_link, &link, sizeof link, client);
        if (client) {
            client_note_cut_off(machine, client);
            client_detach(machine, client);
        }
    } while (worker || client);
}

void machine_forgive(struct machine *machine, uint64_t pause_ms)
{
    HASH_EACH (worker, machine->workers->by_id)
        worker->deadline_ms += pause_ms;
    HASH_EACH (client, machine->clients->by_id)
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

struct machine_output *machine_output(struct machine *machine)
{
    return &machine->output;
}

uint64_t machine_num_active_iterations(const struct machine *machine)
{
    return machine->iterations->num_active;
}
